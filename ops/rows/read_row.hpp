#pragma once

#include <vector>

#include "ops/graph/reference.hpp"
#include "ops/rows/rows.hpp"

namespace opgate::reduce {

/// The arithmetic for a call whose `dtype` attribute may ask for f64.
template <class R>
Arithmetic<R> arithmetic_of(const Evaluation<R>& e) {
  if (!e.call.attrs.has("dtype") || e.call.attrs.dtype("dtype") != DType::f64) return e.math;
  return {e.math.precision().working_dtype(true), e.math.precision()};
}

/// A row of the first input, as floats. The op may convert the row first, to its `dtype` attribute or from
/// integers. A kernel may then round each element up or down, or keep it unrounded.
template <class R>
std::vector<Ball<R>> read_row(const Evaluation<R>& e, Indices indices) {
  std::vector<Ball<R>> row(indices.size());
  for (size_t k = 0; k < row.size(); ++k) row[k] = e.in[0][indices[k]];

  const DType given = e.in[0].dtype();
  const DType unasked = is_float(given) ? given : DType::f32;
  const DType wanted = e.call.attrs.has("dtype") ? e.call.attrs.dtype("dtype") : unasked;
  if (wanted == given) return row;
  for (Ball<R>& x : row) {
    if (!std::isfinite(x.value)) continue;
    x = Arithmetic<R>::hull(round_to(wanted, x.value), round_to(wanted, x.lower(), Rounding::down),
                            round_to(wanted, x.upper(), Rounding::up));
  }
  return row;
}

template <class R>
void set_row(Expected& output, Indices indices, const std::vector<Ball<R>>& row) {
  // A row's indices ascend.
  if (!row.empty() && indices.back() - indices.front() + 1 == std::ssize(row))
    return output.set_run<R>(indices.front(), row);
  for (size_t k = 0; k < row.size(); ++k) output.set(indices[k], row[k]);
}

/// The relative error after `steps` roundings, for a product or for a sum of terms with the same sign.
template <class R>
R growth(const Arithmetic<R>& math, R steps) {
  return std::expm1(steps * math.epsilon());
}

}  // namespace opgate::reduce
