#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "backends/interpreter/checks/races.hpp"
#include "backends/interpreter/code/floats.hpp"
#include "backends/interpreter/code/integers.hpp"
#include "backends/interpreter/dispatch.hpp"
#include "backends/interpreter/execute/lanes.hpp"

namespace opgate::interpreter {

/// Runs one dispatch, a workgroup at a time. All the lanes of a workgroup that are at the same block run it
/// together, whatever their subgroups, so one decoded instruction does the work of up to 1,024 invocations.
/// Each group of methods has a file of its own.
class Machine {
 public:
  Machine(const Launch& launch, Inspector& inspector);

  void run();

 private:
  /// The bits of `visits_`. The second exit's is the next one up.
  static constexpr uint8_t kRan = 1;
  static constexpr uint8_t kTookExit = 2;

  /// A number with its undefined bits, and where those came from.
  struct Tracked {
    Bits bits;
    OriginId origin = 0;
  };

  /// The inspector's last answer. Neighbouring lanes nearly always ask it the same.
  struct DerivedOrigin {
    OriginId from = 0;
    uint32_t site = kNone;
    OriginId to = 0;
  };

  struct Target {
    Memory* memory = nullptr;
    History* history = nullptr;  ///< Null if the dispatch can't write it.
    bool shared = false;
    Robustness robustness = Robustness::none;
    int64_t start = 0;  ///< Of the window, in the memory.
    int64_t size = 0;
    std::string_view name;
    uint64_t address = 0;

    /// The device makes an access outside it harmless.
    bool robust() const { return robustness != Robustness::none; }
    /// A shader may touch the whole word that holds the last byte.
    int64_t size_in_whole_words() const {
      return std::min((size + 3) / 4 * 4, static_cast<int64_t>(memory->size_in_whole_words()) - start);
    }
  };

  /// Lanes that wait to run a block.
  struct Waiting {
    uint32_t block = 0;
    Mask lanes;
  };

  struct Split {
    int64_t step = 0;
    Mask lanes;
  };

  /// What lies between a branch and the first block that all its paths reach.
  struct Fork {
    uint32_t join = kNone;  ///< kNone for the end of the shader.
    std::vector<Slot> written;
    bool stores = false;
    bool only_selects = true;  ///< The paths only compute the value of an expression, as for `?:`.
  };

  /// Lanes that branched on an undefined value. Until the paths join, all that they store is undefined, and
  /// afterwards so is each variable that either path may have set.
  struct Doubt {
    const Fork* fork = nullptr;
    uint32_t site = 0;
    OriginId origin = 0;
    Mask lanes;
    Mask stored;
  };

  // machine.cpp
  void place_lanes();
  static Target target_for(const Window& window);
  Target bound_target(const Region& region);
  void bind_regions();
  void attach_histories();
  void start_workgroup(uint64_t number);
  void execute(const Instruction& instruction);
  void set_built_in(BuiltIn which, Slot result);
  void record_coverage();
  std::array<uint32_t, 3> workgroup_id(uint64_t number) const;
  Spot spot(uint32_t site, uint32_t lane) const { return spot(site, lane, workgroup_); }
  Spot spot(uint32_t site, uint32_t lane, uint64_t workgroup) const;

  // scheduler.cpp
  void run_workgroup();
  void activate(const Mask& lanes);
  static void add_waiting(std::vector<Waiting>& list, uint32_t block, const Mask& lanes);
  uint32_t next_block();
  uint32_t leave_block(uint32_t index);
  uint32_t follow(uint32_t from, uint32_t to);
  bool let_others_run(uint32_t block);
  void report_divergent_barrier(const Block& block);
  [[noreturn]] void stop(uint32_t block);

  // doubts.cpp
  void check_condition(uint32_t block);
  const Fork& fork_at(uint32_t block);
  void settle_doubts(uint32_t block);
  /// The value that a lane stores: all undefined if the lane is in doubt.
  Tracked as_stored(Tracked value, uint32_t lane, bool to_memory);

  // registers.cpp
  uint32_t* undefined_row(Slot slot) { return &undefined_[slot * rows_.stride]; }
  OriginId* origin_row(Slot slot) { return &origins_[slot * rows_.stride]; }
  /// Whether an active lane has an undefined bit there.
  bool has_undefined(Slot slot) { return tainted_[slot] != 0 && find_undefined(slot); }
  bool find_undefined(Slot slot);
  Tracked tracked(const Slot* slots, bool wide, uint32_t lane);
  void set_undefined(Slot slot, uint32_t lane, uint32_t bits, OriginId origin);
  void set_tracked(const Slot* slots, bool wide, uint32_t lane, const Tracked& value);
  void fill(Slot result, uint32_t value);
  /// Gives an origin that has no place yet this one.
  OriginId read_at(OriginId origin, uint32_t site, uint32_t lane, const std::string& variable = {});
  void copy(Slot to, Slot from, bool masked, uint32_t site);
  void undefine(const Instruction& instruction, const Slot* slots);
  void undefine_if(const Instruction& instruction, const Slot* slots);
  void select(const Instruction& instruction, const Slot* slots);
  void track_arithmetic(const Instruction& instruction, const Slot* slots);
  Tracked combine(Op op, Format format, const Tracked& a, const Tracked& b) const;

