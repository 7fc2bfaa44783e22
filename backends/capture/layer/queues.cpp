// Submissions, and the saving of snapshots. A snapshot is saved before the program can learn that its
// dispatch is done, so a later crash loses nothing. A thread saves those that the program does not wait for.
#include <algorithm>
#include <atomic>
#include <chrono>
#include <set>
#include <thread>

#include "backends/capture/layer/snapshot.hpp"
#include "support/os/guest.hpp"

namespace opgate::capture {
namespace {

constexpr std::chrono::milliseconds kPollInterval{1};

bool is_copied(const Device& device, const Snapshot& snapshot) {
  const auto is_signalled = [&](const std::shared_ptr<Fence>& fence) {
    return fence->handle != VK_NULL_HANDLE &&
           device.vk.GetFenceStatus(device.handle, fence->handle) == VK_SUCCESS;
  };
  return std::ranges::all_of(snapshot.fences, is_signalled) &&
         std::atomic_ref(snapshot.header().copied).load(std::memory_order_acquire) != 0;
}

void save_snapshot(Device& device, Snapshot& snapshot) {
  const Pipeline& pipeline = *snapshot.pipeline;
  SavedDispatch saved = snapshot.saved;
  if (snapshot.indirect) saved.grid = snapshot.header().indirect_grid;
  if (std::ranges::count(saved.grid, 0U) != 0) {
    Budget::of_process().give_back(snapshot.claim);
    device.tally.skip(Skip::empty_grid);
    return;
  }
  saved.device = device.name;
  saved.names = pipeline.names();
  saved.spirv.assign(reinterpret_cast<const char*>(pipeline.module->words.data()),
                     pipeline.module->words.size() * sizeof(uint32_t));
  saved.entry = pipeline.entry;
  saved.specialization = pipeline.specialization;
  saved.subgroup_size = pipeline.subgroup_size;
  saved.other_samplers = pipeline.identity->facts.samples && device.other_samplers;
  saved.resources.insert(saved.resources.end(), snapshot.withheld.begin(), snapshot.withheld.end());
  device.tally.save(saved);
}

void poll_until_saved(const std::shared_ptr<Device>& device) {
  while (true) {
    std::this_thread::sleep_for(kPollInterval);
    const Lock lock(device->mutex);
    save_finished(*device);
    device->polling = !device->closed && !device->pending.empty();
    if (!device->polling) return;
  }
}

std::vector<SavedResource> withheld_buffers(Device& device, const Snapshot& snapshot) {
  std::vector<SavedResource> withheld;
  if (!snapshot.pipeline->identity->facts.uses_addresses) return withheld;
  std::set<std::pair<uint64_t, uint64_t>> recorded;
  for (const SavedResource& resource : snapshot.saved.resources)
    recorded.emplace(resource.address, resource.size);
  for (const auto& [handle, buffer] : device.buffers.all()) {
    if (buffer->address != 0 && !recorded.contains({buffer->address, buffer->size}))
      withheld.push_back({.kind = SavedResource::Kind::withheld,
                          .name = buffer->name,
                          .address = buffer->address,
                          .size = buffer->size});
  }
  return withheld;
}

/// Counts the dispatches of one call that submits command buffers, and makes its snapshots pending.
class Submission {
 public:
  /// This must come before the program's call, since the device may start at once.
  Submission(Device& device, const std::vector<VkCommandBuffer>& command_buffers) : device_(device) {
    const Lock lock(device.mutex);
    save_finished(device);
    for (VkCommandBuffer handle : command_buffers) {
      const auto commands = device.command_buffers.find(handle);
      if (!commands) continue;
      DispatchCounts counts = commands->contents.counts;
      for (const std::shared_ptr<Snapshot>& snapshot : commands->contents.snapshots) {
        if (const std::optional<Skip> reason = arm(snapshot)) counts.skip(*reason);
      }
      device.tally.add(counts);
    }
    if (!device.pending.empty() && !device.polling)
      device.polling =
          os::guest::start_thread([shared = device.shared_from_this()] { poll_until_saved(shared); });
  }

