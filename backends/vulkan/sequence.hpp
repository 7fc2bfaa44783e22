#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>

#include "backends/shader/schedule.hpp"
#include "backends/vulkan/program.hpp"
#include "ops/tensor/tensor.hpp"

namespace opgate::vulkan {

/// A schedule whose every step has a pipeline and has been checked, and whose tensors' uses are known.
struct CheckedSchedule {
  /// Throws as checks.hpp says. `place` starts the message for a step's node.
  CheckedSchedule(Device& on, shader::Schedule steps, const std::function<std::string(size_t node)>& place);

  /// Whether the two differ only in their uniforms and grids (Dispatch::Live).
  bool needs_same_commands(const CheckedSchedule& other) const;

  Device* device;
  shader::Schedule schedule;
  std::vector<std::shared_ptr<const Pipeline>> pipelines;
  std::vector<size_t> exact_ranges;  ///< The sizes that descriptors hold, and that a resize may change.
};

using Resources = std::vector<std::shared_ptr<Resource>>;

/// A checked schedule, recorded: one program for its prepacks, and one for each run of steps between uploads.
class Sequence {
 public:
  /// The bytes to upload for a tensor before a step; null to leave it as it is.
  using Feed = std::function<const Bytes*(size_t tensor, size_t step)>;

  /// There is a resource, with memory, for each of the schedule's tensors.
  Sequence(const CheckedSchedule& checked, Resources resources);

  /// Takes the uniforms and grids of a schedule that needs the same commands as the recorded one.
  void update(const shader::Schedule& schedule);
  /// Says that the host has written a tensor.
  void touch(size_t tensor) { stale_ |= prepack_tensors_.contains(tensor); }

  /// `wanted` is as for Queue::submit. `first` runs before each program, and is not timed.
  Timing run(const Feed& feed, std::span<const Resource* const> wanted = {}, const Program* first = nullptr);
  Timing time(const Feed& feed, int runs, bool cold);

 private:
  struct Stage {
    std::vector<size_t> uploads;
    std::vector<size_t> steps;
    std::unique_ptr<Program> program;
  };
  /// The tensor that used each piece of memory last.
  using Occupants = std::unordered_map<const Allocation*, size_t>;

  void record(Stage& stage, const CheckedSchedule& checked, Occupants& occupants);
  Timing each_stage(const Feed& feed, const std::function<Timing(Program&, bool last)>& run_stage);

  Device& device_;
  Resources resources_;
  std::vector<Stage> stages_;
  Stage prepack_;
  std::vector<Dispatch::Live> prepack_lives_;
  std::set<size_t> prepack_tensors_;
  bool stale_ = true;  ///< The prepacks must run again.
};

}  // namespace opgate::vulkan