  // addresses.cpp
  bool compute_offsets(const Access& access, const Slot* address, Lanes lanes, const Memory* memory);
  Lanes take_target(const Access& access, const Slot* address, std::vector<uint16_t>& rest,
                    const Target*& target);
  Lanes keep_inside(const Access& access, const Slot* address, const Target& target, Lanes lanes);
  void check_alignment(const Access& access, const Target& target, Lanes lanes);
  void report_each_outside(const Access& access, const Slot* address, const Target& target, Lanes lanes);
  bool check_address(const Access& access, const Slot* address);
  bool is_robust(const Access& access) const;
  /// Makes a load's results undefined in the lanes where its address is.
  void undefine_lookup(const Instruction& instruction, const Slot* slots);
  void report_outside(const Access& access, const Slot* address, const Target* target, uint32_t lane);
  void access_local(const Instruction& instruction, const Slot* slots);

  // memory_access.cpp
  void access_memory(const Instruction& instruction, const Slot* slots);
  bool load_uniform(const Access& access, const Slot* slots, const Slot* address);
  void access_target(const Instruction& instruction, const Slot* slots, const Target& target, Lanes lanes);
  void access_partly(const Instruction& instruction, const Slot* slots, const Target& target, uint16_t lane);
  void load_word(uint32_t access, const Target& target, Lanes lanes, Access::Word word, Slot result);
  void store_word(const Instruction& instruction, const Target& target, Lanes lanes, Access::Word word,
                  Slot data);
  void set_memory_undefined(const Access& access, const Target& target, size_t at, uint32_t bytes,
                            const Tracked& value, uint32_t lane);
  void record_write(uint32_t access, const Target& target, size_t at, uint32_t bytes, uint32_t lane,
                    bool same_value);
  void report_race(uint32_t access, Space space, const Conflict& conflict, bool same_value);

  // atomics.cpp
  void run_atomic(const Instruction& instruction, const Slot* slots, const Target& target, Lanes lanes);

  // texels.cpp
  void load_texels(const Instruction& instruction, const Slot* results, const Target& target, Lanes lanes);
  void store_texels(const Instruction& instruction, const Slot* data, const Target& target, Lanes lanes);

  // subgroups.cpp
  /// Takes from `rest` the lanes that are in the same run of `width` as its first.
  static Lanes take_cluster(Lanes& rest, uint32_t width);
  void run_subgroups(const Instruction& instruction, const Slot* slots);
  void shuffle(const Instruction& instruction, const Slot* slots, Lanes lanes);
  void ballot(const Slot* slots, Lanes lanes);
  void reduce(const Instruction& instruction, const Slot* slots, Lanes lanes);
  void multiply_matrices(const Instruction& instruction, const Slot* slots, Lanes lanes);

  const Launch& launch_;
  const Program& program_;
  Inspector& inspector_;
  FloatRules rules_;
  RaceDetector races_;
  uint32_t subgroup_size_;
  std::vector<std::array<uint32_t, 4>> local_ids_;  ///< For each lane: x, y, z and the index.
  uint64_t workgroup_ = 0;                          ///< Its place in the order in which they run.
  std::array<uint32_t, 3> workgroup_id_{};

  // Registers. A slot that is not tainted is defined in all lanes, and its other two rows mean nothing.
  ZeroedVector<uint32_t> values_;
  ZeroedVector<uint32_t> undefined_;
  ZeroedVector<OriginId> origins_;
  std::vector<uint8_t> tainted_;
  Rows rows_;
  std::vector<OriginId> unset_origins_;  ///< By source, and zero until it is needed.
  DerivedOrigin last_read_;
  DerivedOrigin last_store_;

  // Memory.
  std::vector<Target> targets_;  ///< By region.
  std::map<uint64_t, Target> addressed_;
  std::deque<Memory> own_memory_;
  std::map<const Memory*, History> histories_;
  std::vector<int64_t> offsets_;  ///< For each lane, of the access that is running. See `keep_inside`.
  std::vector<uint16_t> inside_;
  std::vector<uint16_t> outside_;
  std::vector<uint16_t> of_target_;

  // Control.
  Mask all_lanes_;
  Mask finished_;
  ActiveLanes active_;
  bool all_active_ = true;         ///< Every lane that has not finished is active.
  std::vector<Waiting> waiting_;   ///< The lowest block last.
  std::vector<Waiting> sleeping_;  ///< Subgroups that have polled for long, and let the others run.
  std::vector<Waiting> at_barrier_;
  bool has_slept_ = false;
  bool polled_ = false;
  uint32_t polls_ = 0;
  std::vector<Split> splits_;    ///< For each block, the last time that its branch parted lanes.
  std::vector<uint64_t> turns_;  ///< For each loop's first block, since the loop was entered.
  std::vector<uint8_t> visits_;  ///< For each block: whether it ran, and which exits it took.
  std::vector<Doubt> doubts_;
  std::map<uint32_t, Fork> forks_;
  int64_t workgroup_allowance_ = 0;
  int64_t step_limit_ = 0;
};

}  // namespace opgate::interpreter
