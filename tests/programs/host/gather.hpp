#pragma once

#include <array>
#include <string>
#include <vector>

#include "tests/programs/host/gpu.hpp"

namespace opgate::testing::host {

constexpr uint32_t kIndices = 64;
constexpr VkDeviceSize kIndexBytes = kIndices * sizeof(uint32_t);

struct GatherOptions {
  std::string variant = "BUFFER";                             ///< A macro of gather.comp.
  VkDescriptorType type = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;  ///< Of binding 0, the indices.
  uint32_t count = 1;                                         ///< Likewise.
  VkDescriptorSetLayoutCreateFlags layout_flags = 0;
  VkPipelineCreateFlags pipeline_flags = 0;
  uint32_t workgroups = 2;
  bool on_device = false;  ///< The host can't see the results.
};

/// A pipeline of gather.comp, and its buffers. `indices` has two halves. The second is the right one, and
/// holds the fault if there is one. The first is a decoy, which holds a fault if there is none. So a layer
/// that records the wrong memory gives the wrong verdict either way.
class Gather {
 public:
  Gather(Gpu& gpu, bool fault, const GatherOptions& options = {});

  /// Fills both halves of `indices`.
  void set_fault(bool fault) const;

  /// Writes bindings 1 and 2, and binding 0 too if it is a buffer.
  std::vector<VkWriteDescriptorSet> writes(VkDescriptorSet set) const;
  VkDescriptorSet empty_set();
  VkDescriptorSet written_set();
  void update(const std::vector<VkWriteDescriptorSet>& list) const;
  /// A template that reads `infos`.
  VkDescriptorUpdateTemplate update_template(VkDescriptorUpdateTemplateType type);

  /// Binds the pipeline, the push constants, and the set if there is one.
  void bind(VkCommandBuffer commands, VkDescriptorSet set = VK_NULL_HANDLE,
            const std::vector<uint32_t>& offsets = {}) const;
  void dispatch(VkCommandBuffer commands) const;
  /// Ends the command buffer, runs it, and prints the results.
  void finish(VkCommandBuffer commands) const;
  /// Runs one dispatch with this set, and prints the results.
  void run(VkDescriptorSet set) const;
  /// Prints a checksum. It leaves out the last result, which the fault makes undefined.
  void print() const;

  Gpu& gpu;
  GatherOptions options;
  Buffer indices;
  Buffer table;
  Buffer results;
  std::array<VkDescriptorBufferInfo, 3> infos{};
  std::array<uint32_t, 4> constants{};
  std::vector<uint32_t> code;
  VkDescriptorSetLayout set_layout = VK_NULL_HANDLE;
  VkPipelineLayout layout = VK_NULL_HANDLE;
  VkPipeline pipeline = VK_NULL_HANDLE;

 private:
  void make_layouts();
  void make_pipeline();
};

/// A way of binding or submitting. It has a bug if `fault` is true.
struct Scenario {
  const char* name;
  void (*run)(bool fault);
};

std::vector<Scenario> binding_scenarios();
std::vector<Scenario> submitting_scenarios();

}  // namespace opgate::testing::host
