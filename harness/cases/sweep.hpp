#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "support/json/reader.hpp"

namespace opgate::cases {

inline constexpr size_t kMaxSweepPoints = 1'000'000;

/// The product of a case's axes. Its points are numbered with the last axis fastest.
class Sweep {
 public:
  /// A sweep with no axis, which has one point.
  Sweep() = default;
  explicit Sweep(const JsonReader& axes);

  size_t size() const { return size_; }

  /// "/dtype=f16/rows=17"
  std::string id_suffix(size_t point) const;

  /// The name of an axis that is named after a key, such as "dtype", but that the case never refers to. The
  /// ids would then claim values that no case has. Empty if there is none. Other unused axes are allowed:
  /// they give cases that differ only in their random data.
  std::string forgotten_axis(const Json& the_case) const;

  /// The value with each "$axis" and "$axis.key" replaced. A reference to an unknown axis or key is left as
  /// it is.
  Json substitute(const Json& value, size_t point) const;
  /// Like `substitute`, but throws Error, with the position, for a reference to an unknown axis or key.
  Json expand(const JsonReader& value, size_t point) const;

 private:
  struct Axis {
    std::string name;
    std::vector<std::string> labels;
    std::vector<Json> values;
    size_t period = 1;  ///< The number of points between one of its values and the next.

    size_t index(size_t point) const { return point / period % values.size(); }
  };
  class Expansion;

  std::vector<Axis> axes_;
  size_t size_ = 1;
};

}  // namespace opgate::cases
