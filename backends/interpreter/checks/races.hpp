#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

#include "backends/interpreter/code/program.hpp"
#include "ops/tensor/zeroed.hpp"

namespace opgate::interpreter {

/// One past access to one cell of memory.
struct Record {
  uint32_t time;  ///< Zero for no access.
  uint32_t lane : 10;
  uint32_t access : 22;
};

/// What a dispatch has done to one memory, in cells as small as its smallest access.
struct History {
  /// Two accesses that may both be allowed: the oldest that is still unordered, and the latest of those that
  /// are farthest from it. A later access that races with any of them races with one of these two.
  using Pair = std::array<Record, 2>;

  History(Space space, size_t bytes, uint32_t cell_bytes, bool has_reads, bool has_atomics);

  Space space;
  uint32_t shift;                   ///< From bytes to cells.
  ZeroedVector<Record> writes;      ///< The last one that was not atomic.
  ZeroedVector<Pair> reads;         ///< Empty if the shader has none.
  ZeroedVector<Pair> atomics;       ///< Those that write; likewise.
  ZeroedVector<uint32_t> releases;  ///< When the cell's value last carried a release.
  uint32_t last_write = 0;          ///< The latest time in `writes`.
};

/// Why an earlier access is not ordered before the present one.
enum class Gap : uint8_t {
  none,
  no_barrier,
  no_memory_barrier,  ///< A barrier came between them, but not for this class of memory.
  other_workgroup,
  not_coherent,
  narrow_scope,  ///< Both are atomic, but the scope of one leaves out the other invocation.
};

struct Conflict {
  Record earlier{};
  Gap gap = Gap::none;
  uint16_t lane = 0;  ///< Of the present access.
};

/// Finds races by the memory model's order, whatever the order in which the accesses really ran.
///
/// Time advances at each barrier, and workgroups run one after another. So an order between two accesses is
/// always a comparison of the earlier one's time with a time that a barrier or an atomic has left behind.
class RaceDetector {
 public:
  RaceDetector(const Program& program, uint32_t subgroup_size);

  void begin_workgroup(uint32_t number);
  void barrier(const Barrier& barrier, std::span<const uint16_t> lanes);
  /// These lanes have run a subgroup operation together, so their earlier reads are complete.
  void meet(std::span<const uint16_t> lanes);

  /// The number of the workgroup that made an access.
  uint32_t workgroup_of(const Record& record) const;

  /// Records a read by each lane of the cell that holds its offset plus `extra`. Gives the races, in a list
  /// that the next call overwrites.
  std::span<const Conflict> read(History& history, std::span<const uint16_t> lanes, const int64_t* offsets,
                                 uint32_t extra, uint32_t access);
  /// Records such writes, but only up to the first lane that needs more than a quick test. Gives the number
  /// recorded.
  size_t write_quickly(History& history, std::span<const uint16_t> lanes, const int64_t* offsets,
                       uint32_t extra, uint32_t access);
  /// Each records one access, and gives an earlier one that races with it, if there is any.
  Conflict write(History& history, size_t cell, uint32_t lane, uint32_t access);
  Conflict atomic(History& history, size_t cell, uint32_t lane, uint32_t access);
  /// Call it once for an atomic instruction that writes, before `atomic`.
  void release(std::span<const uint16_t> lanes);

 private:
  using Times = std::vector<uint32_t>;  ///< By lane.

  /// For one class of memory. A lane's writes before each of these times are in that state.
  struct Progress {
    std::array<Times, 3> fenced;  ///< At a scope of at least the subgroup, the workgroup and the device.
    Times subgroup_published;     ///< Fenced, and then a barrier of that width passed.
    Times published;
    Times released_in_workgroup;  ///< Fenced, and then followed by an atomic write.
    Times released;
    uint32_t last_fence = 0;
    std::array<Times, 2> acquired;  ///< The latest release that the lane has acquired, by those two scopes.
  };
  /// What a finished workgroup released: runs of lanes, as the first lane and its time.
  struct Legacy {
    std::array<std::vector<std::pair<uint32_t, uint32_t>>, kSpaces> writes;
    uint32_t reads = 0;
  };

  /// A test that is enough for nearly all accesses. It is a small value, so that a loop can keep it in
  /// registers.
  struct QuickTest {
    uint32_t since;
    uint32_t workgroup_start;
    uint32_t ordered_before;
    uint32_t subgroup_size;

    /// True if the record can't race with the lane.
    bool passes(Record record, uint32_t lane) const;
    void remember(History::Pair& pair, Record record) const;
  };

  QuickTest test_of_writes(const History& history) const;
  QuickTest test_of_reads(const History& history) const;
  Conflict check_read(const History& history, size_t cell, uint32_t lane, uint32_t access) const;
  void tick();
  void check(const Record& earlier, Space space, uint32_t lane, uint32_t access, Conflict& found) const;
  void check_both(const History::Pair& pair, Space space, uint32_t lane, uint32_t access,
                  Conflict& found) const;
  void check_atomics(const History::Pair& pair, Space space, uint32_t lane, uint32_t access,
                     Conflict& found) const;
  Gap gap_in_workgroup(const Record& earlier, bool wrote, const Progress& progress, uint32_t lane) const;
  Gap gap_between_workgroups(const Record& earlier, Space space, uint32_t lane, const Access& access) const;
  void control_barrier(Scope execution, std::span<const uint16_t> lanes);

  const Program& program_;
  uint32_t subgroup_size_;
  uint32_t now_ = 1;
  std::vector<std::pair<uint32_t, uint32_t>> workgroups_;  ///< When each started, and its number.
  uint32_t workgroup_start_ = 1;
  uint32_t last_barrier_ = 0;
  /// Earlier records are empty, or of another workgroup's shared memory.
  std::array<uint32_t, kSpaces> since_{1, 1, 1};
  std::array<uint32_t, kSpaces> all_published_{};  ///< The least of `published`.
  std::array<Progress, kSpaces> progress_;
  Times met_;               ///< A lane's last subgroup operation or subgroup barrier.
  Times subgroup_barrier_;  ///< A lane's last subgroup barrier.
  Times observed_;          ///< The latest release that a lane's atomics have read.
  bool any_observed_ = false;
  uint32_t last_fence_ = 0;
  uint32_t last_device_fence_ = 0;
  uint32_t reads_released_ = 0;
  bool any_released_ = false;
  std::unordered_map<uint32_t, Legacy> legacies_;
  std::vector<Conflict> conflicts_;
};

}  // namespace opgate::interpreter
