#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <unordered_set>

#include "backends/interpreter/decode/decoder.hpp"

namespace opgate::interpreter {
namespace {

constexpr uint64_t kLargestRegion = uint64_t{1} << 22;

bool is_constant(spv::Op opcode) {
  return opcode == spv::Op::OpConstantComposite || opcode == spv::Op::OpSpecConstantComposite;
}

}  // namespace

/// glslang copies a whole constant array into a variable each time that a shader indexes it. With a copy for
/// each lane, a lookup table would cost more than the rest of the shader.
void Decoder::find_tables() {
  std::unordered_map<uint32_t, uint32_t> variable_of;
  std::unordered_set<uint32_t> changing;
  const auto holds = [&](uint32_t variable, uint32_t value) {
    if (!is_constant(module_.definition(value).opcode) ||
        tables_.emplace(variable, value).first->second != value)
      changing.insert(variable);
  };
  for (const SpirvInstruction& in : module_.instructions()) {
    if (in.opcode == spv::Op::OpVariable) {
      variable_of[in.result] = in.result;
      if (in[3] != 0) holds(in.result, in[3]);
    } else if (in.opcode == spv::Op::OpAccessChain || in.opcode == spv::Op::OpInBoundsAccessChain) {
      if (variable_of.contains(in[2])) variable_of[in.result] = variable_of.at(in[2]);
    } else if (in.opcode == spv::Op::OpStore && module_.definition(in[0]).opcode == spv::Op::OpVariable) {
      holds(in[0], in[1]);
    } else if (in.opcode != spv::Op::OpLoad && !is_non_semantic(in)) {
      for (const uint32_t id : in.ids) {
        if (variable_of.contains(id)) changing.insert(variable_of.at(id));
      }
    }
  }
  for (const uint32_t variable : changing) tables_.erase(variable);
}

bool Decoder::make_table(uint32_t variable, Pointer& pointer) {
  const Type& of = *pointer.pointee;
  if (!tables_.contains(variable) || of.kind != Type::Kind::array || of.bytes > kLargestRegion) return false;
  std::vector<Access::Word> words;
  list_words(pointer, words);
  const std::vector<Slot> slots = slots_of(numbers(tables_.at(variable)));
  Region region{.kind = Region::Kind::table, .contents = std::vector<std::byte>(of.bytes)};
  for (size_t i = 0; i < words.size(); ++i) {
    const std::optional<uint64_t> value = b_.known({kWord, slots.at(i)});
    if (!value || words[i].offset + uint64_t{words[i].bytes} > of.bytes) return false;
    std::memcpy(&region.contents[words[i].offset], &*value, words[i].bytes);
  }
  b_.spend(of.bytes / 4);
  if (pointer.name == "indexable") pointer.name.clear();  // The name that glslang gives its copy.
  pointer.root = static_cast<uint32_t>(program_.regions.size());
  program_.regions.push_back(std::move(region));
  return true;
}

Numbers Decoder::make_local(Pointer& pointer) {
  if (pointer.pointee->kind == Type::Kind::opaque) refuse("an image or a sampler in a local variable");
  Numbers variable = fresh(*pointer.pointee);
  pointer.base = Pointer::Base::local;
  pointer.root = variable.empty() ? 0 : variable.front().low;
  pointer.local_slots = static_cast<uint32_t>(pointer.pointee->slots);
  return variable;
}

uint32_t Decoder::shared_region(const SpirvInstruction& in, const Pointer& pointer) {
  // All the blocks of shared memory start at the same address.
  const bool aliased = module_.decoration(pointer.pointee->id, spv::Decoration::Block).has_value();
  uint32_t index = aliased ? aliased_region_ : kNone;
  if (index == kNone) {
    index = static_cast<uint32_t>(program_.regions.size());
    program_.regions.push_back({.kind = Region::Kind::shared, .name = pointer.name});
  }
  if (aliased) aliased_region_ = index;
  b_.spend(4 * pointer.pointee->bytes);
  Region& region = program_.regions[index];
  region.bytes = std::max(region.bytes, static_cast<uint32_t>(pointer.pointee->bytes));
  region.zeroed |= in[3] != 0;
  return index;
}

Operand Decoder::variable_operand(const SpirvInstruction& in) {
  const Type& of = type(in.type);
  const auto decoration = [&](spv::Decoration which) { return module_.decoration(in.result, which); };
  Pointer made{.pointee = &pointee_of(of),
               .coherent = decoration(spv::Decoration::Coherent) || decoration(spv::Decoration::Volatile),
               .name = program_.listing->map.variable_name(in.result)};
  // The members of a block without an instance name go by their own names.
  if (made.pointee->kind == Type::Kind::structure && module_.name(in.result).empty()) made.name.clear();
  Region region{.name = program_.listing->map.variable_name(in.result),
                .set = decoration(spv::Decoration::DescriptorSet).value_or(0),
                .binding = decoration(spv::Decoration::Binding).value_or(0)};
  switch (spv::StorageClass{in[2]}) {
    case spv::StorageClass::Function:
    case spv::StorageClass::Private: {
      if (make_table(in.result, made)) return {.type = &of, .pointer = made};
      const Numbers variable = make_local(made);
      if (in[3] == 0) {
        b_.undefine(slots_of(variable), Cause::unset_variable, made.name);
      } else {
        store(made, numbers(in[3]));
      }
      return {.type = &of, .pointer = made};
    }
    case spv::StorageClass::Input: {
      const Numbers value = built_in_value(spv::BuiltIn{decoration(spv::Decoration::BuiltIn).value_or(0)});
      make_local(made);
      store(made, b_.regroup(value, made.pointee->number));
      return {.type = &of, .pointer = made};
    }
    case spv::StorageClass::Workgroup:
      made.root = shared_region(in, made);
      return {.type = &of, .pointer = made};
    case spv::StorageClass::PushConstant: region.kind = Region::Kind::push_constants; break;
    case spv::StorageClass::UniformConstant: region.kind = Region::Kind::image; break;
    case spv::StorageClass::Uniform:
    case spv::StorageClass::StorageBuffer: break;
    default: refuse(fmt::format("a variable of storage class {}", in[2]));
  }
  const bool is_array = made.pointee->kind == Type::Kind::array;
  const Type& each = is_array ? made.pointee->child(0) : *made.pointee;
  if (each.kind == Type::Kind::array) refuse("an array of arrays of descriptors");
  if (is_array) region.element = kNone;
  // All samplers are alike, so one needs no region.
  if (module_.definition(each.id).opcode == spv::Op::OpTypeSampler) return {.type = &of, .pointer = made};
  made.root = static_cast<uint32_t>(program_.regions.size());
  program_.regions.push_back(std::move(region));
  return {.type = &of, .pointer = made};
}

bool Decoder::is_descriptor_array(const Pointer& pointer) const {
  return pointer.base == Pointer::Base::region && pointer.root != kNone &&
         program_.regions[pointer.root].element == kNone;
}

/// Each element that the shader names is a region. A buffer that is chosen at run time is reached by its
/// address.
Pointer Decoder::choose_descriptor(Pointer array, Number index) {
  constexpr uint32_t kLongestChosenAtRunTime = 256;
  const Region whole = program_.regions[array.root];
  const uint32_t length = array.pointee->length;
  array.pointee = &array.pointee->child(0);
  const auto element = [&](uint32_t number) {
    b_.spend(program_.regions.size());
    const auto known = std::ranges::find_if(program_.regions, [&](const Region& region) {
      return region.kind == whole.kind && region.set == whole.set && region.binding == whole.binding &&
             region.element == number;
    });
    Pointer chosen = array;
    chosen.root = static_cast<uint32_t>(known - program_.regions.begin());
    if (known == program_.regions.end()) program_.regions.emplace_back(whole).element = number;
    return chosen;
  };
  index = b_.resize(index, kWord, false);
  if (const std::optional<uint64_t> fixed = b_.known(index); fixed && *fixed < (length == 0 ? kNone : length))
    return element(static_cast<uint32_t>(*fixed));
  if (whole.kind == Region::Kind::image || length == 0 || length > kLongestChosenAtRunTime)
    refuse("an image, or a buffer of a long or unsized array, that is chosen at run time");
  Number address = b_.constant(kLong, 0);
  for (uint32_t number = 0; number < length; ++number)
    address = b_.select(b_.integer(Op::equal, index, number), address_of(element(number)), address);
  array.base = Pointer::Base::address;
  array.root = kNone;
  array.operands = {address};
  return array;
}

Numbers Decoder::built_in_value(spv::BuiltIn which) {
  const auto vector = [&](const std::function<Number(uint32_t)>& axis) {
    return Numbers{axis(0), axis(1), axis(2)};
  };
  switch (which) {
    case spv::BuiltIn::NumWorkgroups:
      return vector([&](uint32_t i) { return b_.built_in(BuiltIn::workgroup_count, i); });
    case spv::BuiltIn::WorkgroupId:
      return vector([&](uint32_t i) { return b_.built_in(BuiltIn::workgroup_id, i); });
    case spv::BuiltIn::LocalInvocationId:
      return vector([&](uint32_t i) { return b_.built_in(BuiltIn::local_id, i); });
    case spv::BuiltIn::WorkgroupSize:
      return vector([&](uint32_t i) { return b_.word(program_.workgroup[i]); });
    case spv::BuiltIn::GlobalInvocationId:
      return vector([&](uint32_t i) {
        const Number start =
            b_.integer(Op::multiply, b_.built_in(BuiltIn::workgroup_id, i), program_.workgroup[i]);
        return b_.integer(Op::add, start, b_.built_in(BuiltIn::local_id, i));
      });
    case spv::BuiltIn::LocalInvocationIndex: return {b_.built_in(BuiltIn::local_index)};
    case spv::BuiltIn::DeviceIndex: return {b_.word(0)};
    default: break;
  }
  depends_on({Property::subgroup_size, Property::mapping});
  const Number lane = b_.built_in(BuiltIn::lane);
  const Number next = b_.integer(Op::add, lane, 1);
  const Number size = b_.built_in(BuiltIn::subgroup_size);
  const auto between = [&](Number first, Number end) {
    Numbers mask = lanes_below(end);
    const Numbers below = lanes_below(first);
    for (size_t i = 0; i < mask.size(); ++i) mask[i] = b_.integer(Op::bit_xor, mask[i], below[i]);
    return mask;
  };
  switch (which) {
    case spv::BuiltIn::SubgroupSize: return {size};
    case spv::BuiltIn::NumSubgroups: return {b_.built_in(BuiltIn::subgroup_count)};
    case spv::BuiltIn::SubgroupId: return {b_.built_in(BuiltIn::subgroup_id)};
    case spv::BuiltIn::SubgroupLocalInvocationId: return {lane};
    case spv::BuiltIn::SubgroupEqMask: return between(lane, next);
    case spv::BuiltIn::SubgroupGeMask: return between(lane, size);
    case spv::BuiltIn::SubgroupGtMask: return between(next, size);
    case spv::BuiltIn::SubgroupLeMask: return lanes_below(next);
    case spv::BuiltIn::SubgroupLtMask: return lanes_below(lane);
    default: refuse(fmt::format("BuiltIn {}", static_cast<uint32_t>(which)));
  }
}

}  // namespace opgate::interpreter
