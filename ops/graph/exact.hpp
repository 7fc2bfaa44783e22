#pragma once

#include <array>
#include <cstdint>

#include "ops/graph/op.hpp"

namespace opgate {

/// Generates factors for dot products of `length` terms, such that no order of summation rounds. This holds
/// for every row of `left` with every row of `right`. Each result is small enough that a lost term changes
/// it, even after rounding to the output dtype. An op's exact fill places these factors along the dims that
/// the op sums over.
///
/// Nearly every term in the first half of a sum has a partner of the opposite sign, at a scrambled position
/// in the second half. So the terms of one loop or one lane of a kernel do not cancel among themselves. The
/// magnitudes add up to at most three quarters of what the accumulator holds exactly, which leaves room for a
/// small bias.
class ExactFactors {
 public:
  /// `left` and `right` are the dtypes of the two factors. For a plain sum, use `terms`. `spare_bits` of the
  /// accumulator are left unused, for a scale that a kernel may apply to each term.
  ExactFactors(ExactKind kind, int64_t length, DType left, DType right, Random random, int spare_bits = 0);

  /// Factors whose `right` is always 1, so that the rows of `left` are themselves the terms.
  static ExactFactors terms(ExactKind kind, int64_t length, DType dtype, Random random);

  /// False if this kind of fill is impossible, because the sum is too short or a dtype is not a float.
  /// `small` is possible for every length and dtype.
  bool suits() const;

  double left(int64_t row, int64_t k) const;
  double right(int64_t row, int64_t k) const;

 private:
  enum Side : uint8_t { left_side, right_side };

  /// The pair that a term belongs to.
  struct Place {
    int64_t pair = 0;      ///< Equals `pairs_` for the middle term of an odd length.
    bool partner = false;  ///< True for the term in the second half of the sum.
  };

  Place place_of(int64_t k) const;
  uint64_t draw(Side side, int64_t row, int64_t counter) const;
  double factor(Side side, int64_t row, int64_t k) const;
  double small_factor(Side side, int64_t row, Place place) const;
  double large_factor(Side side, int64_t row, Place place) const;
  double mantissa_factor(Side side, int64_t row, Place place) const;

  ExactKind kind_;
  int64_t length_;
  std::array<DType, 2> dtypes_;
  Random random_;
  bool unit_right_ = false;

  int64_t pairs_;
  /// Multipliers that scramble the positions in each half. They are coprime to `pairs_`.
  std::array<int64_t, 2> steps_;
  int budget_bits_;  ///< The large terms' magnitudes sum to less than 2^budget_bits_.
  int64_t large_pairs_ = 0;
  int64_t small_budget_;  ///< The limit on the sum of the small terms' magnitudes.
};

}  // namespace opgate
