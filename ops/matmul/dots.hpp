#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "ops/graph/reference.hpp"
#include "ops/matmul/product.hpp"
#include "ops/numerics/sum.hpp"
#include "ops/tensor/wide_float.hpp"

namespace opgate::matmul {

/// `out += left * transpose(right)`, for row-major matrices whose rows have `length` elements.
void add_dots(std::span<const double> left, std::span<const double> right, int64_t length,
              std::span<double> out);
void add_dots(std::span<const WideFloat> left, std::span<const WideFloat> right, int64_t length,
              std::span<WideFloat> out);

/// One factor of many dot products, gathered into dense rows. An element that is NaN, infinite or
/// unconstrained is stored as zero, and its row is marked as irregular.
template <class R>
struct Rows {
  Rows(const Arithmetic<R>& math, const Input<R>& source, const Slab& place);

  /// The element's original value, even if it is stored as zero.
  Ball<R> at(int64_t row, int64_t k) const { return (*input)[slab.index(row, k)]; }

  const Input<R>* input;
  Slab slab;
  std::vector<R> values;
  std::vector<R> sizes;  ///< The values' magnitudes.
  /// The error bound of each value. For a subnormal value it is the whole value. Empty when every radius is
  /// zero.
  std::vector<R> radii;
  std::vector<int> quanta;  ///< The quantum of each row, as defined in `Terms`.
  std::vector<uint8_t> irregular;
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
