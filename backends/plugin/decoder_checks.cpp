#include "backends/plugin/decoder_checks.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <span>
#include <vector>

#include "ops/tensor/random.hpp"

namespace opgate::plugin {
namespace {

/// So many blocks use every entry of ggml's largest codebook, which has 2,048, about 32 times.
constexpr size_t kProbeBlocks = 2048;
/// A bit counts as unused if changing it has no effect in this many blocks.
constexpr size_t kBlocksForEachBit = 64;
/// A NaN that no arithmetic gives.
constexpr uint32_t kUnwritten = 0x7fa5c3e1;
constexpr uint32_t kPlainNan = 0x7fc00000;

/// The `checksum` of the values that the gguf Python package gives for the probe blocks.
/// tools/studies/ggml/checksums.py prints this table.
const std::map<std::string_view, uint64_t> kChecksums{
    {"iq1_s", 0xcb11599bf981b8c0},  {"iq1_m", 0xe0b8e40cc923a020}, {"iq2_xxs", 0xdd191d47318829f8},
    {"iq2_xs", 0xe6b7e84678249d8c}, {"iq2_s", 0xcaee5f3b8cd5a090}, {"iq3_xxs", 0x02c7d2f134e4c3a0},
    {"iq3_s", 0xfddf7f70328a5770},
};

using Bits = std::vector<uint32_t>;

/// The bits of the blocks' values, with one kind of zero and one kind of NaN. Nothing if the decoder wrote
/// beyond them.
std::optional<Bits> decoded_bits(const OpgateFormat& format, std::span<const uint8_t> blocks) {
  const size_t count = blocks.size() / format.block_bytes;
  const auto elements = static_cast<size_t>(format.block_elements);
  std::vector<float> values((count + 1) * elements, std::bit_cast<float>(kUnwritten));
  format.decode(format.context, blocks.data(), count, values.data());
  Bits bits(count * elements);
  for (size_t index = 0; index < values.size(); ++index) {
    const float value = values[index];
    const auto own = std::bit_cast<uint32_t>(value);
    if (index < bits.size()) {
      bits[index] = value == 0 ? 0 : std::isnan(value) && own != kUnwritten ? kPlainNan : own;
    } else if (own != kUnwritten) {
      return std::nullopt;
    }
  }
  return bits;
}

uint64_t checksum(const Bits& bits) {
  const Random weights(1);
  uint64_t sum = 0;
  for (size_t index = 0; index < bits.size(); ++index) sum += bits[index] * (weights.at(index) | 1);
  return sum;
}

struct Probe {
  std::vector<uint8_t> block;
  Bits values;
};

size_t count_unused_bits(const OpgateFormat& format, std::span<const Probe> probes) {
  size_t unused = 0;
  for (size_t bit = 0; bit < 8 * format.block_bytes; ++bit) {
    const bool matters = std::ranges::any_of(probes, [&](const Probe& probe) {
      std::vector<uint8_t> changed = probe.block;
      changed[bit / 8] ^= 1U << bit % 8;
      return decoded_bits(format, changed) != probe.values;
    });
    unused += matters ? 0 : 1;
  }
  return unused;
}

}  // namespace

bool has_known_values(std::string_view format) { return kChecksums.contains(format); }

std::optional<std::string> decoder_problem(const OpgateFormat& format) {
  const auto elements = static_cast<size_t>(format.block_elements);
  std::vector<uint8_t> blocks(kProbeBlocks * format.block_bytes);
  std::ranges::generate(blocks,
                        [random = Random(0)]() mutable { return static_cast<uint8_t>(random.next()); });
  const std::optional<Bits> all = decoded_bits(format, blocks);
  if (!all) return "it writes more values than the blocks have";
  if (std::ranges::count(*all, kUnwritten) > 0) return "it leaves some values unwritten";

  std::vector<Probe> finite;
  // From the last block to the first, so that a decoder which keeps state sees another order.
  for (size_t block = kProbeBlocks; block-- > 0 && finite.size() < kBlocksForEachBit;) {
    const auto bytes = std::span(blocks).subspan(block * format.block_bytes, format.block_bytes);
    const auto values = std::span(*all).subspan(block * elements, elements);
    Probe probe{{bytes.begin(), bytes.end()}, {values.begin(), values.end()}};
    if (decoded_bits(format, probe.block) != probe.values)
      return "a block's values depend on something other than its bytes";
    if (std::ranges::all_of(values, [](uint32_t bits) { return std::isfinite(std::bit_cast<float>(bits)); }))
      finite.push_back(std::move(probe));
  }
  if (finite.size() < kBlocksForEachBit) return "it gives NaN or infinity for nearly every block";
  for (size_t element = 0; element < elements; ++element) {
    const auto is_same = [&](const Probe& probe) {
      return probe.values[element] == finite[0].values[element];
    };
    if (std::ranges::all_of(finite, is_same))
      return fmt::format("element {} has the same value in every block", element);
  }
  if (const size_t unused = count_unused_bits(format, finite); unused > format.unused_bits) {
    return fmt::format("it ignores {} bits of each block, and the format's `unused_bits` is {}", unused,
                       format.unused_bits);
  }
  if (has_known_values(format.name) && checksum(*all) != kChecksums.at(format.name))
    return "its values differ from those of the gguf Python package";
  return std::nullopt;
}

}  // namespace opgate::plugin
