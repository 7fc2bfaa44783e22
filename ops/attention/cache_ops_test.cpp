#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

#include "ops/graph/registry.hpp"
#include "ops/tensor/storage.hpp"
#include "support/error.hpp"
#include "tests/helpers/calls.hpp"

namespace opgate::attention {
namespace {

using testing::expect_of;

Tensor floats(Shape shape, const std::vector<double>& values) {
  return testing::tensor_of(DType::f32, std::move(shape), values);
}

void expect_values(const Expected& expected, const std::vector<double>& values) {
  EXPECT_THAT(testing::values_of(expected.rounded()),
              ::testing::Pointwise(::testing::DoubleNear(1e-6), values));
}

/// One query with a score of 0 for each of two keys, whose values are 4 and 8.
std::vector<Tensor> two_slots(Tensor mask) {
  return {floats({1, 1, 1}, {1}), floats({1, 2, 1}, {0, 0}), floats({1, 2, 1}, {4, 8}), std::move(mask)};
}

TEST(FlashAttention, ASinkTakesWeightAndIsNotScaled) {
  std::vector<Tensor> inputs = two_slots(floats({2}, {0, 0}));
  inputs.push_back(floats({1}, {std::log(2.0)}));
  expect_values(expect_of("flash_attention", {{"scale", 5.0}}, inputs)[0], {3});
}

TEST(MaskedSoftmax, CapsBeforeItAddsTheMask) {
  const std::vector<Tensor> inputs{floats({2}, {1000, 0}), floats({2}, {0, 2 + std::log(3.0)})};
  expect_values(expect_of("masked_softmax", {{"softcap", 2.0}}, inputs)[0], {0.25, 0.75});
}

TEST(MaskedSoftmax, ThreeHeadsTakeTheirLastSlopeFromTheSeriesForFour) {
  const std::vector<Tensor> inputs{Tensor(DType::f32, {3, 1, 2}), floats({2}, {0, 16})};
  std::vector<double> weights;
  for (const double slope : {0x1p-4, 0x1p-8, 0x1p-2}) {
    weights.push_back(1 / (1 + std::exp(16 * slope)));
    weights.push_back(1 - weights.back());
  }
  expect_values(expect_of("masked_softmax", {{"max_bias", 8.0}}, inputs)[0], weights);
}

TEST(MaskedSoftmax, ARowWithNoKeyIsZeroOrNan) {
  const Expected expected = expect_of("masked_softmax", {}, {floats({1}, {1}), floats({1}, {-INFINITY})})[0];
  EXPECT_TRUE(expected.admits(0, 0));
  EXPECT_TRUE(expected.admits(0, NAN));
  EXPECT_FALSE(expected.admits(0, 1));
}

TEST(FlashAttention, AStaleSlotCountsOnlyUnderThePromise) {
  for (const size_t operand : {1, 2}) {
    std::vector<Tensor> inputs = two_slots(floats({2}, {0, -INFINITY}));
    inputs[operand].set_real(1, NAN);
    EXPECT_TRUE(expect_of("flash_attention", {}, inputs)[0].is_unconstrained(0));
    const Expected promised =
        expect_of("flash_attention", {}, inputs, {.nonfinite = false, .ignores_masked = true})[0];
    EXPECT_TRUE(promised.admits(0, 4));
    EXPECT_FALSE(promised.is_unconstrained(0) || promised.admits(0, NAN));
  }
}

TEST(FlashAttention, ThePromiseLeavesOutASlotThatAnotherHeadSees) {
  std::vector<Tensor> inputs = two_slots(floats({2, 1, 2}, {0, -INFINITY, 0, 0}));
  inputs[0] = floats({2, 1, 1}, {1, 1});
  inputs[2].set_real(1, NAN);
  EXPECT_TRUE(expect_of("flash_attention", {}, inputs, {.ignores_masked = true})[0].is_unconstrained(0));
}

TEST(CustomSdpa, UnusedSlotsAreNoOperands) {
  const std::vector<Tensor> inputs{floats({1, 2, 1, 1}, {1, 1}), floats({1, 4, 1, 1}, {0, 0, 0, NAN}),
                                   floats({1, 4, 1, 1}, {2, 4, 9, NAN})};
  const Expected expected =
      expect_of("custom_sdpa", {{"start_pos", int64_t{1}}, {"is_causal", true}}, inputs)[0];
  expect_values(expected, {3, 5});
  EXPECT_FALSE(expected.is_unconstrained(0) || expected.is_unconstrained(1));
}

/// The mean error that a kernel may have on the exact fill, as a share of the mean result.
double allowed_share(const char* cache, int64_t keys, const Precision& precision) {
  const ElementFormat& format = parse_format(cache);
  const TensorDesc stored{format.dtype, {1, keys, 128}, {}, format.is_block() ? &format : nullptr};
  const Call call =
      make_call(find_op("flash_attention"), {}, {TensorDesc{DType::f32, {2, 2, 128}}, stored, stored});
  std::vector<Tensor> inputs = exact_inputs(call, ExactKind::small, Random(1)).value();
  std::vector<Argument> arguments;
  for (size_t index = 0; index < inputs.size(); ++index) {
    inputs[index] = stored_as(call.in(index).format(), inputs[index]);
    arguments.push_back({&inputs[index]});
  }
  const Expected expected = evaluate(call, arguments, precision)[0];
  double allowed = 0;
  double size = 0;
  for (int64_t index = 0; index < expected.numel(); ++index) {
    EXPECT_FALSE(expected.is_unconstrained(index));
    allowed += expected.interval(index).upper - expected.interval(index).want;
    size += expected.interval(index).want;
  }
  return allowed / size;
}

TEST(FlashAttention, StagesInF16LeaveTheExactFillStrong) {
  constexpr double kWeakShare = 0.25;  // The verifier calls a wider bound weak.
  Precision precision{.math = Math::vulkan};
  EXPECT_LT(allowed_share("f16", 1024, precision), 0.005);
  precision.inputs = {{"query", Narrowing::f16}, {"key", Narrowing::f16}, {"value", Narrowing::f16}};
  precision.stages = {{"weights", DType::f16}, {"output", DType::f16}};
  EXPECT_THAT(allowed_share("f16", 1024, precision),
              ::testing::AllOf(::testing::Gt(0.02), ::testing::Lt(0.1)));
  precision.stages.push_back({"scores", DType::f16});
  EXPECT_LT(allowed_share("f16", 1024, precision), kWeakShare);
  precision.stages.pop_back();
  precision.inputs.push_back({"query", Narrowing::q8_1});
  for (const char* cache : {"q8_0", "q4_0", "q4_1"})
    EXPECT_LT(allowed_share(cache, 1024, precision), kWeakShare) << cache;
}

TEST(FlashAttention, NamesWhatIsWrongWithACall) {
  const auto rejects = [](const char* op, const Attrs& attrs, const std::vector<Shape>& shapes,
                          const char* text) {
    std::vector<Tensor> inputs;
    inputs.reserve(shapes.size());
    for (const Shape& shape : shapes) inputs.emplace_back(DType::f32, shape);
    EXPECT_THAT([&] { expect_of(op, attrs, inputs); },
                ::testing::ThrowsMessage<Error>(::testing::HasSubstr(text)));
  };
  const Shape q{4, 2, 8};
  const Shape cache{2, 3, 8};
  const char* flash = "flash_attention";
  rejects(flash, {}, {{2, 8}, cache, cache}, "all have rank 3");
  rejects(flash, {}, {q, {3, 3, 8}, cache}, "key has 3 heads");
  rejects(flash, {}, {q, cache, cache, {3, 2, 3}}, "must divide theirs");
  rejects(flash, {}, {q, cache, cache, {2, 3}, {2}}, "each of the 4 heads");
  rejects(flash, {{"max_bias", 8.0}}, {q, cache, cache}, "must be a float mask");
  rejects(flash, {{"softcap", -1.0}}, {q, cache, cache}, "softcap is -1");
  rejects(flash, {{"start_pos", int64_t{1}}}, {q, cache, cache}, "only with is_causal");
  rejects("custom_sdpa", {{"start_pos", int64_t{2}}}, {{1, 2, 1, 8}, {1, 3, 1, 8}, {1, 3, 1, 8}},
          "only 3 slots");
}

}  // namespace
}  // namespace opgate::attention
