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
  /// One point, and no axis.
  Sweep() = default;
  explicit Sweep(const JsonReader& axes);

  size_t size() const { return size_; }

  /// "/dtype=f16/rows=17"
  std::string id_suffix(size_t point) const;

  /// The value with each "$axis" and "$axis.key" replaced. One that names nothing is left as it is.
  Json substitute(const Json& value, size_t point) const;
  /// As `substitute`, but one that names nothing is an Error at its place.
  Json expand(const JsonReader& value, size_t point) const;

 private:
  struct Axis {
    std::string name;
    std::vector<std::string> labels;
    std::vector<Json> values;
    size_t period = 1;  ///< The points from one of its values to the next.

    size_t index(size_t point) const { return point / period % values.size(); }
  };
  class Expansion;

  std::vector<Axis> axes_;
  size_t size_ = 1;
};

}  // namespace opgate::cases
