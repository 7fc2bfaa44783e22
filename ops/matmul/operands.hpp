#pragma once

#include <cstddef>
#include <optional>

#include "ops/graph/reference.hpp"
#include "ops/matmul/dots.hpp"

namespace opgate::matmul {

/// The inputs that a reference multiplies and adds.
template <class R>
struct Operands {
  size_t a = 0;
  size_t b = 1;
  std::optional<size_t> c;
  /// Both are set if either factor is quantised. They are then read in place of the inputs `a` and `b`.
  PartsReader<R> a_parts;
  PartsReader<R> b_parts;
};

/// The two factors of a product. The result refers to `e`.
template <class R>
Operands<R> operands_of(const Evaluation<R>& e, size_t a, size_t b);

/// A plain float that multiplies quantised numbers. It is unconstrained if it is so large that its sum with
/// their codes, before their scale is applied, may overflow.
template <class R>
Parts<R> plain_parts(Ball<R> number);

/// `scale * code - minimum`, where `codes` is the sum of the magnitudes of a code's parts. The value's radius
/// grows by what a kernel loses if it decodes the number, step by step, in one of the float dtypes among
/// `roundings`.
template <class R>
Parts<R> quantised_parts(Ball<R> value, R scale, R code, R codes, R minimum,
                         std::span<const Narrowing> roundings);

}  // namespace opgate::matmul
