// A block format is one row of the table. These tests take q8_0 through reading, fills, guards and shrinking.
#include <gmock/gmock.h>

#include <chrono>

#include "backends/cpu/cpu_backend.hpp"
#include "harness/verify/shrink/shrink.hpp"
#include "harness/verify/verify.hpp"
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

}  // namespace
}  // namespace opgate
