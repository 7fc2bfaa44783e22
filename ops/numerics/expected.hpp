#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <vector>

#include "ops/numerics/ball.hpp"
#include "ops/tensor/float_format.hpp"
#include "ops/tensor/tensor.hpp"
#include "ops/tensor/zeroed.hpp"

namespace opgate {

/// The values that pass for a float element: NaN if `want` is NaN, and otherwise anything from `lower` to
/// `upper`. Both ends are numbers of the output's dtype.
struct Interval {
  double want = 0;  ///< The true value, not yet rounded to the dtype.
  double lower = 0;
  double upper = 0;

  bool admits(double got) const { return want != want ? got != got : got >= lower && got <= upper; }
};

/// The integers from `lowest` to `highest`, both included.
struct IntegerRange {
  int64_t lowest = 0;
  int64_t highest = 0;
};

/// The results that pass for each element of one output, by row-major index.
class Expected {
 public:
  /// Judges an element for which several answers are right, as with ties. It is given all the outputs.
  using Predicate = std::function<bool(std::span<const Tensor> outputs, int64_t index)>;

  /// Every element starts as exactly zero.
  Expected(DType dtype, Shape shape);

  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  int64_t numel() const { return static_cast<int64_t>(unconstrained_.size()); }

  /// For a float dtype. The ends of the ball are rounded outward. Several threads may set different elements
  /// at the same time.
  template <class R>
  void set(int64_t index, Ball<R> number) {
    unconstrained_[static_cast<size_t>(index)] = number.is_unconstrained() ? 1 : 0;
    set_interval(index, rounded_outward(number));
  }
  /// `set` for the elements `first`, `first + step` and so on. It is several times faster if `step` is 1.
  template <class R>
  void set_run(int64_t first, std::span<const Ball<R>> numbers, int64_t step = 1);
  void set_interval(int64_t index, Interval interval) {
    const auto at = static_cast<size_t>(index);
    wants_[at] = interval.want;
    lowers_[at] = interval.lower;
    uppers_[at] = interval.upper;
  }
  /// For an integer or bool dtype. The value is wrapped to it.
  void set_integer(int64_t index, int64_t value);
  /// Lets any value pass, because the op is undefined there or the kernel promises nothing.
  void set_unconstrained(int64_t index) { unconstrained_[static_cast<size_t>(index)] = 1; }

  /// Adds another result that passes, such as the result for flushed inputs. Call it after `set`, and from
  /// one thread only.
  template <class R>
  void allow(int64_t index, Ball<R> number);
  void allow_interval(int64_t index, Interval interval) { other_intervals_.emplace(index, interval); }
  void allow_integer(int64_t index, int64_t value);
  /// The dtype must hold both ends.
  void allow_integers(int64_t index, IntegerRange range);

  /// Lets zero pass wherever a number of smaller magnitude than `limit` passes.
  void allow_flush_below(double limit) { flushed_below_ = std::max(flushed_below_, limit); }

  /// Makes the predicate judge every element. The values that were set remain as one example of a right
  /// answer. The predicate must own the data that it reads.
  void judge_by(Predicate predicate) { predicate_ = std::move(predicate); }
  /// For an output in a block format: the blocks of one right answer. The intervals of such an output hold
  /// every value that passes, even if it has a predicate.
  void set_blocks(Bytes blocks) { blocks_ = std::move(blocks); }
  std::span<const std::byte> blocks() const { return blocks_; }

  int64_t count_unconstrained() const;
  bool is_unconstrained(int64_t index) const { return unconstrained_[static_cast<size_t>(index)] != 0; }
  Interval interval(int64_t index) const {
    const auto at = static_cast<size_t>(index);
    return {wants_[at], lowers_[at], uppers_[at]};
  }
  int64_t integer(int64_t index) const { return integers_[static_cast<size_t>(index)]; }
  const Predicate& predicate() const { return predicate_; }
  /// The results that `allow` and `allow_integer` added for an element, and the ends of its ranges.
  std::vector<Interval> other_intervals(int64_t index) const;
  std::vector<int64_t> other_integers(int64_t index) const;
  /// The least and the greatest integer that pass. For an unconstrained element they are the dtype's limits.
  IntegerRange integer_range(int64_t index) const;

  /// Whether a value passes. These do not call the predicate.
  bool admits(int64_t index, double got) const;
  bool admits_integer(int64_t index, int64_t got) const;

  /// The true values, rounded to the dtype.
  Tensor rounded() const;

 private:
  template <class R>
  Interval rounded_outward(Ball<R> number) const {
    const auto want = static_cast<double>(number.value);
    if (!std::isfinite(number.value)) return {want, want, want};
    return {want, round_to(dtype_, number.lower(), Rounding::down),
            round_to(dtype_, number.upper(), Rounding::up)};
  }

  /// Returns false, and leaves wrong values, unless both ends of every ball are zero or normal numbers.
  bool set_normal_run(int64_t first, std::span<const Ball<double>> numbers);

  DType dtype_;
  Shape shape_;
  ZeroedVector<uint8_t> unconstrained_;
  // The members of the intervals have an array each, so that loops over them can be vectorised.
  ZeroedVector<double> wants_;
  ZeroedVector<double> lowers_;
  ZeroedVector<double> uppers_;
  ZeroedVector<int64_t> integers_;
  std::multimap<int64_t, Interval> other_intervals_;
  std::multimap<int64_t, IntegerRange> other_integers_;
  Predicate predicate_;
  Bytes blocks_;
  double flushed_below_ = 0;
};

}  // namespace opgate
