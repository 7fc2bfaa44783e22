#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "support/error.hpp"
#include "tests/helpers/calls.hpp"

namespace opgate::language {
namespace {

using ::testing::HasSubstr;
using testing::tensor_of;
using ::testing::ThrowsMessage;

/// The rotation of the one pair (1, 0), whose angle is the position.
Expected rotated_unit(double position, const Precision& precision) {
  return testing::expect_of(
      "rope", {}, {tensor_of(DType::f32, {1, 1, 2}, {1, 0}), tensor_of(DType::i32, {1}, {position})},
      precision)[0];
}

TEST(Rope, BoundsALargeAngleByItsPromise) {
  const Expected vulkan = rotated_unit(500, {.math = Math::vulkan});
  EXPECT_TRUE(vulkan.admits(1, std::sin(500.0) + 0x1p-11 + 500 * 0x1p-21));
  EXPECT_FALSE(vulkan.admits(1, std::sin(500.0) + 0.002));
  EXPECT_FALSE(vulkan.admits(1, -std::sin(500.0)));

  const Precision withdrawn{.math = Math::vulkan, .assumes = {.large_angles = false}};
  EXPECT_TRUE(rotated_unit(500, withdrawn).is_unconstrained(1));
  EXPECT_FALSE(rotated_unit(3, withdrawn).admits(1, std::sin(3.0) + 0.001));
}

TEST(Rope, ComputesItsAnglesInF32UnderAnF16Accumulator) {
  EXPECT_FALSE(
      rotated_unit(500, {.math = Math::vulkan, .accumulate = DType::f16}).admits(0, std::cos(500.0) + 0.01));
}

TEST(Rope, AdmitsARunningProductOfFrequencies) {
  constexpr int64_t kPairs = 512;
  std::vector<double> units(2 * kPairs);
  std::fill_n(units.begin(), kPairs, 1);
  const Expected expected = testing::expect_of(
      "rope", {{"mode", std::string("neox")}},
      {tensor_of(DType::f32, {1, 1, 2 * kPairs}, units), tensor_of(DType::i32, {1}, {30000})})[0];
  const double ratio = round_to(DType::f32, std::pow(10000.0, -1.0 / kPairs), Rounding::down);
  double angle = 30000;
  for (int64_t pair = 0; pair < kPairs; ++pair, angle = round_to(DType::f32, angle * ratio, Rounding::down))
    ASSERT_TRUE(expected.admits(pair, round_to(DType::f32, std::cos(angle)))) << pair;
}

TEST(Rope, NamesWhatIsWrongWithACall) {
  const auto refuses = [](const Attrs& attrs, const Shape& positions, const char* message) {
    const auto call = [&] {
      make_call(find_op("rope"), attrs,
                {TensorDesc{DType::f32, {3, 2, 8}}, TensorDesc{DType::i32, positions}});
    };
    EXPECT_THAT(call, ThrowsMessage<Error>(HasSubstr(message)));
  };
  refuses({}, {2}, "needs [3]");
  refuses({{"n_dims", int64_t{5}}}, {3}, "n_dims is 5");
  refuses({{"n_dims", int64_t{8}}, {"n_offs", int64_t{2}}}, {3}, "from 0 to 6");
  refuses({{"mode", std::string("mrope")}}, {4, 3}, "needs the attribute sections");
  refuses({{"mode", std::string("mrope")}, {"sections", Shape{1, 1}}}, {3}, "needs [4, 3]");
  refuses({{"sections", Shape{1, 1}}}, {3}, "the mode normal has none");
  refuses({{"freq_base", 0.0}}, {3}, "freq_base is 0");
}

TEST(Gated, AConstantIsNotRoundedToF16) {
  const double x = -8;
  const Expected expected =
      testing::expect_of("geglu_quick", {}, {tensor_of(DType::f16, {1, 2}, {x, 1024})})[0];
  ASSERT_EQ(expected.dtype(), DType::f16);
  const auto result = [&](double slope) {
    return round_to(DType::f16, 1024 * x / (1 + std::exp(-slope * x)));
  };
  EXPECT_TRUE(expected.admits(0, result(1.702)));
  EXPECT_FALSE(expected.admits(0, result(round_to(DType::f16, 1.702, Rounding::down))));
}

TEST(L2Norm, ARowOfZerosStaysZero) {
  const Expected expected =
      testing::expect_of("l2_norm", {}, {tensor_of(DType::f32, {2}, {0, 1e-25})}, {.math = Math::vulkan})[0];
  EXPECT_TRUE(expected.admits(0, 0));
  EXPECT_FALSE(expected.admits(0, 1e-30));
  EXPECT_TRUE(expected.admits(1, 1e-13));
  EXPECT_FALSE(expected.admits(1, 1.001e-13));
}

}  // namespace
}  // namespace opgate::language
