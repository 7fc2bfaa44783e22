#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <numbers>
#include <tuple>

#include "ops/plan/kernel.hpp"
#include "support/error.hpp"
#include "tests/helpers/calls.hpp"

namespace opgate {
namespace {

using ::testing::ElementsAre;
using testing::expect_of;
using ::testing::HasSubstr;
using testing::tensor_of;
using testing::values_of;

constexpr double kInf = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr double kUlp = 0x1p-23;
constexpr Precision kVulkan{.math = Math::vulkan};

/// The expected result of an op whose inputs have one element each.
Expected one(std::string_view op, const std::vector<double>& values, const Precision& precision = {},
             const Attrs& attrs = {}, DType dtype = DType::f32) {
  std::vector<Tensor> inputs;
  inputs.reserve(values.size());
  for (const double value : values) inputs.push_back(tensor_of(dtype, {}, {value}));
  return expect_of(op, attrs, inputs, precision)[0];
}

double result_of(std::string_view op, const std::vector<double>& values, DType dtype,
                 const Attrs& attrs = {}) {
  return one(op, values, {}, attrs, dtype).rounded().real(0);
}

std::string error_of(std::string_view op, const Attrs& attrs, const std::vector<Tensor>& inputs) {
  try {
    expect_of(op, attrs, inputs);
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

TEST(Elementwise, BroadcastsBothOperands) {
  const Tensor column = tensor_of(DType::f32, {2, 1}, {10, 20});
  const Tensor row = tensor_of(DType::f16, {3}, {1, 2, 3});
  const Tensor result = expect_of("sub", {{"alpha", 2.0}}, {column, row})[0].rounded();
  EXPECT_EQ(result.dtype(), DType::f32);
  EXPECT_THAT(values_of(result), ElementsAre(8, 6, 4, 18, 16, 14));
}

TEST(Elementwise, FloatsHavePyTorchsMeaning) {
  EXPECT_EQ(result_of("round", {2.5}, DType::f32), 2);
  EXPECT_EQ(result_of("sign", {kNan}, DType::f32), 0);
  EXPECT_EQ(result_of("floor_divide", {1, 0.1}, DType::f32), 9);
  EXPECT_EQ(result_of("floor_divide", {-1, kInf}, DType::f32), -1);
  EXPECT_EQ(result_of("remainder", {-7, 2}, DType::f32), 1);
  EXPECT_EQ(result_of("fmod", {-7, 2}, DType::f32), -1);
  EXPECT_EQ(result_of("clamp", {0}, DType::f32, {{"min", 2.0}, {"max", -1.0}}), -1);
  EXPECT_EQ(result_of("softplus", {2}, DType::f32, {{"beta", 2.0}, {"threshold", 3.0}}), 2);
  EXPECT_EQ(result_of("pow", {-2, 3}, DType::f32), -8);
  EXPECT_EQ(result_of("pow", {-kInf, -0x1p63}, DType::f64), 0);
  EXPECT_TRUE(std::isnan(result_of("minimum", {0, kNan}, DType::f32)));
  EXPECT_NEAR(result_of("gelu", {-10}, DType::f64) / -7.619853024160526e-23, 1, 1e-14);
}

TEST(Elementwise, IntegersHavePyTorchsMeaning) {
  EXPECT_EQ(result_of("add", {127, 1}, DType::i8), -128);
  EXPECT_EQ(result_of("floor_divide", {-7, 2}, DType::i32), -4);
  EXPECT_EQ(result_of("div", {-7, 2}, DType::i32, {{"rounding_mode", "trunc"}}), -3);
  EXPECT_EQ(result_of("div", {-7, 2}, DType::i32), -3.5);
  EXPECT_EQ(result_of("remainder", {7, -2}, DType::i32), -1);
  EXPECT_EQ(result_of("pow", {-1, -3}, DType::i32), -1);
  EXPECT_EQ(result_of("pow", {2, -1}, DType::i32), 0);
  EXPECT_EQ(result_of("bitwise_left_shift", {1, 32}, DType::i32), 0);
  EXPECT_EQ(result_of("bitwise_right_shift", {-5, -1}, DType::i32), -1);
  EXPECT_EQ(result_of("gt", {0x1p63, 1}, DType::u64), 1);
  EXPECT_EQ(result_of("add", {1, 1}, DType::boolean, {{"alpha", int64_t{-1}}}), 1);
  EXPECT_EQ(result_of("clamp", {0}, DType::i32, {{"min", 0.5}}), 0.5);
  EXPECT_TRUE(one("fmod", {1, 0}, {}, {}, DType::i32).is_unconstrained(0));
}

TEST(Elementwise, RefusesWhatTheOpsForbid) {
  const Tensor floats = tensor_of(DType::f32, {2}, {1, 2});
  const Tensor bytes = tensor_of(DType::u8, {2}, {1, 2});
  EXPECT_THAT(error_of("add", {}, {floats, tensor_of(DType::f32, {3}, {1, 2, 3})}), HasSubstr("[3]"));
  EXPECT_THAT(error_of("add", {{"alpha", 0.5}}, {bytes, bytes}), HasSubstr("must be an integer"));
  EXPECT_THAT(error_of("clamp", {}, {floats}), HasSubstr("needs min or max"));
  EXPECT_THAT(error_of("clamp", {{"min", 0.0}}, {floats, floats}), HasSubstr("given twice"));
  EXPECT_THAT(error_of("clamp", {{"min", int64_t{300}}}, {bytes}), HasSubstr("u8 can't hold"));
  EXPECT_THAT(error_of("where", {}, {floats, floats, floats}), HasSubstr("must be bool"));
}

TEST(ElementwiseBounds, StrictMathRejectsWhatOnlyTheTableAllows) {
  const std::vector<std::tuple<const char*, double, double>> inaccurate{
      {"exp", 80, std::exp(80) * (1 + 60 * kUlp)},
      {"log", 1 + 8 * kUlp, 10 * kUlp},
      {"sin", 1, std::sin(1) + 4e-4},
      {"tanh", 1e-8, 0},
      {"expm1", 1e-8, 0},
      {"erf", 1, std::erf(1) + 3e-6},
      {"gelu", -7, 0},
      {"sinh", 89, kInf}};
  for (const auto& [op, x, got] : inaccurate) {
    EXPECT_TRUE(one(op, {x}, kVulkan).admits(0, got)) << op;
    EXPECT_FALSE(one(op, {x}).admits(0, got)) << op;
  }
}

TEST(ElementwiseBounds, VulkanMathStillRequiresTheRightSignsAndSpecialValues) {
  EXPECT_FALSE(one("pow", {-2, 3}, kVulkan).admits(0, 8));
  EXPECT_FALSE(one("pow", {-2, 3}, kVulkan).admits(0, kNan));
  EXPECT_FALSE(one("tanh", {100}, kVulkan).admits(0, kNan));
  EXPECT_FALSE(one("tanh", {1e30}, kVulkan).admits(0, 0.9999));
  EXPECT_FALSE(one("sinh", {1e30}, kVulkan).admits(0, -kInf));
  EXPECT_FALSE(one("silu", {100}, kVulkan).admits(0, kNan));
  EXPECT_FALSE(one("relu", {kNan}, kVulkan).admits(0, 0));
}

TEST(ElementwiseBounds, AResultThatTheTableDoesNotCoverIsUnconstrained) {
  EXPECT_TRUE(one("sin", {3.2}, kVulkan).is_unconstrained(0));
  EXPECT_FALSE(one("sin", {3.1}, kVulkan).is_unconstrained(0));
  EXPECT_TRUE(one("div", {3e38, 3e38}, kVulkan).is_unconstrained(0));
  EXPECT_FALSE(one("div", {3e38, 3e38}).admits(0, 0));
}

TEST(ElementwiseBounds, ValuesBetweenTheFlushedAndUnflushedResultsFail) {
  const Expected product = one("mul", {0x1p-130, 0x1p127});
  EXPECT_TRUE(product.admits(0, 0.125));
  EXPECT_TRUE(product.admits(0, 0));
  EXPECT_FALSE(product.admits(0, 0.0625));
  const Expected reciprocal = one("reciprocal", {-0x1p-127});
  EXPECT_TRUE(reciprocal.admits(0, -kInf));
  EXPECT_FALSE(reciprocal.admits(0, -0x1.8p127));
  EXPECT_TRUE(one("gt", {0x1p-130, 0}).admits_integer(0, 0));
  EXPECT_FALSE(one("gt", {0x1p-126, 0}).admits_integer(0, 0));
}

TEST(ElementwiseBounds, AQuotientNearADiscontinuityAllowsBothSides) {
  const Expected rest = one("remainder", {6, 3}, kVulkan);
  EXPECT_TRUE(rest.admits(0, 0));
  EXPECT_TRUE(rest.admits(0, 3));
  EXPECT_FALSE(rest.admits(0, 1.5));
  EXPECT_FALSE(one("remainder", {6, 3}).admits(0, 3));
  EXPECT_TRUE(one("remainder", {0x1p-80, -0x1p60}, kVulkan).admits(0, 0x1p-80));  // The quotient underflows.
  EXPECT_FALSE(one("floor_divide", {7, 3}, kVulkan).admits(0, 1));
}

TEST(ElementwiseBounds, ErrorsArePropagatedThroughExtremesAndPoles) {
  constexpr Precision kHalfOperands{.operands = DType::f16};
  const Expected power = one("exp", {8.001}, kHalfOperands);
  EXPECT_TRUE(power.admits(0, std::exp(8.0078125)));
  EXPECT_FALSE(power.admits(0, std::exp(8.02)));
  EXPECT_TRUE(one("tan", {std::numbers::pi / 2}, kHalfOperands).admits(0, -2000));
  EXPECT_TRUE(one("eq", {1.0001, 1.0002}, kHalfOperands).admits_integer(0, 1));
  EXPECT_FALSE(one("eq", {1.0001, 1.1}, kHalfOperands).admits_integer(0, 1));
}

TEST(ElementwiseBounds, TheInputThatIsNotSelectedDoesNotAffectTheBound) {
  const Tensor condition = tensor_of(DType::boolean, {2}, {0, 1});
  const Expected chosen =
      expect_of("where", {}, {condition, tensor_of(DType::f32, {}, {kNan}), tensor_of(DType::f32, {}, {1})},
                {.nonfinite = false})[0];
  EXPECT_FALSE(chosen.admits(0, kNan));
  EXPECT_TRUE(chosen.is_unconstrained(1));
}

TEST(Cast, RoundsOnceToNearestEven) {
  const Attrs to_f16{{"dtype", "f16"}};
  const Expected above_tie = one("cast", {1 + 0x1p-11 + 0x1p-40}, {}, to_f16, DType::f64);
  EXPECT_TRUE(above_tie.admits(0, 1 + 0x1p-10));
  EXPECT_FALSE(above_tie.admits(0, 1));
  EXPECT_FALSE(one("cast", {0x1p-24}, {}, to_f16).admits(0, 0));
  EXPECT_TRUE(one("cast", {0x1p-24}, kVulkan, to_f16).admits(0, 0));
  EXPECT_TRUE(one("cast", {1.0009}, kVulkan, to_f16).admits(0, 1));
  EXPECT_FALSE(one("cast", {1.0009}, kVulkan, to_f16).admits(0, 1 + 0x1p-9));
}

TEST(Cast, SaturatesFloatsAndWrapsIntegers) {
  const Tensor floats = tensor_of(DType::f32, {5}, {-1.9, 300, -kInf, kNan, 0.5});
  EXPECT_THAT(values_of(expect_of("cast", {{"dtype", "i8"}}, {floats})[0].rounded()),
              ElementsAre(-1, 127, -128, 0, 0));
  EXPECT_THAT(values_of(expect_of("cast", {{"dtype", "bool"}}, {floats})[0].rounded()),
              ElementsAre(1, 1, 1, 1, 1));
  EXPECT_EQ(result_of("cast", {300}, DType::i32, {{"dtype", "u8"}}), 44);
}

TEST(MapKernels, VectorsAreForLargeAlignedBuffers) {
  const auto variant = [](const TensorDesc& a, const TensorDesc& b) {
    return lower(make_call(find_op("add"), {}, {a, b}), {}, {}).variant;
  };
  const TensorDesc large{DType::f32, {1024, 1024}};
  EXPECT_EQ(variant(large, large), "map_vector");
  EXPECT_EQ(variant(large, {DType::f16, {1024}}), "map_vector");
  EXPECT_EQ(variant(large, {DType::f32, {1024, 1024}, {.kind = LayoutKind::ordered, .offset = 1}}),
            "map_scalar");
  EXPECT_EQ(variant({DType::f32, {1024, 1023}}, {DType::f32, {1023}}), "map_scalar");
  EXPECT_EQ(variant({DType::f32, {8}}, {DType::f32, {8}}), "map_scalar");
}

TEST(Elementwise, AnOperandOfRank0IsRoundedToTheDTypeOfTheOthers) {
  const Tensor halves = tensor_of(DType::f16, {1}, {0.1});
  const Tensor tenth = tensor_of(DType::f32, {}, {0.1});
  EXPECT_FALSE(expect_of("eq", {}, {halves, tenth})[0].admits_integer(0, 0));
  EXPECT_FALSE(expect_of("eq", {}, {tensor_of(DType::f16, {}, {0.1}), tenth})[0].admits_integer(0, 1));
  EXPECT_FALSE(expect_of("eq", {}, {halves, tensor_of(DType::f32, {1}, {0.1})})[0].admits_integer(0, 1));

  const Expected difference = expect_of("sub", {}, {tenth, halves})[0];
  EXPECT_EQ(difference.dtype(), DType::f16);
  EXPECT_TRUE(difference.admits(0, 0));
  EXPECT_TRUE(difference.admits(0, round_to(DType::f16, tenth.real(0) - halves.real(0))));
  EXPECT_FALSE(difference.admits(0, 1e-4));

  // An f64 of rank 0 does not make the kernel compute in f64.
  const Expected power =
      expect_of("pow", {}, {tensor_of(DType::f32, {1}, {2}), tensor_of(DType::f64, {}, {3})})[0];
  EXPECT_TRUE(power.admits(0, 8 * (1 + 3 * kUlp)));
}

TEST(Elementwise, ClampWrapsANegativeBoundForU8AsPyTorchDoes) {
  EXPECT_EQ(result_of("clamp", {5}, DType::u8, {{"min", int64_t{-1}}}), 255);
  EXPECT_EQ(result_of("clamp", {200}, DType::u8, {{"max", int64_t{-100}}}), 156);
  EXPECT_EQ(result_of("clamp", {5}, DType::u8, {{"min", int64_t{-1}}, {"max", 7.5}}), 5);
  EXPECT_EQ(result_of("clamp", {5}, DType::i8, {{"min", int64_t{-1}}}), 5);
}

TEST(ElementwiseBounds, ExpInF16HasTheTablesOwnColumn) {
  constexpr Precision kHalves{.math = Math::vulkan, .accumulate = DType::f16};
  for (const char* op : {"exp", "exp2"}) {
    EXPECT_TRUE(one(op, {0}, kHalves).admits(0, 1 + 0x1p-10)) << op;
    EXPECT_FALSE(one(op, {0}, kHalves).admits(0, 1 + 0x2p-10)) << op;
  }
}

}  // namespace
}  // namespace opgate
