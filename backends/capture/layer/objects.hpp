// The layer's record of each Vulkan object of the program.
#pragma once

#include <vulkan/vulkan_core.h>

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "backends/capture/layer/shader_facts.hpp"
#include "backends/capture/layer/skips.hpp"
#include "backends/capture/saved.hpp"

namespace opgate::capture {

struct Snapshot;

/// The records of one type of object, by handle.
template <class Handle, class Record>
class Records {
 public:
  using Map = std::unordered_map<Handle, std::shared_ptr<Record>>;

  Record& add(Handle handle, Record record) {
    return *(map_[handle] = std::make_shared<Record>(std::move(record)));
  }
  /// Null if the layer did not see the object being made.
  std::shared_ptr<Record> find(Handle handle) const {
    const auto found = map_.find(handle);
    return found == map_.end() ? nullptr : found->second;
  }
  std::shared_ptr<Record> remove(Handle handle) {
    auto node = map_.extract(handle);
    return node ? std::move(node.mapped()) : nullptr;
  }
  Map& all() { return map_; }

 private:
  Map map_;
};

/// Destroys a Vulkan object when its last owner lets go. The layer's copy commands may read an object that
/// the dispatch does not use, and which the program may therefore destroy at any time. Those copies own it
/// too.
class Lifetime {
 public:
  Lifetime() = default;
  Lifetime(const Lifetime&) = delete;
  Lifetime& operator=(const Lifetime&) = delete;
  ~Lifetime() {
    if (destroy) destroy();
  }

  std::function<void()> destroy;
};

struct Allocation {
  bool imported = false;  ///< The program may unmap it as soon as it has freed it.
  std::shared_ptr<Lifetime> lifetime = std::make_shared<Lifetime>();
};

/// What keeps a resource and its memory alive.
struct Owner {
  std::shared_ptr<Lifetime> memory;
  std::shared_ptr<Lifetime> resource;
};

/// A buffer or an image. It does not keep its memory alive, because a program may free that first.
struct Bindable {
  std::string name;
  bool copyable = false;
  bool sparse = false;
  std::weak_ptr<Allocation> memory;
  VkDeviceSize memory_offset = 0;
  std::shared_ptr<Lifetime> lifetime = std::make_shared<Lifetime>();

  bool has_memory() const { return sparse || !memory.expired(); }
  Owner owner() const {
    const std::shared_ptr<Allocation> allocation = memory.lock();
    return {allocation ? allocation->lifetime : nullptr, lifetime};
  }
};

struct Buffer : Bindable {
  VkBuffer handle = VK_NULL_HANDLE;
  VkDeviceSize size = 0;
  VkDeviceAddress address = 0;  ///< Zero until the program asks for it.
};

struct Image : Bindable {
  VkImage handle = VK_NULL_HANDLE;
  VkImageCreateInfo info{.samples = VK_SAMPLE_COUNT_1_BIT};  ///< Its pointers are stale.
};

struct BufferView {
  std::weak_ptr<Buffer> buffer;
  VkBufferViewCreateInfo info{};
};

struct ImageView {
  std::string name;
  std::weak_ptr<Image> image;
  VkImageViewCreateInfo info{};
};

inline bool is_dynamic(VkDescriptorType type) {
  return type == VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC ||
         type == VK_DESCRIPTOR_TYPE_STORAGE_BUFFER_DYNAMIC;
}

struct SetLayout {
  struct Binding {
    VkDescriptorType type{};
    uint32_t count = 0;
    uint32_t first_dynamic = 0;  ///< The index of its first dynamic offset within the set.
    bool loose = false;          ///< Update-after-bind or partially bound: its descriptors may be stale.
  };

  std::map<uint32_t, Binding> bindings;
  uint32_t dynamic_count = 0;
};

struct PipelineLayout {
  std::vector<std::shared_ptr<const SetLayout>> sets;
  uint32_t push_bytes = 0;
};

struct Descriptor {
  VkDescriptorType type{};
  bool null = false;
  std::weak_ptr<Buffer> buffer;
  VkDeviceSize offset = 0;
  VkDeviceSize range = 0;
  VkFormat texel_format = VK_FORMAT_UNDEFINED;
  std::weak_ptr<ImageView> view;
  VkImageLayout layout{};
};

struct DescriptorSet {
  struct Binding {
    std::map<uint32_t, Descriptor> elements;
    std::string inline_bytes;
    uint64_t version = 0;  ///< Each update raises it.
  };

  std::shared_ptr<const SetLayout> layout;
  std::map<uint32_t, Binding> bindings;
};

struct UpdateTemplate {
  std::vector<VkDescriptorUpdateTemplateEntry> entries;
  bool for_compute = false;  ///< Of a template for push descriptors.
};

struct ShaderModule {
  std::string name;
  std::vector<uint32_t> words;
};

struct Robustness {
  Robust storage = Robust::none;
  Robust uniform = Robust::none;
  Robust images = Robust::none;
};

struct Pipeline {
  std::optional<Skip> unfollowed;
  std::string name;
  std::shared_ptr<const ShaderModule> module;
  std::shared_ptr<const PipelineLayout> layout;
  std::string entry;
  std::vector<SavedConstant> specialization;
  uint32_t subgroup_size = 0;
  Robustness robustness;

  /// Worked out at the first dispatch, since many programs make pipelines that they never use.
  struct Identity {
    ShaderFacts facts;
    uint64_t code_hash = 0;
    uint64_t hash = 0;  ///< Equal for pipelines that are made in the same way.
  };
  std::optional<Identity> identity;
  std::optional<bool> chosen;  ///< By the settings. A new name clears it.

  /// Sets `identity`, unless it is set.
  void identify();
  /// As SavedDispatch::names. It needs `identity`.
  std::vector<std::string> names() const;
};

struct CommandPool {
  bool is_protected = false;
  std::unordered_set<VkCommandBuffer> members;
};

struct CommandBuffer {
  struct BoundSet {
    std::shared_ptr<DescriptorSet> set;
    std::vector<uint32_t> dynamic_offsets;
    bool pushed = false;
  };

  /// All that vkBeginCommandBuffer forgets.
  struct Contents {
    std::shared_ptr<Pipeline> pipeline;
    std::map<uint32_t, BoundSet> sets;
    std::string push_constants;
    bool conditional = false;

    DispatchCounts counts;
    std::vector<std::shared_ptr<Snapshot>> snapshots;  ///< Including those of its secondary command buffers.
    std::unordered_map<uint64_t, int64_t> claims;  ///< How many snapshots it has of each pipeline and shape.
  };

  bool is_protected = false;
  Contents contents;
};

}  // namespace opgate::capture
