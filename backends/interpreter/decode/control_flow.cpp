#include "backends/interpreter/decode/decoder.hpp"
#include "backends/interpreter/decode/flow_graph.hpp"

namespace opgate::interpreter {

void Decoder::inline_function(uint32_t function, Frame& frame) {
  const Nesting nesting(*this);
  const SpirvInstruction* first = &module_.definition(function);
  while (first->opcode != spv::Op::OpLabel && first->opcode != spv::Op::OpFunctionEnd) ++first;
  if (first->opcode != spv::Op::OpLabel) refuse("a function without a body");
  b_.jump(edge_to(first->result, frame));
  const std::vector<uint32_t> order = structured_order(module_, first->result);
  b_.spend(order.size());
  for (const uint32_t label : order) {
    if (frame.blocks.contains(label)) lower_block(module_.definition(label), frame);
  }
}

void Decoder::lower_block(const SpirvInstruction& label, Frame& frame) {
  const uint32_t start = frame.blocks.at(label.result);
  b_.start(start);
  b_.current().labels.push_back(label.result);
  frame.label = label.result;
  for (const SpirvInstruction* in = &label + 1;; ++in) {
    b_.spend(1);
    b_.set_site(static_cast<uint32_t>(program_.sites.size()));
    program_.sites.push_back({static_cast<uint32_t>(in->offset), frame.caller});
    if (in->opcode == spv::Op::OpLoopMerge) {
      program_.blocks[start].loop_site = b_.site();
    } else if (in->opcode == spv::Op::OpPhi) {
      const Numbers& variable = phi_variable(*in, frame);
      define_each(*in, [&](size_t i) { return b_.read(variable[i]); });
    } else if (lower_exit(*in, frame)) {
      return;
    } else if (in->opcode != spv::Op::OpSelectionMerge) {
      lower(*in);
    }
  }
}

void Decoder::lower_call(const SpirvInstruction& in) {
  size_t argument = 3;
  for (const SpirvInstruction* each = &module_.definition(in[2]);
       each->opcode != spv::Op::OpLabel && each->opcode != spv::Op::OpFunctionEnd; ++each) {
    if (each->opcode != spv::Op::OpFunctionParameter) continue;
    Operand passed = operand(in[argument++]);
    b_.spend(passed.numbers.size());
    operands_[each->result] = std::move(passed);
  }
  Frame frame{.caller = b_.site(), .after = b_.new_block(), .result = fresh(type(in.type))};
  inline_function(in[2], frame);
  b_.start(frame.after);
  b_.set_site(frame.caller);
  define_each(in, [&](size_t i) { return b_.read(frame.result[i]); });
}

const Numbers& Decoder::phi_variable(const SpirvInstruction& phi, Frame& frame) {
  const auto [found, added] = frame.phis.try_emplace(phi.result);
  if (added) found->second = fresh(type(phi.type));
  return found->second;
}

/// Sets the target's phis, also for the lanes that will go elsewhere: nothing reads them before they are set
/// again.
uint32_t Decoder::edge_to(uint32_t label, Frame& frame) {
  for (const SpirvInstruction* in = &module_.definition(label) + 1;
       in->opcode == spv::Op::OpPhi || in->opcode == spv::Op::OpLine || in->opcode == spv::Op::OpNoLine ||
       is_non_semantic(*in);
       ++in) {
    for (size_t at = 2; in->opcode == spv::Op::OpPhi && at < in->operands.size(); at += 2) {
      if ((*in)[at + 1] != frame.label) continue;
      const Numbers value = numbers((*in)[at]);
      const Numbers& variable = phi_variable(*in, frame);
      for (size_t i = 0; i < variable.size(); ++i) b_.assign(variable[i], value.at(i));
    }
  }
  const auto [found, added] = frame.blocks.try_emplace(label);
  if (added) found->second = b_.new_block();
  return found->second;
}

bool Decoder::lower_exit(const SpirvInstruction& in, Frame& frame) {
  switch (in.opcode) {
    case spv::Op::OpBranch: b_.jump(edge_to(in[0], frame)); break;
    case spv::Op::OpBranchConditional:
      if (branch_or_stay(number(in[0]), in[1], frame, in[2])) break;
      b_.current().constant_edges.emplace_back(frame.label, in[2]);
      b_.jump(edge_to(in[2], frame));
      break;
    case spv::Op::OpSwitch: lower_switch(in, frame); break;
    case spv::Op::OpReturnValue: {
      const Numbers value = numbers(in[0]);
      for (size_t i = 0; i < frame.result.size(); ++i) b_.assign(frame.result[i], value.at(i));
      [[fallthrough]];
    }
    case spv::Op::OpReturn:
      if (frame.after == kNone) {
        b_.leave(Block::Exit::finish);
      } else {
        b_.jump(frame.after);
      }
      break;
    case spv::Op::OpUnreachable: b_.leave(Block::Exit::unreachable); break;
    default: return false;
  }
  return true;
}

bool Decoder::branch_or_stay(Number condition, uint32_t if_true, Frame& frame, uint32_t if_false) {
  const std::optional<uint64_t> fixed = b_.known(condition);
  if (fixed == 0) return false;
  const uint32_t taken = edge_to(if_true, frame);
  if (fixed) {
    b_.current().constant_edges.emplace_back(frame.label, if_true);
    b_.jump(taken);
    return true;
  }
  const uint32_t other = if_false != 0 ? edge_to(if_false, frame) : b_.new_block();
  b_.current().edges = {{{frame.label, if_true}, {if_false != 0 ? frame.label : 0, if_false}}};
  b_.branch(condition, taken, other);
  if (if_false == 0) b_.start(other);
  return if_false != 0;
}

void Decoder::lower_switch(const SpirvInstruction& in, Frame& frame) {
  const Number selector = number(in[0]);
  const size_t words = selector.type.words();
  for (size_t at = 2; at + words < in.operands.size(); at += words + 1) {
    const uint64_t value = in[at] | (words == 2 ? uint64_t{in[at + 1]} << 32 : 0);
    if (branch_or_stay(b_.integer(Op::equal, selector, value), in[at + words], frame, 0)) return;
  }
  b_.current().constant_edges.emplace_back(frame.label, in[1]);
  b_.jump(edge_to(in[1], frame));
}

}  // namespace opgate::interpreter
