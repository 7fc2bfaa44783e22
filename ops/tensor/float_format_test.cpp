#include "ops/tensor/float_format.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "ops/tensor/random.hpp"
#include "ops/tensor/tensor.hpp"

namespace opgate {
namespace {

TEST(FloatFormat, EverySixteenBitNumberAndEveryTieRoundsRight) {
  for (const DType dtype : {DType::f16, DType::bf16}) {
    const uint64_t infinity = encode_float(dtype, INFINITY);
    for (uint64_t bits = 0; bits + 1 < infinity; ++bits) {
      const double low = decode_float(dtype, bits);
      const double high = decode_float(dtype, bits + 1);
      const double tie = (low + high) / 2;
      ASSERT_EQ(encode_float(dtype, -low), bits | 0x8000);
      ASSERT_EQ(encode_float(dtype, tie), bits + bits % 2);
      ASSERT_EQ(encode_float(dtype, std::nextafter(tie, high)), bits + 1);
      ASSERT_EQ(encode_float(dtype, std::nextafter(tie, low)), bits);
      ASSERT_EQ(round_to(dtype, std::nextafter(tie, high)), high);
      ASSERT_EQ(round_to(dtype, tie, Rounding::down), low);
      ASSERT_EQ(round_to(dtype, -tie, Rounding::down), -high);
      ASSERT_EQ(ulp(dtype, low), high - low);
    }
  }
}

TEST(FloatFormat, EncodesTheEndsOfF16) {
  EXPECT_EQ(encode_float(DType::f16, std::nextafter(65520.0, 0)), 0x7bff);
  for (const double size : {65520.0, 1e5, 1e300, double{INFINITY}})
    EXPECT_EQ(encode_float(DType::f16, -size), 0xfc00);
  EXPECT_EQ(encode_float(DType::f16, -1e-310), 0x8000);
  EXPECT_EQ(encode_float(DType::f16, NAN), 0x7e00);
}

TEST(FloatFormat, AgreesWithTheHardwareOnFloats) {
  Random random(1);
  for (int turn = 0; turn < 20000; ++turn) {
    const double value = std::ldexp(random.unit() - 0.5, static_cast<int>(random.between(-160, 132)));
    ASSERT_EQ(round_to(DType::f32, value), static_cast<float>(value));
  }
}

TEST(FloatFormat, OverflowDependsOnTheDirection) {
  EXPECT_EQ(round_to(DType::f16, 65519.0), 65504);
  EXPECT_EQ(round_to(DType::f16, 65520.0), INFINITY);
  EXPECT_EQ(round_to(DType::f16, 1e9, Rounding::down), 65504);
  EXPECT_EQ(round_to(DType::f16, 65505.0, Rounding::up), INFINITY);
  EXPECT_EQ(round_to(DType::f64, 1e400_wide, Rounding::down), float_format(DType::f64).max);
}

TEST(FloatFormat, AWideFloatIsRoundedOnce) {
  const WideFloat past_a_tie = 1 + 0x1p-24_wide + 0x1p-60_wide;
  EXPECT_EQ(round_to(DType::f32, past_a_tie), 1 + 0x1p-23);
  EXPECT_EQ(round_to(DType::f64, 1 + 0x1p-60_wide, Rounding::up), 1 + 0x1p-52);
}

TEST(FloatFormat, DistanceCrossesZero) {
  EXPECT_EQ(ulp_distance(DType::f16, 0x1p-24, -0x1p-23), 3U);
  EXPECT_EQ(ulp_distance(DType::f32, -0.0, 0.0), 0U);
}

TEST(FloatFormat, TextIsTheShortestThatReadsBack) {
  EXPECT_EQ(float_text(DType::f32, 0.1), "0.1");
  EXPECT_EQ(float_text(DType::f16, 65504), "65504");
  EXPECT_EQ(float_text(DType::f16, 1.0 / 3), "0.3333");
  EXPECT_EQ(integer_text(DType::u64, -1), "18446744073709551615");
}

}  // namespace
}  // namespace opgate
