#include <gmock/gmock.h>

#include <limits>

#include "ops/graph/evaluate_graph.hpp"
#include "ops/graph/steps.hpp"
#include "support/error.hpp"
#include "tests/helpers/calls.hpp"

namespace opgate::quantize {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using testing::tensor_of;
using ::testing::ThrowsMessage;

std::vector<int64_t> passing_codes(const Expected& expected, int64_t index) {
  std::vector<int64_t> codes;
  for (int64_t code = -128; code <= 127; ++code) {
    if (expected.admits_integer(index, code)) codes.push_back(code);
  }
  return codes;
}

TEST(Quantize, AcceptsBothCodesAtATieAndNothingElse) {
  const double infinity = std::numeric_limits<double>::infinity();
  const Tensor x = tensor_of(DType::f32, {7}, {0.25, -0.75, 0.2501, 63, 3e38, -infinity, std::nan("")});
  const Expected codes = testing::expect_of(
      "quantize_per_tensor", {{"scale", 0.5}, {"zero_point", int64_t{3}}}, {x}, {.math = Math::vulkan})[0];
  EXPECT_THAT(passing_codes(codes, 0), ElementsAre(3, 4));
  EXPECT_THAT(passing_codes(codes, 1), ElementsAre(1, 2));
  EXPECT_THAT(passing_codes(codes, 2), ElementsAre(4));
  EXPECT_THAT(passing_codes(codes, 3), ElementsAre(127));
  EXPECT_THAT(passing_codes(codes, 4), ElementsAre(127));
  EXPECT_THAT(passing_codes(codes, 5), ElementsAre(-128));
  EXPECT_TRUE(codes.is_unconstrained(6));
}

TEST(Quantize, AnF64ScaleDoesNotAskForF64Arithmetic) {
  // In f64 the quotient is just below 2.5. In f32 it may be the tie.
  const std::vector<Tensor> inputs{tensor_of(DType::f32, {1, 1}, {0.25}),
                                   tensor_of(DType::f64, {1}, {0.1 + 1e-12})};
  EXPECT_THAT(passing_codes(testing::expect_of("quantize_per_token", {}, inputs)[0], 0), ElementsAre(2, 3));
}

TEST(Quantize, CarriesATieThroughAFusedGraph) {
  const std::vector<Tensor> inputs{tensor_of(DType::f32, {2}, {6.25, 7})};
  const Call call{.inputs = {TensorDesc{DType::f32, {2}}}};
  Steps s(call);
  const Attrs attrs{{"scale", 1.0}};
  const ValueId codes = s.add("quantize", {s.add("sqrt", {s.in(0)})}, attrs);
  const ValueId values = s.add("dequantize", {s.add("reshape", {codes}, {{"shape", Shape{1, 2}}})}, attrs);
  Graph graph = s.graph();
  graph.add_output(values);
  const Expected expected = expect_through(graph, inputs, std::vector<Precision>(graph.nodes().size()))[0];
  for (const double value : {1.0, 2.0, 2.5, 3.0, 4.0}) {
    EXPECT_EQ(expected.admits(0, value), value == 2 || value == 3) << value;
    EXPECT_EQ(expected.admits(1, value), value == 3) << value;
  }
}

TEST(ChooseQparams, AcceptsBothZeroPointsOnlyAtATie) {
  const Tensor x = tensor_of(DType::f32, {3, 2}, {-1, 1, -1, 2, 3, 5});
  const std::vector<Expected> chosen = testing::expect_of("choose_qparams_per_token_asymmetric", {}, {x});
  EXPECT_THAT(passing_codes(chosen[1], 0), ElementsAre(-1, 0));
  EXPECT_THAT(passing_codes(chosen[1], 1), ElementsAre(-43));
  EXPECT_THAT(passing_codes(chosen[1], 2), ElementsAre(-128));
  EXPECT_TRUE(chosen[0].admits(2, 5.0 / 255));
  EXPECT_FALSE(chosen[0].admits(2, 5.00001 / 255));
}

TEST(Quantize, NamesWhatIsWrongWithACall) {
  const auto refuses = [](const char* op, const Attrs& attrs, const TensorDesc& scales, const char* message) {
    EXPECT_THAT(([&] { make_call(find_op(op), attrs, {TensorDesc{DType::f32, {4, 6}}, scales}); }),
                ThrowsMessage<Error>(HasSubstr(message)));
  };
  const TensorDesc four{DType::f32, {4}};
  refuses("quantize_per_channel", {{"axis", int64_t{1}}}, four, "needs 6 of them");
  refuses("quantize_per_token", {}, {DType::i32, {4}}, "must be a float");
  refuses("quantize_per_token", {{"quant_max", int64_t{255}}}, four, "i8 holds only -128 to 127");
  refuses("quantized_decomposed.quantize_per_channel_group.default", {{"group_size", int64_t{4}}}, four,
          "must divide");
  refuses("torchao.quantize_affine", {{"block_size", Shape{6}}}, four, "a divisor of each size");
  refuses("quantize_per_tensor.tensor", {{"scale", 1.0}}, {DType::f32, {}}, "given twice");
}

}  // namespace
}  // namespace opgate::quantize
