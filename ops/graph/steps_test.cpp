#include "ops/graph/steps.hpp"

#include <gmock/gmock.h>

#include <cmath>

#include "ops/plan/kernel.hpp"
#include "tests/helpers/calls.hpp"

namespace opgate {
namespace {

/// exp(x) * w, and x itself. `w` is optional.
Op scaled_exp_op() {
  Op op{.name = "scaled_exp",
        .inputs = {{"x"}, {"w", Role::data, true}},
        .outputs = {{"y"}, {"x"}},
        .dtypes = kFloats};
  define_by_steps(op, [](Steps& s) -> std::vector<ValueId> {
    const ValueId power = s.add("exp", {s.in(0)});
    return {s.has(1) ? s.add("mul", {power, s.in(1)}) : power, s.in(0)};
  });
  return op;
}

TEST(NamedComposite, HoldsValuesBetweenStepsInF32) {
  const Op op = scaled_exp_op();
  const TensorDesc half{DType::f16, {1}};
  const Call call = make_call(op, {}, {half, half});
  ASSERT_THAT(call.outputs, ::testing::ElementsAre(half, half));
  // exp(12) overflows f16, and the product does not.
  const Tensor x = testing::tensor_of(DType::f16, {1}, {12});
  const Tensor w = testing::tensor_of(DType::f16, {1}, {0.25});
  const std::vector<Argument> arguments{{&x}, {&w}};
  const std::vector<Expected> expected = evaluate(call, arguments, {});
  EXPECT_EQ(expected[0].interval(0).lower, round_to(DType::f16, std::exp(12.0) / 4, Rounding::down));
  EXPECT_EQ(expected[0].interval(0).upper, round_to(DType::f16, std::exp(12.0) / 4, Rounding::up));
  EXPECT_EQ(expected[1].interval(0).upper, 12);
}

TEST(NamedComposite, RunsTheKernelsOfItsSteps) {
  const Op op = scaled_exp_op();
  const TensorDesc x{DType::f32, {5}};
  const Lowered both = lower(make_call(op, {}, {x, x}), {}, {});
  EXPECT_EQ(both.variant, "steps");
  ASSERT_EQ(both.plan.dispatches.size(), 3U);
  EXPECT_THAT(both.plan.scratch, ::testing::ElementsAre(x));
  EXPECT_THAT(
      both.plan.dispatches[1].recorded.bindings,
      ::testing::IsSupersetOf({Binding::scratch(0, Access::read), Binding::input(1), Binding::output(0)}));
  const Plan one = lower(make_call(op, {}, {x}), {}, {}).plan;
  EXPECT_EQ(one.dispatches.size(), 2U);
  EXPECT_TRUE(one.scratch.empty());
}

}  // namespace
}  // namespace opgate
