#include "ops/matmul/kernels.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "ops/graph/op.hpp"
#include "ops/matmul/dispatches.hpp"

namespace opgate::matmul {
namespace {

using Refusal = std::optional<std::string>;

/// A product to plan, and the device that will run it.
struct Job {
  Product product;
  const DeviceTraits& device;
  std::vector<int64_t> workgroup;
};

struct Variant {
  const char* name;
  Refusal (*refusal)(const Job&);
  bool (*suits)(const Job&);
  void (*append)(Plan&, const char* name, const Job&);
};

constexpr Tiling kSmallTiling{32, 32, 8, 4, 4};
constexpr Tiling kWideTiling{128, 128, 8, 16, 8};
/// From small to large. A software driver gets the first that fits, because it needs seconds to compile each
/// one.
constexpr std::array<Tiling, 6> kCoopmatTilings{{{16, 16, 16, 8, 8},
                                                 {32, 32, 32, 16, 16},
                                                 {32, 32, 256, 16, 16},
                                                 {64, 64, 64, 32, 32},
                                                 {128, 128, 64, 64, 64, 2},
                                                 {256, 128, 32, 64, 64}}};
constexpr const char* kMatvecName = "matmul_matvec";
/// Enough tiles to occupy most of a large GPU.
constexpr int64_t kManyTiles = 96;

/// Older versions of lavapipe silently end an invocation's loops after 65,535 steps in total.
Refusal past_loop_limit(const Job& job, int64_t steps) {
  if (!job.device.software || steps <= 60000) return std::nullopt;
  return fmt::format("a sum of {} terms is too long for its loop on a software driver", job.product.k);
}

bool has_image(const Product& p) {
  return p.a.desc.is_texture() || p.b.desc.is_texture() || p.y.desc.is_texture() ||
         (p.c && p.c->desc.is_texture());
}

bool has_f16_factors(const Product& p) {
  return p.a.desc.dtype == DType::f16 && p.b.desc.dtype == DType::f16 && p.accumulator == DType::f32;
}

bool is_at_least(const Product& p, int64_t rows, int64_t terms) {
  return std::min(p.m, p.n) >= rows && p.k >= terms;
}

Product with_aligned_factors(Plan& plan, Product p) {
  p.a = with_aligned_rows(plan, p.a, p.batch, p.m, p.k);
  p.b = with_aligned_rows(plan, p.b, p.batch, p.n, p.k);
  return p;
}

/// Copying a factor so that it can be read in aligned runs is worth the time if each element is then used
/// many times.
Product aligned_if_it_pays(Plan& plan, const Product& p) {
  return p.accumulator == DType::f32 && is_at_least(p, 256, 64) ? with_aligned_factors(plan, p) : p;
}

/// One or two rows beyond a whole number of large tiles would need another row of tiles, and often a second
/// wave of workgroups. This gives such rows and columns to matvec, and returns the rest of the product.
Product without_fringe(Plan& plan, Product p, const DeviceTraits& device) {
  for (int side = 0; side < 2; ++side) {
    const int64_t fringe = p.m % kWideTiling.m;
    if (is_at_least(p, 256, 64) && fringe > 0 && fringe <= 2) {
      p.b = append_matvec_aligning_b(plan, kMatvecName, p.rows(p.m - fringe, fringe), device);
      p = p.rows(0, p.m - fringe);
    }
    p = p.transposed();
  }
  return p;
}

/// The size S of the device's S by S by S cooperative matrix product of f16 into f32, or zero if it has none.
int coopmat_side(const DeviceTraits& device) {
  int side = 0;
  for (const MatrixTile& tile : device.matrix_tiles) {
    const bool cubic = tile.m == tile.n && tile.n == tile.k && (tile.m == 8 || tile.m == 16);
    if (cubic && tile.operands == DType::f16 && tile.accumulator == DType::f32) side = std::max(side, tile.m);
  }
  return side;
}

/// The largest tiling that fits the device and gives enough tiles to occupy it. Empty if none fits.
std::optional<Tiling> coopmat_tiling(const Product& product, const DeviceTraits& device) {
  std::optional<Tiling> best;
  for (const Tiling& tiling : kCoopmatTilings) {
    const int64_t invocations = tiling.blocks() * device.subgroup_size;
    const int64_t rows_copied = invocations / (tiling.k / 8);
    const bool fits = tiling.block_n >= coopmat_side(device) && invocations <= device.max_invocations &&
                      rows_copied >= std::max<int64_t>(256 / tiling.k, 1) && rows_copied <= tiling.n &&
                      tiling.coopmat_memory(coopmat_side(device)) <= device.shared_memory;
    // With few tiles, a workgroup must load many terms at a time to keep enough loads in flight.
    const bool pays =
        tiling.m <= 32 ? product.k >= 2 * tiling.k
                       : std::min(product.m, product.n) > tiling.n / 2 && tiling.tiles(product) >= kManyTiles;
    if (fits && (!best || (pays && !device.software))) best = tiling;
  }
  return best;
}

Refusal refuse_coopmat(const Job& job) {
  if (coopmat_side(job.device) == 0 || !job.device.subgroup_size_control ||
      !coopmat_tiling(job.product, job.device)) {
    return "the device or the compiler lacks VK_KHR_cooperative_matrix for f16 in 8x8x8 or 16x16x16";
  }
  if (!has_f16_factors(job.product)) return "it takes f16 factors";
  return std::nullopt;
}

void append_coopmat(Plan& plan, const char* name, const Job& job) {
  const DeviceTraits& device = job.device;
  const Product product = with_aligned_factors(plan, without_fringe(plan, job.product, device));
  plan.dispatches.push_back(
      coopmat_dispatch(name, product, *coopmat_tiling(product, device), coopmat_side(device), device));
}

/// On a GPU, a tile that is mostly empty is still faster than reading the other factor once for each of a few
/// rows.
bool suits_coopmat(const Job& job) {
  const Product& p = job.product;
  return is_at_least(p, 16, 16) ||
         (!job.device.software && is_at_least(p, 4, 512) && std::max(p.m, p.n) >= 1024);
}

constexpr Variant kCoopmat{"matmul_coopmat", refuse_coopmat, suits_coopmat, append_coopmat};

template <const Tiling& tiling>
Refusal refuse_tiled(const Job& job) {
  const DType accumulator = job.product.accumulator;
  if (!is_float(accumulator)) return "it takes floats";
  const auto shared = static_cast<int64_t>(2 * tiling.k * (tiling.m + tiling.n + 8) * size_of(accumulator));
  if (shared > job.device.shared_memory || tiling.blocks() > job.device.max_invocations) {
    return fmt::format("it needs {} bytes of shared memory and {} invocations", shared, tiling.blocks());
  }
  return past_loop_limit(job, job.product.k + job.product.k / 4);
}

template <const Tiling& tiling>
void append_tiled(Plan& plan, const char* name, const Job& job) {
  const Product product = aligned_if_it_pays(plan, without_fringe(plan, job.product, job.device));
  plan.dispatches.push_back(tiled_dispatch(name, product, tiling, job.device));
}

constexpr Variant kTiledWide{"matmul_tiled_wide", refuse_tiled<kWideTiling>,
                             [](const Job& job) {
                               const Product& p = job.product;
                               return !job.device.software && p.accumulator == DType::f32 &&
                                      is_at_least(p, 96, 16) && kWideTiling.tiles(p) >= kManyTiles;
                             },
                             append_tiled<kWideTiling>};

constexpr Variant kTiled{"matmul_tiled", refuse_tiled<kSmallTiling>,
                         [](const Job& job) { return is_at_least(job.product, 12, 8); },
                         append_tiled<kSmallTiling>};

/// This variant is chosen for images, and for products that are too thin for tiles, except long sums with few
/// rows.
bool suits_simple(const Job& job) {
  const Product& p = job.product;
  if (has_image(p)) return true;
  return kTiled.suits(job) ? !is_float(p.accumulator) : p.k < 512;
}

constexpr Variant kSimple{
    "matmul_simple",
    [](const Job& job) -> Refusal {
      const std::vector<int64_t>& size = job.workgroup;
      const auto fits = [&](int64_t side) { return side >= 1 && side <= job.device.max_invocations; };
      if (size.size() > 3 || !std::ranges::all_of(size, fits) || numel(size) > job.device.max_invocations ||
          (size.size() == 3 && size[2] != 1)) {
        return fmt::format("its workgroup must be 2D, with 1 to {} invocations", job.device.max_invocations);
      }
      return past_loop_limit(job, job.product.k * (job.product.y.desc.is_texture() ? 4 : 1));
    },
    suits_simple,
    [](Plan& plan, const char* name, const Job& job) {
      std::vector<int64_t> size = job.workgroup.empty() ? std::vector<int64_t>{16, 4} : job.workgroup;
      size.resize(2, 1);
      plan.dispatches.push_back(simple_dispatch(name, job.product, {size[0], size[1]}));
    }};

constexpr Variant kMatvec{kMatvecName, [](const Job&) { return Refusal{}; }, [](const Job&) { return true; },
                          [](Plan& plan, const char* name, const Job& job) {
                            plan.dispatches.push_back(matvec_dispatch(name, job.product, job.device));
                          }};

constexpr std::array kVariants{&kSimple, &kCoopmat, &kTiledWide, &kTiled, &kMatvec};

Job job_of(const Request& request) {
  return {product_of(request.call).folded(), request.device, request.workgroup};
}

}  // namespace

std::vector<Kernel> product_kernels() {
  std::vector<Kernel> kernels;
  for (const Variant* variant : kVariants) {
    Kernel kernel{variant->name};
    kernel.refusal = [variant](const Request& request) { return variant->refusal(job_of(request)); };
    kernel.suits = [variant](const Request& request) { return variant->suits(job_of(request)); };
    kernel.plan = [variant](const Request& request) {
      Plan plan;
      variant->append(plan, variant->name, job_of(request));
      return plan;
    };
    kernel.images = kernel.any_workgroup = variant == &kSimple;
    kernel.mixed_floats = true;
    kernels.push_back(std::move(kernel));
  }
  return kernels;
}

void append_product(Plan& plan, const Product& product, const DeviceTraits& device) {
  const Job job{product.folded(), device};
  const Variant* variant = *std::ranges::find_if(
      kVariants, [&](const Variant* candidate) { return !candidate->refusal(job) && candidate->suits(job); });
  variant->append(plan, variant->name, job);
}

}  // namespace opgate::matmul
