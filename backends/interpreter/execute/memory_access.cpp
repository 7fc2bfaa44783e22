// Loads and stores of buffers and of shared memory. The host must be little-endian, as all Vulkan devices
// are.
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "backends/interpreter/execute/machine.hpp"

namespace opgate::interpreter {
namespace {

static_assert(std::endian::native == std::endian::little);

/// Calls `body` with a zero of the unsigned type of 1, 2 or 4 bytes.
template <class Body>
void with_word_type(uint32_t bytes, Body body) {
  if (bytes == 4) {
    body(uint32_t{});
  } else if (bytes == 2) {
    body(uint16_t{});
  } else {
    body(uint8_t{});
  }
}

template <class T>
T word_at(const std::byte* at) {
  T value;
  std::memcpy(&value, at, sizeof value);
  return value;
}

std::string_view verb_of(const Access& access) {
  return !access.writes() ? "read" : access.atomic ? "updated atomically" : "written";
}

std::string_view explanation_of(Gap gap, Space space) {
  switch (gap) {
    case Gap::no_memory_barrier:
      return space == Space::buffer
                 ? "the barrier between them does not order buffers; call memoryBarrierBuffer() before it"
             : space == Space::image
                 ? "the barrier between them does not order images; call memoryBarrierImage() before it"
                 : "the barrier between them does not order shared memory";
    case Gap::other_workgroup: return "no release and acquire orders the two";
    case Gap::not_coherent:
      return "the release and acquire between them do not apply, because it is not declared coherent";
    case Gap::narrow_scope: return "the scope of the atomics does not include both";
    default: return "no barrier orders the two";
  }
}

}  // namespace

void Machine::access_memory(const Instruction& instruction, const Slot* slots) {
  const Access& access = program_.accesses[instruction.detail];
  const Slot* address = slots + instruction.results;
  const bool undefined_index = check_address(access, address);
  polled_ |= access.coherent && access.action != Access::Action::store;
  if (instruction.op == Op::atomic && access.writes()) races_.release(rows_.active);
  for (uint32_t i = 0; i < instruction.results; ++i) tainted_[slots[i]] = 0;
  if (access.addressing != Access::Addressing::pointer) {
    if (instruction.op != Op::load || !load_uniform(access, slots, address))
      access_target(instruction, slots, targets_[access.region], rows_.active);
  } else {
    for (uint32_t i = 0; i < instruction.results; ++i) fill(slots[i], 0);
    for (std::vector<uint16_t> rest(rows_.active.begin(), rows_.active.end()); !rest.empty();) {
      const Target* target = nullptr;
      const Lanes lanes = take_target(access, address, rest, target);
      if (target != nullptr) {
        access_target(instruction, slots, *target, lanes);
      } else {
        report_outside(access, address, nullptr, lanes[0]);
      }
    }
  }
  if (undefined_index) undefine_lookup(instruction, slots);
}

/// Parameters are read at one address by all lanes, from memory that needs no check but its bounds.
bool Machine::load_uniform(const Access& access, const Slot* slots, const Slot* address) {
  const Target& target = targets_[access.region];
  if (access.addressing != Access::Addressing::indexed || target.history != nullptr ||
      !target.memory->all_defined())
    return false;
  const auto size = static_cast<uint64_t>(target.size);
  auto offset = static_cast<uint64_t>(access.offset);
  for (const Access::Index index : access.indices) {
    const uint32_t* values = rows_[*address++];
    const uint32_t value = values[rows_.active[0]];
    if (value >= index.length || offset > size || !active_.all_equal(values)) return false;
    offset += uint64_t{value} * index.stride;
  }
  if (offset + access.extent > size) return false;
  offset += target.start;
  for (const Access::Word word : access.words) {
    with_word_type(word.bytes, [&](auto zero) {
      fill(*slots++, word_at<decltype(zero)>(&target.memory->bytes()[offset + word.offset]));
    });
  }
  return true;
}

void Machine::access_target(const Instruction& instruction, const Slot* slots, const Target& target,
                            Lanes lanes) {
  const Access& access = program_.accesses[instruction.detail];
  const Slot* address = slots + instruction.results;
  const Slot* data = instruction.op == Op::store ? address + access.address_operands() : slots;
  const Lanes inside = keep_inside(access, address, target, lanes);
  if (instruction.op == Op::atomic) {
    run_atomic(instruction, slots, target, inside);
  } else if (access.addressing == Access::Addressing::texel) {
    if (instruction.op == Op::load) load_texels(instruction, data, target, inside);
    if (instruction.op == Op::store) store_texels(instruction, data, target, inside);
  } else {
    for (size_t i = 0; i < access.words.size(); ++i) {
      if (instruction.op == Op::load) load_word(instruction.detail, target, inside, access.words[i], data[i]);
      if (instruction.op == Op::store) store_word(instruction, target, inside, access.words[i], data[i]);
    }
  }
  for (const uint16_t lane : outside_) access_partly(instruction, slots, target, lane);
}

/// An access that does not lie wholly inside its memory. The words that do are read or written as usual. The
/// others are not written, and read as zero.
void Machine::access_partly(const Instruction& instruction, const Slot* slots, const Target& target,
                            uint16_t lane) {
  const Access& access = program_.accesses[instruction.detail];
  const Slot* data = instruction.op == Op::store ? slots + access.address_operands() : slots;
  const int64_t size = target.start + target.size;
  const int64_t end = target.start + target.size_in_whole_words();
  const bool texel = access.addressing == Access::Addressing::texel;
  if (instruction.op == Op::atomic && offsets_[lane] >= target.start &&
      offsets_[lane] + access.extent <= end && !texel) {
    run_atomic(instruction, slots, target, {&lane, 1});
    return;
  }
  for (size_t i = 0; i < (texel ? instruction.results : access.words.size()); ++i) {
    const int64_t at = texel ? -1 : offsets_[lane] + access.words[i].offset;
    const bool exists =
        instruction.op != Op::atomic && at >= target.start && at + access.words[i].bytes <= end;
    if (instruction.op == Op::store) {
      if (exists) store_word(instruction, target, {&lane, 1}, access.words[i], data[i]);
    } else if (exists) {
      load_word(instruction.detail, target, {&lane, 1}, access.words[i], data[i]);
      if (at + access.words[i].bytes <= size) continue;
      const Tracked value = tracked(data + i, false, lane);
      const OriginId padding = inspector_.made(Cause::padding, access.variable, spot(access.site, lane));
      const uint32_t beyond =
          ~0U << 8 * std::max<int64_t>(size - at, 0) & ~0U >> (32 - 8 * access.words[i].bytes);
      set_undefined(data[i], lane, static_cast<uint32_t>(value.bits.undefined) | beyond,
                    (value.bits.undefined & ~beyond) != 0 ? value.origin : padding);
    } else {
      rows_[data[i]][lane] = 0;
      // Without robustness 2, a buffer gives any of its values, and an image gives zeros with an alpha of 0
      // or 1.
      if (target.robustness == Robustness::bounded && (!texel || i == 3 || instruction.op == Op::atomic))
        set_undefined(data[i], lane, ~0U,
                      inspector_.made(Cause::robust_read, access.variable, spot(access.site, lane)));
    }
  }
}

void Machine::load_word(uint32_t access, const Target& target, Lanes lanes, Access::Word word, Slot result) {
  if (lanes.empty()) return;
  Memory& memory = *target.memory;
  const int64_t* offsets = offsets_.data();
  uint32_t* values = rows_[result];
  with_word_type(word.bytes, [&](auto zero) {
    using Word = decltype(zero);
    const std::byte* bytes = memory.bytes().data() + word.offset;
    const std::byte* undefined = memory.undefined().data() + word.offset;
    if (memory.all_defined()) {
      for (const uint16_t lane : lanes) values[lane] = word_at<Word>(bytes + offsets[lane]);
      return;
    }
    Word any = 0;
    for (const uint16_t lane : lanes) {
      values[lane] = word_at<Word>(bytes + offsets[lane]);
      any |= word_at<Word>(undefined + offsets[lane]);
    }
    for (size_t i = 0; any != 0 && i < lanes.size(); ++i) {
      const uint32_t bits = word_at<Word>(undefined + offsets[lanes[i]]);
      if (bits == 0) continue;
      const OriginId origin = memory.origin(offsets[lanes[i]] + word.offset + std::countr_zero(bits) / 8);
      set_undefined(
          result, lanes[i], bits,
          read_at(origin, program_.accesses[access].site, lanes[i], program_.accesses[access].variable));
    }
  });
  // A texel is one cell, which its first channel stands for.
  if (target.history == nullptr || (memory.image() && word.offset != 0)) return;
  History& history = *target.history;
  const uint32_t cells = std::max(word.bytes >> history.shift, 1U);
  for (uint32_t cell = 0; cell < cells; ++cell) {
    for (const Conflict& conflict :
         races_.read(history, lanes, offsets, word.offset + (cell << history.shift), access))
      report_race(access, history.space, conflict, false);
  }
}

void Machine::store_word(const Instruction& instruction, const Target& target, Lanes lanes, Access::Word word,
                         Slot data) {
  Memory& memory = *target.memory;
  const uint32_t* values = rows_[data];
  const bool undefined = has_undefined(data) || !doubts_.empty();
  const int64_t* offsets = offsets_.data();
  size_t recorded = lanes.size();
  if (target.history != nullptr) {
    const bool one_cell = word.bytes >> target.history->shift == 1;
    recorded =
        one_cell ? races_.write_quickly(*target.history, lanes, offsets, word.offset, instruction.detail) : 0;
  }
  std::byte* bytes = memory.bytes().data() + word.offset;
  std::byte* undefined_bits = memory.undefined().data() + word.offset;
  with_word_type(word.bytes, [&](auto zero) {
    using Word = decltype(zero);
    const auto put = [](std::byte* at, Word value) { std::memcpy(at, &value, sizeof value); };
    for (const uint16_t lane : lanes.first(recorded))
      put(bytes + offsets[lane], static_cast<Word>(values[lane]));
    for (const uint16_t lane : lanes.subspan(recorded)) {
      const auto value = static_cast<Word>(values[lane]);
      record_write(instruction.detail, target, offsets[lane] + word.offset, word.bytes, lane,
                   word_at<Word>(bytes + offsets[lane]) == value);
      put(bytes + offsets[lane], value);
    }
    if (undefined || memory.all_defined()) return;
    for (const uint16_t lane : lanes) put(undefined_bits + offsets[lane], zero);
  });
  if (!undefined) return;
  for (const uint16_t lane : lanes) {
    set_memory_undefined(program_.accesses[instruction.detail], target, offsets[lane] + word.offset,
                         word.bytes, as_stored(tracked(&data, false, lane), lane, true), lane);
  }
}

void Machine::record_write(uint32_t access, const Target& target, size_t at, uint32_t bytes, uint32_t lane,
                           bool same_value) {
  if (target.history == nullptr) return;
  History& history = *target.history;
  for (size_t cell = at >> history.shift; cell <= (at + bytes - 1) >> history.shift; ++cell) {
    const Conflict conflict = races_.write(history, cell, lane, access);
    if (conflict.gap != Gap::none) report_race(access, history.space, conflict, same_value);
  }
}

void Machine::set_memory_undefined(const Access& access, const Target& target, size_t at, uint32_t bytes,
                                   const Tracked& value, uint32_t lane) {
  OriginId origin = value.bits.undefined != 0 ? read_at(value.origin, access.site, lane) : 0;
  if (value.bits.undefined != 0 && !target.shared) {
    if (last_store_.from != origin || last_store_.site != access.site)
      last_store_ = {origin, access.site, inspector_.stored(origin, spot(access.site, lane))};
    origin = last_store_.to;
  }
  target.memory->set_undefined(at, bytes, value.bits.undefined, origin);
}

void Machine::report_race(uint32_t access, Space space, const Conflict& conflict, bool same_value) {
  const Access& present = program_.accesses[access];
  const Access& earlier = program_.accesses[conflict.earlier.access];
  same_value &= earlier.action == Access::Action::store && present.action == Access::Action::store;
  if (!inspector_.first_time(FindingKind::race, &program_, present.site,
                             2 * earlier.site + (same_value ? 1 : 0)))
    return;
  const uint32_t lane = conflict.lane;
  const uint32_t workgroup = races_.workgroup_of(conflict.earlier);
  const Spot here = spot(present.site, lane);
  const Spot there = spot(earlier.site, conflict.earlier.lane, workgroup);
  const std::string_view relation = workgroup != workgroup_                            ? "another workgroup"
                                    : (conflict.earlier.lane ^ lane) >= subgroup_size_ ? "another subgroup"
                                                                                       : "the same subgroup";
  const std::array<Step, 2> steps{
      {{here, fmt::format("{} here by {}", verb_of(present), invocation_of(here))},
       {there, fmt::format("{} here by {}", verb_of(earlier), invocation_of(there))}}};
  inspector_.report(
      FindingKind::race,
      fmt::format("{} is {} by one invocation and {} by an invocation of {}, and {}{}",
                  present.variable.empty() ? "memory" : "`" + present.variable + "`", verb_of(present),
                  verb_of(earlier), relation, explanation_of(conflict.gap, space),
                  same_value ? "; both wrote the same value" : ""),
      present.variable, steps, same_value);
}

}  // namespace opgate::interpreter
