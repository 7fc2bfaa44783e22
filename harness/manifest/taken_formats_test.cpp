#include "harness/manifest/taken_formats.hpp"

#include <gtest/gtest.h>

#include "harness/manifest/manifest.hpp"
#include "ops/graph/registry.hpp"
#include "tests/helpers/folder.hpp"

namespace opgate::manifest {
namespace {

TensorDesc row_in(std::string_view name) {
  const ElementFormat& format = parse_format(name);
  return {format.dtype, {1, 256}, {}, format.is_block() ? &format : nullptr};
}

/// The operand that a manifest with this `when` does not take, or "".
std::string operand_refused_by(const std::string& when, const Call& call) {
  const testing::TempFolder folder;
  folder.write("k.comp", "#version 450\nvoid main() {}");
  const std::string text = fmt::format(
      R"({{"op": "{}", "source": "k.comp", "when": "{}", "bindings": ["out0"], "workgroups": [1]}})",
      call.op->name, when);
  const auto refused =
      read_manifest(JsonReader::open(folder.write("k.json", text))).formats.refused_operand(call);
  return refused ? refused->name : "";
}

TEST(TakenFormats, AKernelGetsOnlyTheFormatsAndOperandsThatItAsksFor) {
  const auto linear = [](std::string_view input, std::string_view weight) {
    return make_call(find_op("linear"), {}, {row_in(input), row_in(weight)});
  };
  EXPECT_EQ(operand_refused_by("in1.dtype == 'f32'", linear("f32", "q4_0")), "in1");
  EXPECT_EQ(operand_refused_by("in1.storage == 'q4_0'", linear("f32", "q4_0")), "");
  EXPECT_EQ(operand_refused_by("in1.storage == 'q4_0'", linear("q4_0", "q4_0")), "in0");
  EXPECT_EQ(operand_refused_by("in1.dtype == 'f32' || in1.dtype == 'q4_0'", linear("f32", "q8_0")), "in1");
  EXPECT_EQ(operand_refused_by("in1.dtype == 'f32' || in1.storage == 'mine'", linear("f32", "q8_0")), "in1");
  EXPECT_EQ(operand_refused_by("in1.storage != ''", linear("f32", "q8_0")), "");

  const Call quantise = make_call(find_op("cast"), {{"dtype", std::string("q8_0")}}, {row_in("f32")});
  EXPECT_EQ(operand_refused_by("out0.dtype == 'f32'", quantise), "out0");
  EXPECT_EQ(operand_refused_by("attrs.dtype != 'f16'", quantise), "out0");
  EXPECT_EQ(operand_refused_by("attrs.dtype == 'q8_0'", quantise), "");
  EXPECT_EQ(operand_refused_by("out0.dtype == 'q8_0'", quantise), "");
}

}  // namespace
}  // namespace opgate::manifest
