// Edits that make tensors smaller. They work for any op: equal sizes are changed together, and shape
// inference rejects the edits that do not fit.
#include <algorithm>
#include <bit>
#include <functional>
#include <set>

#include "harness/verify/shrink/draft.hpp"

namespace opgate::shrinking {
namespace {

/// The sizes to try, the smallest first. Some keep the remainder after whole tiles, because many bugs need a
/// partial tile.
std::set<int64_t> smaller_sizes(int64_t size) {
  const auto power = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(size - 1)));
  std::set<int64_t> sizes{1,     2,         3,       5, size / 8, size / 2, ceil_div(size, 2), size * 3 / 4,
                          power, power + 1, size - 1};
  for (const int64_t tile : {4, 16, 64, 256}) sizes.insert(tile + size % tile);
  std::erase_if(sizes, [size](int64_t other) { return other < 1 || other >= size; });
  return sizes;
}

void replace_in_attrs(Draft& draft, int64_t from, int64_t to) {
  for (NodeSpec& node : draft.nodes) {
    for (auto [key, value] : std::vector(node.attrs.entries())) {
      if (auto* list = std::get_if<std::vector<int64_t>>(&value)) std::ranges::replace(*list, from, to);
      node.attrs.set(key, value == AttrValue{from} ? AttrValue{to} : value);
    }
  }
}

/// One dim of one input.
struct Place {
  size_t input = 0;
  size_t dim = 0;
};

class ShapeEdits {
 public:
  explicit ShapeEdits(const Case& the_case) : graph_(the_case.graph) {
    has_data_ =
        std::ranges::any_of(the_case.sources, [](const Source& source) { return source.data.has_value(); });
    for (size_t input = 0; input < graph_.inputs().size(); ++input) {
      const Shape& shape = graph_.value(graph_.inputs()[input]).desc.shape;
      rank_ = std::max(rank_, shape.size());
      for (size_t dim = 0; dim < shape.size(); ++dim) {
        if (shape[dim] > 1) places_[shape[dim]].push_back({input, dim});
      }
    }
  }

  std::vector<Edit> list() && {
    for (const auto& [size, places] : places_) {
      const int64_t block = block_size(places);
      for (const int64_t blocks : smaller_sizes(size / block)) {
        add_resize(places, size, blocks * block, true);
        add_resize(places, size, blocks * block, false);
      }
    }
    if (rank_ > 1) add_rank_edit();
    // Equal sizes do not always depend on each other: in a square matrix product they form pairs.
    for (const auto& [size, places] : places_) {
      for (size_t first = 0; places.size() > 1 && first < places.size(); ++first) {
        for (size_t second = first; second < places.size(); ++second) {
          for (const int64_t to : std::set{int64_t{1}, size / 2})
            add_resize({places[first], places[second]}, size, to, false);
        }
      }
    }
    return std::move(edits_);
  }

 private:
  /// These dims must stay a multiple of this, so that no block is split.
  int64_t block_size(const std::vector<Place>& places) const {
    int64_t block = 1;
    for (const Place& place : places) {
      const TensorDesc& desc = graph_.value(graph_.inputs()[place.input]).desc;
      if (place.dim + 1 != desc.shape.size()) continue;
      for (const Value& value : graph_.values()) {
        const bool is_tied = &value.desc == &desc ||
                             (value.kind == Value::Kind::computed && value.desc.size(-1) == desc.size(-1));
        if (is_tied) block = std::max(block, value.desc.format().block_elements);
      }
    }
    return block;
  }

  void add(const Edit& edit) {
    edits_.push_back(edit);
    if (!has_data_) return;
    edits_.emplace_back([edit](Draft& draft) {
      edit(draft);
      draft.keeps_end = true;
    });
  }

  void add_resize(const std::vector<Place>& places, int64_t from, int64_t to, bool in_attrs) {
    add([=](Draft& draft) {
      for (const Place& place : places) draft.inputs[place.input].shape[place.dim] = to;
      if (in_attrs) replace_in_attrs(draft, from, to);
    });
  }

  void add_rank_edit() {
    add([rank = rank_](Draft& draft) {
      for (TensorDesc& input : draft.inputs) {
        if (input.shape.size() == rank) input.shape.erase(input.shape.begin());
      }
    });
  }

  const Graph& graph_;
  bool has_data_ = false;
  size_t rank_ = 0;
  std::map<int64_t, std::vector<Place>, std::greater<>> places_;  ///< By size.
  std::vector<Edit> edits_;
};

}  // namespace

std::vector<Edit> shape_edits(const Case& the_case) { return ShapeEdits(the_case).list(); }

}  // namespace opgate::shrinking
