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

/// One cooperative matrix multiply-add takes at least this many terms.
constexpr int64_t kTermsPerMatrixStep = 8;
/// Allows for the multiply-adds on the zeros that pad a tile, and for an error of one ULP in each product.
constexpr int64_t kExtraMatrixSteps = 16;

/// The error of `count` roundings of numbers up to `size`.
template <class R>
R repeated_rounding(const Arithmetic<R>& arithmetic, int64_t count, R size) {
  const auto roundings = static_cast<R>(count);
  if (is_short_sum(arithmetic, count)) return few_roundings(arithmetic.format(), roundings, size);
  return std::expm1(roundings * arithmetic.epsilon()) * size + roundings * arithmetic.tiny();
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
  const bool exact = is_exact_sum(arithmetic.format(), terms);
  return sum_with_error(arithmetic.format(), terms, rounding_error(arithmetic, terms, exact));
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
