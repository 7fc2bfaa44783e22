#include "backends/vulkan/device.hpp"

#include "backends/shader/checks.hpp"
#include "backends/vulkan/features.hpp"
#include "support/error.hpp"

namespace opgate::vulkan {
namespace {

/// Twice the largest cache of today's GPUs.
constexpr size_t kEvictionBytes = size_t{256} << 20;

vk::raii::Device create_device(const Adapter& adapter, Robustness robustness) {
  if (robustness > adapter.abilities.robustness) {
    throw Unsupported(
        robustness == Robustness::zero
            ? "the kernel needs robustBufferAccess2 and robustImageAccess2, which the device lacks"
            : "the kernel needs robustBufferAccess and robustImageAccess, which the device lacks");
  }
  const Features features(adapter.handle, robustness);
  const std::vector<const char*> extensions = features.extensions();
  const float priority = 1;
  const vk::DeviceQueueCreateInfo queue{
      .queueFamilyIndex = adapter.queue_family, .queueCount = 1, .pQueuePriorities = &priority};
  return adapter.handle.createDevice(
      vk::DeviceCreateInfo{.pNext = features.chain()}.setQueueCreateInfos(queue).setPEnabledExtensionNames(
          extensions));
}

vk::SamplerCreateInfo nearest_sampler() {
  constexpr auto kRepeat = vk::SamplerAddressMode::eRepeat;
  return {.magFilter = vk::Filter::eNearest,
          .minFilter = vk::Filter::eNearest,
          .addressModeU = kRepeat,
          .addressModeV = kRepeat,
          .addressModeW = kRepeat};
}

DType dummy_dtype(const shader::Descriptor& descriptor) {
  if (descriptor.is_buffer()) return DType::u32;
  for (const DType dtype : kAllDTypes.list()) {
    if (size_of(dtype) > 4 || shader::texel_kind(dtype) != descriptor.texel) continue;
    if (descriptor.format.empty() || descriptor.format == shader::texel_format(dtype)) return dtype;
  }
  fail("binding {} has the format {}, which no texture has", descriptor.binding, descriptor.format);
}

}  // namespace

Device::Device(Gpu& gpu, Robustness robustness)
    : gpu_(gpu),
      robust_(robustness != Robustness::none),
      device_(create_device(gpu.adapter, robustness)),
      tensors_(gpu, device_, MemoryUse::tensors),
      parameters_(gpu, device_, MemoryUse::parameters),
      queue_(gpu, device_),
      pipelines_(gpu, device_, robustness),
      sampler_(device_, nearest_sampler()),
      timestamps_(device_, vk::QueryPoolCreateInfo{.queryType = vk::QueryType::eTimestamp,
                                                   .queryCount = kTimestamps}) {
  if (!tensors_.holds_images()) images_.emplace(gpu, device_, MemoryUse::images);
}

std::shared_ptr<Resource> Device::create(const TensorDesc& desc, const shader::TensorUse& use) {
  return {new Resource(gpu_, device_, desc, use), [this](const Resource* resource) {
            queue_.forget(*resource);
            delete resource;
          }};
}

void Device::give_memory(Resource& resource, bool counted) {
  resource.bind(allocate(resource.need(), counted), 0, false);
  queue_.fill_with_ones(resource);
}

const Resource& Device::dummy(const shader::Descriptor& descriptor) {
  const DType dtype = dummy_dtype(descriptor);
  const std::tuple key(descriptor.binding, descriptor.writable, dtype, descriptor.dims);
  if (const auto found = dummies_.find(key); found != dummies_.end()) {
    if (descriptor.writable && descriptor.readable) queue_.fill_with_ones(*found->second);
    return *found->second;
  }
  TensorDesc desc{.dtype = dtype, .shape = {descriptor.is_buffer() ? 4096 : 1}};
  if (descriptor.is_image()) desc.layout.kind = LayoutKind::texture_width;
  auto resource = create(desc, {.as_2d = descriptor.dims == 2, .as_3d = descriptor.dims == 3});
  give_memory(*resource, false);
  return *(dummies_[key] = std::move(resource));
}

vk::raii::DescriptorPool Device::lease_pool() {
  if (!idle_pools_.empty()) {
    vk::raii::DescriptorPool pool = std::move(idle_pools_.back());
    idle_pools_.pop_back();
    pool.reset();
    return pool;
  }
  std::vector<vk::DescriptorPoolSize> sizes;
  for (const auto& [kind, limit] : abilities().max_descriptors)
    sizes.push_back({descriptor_type(kind), kDescriptorsInPool});
  return device_.createDescriptorPool(
      vk::DescriptorPoolCreateInfo{.maxSets = kSetsInPool}.setPoolSizes(sizes));
}

double Device::elapsed_microseconds(uint32_t pairs) const {
  const auto [result, ticks] =
      timestamps_.getResults<uint64_t>(0, 2 * pairs, size_t{2} * pairs * sizeof(uint64_t), sizeof(uint64_t),
                                       vk::QueryResultFlagBits::e64 | vk::QueryResultFlagBits::eWait);
  // The counter wraps at its valid bits.
  const uint64_t mask = ~uint64_t{0} >> (64 - gpu_.adapter.timestamp_bits);
  uint64_t total = 0;
  for (size_t i = 0; i < ticks.size(); i += 2) total += (ticks[i + 1] - ticks[i]) & mask;
  return static_cast<double>(total) * gpu_.adapter.properties.limits.timestampPeriod / 1000;
}

void Device::evict_caches(const vk::raii::CommandBuffer& commands) {
  if (!eviction_memory_) eviction_memory_ = tensors_.allocate(kEvictionBytes);
  commands.fillBuffer(eviction_memory_->buffer(), eviction_memory_->offset, eviction_memory_->size,
                      0x5a3c96e1);
  full_barrier(commands);
}

}  // namespace opgate::vulkan
