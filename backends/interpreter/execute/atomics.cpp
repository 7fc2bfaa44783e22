#include <cstring>

#include "backends/interpreter/execute/machine.hpp"
#include "ops/plan/kernel.hpp"

namespace opgate::interpreter {

void Machine::run_atomic(const Instruction& instruction, const Slot* slots, const Target& target,
                         Lanes lanes) {
  using Action = Access::Action;
  const Access& access = program_.accesses[instruction.detail];
  Memory& memory = *target.memory;
  const bool wide = is_wide(access.format);
  const Slot* data = slots + instruction.results + access.address_operands();
  const uint32_t bytes = memory.image() ? 4 : access.extent;
  if (memory.image() && (memory.image()->channels != 1 || size_of(memory.image()->dtype) != 4))
    throw Unsupported("an atomic operation needs an image with one channel of 32 bits");
  for (size_t turn = 0; turn < lanes.size(); ++turn) {
    const uint16_t lane = lanes[launch_.device.reverse_order ? lanes.size() - 1 - turn : turn];
    const auto at = static_cast<size_t>(offsets_[lane]);
    Tracked old;
    std::memcpy(&old.bits.value, &memory.bytes()[at], bytes);
    std::memcpy(&old.bits.undefined, &memory.undefined()[at], bytes);
    if (old.bits.undefined != 0)
      old.origin = read_at(memory.origin(at + std::countr_zero(old.bits.undefined) / 8), access.site, lane,
                           access.variable);
    set_tracked(slots, wide, lane, old);

    for (size_t cell = 0; target.history != nullptr && cell < bytes;
         cell += size_t{1} << target.history->shift) {
      const Conflict conflict =
          races_.atomic(*target.history, (at + cell) >> target.history->shift, lane, instruction.detail);
      if (conflict.gap != Gap::none) report_race(instruction.detail, target.history->space, conflict, false);
    }
    if (access.action == Action::load) continue;

    Tracked value = tracked(data, wide, lane);
    if (access.action == Action::combine) value = combine(access.combine, access.format, old, value);
    if (access.action == Action::compare_exchange) {
      // A guess that was read from this memory has its undefined bits too, and so matches them.
      const Tracked guess = tracked(data + (wide ? 2 : 1), wide, lane);
      const uint64_t differ = old.bits.value ^ guess.bits.value;
      const bool decided = (differ & ~old.bits.undefined & ~guess.bits.undefined) != 0;
      if (!decided && (old.bits.undefined & ~guess.bits.undefined) != 0)
        inspector_.report_use(old.origin, spot(access.site, lane), "a compare-and-swap");
      if (differ != 0) continue;
    }
    std::memcpy(&memory.bytes()[at], &value.bits.value, bytes);
    set_memory_undefined(access, target, at, bytes, as_stored(value, lane, true), lane);
  }
}

}  // namespace opgate::interpreter
