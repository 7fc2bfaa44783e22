#pragma once

#include <bitset>
#include <span>
#include <vector>

#include "ops/tensor/block_scheme.hpp"

namespace opgate {

/// The numbers from `lower` to `upper`.
struct Bounds {
  double lower = 0;
  double upper = 0;
};

/// What a kernel that quantises promises.
struct QuantiseSlack {
  double epsilon = 0x1p-23;        ///< One ULP of 1, in the dtype in which it computes.
  bool rounds_either_way = false;  ///< A conversion to a narrower float may give either neighbour.
  bool flushes_scales = false;     ///< A subnormal f16 may be stored as zero.
};

/// The blocks that are right for some values, each of which is known only within bounds.
///
/// A scale is right if the scheme's rule gives it, within the rounding of a few operations. A code is right
/// if it is a nearest one, with the same allowance. So both codes pass at a tie, and both signs of the scale
/// where the two extreme elements have equal magnitude.
class QuantiseRule {
 public:
  /// It keeps `scheme` and `values`, which has an entry for each element of a block.
  QuantiseRule(const BlockScheme& scheme, std::span<const Bounds> values, QuantiseSlack slack);

  /// False if a value is not finite, or if a scale would not fit its field. No block is wrong then.
  bool is_defined() const;

  /// Bounds on what each element of a right block decodes to.
  std::vector<Bounds> reach() const;

  /// The elements that make this block wrong. A wrong scale makes each of its elements wrong.
  std::bitset<kMaxBlockElements> wrong_elements(const std::byte* bytes) const;

 private:
  /// One way to choose a group's scale. The codes are the nearest to (value + minimum) / step.
  struct Choice {
    Bounds step;
    Bounds minimum;
    Bounds stored_scale;
    Bounds stored_minimum;
  };

  /// `got` is needed where the right scale depends on the codes. Without it, all right codes are assumed.
  std::vector<Choice> choices(int group, const Block* got) const;
  std::vector<Choice> extreme_choices(const Block* got) const;
  std::vector<Choice> rounded_scale_choices(int group) const;
  Bounds refitted(const Choice& choice, const Block* got) const;
  Bounds right_levels(const Choice& choice, int index) const;
  Bounds stored(Bounds value) const;
  bool has_right_sums(const Block& block, const std::byte* bytes) const;
  /// For `ScaleRule::search`: the most that the squares of a block's errors may add up to.
  double error_budget() const;

  const BlockScheme& scheme_;
  std::span<const Bounds> values_;
  QuantiseSlack slack_;
};

}  // namespace opgate
