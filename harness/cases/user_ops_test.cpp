#include "harness/cases/user_ops.hpp"

#include <gmock/gmock.h>

#include "ops/graph/registry.hpp"
#include "tests/helpers/calls.hpp"
#include "tests/helpers/program.hpp"

namespace opgate::testing {
namespace {

using ::testing::HasSubstr;

void define_from_text(const std::string& definitions) {
  cases::define_ops({parse_json(R"({"ops": [)" + definitions + "]}", "ops.json"), "ops.json"}, {});
}

TEST(UserOps, HaveShapesAttributesNumbersAndADerivedBound) {
  define_from_text(R"json({"name": "steps_of_half", "inputs": [{"name": "x", "shape": ["...", "2 * n"]},
    {"name": "bias", "shape": ["n"]}], "attrs": {"step": 0.1}, "nodes": [
      {"op": "slice", "inputs": ["x"], "outputs": ["h"], "attrs": {"dim": -1, "end": {"expr": "n"}}},
      {"op": "add", "inputs": ["h", "bias"], "outputs": ["h"]},
      {"op": "div", "inputs": ["h", {"expr": "attrs.step"}], "outputs": ["h"]},
      {"op": "floor", "inputs": ["h"], "outputs": ["h"]}]})json");
  const Expected steps =
      expect_of("steps_of_half", {},
                {tensor_of(DType::f16, {4}, {99, 0.25, 9, 9}), tensor_of(DType::f16, {2}, {1, 0})})[0];
  EXPECT_EQ(steps.dtype(), DType::f16);
  for (const double value : {998.0, 999.0, 999.5, 1000.0, 1001.0})
    EXPECT_EQ(steps.admits(0, value), value == 999 || value == 1000) << value;
  EXPECT_TRUE(steps.admits(1, 2));
  EXPECT_FALSE(steps.admits(1, 3));

  const Op& op = find_op("steps_of_half");
  EXPECT_THAT(([&] { make_call(op, {}, {TensorDesc{DType::f32, {3, 5}}, TensorDesc{DType::f32, {2}}}); }),
              ::testing::ThrowsMessage<Error>(
                  HasSubstr("x is [3, 5], but it must be [..., 2 * n], where 2 * n is 4")));
  Random random(1);
  const Example example = op.generate(random, DType::f32);
  EXPECT_EQ(example.inputs[0]->shape.back(), 2 * example.inputs[1]->shape[0]);
}

TEST(UserOps, GetExamplesWithoutShapes) {
  define_from_text(R"({"name": "plain_layer", "inputs": ["x", "w", "rows"], "nodes": [
      {"op": "linear", "inputs": ["x", "w"], "outputs": ["h"]},
      {"op": "index_select", "inputs": ["h", "rows"], "outputs": ["y"], "attrs": {"dim": 0}}]})");
  Random random(2);
  const Example example = find_op("plain_layer").generate(random, DType::f32);
  EXPECT_EQ(example.inputs[0]->shape.back(), example.inputs[1]->shape.back());
  EXPECT_TRUE(is_integer(example.inputs[2]->dtype));
}

TEST(UserOps, ErrorsGiveThePlaceAndTheRule) {
  const auto refuses = [](const std::string& name, const std::string& node, const char* message) {
    const auto define = [&] {
      define_from_text(R"({"name": ")" + name + R"(", "inputs": ["x"], "attrs": {"eps": 0.1}, "nodes": [)" +
                       node + "]}");
    };
    EXPECT_THAT(define, ::testing::ThrowsMessage<Error>(HasSubstr(message)));
  };
  const std::string neg = R"({"op": "neg", "inputs": ["x"], "outputs": ["y"]})";
  refuses("softmax", neg, "/ops/0/name: \"softmax\" is the name of a built-in op");
  refuses("my op", neg, "letters, digits and underscores");
  refuses("looped", R"({"op": "looped", "inputs": ["x"], "outputs": ["y"]})",
          "/ops/0/nodes/0/op: unknown op");
  refuses("bad", R"({"op": "neg", "inputs": ["z"], "outputs": ["y"]})", "\"z\" is neither an input nor");
  refuses("bad", R"({"op": "custom.a", "inputs": ["x"], "outputs": ["y"]})", "has no reference");
  refuses("bad", R"({"op": "l2_norm", "inputs": ["x"], "outputs": ["y"], "attrs": {"eps": {"expr": "eps"}}})",
          "write attrs.eps");
  refuses("bad", R"({"op": "l2_norm", "inputs": ["x"], "outputs": ["y"], "attrs": {"esp": 1}})",
          "unknown attribute");
  define_from_text(R"({"name": "twice", "inputs": ["x"], "nodes": [)" + neg + "]}");
  refuses("twice", neg, "already defined in another way, at ops.json");
}

TEST(UserOps, AFileThatNamesItselfIsRefused) {
  const TempFolder folder;
  EXPECT_THAT([&] { cases::define_ops_in_file(folder.write("a.json", R"({"ops": ["a.json"]})")); },
              ::testing::ThrowsMessage<Error>(HasSubstr("in a loop")));
}

TEST(UserOps, AWrongKernelFailsAndItsReproducerNeedsNoOtherFile) {
  const TempFolder folder;
  const std::string copy = fmt::format(
      "cp '{}'* . && sed -i '/\"ops\"/d' gated_rms_norm.json && sed -i 's/ + offset//' gated_rms_norm.comp",
      source_path("examples/ops/"));
  ASSERT_EQ(shell(folder, copy).status, 0);
  EXPECT_THAT(shell(folder, "opgate fuzz --kernel gated_rms_norm.json").err, HasSubstr("--ops"));
  const Outcome run = shell(
      folder, "opgate run --ops layers.json --kernel gated_rms_norm.json --jobs 1 --fail-fast --out out");
  EXPECT_EQ(run.status, 1) << run;
  const Outcome again =
      shell(folder,
            "rm layers.json && opgate run $(find out -name '*.json' | xargs grep -l '\"nodes\"' | head -n 1) "
            "--kernel gated_rms_norm.json --jobs 1 --shrink 0");
  EXPECT_EQ(again.status, 1) << again;
  EXPECT_THAT(again.out, HasSubstr("1 fail"));
}

}  // namespace
}  // namespace opgate::testing
