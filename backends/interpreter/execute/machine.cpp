#include "backends/interpreter/execute/machine.hpp"

#include <algorithm>
#include <cstring>

#include "support/error.hpp"

namespace opgate::interpreter {
namespace {

/// A workgroup may take this many steps, and this many more for each byte that the dispatch can reach, before
/// it counts as endless. That is enough to compare every pair of 10,000 elements.
constexpr int64_t kStepsOfAnyWorkgroup = int64_t{1} << 30;
constexpr int64_t kStepsForEachByte = int64_t{1} << 14;

FloatRules rules_for(const Behaviour& device, const Program& program) {
  FloatRules rules{.device = device};
  for (const Format format : {Format::f16, Format::bf16, Format::f32, Format::f64}) {
    const FloatDemands& demands = program.float_demands[static_cast<size_t>(format)];
    rules.modes[static_cast<size_t>(format)] = {
        demands.toward_zero.value_or(device.round_toward_zero),
        demands.flush.value_or(format == Format::f16 ? device.flush_half_subnormals
                                                     : device.flush_subnormals)};
  }
  return rules;
}

/// What the accesses to one memory need of its history.
struct HistoryNeeds {
  Space space = Space::buffer;
  uint32_t cell_bytes = 16;
  bool reads = false;
  bool writes = false;
  bool atomics = false;

