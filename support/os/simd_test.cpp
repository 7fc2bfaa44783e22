#include "support/os/simd.hpp"

#include <gtest/gtest.h>

namespace opgate {
namespace {

TEST(Vectorised, DoesNotFuseAProductWithASum) {
  const volatile double given = 1 + 0x1p-30;
  const double x = given;
  EXPECT_EQ(vectorised([x] { return x * x - 1; }), 0x1p-29);
}

}  // namespace
}  // namespace opgate
