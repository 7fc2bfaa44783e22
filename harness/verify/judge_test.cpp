#include "harness/verify/judge.hpp"

#include <gmock/gmock.h>

#include <cmath>

namespace opgate {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

/// Several of the blocks that are judged at once, and a part of another.
constexpr int64_t kElements = 1100;

class Judge : public ::testing::Test {
 protected:
  Judge() {
    for (int64_t index = 0; index < kElements; ++index) expected.set_interval(index, {0, -1, 2});
  }

  Judgement with(int64_t index, double value) const {
    Tensor got(DType::f32, {kElements});
    got.set_real(index, value);
    return judge(expected, {&got, 1}, 0);
  }

  Expected expected{DType::f32, {kElements}};
};

TEST_F(Judge, FindsOneWrongElementWhereverItIs) {
  for (int64_t index = 0; index < kElements; ++index) {
    for (const double value : {2.0001, -1.0001, double{NAN}, double{INFINITY}})
      ASSERT_THAT(with(index, value).wrong, ElementsAre(index)) << value;
    ASSERT_EQ(with(index, 1).budget_used, 0.5);
    ASSERT_EQ(with(index, -1).budget_used, 1);
  }
}

TEST_F(Judge, ANumberIsWrongWhereNaNIsWanted) {
  expected.set_interval(700, {NAN, -1, 2});
  EXPECT_THAT(with(700, 0).wrong, ElementsAre(700));
  EXPECT_THAT(with(700, NAN).wrong, IsEmpty());
}

TEST_F(Judge, AnUnconstrainedElementIsCountedEvenIfItsValueIsRight) {
  expected.set_unconstrained(700);
  EXPECT_EQ(with(700, 1).unconstrained, 1);
  EXPECT_EQ(with(700, 1).budget_used, 0);
}

}  // namespace
}  // namespace opgate
