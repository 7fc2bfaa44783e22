// Moves between registers, and how undefined bits pass through arithmetic.
#include <algorithm>
#include <cstring>

#include "backends/interpreter/execute/machine.hpp"

namespace opgate::interpreter {
namespace {

/// Sets the selected words of a row to a function of the lane.
template <class Function>
void blend(uint32_t* __restrict row, const uint32_t* __restrict selector, size_t begin, size_t end,
           Function value_of) {
  for (size_t chunk = begin; chunk < end; chunk += kChunk) {
    std::array<uint32_t, kChunk> values{};
    for (size_t i = 0; i < kChunk; ++i) values[i] = value_of(chunk + i);
    for (size_t i = 0; i < kChunk; ++i) row[chunk + i] ^= (row[chunk + i] ^ values[i]) & selector[chunk + i];
  }
}

}  // namespace

bool Machine::find_undefined(Slot slot) {
  const bool found = active_.any(undefined_row(slot)) != 0;
  if (!found && all_active_) tainted_[slot] = 0;
  return found;
}

Machine::Tracked Machine::tracked(const Slot* slots, bool wide, uint32_t lane) {
  Tracked value{{rows_.get(slots, wide, lane)}};
  for (size_t word = wide ? 2 : 1; word-- > 0;) {
    if (tainted_[slots[word]] == 0 || undefined_row(slots[word])[lane] == 0) continue;
    value.bits.undefined |= uint64_t{undefined_row(slots[word])[lane]} << 32 * word;
    value.origin = origin_row(slots[word])[lane];
  }
  return value;
}

void Machine::set_undefined(Slot slot, uint32_t lane, uint32_t bits, OriginId origin) {
  if (tainted_[slot] == 0) {
    if (bits == 0) return;
    std::fill_n(undefined_row(slot), rows_.stride, 0);
    tainted_[slot] = 1;
  }
  undefined_row(slot)[lane] = bits;
  origin_row(slot)[lane] = origin;
}

void Machine::set_tracked(const Slot* slots, bool wide, uint32_t lane, const Tracked& value) {
  rows_.set(slots, wide, lane, value.bits.value);
  set_undefined(slots[0], lane, static_cast<uint32_t>(value.bits.undefined), value.origin);
  if (wide) set_undefined(slots[1], lane, static_cast<uint32_t>(value.bits.undefined >> 32), value.origin);
}

void Machine::fill(Slot result, uint32_t value) {
  std::fill(rows_[result] + rows_.begin, rows_[result] + rows_.end, value);
  tainted_[result] = 0;
}

OriginId Machine::read_at(OriginId origin, uint32_t site, uint32_t lane, const std::string& variable) {
  if (inspector_.has_place(origin)) return origin;
  if (last_read_.from != origin || last_read_.site != site)
    last_read_ = {origin, site, inspector_.first_read(origin, spot(site, lane), variable)};
  return last_read_.to;
}

void Machine::copy(Slot to, Slot from, bool masked, uint32_t site) {
  if (to == from) return;
  const uint32_t* source = rows_[from];
  const bool whole = !masked || all_active_;
  if (whole) {
    std::copy(source + rows_.begin, source + rows_.end, rows_[to] + rows_.begin);
    tainted_[to] = 0;
  } else {
    blend(rows_[to], active_.selector(), rows_.begin, rows_.end,
          [source](size_t lane) { return source[lane]; });
  }
  if (has_undefined(from)) {
    for (const uint16_t lane : rows_.active) {
      const uint32_t bits = undefined_row(from)[lane];
      set_undefined(to, lane, bits, bits != 0 ? read_at(origin_row(from)[lane], site, lane) : 0);
    }
  } else if (tainted_[to] != 0) {
    blend(undefined_row(to), active_.selector(), rows_.begin, rows_.end, [](size_t) { return 0U; });
  }
}

void Machine::undefine(const Instruction& instruction, const Slot* slots) {
  OriginId& origin = unset_origins_[instruction.detail];
  if (origin == 0)
    origin = inspector_.unset(program_.sources[instruction.detail].cause,
                              program_.sources[instruction.detail].variable);
  for (const Slot slot : std::span(slots, instruction.results)) {
    set_undefined(slot, rows_.active[0], ~0U, origin);
    blend(rows_[slot], active_.selector(), rows_.begin, rows_.end, [](size_t) { return 0U; });
    blend(undefined_row(slot), active_.selector(), rows_.begin, rows_.end, [](size_t) { return ~0U; });
    OriginId* origins = origin_row(slot);
    if (all_active_) {
      std::fill(origins + rows_.begin, origins + rows_.end, origin);
    } else {
      for (const uint16_t lane : rows_.active) origins[lane] = origin;
    }
  }
}

void Machine::undefine_if(const Instruction& instruction, const Slot* slots) {
  copy(slots[0], slots[2], false, instruction.site);
  const uint32_t* condition = rows_[slots[1]];
  if ((active_.any(condition) & 1) == 0) return;
  OriginId& origin = unset_origins_[instruction.detail];
  for (const uint16_t lane : rows_.active) {
    if ((condition[lane] & 1) == 0) continue;
    // A condition that holds only by chance points back to the operand that made it undefined.
    const Tracked test = tracked(slots + 1, false, lane);
    const bool by_chance = (test.bits.undefined & 1) != 0;
    if (!by_chance && origin == 0)
      origin = inspector_.made(program_.sources[instruction.detail].cause, "", spot(instruction.site, lane));
    set_undefined(slots[0], lane, ~0U, by_chance ? test.origin : origin);
  }
}

void Machine::select(const Instruction& instruction, const Slot* slots) {
  each_lane(rows_[slots[0]], rows_[slots[1]], rows_[slots[2]], rows_[slots[3]], rows_.begin, rows_.end,
            [](uint32_t condition, uint32_t a, uint32_t b) { return b ^ ((a ^ b) & (0 - (condition & 1))); });
  tainted_[slots[0]] = 0;
  if (!has_undefined(slots[1]) && !has_undefined(slots[2]) && !has_undefined(slots[3])) return;
  for (const uint16_t lane : rows_.active) {
    const Tracked condition = tracked(slots + 1, false, lane);
    const size_t side = (condition.bits.value & 1) != 0 ? 2 : 3;
    Tracked result = tracked(slots + side, false, lane);
    if ((condition.bits.undefined & 1) != 0) {
      const Tracked other = tracked(slots + 5 - side, false, lane);
      result.bits.undefined |= other.bits.undefined | (result.bits.value ^ other.bits.value);
      result.origin = condition.origin;
    }
    if (result.bits.undefined != 0)
      set_undefined(slots[0], lane, static_cast<uint32_t>(result.bits.undefined),
                    read_at(result.origin, instruction.site, lane));
  }
}

void Machine::track_arithmetic(const Instruction& instruction, const Slot* slots) {
  const Slot* operands = slots + instruction.results;
  tainted_[slots[0]] = tainted_[operands[-1]] = 0;
  bool any = false;
  for (uint32_t i = 0; i < instruction.operands; ++i) any |= has_undefined(operands[i]);
  if (!any || (instruction.flags & Instruction::retry_test) != 0) return;
  const bool wide = is_wide(instruction.format);
  const uint32_t width = wide ? 2 : 1;
  for (const uint16_t lane : rows_.active) {
    Tracked first = tracked(operands, wide, lane);
    uint64_t bits = 0;
    if (is_integer_op(instruction.op)) {
      const Tracked second = tracked(operands + width, wide, lane);
      if ((first.bits.undefined | second.bits.undefined) == 0) continue;
      bits = undefined_bits(instruction.op, wide, first.bits, second.bits);
      if (first.bits.undefined == 0) first = second;
    } else {
      for (uint32_t at = width; at < instruction.operands && first.bits.undefined == 0; at += width)
        first = tracked(operands + at, wide, lane);
      if (first.bits.undefined != 0) bits = is_comparison(instruction.op) ? 1 : ~uint64_t{0};
    }
    if (bits == 0) continue;
    const OriginId origin = read_at(first.origin, instruction.site, lane);
    set_undefined(slots[0], lane, static_cast<uint32_t>(bits), origin);
    if (instruction.results == 2) set_undefined(slots[1], lane, static_cast<uint32_t>(bits >> 32), origin);
  }
}

Machine::Tracked Machine::combine(Op op, Format format, const Tracked& a, const Tracked& b) const {
  const bool defined = (a.bits.undefined | b.bits.undefined) == 0;
  const OriginId origin = a.bits.undefined != 0 ? a.origin : b.origin;
  if (is_real(format))
    return {{real_result(op, format, rules_, a.bits.value, b.bits.value), defined ? 0 : ~uint64_t{0}},
            origin};
  const bool wide = is_wide(format);
  return {{integer_result(op, wide, a.bits.value, b.bits.value),
           defined ? 0 : undefined_bits(op, wide, a.bits, b.bits)},
          origin};
}

}  // namespace opgate::interpreter
