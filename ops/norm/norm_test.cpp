#include <gmock/gmock.h>

#include <cmath>
#include <limits>

#include "support/error.hpp"
#include "tests/helpers/calls.hpp"

namespace opgate::norm {
namespace {

using ::testing::DoubleNear;
using testing::expect_of;
using ::testing::HasSubstr;
using ::testing::Pointwise;
using testing::tensor_of;
using ::testing::ThrowsMessage;
using testing::values_of;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
const Precision kVulkanMath{.math = Math::vulkan};

Tensor floats(const std::vector<double>& values) {
  return tensor_of(DType::f32, {std::ssize(values)}, values);
}

Expected over_row(std::string_view op, const std::vector<double>& row, const Precision& precision = {}) {
  return expect_of(op, {{"dim", int64_t{0}}}, {floats(row)}, precision)[0];
}

void expect_values(const Expected& expected, const std::vector<double>& values) {
  EXPECT_THAT(values_of(expected.rounded()), Pointwise(DoubleNear(1e-5), values));
}

TEST(Softmax, MatchesKnownValues) {
  expect_values(over_row("softmax", {0, std::log(3.0), -kInfinity}), {0.25, 0.75, 0});
  expect_values(over_row("log_softmax", {-200, -200}), {-std::log(2.0), -std::log(2.0)});
  EXPECT_TRUE(over_row("log_softmax", {0, -kInfinity}).admits(1, -kInfinity));
}

TEST(Softmax, IsNanWithoutAFiniteMaximum) {
  EXPECT_TRUE(std::isnan(over_row("softmax", {1, kInfinity}).interval(0).want));
  EXPECT_TRUE(std::isnan(over_row("softmax", {-kInfinity, -kInfinity}).interval(0).want));
  EXPECT_TRUE(over_row("softmax", {1, kInfinity}, {.nonfinite = false}).is_unconstrained(0));
}

TEST(Softmax, DetectsOneLostTermAmongMany) {
  const Expected weights = over_row("softmax", std::vector<double>(10000, 0), kVulkanMath);
  EXPECT_TRUE(weights.admits(0, 1.0F / 10000));
  EXPECT_FALSE(weights.admits(0, 1.0F / 9999));
}

TEST(Softmax, LetsOnlyVulkanMathScaleBeforeSubtracting) {
  const double off = 0.5 * (1 + 1e-4);
  EXPECT_FALSE(over_row("softmax", {1000, 1000}).admits(0, off));
  EXPECT_TRUE(over_row("softmax", {1000, 1000}, kVulkanMath).admits(0, off));
  EXPECT_FALSE(over_row("softmax", {1, 1}, kVulkanMath).admits(0, off));
}

TEST(Softmax, AllowsTheErrorOfLogInItsAccumulatorDType) {
  EXPECT_TRUE(
      over_row("log_softmax", {0}, {.math = Math::vulkan, .accumulate = DType::f16}).admits(0, 0x1p-8));
  EXPECT_FALSE(over_row("log_softmax", {0}, kVulkanMath).admits(0, 0x1p-20));
}

TEST(Softmax, PropagatesTheRoundingOfOperands) {
  const double exact = 1 / (1 + std::exp(-1.0004));
  const double from_halves = 1 / (1 + std::exp(-1.0));
  EXPECT_TRUE(over_row("softmax", {1.0004, 0}).admits(0, exact));
  EXPECT_FALSE(over_row("softmax", {1.0004, 0}).admits(0, from_halves));
  EXPECT_TRUE(over_row("softmax", {1.0004, 0}, {.operands = DType::f16}).admits(0, from_halves));
}

TEST(Norms, MatchKnownValues) {
  const Attrs pair{{"normalized_shape", Shape{2}}, {"eps", 0.0}};
  const auto layer = expect_of("native_layer_norm", pair, {floats({1, 5}), floats({2, 3}), floats({0, 1})});
  expect_values(layer[0], {-2, 4});
  expect_values(layer[1], {3});
  expect_values(layer[2], {0.5});
  expect_values(expect_of("rms_norm", pair, {floats({1, -7})})[0], {0.2, -1.4});

  const Tensor x = tensor_of(DType::f32, {1, 4}, {1, 5, 0, -2});
  expect_values(
      expect_of("group_norm", {{"num_groups", int64_t{2}}, {"eps", 0.0}}, {x, floats({1, 2, 3, 4})})[0],
      {-1, 2, 3, -4});
  const Tensor ones = floats({1, 1, 1, 1});
  expect_values(
      expect_of("batch_norm", {{"eps", 1.0}}, {x, floats({1, 2, 4, 2}), ones, ones, floats({3, 3, 3, 0})})[0],
      {1, 5, -1, -5});
}

TEST(Norms, RejectEpsInTheWrongPlace) {
  const Expected y =
      expect_of("layer_norm", {{"normalized_shape", Shape{2}}}, {floats({-0.003, 0.003})}, kVulkanMath)[0];
  EXPECT_TRUE(y.admits(1, 0.003 / std::sqrt(9e-6 + 1e-5)));
  EXPECT_FALSE(y.admits(1, 0.003 / (0.003 + 1e-5)));
}

TEST(Norms, LetVulkanMathScaleEachSquare) {
  constexpr int64_t kLength = 4099;
  float mean_square = 0;
  for (int64_t k = 0; k < kLength; ++k) mean_square += 9.0F / kLength;
  const double got = 3 / std::sqrt(mean_square);
  const Attrs attrs{{"normalized_shape", Shape{kLength}}, {"eps", 0.0}};
  const Tensor x = floats(std::vector<double>(kLength, 3));
  EXPECT_TRUE(expect_of("rms_norm", attrs, {x}, kVulkanMath)[0].admits(0, got));
  EXPECT_FALSE(expect_of("rms_norm", attrs, {x})[0].admits(0, got));
}

TEST(Norms, LeaveOverflowingSquaresUnconstrained) {
  const Attrs pair{{"normalized_shape", Shape{2}}};
  EXPECT_TRUE(expect_of("rms_norm", pair, {floats({1e30, 1})})[0].is_unconstrained(1));
  EXPECT_TRUE(expect_of("layer_norm", pair, {floats({1e30, 1})})[0].is_unconstrained(1));
  const Expected infinite = expect_of("rms_norm", pair, {floats({kInfinity, 1})})[0];
  EXPECT_TRUE(std::isnan(infinite.interval(0).want));
  EXPECT_FALSE(infinite.admits(1, 1e-20));
}

TEST(Norms, RefuseShapesThatDoNotFit) {
  const auto refuses = [](const char* op, const Attrs& attrs, const std::vector<Tensor>& inputs,
                          const char* words) {
    EXPECT_THAT([&] { expect_of(op, attrs, inputs); }, ThrowsMessage<Error>(HasSubstr(words))) << op;
  };
  const Tensor x(DType::f32, {2, 6});
  const Tensor six(DType::f32, {6});
  refuses("layer_norm", {{"normalized_shape", Shape{2}}}, {x}, "the last sizes");
  refuses("layer_norm", {{"normalized_shape", Shape{6}}}, {x, floats({1})}, "weight has the shape [1]");
  refuses("group_norm", {{"num_groups", int64_t{4}}}, {x}, "divisor of the 6 channels");
  refuses("group_norm", {{"num_groups", int64_t{0}}}, {x}, "positive");
  refuses("batch_norm", {}, {six, six, six, six, six}, "a batch and a channel dim");
  refuses("batch_norm", {{"training", true}}, {x, six, six, six, six}, "only inference");
}

}  // namespace
}  // namespace opgate::norm
