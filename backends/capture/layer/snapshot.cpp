#include "backends/capture/layer/snapshot.hpp"

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <new>

#include "support/os/guest.hpp"

namespace opgate::capture {
namespace {

/// Which bytes are copied where. Offsets in the staging memory count from the snapshot's start.
struct CopyPlan {
  struct Block {
    VkDeviceSize offset = 0;
    VkDeviceSize size = 0;
  };

  std::vector<Block> blocks;
  std::vector<std::pair<VkBuffer, VkBufferCopy>> buffer_copies;
  std::vector<const Source*> whole_copies;  ///< Images and inline blocks. Each fills one block.

  VkDeviceSize end() const {
    return blocks.empty() ? staging_size(sizeof(SnapshotHeader))
                          : staging_size(blocks.back().offset + blocks.back().size);
  }
};

/// A range of a buffer, as a range of its memory. Different buffers may share memory.
struct MemoryRange {
  uintptr_t memory = 0;
  VkDeviceSize start = 0;
  Source* source = nullptr;
};

/// Ranges that overlap share a block, so that the interpreter sees that they are the same memory.
void plan_buffers(CopyPlan& plan, std::vector<Source>& sources) {
  std::vector<MemoryRange> ranges;
  for (Source& source : sources) {
    if (!source.buffer) continue;
    const void* memory = source.buffer->sparse ? static_cast<const void*>(source.buffer.get())
                                               : source.buffer->memory.lock().get();
    ranges.push_back(
        {reinterpret_cast<uintptr_t>(memory), source.buffer->memory_offset + source.buffer_offset, &source});
  }
  std::ranges::sort(ranges, {},
                    [](const MemoryRange& range) { return std::pair(range.memory, range.start); });

  const MemoryRange* first = nullptr;  // Of the last block.
  for (const MemoryRange& range : ranges) {
    if (first == nullptr || first->memory != range.memory ||
        range.start >= first->start + plan.blocks.back().size) {
      first = &range;
      plan.blocks.push_back({plan.end()});
    }
    CopyPlan::Block& block = plan.blocks.back();
    SavedResource& saved = range.source->saved;
    saved.block = plan.blocks.size() - 1;
    saved.offset = range.start - first->start;
    const VkDeviceSize covered = block.size - saved.offset;
    if (saved.size <= covered) continue;
    const VkBufferCopy copy{range.source->buffer_offset + covered, block.offset + block.size,
                            saved.size - covered};
    plan.buffer_copies.emplace_back(range.source->buffer->handle, copy);
    block.size += copy.size;
  }
}

CopyPlan plan_copies(std::vector<Source>& sources) {
  CopyPlan plan;
  plan_buffers(plan, sources);
  for (Source& source : sources) {
    if (source.buffer || source.saved.size == 0) continue;
    const auto same = std::ranges::find_if(plan.whole_copies, [&](const Source* other) {
      return source.image && other->image == source.image &&
             std::memcmp(&other->layers, &source.layers, sizeof source.layers) == 0;
    });
    if (same != plan.whole_copies.end()) {
      source.saved.block = (*same)->saved.block;
      continue;
    }
    source.saved.block = plan.blocks.size();
    plan.blocks.push_back({plan.end(), source.saved.size});
    plan.whole_copies.push_back(&source);
  }
  return plan;
}

class CopyRecorder {
 public:
  CopyRecorder(const Device& device, VkCommandBuffer commands, const Staging& staging)
      : vk_(device.vk), commands_(commands), target_(staging.chunk->buffer), start_(staging.offset) {}

  /// The barriers only add order, so they can't change what a correct program computes.
  void record(const CopyPlan& plan, const Grid& grid) const {
    constexpr VkPipelineStageFlags kAll = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    constexpr VkPipelineStageFlags kTransfer = VK_PIPELINE_STAGE_TRANSFER_BIT;
    constexpr VkAccessFlags kAnyAccess = VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT;
    barrier(kAll, VK_ACCESS_MEMORY_WRITE_BIT, kTransfer, kAnyAccess);
    for (const auto& [buffer, copy] : plan.buffer_copies) copy_buffer(buffer, copy);
    for (const Source* source : plan.whole_copies) {
      if (source->image) copy_image(*source, plan.blocks[source->saved.block].offset);
    }
    if (grid.indirect != VK_NULL_HANDLE)
      copy_buffer(grid.indirect,
                  {grid.indirect_offset, offsetof(SnapshotHeader, indirect_grid), sizeof grid.count});
    barrier(kTransfer, VK_ACCESS_TRANSFER_WRITE_BIT, kTransfer | VK_PIPELINE_STAGE_HOST_BIT,
            VK_ACCESS_TRANSFER_WRITE_BIT | VK_ACCESS_HOST_READ_BIT);
    vk_.CmdFillBuffer(commands_, target_, start_ + offsetof(SnapshotHeader, copied), sizeof(uint32_t), 1);
    barrier(kTransfer, VK_ACCESS_TRANSFER_WRITE_BIT, kAll | VK_PIPELINE_STAGE_HOST_BIT, kAnyAccess);
  }

 private:
  void barrier(VkPipelineStageFlags after, VkAccessFlags written, VkPipelineStageFlags before,
               VkAccessFlags used) const {
    const VkMemoryBarrier memory{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, written, used};
    vk_.CmdPipelineBarrier(commands_, after, before, 0, 1, &memory, 0, nullptr, 0, nullptr);
  }

  void copy_buffer(VkBuffer source, VkBufferCopy copy) const {
    copy.dstOffset += start_;
    vk_.CmdCopyBuffer(commands_, source, target_, 1, &copy);
  }

