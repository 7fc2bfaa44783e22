#include "ops/numerics/arithmetic.hpp"

#include <gtest/gtest.h>

#include <cfloat>
#include <vector>

#include "ops/numerics/expected.hpp"
#include "ops/numerics/sum.hpp"
#include "ops/tensor/random.hpp"

namespace opgate {
namespace {

const Arithmetic<double> kStrict(DType::f32, Math::strict);
const Arithmetic<double> kVulkan(DType::f32, Math::vulkan);

bool passes(Ball<double> number, double got, DType dtype = DType::f32) {
  Expected expected(dtype, {});
  expected.set(0, number);
  return expected.admits(0, got);
}

Ball<double> sum_of(const std::vector<double>& terms) {
  Sum<double> sum(kStrict);
  for (const double term : terms) sum.add({term});
  return sum.result();
}

TEST(Arithmetic, AStepThatCannotRoundHasNoRadius) {
  EXPECT_EQ(kStrict.add({3}, {0.5}).radius, 0);
  EXPECT_EQ(kStrict.mul({3}, {0.5}).radius, 0);
  EXPECT_GT(kStrict.add({1}, {0x1p-24}).radius, 0);
  // This term is also lost when the sum is computed in double.
  EXPECT_GT(kStrict.add({1}, {0x1p-80}).radius, 0);
}

TEST(Arithmetic, BoundsContainTheResultsOfRealFloatArithmetic) {
  Random random(2);
  const auto draw = [&] {
    return static_cast<float>(std::ldexp(random.unit() - 0.5, static_cast<int>(random.between(-140, 128))));
  };
  for (int turn = 0; turn < 20000; ++turn) {
    const float a = draw();
    const float b = draw();
    const float c = draw();
    const float product = a * b;
    ASSERT_TRUE(passes(kStrict.add(kStrict.mul({a}, {b}), {c}), product + c)) << a << " " << b << " " << c;
    ASSERT_TRUE(passes(kStrict.add(kStrict.mul({a}, {b}), {c}), std::fma(a, b, c)));
    ASSERT_TRUE(passes(kStrict.div(kStrict.exp({a}), kStrict.sqrt({b})), std::exp(a) / std::sqrt(b)))
        << a << " " << b;
    ASSERT_TRUE(passes(kStrict.log(kStrict.add({a}, {b})), std::log(a + b)));
  }
}

TEST(Arithmetic, SubnormalsMayBeFlushed) {
  EXPECT_TRUE(passes(kStrict.mul({1e-40}, {1e30}), 0));
  EXPECT_FALSE(passes(kStrict.mul({1e-30}, {1e20}), 0));
}

TEST(Arithmetic, OverflowAllowsInfinityAndLeavesLaterResultsUnconstrained) {
  const Ball<double> large = kStrict.mul({FLT_MAX}, {2});
  EXPECT_TRUE(passes(large, INFINITY));
  EXPECT_TRUE(passes(large, FLT_MAX));
  EXPECT_FALSE(passes(large, NAN));
  EXPECT_TRUE(kStrict.mul(large, {0.25}).is_unconstrained());
}

TEST(Arithmetic, VulkanMathFollowsThePrecisionTable) {
  const double sixty_ulp_off = std::exp(80.0) * (1 + 60 * 0x1p-23);
  EXPECT_TRUE(passes(kVulkan.exp({80}), sixty_ulp_off));
  EXPECT_FALSE(passes(kStrict.exp({80}), sixty_ulp_off));
  EXPECT_TRUE(passes(kVulkan.log({1}), 0x1p-22));
  EXPECT_FALSE(passes(kStrict.log({1}), 0x1p-22));
  EXPECT_TRUE(passes(kVulkan.div({3e38}, {3e38}), 0));
  EXPECT_FALSE(passes(kStrict.div({3e38}, {3e38}), 0));
}

TEST(Sum, IsExactOnlyWhereNoOrderRounds) {
  EXPECT_EQ(sum_of({0x1p23, 1, -0x1p23 + 1}).radius, 0);
  // Added first, the two positive terms round.
  EXPECT_GT(sum_of({0x1p24, 1, -0x1p24}).radius, 0);
  EXPECT_GT(sum_of({0x1p-126, 0x1.8p-126}).radius, 0);
}

TEST(Sum, AllowsAnAccumulatorThatAlwaysRoundsTowardZero) {
  Random random(3);
  std::vector<double> terms(8192);
  double truncated = 0;
  for (double& term : terms) {
    term = static_cast<float>(random.unit());
    truncated = round_to(DType::f32, truncated + term, Rounding::down);
  }
  const Ball<double> sum = sum_of(terms);
  EXPECT_TRUE(passes(sum, truncated));
  EXPECT_LT(sum.radius, 8 * (sum.value - truncated));
}

TEST(Sum, HandlesNaNAndInfinity) {
  EXPECT_TRUE(std::isnan(sum_of({INFINITY, 1, -INFINITY}).value));
  EXPECT_FALSE(passes(sum_of({INFINITY, 1}), FLT_MAX));
  EXPECT_TRUE(sum_of({FLT_MAX, FLT_MAX, -FLT_MAX}).is_unconstrained());
}

TEST(Expected, RoundsOutwardToItsDType) {
  EXPECT_TRUE(passes({2049}, 2048, DType::f16));
  EXPECT_TRUE(passes({2049}, 2050, DType::f16));
  EXPECT_FALSE(passes({2048}, 2050, DType::f16));
}

TEST(Expected, ValuesBetweenTwoAlternativesFail) {
  Expected expected(DType::f32, {});
  expected.set(0, Ball<double>{4});
  expected.allow(0, Ball<double>{0});
  EXPECT_TRUE(expected.admits(0, 0));
  EXPECT_FALSE(expected.admits(0, 2));
}

}  // namespace
}  // namespace opgate
