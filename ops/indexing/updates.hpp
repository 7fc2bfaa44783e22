#pragma once

#include <cstdint>
#include <optional>

#include "ops/graph/op.hpp"
#include "ops/indexing/indices.hpp"
#include "ops/plan/plan.hpp"
#include "ops/tensor/view.hpp"

namespace opgate::indexing {

/// How the values that reach one element are combined. combine.comp has the same numbers.
enum class Combine : uint8_t { sum, prod, mean, amax, amin, replace };

/// What an op that writes at indices does: its output is its first input, with some elements updated.
struct Updates {
  Indices indices;
  /// The input that holds the new values. Without one, every new value is the attribute `value`.
  std::optional<size_t> source;
  Combine combine = Combine::replace;
  bool includes_self = true;  ///< The old value is combined too.

  /// Three views of the same sizes, with one element for each update. An update takes its value from
  /// `values`, and goes to `target`, moved by the offset that it finds at `offsets`.
  struct Views {
    View target;
    View offsets;
    View values;
    /// The leading dims make this many steps. The updates of one step go to different elements, and so do any
    /// two updates that differ in the other dims.
    int64_t steps = 1;

    /// Makes `count` dims, from `first` on, the leading dims.
    void step_along(int64_t first, int64_t count);
  };
  /// Makes the views from plain views of the updated tensor and of the source.
  Views (*views)(const Call&, View target, const View& source) = nullptr;
};

/// Sets the reference, the domains and the kernel of such an op.
void define_updates(Op& op, Updates (*updates)(const Call&));

Plan plan_updates(const Call& call, const Updates& updates);

}  // namespace opgate::indexing
