#pragma once

#include <cmath>
#include <cstdint>

#include "ops/numerics/sum.hpp"
#include "ops/rows/read_row.hpp"

namespace opgate::reduce {

/// The bound of a mean, of elements or of their squares. docs/bounds/reduce.md derives it.
template <class R>
class Mean {
 public:
  explicit Mean(const Arithmetic<R>& math) : math_(&math), sum_(math) {}

  void add(Ball<R> x) {
    sum_.add(x);
    note(x.magnitude());
  }

  void add_square(Ball<R> x) {
    sum_.add_product(x, x);
    note(x.magnitude() * x.magnitude());
  }

  Ball<R> result() const {
    const Ball<R> sum = sum_.result();
    const auto count = static_cast<R>(count_);
    const R value = sum.value / count;
    if (sum.is_unconstrained()) return Ball<R>::unconstrained(value);
    if (!std::isfinite(value) || nonzero_ == 0) return {value};
    Ball<R> mean{value, sum.radius / count};
    if (math_->strict()) return math_->rounded(mean, kDivisionUlps);

    // A `vulkan` kernel may scale the terms, or its lanes' sums, before it adds them. The scaled values may
    // be flushed. Unless the count is a power of two, they also round, even where the plain sum is exact.
    if (!math_->divides_exactly(count_)) {
      const R steps = (sum.radius == 0 ? nonzero_ : 0) + kDivisionUlps;
      mean.radius += growth(*math_, steps) * magnitude_ / count;
    }
    mean.radius += 2 * nonzero_ * math_->tiny();
    return math_->rounded(mean, kDivisionUlps);
  }

 private:
  /// The kernel may round the count, take its reciprocal and multiply: 1 + 2.5 + 1.
  static constexpr R kDivisionUlps = 4.5;

  void note(R size) {
    ++count_;
    magnitude_ += size;
    nonzero_ += size != 0 ? 1 : 0;
  }

  const Arithmetic<R>* math_;
  Sum<R> sum_;
  uint64_t count_ = 0;
  R nonzero_ = 0;
  R magnitude_ = 0;
};

}  // namespace opgate::reduce
