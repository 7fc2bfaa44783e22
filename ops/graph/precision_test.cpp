// The parts of a precision promise that affect several families of ops.
#include <gtest/gtest.h>

#include <cmath>

#include "ops/numerics/sum.hpp"
#include "tests/helpers/calls.hpp"

namespace opgate {
namespace {

using testing::expect_of;
using testing::tensor_of;

constexpr double kHalfSubnormal = 0x1p-20;
constexpr double kFloatSubnormal = 0x1p-130;

Tensor vector_of(const std::vector<double>& values, DType dtype = DType::f32) {
  return tensor_of(dtype, {std::ssize(values)}, values);
}

/// Whether an op of one input may turn a number into zero, with these layouts for its input and its output.
bool may_become_zero(std::string_view op, const Attrs& attrs, DType dtype, double value, const char* from,
                     const char* to) {
  const Tensor x = vector_of({value}, dtype);
  const std::vector<OutputRequest> outputs{{.layout = parse_layout(to)}};
  const std::vector<Argument> arguments{{&x}};
  const Call call =
      make_call(find_op(op), attrs, {TensorDesc{dtype, x.shape(), parse_layout(from)}}, outputs);
  return evaluate(call, arguments, {})[0].admits(0, 0);
}

TEST(FloatImages, MayFlushWhereBuffersMayNot) {
  const Attrs to_f32{{"dtype", std::string("f32")}};
  for (const auto& [dtype, value] : {std::pair{DType::f16, kHalfSubnormal}, {DType::f32, kFloatSubnormal}}) {
    EXPECT_FALSE(may_become_zero("clone", {}, dtype, value, "contiguous", "transposed"));
    EXPECT_TRUE(may_become_zero("clone", {}, dtype, value, "texture_width", "contiguous"));
    EXPECT_TRUE(may_become_zero("clone", {}, dtype, value, "contiguous", "texture_width"));
    EXPECT_FALSE(may_become_zero("clone", {}, dtype, float_format(dtype).min_normal, "texture_width",
                                 "texture_width"));
    EXPECT_FALSE(may_become_zero("cast", to_f32, dtype, value, "contiguous", "contiguous"));
    EXPECT_TRUE(may_become_zero("cast", to_f32, dtype, value, "texture_width", "contiguous"));
  }
  EXPECT_FALSE(may_become_zero("clone", {}, DType::bf16, kFloatSubnormal, "texture_width", "texture_width"));
}

TEST(F16Subnormals, AreFlushedOnlyWhereThePromiseSaysSo) {
  const Tensor x = vector_of({kHalfSubnormal}, DType::f16);
  const Tensor normal = vector_of({0x1p-10}, DType::f16);
  constexpr Precision kInputs{.flushes_f16_inputs = true};
  for (const char* op : {"sqrt", "sum", "amax"}) {
    EXPECT_FALSE(expect_of(op, {}, {x})[0].admits(0, 0)) << op;
    EXPECT_TRUE(expect_of(op, {}, {x}, kInputs)[0].admits(0, 0)) << op;
  }
  EXPECT_FALSE(expect_of("mul", {}, {normal, normal}, kInputs)[0].admits(0, 0));
  EXPECT_TRUE(expect_of("mul", {}, {normal, normal}, {.flushes_f16_results = true})[0].admits(0, 0));
}

TEST(AnyTie, AllowsTheIndexOfEveryEqualElementAndOfNoOther) {
  constexpr Precision kAny{.any_tie = true};
  for (const DType dtype : {DType::f32, DType::i32}) {
    const Expected index = expect_of("argmax", {}, {vector_of({7, 1, 7}, dtype)}, kAny)[0];
    EXPECT_TRUE(index.admits_integer(0, 0) && index.admits_integer(0, 2));
    EXPECT_FALSE(index.admits_integer(0, 1));

    const Tensor plane = tensor_of(dtype, {1, 2, 2}, {1, 7, 1, 7});
    const Attrs window{{"kernel_size", Shape{2, 2}}};
    EXPECT_FALSE(expect_of("max_pool2d_with_indices", window, {plane})[1].admits_integer(0, 3));
    const Expected pooled = expect_of("max_pool2d_with_indices", window, {plane}, kAny)[1];
    EXPECT_TRUE(pooled.admits_integer(0, 3));
    EXPECT_FALSE(pooled.admits_integer(0, 2));
  }
  const Expected nans = expect_of("argmin", {}, {vector_of({NAN, -1, NAN})}, kAny)[0];
  EXPECT_TRUE(nans.admits_integer(0, 2));
  EXPECT_FALSE(nans.admits_integer(0, 1));

  const Tensor x = vector_of({2, 1, 2});
  const Expected order = expect_of("sort", {{"stable", true}}, {x}, kAny)[1];
  ASSERT_TRUE(order.predicate());
  EXPECT_TRUE(order.predicate()(std::vector{x, vector_of({1, 2, 0}, DType::i64)}, 1));
  EXPECT_FALSE(order.predicate()(std::vector{x, vector_of({2, 1, 0}, DType::i64)}, 1));
}

/// Whether `add(x, y)` may give `got` for element 1, where x and y are both `values`.
bool sum_admits(const Precision& precision, const std::vector<double>& values, double got) {
  return expect_of("add", {}, {vector_of(values), vector_of(values)}, precision)[0].admits(1, got);
}

TEST(RoundedOperands, OnlyTheNamedInputIsRounded) {
  const std::vector<double> values{0, 1 + 0x1p-11};
  for (const char* input : {"in1", "other"}) {
    const Precision precision{.inputs = {{input, Narrowing::f16}}};
    EXPECT_TRUE(sum_admits(precision, values, 2 + 0x1p-11));
    EXPECT_FALSE(sum_admits(precision, values, 2));
  }
  EXPECT_FALSE(sum_admits({.inputs = {{"weight", Narrowing::f16}}}, values, 2 + 0x1p-11));
}

TEST(RoundedOperands, QuantisingGivesTheNearestCodeOrEitherAtATie) {
  const Precision precision{.inputs = {{"in0", Narrowing::q8_1}}};
  EXPECT_TRUE(sum_admits(precision, {127, 2.75}, 3 + 2.75));
  EXPECT_FALSE(sum_admits(precision, {127, 2.75}, 2 + 2.75));
  EXPECT_TRUE(sum_admits(precision, {127, 2.5}, 2 + 2.5));
  EXPECT_TRUE(sum_admits(precision, {127, 2.5}, 3 + 2.5));
  EXPECT_FALSE(sum_admits(precision, {127, 3}, 6.00001));
}

TEST(RoundedOperands, AnExactScaleRestsOnExactDivision) {
  const Precision precision{.assumes = {.exact_division = false}, .inputs = {{"in0", Narrowing::q8_1}}};
  EXPECT_TRUE(sum_admits(precision, {127, 3}, 3 * (1 - 0x1p-11) + 3));
  EXPECT_FALSE(sum_admits(precision, {127, 3}, 5.99));
}

TEST(RoundedOperands, EachFormatHasItsOwnBlocks) {
  std::vector<double> values(64);
  values[1] = 1;
  values[40] = 1270;
  EXPECT_FALSE(sum_admits({.inputs = {{"in0", Narrowing::q8_0}}}, values, 1));
  EXPECT_TRUE(sum_admits({.inputs = {{"in0", Narrowing::q8_0}, {"in0", Narrowing::q8_K}}}, values, 1));
}

TEST(Assumptions, LargeAnglesKeepABoundOnTheSine) {
  EXPECT_LT(Arithmetic<double>(DType::f32, Math::vulkan).sin({500}).radius, 1e-3);
  const Arithmetic<double> withdrawn(DType::f32, {.math = Math::vulkan, .assumes = {.large_angles = false}});
  EXPECT_TRUE(withdrawn.cos({4}).is_unconstrained());
  EXPECT_EQ(withdrawn.cos({3}).radius, 0x1p-11);
}

TEST(Assumptions, WithdrawingF64PrecisionLeavesThatOfF32) {
  constexpr Precision kSingle{.math = Math::vulkan, .assumes = {.f64_precision = false}};
  const std::vector<Tensor> inputs{vector_of({1}, DType::f64), vector_of({3}, DType::f64)};
  EXPECT_FALSE(expect_of("div", {}, inputs, {.math = Math::vulkan})[0].admits(0, 1.0F / 3));
  EXPECT_TRUE(expect_of("div", {}, inputs, kSingle)[0].admits(0, 1.0F / 3));
  EXPECT_FALSE(expect_of("div", {}, inputs, kSingle)[0].admits(0, 0.33333));
  EXPECT_TRUE(
      expect_of("sum", {{"dtype", std::string("f64")}}, {vector_of({1, 0x1p-30})}, kSingle)[0].admits(0, 1));
}

TEST(Assumptions, WithdrawingExactDivisionAllowsScaledTermsToRound) {
  constexpr Precision kInexact{.math = Math::vulkan, .assumes = {.exact_division = false}};
  const Tensor x = tensor_of(DType::f32, {1, 2, 2}, {3, 3, -2, -4});
  for (const auto& [op, attrs] :
       {std::pair{"mean", Attrs{}}, {"avg_pool2d", Attrs{{"kernel_size", Shape{2, 2}}}}}) {
    EXPECT_FALSE(expect_of(op, attrs, {x}, {.math = Math::vulkan})[0].admits(0, 0x1p-22)) << op;
    EXPECT_TRUE(expect_of(op, attrs, {x}, kInexact)[0].admits(0, 0x1p-22)) << op;
  }
}

TEST(Assumptions, WithdrawingExactExpAllowsAnOnlineSumToDrift) {
  const std::vector<Tensor> zeros{vector_of(std::vector<double>(1000, 0))};
  const double drifted = 1 / (1000 * (1 + 1500 * 0x1p-23));
  const Attrs dim{{"dim", int64_t{0}}};
  EXPECT_FALSE(expect_of("softmax", dim, zeros, {.math = Math::vulkan})[0].admits(0, drifted));
  EXPECT_TRUE(
      expect_of("softmax", dim, zeros, {.math = Math::vulkan, .assumes = {.exact_exp = false}})[0].admits(
          0, drifted));
}

TEST(CooperativeMatrices, TheBoundOfAnExactSumStaysBelowOneTermUnlessWithdrawn) {
  const Terms<double> terms{.total = 20, .magnitude = 4 * 4096, .count = 4096, .quantum = 0};
  const auto radius = [&](const Precision& precision) {
    return bound_sum(Arithmetic<double>(DType::f32, precision), terms).radius;
  };
  EXPECT_EQ(radius({}), 0);
  EXPECT_GT(radius({.cooperative_matrices = true}), 0.5);
  EXPECT_LT(radius({.cooperative_matrices = true}), 0.6);
  EXPECT_GT(radius({.cooperative_matrices = true, .assumes = {.matrix_precision = false}}), 8);
}

}  // namespace
}  // namespace opgate
