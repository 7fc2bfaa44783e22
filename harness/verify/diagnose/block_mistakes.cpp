#include "harness/verify/diagnose/block_mistakes.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace opgate::diagnosis {
namespace {

class MistakeList {
 public:
  explicit MistakeList(const BlockScheme& scheme) : right_(scheme) {}

  std::vector<BlockMistake> all() && {
    add_code_mistakes();
    add_level_mistakes();
    add_scale_mistakes();
    add_minimum_mistakes();
    return std::move(list_);
  }

 private:
  /// Adds a mistake about the layout, and returns its scheme for the caller to change.
  BlockScheme& layout(std::string text) {
    return list_.emplace_back(BlockMistake{std::move(text), right_}).scheme;
  }
  void fields(std::string text, std::function<void(Block&)> change) {
    list_.push_back({std::move(text), right_, std::move(change)});
  }

  void add_code_mistakes() {
    const BitRun& low = right_.codes.runs[0];
    if (low.bits == 0 || low.bits == 8) return;
    BitRun& swapped = layout(low.bits == 4 ? "the two nibbles of each byte are swapped"
                                           : "the codes within each byte are in reverse order")
                          .codes.runs[0];
    swapped.shift = low.descends ? 0 : 8 - low.bits;
    swapped.descends = !low.descends;
    if (low.lanes > 1) {
      layout(
          fmt::format("the codes of one byte are taken as neighbours, but they belong to elements {} apart",
                      low.lanes))
          .codes.runs[0]
          .lanes = 1;
    }
    for (int lanes = 8; lanes * low.numbers_in_byte() <= low.count; lanes *= 2) {
      if (lanes == low.lanes) continue;
      layout(fmt::format("the codes of one byte are taken as elements {} apart, but they are {} apart", lanes,
                         low.lanes))
          .codes.runs[0]
          .lanes = lanes;
    }
    if (right_.codes.runs[1].count == 0) return;
    layout("the high bits of the codes are ignored").codes.runs[1].count = 0;
    fields("the high bits of the codes are inverted",
           [flip = right_.codes.codes - (1 << low.bits)](Block& block) {
             for (uint8_t& code : block.codes) code ^= flip;
           });
  }

  void add_level_mistakes() {
    const CodeField& codes = right_.codes;
    const auto plain = [&](std::string text, int offset) {
      CodeField& wrong = layout(std::move(text)).codes;
      wrong.coding = Coding::offset;
      wrong.offset = offset;
    };
    if (codes.coding == Coding::twos_complement)
      plain("the codes are taken as unsigned, but they have a sign", 0);
    if (codes.coding == Coding::table) {
      for (const int offset : {0, codes.codes / 2})
        plain("the codes are used as numbers, but they index a table", offset);
    }
    if (codes.offset != 0) {
      plain(fmt::format("the offset {} is not subtracted from the codes", codes.offset), 0);
      for (const int offset : {codes.offset - 1, codes.offset + 1})
        plain(fmt::format("the codes' offset is taken as {}, but it is {}", offset, codes.offset), offset);
      layout(
          fmt::format("the codes are taken as two's complement, but they have the offset {}", codes.offset))
          .codes.coding = Coding::twos_complement;
    }
    fields("the lowest bit of each code is lost", [](Block& block) {
      for (uint8_t& code : block.codes) code &= 0xfe;
    });
  }

