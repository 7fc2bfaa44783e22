#pragma once

#include <array>
#include <cstdint>

#include "backends/interpreter/code/operation.hpp"
#include "backends/interpreter/devices.hpp"

namespace opgate::interpreter {

/// How results of one float format are made.
struct FloatMode {
  bool toward_zero = false;
  bool flush = false;
};

/// A device's choices, after a shader's execution modes have overruled some of them.
struct FloatRules {
  Behaviour device;
  std::array<FloatMode, 6> modes{};  ///< By Format.

  FloatMode operator[](Format format) const { return modes[static_cast<size_t>(format)]; }
};

double real_from_bits(Format format, uint64_t bits, bool flush = false);
/// Rounds once.
uint64_t real_to_bits(Format format, double value, FloatMode mode = {});

/// One float operation other than `convert`, on the bits of its operands. A comparison gives 0 or 1.
uint64_t real_result(Op op, Format format, const FloatRules& rules, uint64_t a, uint64_t b, uint64_t c = 0);

/// Runs a float instruction. Its results must not be among its operands.
void compute_reals(const Instruction& instruction, const Slot* slots, const Rows& rows,
                   const FloatRules& rules);

}  // namespace opgate::interpreter
