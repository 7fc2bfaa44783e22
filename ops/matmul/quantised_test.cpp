// The bounds and the exact fills of products with quantised weights.
#include <gmock/gmock.h>

#include <cmath>

#include "ops/plan/kernel.hpp"
#include "ops/tensor/blocks.hpp"
#include "ops/tensor/storage.hpp"
#include "support/error.hpp"
#include "tests/helpers/calls.hpp"

namespace opgate {
namespace {

Call block_linear(std::string_view format, int64_t tokens, int64_t rows, int64_t k,
                  DType input = DType::f32) {
  return make_call(
      find_op("linear"), {},
      {TensorDesc{input, {tokens, k}}, TensorDesc{DType::f32, {rows, k}, {}, &parse_format(format)}});
}

Expected expect_pair(const Call& call, const Tensor& first, const Tensor& second,
                     const Precision& precision = {}) {
  const std::vector<Argument> arguments{{&first}, {&second}};
  return evaluate(call, arguments, precision)[0];
}

bool allows_one_value(const Expected& expected, int64_t index) {
  return !expected.is_unconstrained(index) &&
         expected.interval(index).lower == expected.interval(index).upper;
}

TEST(QuantisedProducts, ExactFillsLeaveNoRadiusEvenForKernelsThatRoundTheirOperands) {
  const Precision rounding{.math = Math::vulkan,
                           .inputs = {{"input", Narrowing::q8_1},
                                      {"input", Narrowing::q8_K},
                                      {"input", Narrowing::bf16},
                                      {"weight", Narrowing::f16}}};
  for (const ElementFormat* format : weight_formats()) {
    for (const int64_t k : {256, 14336, 28672}) {
      const Call call = block_linear(format->name, 1, 1, k);
      for (const ExactKind kind : {ExactKind::small, ExactKind::cancel, ExactKind::mantissa}) {
        const std::vector<Tensor> inputs = exact_inputs(call, kind, Random(k)).value();
        const Expected expected =
            expect_pair(call, inputs[0], inputs[1], kind == ExactKind::small ? rounding : Precision{});
        EXPECT_TRUE(allows_one_value(expected, 0))
            << format->name << ", k " << k << ", kind " << static_cast<int>(kind);
      }
    }
  }
}

TEST(QuantisedProducts, NoActivationOfALongRowIsZero) {
  const std::vector<Tensor> inputs =
      exact_inputs(block_linear("q8_0", 1, 1, 14336), ExactKind::small, Random(1)).value();
  EXPECT_THAT(testing::values_of(inputs[0]), ::testing::Not(::testing::Contains(0.0)));
}

TEST(QuantisedProducts, WeightsOfZeroStillHavePartsThatRound) {
  // One q4_0 block with the scale 1, whose codes are all 8.
  Bytes block(18, std::byte{0x88});
  block[0] = std::byte{0};
  block[1] = std::byte{0x3c};
  const Tensor weights = from_blocks(parse_format("q4_0"), {1, 32}, block);
  const Tensor x = testing::tensor_of(DType::f32, {1, 32}, std::vector<double>(32, 0.1));
  const Expected expected = expect_pair(block_linear("q4_0", 1, 1, 32), x, weights);
  EXPECT_TRUE(expected.admits(0, 1e-5));
  EXPECT_FALSE(expected.admits(0, 1e-3));
}

TEST(QuantisedProducts, NanMustShowButInfinityMayBecomeNan) {
  const Call call = block_linear("q4_0", 2, 1, 32);
  std::vector<Tensor> inputs = exact_inputs(call, ExactKind::small, Random(1)).value();
  inputs[0].set_real(3, NAN);
  inputs[0].set_real(35, INFINITY);
  const Expected expected = expect_pair(call, inputs[0], inputs[1]);
  EXPECT_FALSE(expected.is_unconstrained(0) || expected.admits(0, 0));
  EXPECT_TRUE(expected.is_unconstrained(1));
}

TEST(QuantisedProducts, AnF16SumOfFewTermsHasATightBoundInALongRow) {
  Tensor x(DType::f32, {1, 4096});
  x.set_real(7, 0.3);
  const Tensor w = testing::tensor_of(DType::f32, {1, 4096}, std::vector<double>(4096, 1));
  const Expected expected = testing::expect_of("linear", {}, {x, w}, {.stages = {{"dot", DType::f16}}})[0];
  EXPECT_TRUE(expected.admits(0, 0.3002));
  EXPECT_FALSE(expected.admits(0, 0.301));
}

TEST(QuantisedProducts, ActivationsAreRoundedOnlyByAKernelThatIsNamed) {
  const DeviceTraits gpu{.subgroup_size_control = true,
                         .shared_memory = 49152,
                         .max_invocations = 1024,
                         .matrix_tiles = {{16, 16, 16}}};
  const auto rounded = [&](const Call& call, const char* kernel) {
    return lower(call, {.name = kernel}, gpu).plan.contract.precision.describe_roundings();
  };
  using ::testing::ElementsAre;
  for (const int64_t tokens : {1, 512}) {
    const Call call = block_linear("q4_K", tokens, 4096, 1024);
    EXPECT_THAT(rounded(call, ""), ElementsAre());
    EXPECT_THAT(rounded(call, "blocks_integer_dot"), ElementsAre("in0: q8_0"));
    EXPECT_THAT(rounded(call, "blocks_coopmat"), ElementsAre("in0: f16", "in1: f16"));
  }
  EXPECT_THAT(rounded(block_linear("q4_K", 512, 4096, 1024, DType::f16), ""), ElementsAre("in1: f16"));
}

TEST(QuantisedProducts, AnActivationAtATieMayGetEitherCodeAndNoOther) {
  const auto expect = [](double x) {
    const auto one = [](DType dtype, Shape shape, double value) {
      return testing::tensor_of(dtype, std::move(shape), {value});
    };
    return testing::expect_of("dynamic_quantized_linear", {},
                              {one(DType::f32, {1}, x), one(DType::f32, {}, 0.5), one(DType::i8, {}, 3),
                               one(DType::i8, {1, 1}, 2), one(DType::f32, {1}, 1)})[0];
  };
  EXPECT_TRUE(expect(1.25).admits(0, 2) && expect(1.25).admits(0, 3));
  EXPECT_FALSE(expect(1.25).admits(0, 4));
  EXPECT_FALSE(expect(1.26).admits(0, 2));
  EXPECT_EQ(expect(1000).interval(0).want, 124);
}

TEST(QuantisedProducts, BadOperandsNameTheRule) {
  const auto refused = [](const char* op, const std::vector<Tensor>& inputs, const char* message) {
    EXPECT_THAT([&] { testing::expect_of(op, {}, inputs); },
                ::testing::ThrowsMessage<Error>(::testing::HasSubstr(message)));
  };
  const auto floats = [](Shape shape) { return Tensor(DType::f32, std::move(shape)); };
  refused("mul_mat", {floats({2, 3, 4}), floats({3, 1, 4})}, "must be a multiple of the weight's 2");
  refused("mul_mat_id", {floats({2, 3, 4}), floats({1, 1, 4}), testing::tensor_of(DType::i32, {1, 1}, {2})},
          "there are 2 experts");
  refused("quantized_linear", {floats({10}), Tensor(DType::i8, {2, 10}), floats({2, 3})}, "give group_size");
  refused("quantized_linear", {floats({10}), floats({2, 10}), floats({2})}, "integers of 8 or 4 bits");
}

}  // namespace
}  // namespace opgate
