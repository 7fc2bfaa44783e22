#pragma once

#include <array>
#include <cstdint>

#include "ops/graph/op.hpp"
#include "ops/plan/kernel.hpp"

// What the records, references and kernel of `rope` and `rope_with_tables` share.
namespace opgate::language {

constexpr size_t kPositions = 1;
constexpr size_t kFreqFactors = 2;
constexpr size_t kCosines = 1;
constexpr size_t kSines = 2;

/// Which elements of a head, the last dim, rotate together. The others are copied.
struct Pairing {
  int64_t first = 0;  ///< The first element that rotates.
  int64_t pairs = 0;
  bool adjacent = true;  ///< Otherwise the first half of the rotated elements pairs with the second.

  /// The call's attributes must be normalised.
  static Pairing of(const Call& call);

  std::array<int64_t, 2> elements(int64_t pair) const {
    if (adjacent) return {first + 2 * pair, first + 2 * pair + 1};
    return {first + pair, first + pairs + pair};
  }
};

/// How the pairs are divided among a token's four positions. rope.comp has the same numbers.
enum class Sections : uint8_t {
  none,         ///< A token has one position.
  consecutive,  ///< `mrope`
  interleaved,  ///< `imrope`
  restarting,   ///< `vision`: consecutive, and each section starts again at the highest frequency.
};

Sections sections_of(const Call& call);

/// The shape to which the positions of one section broadcast: the input's, without its heads.
Shape token_shape(const Call& call);

/// The shape to which the tables broadcast. Its last size is theirs.
Shape table_shape(const Call& call);

/// The ends of YaRN's ramp, as pair numbers. `nudge` is added to each end before it is rounded to a whole
/// number, relative to its size.
std::array<double, 2> yarn_ramp_ends(const Attrs& attrs, double nudge = 0);

Reference rope_reference();
Reference table_rope_reference();

/// The kernel of both ops.
Kernel rope_kernel();

}  // namespace opgate::language
