#include "backends/interpreter/decode/optimise.hpp"

#include <algorithm>
#include <iterator>
#include <ranges>
#include <span>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "backends/interpreter/decode/registers.hpp"

namespace opgate::interpreter {
namespace {

template <class T>
void move_to_end(std::vector<T>& list, std::vector<T>& more) {
  list.insert(list.end(), more.begin(), more.end());
}

/// A block joins the one before it if only that one leads to it. Joining any other pair could run a block
/// before the lanes have reconverged.
void arrange_blocks(Program& program, const std::vector<uint32_t>& order) {
  std::vector<uint32_t> predecessors(program.blocks.size());
  for (const uint32_t id : order) {
    for (const uint32_t target : program.blocks[id].targets) {
      if (target != kNone) ++predecessors[target];
    }
  }
  std::vector<Block> arranged;
  std::vector<uint32_t> place(program.blocks.size(), kNone);
  for (const uint32_t id : order) {
    Block& block = program.blocks[id];
    if (arranged.empty() || arranged.back().exit != Block::Exit::jump || arranged.back().targets[0] != id ||
        predecessors[id] != 1 || block.starts_with_barrier) {
      place[id] = static_cast<uint32_t>(arranged.size());
      arranged.push_back(std::move(block));
      continue;
    }
    Block& joined = arranged.back();
    move_to_end(joined.instructions, block.instructions);
    move_to_end(joined.labels, block.labels);
    move_to_end(joined.constant_edges, block.constant_edges);
    joined.exit = block.exit;
    joined.condition = block.condition;
    joined.targets = block.targets;
    joined.site = block.site;
    joined.edges = block.edges;
  }
  for (Block& block : arranged) {
    for (uint32_t& target : block.targets) target = target == kNone ? kNone : place[target];
  }
  program.blocks = std::move(arranged);
}

/// Finds the two parts of a compare-and-swap loop that look like faults and are not. The plain load that
/// gives the first guess races with the other swaps, but a wrong guess only costs a turn. And the test for
/// success may compare bits that nobody has written yet, as in the other half of a word of two f16.
class RetryLoops {
 public:
  explicit RetryLoops(Program& program) : program_(program) {}

  void mark() {
    if (std::ranges::count(program_.accesses, Access::Action::compare_exchange, &Access::action) == 0) return;
    for (const Block& block : program_.blocks) {
      for (const Instruction& instruction : block.instructions) {
        for (const Slot slot : results_of(program_, instruction)) writers_.emplace(slot, &instruction);
      }
    }
    for (Block& block : program_.blocks) {
      for (Instruction& instruction : block.instructions) {
        if (is_swap(instruction)) mark_guesses(instruction);
        if (instruction.op != Op::equal && instruction.op != Op::unequal) continue;
        for (const Slot slot : operands_of(program_, instruction)) {
          if (std::ranges::any_of(sources_of(slot),
                                  [&](const Instruction* source) { return is_swap(*source); }))
            instruction.flags |= Instruction::retry_test;
        }
      }
    }
  }

 private:
  bool is_swap(const Instruction& instruction) const {
    return instruction.op == Op::atomic &&
           program_.accesses[instruction.detail].action == Access::Action::compare_exchange;
  }

  void mark_guesses(const Instruction& swap) {
    for (const Instruction* source : sources_of(operands_of(program_, swap).back())) {
      if (source->op == Op::load) program_.accesses[source->detail].atomic = true;
    }
  }

  /// The instructions whose results can reach a slot through copies alone.
  std::vector<const Instruction*> sources_of(Slot slot) const {
    std::vector<const Instruction*> sources;
    std::unordered_set<Slot> seen{slot};
    for (std::vector<Slot> waiting{slot}; !waiting.empty();) {
      const auto [first, end] = writers_.equal_range(waiting.back());
      waiting.pop_back();
      for (auto writer = first; writer != end; ++writer) {
        if (writer->second->op != Op::copy) {
          sources.push_back(writer->second);
        } else if (const Slot from = operands_of(program_, *writer->second)[0]; seen.insert(from).second) {
          waiting.push_back(from);
        }
      }
    }
    return sources;
  }

