// Where each lane's access lands, and whether that is allowed. Local variables are here too.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <iterator>

#include "backends/interpreter/execute/machine.hpp"

namespace opgate::interpreter {
namespace {

/// Offsets are kept within this distance, so that no sum of them overflows.
constexpr int64_t kFarAway = int64_t{1} << 48;

const Slot* indices_of(const Access& access, const Slot* address) {
  return address + (access.addressing == Access::Addressing::pointer ? 2 : 0);
}

bool is_past(Access::Index index, uint32_t value) {
  return index.length != Access::kSignedOffset && value >= index.length;
}

int64_t scaled(Access::Index index, uint32_t value) {
  return std::clamp(int64_t{static_cast<int32_t>(value)} * index.stride, -kFarAway, kFarAway);
}

}  // namespace

/// Sets `offsets_`, and gives whether each index is within its array in every lane.
bool Machine::compute_offsets(const Access& access, const Slot* address, Lanes lanes, const Memory* memory) {
  int64_t* offsets = offsets_.data();
  if (access.addressing == Access::Addressing::texel) {
    const ImageShape& image = *memory->image();
    const auto texel_bytes = static_cast<int64_t>(size_of(image.dtype) * image.channels);
    for (const uint16_t lane : lanes) {
      const uint32_t x = rows_[address[0]][lane];
      const uint32_t y = rows_[address[1]][lane];
      const uint32_t z = rows_[address[2]][lane];
      const bool inside = x < image.extent[0] && y < image.extent[1] && z < image.extent[2];
      offsets[lane] =
          inside ? ((int64_t{z} * image.extent[1] + y) * image.extent[0] + x) * texel_bytes : -kFarAway;
    }
    return true;
  }
  // `take_target` has left a pointer's distance from the start of its target there.
  bool started = access.addressing == Access::Addressing::pointer;
  bool within = true;
  const Slot* slot = indices_of(access, address);
  for (const Access::Index index : access.indices) {
    const uint32_t* values = rows_[*slot++];
    const int64_t start = access.offset;
    if (index.length != Access::kSignedOffset)
      within &= active_.any(values, [index](uint32_t value) { return uint32_t{value >= index.length}; }) == 0;
    if (!started && index.stride < 1U << 16) {
      for (const uint16_t lane : lanes)
        offsets[lane] = start + int64_t{static_cast<int32_t>(values[lane])} * index.stride;
    } else if (index.stride < 1U << 16) {
      for (const uint16_t lane : lanes)
        offsets[lane] += int64_t{static_cast<int32_t>(values[lane])} * index.stride;
    } else {
      for (const uint16_t lane : lanes)
        offsets[lane] = (started ? offsets[lane] : start) + scaled(index, values[lane]);
    }
    started = true;
  }
  if (!started) {
    for (const uint16_t lane : lanes) offsets[lane] = access.offset;
  }
  return within;
}

/// Moves out of `rest` the lanes whose pointers are in the same buffer as the first lane's. A pointer belongs
/// to the buffer that it is in, or else to the nearest one. `target` is null if there is none.
Lanes Machine::take_target(const Access& access, const Slot* address, std::vector<uint16_t>& rest,
                           const Target*& target) {
  const auto nearest = [&](uint64_t pointer) {
    const auto above = addressed_.upper_bound(pointer);
    if (above == addressed_.begin()) return above;
    const auto below = std::prev(above);
    const uint64_t past_start = pointer - below->first;
    const auto size = static_cast<uint64_t>(below->second.size);
    return above == addressed_.end() || past_start <= size || past_start - size < above->first - pointer
               ? below
               : above;
  };
  const auto chosen = nearest(rows_.get(address, true, rest.front()));
  target = chosen == addressed_.end() ? nullptr : &chosen->second;
  if (target != nullptr && target->memory == nullptr) {
    if (rows_.get(address, true, rest.front()) - chosen->first <= static_cast<uint64_t>(target->size))
      throw UnknownContents(std::string(target->name));
    target = nullptr;
  }
  of_target_.clear();
  std::erase_if(rest, [&](uint16_t lane) {
    const uint64_t pointer = rows_.get(address, true, lane);
    if (nearest(pointer) != chosen) return false;
    if (target != nullptr)
      offsets_[lane] =
          std::clamp(static_cast<int64_t>(pointer - chosen->first), -kFarAway, kFarAway) + access.offset;
    of_target_.push_back(lane);
    return true;
  });
  return of_target_;
}

/// Reports the lanes that are out of bounds. Gives those whose whole access is inside the memory, and leaves
/// the others in `outside_`. It leaves `offsets_` counting from the start of the memory, not of the window.
Lanes Machine::keep_inside(const Access& access, const Slot* address, const Target& target, Lanes lanes) {
  const bool indices_within = compute_offsets(access, address, lanes, target.memory);
  const int64_t last = target.size - std::max(access.extent, 1U);
  outside_.clear();
  int64_t signs = 0;
  for (const uint16_t lane : lanes) signs |= offsets_[lane] | (last - offsets_[lane]);
  if (access.alignment > 1) check_alignment(access, target, lanes);
  const bool all_inside = signs >= 0 && indices_within;
  if (!all_inside) report_each_outside(access, address, target, lanes);
  if (target.start != 0) {
    for (const uint16_t lane : lanes) offsets_[lane] += target.start;
  }
  return all_inside ? lanes : Lanes(inside_);
}

/// Also sorts the lanes into `inside_` and `outside_`.
void Machine::report_each_outside(const Access& access, const Slot* address, const Target& target,
                                  Lanes lanes) {
  const int64_t last = target.size - std::max(access.extent, 1U);

  inside_.clear();
  const Slot* indices = indices_of(access, address);
  for (const uint16_t lane : lanes) {
    const int64_t offset = offsets_[lane];
    (offset >= 0 && offset <= last ? inside_ : outside_).push_back(lane);
    bool allowed =
        offset >= 0 && offset < target.size && offset + access.extent <= target.size_in_whole_words();
    for (size_t i = 0; i < access.indices.size(); ++i)
      allowed &= !is_past(access.indices[i], rows_[indices[i]][lane]);
    if (!allowed && !target.robust()) report_outside(access, address, &target, lane);
  }
}

void Machine::check_alignment(const Access& access, const Target& target, Lanes lanes) {
  const auto lane = std::ranges::find_if(lanes, [&](uint16_t each) {
    return (target.address + offsets_[each]) % std::min(access.alignment, 256U) != 0;
  });
  if (lane == lanes.end() || !inspector_.first_time(FindingKind::undefined, &program_, access.site)) return;
  const Spot here = spot(access.site, *lane);
  const Step step{here, fmt::format("accessed here by {}", invocation_of(here))};
  inspector_.report(
      FindingKind::undefined,
      fmt::format(
          "a buffer reference that is declared with an alignment of {} points {} bytes into its buffer",
          access.alignment, offsets_[*lane]),
      access.variable, {&step, 1});
}

void Machine::report_outside(const Access& access, const Slot* address, const Target* target, uint32_t lane) {
  if (!inspector_.first_time(FindingKind::out_of_bounds, &program_, access.site)) return;
  const std::string name = access.variable.empty() ? "an array" : "`" + access.variable + "`";
  const std::string_view verb = !access.writes() ? "read" : access.atomic ? "updated" : "written";
  const auto value = [&](const Slot* slot) { return static_cast<int32_t>(rows_[*slot][lane]); };
  const Slot* indices = indices_of(access, address);
  std::string problem;
  for (size_t i = 0; i < access.indices.size() && problem.empty(); ++i) {
    const Access::Index index = access.indices[i];
    if (index.length != Access::kUnsized && is_past(index, value(indices + i)))
      problem = fmt::format("at index {}, but its length is {}", value(indices + i), index.length);
  }
  if (problem.empty() && target == nullptr) {
    problem = fmt::format("at the address {:#x}, where there is no buffer", rows_.get(address, true, lane));
  } else if (problem.empty() && target->memory->image()) {
    problem =
        fmt::format("at texel ({}, {}, {}), but the image has {} texels", value(address), value(address + 1),
                    value(address + 2), fmt::join(target->memory->image()->extent, " x "));
  } else if (problem.empty()) {
    const bool by_index = !access.indices.empty() && access.indices[0].length == Access::kUnsized;
    problem = fmt::format("at {}bytes {} to {}, but {} has {} bytes",
                          by_index ? fmt::format("index {}, which is ", value(indices)) : "", offsets_[lane],
                          offsets_[lane] + access.extent - 1,
                          target->name.empty() ? "it" : fmt::format("`{}`", target->name), target->size);
  }
  const Spot here = spot(access.site, lane);
  const Step step{here, fmt::format("{} here by {}", verb, invocation_of(here))};
  inspector_.report(FindingKind::out_of_bounds, fmt::format("{} is {} {}", name, verb, problem),
                    access.variable, {&step, 1});
}

/// Reports undefined addresses, and gives whether any is left that only makes the loaded value undefined.
/// That is so for a lookup whose index the shader has masked or clamped, with a value that it was not at
/// fault for.
bool Machine::check_address(const Access& access, const Slot* address) {
  bool harmless = false;
  for (const Slot slot : std::span(address, access.address_operands())) {
    if (!has_undefined(slot)) continue;
    for (const uint16_t lane : rows_.active) {
      const uint32_t bits = undefined_row(slot)[lane];
      if (bits == 0) continue;
      const OriginId origin = read_at(origin_row(slot)[lane], access.site, lane);
      if (access.writes() || inspector_.is_unset(origin) || (bits >> 31 != 0 && !is_robust(access))) {
        inspector_.report_use(origin, spot(access.site, lane), "an address");
      } else {
        harmless = true;
      }
    }
  }
  return harmless;
}

bool Machine::is_robust(const Access& access) const {
  return access.addressing != Access::Addressing::pointer && access.local_slots == 0 &&
         targets_[access.region].robust();
}

void Machine::undefine_lookup(const Instruction& instruction, const Slot* slots) {
  const Slot* address = slots + instruction.results;
  for (const Slot* slot = address; slot < address + instruction.operands; ++slot) {
    for (const uint16_t lane : rows_.active) {
      const Tracked index = tracked(slot, false, lane);
      for (uint32_t i = 0; index.bits.undefined != 0 && i < instruction.results; ++i)
        set_undefined(slots[i], lane, ~0U, index.origin);
    }
  }
}

void Machine::access_local(const Instruction& instruction, const Slot* slots) {
  const Access& access = program_.accesses[instruction.detail];
  const Slot* address = slots + instruction.results;
  const bool stores = access.writes();
  const Slot* data = stores ? address + access.indices.size() : slots;
  const size_t words = stores ? instruction.operands - access.indices.size() : instruction.results;
  const bool undefined_index = check_address(access, address);
  // The first slot that a lane reaches, or kNone if it is out of bounds.
  const auto locate = [&](uint32_t lane) {
    auto slot = static_cast<Slot>(access.region + access.offset);
    for (size_t i = 0; i < access.indices.size(); ++i) {
      const uint32_t index = rows_[address[i]][lane];
      if (index >= access.indices[i].length) {
        report_outside(access, address, nullptr, lane);
        return kNone;
      }
      slot += index * access.indices[i].stride;
    }
    return slot;
  };
  const bool uniform = std::all_of(address, address + access.indices.size(),
                                   [&](Slot slot) { return active_.all_equal(rows_[slot]); });
  if (const Slot first = uniform && (!stores || doubts_.empty()) ? locate(rows_.active[0]) : kNone;
      first != kNone) {
    for (Slot word = 0; word < words; ++word)
      copy(stores ? first + word : data[word], stores ? data[word] : first + word, stores, access.site);
  } else {
    for (size_t word = 0; word < instruction.results; ++word) fill(slots[word], 0);
    for (const uint16_t lane : rows_.active) {
      Slot element = locate(lane);
      for (size_t word = 0; element != kNone && word < words; ++word, ++element) {
        Tracked value = stores ? as_stored(tracked(data + word, false, lane), lane, false)
                               : tracked(&element, false, lane);
        if (value.bits.undefined != 0) value.origin = read_at(value.origin, access.site, lane);
        set_tracked(stores ? &element : data + word, false, lane, value);
      }
    }
  }
  if (undefined_index) undefine_lookup(instruction, slots);
}

}  // namespace opgate::interpreter
