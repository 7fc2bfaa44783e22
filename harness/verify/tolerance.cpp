#include "harness/verify/tolerance.hpp"

#include <algorithm>
#include <cmath>

#include "ops/tensor/float_format.hpp"

namespace opgate {
namespace {

/// The finite number that lies `steps` above a finite one, or the largest.
double step_up(DType dtype, double value, uint64_t steps) {
  const uint64_t size = encode_float(dtype, std::abs(value));
  const uint64_t top = encode_float(dtype, float_format(dtype).max);
  steps = std::min(steps, ulp_distance(dtype, value, float_format(dtype).max));
  if (value >= 0) return decode_float(dtype, std::min(size + steps, top));
  return steps <= size ? -decode_float(dtype, size - steps) : decode_float(dtype, steps - size);
}

WideFloat slack(const Tolerance& tolerance, WideFloat want) {
  if (tolerance.kind == Tolerance::Kind::ulp) return static_cast<WideFloat>(tolerance.ulp);
  return tolerance.kind == Tolerance::Kind::close ? tolerance.atol + tolerance.rtol * std::abs(want) : 0;
}

Interval float_interval(DType dtype, double want, const Tolerance& tolerance) {
  if (!std::isfinite(want) || tolerance.kind == Tolerance::Kind::exact) return {want, want, want};
  if (tolerance.kind == Tolerance::Kind::ulp) {
    return {want, -step_up(dtype, -want, tolerance.ulp), step_up(dtype, want, tolerance.ulp)};
  }
  const WideFloat allowed = slack(tolerance, want);
  return {want, round_to(dtype, want - allowed, Rounding::up),
          round_to(dtype, want + allowed, Rounding::down)};
}

WideFloat wide_integer(const Tensor& tensor, int64_t index) {
  return tensor.dtype() == DType::u64 ? static_cast<WideFloat>(tensor.bits(index))
                                      : static_cast<WideFloat>(tensor.integer(index));
}

}  // namespace

Expected within_tolerance(const Tensor& want, const Tolerance& tolerance, size_t output) {
  Expected expected(want.dtype(), want.shape());
  for (int64_t index = 0; index < want.numel(); ++index) {
    if (is_float(want.dtype())) {
      expected.set_interval(index, float_interval(want.dtype(), want.real(index), tolerance));
    } else {
      expected.set_integer(index, want.integer(index));
    }
  }
  if (is_integer(want.dtype()) && tolerance.kind != Tolerance::Kind::exact) {
    expected.judge_by([want, tolerance, output](std::span<const Tensor> got, int64_t index) {
      const WideFloat value = wide_integer(want, index);
      return std::abs(wide_integer(got[output], index) - value) <= slack(tolerance, value);
    });
  }
  return expected;
}

Expected within_tolerance(const Expected& reference, const Tolerance& tolerance, size_t output) {
  Expected expected = within_tolerance(reference.rounded(), tolerance, output);
  for (int64_t index = 0; index < reference.numel(); ++index) {
    if (reference.is_unconstrained(index)) expected.set_unconstrained(index);
  }
  if (reference.predicate()) expected.judge_by(reference.predicate());
  return expected;
}

}  // namespace opgate