  void add(const Access& access, const Memory& memory) {
    reads |= !access.writes();
    writes |= access.writes();
    atomics |= access.atomic && access.writes();
    for (const Access::Word& word : access.words) cell_bytes = std::min(cell_bytes, word.bytes);
    if (memory.image())
      cell_bytes = static_cast<uint32_t>(size_of(memory.image()->dtype)) * memory.image()->channels;
  }
};

}  // namespace

void run_dispatch(const Launch& launch, Inspector& inspector) {
  if (launch.program->matrix_lanes != 0 && launch.program->matrix_lanes != launch.device.subgroup_size)
    fail("the shader's cooperative matrices were decoded for another subgroup size");
  inspector.retain(launch.program);
  std::make_unique<Machine>(launch, inspector)->run();
}

Machine::Machine(const Launch& launch, Inspector& inspector)
    : launch_(launch),
      program_(*launch.program),
      inspector_(inspector),
      rules_(rules_for(launch.device, program_)),
      races_(program_, launch.device.subgroup_size),
      subgroup_size_(launch.device.subgroup_size),
      tainted_(program_.slot_count),
      unset_origins_(program_.sources.size()),
      offsets_(program_.invocations()),
      splits_(program_.blocks.size()),
      turns_(program_.blocks.size()),
      visits_(program_.blocks.size()) {
  // The spare chunk keeps rows from lying a multiple of 4,096 bytes apart, which would make them fight for
  // the cache.
  rows_.stride = ((program_.invocations() + kChunk - 1) / kChunk + 1) * kChunk;
  const size_t words = rows_.stride * program_.slot_count;
  values_ = ZeroedVector<uint32_t>(words);
  undefined_ = ZeroedVector<uint32_t>(words);
  origins_ = ZeroedVector<OriginId>(words);
  rows_.words = values_.data();
  for (Slot slot = 0; slot < program_.constants.size(); ++slot)
    std::fill_n(rows_[slot], rows_.stride, program_.constants[slot]);
  place_lanes();
  bind_regions();
  attach_histories();
}

void Machine::place_lanes() {
  const uint32_t count = program_.invocations();
  const uint32_t subgroups = (count + subgroup_size_ - 1) / subgroup_size_;
  const auto [width, height, depth] = program_.workgroup;
  local_ids_.resize(count);
  uint32_t next = 0;
  for (uint32_t index = 0; index < count; ++index) {
    uint32_t lane = launch_.device.mapping == Mapping::reversed ? count - 1 - index : index;
    if (launch_.device.mapping == Mapping::strided) {
      do {
        lane = next % subgroups * subgroup_size_ + next / subgroups;
        ++next;
      } while (lane >= count);
    }
    local_ids_[lane] = {index % width, index / width % height, index / width / height, index};
    all_lanes_.add(lane);
  }
}

Machine::Target Machine::target_for(const Window& window) {
  const Memory* memory = window.memory;
  const size_t size = memory != nullptr ? std::min(window.size, memory->size() - window.offset) : window.size;
  return {.memory = window.memory,
          .robustness = window.robustness,
          .start = static_cast<int64_t>(window.offset),
          .size = static_cast<int64_t>(size),
          .name = window.name.empty() && memory != nullptr ? memory->name() : window.name};
}

Machine::Target Machine::bound_target(const Region& region) {
  const bool shared = region.kind == Region::Kind::shared;
  if (region.kind == Region::Kind::push_constants && launch_.push_constants != nullptr)
    return target_for({launch_.push_constants});
  if ((region.kind != Region::Kind::buffer && region.kind != Region::Kind::image) ||
      region.element == kNone) {
    Memory& memory = own_memory_.emplace_back(region.name, shared ? region.bytes : region.contents.size());
    std::ranges::copy(region.contents, memory.bytes().begin());
    Target target = target_for({&memory});
    target.shared = shared;
    return target;
  }
  const bool is_image = region.kind == Region::Kind::image;
  const auto bound = launch_.descriptors.find({region.set, region.binding, region.element});
  if (bound == launch_.descriptors.end() || bound->second.memory->image().has_value() != is_image) {
    fail("the shader needs {} at binding {} of set {}", is_image ? "an image" : "a buffer", region.binding,
         region.set);
  }
  return target_for(bound->second);
}

void Machine::bind_regions() {
  for (const Region& region : program_.regions) targets_.push_back(bound_target(region));
  for (const auto& [address, window] : launch_.addresses)
    (addressed_[address] = target_for(window)).address = address;
  for (uint32_t region = 0; region < targets_.size(); ++region) {
    if (program_.regions[region].addressed) addressed_[address_of_region(region)] = targets_[region];
  }
}

void Machine::attach_histories() {
  std::map<const Memory*, HistoryNeeds> needs;
  const auto add = [&](const Access& access, const Target& target) {
    if (target.memory == nullptr) return;
    HistoryNeeds& need = needs[target.memory];
    need.space = target.shared ? Space::shared : target.memory->image() ? Space::image : Space::buffer;
    need.add(access, *target.memory);
  };
  for (const Block& block : program_.blocks) {
    for (const Instruction& instruction : block.instructions) {
      if (instruction.op < Op::load || instruction.op > Op::atomic) continue;
      const Access& access = program_.accesses[instruction.detail];
      if (access.addressing != Access::Addressing::pointer) {
        add(access, targets_[access.region]);
        continue;
      }
      for (const auto& [address, target] : addressed_) add(access, target);
    }
  }
  workgroup_allowance_ = kStepsOfAnyWorkgroup;
  for (const auto& [memory, need] : needs) {
    if (memory->is_dummy) continue;
    if (need.space != Space::shared)
      workgroup_allowance_ += kStepsForEachByte * static_cast<int64_t>(memory->size());
    if (need.writes)
      histories_.try_emplace(memory, need.space, memory->size_in_whole_words(), need.cell_bytes, need.reads,
                             need.atomics);
  }
  const auto attach = [&](Target& target) {
    if (const auto found = histories_.find(target.memory); found != histories_.end())
      target.history = &found->second;
  };
  std::ranges::for_each(targets_, attach);
  for (auto& [address, target] : addressed_) attach(target);
}

void Machine::run() {
  const auto [x, y, z] = launch_.workgroups;
  const uint64_t plane = uint64_t{x} * y;
  if (launch_.chosen.empty() && z != 0 && plane > kNone / z)
    throw OverBudget("the dispatch has more workgroups than the interpreter can count");
  const uint64_t count = launch_.chosen.empty() ? plane * z : launch_.chosen.size();
  try {
    for (uint64_t number = 0; number < count; ++number) {
      start_workgroup(number);
      run_workgroup();
    }
  } catch (...) {
    record_coverage();
    throw;
  }
  record_coverage();
}

void Machine::start_workgroup(uint64_t number) {
  workgroup_ = number;
  workgroup_id_ = workgroup_id(number);
  races_.begin_workgroup(static_cast<uint32_t>(number));
  std::ranges::fill(tainted_, 0);
  for (size_t index = 0; index < targets_.size(); ++index) {
    if (!targets_[index].shared) continue;
    Memory& memory = *targets_[index].memory;
    std::ranges::fill(memory.bytes(), std::byte{0});
    if (program_.regions[index].zeroed) {
      memory.define_all();
    } else {
      memory.undefine_all(inspector_.unset(Cause::unset_shared, memory.name()));
    }
  }
  step_limit_ = std::min(launch_.step_budget, inspector_.inspection().steps + workgroup_allowance_);
}

std::array<uint32_t, 3> Machine::workgroup_id(uint64_t number) const {
  if (!launch_.chosen.empty()) return launch_.chosen[number];
  const auto [x, y, z] = launch_.workgroups;
  if (launch_.device.reverse_order) number = uint64_t{x} * y * z - 1 - number;
  return {static_cast<uint32_t>(number % x), static_cast<uint32_t>(number / x % y),
          static_cast<uint32_t>(number / x / y)};
}

Spot Machine::spot(uint32_t site, uint32_t lane, uint64_t workgroup) const {
  return {&program_,
          site,
          workgroup == workgroup_ ? workgroup_id_ : workgroup_id(workgroup),
          {local_ids_[lane][0], local_ids_[lane][1], local_ids_[lane][2]}};
}

void Machine::execute(const Instruction& instruction) {
  const Slot* slots = &program_.slots[instruction.first];
  if (instruction.op <= Op::convert) {
    if (is_integer_op(instruction.op)) {
      compute_integers(instruction, slots, rows_);
    } else {
      compute_reals(instruction, slots, rows_, rules_);
    }
    track_arithmetic(instruction, slots);
    return;
  }
  switch (instruction.op) {
    case Op::select: select(instruction, slots); break;
    case Op::copy:
      copy(slots[0], slots[1], (instruction.flags & Instruction::unmasked) == 0, instruction.site);
      break;
    case Op::undefine: undefine(instruction, slots); break;
    case Op::undefine_if: undefine_if(instruction, slots); break;
    case Op::built_in: set_built_in(static_cast<BuiltIn>(instruction.detail), slots[0]); break;
    case Op::load_local:
    case Op::store_local: access_local(instruction, slots); break;
    case Op::load:
    case Op::store:
    case Op::atomic: access_memory(instruction, slots); break;
    case Op::region_size: {
      const Target& target = targets_[instruction.detail];
      const std::optional<ImageShape>& image = target.memory->image();
      for (uint32_t i = 0; i < instruction.results; ++i)
        fill(slots[i], image ? image->extent[i] : static_cast<uint32_t>(target.size));
      break;
    }
    case Op::barrier: races_.barrier(program_.barriers[instruction.detail], rows_.active); break;
    default: run_subgroups(instruction, slots);
  }
}

void Machine::set_built_in(BuiltIn which, Slot result) {
  const auto number = static_cast<uint32_t>(which);
  const auto each = [&](const auto& value_of) {
    tainted_[result] = 0;
    for (const uint16_t lane : rows_.active) rows_[result][lane] = value_of(lane);
  };
  if (which < BuiltIn::workgroup_id || which == BuiltIn::local_index) {
    each([&](uint32_t lane) { return local_ids_[lane][std::min(number, 3U)]; });
  } else if (which < BuiltIn::local_index) {
    fill(result, (which < BuiltIn::workgroup_count ? workgroup_id_ : launch_.workgroups)[number % 3]);
  } else if (which == BuiltIn::subgroup_id) {
    each([shift = std::countr_zero(subgroup_size_)](uint32_t lane) { return lane >> shift; });
  } else if (which == BuiltIn::lane) {
    each([&](uint32_t lane) { return lane & (subgroup_size_ - 1); });
  } else {
    fill(result, which == BuiltIn::subgroup_size
                     ? subgroup_size_
                     : (program_.invocations() + subgroup_size_ - 1) / subgroup_size_);
  }
}

void Machine::record_coverage() {
  ShaderCoverage& coverage = inspector_.inspection().coverage[program_.listing->key];
  coverage.blocks = program_.basic_blocks;
  for (size_t index = 0; index < visits_.size(); ++index) {
    if (visits_[index] == 0) continue;
    const Block& block = program_.blocks[index];
    coverage.ran.insert(block.labels.begin(), block.labels.end());
    coverage.branches.insert(block.constant_edges.begin(), block.constant_edges.end());
    for (size_t side = 0; side < 2; ++side) {
      if ((visits_[index] & kTookExit << side) != 0 && block.edges[side].first != 0)
        coverage.branches.insert(block.edges[side]);
    }
  }
}

}  // namespace opgate::interpreter
