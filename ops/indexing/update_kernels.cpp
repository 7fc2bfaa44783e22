// The kernel of the ops that write at indices. One invocation applies all the updates that may go to the same
// element, in order. So it needs no atomics, and gives the same bits in every run.
#include <algorithm>

#include "ops/elementwise/map_kernels.hpp"
#include "ops/indexing/updates.hpp"
#include "ops/movement/copy_kernels.hpp"
#include "ops/movement/fill.hpp"
#include "ops/movement/walk.hpp"

namespace opgate::indexing {
namespace {

using movement::Viewed;

/// Some software drivers end an invocation's loops after 65,535 steps.
constexpr int64_t kStepsPerDispatch = 32768;

/// The stages of combine.comp.
enum class Stage : uint8_t { start, update, finish };

/// The steps that one dispatch applies.
struct StepRange {
  int64_t first = 0;
  int64_t end = 0;
};

Viewed add_scratch(Plan& plan, const TensorDesc& desc) {
  plan.scratch.push_back(desc);
  return {Binding::scratch(plan.scratch.size() - 1, Access::read_write), desc};
}

/// The source, or else one element that holds the attribute `value`.
Viewed add_values(Plan& plan, const Call& call, const Updates& updates) {
  if (updates.source) return Viewed::input(call, *updates.source);
  const Viewed value = add_scratch(plan, {call.out().dtype, {}});
  plan.dispatches.push_back(movement::fill_dispatch(value.binding, value.desc, call.attrs.get("value")));
  return value;
}

std::vector<StepRange> step_ranges(int64_t steps) {
  std::vector<StepRange> ranges{{0, std::min(steps, kStepsPerDispatch)}};
  while (ranges.back().end < steps) {
    const int64_t first = ranges.back().end;
    ranges.push_back({first, std::min(steps, first + kStepsPerDispatch)});
  }
  return ranges;
}

int64_t lanes_of(const Updates::Views& views) {
  return views.steps == 0 ? 0 : numel(views.target.sizes) / views.steps;
}

/// Adds the bindings and the members that updates.glsl expects first.
void add_updates(DispatchBuilder& builder, const Updates& updates, const Updates::Views& views,
                 const Viewed& values, StepRange range) {
  builder.tensor("offsets", Binding::scratch(0, Access::read), updates.indices.scratch(), views.offsets)
      .tensor("values", values.binding, values.desc, views.values)
      .view({}, views.target)
      .u32(lanes_of(views))
      .u32(range.first)
      .u32(range.end);
}

Plan plan_replacing(const Call& call, const Updates& updates) {
  const TensorDesc y = as_bits(call.out());
  Plan plan = updates.indices.plan_offsets(call, y.strides());
  Viewed values = add_values(plan, call, updates);
  values.desc = as_bits(values.desc);
  plan.dispatches.push_back(movement::copy_view("keep_input", Viewed::input(call, 0), Viewed::output(call)));
  const Updates::Views views = updates.views(call, View::of(y), values.view);
  for (const StepRange range : step_ranges(views.steps)) {
    DispatchBuilder builder("scatter", "ops/indexing/replace.comp");
    add_updates(builder, updates, views, values, range);
    plan.dispatches.push_back(
        builder.bind("y", Binding::output(), y).each_element({y.dtype, {lanes_of(views)}}));
  }
  return plan;
}

Plan plan_combining(const Call& call, const Updates& updates) {
  const TensorDesc& y = call.out();
  Plan plan = updates.indices.plan_offsets(call, dense_strides(y.shape));
  const Viewed values = add_values(plan, call, updates);
  const Viewed totals = add_scratch(plan, {elementwise::held_as(y.dtype), y.shape});
  const Viewed counts = add_scratch(plan, {DType::u32, y.shape});
  const Updates::Views views = updates.views(call, movement::dense_view(y.shape), values.view);
  const auto add_stage = [&](Stage stage, StepRange range) {
    DispatchBuilder builder("scatter_combine", "ops/indexing/combine.comp");
    if (y.dtype == DType::f64) builder.define("MATH_F64");
    add_updates(builder, updates, views, values, range);
    builder.tensor("x", Binding::input(0), call.in(0))
        .tensor("y", Binding::output(), y)
        .bind("totals", totals.binding, totals.desc)
        .bind("counts", counts.binding, counts.desc)
        .u32(static_cast<int64_t>(stage))
        .u32(static_cast<int64_t>(updates.combine))
        .u32(updates.includes_self ? 1 : 0);
    plan.dispatches.push_back(
        builder.each_element({y.dtype, {stage == Stage::update ? lanes_of(views) : y.numel()}}));
  };
  add_stage(Stage::start, {});
  for (const StepRange range : step_ranges(views.steps)) add_stage(Stage::update, range);
  add_stage(Stage::finish, {});
  return plan;
}

}  // namespace

Plan plan_updates(const Call& call, const Updates& updates) {
  return updates.combine == Combine::replace ? plan_replacing(call, updates) : plan_combining(call, updates);
}

}  // namespace opgate::indexing
