// Edits that simplify a case's data, so that the values which cause the failure stand out.
#include <algorithm>
#include <cmath>

#include "harness/verify/shrink/draft.hpp"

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

}  // namespace

std::vector<Edit> value_edits(const Case& the_case) {
  std::vector<Edit> edits;
  for (size_t input = 0; input < the_case.sources.size(); ++input) {
    const std::optional<Tensor>& data = the_case.sources[input].data;
    if (!data || data->numel() == 0) continue;
    const int64_t count = data->numel();
    for (int64_t pieces = 1; pieces <= kMostPieces && pieces < 2 * count; pieces *= 4) {
      const int64_t length = ceil_div(count, pieces);
      for (int64_t begin = 0; begin < count; begin += length) {
        edits.push_back(mapping(input, begin, std::min(begin + length, count), [](double) { return 1.0; }));
      }
    }
    edits.push_back(mapping(input, 0, count, [](double value) { return std::round(value); }));
  }
  return edits;
}

}  // namespace opgate::shrinking
