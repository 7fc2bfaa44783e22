// A block format is one row of the table. These tests take some through reading, fills, judging and
// shrinking.
#include <gmock/gmock.h>

#include <chrono>

#include "backends/cpu/cpu_backend.hpp"
#include "harness/verify/judge.hpp"
#include "harness/verify/shrink/shrink.hpp"
#include "harness/verify/verify.hpp"
#include "ops/graph/evaluate_graph.hpp"
#include "ops/tensor/storage.hpp"
#include "tests/helpers/case_files.hpp"

namespace opgate {
namespace {

using BlockFormatCase = testing::CaseFiles;

constexpr std::string_view kQuantisedLinear =
    R"({"op": "linear", "inputs": [{"shape": [2, 224]}, {"shape": [5, 224], "dtype": "q8_0"}]})";

TEST_F(BlockFormatCase, IsFilledAndCheckedAgainstItsDecodedValues) {
  const Case the_case = load(kQuantisedLinear);
  EXPECT_EQ(inputs(kQuantisedLinear)[1].blocks().size(), 5 * 7 * 34);
  // The cpu backend decodes the bytes that it is given, so it passes only if they match the reference's
  // values.
  const Result result = verify(the_case, *make_cpu_backend(), {});
  EXPECT_EQ(result.status, Status::pass) << result.message;
  EXPECT_EQ(result.elements, 10);
  EXPECT_EQ(result.dtype, "q8_0");
}

TEST_F(BlockFormatCase, ReadsRawBlocksAndWritesThemBack) {
  write("w.bin", std::string("??") + '\x00' + '\xb8' + std::string(32, '\x03'));
  const std::string text =
      R"({"op": "clone", "inputs": [{"shape": [32], "dtype": "q8_0", "file": "w.bin", "byte_offset": 2}]})";
  EXPECT_EQ(values(text), std::vector<double>(32, -1.5));
  const std::vector<Tensor> first = inputs(text);
  EXPECT_EQ(inputs(dump_json(to_json(load(text)))), first);
  EXPECT_THAT(refusal(R"({"op": "clone", "inputs": [{"shape": [64], "dtype": "q8_0", "file": "w.bin"}]})"),
              ::testing::HasSubstr("has 36 bytes, but q8_0[64] needs 68"));
  EXPECT_THAT(refusal(R"({"op": "clone", "inputs": [{"shape": [33], "dtype": "q8_0"}]})"),
              ::testing::HasSubstr("multiple of 32"));
}

TEST_F(BlockFormatCase, ShrinksByWholeBlocks) {
  const Result failure{.status = Status::fail};
  const auto fails_from_three_blocks = [](const Case& candidate) {
    return Result{.status = candidate.graph.value(1).desc.size(-1) > 64 ? Status::fail : Status::pass};
  };
  const Case small = shrink(load(kQuantisedLinear), failure, fails_from_three_blocks,
                            std::chrono::steady_clock::time_point::max());
  EXPECT_EQ(small.graph.value(1).desc.numel(), 96);
  EXPECT_EQ(small.graph.value(1).desc.format().name, "q8_0");
}

TEST_F(BlockFormatCase, ShrinkingKeepsTheBytesOfTheBlocksThatRemain) {
  Case given = load(R"({"op": "clone", "inputs": [{"shape": [6, 64], "dtype": "q4_1"}]})");
  given.sources[0].data = draw_inputs(given, given.graph, {}).value()[0];
  const std::span<const std::byte> last = given.sources[0].data->blocks().last(20);
  const auto fails_on_that_block = [&](const Case& candidate) {
    const Tensor input = draw_inputs(candidate, candidate.graph, {}).value()[0];
    return Result{.status = std::ranges::search(input.blocks(), last).empty() ? Status::pass : Status::fail};
  };
  const Case small = shrink(given, {.status = Status::fail}, fails_on_that_block,
                            std::chrono::steady_clock::time_point::max());
  EXPECT_TRUE(std::ranges::equal(inputs(dump_json(to_json(small)))[0].blocks(), last));
}

TEST_F(BlockFormatCase, AnUpdatedCacheMustKeepEveryBitOfItsOtherBlocks) {
  const std::string text =
      R"({"op": "set_rows", "inputs": [{"shape": [2, 32], "dtype": "q8_1"}, {"shape": [1, 32]},
                                                            {"data": [1], "dtype": "i32"}]})";
  const std::vector<Expected> expected =
      expect_through(load(text).graph, inputs(text), std::array{Precision{}});
  const auto passes = [&](const Bytes& blocks) {
    return all_pass(expected, std::array{from_blocks(parse_format("q8_1"), {2, 32}, blocks)});
  };
  const Bytes right(expected[0].blocks().begin(), expected[0].blocks().end());
  EXPECT_TRUE(passes(right));
  for (size_t bit = 0; bit < 8 * right.size(); ++bit) {
    Bytes flipped = right;
    flipped[bit / 8] ^= std::byte{1} << bit % 8;
    // The new block's sum may be scaled before or after its scale is rounded, which can change its last bits.
    if (bit / 8 != 36 + 2) EXPECT_FALSE(passes(flipped)) << bit;
  }
}

TEST_F(BlockFormatCase, ABoundIsCarriedThroughAQuantisedValue) {
  const std::string text =
      R"({"inputs": [{"name": "x", "shape": [64]}], "outputs": [{"name": "y"}], "nodes": [
      {"op": "cast", "attrs": {"dtype": "q4_0"}, "inputs": ["x"], "outputs": ["q"]},
      {"op": "neg", "inputs": ["q"], "outputs": ["y"]}]})";
  const std::vector<Tensor> given = inputs(text);
  const Expected expected = expect_through(load(text).graph, given, std::array<Precision, 2>{})[0];
  const Tensor quantised = stored_as(parse_format("q4_0"), given[0]);
  int unquantised_pass = 0;
  for (int64_t index = 0; index < 64; ++index) {
    EXPECT_TRUE(expected.admits(index, -quantised.real(index)));
    unquantised_pass += expected.admits(index, -given[0].real(index)) ? 1 : 0;
  }
  EXPECT_LT(unquantised_pass, 8);
}

TEST_F(BlockFormatCase, RefusesWhatCannotBeJudged) {
  const auto status_of = [&](std::string_view text) {
    return verify(load(text), *make_cpu_backend(), {}).status;
  };
  EXPECT_EQ(status_of(R"({"op": "clone", "inputs": [{"shape": [256], "dtype": "iq2_s"}]})"),
            Status::unsupported);
  EXPECT_EQ(
      status_of(
          R"({"op": "set_rows", "inputs": [{"shape": [3, 2]}, {"shape": [2, 2]}, {"data": [1, 1], "dtype": "i32"}]})"),
      Status::error);
  EXPECT_THAT(refusal(R"({"op": "cast", "attrs": {"dtype": "iq2_s"}, "inputs": [{"shape": [256]}]})"),
              ::testing::HasSubstr("how values are quantised to iq2_s"));
  EXPECT_THAT(refusal(R"({"op": "cast", "attrs": {"dtype": "q4_0"}, "inputs": [{"shape": [48]}]})"),
              ::testing::HasSubstr("a row of 48 is not whole blocks"));
  EXPECT_THAT(refusal(R"({"op": "clone", "inputs": [{"shape": [32], "dtype": "q4_0", "hex": "00"}]})"),
              ::testing::HasSubstr("these are 1 bytes, but q4_0[32] has 18"));
}

}  // namespace
}  // namespace opgate
