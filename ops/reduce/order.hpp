#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

#include "ops/graph/reference.hpp"

namespace opgate::reduce {

/// An unsigned key that sorts as the tensor's elements do, like the one in key.glsl: NaN is the largest, and
/// the two zeros are equal. A float whose magnitude is below `zero_below` counts as zero.
inline uint64_t order_key(const Tensor& tensor, int64_t index, double zero_below = 0) {
  constexpr uint64_t kTopBit = uint64_t{1} << 63;
  if (!is_float(tensor.dtype())) {
    return static_cast<uint64_t>(tensor.integer(index)) ^ (is_signed_integer(tensor.dtype()) ? kTopBit : 0);
  }
  const double value = tensor.real(index);
  if (std::isnan(value)) return ~uint64_t{0};
  const uint64_t size = std::abs(value) < zero_below ? 0 : std::bit_cast<uint64_t>(std::abs(value));
  return value < 0 ? kTopBit - size : kTopBit + size;
}

/// The magnitude below which a kernel may flush an element of the first input to zero.
template <class R>
double flush_limit(const Evaluation<R>& e) {
  return static_cast<double>(opgate::flush_limit(e.math, e.in[0].dtype()));
}

template <class R>
bool may_flush(Ball<R> x, double limit) {
  return x.value != 0 && std::abs(x.value) < limit;
}

/// Whether a kernel may see a different value for some element of the first input, because it is rounded or
/// flushed.
template <class R>
bool any_uncertain(const Evaluation<R>& e) {
  const double limit = flush_limit(e);
  return !e.in[0].radii().empty() ||
         std::ranges::any_of(e.in[0].values(), [&](R value) { return may_flush<R>({value}, limit); });
}

/// Expects element `index` of the first input, which may have any dtype, at index `place` of the first
/// output.
template <class R>
void expect_element(Evaluation<R>& e, int64_t place, int64_t index) {
  if (is_float(e.in[0].dtype())) {
    e.out[0].set(place, e.in[0][index]);
  } else {
    e.out[0].set_integer(place, e.in[0].integer(index));
  }
}

}  // namespace opgate::reduce