  /// This must come after the program's call, while the program still has the queue to itself.
  VkResult finish(VkQueue queue, VkResult result) {
    if (!fence_ || result != VK_SUCCESS) return result;
    const VkFenceCreateInfo info{VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
    VkFence handle = VK_NULL_HANDLE;
    if (device_.vk.CreateFence(device_.handle, &info, nullptr, &handle) != VK_SUCCESS) return result;
    const bool submitted = device_.vk.QueueSubmit(queue, 0, nullptr, handle) == VK_SUCCESS;
    const Lock lock(device_.mutex);
    fence_->lifetime.destroy = [&device = device_, handle] {
      device.vk.DestroyFence(device.handle, handle, nullptr);
    };
    if (submitted) fence_->handle = handle;
    return result;
  }

 private:
  std::optional<Skip> arm(const std::shared_ptr<Snapshot>& snapshot) {
    if (snapshot->pending) {
      if (!fence_) fence_ = std::make_shared<Fence>();
      snapshot->fences.push_back(fence_);
      return Skip::enough_of_shape;
    }
    // From the first submission that is not saved, the device may write to the staging memory at any time.
    const auto was_updated = [](const WatchedBinding& watched) {
      return watched.set->bindings[watched.binding].version != watched.version;
    };
    if (!snapshot->retired && std::ranges::any_of(snapshot->watched, was_updated))
      snapshot->retired = Skip::updated_descriptor;
    if (!snapshot->retired)
      snapshot->retired = Budget::of_process().take(snapshot->claim, snapshot->saved.number);
    if (snapshot->retired) return snapshot->retired;
    snapshot->header().copied = 0;
    snapshot->withheld = withheld_buffers(device_, *snapshot);
    snapshot->pending = true;
    device_.pending.push_back(snapshot);
    return std::nullopt;
  }

  Device& device_;
  std::shared_ptr<Fence> fence_;
};

VkResult submit(VkQueue queue, uint32_t count, const VkSubmitInfo* batches, VkFence fence) {
  Device& device = device_of(queue);
  std::vector<VkCommandBuffer> all;
  for (const VkSubmitInfo& batch : std::span(batches, count))
    all.insert(all.end(), batch.pCommandBuffers, batch.pCommandBuffers + batch.commandBufferCount);
  Submission submission(device, all);
  return submission.finish(queue, device.vk.QueueSubmit(queue, count, batches, fence));
}

VkResult submit2(VkQueue queue, uint32_t count, const VkSubmitInfo2* batches, VkFence fence) {
  Device& device = device_of(queue);
  std::vector<VkCommandBuffer> all;
  for (const VkSubmitInfo2& batch : std::span(batches, count)) {
    for (const auto& info : std::span(batch.pCommandBufferInfos, batch.commandBufferInfoCount))
      all.push_back(info.commandBuffer);
  }
  Submission submission(device, all);
  return submission.finish(queue, device.vk.QueueSubmit2(queue, count, batches, fence));
}

/// The hook for a function from which the program may learn that work is done, or that the device is lost.
template <auto Next, class Handle, class... Arguments>
VkResult save_after(Handle handle, Arguments... arguments) {
  Device& device = device_of(handle);
  const VkResult result = (device.vk.*Next)(handle, arguments...);
  const Lock lock(device.mutex);
  save_finished(device);
  return result;
}

}  // namespace

void save_finished(Device& device) {
  if (device.closed) return;
  std::erase_if(device.pending, [&](const std::shared_ptr<Snapshot>& snapshot) {
    if (!is_copied(device, *snapshot)) return false;
    save_snapshot(device, *snapshot);
    snapshot->pending = false;
    snapshot->fences.clear();
    return true;
  });
}

void close_device(Device& device) {
  // The layer's fences are signalled a moment after the program's own. At exit, work may still be running.
  constexpr uint64_t kLongestWaitNs = 1'000'000'000;
  std::vector<VkFence> fences;
  for (const std::shared_ptr<Snapshot>& snapshot : device.pending) {
    for (const std::shared_ptr<Fence>& fence : snapshot->fences) {
      if (fence->handle != VK_NULL_HANDLE) fences.push_back(fence->handle);
    }
  }
  if (!fences.empty())
    device.vk.WaitForFences(device.handle, fences.size(), fences.data(), VK_TRUE, kLongestWaitNs);
  save_finished(device);
  device.closed = true;
}

std::vector<Hook> queue_hooks() {
  using Next = NextFunctions;
  return {
      OPGATE_HOOK(QueueSubmit, submit),
      OPGATE_HOOK(QueueSubmit2, submit2),
      OPGATE_HOOK(QueueWaitIdle, save_after<&Next::QueueWaitIdle>),
      OPGATE_HOOK(DeviceWaitIdle, save_after<&Next::DeviceWaitIdle>),
      OPGATE_HOOK(WaitForFences, save_after<&Next::WaitForFences>),
      OPGATE_HOOK(GetFenceStatus, save_after<&Next::GetFenceStatus>),
      OPGATE_HOOK(WaitSemaphores, save_after<&Next::WaitSemaphores>),
      OPGATE_HOOK(GetSemaphoreCounterValue, save_after<&Next::GetSemaphoreCounterValue>),
  };
}

}  // namespace opgate::capture
