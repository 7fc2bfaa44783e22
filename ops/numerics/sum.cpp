#include "ops/numerics/sum.hpp"
#include "ops/tensor/shape.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace opgate {
namespace {

/// Adds a term whose radius already includes the errors of its factors.
template <class R>
void add_term(Terms<R>& terms, Ball<R> term) {
  terms.total += term.value;
  terms.radius += term.radius;
  // Adding an exact zero never rounds.
  if (!std::isfinite(term.value) || term.magnitude() == 0) return;
  terms.magnitude += std::abs(term.value);
  ++terms.count;
}

/// Avoids a call to ldexp for each sum.
template <class R>
R power_of_two(int exponent) {
  constexpr int kBias = 1023;
  if (exponent <= -kBias || exponent > kBias) return std::ldexp(R{1}, exponent);
  return std::bit_cast<double>(static_cast<uint64_t>(exponent + kBias) << 52);
}

/// One cooperative matrix multiply-add takes at least this many terms.
constexpr int64_t kTermsPerMatrixStep = 8;
/// Allows for the multiply-adds on the zeros that pad a tile, and for an error of one ULP in each product.
constexpr int64_t kExtraMatrixSteps = 16;

/// The error of `count` roundings of numbers up to `size`.
template <class R>
R repeated_rounding(const Arithmetic<R>& arithmetic, int64_t count, R size) {
  // (1 + epsilon)^count - 1, which is at most g + g^2 for g = count * epsilon up to 1.
  const R steps = static_cast<R>(count) * arithmetic.epsilon();
  const R growth = steps <= 1 ? steps * (1 + steps) : std::expm1(steps);
  return growth * size + static_cast<R>(count) * arithmetic.tiny();
}

/// `exact` says that every partial sum is representable. docs/bounds/matmul.md derives the error that
/// cooperative matrices may still have.
template <class R>
R rounding_error(const Arithmetic<R>& arithmetic, const Terms<R>& terms, bool exact) {
  const Precision& precision = arithmetic.precision();
  const R size = terms.magnitude + terms.radius;
  if (!precision.cooperative_matrices) return exact ? 0 : repeated_rounding(arithmetic, terms.count, size);
  if (!exact || !precision.assumes.matrix_precision || !std::isfinite(terms.total)) {
    return repeated_rounding(arithmetic, terms.count + kExtraMatrixSteps, size);
  }
  // No partial sum is larger than the sum of all the terms of one sign.
  const R largest_partial_sum = (size + std::abs(terms.total)) / 2;
  return repeated_rounding(arithmetic, ceil_div(terms.count, kTermsPerMatrixStep) + kExtraMatrixSteps,
                           largest_partial_sum);
}

}  // namespace

int lowest_bit(WideFloat value) {
  if (static_cast<double>(value) == value) return lowest_bit(static_cast<double>(value));
  int exponent = 0;
  const WideFloat fraction = std::frexp(value, &exponent);
  const auto head = static_cast<double>(fraction);
  return exponent + (head == fraction ? lowest_bit(head) : lowest_bit(fraction - head));
}

template <class R>
Ball<R> bound_sum(const Arithmetic<R>& arithmetic, const Terms<R>& terms) {
  const Ball<R> carried{terms.total, terms.radius};
  if (carried.is_unconstrained()) return Ball<R>::unconstrained(terms.total);
  if (std::isnan(terms.total) || terms.count == 0) return {terms.total};

  const FloatFormat& format = float_format(arithmetic.working());
  const R size = terms.magnitude + terms.radius;
  const bool exact = terms.radius == 0 && terms.quantum >= format.min_exponent &&
                     size <= power_of_two<R>(std::min(terms.quantum, format.max_exponent) + format.digits);
  const R rounding = rounding_error(arithmetic, terms, exact);
  if (size + rounding > arithmetic.max()) return Ball<R>::unconstrained(terms.total);
  return {terms.total, std::isinf(terms.total) ? 0 : terms.radius + rounding};
}

template <class R>
void Sum<R>::add(Ball<R> term) {
  add_term(terms_, arithmetic_->operand(term));
  if (term.value != 0 && std::isfinite(term.value)) {
    terms_.quantum = std::min(terms_.quantum, lowest_bit(term.value));
  }
}

template <class R>
void Sum<R>::add_product(Ball<R> a, Ball<R> b) {
  const R value = a.value * b.value;
  if (!std::isfinite(value) || a.is_unconstrained() || b.is_unconstrained()) {
    add_term(terms_, arithmetic_->mul(a, b));
    return;
  }
  a = arithmetic_->operand(a);
  b = arithmetic_->operand(b);
  add_term(terms_, {value, a.radius * b.magnitude() + b.radius * std::abs(a.value)});
  if (value != 0) terms_.quantum = std::min(terms_.quantum, lowest_bit(a.value) + lowest_bit(b.value));
}

template Ball<double> bound_sum(const Arithmetic<double>&, const Terms<double>&);
template Ball<WideFloat> bound_sum(const Arithmetic<WideFloat>&, const Terms<WideFloat>&);
template class Sum<double>;
template class Sum<WideFloat>;

}  // namespace opgate
