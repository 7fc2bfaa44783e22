#pragma once

#include <span>
#include <vector>

#include "backends/vulkan/device.hpp"

namespace opgate::vulkan {

/// A checked dispatch, with its tensors.
struct Launch {
  const Dispatch* dispatch = nullptr;
  std::shared_ptr<const Pipeline> pipeline;
  std::vector<const Resource*> tensors;  ///< For each binding: its tensor, or null.
  /// Images that are first used here, in memory that another tensor has used. They need a layout transition.
  std::vector<const Resource*> claims;
};

/// Dispatches, recorded once and submitted many times. Their uniforms and grids are stored in memory, where
/// they can change between submits. The tensors must outlive it.
class Program {
 public:
  /// The launches' dispatches need not outlive it.
  Program(Device& device, std::span<const Launch> launches);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program();

  /// Rewrites the live part of one dispatch, which must have been checked.
  void update(size_t index, const Dispatch::Live& live);

  /// `wanted` is as for Queue::submit. `first` runs just before, and is not timed.
  Timing run(std::span<const Resource* const> wanted = {}, const Program* first = nullptr);
  /// As Executable::time.
  Timing time(int runs, bool cold);

 private:
  enum class Grids : uint8_t {
    live,   ///< Read from memory, which costs a little time but stays valid after a resize.
    fixed,  ///< As they are now.
    empty,
  };

  struct Uniform {
    size_t index = 0;
    const shader::Block* block = nullptr;
    size_t offset = 0;  ///< In `live_`.
  };

  struct Command {
    std::shared_ptr<const Pipeline> pipeline;
    vk::DescriptorSet set;
    std::vector<std::byte> push_constants;
    std::vector<Uniform> uniforms;
    std::vector<uint64_t> addresses;  ///< Of each binding's buffer; zero for anything else.
    std::vector<const Resource*> claims;
    vk::DispatchIndirectCommand grid;
    bool after_barrier = false;
  };

  void lay_out(std::span<const Launch> launches);
  vk::DescriptorSet allocate_set(const Pipeline& pipeline);
  const Resource* resource_for(const Launch& launch, const shader::Descriptor& descriptor);
  void write_descriptors(const Launch& launch, const Command& command);
  void place_barriers(std::span<const Launch> launches);
  void record_dispatches(const vk::raii::CommandBuffer& target, Grids grids) const;
  void finish_compiling();
  bool has_stamps(const vk::raii::CommandBuffer& target) const {
    return &target == &recording_ ? stamps_runs_ : device_.has_timestamps();
  }
  /// Records `intervals` timed intervals, each with `runs` runs.
  void record(const vk::raii::CommandBuffer& target, uint32_t intervals, int runs, bool cold);
  double measure(const vk::raii::CommandBuffer& target, uint32_t intervals,
                 std::span<const Resource* const> wanted, const Program* first = nullptr);

  Device& device_;
  bool stamps_runs_;  ///< Whether `recording_` has timestamps.
  std::vector<Command> commands_;
  /// Uniform reads, if a tensor is bound as a uniform block. They make each barrier 1 µs longer on an H100.
  vk::AccessFlags other_reads_;
  Memory live_;  ///< All the grids, and then the uniforms.
  std::vector<vk::raii::DescriptorPool> pools_;
  size_t sets_left_ = 0;
  size_t descriptors_left_ = 0;
  vk::raii::CommandBuffer recording_;
};

}  // namespace opgate::vulkan
