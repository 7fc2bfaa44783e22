#include <gmock/gmock.h>

#include "harness/verify/diagnose/block_mistakes.hpp"
#include "tests/helpers/program.hpp"

namespace opgate::testing {
namespace {

TEST(BlockDiagnosis, DescribesOnlySimplePatternsOfPositions) {
  const auto described = [](const std::function<bool(size_t)>& is_wrong) {
    std::vector<bool> positions(32);
    for (size_t at = 0; at < positions.size(); ++at) positions[at] = is_wrong(at);
    return diagnosis::describe_positions(positions);
  };
  EXPECT_EQ(described([](size_t at) { return at >= 16; }), "elements 16 to 31 of each block");
  EXPECT_EQ(described([](size_t at) { return at % 16 == 15; }), "element 15 of every 16 in a block");
  EXPECT_EQ(described([](size_t at) { return at % 2 == 1; }), "the odd elements of each block");
  EXPECT_EQ(described([](size_t at) { return at % 5 == 0; }), "");
  EXPECT_EQ(described([](size_t at) { return at != 9; }), "");
  EXPECT_EQ(described([](size_t) { return true; }), "");
}

TEST(BlockDiagnosis, NamesTheFieldOrThePositions) {
  const std::string decode =
      R"({"op": "cast", "attrs": {"dtype": "f32"}, "inputs": [{"shape": [4, 256], "dtype": "q4_K"}]})";
  const std::string product =
      R"({"op": "linear", "inputs": [{"shape": [1, 256]}, {"shape": [9, 256], "dtype": "q5_1"}]})";
  const std::string quantise =
      R"({"op": "cast", "attrs": {"dtype": "q4_0"}, "inputs": [{"shape": [8, 64]}]})";
  const std::vector<std::array<std::string, 3>> faults{
      {"decode_q4_k.swapped_nibbles", decode, "the two nibbles of each byte are swapped"},
      {"decode_q4_k.lost_scale_bits", decode, "the high bits of the sub-block scales are ignored"},
      {"decode_q4_k.wrong_minimum_bits", decode, "elements 128 to 255 of each block; the minimum"},
      {"matvec_q5_1.ignored_minimum", product, "in the q5_1 of in1 (weight), the minimum is ignored"},
      {"matvec_q5_1.neighbouring_nibbles", product, "taken as neighbours"},
      {"matvec_q5_1.shifted_high_bits", product, "only for elements 16 to 31 of each block; the high bits"},
      {"quantise_q4_0.rounds_down", quantise, "the codes are rounded down"},
      {"quantise_q4_0.positive_scale", quantise, "has the wrong sign"}};
  const TempFolder folder;
  for (const auto& [fault, json, words] : faults) {
    const Results results = run_results(folder, folder.write("case.json", json) + " --shrink 0 --kernel " +
                                                    source_path("tests/faults/blocks/" + fault + ".json"));
    EXPECT_THAT(to_string(results.results.at(0).diagnosis.value_or(Diagnosis())),
                ::testing::AllOf(::testing::StartsWith("block: "), ::testing::HasSubstr(words)));
  }
}

}  // namespace
}  // namespace opgate::testing
