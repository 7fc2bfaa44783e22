#include "backends/vulkan/queue.hpp"

#include <algorithm>
#include <cstring>
#include <limits>

#include "backends/shader/checks.hpp"
#include "support/error.hpp"

namespace opgate::vulkan {

/// A part of a tensor's host bytes that the staging memory holds at once. For an image it is whole slices,
/// or whole rows of one slice.
struct Queue::Piece {
  size_t start = 0;
  size_t bytes = 0;
  vk::Offset3D corner;
  vk::Extent3D extent;

  static std::vector<Piece> of(const Resource& resource);
  vk::BufferImageCopy image_copy(size_t at) const {
    return {.bufferOffset = at,
            .imageSubresource = {vk::ImageAspectFlagBits::eColor, 0, 0, 1},
            .imageOffset = corner,
            .imageExtent = extent};
  }
};

namespace {

constexpr size_t kStagingBytes = size_t{16} << 20;
constexpr vk::CommandBufferBeginInfo kOneSubmit{.flags = vk::CommandBufferUsageFlagBits::eOneTimeSubmit};

/// The address of a mapped buffer's bytes; null for any other resource.
std::byte* host_address(const Resource& resource) {
  if (resource.desc().is_texture() || resource.memory()->mapped() == nullptr) return nullptr;
  return resource.memory()->mapped() + resource.host_offset();
}

size_t arena_offset(const Resource& resource) { return resource.memory()->offset + resource.host_offset(); }

void check_size(const Resource& resource, size_t bytes) {
  if (bytes == resource.host_bytes()) return;
  fail("{} takes {} bytes, not {}", to_string(resource.desc()), resource.host_bytes(), bytes);
}

}  // namespace

std::vector<Queue::Piece> Queue::Piece::of(const Resource& resource) {
  std::vector<Piece> pieces;
  const size_t total = resource.host_bytes();
  if (!resource.desc().is_texture() || total == 0) {
    for (size_t start = 0; start < total; start += kStagingBytes)
      pieces.push_back({start, std::min(kStagingBytes, total - start)});
    return pieces;
  }
  const auto [width, height, depth] = resource.desc().extent();
  const int64_t row_bytes = static_cast<int64_t>(total) / (height * depth);
  const int64_t rows = std::min<int64_t>(kStagingBytes / row_bytes, height);
  const int64_t slices = std::max<int64_t>(kStagingBytes / (row_bytes * height), 1);
  for (int64_t z = 0; z < depth; z += slices) {
    for (int64_t y = 0; y < height; y += rows) {
      const vk::Extent3D extent{uint32_t(width), uint32_t(std::min(rows, height - y)),
                                uint32_t(std::min(slices, depth - z))};
      pieces.push_back({size_t((z * height + y) * row_bytes),
                        size_t(row_bytes * extent.height * extent.depth),
                        {0, int32_t(y), int32_t(z)},
                        extent});
    }
  }
  return pieces;
}

void full_barrier(const vk::raii::CommandBuffer& commands) {
  using Stage = vk::PipelineStageFlagBits;
  using Use = vk::AccessFlagBits;
  const vk::MemoryBarrier barrier{.srcAccessMask = Use::eMemoryWrite,
                                  .dstAccessMask = Use::eMemoryRead | Use::eMemoryWrite | Use::eHostRead};
  commands.pipelineBarrier(Stage::eAllCommands, Stage::eAllCommands | Stage::eHost, {}, barrier, {}, {});
}

void claim_image(const vk::raii::CommandBuffer& commands, const Resource& resource) {
  using Stage = vk::PipelineStageFlagBits;
  using Use = vk::AccessFlagBits;
  const vk::ImageMemoryBarrier barrier{.srcAccessMask = Use::eMemoryWrite,
                                       .dstAccessMask = Use::eMemoryRead | Use::eMemoryWrite,
                                       .oldLayout = vk::ImageLayout::eUndefined,
                                       .newLayout = vk::ImageLayout::eGeneral,
                                       .srcQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
                                       .dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
                                       .image = resource.image(),
                                       .subresourceRange = kWholeImage};
  commands.pipelineBarrier(Stage::eAllCommands, Stage::eAllCommands, {}, {}, {}, barrier);
}

Queue::Queue(Gpu& gpu, const vk::raii::Device& device)
    : gpu_(gpu),
      device_(device),
      queue_(device, gpu.adapter.queue_family, 0),
      pool_(device, vk::CommandPoolCreateInfo{.flags = vk::CommandPoolCreateFlagBits::eResetCommandBuffer,
                                              .queueFamilyIndex = gpu.adapter.queue_family}),
      fence_(device, vk::FenceCreateInfo{}),
      pending_(lease()),
      fetches_(lease()),
      heap_(gpu, device, MemoryUse::staging) {}

vk::raii::CommandBuffer Queue::lease() {
  if (idle_.empty())
    return std::move(
        device_.allocateCommandBuffers({.commandPool = *pool_, .commandBufferCount = 1}).front());
  vk::raii::CommandBuffer commands = std::move(idle_.back());
  idle_.pop_back();
  commands.reset();
  return commands;
}

const Allocation& Queue::staging(Memory& memory) {
  if (!memory) memory = heap_.allocate(kStagingBytes);
  return *memory;
}

const vk::raii::CommandBuffer& Queue::pending_for(const Resource& resource) {
  const bool first = touched_.empty();
  if (first) pending_.begin(kOneSubmit);
  if (!touched_.insert(resource.memory().get()).second || first) full_barrier(pending_);
  return pending_;
}

void Queue::fill_with_ones(const Resource& resource) {
  const Allocation& memory = *resource.memory();
  if (resource.desc().is_texture()) {
    const DType dtype = resource.desc().dtype;
    const bool narrow = shader::texel_kind(dtype) == shader::ScalarKind::unsigned_integer;
    const uint32_t ones = narrow ? ~0U >> (32 - 8 * size_of(dtype)) : ~0U;
    claim_image(pending_for(resource), resource);
    pending_.clearColorImage(resource.image(), vk::ImageLayout::eGeneral,
                             vk::ClearColorValue{.uint32 = std::array{ones, ones, ones, ones}}, kWholeImage);
  } else if (memory.mapped() != nullptr && !touched_.contains(&memory)) {
    std::memset(memory.mapped(), 0xff, memory.size);
  } else {
    pending_for(resource).fillBuffer(memory.buffer(), memory.offset, memory.size, ~0U);
  }
}

void Queue::upload(const Resource& resource, std::span<const std::byte> bytes) {
  check_size(resource, bytes.size());
  if (!fetched_.empty()) fetched_ = {};
  if (std::byte* address = host_address(resource);
      address != nullptr && !touched_.contains(resource.memory().get())) {
    std::ranges::copy(bytes, address);
    return;
  }
  if (resource.desc().is_texture() && resource.shared()) claim_image(pending_for(resource), resource);
  for (const Piece& piece : Piece::of(resource)) {
    if (outbound_used_ + piece.bytes > kStagingBytes) submit();
    const Allocation& from = staging(outbound_);
    std::memcpy(from.mapped() + outbound_used_, &bytes[piece.start], piece.bytes);
    const size_t at = from.offset + outbound_used_;
    outbound_used_ += align_up(piece.bytes);
    const vk::raii::CommandBuffer& commands = pending_for(resource);
    if (resource.desc().is_texture()) {
      commands.copyBufferToImage(from.buffer(), resource.image(), vk::ImageLayout::eGeneral,
                                 piece.image_copy(at));
    } else {
      commands.copyBuffer(from.buffer(), resource.memory()->buffer(),
                          vk::BufferCopy{at, arena_offset(resource) + piece.start, piece.bytes});
    }
  }
}

void Queue::download(const Resource& resource, std::span<std::byte> bytes) {
  check_size(resource, bytes.size());
  if (const std::byte* address = host_address(resource)) {
    if (touched_.contains(resource.memory().get())) submit();
    std::copy_n(address, bytes.size(), bytes.begin());
  } else if (const auto found = fetched_.find(&resource); found != fetched_.end()) {
    std::copy_n(inbound_->mapped() + found->second, bytes.size(), bytes.begin());
  } else {
    fetched_ = {};
    for (const Piece& piece : Piece::of(resource)) {
      begin_fetches();
      fetch(resource, piece, 0);
      run({}, true);
      std::memcpy(&bytes[piece.start], inbound_->mapped(), piece.bytes);
    }
  }
}

void Queue::begin_fetches() {
  staging(inbound_);
  fetches_.begin(kOneSubmit);
  full_barrier(fetches_);
}

void Queue::fetch(const Resource& resource, const Piece& piece, size_t to) {
  const size_t at = inbound_->offset + to;
  if (resource.desc().is_texture()) {
    fetches_.copyImageToBuffer(resource.image(), vk::ImageLayout::eGeneral, inbound_->buffer(),
                               piece.image_copy(at));
  } else {
    fetches_.copyBuffer(resource.memory()->buffer(), inbound_->buffer(),
                        vk::BufferCopy{arena_offset(resource) + piece.start, at, piece.bytes});
  }
}

void Queue::submit(std::span<const vk::CommandBuffer> work, std::span<const Resource* const> wanted) {
  fetched_ = {};
  std::unordered_map<const Resource*, size_t> offsets;
  size_t used = 0;
  for (const Resource* resource : wanted) {
    const size_t bytes = resource->host_bytes();
    if (host_address(*resource) != nullptr || bytes == 0 || used + bytes > kStagingBytes) continue;
    if (!offsets.emplace(resource, used).second) continue;
    if (used == 0) begin_fetches();
    fetch(*resource, Piece::of(*resource).front(), used);
    used += align_up(bytes);
  }
  run(work, used > 0);
  fetched_ = std::move(offsets);
}

void Queue::run(std::span<const vk::CommandBuffer> work, bool fetches) {
  std::vector<vk::CommandBuffer> all;
  const auto close = [&](const vk::raii::CommandBuffer& commands) {
    full_barrier(commands);
    commands.end();
    all.push_back(*commands);
  };
  if (!touched_.empty()) close(pending_);
  touched_ = {};
  outbound_used_ = 0;
  all.insert(all.end(), work.begin(), work.end());
  if (fetches) close(fetches_);
  if (all.empty()) return;

  queue_.submit(vk::SubmitInfo().setCommandBuffers(all), *fence_);
  ++gpu_.counters.submits;
  // Wait without a limit. If a kernel hangs, the supervisor kills this process.
  while (device_.waitForFences(*fence_, VK_TRUE, std::numeric_limits<uint64_t>::max()) ==
         vk::Result::eTimeout) {
  }
  device_.resetFences(*fence_);
  gpu_.instance.check();
}

void Queue::forget(const Resource& resource) noexcept {
  fetched_.erase(&resource);
  if (!touched_.contains(resource.memory().get())) return;
  try {
    submit();
  } catch (const std::exception&) {
    return;  // A lost device is reported again at its next use.
  }
}

}  // namespace opgate::vulkan
