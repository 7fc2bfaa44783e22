#pragma once

#include <cstdint>

#include "backends/interpreter/code/operation.hpp"

namespace opgate::interpreter {

/// A value, and which of its bits are undefined.
struct Bits {
  uint64_t value = 0;
  uint64_t undefined = 0;
};

/// One integer operation on 32 bits, or on 64 if `wide`.
uint64_t integer_result(Op op, bool wide, uint64_t a, uint64_t b);

/// The bits of that result that can change with the undefined bits of the operands. It may give too many, and
/// never too few.
uint64_t undefined_bits(Op op, bool wide, Bits a, Bits b);

/// Runs an integer instruction. Its results must not be among its operands.
void compute_integers(const Instruction& instruction, const Slot* slots, const Rows& rows);

}  // namespace opgate::interpreter
