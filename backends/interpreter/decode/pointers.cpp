#include <algorithm>
#include <utility>

#include "backends/interpreter/decode/decoder.hpp"

namespace opgate::interpreter {
namespace {

/// An offset stops growing here. It is then outside every resource.
constexpr int64_t kFarOffset = int64_t{1} << 40;

/// The bytes from one element of a vector, a matrix or an array to the next.
uint64_t element_stride(const Type& of, MatrixLayout layout, uint32_t component_stride) {
  if (of.kind == Type::Kind::matrix && layout.stride != 0)
    return layout.row_major ? of.number.bytes() : layout.stride;
  return of.kind == Type::Kind::vector && component_stride != 0 ? component_stride : of.stride;
}

uint32_t column_stride(const Type& of, MatrixLayout layout) {
  return of.kind == Type::Kind::matrix && layout.row_major ? layout.stride : 0;
}

void append_words(const Type& of, uint64_t offset, MatrixLayout layout, uint32_t component_stride,
                  std::vector<Access::Word>& words) {
  if (of.numbers == 0) return;
  if (of.kind == Type::Kind::number || of.kind == Type::Kind::pointer) {
    const auto at = static_cast<uint32_t>(std::min<uint64_t>(offset, uint64_t{1} << 31));
    for (uint32_t word = 0; word < of.number.words(); ++word)
      words.push_back({at + 4 * word, std::min(of.number.bytes(), 4U)});
  } else if (of.kind == Type::Kind::structure) {
    for (const Type::Member& member : of.members)
      append_words(*member.type, offset + member.offset, member.layout, 0, words);
  } else {
    const uint64_t stride = element_stride(of, layout, component_stride);
    for (uint32_t index = 0; index < of.length; ++index)
      append_words(*of.element, offset + index * stride, layout, column_stride(of, layout), words);
  }
}

}  // namespace

bool Decoder::lower_memory(const SpirvInstruction& in) {
  switch (in.opcode) {
    case spv::Op::OpLoad:
      if (type(in.type).kind == Type::Kind::opaque) {
        operands_[in.result] = {.type = &type(in.type), .pointer = pointer(in[2])};
      } else {
        define(in, load(with_memory_operands(in[2], in[3], in[4])));
      }
      break;
    case spv::Op::OpStore: store(with_memory_operands(in[0], in[2], in[3]), numbers(in[1])); break;
    case spv::Op::OpCopyMemory:
      store(with_memory_operands(in[0], in[2], 1), load(with_memory_operands(in[1], in[2], 1)));
      break;
    case spv::Op::OpAccessChain:
    case spv::Op::OpInBoundsAccessChain:
    case spv::Op::OpPtrAccessChain: {
      Pointer result = pointer(in[2]);
      size_t at = 3;
      if (is_descriptor_array(result) && at < in.operands.size())
        result = choose_descriptor(result, number(in[at++]));
      if (in.opcode == spv::Op::OpPtrAccessChain) {
        if (result.base == Pointer::Base::local) refuse("OpPtrAccessChain on a local variable");
        const uint64_t stride = operand(in[2]).type->stride;
        add_index(result, number(in[at++]), stride != 0 ? stride : result.pointee->bytes,
                  Access::kSignedOffset);
      }
      for (; at < in.operands.size(); ++at) step_into(result, number(in[at]));
      b_.spend(result.operands.size() + result.name.size() / 16);
      operands_[in.result] = {.type = &type(in.type), .pointer = std::move(result)};
      break;
    }
    case spv::Op::OpArrayLength: {
      const Pointer block = pointer(in[2]);
      if (block.base != Pointer::Base::region) refuse("OpArrayLength through a variable pointer");
      const Type::Member& array = block.pointee->members.at(in[3]);
      const Number bytes = b_.compute({.op = Op::region_size, .detail = block.root}, kWord, {});
      const Number rest = b_.integer(Op::subtract, b_.integer(Op::max, bytes, array.offset), array.offset);
      define(in, {b_.resize(b_.integer(Op::divide, rest, array.type->stride), type(in.type).number, false)});
      break;
    }
    case spv::Op::OpPtrEqual: define(in, {b_.integer(Op::equal, number(in[2]), number(in[3]))}); break;
    case spv::Op::OpPtrNotEqual: define(in, {b_.integer(Op::unequal, number(in[2]), number(in[3]))}); break;
    case spv::Op::OpPtrDiff: {
      const uint64_t stride = operand(in[2]).type->stride;
      const Number bytes = b_.integer(Op::subtract, number(in[2]), number(in[3]));
      const Number count =
          b_.integer(Op::divide_signed, bytes, stride != 0 ? stride : pointer(in[2]).pointee->bytes);
      define(in, {b_.resize(count, type(in.type).number, true)});
      break;
    }
    default: return false;
  }
  return true;
}

Pointer Decoder::pointer(uint32_t id) {
  const Operand& found = operand(id);
  if (found.pointer) return *found.pointer;
  if (found.type->kind != Type::Kind::pointer) refuse("an image that is chosen at run time");
  return {.base = Pointer::Base::address, .pointee = &pointee_of(*found.type), .operands = found.numbers};
}

Pointer Decoder::with_memory_operands(uint32_t id, uint32_t mask, uint32_t alignment) {
  using Mask = spv::MemoryAccessMask;
  Pointer result = pointer(id);
  result.coherent |= (mask & static_cast<uint32_t>(Mask::Volatile | Mask::NonPrivatePointer)) != 0;
  if ((mask & static_cast<uint32_t>(Mask::Aligned)) != 0) result.alignment = std::max(alignment, 1U);
  return result;
}

Number Decoder::address_of(const Pointer& from) {
  const bool absolute = from.base == Pointer::Base::address;
  if (!absolute && (from.base != Pointer::Base::region || from.root == kNone ||
                    program_.regions[from.root].kind == Region::Kind::image))
    refuse("an image or a pointer to a local variable that is chosen at run time");
  if (!absolute) program_.regions[from.root].addressed = true;
  Number address = absolute ? from.operands.at(0) : b_.constant(kLong, address_of_region(from.root));
  for (size_t i = 0; i < from.indices.size(); ++i) {
    const Number index = b_.resize(from.operands.at(i + (absolute ? 1 : 0)), kLong, true);
    address = b_.integer(Op::add, address, b_.integer(Op::multiply, index, from.indices[i].stride));
  }
  return b_.integer(Op::add, address, static_cast<uint64_t>(from.offset));
}

void Decoder::add_index(Pointer& to, Number index, uint64_t stride, uint32_t length) {
  if (index.type.bits == 64) {
    // An index that does not fit 32 bits is outside every array.
    const Number fits = b_.integer(Op::equal, b_.resize(index.as(kWord), kLong, true), index);
    index = b_.select(fits, index.as(kWord), b_.word(Access::kUnsized));
  }
  index = b_.resize(index, kWord, index.type.is_signed);
  if (const std::optional<uint64_t> fixed = b_.known(index); fixed && *fixed < length) {
    to.offset = std::min(to.offset + static_cast<int64_t>(*fixed * stride), kFarOffset);
    return;
  }
  to.indices.push_back({static_cast<uint32_t>(stride), length});
  to.operands.push_back(index);
}

void Decoder::step_into(Pointer& to, Number index) {
  const Type& whole = *to.pointee;
  const bool local = to.base == Pointer::Base::local;
  if (whole.kind != Type::Kind::structure) {
    if (local && whole.length == 0) refuse("a local array of unknown length");
    to.pointee = &whole.child(0);
    add_index(to, index, local ? to.pointee->slots : element_stride(whole, to.layout, to.component_stride),
              whole.length == 0 ? Access::kUnsized : std::min(whole.length, Access::kUnsized));
    to.component_stride = column_stride(whole, to.layout);
    return;
  }
  const auto position = static_cast<uint32_t>(b_.known(index).value_or(kNone));
  const Type::Member& member = whole.members.at(position);
  for (uint32_t before = 0; local && before < position; ++before)
    to.offset += static_cast<int64_t>(whole.members[before].type->slots);
  if (!local) to.offset += static_cast<int64_t>(member.offset);
  to.pointee = member.type;
  to.layout = member.layout;
  to.coherent |= module_.decoration(whole.id, spv::Decoration::Coherent, position) ||
                 module_.decoration(whole.id, spv::Decoration::Volatile, position);
  const std::string name = module_.name(whole.id, position);
  if (!name.empty()) to.name += (to.name.empty() ? "" : ".") + name;
}

void Decoder::list_words(const Pointer& from, std::vector<Access::Word>& words) {
  b_.spend(from.pointee->slots);
  append_words(*from.pointee, 0, from.layout, from.component_stride, words);
}

Access Decoder::describe_access(const Pointer& to, Access::Action action) {
  if (is_descriptor_array(to)) refuse("an access to a whole array of descriptors");
  Access access{.action = action,
                .region = to.root,
                .local_slots = to.local_slots,
                .offset = to.offset,
                .indices = to.indices,
                .coherent = to.coherent,
                .variable = to.name,
                .site = b_.site()};
  if (to.base == Pointer::Base::local) {
    b_.pin(to.root, to.local_slots);
  } else if (to.base == Pointer::Base::texel) {
    access.addressing = Access::Addressing::texel;
  } else {
    list_words(to, access.words);
    for (const Access::Word& word : access.words)
      access.extent = std::max(access.extent, word.offset + word.bytes);
    if (to.base == Pointer::Base::address) {
      access.addressing = Access::Addressing::pointer;
      access.alignment = to.alignment;
    } else if (program_.regions.at(to.root).kind == Region::Kind::image) {
      refuse("a variable of storage class UniformConstant that is not an image");
    }
  }
  return access;
}

void Decoder::emit_access(Op op, Access access, const Pointer& to, std::span<const Number> results,
                          std::span<const Number> data) {
  std::vector<Slot> operands = slots_of(to.operands);
  const std::vector<Slot> words = slots_of(data);
  operands.insert(operands.end(), words.begin(), words.end());
  b_.spend(
      8);  // This also keeps the number of accesses within the 22 bits that the race detector has for it.
  program_.accesses.push_back(std::move(access));
  b_.emit({.op = op, .detail = static_cast<uint32_t>(program_.accesses.size() - 1)}, slots_of(results),
          operands);
}

Numbers Decoder::load(const Pointer& from) {
  const bool local = from.base == Pointer::Base::local;
  if (local && from.indices.empty()) {
    Slot slot = from.root + static_cast<Slot>(from.offset);
    return fill(*from.pointee, [&](NumberType each) {
      slot += each.words();
      return b_.read({each, slot - each.words(), slot - 1});
    });
  }
  if (from.base == Pointer::Base::texel) refuse("OpLoad through OpImageTexelPointer");
  Numbers result = fresh(*from.pointee);
  if (!result.empty())
    emit_access(local ? Op::load_local : Op::load, describe_access(from, Access::Action::load), from, result,
                {});
  return result;
}

void Decoder::store(const Pointer& to, const Numbers& data) {
  if (to.base == Pointer::Base::texel) refuse("OpStore through OpImageTexelPointer");
  if (to.base == Pointer::Base::region && program_.regions.at(to.root).kind == Region::Kind::table) return;
  size_t at = 0;
  const Numbers typed = fill(*to.pointee, [&](NumberType each) { return data.at(at++).as(each); });
  const bool local = to.base == Pointer::Base::local;
  if (local && to.indices.empty()) {
    Slot slot = to.root + static_cast<Slot>(to.offset);
    for (const Number& each : typed) {
      b_.assign({each.type, slot, slot + 1}, each);
      slot += each.type.words();
    }
  } else if (!typed.empty()) {
    emit_access(local ? Op::store_local : Op::store, describe_access(to, Access::Action::store), to, {},
                typed);
  }
}

}  // namespace opgate::interpreter
