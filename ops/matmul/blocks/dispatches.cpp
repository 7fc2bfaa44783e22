#include "ops/matmul/blocks/dispatches.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "ops/matmul/dispatches.hpp"
#include "ops/matmul/kernels.hpp"
#include "ops/plan/dispatch_builder.hpp"
#include "ops/plan/tuning.hpp"

namespace opgate::matmul::blocks {
namespace {

/// The number of terms that the shaders unpack together.
constexpr int64_t kChunk = 32;

void define_numbers(DispatchBuilder& builder, std::initializer_list<std::pair<const char*, int64_t>> macros) {
  for (const auto& [macro, value] : macros) builder.define(macro, std::to_string(value));
}

void add_matrices(DispatchBuilder& builder, const char* name, const Matrices& matrices, const Shape& batch,
                  Access access = Access::read) {
  builder.tensor(name, binding_of(matrices, access), matrices.desc,
                 {batch, matrices.batch, matrices.desc.layout.offset});
}

/// The value of X_QUADS: see activations.glsl.
int64_t quad_bits(const Matrices& x) {
  if (x.desc.format().is_block() || !x.has_aligned_rows(4)) return 0;
  return x.desc.dtype == DType::f32 ? 32 : x.desc.dtype == DType::f16 ? 16 : 0;
}

bool reads_pairs(const TensorDesc& weights) {
  const std::string_view format = weights.format().name;
  return (format == "q4_0" || format == "q8_0") && weights.storage_bytes() % 8 == 0;
}

/// Whether chunks.glsl reads these weights without the general decoder.
bool has_own_loader(const TensorDesc& weights) {
  return weights.format().name == "q4_K" || reads_pairs(weights);
}

/// Adds the bindings and members of operands.glsl.
DispatchBuilder start_dispatch(const Work& work, const std::string& shader, const Matrices& x) {
  const Product& p = work.product;
  DispatchBuilder builder(work.kernel, "ops/matmul/blocks/" + shader);
  // If there is no c, x is bound in its place and is never read.
  const Matrices& c = p.c ? *p.c : x;
  add_matrices(builder, "x", x, p.batch);
  add_matrices(builder, "w", p.b, p.batch);
  add_matrices(builder, "c", c, p.batch);
  add_matrices(builder, "y", p.y, p.batch, Access::write);
  for (const Matrices* operand : {&x, &p.b, &c, &p.y}) builder.u32(operand->row).u32(operand->column);
  builder.u32(p.m).u32(p.n).u32(p.k).u32(p.c.has_value()).u32(work.expert_step.value_or(0));
  builder.define("sum_dtype", std::string(name(p.accumulator)));
  if (work.expert_step) builder.define("EXPERTS");
  define_numbers(builder, {{"READS_PAIRS", reads_pairs(p.b.desc)}});
  return builder;
}

int64_t count_tiles(const Product& p, int64_t tokens, int64_t rows) {
  return numel(p.batch) * ceil_div(p.m, tokens) * ceil_div(p.n, rows);
}

/// Adds round.comp, and returns its copy of the activations. With `to_bytes`, its strides count runs of 16
/// bytes.
Matrices append_rounding(Plan& plan, const Product& p, bool to_bytes) {
  const int64_t pieces = p.k / (to_bytes ? kChunk : 8);
  const int64_t tokens = numel(p.batch) * p.m;
  const int64_t pitch = to_bytes ? 3 * pieces : p.k;
  plan.scratch.push_back({to_bytes ? DType::f32 : DType::f16, {tokens * pitch * (to_bytes ? 4 : 1)}});
  Matrices copy{Holder::scratch(plan.scratch.size() - 1), plan.scratch.back(), dense_strides(p.batch), pitch,
                1};
  for (int64_t& stride : copy.batch) stride *= p.m * pitch;

  DispatchBuilder builder("blocks_round", "ops/matmul/blocks/round.comp");
  add_matrices(builder, "x", p.a, p.batch);
  builder.bind("copy", binding_of(copy, Access::write), copy.desc);
  builder.u32(p.a.row).u32(p.a.column).u32(p.m).u32(pieces);
  define_numbers(builder,
                 {{"X_QUADS", quad_bits(p.a)}, {"EXCHANGED", !to_bytes && has_own_loader(p.b.desc)}});
  if (to_bytes) builder.define("INTEGER_DOT");
  plan.dispatches.push_back(builder.workgroups(ceil_div(tokens * pieces, 128)));
  return copy;
}

/// Whether the device can run a tiling, and its invocations can share the copying evenly.
bool fits(const MatrixTiling& t, const DeviceTraits& device) {
  const int64_t subgroups = t.tokens / t.own_tokens * (t.rows / t.own_rows) * t.slices;
  const int64_t lanes = subgroups * device.subgroup_size;
  const int64_t runs =
      std::max((t.tokens + t.rows) * (t.k / 8 + 1), subgroups * t.side * (t.own_rows / 4 + 1));
  return t.own_rows >= t.side && lanes <= device.max_invocations && 16 * runs <= device.shared_memory &&
         lanes % (t.k / 8) == 0 && t.rows * t.k / kChunk % lanes == 0 && t.tokens * t.k / 8 % lanes == 0;
}

}  // namespace

std::optional<MatrixTiling> choose_matrix_tiling(const Work& work) {
  const DeviceTraits& device = work.device;
  int64_t side = 0;
  for (const MatrixTile& tile : device.matrix_tiles) {
    const bool is_cube = tile.m == tile.n && tile.m == tile.k && (tile.m == 8 || tile.m == 16);
    if (is_cube && tile.operands == DType::f16 && tile.accumulator == DType::f32)
      side = std::max<int64_t>(side, tile.m);
  }
  if (side == 0 || !device.subgroup_size_control) return std::nullopt;

  // From small to large. The first is for software drivers, which compile slowly.
  constexpr std::array<MatrixTiling, 7> kTilings{{{8, 8, 32, 8, 8, 1},
                                                  {16, 32, 64, 16, 16, 1},
                                                  {16, 32, 256, 16, 32, 8},
                                                  {32, 32, 256, 32, 32, 8},
                                                  {64, 32, 128, 32, 32, 2},
                                                  {64, 64, 128, 32, 32, 2},
                                                  {128, 128, 64, 64, 64, 2}}};
  std::optional<MatrixTiling> best;
  for (MatrixTiling tiling : kTilings) {
    tiling.side = side;
    // Larger subgroups share a tile among fewer of them.
    if (tiling.slices > 1 && device.subgroup_size > 32) tiling.slices /= 2;
    const bool fills_device =
        4 * count_tiles(work.product, tiling.tokens, tiling.rows) >= 3 * device.compute_units;
    const bool pays =
        tiling.tokens <= 16 || (2 * work.product.m > tiling.tokens && (fills_device || tiling.tokens == 32));
    if (fits(tiling, device) && (!best || (pays && !device.software))) best = tiling;
  }
  if (!best) return best;
  const MatrixTiling tried{tuned("tile_tokens", best->tokens),
                           tuned("tile_rows", best->rows),
                           tuned("tile_k", best->k),
                           tuned("own_tokens", best->own_tokens),
                           tuned("own_rows", best->own_rows),
                           tuned("slices", best->slices),
                           side};
  return fits(tried, device) ? std::optional(tried) : std::nullopt;
}

void append_matvec(Plan& plan, const Work& work, bool integer_dot) {
  const Product& p = work.product;
  const bool software = work.device.software;
  const bool large = !software && work.device.shared_memory >= 32768;
  const int64_t most_tokens = software ? 1 : large ? 4 : 2;
  const int64_t tokens = tuned("tokens", std::min<int64_t>(std::bit_ceil<uint64_t>(p.m), most_tokens));
  const bool is_fast_path = !software && tokens == 1 && has_own_loader(p.b.desc);
  // A team of 64 needs rows of 64 chunks to keep it busy.
  const int64_t teams = tuned("teams", is_fast_path && p.k >= 64 * kChunk ? 2 : 4);
  // Rounding the activations costs the same for any number of rows, so integer products take more of them.
  int64_t rows = software ? 1 : is_fast_path ? (integer_dot ? 8 : 4) : tokens == 1 ? 2 : 4;
  while (rows > 2 && count_tiles(p, tokens, teams * rows) < work.device.compute_units) rows /= 2;
  rows = tuned("rows", rows);
  const int64_t lanes = tuned("lanes", software ? 32 : 128);
  DispatchBuilder builder = start_dispatch(work, "matvec.comp", p.a);
  define_numbers(builder, {{"TOKENS", tokens},
                           {"ROWS", rows},
                           {"LANES", lanes},
                           {"TEAMS", teams},
                           {"AHEAD", tuned("ahead", is_fast_path && !integer_dot ? 1 : 0)},
                           {"X_QUADS", quad_bits(p.a)}});
  if (integer_dot) builder.define("INTEGER_DOT");
  plan.dispatches.push_back(builder.workgroups(count_tiles(p, tokens, teams * rows)));
}

void append_tiled_dot(Plan& plan, const Work& work) {
  const DeviceTraits& device = work.device;
  const bool large = !device.software && device.max_invocations >= 256 && device.shared_memory >= 32768 &&
                     count_tiles(work.product, 128, 64) >= device.compute_units;
  const int64_t lanes = tuned("lanes", large ? 256 : 128);
  const int64_t tokens = tuned("own_tokens", large ? 8 : device.software ? 2 : 4);
  const int64_t rows = tuned("own_rows", large ? 4 : 2);
  DispatchBuilder builder = start_dispatch(work, "tiled_dot.comp", append_rounding(plan, work.product, true));
  define_numbers(builder, {{"LANES", lanes},
                           {"OWN_TOKENS", tokens},
                           {"OWN_ROWS", rows},
                           {"DEPTH", tuned("depth", large ? 2 : 4)}});
  plan.dispatches.push_back(builder.workgroups(count_tiles(work.product, lanes / 16 * tokens, 16 * rows)));
}

void append_coopmat(Plan& plan, const Work& work, const MatrixTiling& tiling) {
  const Product& p = work.product;
  const bool copies = quad_bits(p.a) != 16 || !p.a.has_aligned_rows(8);
  if (!has_own_loader(p.b.desc)) {
    // With the general decoder in its loop, coopmat.comp is ten times slower on NVIDIA's driver.
    Work rounded = work;
    if (copies) rounded.product.a = append_rounding(plan, p, false);
    return append_decoded_product(plan, rounded, DType::f16);
  }
  DispatchBuilder builder =
      start_dispatch(work, "coopmat.comp", copies ? append_rounding(plan, p, false) : p.a);
  define_numbers(builder, {{"TILE_TOKENS", tiling.tokens},
                           {"TILE_ROWS", tiling.rows},
                           {"TILE_K", tiling.k},
                           {"OWN_TOKENS", tiling.own_tokens},
                           {"OWN_ROWS", tiling.own_rows},
                           {"SLICES", tiling.slices},
                           {"SIDE", tiling.side},
                           {"SUBGROUP_SIZE", work.device.subgroup_size},
                           {"EXCHANGED", copies}});
  builder.subgroup_size(work.device.subgroup_size);
  plan.dispatches.push_back(builder.workgroups(count_tiles(p, tiling.tokens, tiling.rows)));
}

void append_decoded_product(Plan& plan, const Work& work, DType dtype) {
  Product product = work.product;
  Matrices& weights = product.b;
  // A matrix that several batches share is decoded once.
  Shape matrices = product.batch;
  for (size_t dim = 0; dim < matrices.size(); ++dim) {
    if (weights.batch[dim] == 0) matrices[dim] = std::min<int64_t>(matrices[dim], 1);
  }
  plan.scratch.push_back({dtype, {numel(matrices) * product.n * product.k}});
  Matrices copy{Holder::scratch(plan.scratch.size() - 1), plan.scratch.back(),
                broadcast_strides(matrices, dense_strides(matrices), product.batch), product.k, 1};
  for (int64_t& stride : copy.batch) stride *= product.n * product.k;

  DispatchBuilder builder("blocks_decode", "ops/matmul/blocks/decode.comp");
  add_matrices(builder, "w", weights, matrices);
  builder.bind("copy", binding_of(copy, Access::write), copy.desc)
      .u32(weights.row)
      .u32(product.n)
      .u32(product.k / 4);
  plan.dispatches.push_back(builder.workgroups(numel(matrices) * product.n));
  weights = copy;
  append_product(plan, product, work.device);
}

void append_float_experts(Plan& plan, const Work& work) {
  constexpr int64_t kRows = 4;
  DispatchBuilder builder = start_dispatch(work, "experts.comp", work.product.a);
  define_numbers(builder, {{"ROWS", kRows}});
  plan.dispatches.push_back(builder.workgroups(count_tiles(work.product, 1, kRows)));
}

}  // namespace opgate::matmul::blocks
