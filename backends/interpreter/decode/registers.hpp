#pragma once

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "backends/interpreter/decode/builder.hpp"

namespace opgate::interpreter {

inline std::span<Slot> results_of(Program& program, const Instruction& instruction) {
  return std::span(program.slots).subspan(instruction.first, instruction.results);
}

inline std::span<Slot> operands_of(Program& program, const Instruction& instruction) {
  return std::span(program.slots).subspan(instruction.first + instruction.results, instruction.operands);
}

/// Pairs of a plain slot and a block, sorted and without repeats.
struct BlockUses {
  std::vector<std::pair<Slot, uint32_t>> early_reads;  ///< The block reads the slot before it writes it.
  std::vector<std::pair<Slot, uint32_t>> writes;
};

BlockUses find_uses(Program& program, const std::vector<VirtualSlot>& slots);

/// Numbers the constants first, then the slots that carry values between blocks, and then a pool that each
/// block reuses. Afterwards only `copy`, `undefine` and `store_local` write outside the pool, so that all
/// other instructions may ignore the mask. No instruction has a result among its operands.
void allocate_registers(Program& program, std::vector<VirtualSlot>& slots);

}  // namespace opgate::interpreter
