#include "ops/window/kernels.hpp"

#include <fmt/format.h>

#include <optional>

namespace opgate::window {
namespace {

// Some software drivers silently end an invocation's loops after 65,535 steps in total. An invocation reduces
// up to four windows, one for each lane of a texel. A workgroup handles 512 taps in each step.
constexpr int64_t kMostDirectTaps = 8192;
constexpr int64_t kMostSoftwareTaps = 65000 * 512;

/// With fewer outputs than this, most of a device is idle unless several invocations share each long window.
constexpr int64_t kFewOutputs = 4096;
constexpr int64_t kLongWindow = 512;

Plan fold_plan(const Fold& fold, const Call& call, const std::string& kernel, bool shared) {
  Plan plan;
  for (size_t output = 0; output < call.outputs.size(); ++output) {
    const TensorDesc& y = call.out(output);
    if (output > 0 && !y.is_texture()) continue;
    DispatchBuilder builder(kernel, fold.shader);
    if (shared) builder.define("SHARED_WINDOW");
    fold.describe(builder, call, output);
    plan.dispatches.push_back(shared ? builder.workgroups(y.numel()) : builder.each_element(y));
  }
  return plan;
}

std::optional<std::string> refuse_past(int64_t limit, const Geometry& geometry) {
  if (geometry.most_taps() <= limit) return std::nullopt;
  return fmt::format("a window of {} elements is past its limit of {}", geometry.most_taps(), limit);
}

}  // namespace

void add_frame(DispatchBuilder& builder, const Geometry& geometry, const TensorDesc& x, const TensorDesc& y,
               int64_t spatial_dims, size_t output) {
  if (geometry.sliding == Sliding::transposed) builder.define("TRANSPOSED");
  if (geometry.sliding == Sliding::adaptive) builder.define("ADAPTIVE");
  if (x.dtype == DType::f64) builder.define("MATH_F64");
  builder.tensor("x", Binding::input(0), x).tensor("y", Binding::output(output), y);
  for (const int64_t stride : plane_strides(x.strides(), spatial_dims)) builder.u32(stride);
  builder.u32(geometry.groups).u32(geometry.depth).u32(geometry.filters);
  const auto add_axis = [&](const Axis& axis) {
    const Step step = Step::of(geometry.sliding, axis);
    builder.u32(axis.input).u32(axis.output).u32(axis.kernel).u32(axis.stride).u32(axis.padding);
    builder.u32(axis.dilation).u32(step.input).u32(step.tap);
  };
  add_axis(geometry.rows);
  add_axis(geometry.columns);
  if (spatial_dims < 3) return;
  add_axis(geometry.layers);
  builder.define("VOLUME").u32(x.strides().rbegin()[2]);
}

std::vector<Kernel> fold_kernels(const Fold& fold) {
  Kernel direct{.name = fold.name + "_direct", .images = fold.images};
  direct.refusal = [fold](const Request& request) {
    return refuse_past(kMostDirectTaps, fold.geometry(request.call));
  };
  direct.suits = [fold](const Request& request) {
    const Geometry geometry = fold.geometry(request.call);
    return geometry.most_taps() < kLongWindow || geometry.outputs() >= kFewOutputs;
  };
  direct.plan = [fold, name = direct.name](const Request& request) {
    return fold_plan(fold, request.call, name, false);
  };

  Kernel shared{.name = fold.name + "_shared"};
  shared.refusal = [fold](const Request& request) {
    return refuse_past(request.device.software ? kMostSoftwareTaps : kMaxElements,
                       fold.geometry(request.call));
  };
  shared.plan = [fold, name = shared.name](const Request& request) {
    return fold_plan(fold, request.call, name, true);
  };
  return {direct, shared};
}

}  // namespace opgate::window
