#include "ops/matmul/tiles.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "ops/plan/divisor.hpp"

namespace opgate::matmul {
namespace {

/// The members of `Tiles` in tiles/frame.glsl that say how workgroups are numbered.
struct Numbering {
  int64_t of_batch = 0;
  int64_t of_band = 0;
  int64_t parts = 1;
  int64_t down = 0;
  int64_t across = 0;
  int64_t count = 0;
  int64_t part_runs = 0;
};

DispatchBuilder tiles_builder(const TiledProduct& p, const Numbering& numbering, int64_t run) {
  DispatchBuilder builder(p.kernel, p.shader);
  builder.define("sum_dtype", std::string(name(p.accumulator))).define("RUN", std::to_string(run));
  // If there is no c, a is bound in its place and is never read. One pipeline then serves both cases.
  const Bound& c = p.c ? p.c->buffer : p.a;
  builder.bind("a", p.a.binding, p.a.desc).bind("b", p.b.binding, p.b.desc);
  builder.bind("c", c.binding, c.desc).bind("y", p.y.binding, p.y.desc);
  if (p.aligned) builder.define("ALIGNED");
  const DType y = p.y.desc.dtype;
  if (y == DType::f16) builder.define("Y_F16");
  if (p.aligned && (y == DType::f16 || y == DType::bf16 || y == DType::f32)) builder.define("Y_QUADS");

  add_divisor(builder, numbering.of_batch);
  builder.u32(p.size.m);
  add_divisor(builder, numbering.of_band);
  builder.u32(p.size.n);
  add_divisor(builder, p.size.batches);
  builder.u32(numbering.parts)
      .u32(numbering.down)
      .u32(numbering.across)
      .u32(numbering.count)
      .u32(numbering.part_runs)
      .u32(p.in_quads);
  // NO_ADDEND, BY_COLUMN, BY_ROW, or else by both.
  builder.u32(!p.c ? 0 : !p.c->by_row ? 1 : p.c->column_step == 0 ? 2 : 3).u32(p.c ? p.c->column_step : 0);
  builder.scalar(p.accumulator, p.alpha).scalar(p.accumulator, p.beta);
  p.describe(builder);
  return builder;
}

Dispatch multiply_tiles(const TiledProduct& p, const Division& division, int64_t part_steps,
                        const DeviceTraits& device) {
  const int64_t band = 4;
  const Tiling& tiling = division.tiling;
  const int64_t run = run_length(division.multiplier);
  const int64_t down = ceil_div(p.size.m, tiling.m);
  const int64_t across = ceil_div(p.size.n, tiling.n);
  const int64_t count = tiling.tiles(p.size) * division.parts;
  DispatchBuilder builder = tiles_builder(
      p,
      {down * across, band * across, division.parts, down, across, count, (part_steps - 1) * tiling.k / run},
      run);
  const auto define = [&](const char* macro, int64_t value) { builder.define(macro, std::to_string(value)); };
  define("BAND", band);
  define("TILE_M", tiling.m);
  define("TILE_N", tiling.n);
  define("TILE_K", tiling.k);
  define("BLOCK_M", tiling.block_m);
  define("BLOCK_N", tiling.block_n);
  if (division.multiplier == Multiplier::matrices) {
    define("SIDE", matrix_side(device));
    define("SLICES", tiling.slices);
    define("LATER", tiling.later);
    define("SUBGROUP_SIZE", device.subgroup_size);
    builder.subgroup_size(device.subgroup_size);
  } else {
    define("SOFTWARE", device.software ? 1 : 0);
  }
  return builder.workgroups(count);
}

}  // namespace

void append_tiles(Plan& plan, const TiledProduct& product, Division division, const DeviceTraits& device) {
  const ProductSize& size = product.size;
  const int64_t steps = std::max<int64_t>(ceil_div(size.k, division.tiling.k), 1);
  const int64_t part_steps = ceil_div(steps, division.parts);
  division.parts = ceil_div(steps, part_steps);
  if (division.parts == 1) {
    plan.dispatches.push_back(multiply_tiles(product, division, part_steps, device));
    return;
  }

  const int64_t row_quads = ceil_div(size.n, 4);
  const int64_t quads = size.batches * size.m * row_quads;
  const size_t scratch = plan.scratch.size();
  plan.scratch.push_back({DType::f32, {division.parts * quads * 4}});

  TiledProduct first = product;
  first.y = {Binding::scratch(scratch, Access::write), plan.scratch.back()};
  first.c.reset();
  first.alpha = int64_t{1};
  first.in_quads = true;
  plan.dispatches.push_back(multiply_tiles(first, division, part_steps, device));

  TiledProduct second = product;
  second.kernel += "_sum";
  second.a = second.b = {Binding::scratch(scratch, Access::read), plan.scratch.back()};
  second.aligned = true;
  constexpr int64_t kInvocations = 128;  // As in tiles/sum_parts.glsl.
  plan.dispatches.push_back(tiles_builder(second, {size.m * row_quads, row_quads, division.parts}, 4)
                                .define("SUM_PARTS")
                                .workgroups(ceil_div(quads, kInvocations)));
}

}  // namespace opgate::matmul
