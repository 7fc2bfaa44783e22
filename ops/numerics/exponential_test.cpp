#include "ops/numerics/exponential.hpp"

#include <gtest/gtest.h>

#include "ops/tensor/random.hpp"

namespace opgate {
namespace {

TEST(QuickExponentials, AreWithinFourUlpAtEveryMagnitude) {
  const auto is_near = [](double got, WideFloat want) {
    return std::abs(got - want) <= 4 * 0x1p-53 * std::abs(want);
  };
  Random random(0);
  for (int turn = 0; turn < 100000; ++turn) {
    const int octaves = static_cast<int>(random.between(0, turn % 2 == 0 ? 12 : 200));
    const double x = std::ldexp(kLargestQuickArgument * (2 * random.unit() - 1), -octaves);
    ASSERT_TRUE(is_near(quick_exp(x), std::exp(WideFloat{x}))) << x;
    ASSERT_TRUE(is_near(quick_expm1(x), std::expm1(WideFloat{x}))) << x;
    ASSERT_TRUE(is_near(quick_tanh(x), std::tanh(WideFloat{x}))) << x;
  }
}

TEST(QuickExponentials, KeepTheExactValues) {
  EXPECT_EQ(quick_exp(0.0), 1);
  EXPECT_TRUE(quick_tanh(-0.0) == 0 && std::signbit(quick_tanh(-0.0)));
  EXPECT_EQ(quick_tanh(-double{INFINITY}), -1);
  EXPECT_EQ(quick_tanh(1e300), 1);
  EXPECT_TRUE(std::isnan(quick_tanh(double{NAN})));
}

}  // namespace
}  // namespace opgate
