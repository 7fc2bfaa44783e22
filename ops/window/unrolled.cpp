#include "ops/window/unrolled.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <string>

#include "ops/matmul/tilings.hpp"
#include "ops/plan/divisor.hpp"
#include "ops/plan/tuning.hpp"
#include "ops/window/conv.hpp"
#include "ops/window/records.hpp"

namespace opgate::window {
namespace {

constexpr int64_t kMostUnrolledTaps = 128;
constexpr int64_t kLongestUnrolledReach = 128;

/// The outputs that one invocation computes.
struct OutputBlock {
  int64_t columns = 1;
  int64_t rows = 1;
};

/// A wider block loads each input for more outputs, but its loads are further apart in memory.
OutputBlock block_for(const Geometry& g, bool bound_by_memory, const DeviceTraits& device) {
  OutputBlock block = bound_by_memory ? OutputBlock{1, 8} : OutputBlock{2, 4};
  if (g.rows.output == 1) block = {4, 1};
  // A software driver needs many seconds to compile a large block.
  if (device.software) block = {2, 2};
  return {tuned("block_columns", block.columns), tuned("block_rows", block.rows)};
}

std::optional<std::string> refuse_unrolled(const Request& request, const Geometry& g) {
  constexpr DTypeSet kNarrow{DType::f16, DType::bf16, DType::f32};
  if (!kNarrow.contains(request.call.out().dtype)) return "it takes f16, bf16 and f32";
  if (g.sliding != Sliding::forward) return "it takes no transposed convolution";
  if (g.rows.kernel * g.columns.kernel > kMostUnrolledTaps || std::max(g.rows.stride, g.columns.stride) > 8 ||
      std::max(g.rows.reach(), g.columns.reach()) > kLongestUnrolledReach ||
      g.rows.reach() * g.columns.reach() > 1024) {
    return "the window or the stride is too large to unroll";
  }
  // Some software drivers allow an invocation only 65,535 loop steps.
  if (request.device.software && g.depth > 16) return "the sum is too long for a software driver";
  return std::nullopt;
}

bool is_worth_compiling(const Geometry& geometry, const DeviceTraits& device) {
  if (device.software)
    return geometry.outputs() >= 1 << 20 && geometry.rows.kernel * geometry.columns.kernel <= 9;
  return geometry.outputs() >= 1 << 15;
}

/// A matrix product is faster if many filters share each input, or if long sums must be divided to fill the
/// device.
bool suits_unrolled_convolution(const Request& request) {
  const Geometry g = convolution_geometry(request.call);
  const bool matrices = request.call.out().dtype == DType::f16 && matmul::multiplies_matrices(request.device);
  const bool few_filters = g.filters < (matrices ? 4 : 12) || g.most_taps() < 8;
  return is_worth_compiling(g, request.device) && few_filters && (g.depth <= 16 || g.outputs() >= 1 << 19);
}

void add_filters(DispatchBuilder& builder, const Call& call, const Geometry& geometry) {
  const WeightStrides w = WeightStrides::of(geometry, call.in(1).strides());
  builder.bind("weight", Binding::input(1), call.in(1)).u32(call.in(1).layout.offset).u32(w.group);
  builder.u32(w.column).u32(w.row).u32(w.channel).u32(w.filter);
  // If there is no bias, the weight is bound in its place, so that one pipeline serves both cases.
  const size_t bias = call.has(2) ? 2 : 1;
  builder.bind("bias", Binding::input(bias), call.in(bias));
  builder.u32(call.has(2) ? 1 : 0).u32(call.in(bias).layout.offset).u32(call.in(bias).strides()[0]);
}

/// A call with a weight is a convolution, and one without is a max pooling.
Plan plan_unrolled(const std::string& kernel, const Request& request, const Geometry& g) {
  const bool convolves = request.call.has(1);
  const int64_t spatial_dims = convolves ? request.call.in(1).rank() - 2 : 2;
  const TensorDesc& x = request.call.in(0);
  const TensorDesc& y = request.call.out();
  const int64_t channels = g.groups * g.filters;
  const bool channels_inner = channels > 1 && plane_strides(x.strides(), spatial_dims)[1] == 1;
  const OutputBlock block =
      block_for(g, convolves && x.dtype == DType::f32 && g.most_taps() <= 9, request.device);
  const int64_t across = ceil_div(g.columns.output, block.columns);
  const int64_t down = ceil_div(g.rows.output, block.rows);
  const int64_t count = g.batch * channels * down * across;

  DispatchBuilder builder(kernel, "ops/window/unrolled.comp");
  const auto both = [&](int64_t Axis::* member) {
    return fmt::format("{}, {}", g.columns.*member, g.rows.*member);
  };
  builder.define("KERNEL", both(&Axis::kernel)).define("STRIDE", both(&Axis::stride));
  builder.define("DILATION", both(&Axis::dilation))
      .define("BLOCK", fmt::format("{}, {}", block.columns, block.rows));
  builder.bind("x", Binding::input(0), x).bind("y", Binding::output(), y);
  for (const auto& [divisor, next] : {std::pair(channels_inner ? channels : 1, count),
                                      {across, x.layout.offset},
                                      {down, y.layout.offset},
                                      {channels_inner ? 1 : channels, g.depth}}) {
    add_divisor(builder, divisor);
    builder.u32(next);
  }
  add_divisor(builder, g.filters);
  for (const TensorDesc* desc : {&x, &y}) {
    const auto [batch, channel, row, column] = plane_strides(desc->strides(), spatial_dims);
    builder.u32(column).u32(row).u32(channel).u32(batch);
  }
  for (const auto member : {&Axis::input, &Axis::output, &Axis::padding})
    builder.u32(g.columns.*member).u32(g.rows.*member);
  Plan plan;
  if (convolves) {
    add_filters(builder, request.call, g);
  } else {
    builder.define("MAX_POOL");
  }
  if (convolves && y.dtype == DType::f16) {
    builder.define("Y_F16");
    plan.contract.precision.flushes_f16_results = true;
  }
  plan.dispatches.push_back(builder.workgroups(ceil_div(count, 128)));
  return plan;
}

}  // namespace

Kernel unrolled_convolution_kernel() {
  Kernel kernel{.name = "conv_unrolled"};
  kernel.refusal = [](const Request& request) {
    return refuse_unrolled(request, convolution_geometry(request.call));
  };
  kernel.suits = suits_unrolled_convolution;
  kernel.plan = [name = kernel.name](const Request& request) {
    return plan_unrolled(name, request, convolution_geometry(request.call));
  };
  return kernel;
}

Kernel unrolled_max_pool_kernel() {
  // It accepts images here, so that it sees and refuses them. The other kernels read images directly.
  Kernel kernel{.name = "max_pool_unrolled", .images = true};
  kernel.refusal = [](const Request& request) -> std::optional<std::string> {
    if (request.call.in(0).is_texture() || request.call.out().is_texture()) return "it takes buffers";
    return refuse_unrolled(request, pool_geometry(request.call));
  };
  kernel.suits = [](const Request& request) {
    return is_worth_compiling(pool_geometry(request.call), request.device);
  };
  kernel.plan = [name = kernel.name](const Request& request) {
    return plan_unrolled(name, request, pool_geometry(request.call));
  };
  return kernel;
}

}  // namespace opgate::window