  void add_scale_mistakes() {
    if (right_.scale) {
      fields("the sign of the scale is ignored", [](Block& block) { block.scale = std::abs(block.scale); });
      fields("the scale is ignored", [](Block& block) { block.scale = 1; });
    }
    if (right_.rule != ScaleRule::none) {
      fields("the scale is twice as large as it should be", [](Block& block) { block.scale *= 2; });
      fields("the scale is half as large as it should be", [](Block& block) { block.scale /= 2; });
    }
    const CodeField& scales = right_.sub_scales;
    if (!scales) return;
    fields("every sub-block uses the scale of the block's first sub-block",
           [](Block& block) { block.sub_scales.fill(block.sub_scales[0]); });
    fields("each odd sub-block uses the scale of the sub-block before it", [](Block& block) {
      for (size_t group = 1; group < block.sub_scales.size(); group += 2)
        block.sub_scales[group] = block.sub_scales[group - 1];
    });
    fields("neighbouring sub-blocks have each other's scales", [](Block& block) {
      for (size_t group = 1; group < block.sub_scales.size(); group += 2)
        std::swap(block.sub_scales[group], block.sub_scales[group - 1]);
    });
    if (scales.coding == Coding::twos_complement)
      layout("the sub-block scales are taken as unsigned, but they have a sign").sub_scales.coding =
          Coding::offset;
    if (scales.offset != 0)
      layout(fmt::format("the offset {} is not subtracted from the sub-block scales", scales.offset))
          .sub_scales.offset = 0;
    for (size_t run = 0; run < scales.runs.size(); ++run) {
      if (scales.runs[run].count == 0 || scales.runs[run].position == 0) continue;
      layout("the high bits of the sub-block scales are ignored").sub_scales.runs[run].count = 0;
      if (!right_.sub_minimums) continue;
      layout("the high bits of the sub-block minimums are ignored").sub_minimums.runs[run].count = 0;
      BlockScheme& both = layout("the high bits of the sub-block scales and minimums are ignored");
      both.sub_scales.runs[run].count = both.sub_minimums.runs[run].count = 0;
    }
  }

  void add_minimum_mistakes() {
    if (!right_.minimum) return;
    fields("the minimum is ignored", [](Block& block) { block.minimum = 0; });
    fields(right_.sub_minimums ? "the minimum is added, but it must be subtracted"
                               : "the minimum is subtracted, but it must be added",
           [](Block& block) { block.minimum = -block.minimum; });
    BlockScheme& swapped = layout("the scale and the minimum are swapped");
    std::swap(swapped.scale, swapped.minimum);
    if (!right_.sub_minimums) return;
    layout("the sub-block minimums are multiplied by d, and not by dmin").minimum = right_.scale;
    fields("every sub-block uses the minimum of the block's first sub-block",
           [](Block& block) { block.sub_minimums.fill(block.sub_minimums[0]); });
  }

  const BlockScheme& right_;
  std::vector<BlockMistake> list_;
};

}  // namespace

Tensor BlockMistake::decoded(const Tensor& tensor) const {
  Tensor result(tensor.dtype(), tensor.shape());
  std::vector<double> values(static_cast<size_t>(scheme.elements));
  for (int64_t at = 0; at < tensor.numel() / scheme.elements; ++at) {
    Block block = unpack_block(scheme, &tensor.blocks()[at * scheme.bytes]);
    if (change) change(block);
    decode_block(scheme, block, values.data());
    result.set_reals(at * scheme.elements, values);
  }
  return result;
}

std::vector<BlockMistake> mistakes_of(const BlockScheme& scheme) {
  return scheme.is_float() ? std::vector<BlockMistake>{} : MistakeList(scheme).all();
}

std::string describe_positions(const std::vector<bool>& positions) {
  size_t period = positions.size();
  while (period % 2 == 0 &&
         std::equal(positions.begin(), positions.begin() + static_cast<int64_t>(period / 2),
                    positions.begin() + static_cast<int64_t>(period / 2))) {
    period /= 2;
  }
  if (period <= 1) return "";
  if (period == 2) return fmt::format("the {} elements of each block", positions[0] ? "even" : "odd");
  std::vector<std::string> runs;
  size_t count = 0;
  for (size_t first = 0; first < period; ++first) {
    if (!positions[first]) continue;
    size_t last = first;
    while (last + 1 < period && positions[last + 1]) ++last;
    runs.push_back(first == last ? std::to_string(first) : fmt::format("{} to {}", first, last));
    count += last + 1 - first;
    first = last;
  }
  if (runs.size() > 2 || 4 * count > 3 * period) return "";
  return fmt::format("element{} {} of {}", count == 1 ? "" : "s", fmt::join(runs, " and "),
                     period == positions.size() ? "each block" : fmt::format("every {} in a block", period));
}

}  // namespace opgate::diagnosis
