// Edits that simplify a case's data, so that the values which cause the failure stand out.
#include <algorithm>
#include <cmath>
#include <utility>

#include "harness/verify/shrink/draft.hpp"
#include "ops/tensor/storage.hpp"

namespace opgate::shrinking {
namespace {

/// A tensor is split into at most this many pieces, and each piece is tried on its own.
constexpr int64_t kMostPieces = 16;

Edit mapping(size_t input, int64_t begin, int64_t end, double (*map)(double)) {
  return [=](Draft& draft) {
    Tensor& data = draft.base.sources[input].data.value();
    for (int64_t index = begin; index < end; ++index) {
      if (const double plain = map(data.real(index)); plain != data.real(index)) data.set_real(index, plain);
    }
  };
}

/// Replaces whole blocks by blocks of ones. Quantising the whole tensor again would change the other blocks
/// too.
Edit blocks_of_ones(size_t input, int64_t begin, int64_t end) {
  return [=](Draft& draft) {
    const ElementFormat& format = draft.inputs[input].format();
    Tensor& data = draft.base.sources[input].data.value();
    data = stored_as(format, std::move(data));
    Bytes blocks(data.blocks().begin(), data.blocks().end());
    format.encode(std::vector<double>(static_cast<size_t>(end - begin), 1), &blocks[format.bytes_for(begin)]);
    data = from_blocks(format, data.shape(), std::move(blocks));
  };
}

}  // namespace

std::vector<Edit> value_edits(const Case& the_case) {
  std::vector<Edit> edits;
  for (size_t input = 0; input < the_case.sources.size(); ++input) {
    const std::optional<Tensor>& data = the_case.sources[input].data;
    if (!data || data->numel() == 0) continue;
    const ElementFormat& format = the_case.graph.value(the_case.graph.inputs()[input]).desc.format();
    if (!format.encodes()) continue;
    const int64_t count = data->numel();
    for (int64_t pieces = 1; pieces <= kMostPieces && pieces < 2 * count; pieces *= 4) {
      const int64_t length = round_up(ceil_div(count, pieces), format.block_elements);
      for (int64_t begin = 0; begin < count; begin += length) {
        const int64_t end = std::min(begin + length, count);
        edits.push_back(format.is_block() ? blocks_of_ones(input, begin, end)
                                          : mapping(input, begin, end, [](double) { return 1.0; }));
      }
    }
    if (!format.is_block())
      edits.push_back(mapping(input, 0, count, [](double value) { return std::round(value); }));
  }
  return edits;
}

}  // namespace opgate::shrinking
