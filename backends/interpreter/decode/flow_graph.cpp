#include "backends/interpreter/decode/flow_graph.hpp"

#include <algorithm>
#include <unordered_set>
#include <utility>

namespace opgate::interpreter {
namespace {

bool is_merge(spv::Op opcode) {
  return opcode == spv::Op::OpLoopMerge || opcode == spv::Op::OpSelectionMerge;
}

/// The labels that an instruction branches to.
std::vector<uint32_t> targets_of(const shader::Instruction& in) {
  if (in.opcode == spv::Op::OpBranch) return in.ids;
  if (in.opcode != spv::Op::OpBranchConditional && in.opcode != spv::Op::OpSwitch) return {};
  return {in.ids.begin() + 1, in.ids.end()};
}

/// The merge block and the continue target come first, so that a depth-first search finishes them first.
std::vector<uint32_t> structured_successors(const shader::Module& module, uint32_t label) {
  std::vector<uint32_t> successors;
  for (const shader::Instruction* in = &module.definition(label) + 1;
       in->opcode != spv::Op::OpLabel && in->opcode != spv::Op::OpFunctionEnd; ++in) {
    if (is_merge(in->opcode)) successors = in->ids;
    const std::vector<uint32_t> targets = targets_of(*in);
    successors.insert(successors.end(), targets.rbegin(), targets.rend());
  }
  return successors;
}

}  // namespace

std::vector<uint32_t> structured_order(const shader::Module& module, uint32_t first_label) {
  struct Visit {
    uint32_t label = 0;
    std::vector<uint32_t> successors;
    size_t next = 0;
  };
  std::vector<uint32_t> order;
  std::unordered_set<uint32_t> seen{first_label};
  std::vector<Visit> stack{{first_label, structured_successors(module, first_label)}};
  while (!stack.empty()) {
    Visit& visit = stack.back();
    if (visit.next == visit.successors.size()) {
      order.push_back(visit.label);
      stack.pop_back();
    } else if (const uint32_t label = visit.successors[visit.next++]; seen.insert(label).second) {
      stack.push_back({label, structured_successors(module, label)});
    }
  }
  std::ranges::reverse(order);
  return order;
}

std::shared_ptr<const std::vector<BasicBlock>> list_basic_blocks(const shader::Module& module,
                                                                 uint32_t function,
                                                                 const shader::SourceMap& map) {
  auto blocks = std::make_shared<std::vector<BasicBlock>>();
  bool inside = false;
  for (const shader::Instruction* in : module.reached_from(function)) {
    if (in->opcode == spv::Op::OpLabel) blocks->push_back({.label = in->result});
    inside = (inside || in->opcode == spv::Op::OpLabel) && in->opcode != spv::Op::OpFunctionEnd;
    if (!inside) continue;
    BasicBlock& block = blocks->back();
    for (const uint32_t target : targets_of(*in)) {
      if (std::ranges::count(block.successors, target) == 0) block.successors.push_back(target);
    }
    if (in->opcode == spv::Op::OpLabel || in->opcode == spv::Op::OpLine ||
        in->opcode == spv::Op::OpVariable || in->opcode == spv::Op::OpBranch) {
      continue;
    }
    if (const auto line = map.position_at(in->offset)) {
      const std::pair<std::string, int64_t> place(line->file, line->line);
      if (std::ranges::count(block.lines, place) == 0) block.lines.push_back(place);
    }
  }
  return blocks;
}

}  // namespace opgate::interpreter
