// A snapshot is a copy of all the memory that a dispatch can reach. The layer records the copy commands into
// the program's command buffer, just before the dispatch, so they see exactly what the dispatch sees. They
// end by setting a flag in host memory. So the layer never waits for the device, and can save a dispatch that
// hangs.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <vector>

#include "backends/capture/layer/device.hpp"
#include "backends/capture/layer/staging.hpp"

namespace opgate::capture {

struct Grid {
  std::array<uint32_t, 3> base{};
  std::array<uint32_t, 3> count{};
  VkBuffer indirect = VK_NULL_HANDLE;
  VkDeviceSize indirect_offset = 0;
};

/// A resource of the dispatch, and where on the device its bytes are. At most one source is set.
struct Source {
  SavedResource saved;
  std::shared_ptr<Buffer> buffer;
  VkDeviceSize buffer_offset = 0;
  std::shared_ptr<Image> image;
  VkImageSubresourceLayers layers{};
  VkExtent3D extent{};
  VkImageLayout layout{};
  std::string inline_bytes;
  /// The dispatch may not use it, so the program may destroy it while the command buffer still runs.
  bool optional = false;
};

/// A binding that the program may update after the dispatch is recorded, and its version when it was.
struct WatchedBinding {
  std::shared_ptr<DescriptorSet> set;
  uint32_t binding = 0;
  uint64_t version = 0;
};

struct Reachable {
  std::vector<Source> sources;
  std::vector<WatchedBinding> watched;
};

/// A hash of the grid and of the sizes of what is bound. This is all that a dispatch costs once the budget is
/// used.
uint64_t shape_of(const CommandBuffer::Contents& contents, const Grid& grid);

/// What the next dispatch can reach. Throws Skipped.
Reachable reachable_from(Device& device, const CommandBuffer::Contents& contents);

/// The start of a snapshot's staging memory.
struct SnapshotHeader {
  uint32_t copied = 0;
  std::array<uint32_t, 3> indirect_grid{};
};

/// A fence of the layer's own, which follows one of the program's submissions.
struct Fence {
  VkFence handle = VK_NULL_HANDLE;  ///< Null until it is submitted.
  Lifetime lifetime;
};

struct Snapshot {
  /// Throws Skipped if the budget has no room.
  explicit Snapshot(const Budget::Claim& claimed) : claim(claimed) { Budget::of_process().hold(claim); }
  ~Snapshot() { Budget::of_process().release(claim); }
  Snapshot(const Snapshot&) = delete;
  Snapshot& operator=(const Snapshot&) = delete;

  SnapshotHeader& header() const { return *reinterpret_cast<SnapshotHeader*>(staging.bytes()); }

  Budget::Claim claim;
  std::shared_ptr<const Pipeline> pipeline;
  SavedDispatch saved;  ///< Without the shader. Its blocks point into the staging memory.
  bool indirect = false;
  Staging staging;
  std::vector<WatchedBinding> watched;
  std::vector<Owner> owners;

  std::optional<Skip> retired;  ///< Why no later submission of it is saved.

  bool pending = false;                 ///< It is in Device::pending. The members below apply only then.
  std::vector<SavedResource> withheld;  ///< The other buffers that had an address when it was submitted.
  /// It was submitted again before it was saved, so the device may be writing to it whatever the flag says.
  /// It is then read once all these fences are signalled.
  std::vector<std::shared_ptr<Fence>> fences;
};

/// Records the commands for a snapshot of the next dispatch, or says why it did not. It needs the device's
/// mutex.
std::optional<Skip> add_snapshot(Device& device, VkCommandBuffer handle, const Grid& grid);

}  // namespace opgate::capture
