#pragma once

#include <set>
#include <string>
#include <vector>

#include "harness/verify/diagnose/failure.hpp"

namespace opgate::diagnosis {

/// One dim of a shape, or the whole shape flattened into one dim.
struct Axis {
  int64_t size = 1;
  int64_t stride = 1;
  std::string noun;  ///< "columns", "along dim 1"

  int64_t coordinate(int64_t index) const { return index / stride % size; }
};

/// The axes from the last dim to the first, and then the flattened tensor. Axes of one element are left out,
/// and so is the flattened tensor if it equals the only other axis.
std::vector<Axis> axes_of(const Shape& shape);

/// The part of an input from `start` to `end` along an axis.
struct Slice {
  size_t input = 0;
  Axis axis;
  int64_t start = 0;
  int64_t end = 0;
};

/// One slice for each axis of each input that holds values or flags. Each covers its whole axis.
std::vector<Slice> input_axes(const Failure& failure);

/// The inputs, with the slice set to values that change the result of any op. They are high if `sign` is
/// positive, low if it is negative, and zeros if it is 0.
Variation disturbed(const Failure& failure, const Slice& slice, double sign);

/// The sizes of the inputs' dims; none if an input is empty.
std::set<int64_t> input_sizes(const Failure& failure);

/// Changes every dim of size `from` to size `to`, in the attributes too. It assumes that equal sizes must
/// stay equal.
Variation resized(const Failure& failure, int64_t from, int64_t to);

}  // namespace opgate::diagnosis
