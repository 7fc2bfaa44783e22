#pragma once

#include <array>
#include <cstdint>

#include "ops/graph/op.hpp"

namespace opgate {

/// Factors for dot products of `length` terms that no order of summation rounds: every row of `left`
/// with every row of `right`. A result is small enough for its output dtype to show a lost term.
/// The ops' exact fills lay these out along their own contracted dims.
///
/// Nearly every term in the first half of a sum has a partner of the opposite sign at a scrambled place in
/// the second half, so no run or lane of a kernel cancels within itself. The magnitudes take at most three
/// quarters of what the accumulator holds exactly, which leaves room for a small bias.
class ExactFactors {
 public:
  /// The dtypes are those that hold the two factors. For a plain sum, use `terms`. `spare_bits` of
  /// the accumulator are left for a scale that a kernel may apply to each term.
  ExactFactors(ExactKind kind, int64_t length, DType left, DType right, Random random, int spare_bits = 0);

  /// Factors whose `right` is always 1, so that the rows of `left` are themselves the terms.
  static ExactFactors terms(ExactKind kind, int64_t length, DType dtype, Random random);

  /// False where the kind means nothing: too short a sum, or a dtype that is not a float. `small` suits
  /// every length and dtype.
  bool suits() const;

  double left(int64_t row, int64_t k) const;
  double right(int64_t row, int64_t k) const;

 private:
  enum Side : uint8_t { left_side, right_side };

  /// Where a term stands among the pairs.
  struct Place {
    int64_t pair = 0;      ///< `pairs_` for the middle term of an odd length.
    bool partner = false;  ///< It is the one in the second half.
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
  std::array<int64_t, 2> steps_;  ///< Coprime to `pairs_`: each scrambles the places of one half.
  int budget_bits_;               ///< The large terms' magnitudes sum to less than two to this power.
  int64_t large_pairs_ = 0;
  int64_t small_budget_;  ///< What the small terms' magnitudes may sum to.
};

}  // namespace opgate
