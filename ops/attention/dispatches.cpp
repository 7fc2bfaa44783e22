#include "ops/attention/dispatches.hpp"

#include <algorithm>
#include <bit>
#include <numbers>
#include <numeric>

#include "ops/matmul/dispatches.hpp"
#include "ops/plan/tuning.hpp"

namespace opgate::attention {
namespace {

/// The most units whose blocks of rows are interleaved under a causal mask.
constexpr int64_t kLargestBand = 32;

void add_optional(DispatchBuilder& builder, const std::string& name, const std::optional<Heads>& heads) {
  if (!heads) {
    builder.bind_dummy().view({DType::f32, {}}, {});
    return;
  }
  const matmul::Matrices& matrices = heads->matrices;
  builder.tensor(name, matmul::binding_of(matrices, Access::read), matrices.desc,
                 {heads->batch, matrices.batch, matrices.desc.layout.offset});
}

/// Adds the binding and the members of glsl/output.glsl.
void add_output(DispatchBuilder& builder, const Heads& y, int64_t width) {
  add_heads(builder, "y", y, Access::write);
  builder.define("Y_F16", y.matrices.desc.dtype == DType::f16 ? "1" : "0");
  builder.u32(width).u32(y.matrices.has_aligned_rows(4));
}

/// Adds scratch memory in which each query has a row of `length` elements.
Heads add_rows(Plan& plan, const Scoring& scoring, DType dtype, int64_t length) {
  plan.scratch.push_back({dtype, {numel(scoring.batch) * scoring.queries * length}});
  Strides strides = dense_strides(scoring.batch);
  for (int64_t& stride : strides) stride *= scoring.queries * length;
  return {{matmul::Holder::scratch(plan.scratch.size() - 1), plan.scratch.back(), strides, length, 1},
          scoring.batch};
}

}  // namespace

DType working_dtype_of(const Call& call) {
  const auto is_f64 = [](const auto& input) { return input && input->dtype == DType::f64; };
  return std::ranges::any_of(call.inputs, is_f64) ? DType::f64 : DType::f32;
}

void add_heads(DispatchBuilder& builder, const std::string& name, const Heads& heads, Access access) {
  const matmul::Matrices& matrices = heads.matrices;
  const TensorDesc& desc = matrices.desc;
  builder.tensor(name, matmul::binding_of(matrices, access), desc,
                 {heads.batch, matrices.batch, desc.layout.offset});
  builder.define(name + "_runs", desc.format().is_block() ? "blocks" : std::string(opgate::name(desc.dtype)));
  builder.u32(matrices.row).u32(matrices.column);
}

DispatchBuilder logits_dispatch(const std::string& kernel, const std::string& shader, const Scoring& scoring,
                                DType working) {
  DispatchBuilder builder(kernel, shader);
  const auto flag = [&builder](const char* name, bool set) { builder.define(name, set ? "1" : "0"); };
  flag("REAL_F64", working == DType::f64);
  flag("MASKED", scoring.mask.has_value());
  flag("SINKS", scoring.sinks.has_value());
  flag("CAPPED", scoring.softcap != 0);
  add_optional(builder, "mask", scoring.mask);
  builder.u32(scoring.mask ? scoring.mask->matrices.row : 0)
      .u32(scoring.mask ? scoring.mask->matrices.column : 0);
  add_optional(builder, "sinks", scoring.sinks);
  const int64_t heads = std::max<int64_t>(scoring.batch.back(), 1);
  builder.u32(heads).u32(scoring.queries).u32(scoring.keys).u32(scoring.first_end);
  const auto power_of_two = static_cast<double>(std::bit_floor(static_cast<uint64_t>(heads)));
  builder.scalar(working, scoring.softcap != 0 ? scoring.scale / scoring.softcap : scoring.scale)
      .scalar(working, scoring.softcap)
      .scalar(working, -scoring.max_bias * std::numbers::ln2 / power_of_two);
  return builder;
}

bool has_runs(const Heads& heads, int64_t length) {
  return heads.matrices.padded || (heads.matrices.has_aligned_rows(8) && length % 8 == 0);
}

int64_t group_of(const Geometry& g) { return std::gcd(g.k.group(), g.v.group()); }

int64_t workgroups_of(const Geometry& g, const Division& division) {
  if (g.width == 0) return 0;
  const int64_t group = group_of(g);
  return numel(g.batch) / group * ceil_div(g.queries * group, division.rows) * division.slices;
}

Dispatch::Recorded& append_fused(Plan& plan, const std::string& kernel, const std::string& shader,
                                 const Geometry& g, DType working, const Division& division) {
  const int64_t keys = std::max<int64_t>(g.end_for(g.queries - 1), 1);
  const int64_t part_keys = round_up(ceil_div(keys, division.parts), division.step);
  const int64_t parts = ceil_div(keys, part_keys);
  const int64_t part_pitch = round_up(g.width, 4) + 4;
  const Heads y = parts > 1 ? add_rows(plan, g, working, parts * part_pitch) : g.y;

  Scoring each_part = g;
  if (parts > 1) each_part.sinks.reset();
  DispatchBuilder builder = logits_dispatch(kernel, shader, each_part, working);
  add_output(builder, y, g.width);
  add_heads(builder, "q", g.q, Access::read);
  add_heads(builder, "k", g.k, Access::read);
  add_heads(builder, "v", g.v, Access::read);
  const int64_t group = group_of(g);
  const int64_t units = numel(g.batch) / group;
  int64_t band = g.first_end < g.keys ? std::clamp<int64_t>(units, 1, tuned("band", kLargestBand)) : 1;
  while (units % band != 0) --band;
  builder.u32(g.depth).u32(group).u32(units).u32(ceil_div(g.queries * group, division.rows)).u32(band);
  builder.u32(division.slices).u32(parts).u32(part_keys).u32(part_pitch);
  builder.define("SPLIT", parts > 1 ? "1" : "0")
      .define("ROWS", std::to_string(division.rows))
      .define("KEYS", std::to_string(division.step));
  plan.contract.precision.ignores_masked = true;
  const size_t index = plan.dispatches.size();
  plan.dispatches.push_back(builder.workgroups(workgroups_of(g, division) * parts));

  if (parts > 1) {
    const Scoring sinks_only{.batch = g.batch, .queries = g.queries, .sinks = g.sinks};
    DispatchBuilder merge =
        logits_dispatch("attention_merge", "ops/attention/merge.comp", sinks_only, working);
    add_output(merge, g.y, g.width);
    merge.bind("parts", matmul::binding_of(y.matrices, Access::read), y.matrices.desc);
    merge.u32(parts).u32(part_pitch).scalar(working, division.logit_unit);
    const int64_t lanes = tuned("merge_lanes", parts > 8 ? 16 : 1);
    const int64_t quads = numel(g.batch) * g.queries * ceil_div(g.width, 4);
    plan.dispatches.push_back(
        merge.define("LANES", std::to_string(lanes)).workgroups(ceil_div(quads * lanes, 128)));
  }
  return plan.dispatches[index].recorded;
}

}  // namespace opgate::attention
