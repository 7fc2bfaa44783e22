// Branches on undefined values. Correct shaders take such branches in lanes whose results they discard, as in
// a reduction by shuffles or in the unused lanes of a texel, so the branch itself is a finding only for an
// unset value, and only if it does more than choose the value of an expression.
#include <algorithm>
#include <set>
#include <vector>

#include "backends/interpreter/execute/machine.hpp"
#include "backends/shader/spirv.hpp"

namespace opgate::interpreter {
namespace {

/// Whether a copy is an assignment in the source. Compilers keep the value of `?:`, `&&` and `||` in a phi,
/// or in a variable that has no name.
bool is_assignment(const Program& program, const Instruction& copy) {
  const std::vector<uint32_t>& words = program.listing->spirv.words;
  const auto has_opcode = [&](size_t at, spv::Op opcode) {
    return (words[at] & spv::OpCodeMask) == static_cast<uint32_t>(opcode);
  };
  const size_t store = program.sites[copy.site].offset;
  if (!has_opcode(store, spv::Op::OpStore)) return false;
  const uint32_t pointer = words[store + 1];
  constexpr size_t kHeaderWords = 5;
  for (size_t at = kHeaderWords; at < store; at += words[at] >> spv::WordCountShift) {
    if (has_opcode(at, spv::Op::OpVariable) && words[at + 2] == pointer)
      return !program.listing->map.variable_name(pointer).empty();
  }
  return true;
}

/// Whether an instruction does more than compute a part of an expression.
bool has_effect(const Program& program, const Instruction& instruction) {
  if (instruction.op == Op::copy) return is_assignment(program, instruction);
  return instruction.op == Op::store_local || instruction.op == Op::store || instruction.op == Op::atomic ||
         instruction.op >= Op::barrier;
}

}  // namespace

void Machine::check_condition(uint32_t block) {
  const Slot condition = program_.blocks[block].condition;
  const uint32_t site = program_.blocks[block].site;
  const Fork& fork = fork_at(block);
  for (const uint16_t lane : rows_.active) {
    if ((undefined_row(condition)[lane] & 1) == 0) continue;
    const OriginId origin = read_at(origin_row(condition)[lane], site, lane);
    if (inspector_.is_unset(origin) && !fork.only_selects) {
      inspector_.report_use(origin, spot(site, lane), "a branch");
      continue;
    }
    auto doubt = std::ranges::find_if(
        doubts_, [&](const Doubt& each) { return each.fork == &fork && each.origin == origin; });
    if (doubt == doubts_.end()) doubt = doubts_.insert(doubt, {&fork, site, origin});
    doubt->lanes.add(lane);
  }
}

const Machine::Fork& Machine::fork_at(uint32_t block) {
  const auto [found, added] = forks_.try_emplace(block);
  Fork& fork = found->second;
  if (!added) return fork;
  // Always advance the path that is furthest behind, until only one is left.
  std::set<uint32_t> ahead(program_.blocks[block].targets.begin(), program_.blocks[block].targets.end());
  std::set<uint32_t> passed;
  std::set<Slot> written;
  while (ahead.size() > 1) {
    const uint32_t index = ahead.extract(ahead.begin()).value();
    const Block& inside = program_.blocks[index];
    passed.insert(index);
    for (const Instruction& instruction : inside.instructions) {
      if (instruction.op == Op::copy && (instruction.flags & Instruction::unmasked) == 0)
        written.insert(program_.slots[instruction.first]);
      fork.stores |= instruction.op == Op::store || instruction.op == Op::atomic;
      fork.only_selects = fork.only_selects && !has_effect(program_, instruction);
    }
    if (inside.exit == Block::Exit::finish) ahead.insert(kNone);
    if (index <= block || inside.loop_site != kNone) fork.only_selects = false;
    for (const uint32_t target : inside.targets) {
      if (target != kNone && !passed.contains(target)) ahead.insert(target);
    }
  }
  fork.join = ahead.empty() ? kNone : *ahead.begin();
  if (fork.join == kNone) fork.only_selects = false;
  fork.written.assign(written.begin(), written.end());
  return fork;
}

void Machine::settle_doubts(uint32_t block) {
  for (Doubt& doubt : doubts_) {
    if (doubt.fork->join != block && block != kNone) continue;
    const Mask arrived = doubt.lanes & active_.mask();
    if (block != kNone) {
      arrived.each([&](uint32_t lane) {
        for (const Slot slot : doubt.fork->written) set_undefined(slot, lane, ~0U, doubt.origin);
      });
    }
    // A store that the other path would have made leaves no trace in memory, so it is reported here.
    if (const Mask skipped = arrived.without(doubt.stored); doubt.fork->stores && !skipped.empty())
      inspector_.report_use(doubt.origin, spot(doubt.site, skipped.first()),
                            "a branch that decides whether a store happens");
    doubt.lanes = doubt.lanes.without(arrived);
    doubt.stored = doubt.stored.without(arrived);
  }
  std::erase_if(doubts_, [](const Doubt& doubt) { return doubt.lanes.empty(); });
}

Machine::Tracked Machine::as_stored(Tracked value, uint32_t lane, bool to_memory) {
  for (Doubt& doubt : doubts_) {
    if (!doubt.lanes.has(lane)) continue;
    if (to_memory) doubt.stored.add(lane);
    if (value.bits.undefined == 0) value.origin = doubt.origin;
    value.bits.undefined = ~uint64_t{0};
  }
  return value;
}

}  // namespace opgate::interpreter
