#include "backends/interpreter/decode/decoder.hpp"

#include <fmt/format.h>
#include <spirv-tools/libspirv.h>

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "backends/interpreter/decode/flow_graph.hpp"
#include "backends/interpreter/decode/optimise.hpp"
#include "ops/plan/kernel.hpp"
#include "support/error.hpp"

namespace opgate::interpreter {

std::shared_ptr<const Program> decode(std::shared_ptr<const Listing> listing, const DecodeOptions& options) {
  auto program = std::make_shared<Program>();
  program->listing = std::move(listing);
  try {
    Decoder(*program, options).run();
  } catch (const std::out_of_range&) {
    // The decoder checks every index, because the validator does not check the types of all operands.
    fail("{} is not valid SPIR-V: an instruction's operands do not match its type", program->listing->path);
  }
  return program;
}

Decoder::Nesting::Nesting(Decoder& decoder) : depth_(decoder.depth_) {
  if (depth_ == kDeepestNesting)
    decoder.refuse(fmt::format("calls, types or constants nested {} deep", depth_));
  ++depth_;
}

Decoder::Decoder(Program& program, const DecodeOptions& options)
    : program_(program), options_(options), module_(program.listing->spirv.words), b_(program) {
  program_.sites.emplace_back();
}

void Decoder::run() {
  const auto entry = std::ranges::find_if(module_.declarations(), [&](const SpirvInstruction& in) {
    return in.opcode == spv::Op::OpEntryPoint &&
           spv::ExecutionModel{in[0]} == spv::ExecutionModel::GLCompute &&
           in.text(2) == program_.listing->spirv.entry;
  });
  if (entry == module_.declarations().end())
    fail("the shader has no compute entry point \"{}\"", program_.listing->spirv.entry);
  const uint32_t function = (*entry)[1];
  read_modes(function);
  find_tables();
  Frame frame;
  inline_function(function, frame);
  optimise(program_, b_.order(), b_.slots());
  program_.basic_blocks = list_basic_blocks(module_, function, program_.listing->map);
}

void Decoder::refuse(const std::string& what) const {
  const auto line = program_.listing->map.position_at(program_.sites[b_.site()].offset);
  throw Unsupported(fmt::format("the interpreter does not support {}{}", what,
                                line ? fmt::format(" ({}:{})", line->file, line->line) : ""));
}

void Decoder::read_modes(uint32_t entry) {
  using Mode = spv::ExecutionMode;
  for (const SpirvInstruction& in : module_.declarations()) {
    // The built-in overrules the execution mode, which comes earlier in a module.
    if (in.result != 0 && in.opcode != spv::Op::OpVariable &&
        module_.decoration(in.result, spv::Decoration::BuiltIn) ==
            static_cast<uint32_t>(spv::BuiltIn::WorkgroupSize)) {
      for (size_t axis = 0; axis < 3; ++axis)
        program_.workgroup[axis] = static_cast<uint32_t>(b_.known(numbers(in.result).at(axis)).value_or(0));
    }
    if ((in.opcode != spv::Op::OpExecutionMode && in.opcode != spv::Op::OpExecutionModeId) || in[0] != entry)
      continue;
    FloatDemands& demands = program_.float_demands[static_cast<size_t>(format_of_width(in[2]))];
    switch (Mode{in[1]}) {
      case Mode::LocalSize: program_.workgroup = {in[2], in[3], in[4]}; break;
      case Mode::LocalSizeId: program_.workgroup = {literal(in[2]), literal(in[3]), literal(in[4])}; break;
      case Mode::DenormPreserve: demands.flush = false; break;
      case Mode::DenormFlushToZero: demands.flush = true; break;
      case Mode::RoundingModeRTE: demands.toward_zero = false; break;
      case Mode::RoundingModeRTZ: demands.toward_zero = true; break;
      case Mode::FPFastMathDefault: contraction_allowed_ = false; break;
      default: break;
    }
  }
  const auto [x, y, z] = program_.workgroup;
  if (std::min({x, y, z}) == 0 || std::max({x, y, z}) > kMaxLanes || x * y * z > kMaxLanes)
    refuse(fmt::format("a workgroup of {} by {} by {}", x, y, z));
}

bool Decoder::is_non_semantic(const SpirvInstruction& in) const {
  return (in.opcode == spv::Op::OpExtInst || in.opcode == spv::Op::OpExtInstWithForwardRefsKHR) &&
         module_.definition(in[2]).text(1).starts_with("NonSemantic.");
}

void Decoder::lower(const SpirvInstruction& in) {
  switch (in.opcode) {
    case spv::Op::OpNop:
    case spv::Op::OpLine:
    case spv::Op::OpNoLine:
    case spv::Op::OpAssumeTrueKHR: return;
    case spv::Op::OpUndef: operands_[in.result] = constant_operand(in); return;
    case spv::Op::OpVariable: operands_[in.result] = variable_operand(in); return;
    case spv::Op::OpFunctionCall: lower_call(in); return;
    default: break;
  }
  if (is_non_semantic(in)) return;
  if (in.opcode == spv::Op::OpExtInst) {
    lower_glsl(in);
  } else if (!lower_memory(in) && !lower_integer(in) && !lower_real(in) && !lower_composite(in) &&
             !lower_conversion(in) && !lower_linear_algebra(in) && !lower_synchronisation(in) &&
             !lower_subgroup(in) && !lower_ballot(in) && !lower_image(in) && !lower_cooperative_matrix(in)) {
    refuse(fmt::format("Op{}", spvOpcodeString(static_cast<uint32_t>(in.opcode))));
  }
}

const Operand& Decoder::operand(uint32_t id) {
  if (const auto found = operands_.find(id); found != operands_.end()) return found->second;
  const Nesting nesting(*this);
  const SpirvInstruction& in = module_.definition(id);
  const uint32_t block = b_.switch_to(0);
  Operand made = in.opcode == spv::Op::OpVariable ? variable_operand(in) : constant_operand(in);
  b_.switch_to(block);
  return operands_[id] = std::move(made);
}

Numbers Decoder::numbers(uint32_t id) {
  const Operand& found = operand(id);
  b_.spend(found.numbers.size());
  if (!found.pointer) return found.numbers;
  return {address_of(*found.pointer)};
}

uint32_t Decoder::literal(uint32_t id) {
  const std::optional<uint64_t> value = b_.known(number(id));
  if (!value || *value > kNone)
    refuse(fmt::format("%{} as a size or a mode, since it is not a 32-bit constant", id));
  return static_cast<uint32_t>(*value);
}

Operand Decoder::constant_operand(const SpirvInstruction& in) {
  if (in.type == 0) refuse(fmt::format("Op{} as a value", spvOpcodeString(static_cast<uint32_t>(in.opcode))));
  Operand made{.type = &type(in.type)};
  const auto scalar = [&](uint64_t bits) {
    const std::optional<uint32_t> id = module_.decoration(in.result, spv::Decoration::SpecId);
    if (id && options_.specialization.contains(*id)) bits = options_.specialization.at(*id);
    made.numbers = {b_.constant(made.type->number, made.type->number.bits == 1 ? bits != 0 : bits)};
  };
  SpirvInstruction inner = in;
  std::vector<uint32_t> words;
  switch (in.opcode) {
    case spv::Op::OpConstantTrue:
    case spv::Op::OpSpecConstantTrue: scalar(1); return made;
    case spv::Op::OpConstantFalse:
    case spv::Op::OpSpecConstantFalse: scalar(0); return made;
    case spv::Op::OpConstant:
    case spv::Op::OpSpecConstant: scalar(in[2] | uint64_t{in[3]} << 32); return made;
    case spv::Op::OpConstantNull:
      made.numbers = fill(*made.type, [&](NumberType each) { return b_.constant(each, 0); });
      return made;
    case spv::Op::OpUndef:
      made.numbers = fresh(*made.type);
      b_.undefine(slots_of(made.numbers), Cause::unset_variable);
      return made;
    case spv::Op::OpConstantComposite:
    case spv::Op::OpSpecConstantComposite: inner.opcode = spv::Op::OpCompositeConstruct; break;
    case spv::Op::OpConstantCompositeReplicateEXT:
    case spv::Op::OpSpecConstantCompositeReplicateEXT:
      inner.opcode = spv::Op::OpCompositeConstructReplicateEXT;
      break;
    case spv::Op::OpSpecConstantOp:
      words.assign(in.operands.begin(), in.operands.end());
      words.erase(words.begin() + 2);
      inner.opcode = spv::Op{in[2]};
      inner.operands = words;
      break;
    default: refuse(fmt::format("Op{} as a constant", spvOpcodeString(static_cast<uint32_t>(in.opcode))));
  }
  lower(inner);
  return operands_.at(in.result);
}

void Decoder::define(const SpirvInstruction& in, Numbers result) {
  const Type& of = type(in.type);
  b_.spend(result.size());
  const bool relaxed = module_.decoration(in.result, spv::Decoration::RelaxedPrecision).has_value();
  size_t at = 0;
  const auto typed = [&](NumberType each) {
    const Number next = result.at(at++);
    if (next.type.words() != each.words()) throw std::out_of_range("a number of another width");
    if (!relaxed || each.format != Format::f32) return next.as(each);
    depends_on({Property::relaxed_precision});
    return b_.real(Op::relax, {next.as(each)});
  };
  operands_[in.result] = {.type = &of, .numbers = fill(of, typed)};
}

void Decoder::define_each(const SpirvInstruction& in, const std::function<Number(size_t)>& component) {
  Numbers result;
  b_.spend(type(in.type).numbers);
  for (size_t index = 0; index < type(in.type).numbers; ++index) result.push_back(component(index));
  define(in, std::move(result));
}

void Decoder::depends_on(std::initializer_list<Property> properties) {
  program_.properties.insert(properties);
}

}  // namespace opgate::interpreter
