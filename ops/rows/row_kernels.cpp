#include "ops/rows/row_kernels.hpp"
#include "ops/plan/dispatch_builder.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

namespace opgate::reduce {
namespace {

constexpr int64_t kRowWorkgroup = 128;
/// The number of elements for each invocation. With fewer, another invocation saves less than its barrier
/// costs.
constexpr int64_t kStepsPerLane = 16;
/// A software driver's barriers cost more.
constexpr int64_t kSoftwareStepsPerLane = 64;
/// Each step waits for its load. So a GPU that would be partly idle takes as few steps as this.
constexpr int64_t kFewestStepsPerLane = 2;
/// The longest row for one workgroup. Two loops over it stay far below 65,535 iterations, after which
/// lavapipe 22.3 stops an invocation.
constexpr int64_t kLongestWholeRow = kRowWorkgroup * 8192;
constexpr int64_t kShortestPart = 4096;
constexpr int64_t kMostParts = 1024;
/// With fewer rows than this, long rows are split so that the whole device has work.
constexpr int64_t kEnoughRows = 256;
/// The size of the largest `State` of any shader, in u32 words.
constexpr int64_t kStateWords = 6;
/// glsl/dense.glsl gives each invocation this many elements, and a few invocations one more.
constexpr int64_t kDenseElements = 32;
/// For shorter rows, one workgroup for each row would leave most invocations idle.
constexpr int64_t kShortestDenseRow = 257;

/// How one dispatch divides the rows: see glsl/rows.glsl.
struct Stage {
  int64_t parts = 1;
  int64_t span = 0;
  int64_t partials = 0;
  bool gathers = false;
};

int64_t steps_per_lane(const Rows& rows, const DeviceTraits& device) {
  if (device.software) return kSoftwareStepsPerLane;
  const int64_t busy_invocations = device.compute_units * 512;
  return std::clamp(rows.count() * rows.length() / busy_invocations, kFewestStepsPerLane, kStepsPerLane);
}

Dispatch dispatch_stage(const std::string& kernel, const RowOp& op, const Request& request,
                        const Stage& stage) {
  const Call& call = request.call;
  const Rows rows = op.rows(call);
  const auto wanted = static_cast<uint64_t>(ceil_div(stage.span, steps_per_lane(rows, request.device)));
  const auto lanes = std::min<uint64_t>(std::bit_ceil(wanted), kRowWorkgroup);
  const TensorDesc& y = call.out();

  DispatchBuilder builder = real_dispatch(kernel, op.general.path, call);
  builder.tensor("x", Binding::input(0), call.in(0), rows.view(call.in(0)))
      .tensor("y", Binding::output(), y, op.maps ? rows.view(y) : View::of(y))
      .bind("states", Binding::scratch(0, Access::read_write), TensorDesc{DType::u32})
      .u32(rows.count())
      .u32(rows.length())
      .u32(std::countr_zero(lanes))
      .u32(stage.parts)
      .u32(stage.span)
      .u32(stage.partials)
      .u32(stage.gathers ? 1 : 0);
  if (op.general.extras) op.general.extras(builder, call);
  return builder.workgroups(
      ceil_div(rows.count() * stage.parts, kRowWorkgroup / static_cast<int64_t>(lanes)));
}

/// A lane of the second dispatch merges about as many states as a lane of the first takes elements.
int64_t part_length(const Rows& rows, const DeviceTraits& device) {
  const int64_t steps = steps_per_lane(rows, device);
  if (steps < kStepsPerLane)
    return kRowWorkgroup * std::max(steps, ceil_div(rows.length(), kRowWorkgroup * kRowWorkgroup * steps));
  return std::max(kShortestPart, round_up(ceil_div(rows.length(), kMostParts), kRowWorkgroup));
}

TensorDesc states(int64_t count) { return {DType::u32, {std::max<int64_t>(count, 1) * kStateWords}}; }

Kernel whole_rows_kernel(const std::string& name, const RowOp& op) {
  Kernel kernel{.name = name, .mixed_floats = true};
  kernel.refusal = [op](const Request& request) -> std::optional<std::string> {
    if (op.rows(request.call).length() <= kLongestWholeRow) return std::nullopt;
    return fmt::format("it takes rows of up to {} elements", kLongestWholeRow);
  };
  kernel.suits = [op](const Request& request) {
    const Rows rows = op.rows(request.call);
    return rows.length() <= 2 * kShortestPart || rows.count() >= kEnoughRows;
  };
  kernel.plan = [name, op](const Request& request) {
    const Stage whole{.span = op.rows(request.call).length()};
    return Plan{{states(1)}, {dispatch_stage(name, op, request, whole)}};
  };
  return kernel;
}

Kernel split_rows_kernel(const std::string& name, const RowOp& op) {
  Kernel kernel{.name = name, .mixed_floats = true};
  kernel.plan = [name, op](const Request& request) {
    const Rows rows = op.rows(request.call);
    const int64_t span = part_length(rows, request.device);
    const int64_t parts = std::max<int64_t>(ceil_div(rows.length(), span), 1);
    const Stage gather{.parts = parts, .span = span, .gathers = true};
    const Stage finish = op.maps ? Stage{parts, span, parts} : Stage{1, parts, parts};
    return Plan{
        {states(rows.count() * parts)},
        {dispatch_stage(name + "_gather", op, request, gather), dispatch_stage(name, op, request, finish)}};
  };
  return kernel;
}

bool all_dense_and_alike(const Call& call) {
  const DType dtype = call.in(0).dtype;
  const auto fits = [&](const TensorDesc& desc) { return desc.dtype == dtype && desc.is_contiguous(); };
  return is_float(dtype) && dtype != DType::f64 && std::ranges::all_of(call.outputs, fits) &&
         std::ranges::all_of(call.inputs, [&](const auto& input) { return !input || fits(*input); });
}

Kernel dense_kernel(const std::string& op_name, const RowOp& op, int64_t invocations) {
  const int64_t capacity = invocations * kDenseElements;
  const std::string name = fmt::format("{}_dense_{}k", op_name, capacity / 1024);
  Kernel kernel{.name = name, .mixed_floats = true};
  kernel.refusal = [=](const Request& request) -> std::optional<std::string> {
    const Rows rows = op.rows(request.call);
    if (!request.device.subgroup_arithmetic) return "the device lacks subgroup arithmetic";
    if (request.device.max_invocations < invocations) {
      return fmt::format("the device lacks workgroups of {} invocations", invocations);
    }
    if (!all_dense_and_alike(request.call))
      return "it takes contiguous operands, all f32, all f16 or all bf16";
    if (!rows.consecutive()) return "it reduces only over the last dims";
    if (rows.length() / 4 > capacity / 4)
      return fmt::format("it takes rows of up to {} elements", capacity + 3);
    return std::nullopt;
  };
  // A software device gains nothing from vector loads, and its barriers are slow when a workgroup has many
  // invocations.
  kernel.suits = [=](const Request& request) {
    return !request.device.software && op.rows(request.call).length() >= kShortestDenseRow;
  };
  kernel.plan = [=](const Request& request) {
    const Call& call = request.call;
    const Rows rows = op.rows(call);
    DispatchBuilder builder(name, op.dense.path);
    builder.specialize(0, Field::u32(invocations))
        .bind("x", Binding::input(0), call.in(0))
        .bind("x", Binding::input(0), call.in(0))
        .bind("y", Binding::output(), call.out())
        .u32(rows.count())
        .u32(rows.length());
    if (op.maps) builder.bind("y", Binding::output(), call.out());
    op.dense.extras(builder, call);
    return Plan{{}, {builder.workgroups(rows.count())}};
  };
  return kernel;
}

}  // namespace

std::vector<Kernel> row_kernels(const std::string& name, const RowOp& op) {
  std::vector<Kernel> kernels;
  if (!op.dense.path.empty()) {
    for (const int64_t invocations : {32, 64, 128, 256, 512})
      kernels.push_back(dense_kernel(name, op, invocations));
  }
  kernels.push_back(whole_rows_kernel(name + "_rows", op));
  kernels.push_back(split_rows_kernel(name + "_split", op));
  return kernels;
}

DType working_dtype(const Call& call) {
  const auto wide = [](const std::optional<TensorDesc>& desc) { return desc && desc->dtype == DType::f64; };
  const bool asked = call.attrs.has("dtype") && call.attrs.dtype("dtype") == DType::f64;
  return asked || std::ranges::any_of(call.inputs, wide) ? DType::f64 : DType::f32;
}

DispatchBuilder real_dispatch(const std::string& kernel, const std::string& path, const Call& call) {
  DispatchBuilder builder(kernel, path);
  if (working_dtype(call) == DType::f64) builder.define("MATH_F64");
  return builder;
}

}  // namespace opgate::reduce