  Program& program_;
  std::unordered_multimap<Slot, const Instruction*> writers_;
};

/// Within a block, makes the readers of a copy read its source, for as long as both are unchanged.
void forward_copies(Program& program, const std::vector<VirtualSlot>& slots) {
  struct Copy {
    const Block* block = nullptr;
    Slot source = 0;
    uint32_t version = 0;  ///< Of the source.
  };
  std::vector<Copy> copies(slots.size());
  std::vector<uint32_t> versions(slots.size());
  const auto pinned = [&](Slot slot) { return slots[slot].kind == VirtualSlot::Kind::pinned; };
  for (Block& block : program.blocks) {
    const auto forward = [&](Slot& slot) {
      const Copy& copy = copies[slot];
      if (copy.block == &block && versions[copy.source] == copy.version) slot = copy.source;
    };
    std::erase_if(block.instructions, [&](const Instruction& instruction) {
      const std::span<Slot> results = results_of(program, instruction);
      const std::span<Slot> operands = operands_of(program, instruction);
      std::ranges::for_each(operands, forward);
      if (instruction.op == Op::copy && results[0] == operands[0]) return true;
      for (const Slot slot : results) {
        ++versions[slot];
        copies[slot].block = nullptr;
      }
      if (instruction.op == Op::copy && !pinned(results[0]) && !pinned(operands[0]))
        copies[results[0]] = {&block, operands[0], versions[operands[0]]};
      return false;
    });
    forward(block.condition);
  }
}

/// For each block, the slots that it writes and that a later block may read.
std::vector<std::vector<Slot>> live_results(Program& program, const std::vector<VirtualSlot>& slots) {
  const size_t count = program.blocks.size();
  std::vector<std::vector<uint32_t>> predecessors(count);
  for (uint32_t index = 0; index < count; ++index) {
    for (const uint32_t target : program.blocks[index].targets) {
      if (target != kNone) predecessors[target].push_back(index);
    }
  }
  const BlockUses uses = find_uses(program, slots);
  std::vector<std::vector<Slot>> live(count);
  std::vector<Slot> writes(count, kNone);
  std::vector<Slot> visited(count, kNone);
  auto write = uses.writes.begin();
  for (auto read = uses.early_reads.begin(); read != uses.early_reads.end();) {
    const Slot slot = read->first;
    std::vector<uint32_t> waiting;
    for (; read != uses.early_reads.end() && read->first == slot; ++read) waiting.push_back(read->second);
    for (; write != uses.writes.end() && write->first <= slot; ++write) writes[write->second] = write->first;
    while (!waiting.empty()) {
      const uint32_t block = waiting.back();
      waiting.pop_back();
      for (const uint32_t before : predecessors[block]) {
        if (std::exchange(visited[before], slot) == slot) continue;
        if (writes[before] == slot) {
          live[before].push_back(slot);
        } else {
          waiting.push_back(before);
        }
      }
    }
  }
  return live;
}

void remove_unused(Program& program, const std::vector<VirtualSlot>& slots) {
  const std::vector<std::vector<Slot>> live_at_end = live_results(program, slots);
  std::vector<uint32_t> live_in(slots.size(), kNone);
  for (uint32_t index = 0; index < program.blocks.size(); ++index) {
    Block& block = program.blocks[index];
    for (const Slot slot : live_at_end[index]) live_in[slot] = index;
    live_in[block.condition] = index;
    std::vector<Instruction> kept;
    for (const Instruction& instruction : std::views::reverse(block.instructions)) {
      bool needed = instruction.op >= Op::load_local && instruction.op <= Op::barrier;
      for (const Slot slot : results_of(program, instruction))
        needed |=
            std::exchange(live_in[slot], kNone) == index || slots[slot].kind == VirtualSlot::Kind::pinned;
      if (!needed) continue;
      for (const Slot slot : operands_of(program, instruction)) live_in[slot] = index;
      kept.push_back(instruction);
    }
    block.instructions.assign(kept.rbegin(), kept.rend());
  }
}

void count_costs(Program& program) {
  for (Block& block : program.blocks) {
    for (const Instruction& instruction : block.instructions) {
      const bool product = instruction.op == Op::matrix_product;
      block.cost +=
          std::max(instruction.results, 1U) * (product ? program.products[instruction.detail].k : 1);
    }
  }
}

}  // namespace

void optimise(Program& program, const std::vector<uint32_t>& order, std::vector<VirtualSlot>& slots) {
  arrange_blocks(program, order);
  RetryLoops(program).mark();
  forward_copies(program, slots);
  // The first pass removes the copies whose reads keep other blocks' writes alive.
  remove_unused(program, slots);
  remove_unused(program, slots);
  allocate_registers(program, slots);
  count_costs(program);
}

}  // namespace opgate::interpreter
