#include "backends/interpreter/decode/registers.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "ops/plan/kernel.hpp"

namespace opgate::interpreter {
namespace {

/// Words, over all lanes. With what is tracked of each word, this is 640 MB at most.
constexpr uint64_t kLargestRegisterFile = uint64_t{1} << 26;

/// Sends each result that outlives its block through a temporary and a masked copy.
void mask_lasting_results(Program& program, std::vector<VirtualSlot>& slots, std::vector<bool>& lasting) {
  for (Block& block : program.blocks) {
    std::vector<Instruction> instructions;
    for (const Instruction& instruction : block.instructions) {
      instructions.push_back(instruction);
      if (instruction.op == Op::copy || instruction.op == Op::undefine) continue;
      for (uint32_t at = instruction.first; at < instruction.first + instruction.results; ++at) {
        if (!lasting[program.slots[at]]) continue;
        const auto temporary = static_cast<Slot>(slots.size());
        slots.emplace_back();
        lasting.push_back(false);
        instructions.push_back({.op = Op::copy,
                                .site = instruction.site,
                                .first = static_cast<uint32_t>(program.slots.size()),
                                .results = 1,
                                .operands = 1});
        const Slot result = std::exchange(program.slots[at], temporary);
        program.slots.insert(program.slots.end(), {result, temporary});
      }
    }
    block.instructions = std::move(instructions);
  }
}

/// Walks a block backwards: a temporary takes a register at its last read, and frees it where it is written.
void assign_block(Program& program, Block& block, const std::vector<bool>& lasting, std::vector<Slot>& number,
                  Slot pool) {
  std::vector<Slot> vacant;
  const auto assign = [&](Slot& slot) {
    if (number[slot] == kNone) {
      if (vacant.empty()) vacant.push_back(pool++);
      number[slot] = vacant.back();
      vacant.pop_back();
    }
    slot = number[slot];
  };
  assign(block.condition);
  for (Instruction& instruction : std::views::reverse(block.instructions)) {
    const std::span<Slot> results = results_of(program, instruction);
    const std::vector<Slot> written(results.begin(), results.end());
    std::ranges::for_each(results, assign);
    for (const Slot slot : written) {
      if (!lasting[slot]) number[slot] = kNone;
    }
    std::ranges::for_each(operands_of(program, instruction), assign);
    for (size_t i = 0; i < written.size(); ++i) {
      if (!lasting[written[i]]) vacant.push_back(results[i]);
    }
    if (instruction.op == Op::copy && !lasting[written[0]]) instruction.flags |= Instruction::unmasked;
    if (instruction.op == Op::load_local || instruction.op == Op::store_local) {
      uint32_t& first = program.accesses[instruction.detail].region;
      first = number[first];
    }
  }
  program.slot_count = std::max(program.slot_count, pool);
}

}  // namespace

BlockUses find_uses(Program& program, const std::vector<VirtualSlot>& slots) {
  BlockUses uses;
  std::vector<uint32_t> seen_in(slots.size(), kNone);
  std::vector<uint32_t> written_in(slots.size(), kNone);
  for (uint32_t index = 0; index < program.blocks.size(); ++index) {
    const auto read = [&](Slot slot) {
      if (slots[slot].kind == VirtualSlot::Kind::plain && std::exchange(seen_in[slot], index) != index)
        uses.early_reads.emplace_back(slot, index);
    };
    for (const Instruction& instruction : program.blocks[index].instructions) {
      std::ranges::for_each(operands_of(program, instruction), read);
      for (const Slot slot : results_of(program, instruction)) {
        seen_in[slot] = index;
        if (std::exchange(written_in[slot], index) != index) uses.writes.emplace_back(slot, index);
      }
    }
    read(program.blocks[index].condition);
  }
  std::ranges::sort(uses.early_reads);
  std::ranges::sort(uses.writes);
  return uses;
}

void allocate_registers(Program& program, std::vector<VirtualSlot>& slots) {
  std::vector<bool> lasting(slots.size());
  for (const auto& [slot, block] : find_uses(program, slots).early_reads) lasting[slot] = true;
  for (Slot slot = 0; slot < slots.size(); ++slot) {
    if (slots[slot].kind != VirtualSlot::Kind::plain) lasting[slot] = true;
  }
  mask_lasting_results(program, slots, lasting);

  std::vector<Slot> number(slots.size(), kNone);
  const auto add_constant = [&](Slot slot) {
    if (slots[slot].kind != VirtualSlot::Kind::constant || number[slot] != kNone) return;
    number[slot] = static_cast<Slot>(program.constants.size());
    program.constants.push_back(slots[slot].value);
  };
  for (const Block& block : program.blocks) {
    add_constant(block.condition);
    for (const Instruction& instruction : block.instructions)
      std::ranges::for_each(operands_of(program, instruction), add_constant);
  }
  auto pool = static_cast<Slot>(program.constants.size());
  for (Slot slot = 0; slot < slots.size(); ++slot) {
    if (lasting[slot] && slots[slot].kind != VirtualSlot::Kind::constant) number[slot] = pool++;
  }
  for (Block& block : program.blocks) assign_block(program, block, lasting, number, pool);
  if (uint64_t{program.slot_count} * (program.invocations() + kChunk) > kLargestRegisterFile)
    throw Unsupported("the shader's local variables are too large for the interpreter");
}

}  // namespace opgate::interpreter
