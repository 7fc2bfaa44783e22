#include "ops/attention/kernels.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "ops/attention/geometry.hpp"
#include "ops/matmul/dispatches.hpp"
#include "ops/matmul/kernels.hpp"
#include "ops/plan/dispatch_builder.hpp"

namespace opgate::attention {
namespace {

using matmul::Matrices;

/// The largest head that fused.comp takes.
constexpr int64_t kFusedDepth = 128;

void add_matrices(DispatchBuilder& builder, const std::string& name, const Matrices& operand,
                  const Shape& batch) {
  builder.tensor(name, matmul::binding_of(operand, Access::read), operand.desc,
                 {batch, operand.batch, operand.desc.layout.offset});
  builder.u32(operand.row).u32(operand.column);
}

/// Starts a dispatch with the bindings and members that mask.glsl needs.
DispatchBuilder masked_dispatch(const char* kernel, const char* shader, const Geometry& g) {
  DispatchBuilder builder(kernel, shader);
  builder.define("MASKED", g.mask ? "1" : "0");
  add_matrices(builder, "mask", g.mask ? *g.mask : g.q, g.batch);
  builder.u32(g.queries).u32(g.keys).u32(g.causal);
  return builder;
}

DType score_dtype(const Call& call) {
  const bool wide = call.has(mask) && call.in(mask).dtype == DType::f64;
  return wide ? DType::f64 : matmul::accumulator_for(call.data_dtype());
}

std::optional<std::string> refuse_stepwise(const Request& request) {
  const Geometry g = geometry_of(request.call);
  const double scores = static_cast<double>(numel(g.batch) * g.queries) * static_cast<double>(g.keys + 3);
  if (scores <= kMaxElements || g.width == 0) return std::nullopt;
  return fmt::format("it holds all {:.0f} scores at once, and a tensor may have {}", scores, kMaxElements);
}

/// Computes the scores with one matrix product, their softmax in place, and the output with a second product.
Plan plan_stepwise(const Request& request) {
  const Geometry g = geometry_of(request.call);
  const DType dtype = score_dtype(request.call);
  const int64_t queries = g.width == 0 ? 0 : g.queries;
  const int64_t rows = numel(g.batch) * queries;
  const int64_t pitch = round_up(g.keys, 4);
  Plan plan{.scratch = {{dtype, {rows * pitch}}}};
  Matrices scores{matmul::Holder::scratch(0), plan.scratch[0], dense_strides(g.batch), pitch, 1};
  for (int64_t& stride : scores.batch) stride *= queries * pitch;
  matmul::append_product(plan,
                         {.batch = g.k.batch,
                          .m = queries,
                          .n = g.keys,
                          .k = g.depth,
                          .a = g.k.split(g.q),
                          .b = g.k.matrices,
                          .y = g.k.split(scores),
                          .alpha = g.scale,
                          .accumulator = dtype},
                         request.device);

  const int64_t lanes = g.keys > 16384 ? std::min<int64_t>(request.device.max_invocations, 1024) : 32;
  DispatchBuilder softmax = masked_dispatch("attention_softmax", "ops/attention/softmax.comp", g);
  softmax.bind("scores", Binding::scratch(0, Access::read_write), scores.desc).u32(pitch).u32(rows);
  plan.dispatches.push_back(softmax.define("LANES", std::to_string(lanes)).workgroups(rows));

  matmul::append_product(plan,
                         {.batch = g.v.batch,
                          .m = queries,
                          .n = g.width,
                          .k = g.keys,
                          .a = g.v.split(scores),
                          .b = g.v.matrices.transposed(),
                          .y = g.v.split(g.y),
                          .accumulator = dtype},
                         request.device);
  return plan;
}

std::optional<std::string> refuse_fused(const Request& request) {
  const Geometry g = geometry_of(request.call);
  if (!request.device.matrix2) return "the device or the compiler lacks VK_NV_cooperative_matrix2";
  const auto is_f16 = [](const Matrices* operand) { return operand->desc.dtype == DType::f16; };
  if (!std::ranges::all_of(std::array{&g.q, &g.k.matrices, &g.v.matrices, &g.y}, is_f16) ||
      score_dtype(request.call) != DType::f32) {
    return "it takes f16";
  }
  if (std::min({g.depth, g.width, g.keys}) == 0 || std::max(g.depth, g.width) > kFusedDepth) {
    return fmt::format("it takes heads of 1 to {} elements, and at least one key", kFusedDepth);
  }
  Matrices starts = g.y;
  starts.row = 0;
  if (starts.has_aligned_rows(8) && (g.y.row >= g.width || g.queries == 1)) return std::nullopt;
  return "its output must have dense rows, and each head must start at a multiple of 8 elements";
}

Plan plan_fused(const Request& request) {
  const Geometry g = geometry_of(request.call);
  Plan plan;
  DispatchBuilder builder = masked_dispatch("attention_matrix2", "ops/attention/fused.comp", g);
  add_matrices(builder, "q", matmul::with_aligned_rows(plan, g.q, g.batch, g.queries, g.depth), g.batch);
  const Matrices k = matmul::with_aligned_rows(plan, g.k.matrices, g.k.batch, g.keys, g.depth);
  const Matrices v = matmul::with_aligned_rows(plan, g.v.matrices, g.v.batch, g.keys, g.width);
  add_matrices(builder, "k", k, g.k.batch);
  add_matrices(builder, "v", v, g.v.batch);
  add_matrices(builder, "y", g.y, g.batch);
  const int64_t head = round_up(std::max(g.depth, g.width), kFusedDepth / 2);
  const auto is_whole = [head](const Matrices& operand, int64_t length) {
    return (operand.holder.kind == matmul::Holder::Kind::scratch ? operand.row : length) == head;
  };
  builder.u32(g.depth).u32(g.width).f32(g.scale).u32(is_whole(k, g.depth) && is_whole(v, g.width));
  // How many queries and how many keys a workgroup handles at a time.
  const int64_t block = g.queries > 64 ? 128 : 64;
  builder.define("HEAD", std::to_string(head))
      .define("QUERIES", std::to_string(block))
      .define("KEYS", std::to_string(block));
  plan.dispatches.push_back(builder.workgroups(numel(g.batch) * ceil_div(g.queries, block)));
  plan.dispatches.back().recorded.shader.target = "vulkan1.3";
  return plan;
}

}  // namespace

std::vector<Kernel> attention_kernels() {
  const auto is_large = [](const Request& request) { return request.call.in(key).size(-2) >= 128; };
  return {{.name = "attention_matrix2",
           .refusal = refuse_fused,
           .suits = is_large,
           .plan = plan_fused,
           .mixed_floats = true},
          {.name = "attention_stepwise",
           .refusal = refuse_stepwise,
           .plan = plan_stepwise,
           .mixed_floats = true}};
}

}  // namespace opgate::attention
