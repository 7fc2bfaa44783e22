#pragma once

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

/// What a float element may be: NaN if `want` is NaN, else anything from `lower` to `upper`, which are
/// numbers of the output's dtype.
struct Interval {
  double want = 0;  ///< The true value, not yet rounded to the dtype.
  double lower = 0;
  double upper = 0;

  bool admits(double got) const { return want != want ? got != got : got >= lower && got <= upper; }
};

/// What a reference expects of each element of one output, by row-major index.
class Expected {
 public:
  /// Decides an element where several answers are right, as with ties. It sees all the outputs.
  using Predicate = std::function<bool(std::span<const Tensor> outputs, int64_t index)>;

  /// Every element starts as exactly zero.
  Expected(DType dtype, Shape shape);

  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  int64_t numel() const { return static_cast<int64_t>(unconstrained_.size()); }

  /// For a float dtype: the ball, rounded outward. Threads may set different elements at once.
  template <class R>
  void set(int64_t index, Ball<R> number);
  void set_interval(int64_t index, Interval interval) { intervals_[static_cast<size_t>(index)] = interval; }
  /// For an integer or bool dtype. The value is wrapped to it.
  void set_integer(int64_t index, int64_t value);
  /// Any value passes: the op is undefined there, or nothing is promised.
  void set_unconstrained(int64_t index) { unconstrained_[static_cast<size_t>(index)] = 1; }

  /// One more result that passes, such as that for flushed inputs. Call after `set`, on one thread.
  template <class R>
  void allow(int64_t index, Ball<R> number);
  void allow_integer(int64_t index, int64_t value);

  /// Zero then passes wherever a subnormal number of the dtype does.
  void allow_flush() { flushed_below_ = float_format(dtype_).min_normal; }

  /// The predicate then judges in place of the values set, which stay as one right answer. It must own
  /// what it reads.
  void judge_by(Predicate predicate) { predicate_ = std::move(predicate); }

  bool is_unconstrained(int64_t index) const { return unconstrained_[static_cast<size_t>(index)] != 0; }
  const Interval& interval(int64_t index) const { return intervals_[static_cast<size_t>(index)]; }
  int64_t integer(int64_t index) const { return integers_[static_cast<size_t>(index)]; }
  const Predicate& predicate() const { return predicate_; }
  /// The further results that pass at an element.
  std::vector<Interval> other_intervals(int64_t index) const;
  std::vector<int64_t> other_integers(int64_t index) const;

  /// Whether a value passes, the predicate aside.
  bool admits(int64_t index, double got) const;
  bool admits_integer(int64_t index, int64_t got) const;

  /// The true values, rounded to the dtype.
  Tensor rounded() const;

 private:
  DType dtype_;
  Shape shape_;
  ZeroedVector<uint8_t> unconstrained_;
  ZeroedVector<Interval> intervals_;
  ZeroedVector<int64_t> integers_;
  std::multimap<int64_t, Interval> other_intervals_;
  std::multimap<int64_t, int64_t> other_integers_;
  Predicate predicate_;
  double flushed_below_ = 0;
};

}  // namespace opgate
