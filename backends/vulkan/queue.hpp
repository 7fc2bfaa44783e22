#pragma once

#include <span>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "backends/vulkan/resource.hpp"

namespace opgate::vulkan {

/// Orders all earlier work before all later work, the host's reads included.
void full_barrier(const vk::raii::CommandBuffer& commands);
/// Moves an image from the undefined layout to the general one. Its contents are lost.
void claim_image(const vk::raii::CommandBuffer& commands, const Resource& resource);

/// Submits work and waits for it, and moves tensors to and from the device. Transfers that need the device
/// are added to the next submit, so that a small case needs only one.
class Queue {
 public:
  Queue(Gpu& gpu, const vk::raii::Device& device);

  /// A command buffer, which `recycle` takes back.
  vk::raii::CommandBuffer lease();
  void recycle(vk::raii::CommandBuffer commands) { idle_.push_back(std::move(commands)); }

  /// Sets every byte of a tensor's memory to 0xff, and puts its image in the general layout.
  void fill_with_ones(const Resource& resource);
  /// Both transfer `host_bytes()` bytes.
  void upload(const Resource& resource, std::span<const std::byte> bytes);
  void download(const Resource& resource, std::span<std::byte> bytes);

  /// Runs what is pending and then `work`, and copies as many of the `wanted` tensors to staging memory as
  /// fit there, so that downloading them needs no further submit.
  void submit(std::span<const vk::CommandBuffer> work = {}, std::span<const Resource* const> wanted = {});
  /// Call it before a resource is destroyed or reshaped.
  void forget(const Resource& resource) noexcept;

 private:
  struct Piece;

  /// The open command buffer, for a transfer to this resource.
  const vk::raii::CommandBuffer& pending_for(const Resource& resource);
  const Allocation& staging(Memory& memory);
  void fetch(const Resource& resource, const Piece& piece, size_t to);
  void begin_fetches();
  void run(std::span<const vk::CommandBuffer> work, bool fetches);

  Gpu& gpu_;
  const vk::raii::Device& device_;
  vk::raii::Queue queue_;
  vk::raii::CommandPool pool_;
  vk::raii::Fence fence_;
  std::vector<vk::raii::CommandBuffer> idle_;
  vk::raii::CommandBuffer pending_;
  vk::raii::CommandBuffer fetches_;
  Heap heap_;
  Memory outbound_;
  Memory inbound_;
  size_t outbound_used_ = 0;
  std::unordered_set<const Allocation*> touched_;        ///< The memory that the pending transfers use.
  std::unordered_map<const Resource*, size_t> fetched_;  ///< Offsets in `inbound_`.
};

}  // namespace opgate::vulkan
