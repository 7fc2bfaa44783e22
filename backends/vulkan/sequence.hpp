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
struct Checked {
  /// Throws as checks.hpp says. `place` starts the message for a step's node.
  Checked(Device& on, Schedule steps, const std::function<std::string(size_t node)>& place);

  /// Whether the two differ in nothing but their live parts.
  bool records_like(const Checked& other) const;

  Device* device;
  Schedule schedule;
  std::vector<std::shared_ptr<const Pipeline>> pipelines;
  std::vector<size_t> exact_ranges;  ///< The sizes that descriptors hold, and that a resize may change.
};

using Resources = std::vector<std::shared_ptr<Resource>>;

/// A checked schedule, recorded: one program for its prepacks, and one for each stretch between uploads.
class Sequence {
 public:
  /// The bytes to upload for a tensor before a step; null to leave it as it is.
  using Feed = std::function<const Bytes*(size_t tensor, size_t step)>;

  /// There is a resource, with memory, for each of the schedule's tensors.
  Sequence(const Checked& checked, Resources resources);

  /// Takes the live parts of a schedule that `records_like` the recorded one.
  void update(const Schedule& schedule);
  /// Says that the host has written a tensor.
  void touch(size_t tensor) { stale_ |= prepack_tensors_.contains(tensor); }

  /// `wanted` is as for Queue::submit. `first` runs before each stretch, and is not timed.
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

  void record(Stage& stage, const Checked& checked, Occupants& occupants);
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