  void change_layout(const Source& source, VkImageLayout from, VkImageLayout to) const {
    if (from == to) return;
    const VkImageSubresourceLayers& layers = source.layers;
    const VkImageMemoryBarrier change{.sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
                                      .srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,
                                      .dstAccessMask = VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT,
                                      .oldLayout = from,
                                      .newLayout = to,
                                      .srcQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
                                      .dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
                                      .image = source.image->handle,
                                      .subresourceRange = {layers.aspectMask, layers.mipLevel, 1,
                                                           layers.baseArrayLayer, layers.layerCount}};
    constexpr VkPipelineStageFlags kAll = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    vk_.CmdPipelineBarrier(commands_, kAll, kAll, 0, 0, nullptr, 0, nullptr, 1, &change);
  }

  void copy_image(const Source& source, VkDeviceSize offset) const {
    const VkImageLayout layout =
        source.layout == VK_IMAGE_LAYOUT_GENERAL ? source.layout : VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL;
    const VkBufferImageCopy copy{
        .bufferOffset = start_ + offset, .imageSubresource = source.layers, .imageExtent = source.extent};
    change_layout(source, source.layout, layout);
    vk_.CmdCopyImageToBuffer(commands_, source.image->handle, layout, target_, 1, &copy);
    change_layout(source, layout, source.layout);
  }

  const NextFunctions& vk_;
  VkCommandBuffer commands_;
  VkBuffer target_;
  VkDeviceSize start_;
};

bool is_chosen(Pipeline& pipeline) {
  if (!pipeline.chosen) {
    pipeline.chosen = settings().shaders.empty();
    for (const std::string& name : pipeline.names()) {
      for (const std::string& glob : settings().shaders)
        *pipeline.chosen |= os::guest::matches_glob(glob, name);
    }
  }
  return *pipeline.chosen;
}

/// Throws Skipped, and then has recorded no command.
std::shared_ptr<Snapshot> record_snapshot(Device& device, VkCommandBuffer handle,
                                          const CommandBuffer::Contents& contents, const Grid& grid,
                                          Budget::Claim claim) {
  if (grid.indirect != VK_NULL_HANDLE) {
    const auto arguments = device.buffers.find(grid.indirect);
    if (!arguments || !arguments->copyable) throw Skipped{Skip::not_copyable};
  }
  Reachable reachable = reachable_from(device, contents);
  const CopyPlan plan = plan_copies(reachable.sources);
  claim.bytes = plan.end() + contents.pipeline->module->words.size() * sizeof(uint32_t);
  auto snapshot = std::make_shared<Snapshot>(claim);
  snapshot->pipeline = contents.pipeline;
  snapshot->indirect = grid.indirect != VK_NULL_HANDLE;
  snapshot->staging = allocate_staging(device, plan.end());
  snapshot->watched = std::move(reachable.watched);

  SavedDispatch& saved = snapshot->saved;
  saved.base = grid.base;
  saved.grid = grid.count;
  saved.push_constants = contents.push_constants;
  saved.push_constants.resize(contents.pipeline->layout->push_bytes);
  char* bytes = snapshot->staging.bytes();
  for (const CopyPlan::Block& block : plan.blocks)
    saved.blocks.emplace_back(bytes + block.offset, block.size);
  for (const Source* source : plan.whole_copies)
    std::ranges::copy(source->inline_bytes, bytes + plan.blocks[source->saved.block].offset);
  for (const Source& source : reachable.sources) {
    saved.resources.push_back(source.saved);
    if (source.optional && source.buffer) snapshot->owners.push_back(source.buffer->owner());
    if (source.optional && source.image) snapshot->owners.push_back(source.image->owner());
  }
  CopyRecorder(device, handle, snapshot->staging).record(plan, grid);
  return snapshot;
}

}  // namespace

std::optional<Skip> add_snapshot(Device& device, VkCommandBuffer handle, const Grid& grid) {
  CommandBuffer& commands = *device.command_buffers.find(handle);
  CommandBuffer::Contents& contents = commands.contents;
  if (!device.tally.is_open()) return Skip::cannot_write;
  if (!contents.pipeline) return Skip::no_spirv;
  Pipeline& pipeline = *contents.pipeline;
  if (pipeline.unfollowed) return pipeline.unfollowed;
  pipeline.identify();
  if (!is_chosen(pipeline)) return Skip::not_chosen;
  if (device.is_group) return Skip::device_group;
  if (commands.is_protected) return Skip::protected_memory;
  if (contents.conditional) return Skip::conditional;
  if (grid.indirect == VK_NULL_HANDLE && std::ranges::count(grid.count, 0U) != 0) return Skip::empty_grid;

  const Budget::Claim claim{hash_bytes(pipeline.identity->hash, pipeline.name), shape_of(contents, grid)};
  int64_t& earlier = contents.claims[hash_word(claim.pipeline, claim.shape)];
  if (const std::optional<Skip> refusal = Budget::of_process().refusal(claim, earlier)) return refusal;
  try {
    // The room is made first: once the commands are recorded, their staging memory must stay.
    if (contents.snapshots.size() == contents.snapshots.capacity())
      contents.snapshots.reserve(2 * contents.snapshots.size() + 1);
    contents.snapshots.push_back(record_snapshot(device, handle, contents, grid, claim));
  } catch (const Skipped& skipped) {
    return skipped.reason;
  } catch (const std::bad_alloc&) {
    return Skip::no_memory;
  }
  ++earlier;
  return std::nullopt;
}

}  // namespace opgate::capture
