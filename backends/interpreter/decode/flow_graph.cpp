#include "backends/interpreter/decode/flow_graph.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <optional>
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

/// As `targets_of`, without the target that a literal condition excludes.
std::vector<uint32_t> possible_targets(const shader::Module& module, const shader::Instruction& in) {
  if (in.opcode == spv::Op::OpBranchConditional) {
    const spv::Op condition = module.definition(in[0]).opcode;
    if (condition == spv::Op::OpConstantTrue) return {in[1]};
    if (condition == spv::Op::OpConstantFalse) return {in[2]};
  }
  return targets_of(in);
}

std::optional<double> constant_value(const shader::Module& module, uint32_t id) {
  const shader::Instruction& constant = module.definition(id);
  const shader::Instruction& type = module.definition(constant.type);
  if (constant.opcode != spv::Op::OpConstant || type[1] != 32) return std::nullopt;
  if (type.opcode == spv::Op::OpTypeFloat) return std::bit_cast<float>(constant[2]);
  return type[2] != 0 ? static_cast<double>(static_cast<int32_t>(constant[2])) : constant[2];
}

/// Adds an instruction's targets, constants and line to its block.
void describe_in_block(const shader::Module& module, const shader::SourceMap& map,
                       const shader::Instruction& in, BasicBlock& block) {
  for (const uint32_t target : possible_targets(module, in)) {
    if (std::ranges::count(block.successors, target) == 0) block.successors.push_back(target);
  }
  for (const uint32_t id : in.ids) {
    if (const auto value = constant_value(module, id)) block.constants.push_back(*value);
  }
  if (in.opcode == spv::Op::OpLine || in.opcode == spv::Op::OpVariable || in.opcode == spv::Op::OpBranch ||
      in.opcode == spv::Op::OpUnreachable)
    return;
  if (const auto line = map.position_at(in.offset)) {
    const std::pair<std::string, int64_t> place(line->file, line->line);
    std::erase(block.lines, place);
    block.lines.push_back(place);
  }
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
  std::map<const shader::Instruction*, BasicBlock> found;  // In the module's order.
  for (std::vector<uint32_t> waiting{function}; !waiting.empty();) {
    const shader::Instruction* label = &module.definition(waiting.back());
    waiting.pop_back();
    while (label->opcode != spv::Op::OpLabel && label->opcode != spv::Op::OpFunctionEnd) ++label;
    if (label->opcode != spv::Op::OpLabel || found.contains(label)) continue;
    BasicBlock& block = found[label] = {.label = label->result};
    for (const shader::Instruction* in = label + 1;
         in->opcode != spv::Op::OpLabel && in->opcode != spv::Op::OpFunctionEnd; ++in) {
      if (in->opcode == spv::Op::OpFunctionCall) waiting.push_back((*in)[2]);
      describe_in_block(module, map, *in, block);
    }
    waiting.insert(waiting.end(), block.successors.begin(), block.successors.end());
  }
  auto blocks = std::make_shared<std::vector<BasicBlock>>();
  for (auto& entry : found) blocks->push_back(std::move(entry.second));
  return blocks;
}

}  // namespace opgate::interpreter
