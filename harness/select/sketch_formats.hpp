#pragma once

#include "harness/select/sketch.hpp"

namespace opgate::steering {

/// Gives an operand the block format that the wish asks for. If the wish names none, an operand that has a
/// block format loses it, and any other gets a random one.
void change_block_format(const manifest::Wish& wish, const Binding& operand, Random& random, Sketch& sketch);

/// Rounds up the last size of each operand in a block format to whole blocks, and every last size that equals
/// it. `call` is the sketch's call before its last change.
void make_whole_blocks(const Call& call, Sketch& sketch);

}  // namespace opgate::steering
