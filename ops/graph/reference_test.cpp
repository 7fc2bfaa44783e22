#include <gtest/gtest.h>

#include <cmath>

#include "ops/graph/block_operands.hpp"
#include "ops/graph/op.hpp"
#include "tests/helpers/calls.hpp"

namespace opgate {
namespace {

using testing::expect_of;
using testing::tensor_of;

constexpr double kSubnormal = 0x1p-130;
constexpr double kSmallestNormal = 0x1p-126;

/// The expected result for one element, when the output is stored as another dtype.
Expected expected_as(DType result, std::string_view op, const Attrs& attrs, DType dtype, double value) {
  const Tensor x = tensor_of(dtype, {1}, {value});
  const std::vector<OutputRequest> outputs{{.dtype = result}};
  const std::vector<Argument> arguments{{&x}};
  return evaluate(make_call(find_op(op), attrs, {TensorDesc{dtype, x.shape()}}, outputs), arguments, {})[0];
}

TEST(Conversions, AnOutputInABlockFormatKeepsTheResultsOfFlushedInputs) {
  const auto stored = [](std::string_view format, double first, double second) {
    Expected expected(DType::f32, {32});
    expected.set(0, Ball<double>{first});
    expected.allow(0, Ball<double>{second});
    expect_blocks(expected, parse_format(format), 0, {}, {});
    return expected;
  };
  for (const Expected& fp8 : {stored("f8_e5m2", 2, NAN), stored("f8_e5m2", NAN, 2)}) {
    EXPECT_TRUE(fp8.admits(0, NAN));
    EXPECT_TRUE(fp8.admits(0, 2));
    EXPECT_FALSE(fp8.admits(0, 1));
  }
  EXPECT_FALSE(stored("f8_e5m2", 2, 4).admits(0, NAN));
  EXPECT_TRUE(stored("q8_0", 2, NAN).is_unconstrained(0));
  EXPECT_FALSE(stored("q8_0", 2, 4).is_unconstrained(0));
}

TEST(Conversions, MayFlushWhenTheDTypeAttributeAsksForF64) {
  const Attrs wide{{"dtype", std::string("f64")}};
  for (const DType dtype : {DType::f32, DType::bf16}) {
    for (const char* op : {"sum", "mean", "prod"}) {
      EXPECT_TRUE(expected_as(dtype, op, wide, dtype, kSubnormal).admits(0, 0)) << op;
      EXPECT_TRUE(expected_as(dtype, op, wide, dtype, kSubnormal).admits(0, kSubnormal)) << op;
      EXPECT_FALSE(expected_as(dtype, op, wide, dtype, 2 * kSmallestNormal).admits(0, 0)) << op;
    }
  }
}

TEST(Conversions, MayFlushWhenASelectedF64IsStoredNarrower) {
  for (const DType result : {DType::f32, DType::bf16}) {
    for (const char* op : {"amax", "sort", "abs"}) {
      const Expected subnormal = expected_as(result, op, {}, DType::f64, kSubnormal);
      EXPECT_TRUE(subnormal.admits(0, 0)) << op;
      EXPECT_TRUE(subnormal.admits(0, kSubnormal)) << op;
      EXPECT_FALSE(subnormal.admits(0, kSubnormal / 2)) << op;
      EXPECT_FALSE(expected_as(result, op, {}, DType::f64, kSmallestNormal).admits(0, 0)) << op;
    }
  }
}

TEST(Conversions, MayFlushWhenAnotherOperandIsF64) {
  const auto doubled = [](DType dtype, double value) {
    return expect_of("mul", {}, {tensor_of(dtype, {1}, {value}), tensor_of(DType::f64, {1}, {2})})[0];
  };
  EXPECT_TRUE(doubled(DType::f32, kSubnormal).admits(0, 0));
  EXPECT_FALSE(doubled(DType::f32, kSubnormal).admits(0, kSubnormal));
  EXPECT_FALSE(doubled(DType::f32, kSmallestNormal).admits(0, 0));
  EXPECT_FALSE(doubled(DType::f16, 0x1p-20).admits(0, 0));
}

TEST(Conversions, KeepSubnormalsOfF16AndOfStrictCasts) {
  EXPECT_FALSE(expected_as(DType::f16, "amax", {}, DType::f64, 0x1p-20).admits(0, 0));
  const Attrs narrow{{"dtype", std::string("f32")}};
  EXPECT_FALSE(expected_as(DType::f32, "cast", narrow, DType::f64, kSubnormal).admits(0, 0));
}

}  // namespace
}  // namespace opgate
