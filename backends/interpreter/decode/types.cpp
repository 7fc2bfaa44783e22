#include <fmt/format.h>
#include <spirv-tools/libspirv.h>

#include <algorithm>

#include "backends/interpreter/decode/decoder.hpp"

namespace opgate::interpreter {
namespace {

/// Sizes stop growing here, so that they can't overflow. Nothing this large is ever allocated.
constexpr uint64_t kHugeSize = uint64_t{1} << 31;

uint64_t capped(uint64_t size) { return std::min(size, kHugeSize); }
uint64_t aligned(uint64_t offset, uint64_t alignment) {
  return (offset + alignment - 1) / alignment * alignment;
}

void make_number(Type& made, NumberType number) {
  made.kind = Type::Kind::number;
  made.number = number;
  made.numbers = 1;
  made.slots = number.words();
  made.bytes = made.alignment = number.bytes();
}

void make_sequence(Type& made, Type::Kind kind, const Type& element, uint32_t length) {
  made.kind = kind;
  made.number = element.number;
  made.element = &element;
  made.length = length;
  if (made.stride == 0) made.stride = capped(aligned(element.bytes, element.alignment));
  made.numbers = capped(element.numbers * length);
  made.slots = capped(element.slots * length);
  made.bytes = capped(made.stride * length);
  made.alignment = element.alignment;
}

void append_numbers(const Type& of, const std::function<Number(NumberType)>& make, Numbers& list) {
  if (of.numbers == 0) return;
  if (of.kind == Type::Kind::number || of.kind == Type::Kind::pointer) list.push_back(make(of.number));
  for (uint32_t index = 0; index < of.length; ++index) append_numbers(of.child(index), make, list);
}

}  // namespace

const Type& Decoder::type(uint32_t id) {
  if (const auto found = types_.find(id); found != types_.end()) return found->second;
  const Nesting nesting(*this);
  Type made = make_type(module_.definition(id));
  for (const Type::Member& member : made.members) made.depth = std::max(made.depth, member.type->depth + 1);
  if (made.element != nullptr) made.depth = made.element->depth + 1;
  if (made.depth > kDeepestNesting) refuse(fmt::format("types nested {} deep", made.depth));
  return types_[id] = std::move(made);
}

Type Decoder::make_type(const SpirvInstruction& in) {
  Type made{.id = in.result,
            .stride = capped(module_.decoration(in.result, spv::Decoration::ArrayStride).value_or(0))};
  switch (in.opcode) {
    case spv::Op::OpTypeVoid:
    case spv::Op::OpTypeImage:
    case spv::Op::OpTypeSampler:
    case spv::Op::OpTypeSampledImage: break;
    case spv::Op::OpTypeBool: make_number(made, kBoolean); break;
    case spv::Op::OpTypeInt:
      if (in[1] != 8 && in[1] != 16 && in[1] != 32 && in[1] != 64)
        refuse(fmt::format("OpTypeInt of {} bits", in[1]));
      make_number(made, integer_type(in[1], in[2] != 0));
      break;
    case spv::Op::OpTypeFloat: {
      const bool encoded = in.operands.size() > 2;
      if (encoded ? in[1] != 16 : in[1] != 16 && in[1] != 32 && in[1] != 64)
        refuse(fmt::format("OpTypeFloat of {} bits", in[1]));
      make_number(made, {static_cast<uint8_t>(in[1]), encoded ? Format::bf16 : format_of_width(in[1])});
      break;
    }
    case spv::Op::OpTypeVector: make_sequence(made, Type::Kind::vector, type(in[1]), in[2]); break;
    case spv::Op::OpTypeMatrix: make_sequence(made, Type::Kind::matrix, type(in[1]), in[2]); break;
    case spv::Op::OpTypeArray:
      if (literal(in[2]) == 0) refuse("an array of no elements");
      make_sequence(made, Type::Kind::array, type(in[1]), literal(in[2]));
      break;
    case spv::Op::OpTypeRuntimeArray: make_sequence(made, Type::Kind::array, type(in[1]), 0); break;
    case spv::Op::OpTypeStruct: make_structure(in, made); break;
    case spv::Op::OpTypePointer:
      make_number(made, kLong);
      made.kind = Type::Kind::pointer;
      break;
    case spv::Op::OpTypeCooperativeMatrixKHR: {
      made.rows = literal(in[3]);
      made.columns = literal(in[4]);
      const uint64_t elements = uint64_t{made.rows} * made.columns;
      if (spv::Scope{literal(in[2])} != spv::Scope::Subgroup)
        refuse("a cooperative matrix wider than a subgroup");
      if (elements == 0 || elements > 16384 || elements % options_.subgroup_size != 0) {
        refuse(fmt::format("a {}x{} cooperative matrix on {} lanes", made.rows, made.columns,
                           options_.subgroup_size));
      }
      depends_on({Property::subgroup_size, Property::mapping, Property::matrix_layout});
      program_.matrix_lanes = options_.subgroup_size;
      make_sequence(made, Type::Kind::cooperative_matrix, type(in[1]), elements / options_.subgroup_size);
      break;
    }
    default: refuse(fmt::format("Op{}", spvOpcodeString(static_cast<uint32_t>(in.opcode))));
  }
  return made;
}

void Decoder::make_structure(const SpirvInstruction& in, Type& made) {
  made.kind = Type::Kind::structure;
  made.length = static_cast<uint32_t>(in.operands.size() - 1);
  for (uint32_t index = 0; index < made.length; ++index) {
    const Type& member = type(in[index + 1]);
    const auto decoration = [&](spv::Decoration which) {
      return module_.decoration(in.result, which, index);
    };
    const MatrixLayout layout{decoration(spv::Decoration::MatrixStride).value_or(0),
                              decoration(spv::Decoration::RowMajor).has_value()};
    const std::optional<uint32_t> given = decoration(spv::Decoration::Offset);
    const uint64_t offset = given ? *given : aligned(made.bytes, member.alignment);
    uint64_t bytes = member.bytes;
    if (member.kind == Type::Kind::matrix && layout.stride != 0)
      bytes = uint64_t{layout.stride} * (layout.row_major ? member.element->length : member.length);
    made.members.push_back({&member, capped(offset), layout});
    made.numbers = capped(made.numbers + member.numbers);
    made.slots = capped(made.slots + member.slots);
    made.bytes = capped(std::max(made.bytes, offset + bytes));
    made.alignment = std::max(made.alignment, member.alignment);
  }
}

const Type& Decoder::pointee_of(const Type& pointer) { return type(module_.definition(pointer.id)[2]); }

Numbers Decoder::fill(const Type& of, const std::function<Number(NumberType)>& make) {
  b_.spend(of.numbers);
  Numbers list;
  list.reserve(of.numbers);
  append_numbers(of, make, list);
  return list;
}

Numbers Decoder::fresh(const Type& of) {
  return fill(of, [&](NumberType each) { return b_.fresh(each); });
}

}  // namespace opgate::interpreter
