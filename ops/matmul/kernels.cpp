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

constexpr const char* kMatvecName = "matmul_matvec";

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

/// Whether tiles can read b as it is, although its terms are not neighbours in memory.
bool reads_b_across(const Product& p) {
  return !is_packed(p.b, p.k) && !p.b.padded && is_packed(p.b.transposed(), p.n);
}

/// One or two rows beyond a whole number of large tiles would need another row of tiles, and often a second
/// wave of workgroups. This gives such rows and columns to matvec, and returns the rest of the product.
Product without_fringe(Plan& plan, Product p, Multiplier multiplier, const DeviceTraits& device) {
  constexpr int64_t kLargeTile = 128;
  constexpr double kMatvecMicroseconds = 5;
  const auto time_of = [&](const Product& product) {
    return divide_product(size_of_product(product), multiplier, device).microseconds;
  };
  for (int side = 0; side < 2; ++side) {
    const int64_t fringe = p.m % kLargeTile;
    if (is_at_least(p, 2 * kLargeTile, 64) && fringe > 0 && fringe <= 2) {
      const Product rest = p.rows(0, p.m - fringe);
      if (device.software || time_of(p) - time_of(rest) > kMatvecMicroseconds) {
        const Matrices b = append_matvec_aligning_b(plan, kMatvecName, p.rows(rest.m, fringe), device);
        p = rest;
        p.b = b;
      }
    }
    p = p.transposed();
  }
  return p;
}

/// Copies a factor first if tiles can't read it in aligned runs.
template <Multiplier multiplier>
void append_in_runs(Plan& plan, const char* name, const Job& job) {
  // Tiles store a row of the output at a time.
  const bool by_columns = job.product.y.row == 1 && job.product.y.column != 1;
  Product p =
      without_fringe(plan, by_columns ? job.product.transposed() : job.product, multiplier, job.device);
  const bool across = reads_b_across(p);
  p.a = with_aligned_rows(plan, p.a, p.batch, p.m, p.k);
  if (!across) p.b = with_aligned_rows(plan, p.b, p.batch, p.n, p.k);
  append_tiled(plan, name, p, across ? Reading::b_across : Reading::in_runs,
               divide_product(size_of_product(p), multiplier, job.device), job.device);
}

/// On a GPU, a tile that is mostly empty is still faster than reading the other factor once for each of a few
/// rows.
bool has_few_long_rows(const Job& job) {
  const Product& p = job.product;
  return !job.device.software && is_at_least(p, 3, 512) && std::max(p.m, p.n) >= 1024;
}

Refusal refuse_coopmat(const Job& job) {
  if (!multiplies_matrices(job.device))
    return "the device or the compiler lacks VK_KHR_cooperative_matrix for f16 in 8x8x8 or 16x16x16";
  if (!has_f16_factors(job.product)) return "it takes f16 factors";
  return std::nullopt;
}

constexpr Variant kCoopmat{
    "matmul_coopmat", refuse_coopmat,
    [](const Job& job) { return is_at_least(job.product, 16, 16) || has_few_long_rows(job); },
    append_in_runs<Multiplier::matrices>};

Refusal refuse_tiled(const Job& job) {
  if (!is_float(job.product.accumulator)) return "it takes floats";
  return past_loop_limit(job, job.product.k + job.product.k / 4);
}

void append_singly(Plan& plan, const char* name, const Job& job) {
  append_tiled(plan, name, job.product, Reading::singly, {.tiling = kSmallTiling}, job.device);
}

constexpr Variant kTiled{"matmul_tiled", refuse_tiled,
                         [](const Job& job) { return is_at_least(job.product, 12, 8); }, append_singly};

/// Whether the factors are of the floats that tiles read in runs.
bool has_narrow_factors(const Product& p) {
  constexpr DTypeSet kNarrow{DType::f16, DType::bf16, DType::f32};
  return p.accumulator == DType::f32 && kNarrow.contains(p.a.desc.dtype) && kNarrow.contains(p.b.desc.dtype);
}

/// A small product gains little. It keeps one pipeline and needs no scratch memory, whatever its sizes
/// become.
bool suits_tiled_wide(const Job& job) {
  const Product& p = job.product;
  if (!has_narrow_factors(p)) return false;
  if (job.device.software) return is_at_least(p, 256, 64);
  return has_few_long_rows(job) || (is_at_least(p, 12, 16) && numel(p.batch) * p.m * p.n >= (1 << 22) / p.k);
}

constexpr Variant kTiledWide{
    "matmul_tiled_wide", refuse_tiled, suits_tiled_wide, [](Plan& plan, const char* name, const Job& job) {
      const bool in_runs = has_narrow_factors(job.product);
      (in_runs ? append_in_runs<Multiplier::scalars> : append_singly)(plan, name, job);
    }};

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

/// Other dtypes keep to the tiles, so that a software driver still tests those and compiles no more
/// pipelines.
bool suits_registers(const Job& job) {
  const Product& p = job.product;
  return job.device.software && p.a.desc.dtype == DType::f32 && p.b.desc.dtype == DType::f32 &&
         p.y.desc.dtype == DType::f32 && kTiled.suits(job);
}

constexpr Variant kRegisters{"matmul_registers", refuse_tiled, suits_registers,
                             [](Plan& plan, const char* name, const Job& job) {
                               plan.dispatches.push_back(registers_dispatch(name, job.product));
                             }};

constexpr Variant kMatvec{kMatvecName, [](const Job&) { return Refusal{}; }, [](const Job&) { return true; },
                          [](Plan& plan, const char* name, const Job& job) {
                            plan.dispatches.push_back(matvec_dispatch(name, job.product, job.device));
                          }};

constexpr std::array kVariants{&kSimple, &kCoopmat, &kTiledWide, &kRegisters, &kTiled, &kMatvec};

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

void append_product_in_tiles(Plan& plan, const std::string& kernel, const Product& product,
                             Multiplier multiplier, const DeviceTraits& device) {
  const Variant& variant = multiplier == Multiplier::matrices ? kCoopmat : kTiledWide;
  variant.append(plan, kernel.c_str(), {product.folded(), device});
}

void append_product(Plan& plan, const Product& product, const DeviceTraits& device) {
  const Job job{product.folded(), device};
  const Variant* variant = *std::ranges::find_if(
      kVariants, [&](const Variant* candidate) { return !candidate->refusal(job) && candidate->suits(job); });
  variant->append(plan, variant->name, job);
}

}  // namespace opgate::matmul
