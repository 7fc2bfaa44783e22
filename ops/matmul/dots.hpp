#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "ops/graph/reference.hpp"
#include "ops/matmul/product.hpp"
#include "ops/numerics/sum.hpp"
#include "ops/tensor/wide_float.hpp"

namespace opgate::matmul {

/// OpenBLAS starts a thread for each core as it is loaded, and each spins for a tenth of a second. The
/// references never use them. A program may call this first, before it has threads of its own.
void stop_blas_threads();

/// `out += left * transpose(right)`, for row-major matrices whose rows have `length` elements.
void add_dots(std::span<const double> left, std::span<const double> right, int64_t length,
              std::span<double> out);
void add_dots(std::span<const WideFloat> left, std::span<const WideFloat> right, int64_t length,
              std::span<WideFloat> out);

/// An element that a kernel may build from parts, such as `scale * code - minimum`. The kernel may multiply
/// and sum each part on its own, so the parts decide how much it rounds.
template <class R>
struct Parts {
  Ball<R> number;
  R size = 0;             ///< The sum of the parts' magnitudes.
  int quantum = INT_MAX;  ///< Every part is a multiple of 2^quantum.
};

/// Gives the parts of the element at a row-major index.
template <class R>
using PartsReader = std::function<Parts<R>(int64_t index)>;

/// One factor of many dot products, gathered into dense rows. An element that is NaN, infinite or
/// unconstrained is stored as zero, and its row is marked as irregular.
template <class R>
struct Rows {
  Rows(const Arithmetic<R>& math, const Input<R>& source, const Slab& place);
  Rows(const Arithmetic<R>& math, const PartsReader<R>& read, const Slab& place);

  /// The element's original value, even if it is stored as zero. Not for rows that were made from parts.
  Ball<R> at(int64_t row, int64_t k) const { return (*input)[slab.index(row, k)]; }

  const Input<R>* input = nullptr;
  Slab slab;
  UnsetVector<R> values;
  UnsetVector<R> sizes;  ///< The magnitudes of the values, or of their parts.
  /// The error bound of each value. For a subnormal value it is the whole value. Empty when every radius is
  /// zero.
  std::vector<R> radii;
  std::vector<int> quanta;        ///< The quantum of each row, as defined in `Terms`.
  std::vector<int64_t> nonzeros;  ///< How many elements of each row may differ from zero.
  std::vector<uint8_t> irregular;
  std::vector<uint8_t> has_nan;

 private:
  explicit Rows(const Slab& place);
  /// A faster `gather`, which returns false unless every element is exact, and is zero or a normal number.
  bool gather_exact(const Arithmetic<R>& math);
  template <class Read>
  void gather(const Arithmetic<R>& math, const Read& read);
};

/// The dot products of every row of `left` with every row of `right`, which must outlive it.
template <class R>
class Dots {
 public:
  Dots(const Rows<R>& left, const Rows<R>& right);

  /// Whether all the factors are finite and constrained.
  bool is_regular(int64_t i, int64_t j) const { return (left_->irregular[i] | right_->irregular[j]) == 0; }

  /// Use this if the product is regular.
  Terms<R> terms(int64_t i, int64_t j) const {
    const int64_t at = i * right_->slab.rows + j;
    const R radius = radii_.empty() ? 0 : radii_[at];
    if (magnitudes_[at] == 0) return {0, 0, radius, radius == 0 ? 0 : left_->slab.length};
    return {totals_[at], magnitudes_[at], radius, left_->slab.length, left_->quanta[i] + right_->quanta[j]};
  }

  /// Whether every product is regular, and its factors are exact.
  bool all_exact() const;
  /// The bounds of row i's products, if `all_exact` and if they suit `bound_short_sum`.
  void bound_row(const FloatFormat& format, int64_t i, std::span<Ball<R>> row) const;

  /// At most this many terms differ from zero.
  int64_t nonzero_terms(int64_t i, int64_t j) const {
    return std::min(left_->nonzeros[i], right_->nonzeros[j]);
  }

  /// Use this if the product is not regular. The result is NaN, infinite or unconstrained.
  Ball<R> irregular(const Arithmetic<R>& math, int64_t i, int64_t j) const;

 private:
  const Rows<R>* left_;
  const Rows<R>* right_;
  std::vector<R> totals_;
  std::vector<R> magnitudes_;
  std::vector<R> radii_;
};

extern template struct Rows<double>;
extern template struct Rows<WideFloat>;
extern template class Dots<double>;
extern template class Dots<WideFloat>;

}  // namespace opgate::matmul
