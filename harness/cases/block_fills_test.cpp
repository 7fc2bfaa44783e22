#include <gmock/gmock.h>

#include <cmath>
#include <map>
#include <set>

#include "ops/tensor/block_scheme.hpp"
#include "tests/helpers/case_files.hpp"

namespace opgate {
namespace {

/// For each bit of a block, the values that it has had while flipping it changed the decoded values.
void note_bits_that_matter(const ElementFormat& format, const Tensor& tensor,
                           std::vector<std::set<bool>>& seen) {
  std::vector<double> right(static_cast<size_t>(format.block_elements));
  std::vector<double> flipped = right;
  for (size_t first = 0; first < tensor.blocks().size(); first += format.block_bytes) {
    Bytes block(&tensor.blocks()[first], &tensor.blocks()[first] + format.block_bytes);
    format.decode(block.data(), right);
    for (size_t bit = 0; bit < seen.size(); ++bit) {
      const std::byte mask = std::byte{1} << bit % 8;
      const bool value = (block[bit / 8] & mask) != std::byte{0};
      if (seen[bit].contains(value)) continue;
      block[bit / 8] ^= mask;
      format.decode(block.data(), flipped);
      block[bit / 8] ^= mask;
      if (flipped != right) seen[bit].insert(value);
    }
  }
}

/// The bits on which no value depends: stored sums, and the sign bits that nvfp4's scales leave unused.
bool is_spare_bit(const ElementFormat& format, size_t bit) {
  const auto sums = static_cast<size_t>(format.scheme->sums_byte);
  if (format.name == "q8_1") return bit / 16 == sums / 2;
  if (format.name == "q8_K") return bit / 8 >= sums;
  return format.name == "nvfp4" && bit < 32 && bit % 8 == 7;
}

TEST(BlockFills, InTheShippedCasesEveryBitOfABlockMattersAsZeroAndAsOne) {
  std::map<const ElementFormat*, std::vector<std::set<bool>>> seen;
  for (const Entry& entry : find_cases({OPGATE_SOURCE_DIR "/cases/formats/decode.json"}).entries) {
    if (!entry.id.starts_with("decode/fills") && !entry.id.starts_with("decode/integers")) continue;
    const Case the_case = entry.load();
    const ElementFormat& format = the_case.graph.value(0).desc.format();
    seen[&format].resize(8 * format.block_bytes);
    note_bits_that_matter(format, draw_inputs(the_case, the_case.graph, {}).value()[0], seen[&format]);
  }
  for (const ElementFormat& format : element_formats()) {
    if (format.scheme == nullptr) continue;
    ASSERT_TRUE(seen.contains(&format)) << format.name;
    for (size_t bit = 0; bit < 8 * format.block_bytes; ++bit) {
      // The last bit of a byte of tq1_0 is below the step of its five digits.
      const size_t least = format.name == "tq1_0" && bit < 8 * 52 ? 1 : 2;
      EXPECT_TRUE(is_spare_bit(format, bit) || seen[&format][bit].size() >= least)
          << format.name << " bit " << bit;
    }
  }
}

using BlockFill = testing::CaseFiles;

TEST_F(BlockFill, EdgesHaveZeroSubnormalNegativeAndLargestScales) {
  const Tensor tensor =
      inputs(R"({"op": "clone", "fill": "edges", "inputs": [{"shape": [200, 32], "dtype": "q4_0"}]})")[0];
  std::set<double> scales;
  for (size_t at = 0; at < tensor.blocks().size(); at += 18)
    scales.insert(unpack_block(*parse_format("q4_0").scheme, &tensor.blocks()[at]).scale);
  EXPECT_THAT(scales, ::testing::IsSupersetOf({0.0, 0x1p-24, -0x1p-24, 65504.0, -65504.0}));
}

TEST_F(BlockFill, ARangeThatIsAskedForOrThatTheOpNeedsIsQuantised) {
  EXPECT_THAT(values(R"({"op": "log", "inputs": [{"shape": [64], "dtype": "q8_0"}]})"),
              ::testing::Each(::testing::Ge(0)));
  EXPECT_THAT(
      values(
          R"({"op": "clone", "fill": {"kind": "uniform", "min": 3, "max": 4}, "inputs": [{"shape": [256], "dtype": "q6_K"}]})"),
      ::testing::Each(::testing::DoubleNear(3.5, 0.6)));
}

TEST_F(BlockFill, EdgesHoldNaNsWithOtherBitsAndAReproducerKeepsThem) {
  const Case the_case =
      load(R"({"op": "cast", "attrs": {"dtype": "bf16"}, "fill": "edges", "inputs": [{"shape": [1000]}]})");
  const std::vector<Tensor> drawn = draw_inputs(the_case, the_case.graph, {}).value();
  std::set<uint64_t> nans;
  for (int64_t index = 0; index < 1000; ++index) {
    if (std::isnan(drawn[0].real(index))) nans.insert(drawn[0].bits(index));
  }
  EXPECT_THAT(nans, ::testing::IsSupersetOf({0x7fc00000U, 0x7fffffffU, 0xffffffffU, 0x7f800001U}));
  EXPECT_EQ(inputs(dump_json(to_json(the_case, drawn))), drawn);
}

}  // namespace
}  // namespace opgate
