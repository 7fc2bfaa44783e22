#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

#include "support/error.hpp"
#include "tests/helpers/calls.hpp"

namespace opgate::attention {
namespace {

using ::testing::DoubleNear;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Pointwise;
using testing::tensor_of;
using ::testing::ThrowsMessage;
using testing::values_of;

Tensor f32_tensor(Shape shape, const std::vector<double>& values) {
  return tensor_of(DType::f32, std::move(shape), values);
}

Expected attend(const Attrs& attrs, const std::vector<Tensor>& inputs, const Precision& precision = {}) {
  return testing::expect_of("scaled_dot_product_attention", attrs, inputs, precision)[0];
}

/// Two queries and two keys. Each query gives the keys weights in the ratio 1 to 3. The values are 4 and 8.
std::vector<Tensor> one_to_three() {
  return {f32_tensor({2, 4}, {2, 0, 0, 0, 2, 0, 0, 0}),
          f32_tensor({2, 4}, {0, 0, 0, 0, std::log(3.0), 0, 0, 0}), f32_tensor({2, 1}, {4, 8})};
}

std::vector<Tensor> with_mask(Tensor mask) {
  std::vector<Tensor> inputs = one_to_three();
  inputs.push_back(std::move(mask));
  return inputs;
}

TEST(Attention, ARowOfInfiniteScoresIsUnconstrainedEvenIfItsMaskIsRounded) {
  const Tensor one = f32_tensor({1, 1, 1}, {1});
  const Attrs alibi{{"max_bias", 2.5}};
  const auto result_for = [&](double query) {
    return testing::expect_of("flash_attention", alibi, {f32_tensor({1, 1, 1}, {query}), one, one, one})[0];
  };
  EXPECT_TRUE(result_for(-HUGE_VAL).is_unconstrained(0));
  EXPECT_FALSE(result_for(HUGE_VAL).admits(0, 0));
  EXPECT_FALSE(result_for(1).admits(0, 0));
}

TEST(Attention, GivesHandWorkedValues) {
  const auto near = [](const std::vector<double>& values) { return Pointwise(DoubleNear(1e-6), values); };
  EXPECT_THAT(values_of(attend({}, one_to_three()).rounded()), near({7, 7}));
  EXPECT_THAT(values_of(attend({{"scale", 1.0}}, one_to_three()).rounded()), near({7.6, 7.6}));
  EXPECT_THAT(values_of(attend({{"is_causal", true}}, one_to_three()).rounded()), near({4, 7}));
  EXPECT_THAT(values_of(attend({}, with_mask(f32_tensor({2}, {std::log(3.0), 0}))).rounded()), near({6, 6}));
  EXPECT_THAT(values_of(attend({}, with_mask(tensor_of(DType::boolean, {2, 2}, {0, 1, 0, 0}))).rounded()),
              near({8, 0}));
}

TEST(Attention, GroupsNeighbouringHeads) {
  const std::vector<Tensor> inputs{Tensor(DType::f32, {4, 1, 1}), Tensor(DType::f32, {1, 1, 1}),
                                   f32_tensor({2, 1, 1}, {5, 9})};
  EXPECT_THAT(values_of(attend({{"enable_gqa", true}}, inputs).rounded()), ElementsAre(5, 5, 9, 9));
}

TEST(Attention, WeightsMayBeRoundedOnlyToTheInputsDtype) {
  const double with_f16_weights = 7 * (1 - 0x1p-11);
  const Expected expected = attend({}, one_to_three(), {.math = Math::vulkan});
  EXPECT_TRUE(expected.admits(0, 7 * (1 - 0x1p-21)));
  EXPECT_FALSE(expected.admits(0, 7 * (1 - 0x1p-16)));
  std::vector<Tensor> mixed = one_to_three();
  mixed[2] = tensor_of(DType::f16, {2, 1}, {4, 8});
  EXPECT_TRUE(attend({}, mixed).admits(0, with_f16_weights));
  EXPECT_FALSE(attend({}, mixed).admits(0, 7 * (1 - 0x1p-8)));
}

TEST(Attention, ANanCountsOnlyWhereEveryKernelReadsIt) {
  for (const size_t operand : {1, 2}) {
    std::vector<Tensor> inputs = one_to_three();
    inputs[operand].set_real(inputs[operand].numel() - 1, NAN);
    const Expected expected = attend({{"is_causal", true}}, inputs);
    EXPECT_TRUE(expected.is_unconstrained(0));
    EXPECT_FALSE(expected.is_unconstrained(1));
    EXPECT_TRUE(expected.admits(1, NAN));
  }
}

TEST(Attention, OnlyAMaskMakesARowWithNoKeyZero) {
  const Tensor one = f32_tensor({1, 1}, {1});
  const Tensor lowest = f32_tensor({1, 1}, {-INFINITY});
  EXPECT_FALSE(attend({}, {one, one, one, lowest}).is_unconstrained(0));
  EXPECT_TRUE(attend({}, {one, one, one, lowest}).admits(0, 0));
  EXPECT_TRUE(attend({}, {one, lowest, one}).is_unconstrained(0));
}

TEST(Attention, NamesWhatIsWrongWithACall) {
  const auto rejects = [](const Attrs& attrs, const std::vector<Shape>& shapes, const char* text) {
    std::vector<Tensor> inputs;
    inputs.reserve(shapes.size());
    for (const Shape& shape : shapes) inputs.emplace_back(DType::f32, shape);
    EXPECT_THAT([&] { attend(attrs, inputs); }, ThrowsMessage<Error>(HasSubstr(text)));
  };
  rejects({}, {{4}, {3, 4}, {3, 4}}, "rank must be 2 or more");
  rejects({}, {{2, 4}, {3, 5}, {3, 4}}, "same last size");
  rejects({}, {{2, 4}, {3, 4}, {2, 4}}, "the same number of rows");
  rejects({}, {{2, 4}, {3, 4}, {3, 4}, {3, 2}}, "does not broadcast");
  rejects({{"is_causal", true}}, {{2, 4}, {3, 4}, {3, 4}, {2, 3}}, "can't both be given");
  rejects({{"enable_gqa", true}}, {{3, 2, 4}, {2, 3, 4}, {2, 3, 4}}, "must divide");
  rejects({{"dropout_p", 0.1}}, {{2, 4}, {3, 4}, {3, 4}}, "must be 0");
}

}  // namespace
}  // namespace opgate::attention
