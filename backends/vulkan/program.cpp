#include "backends/vulkan/program.hpp"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <unordered_map>

#include "backends/shader/fields.hpp"

namespace opgate::vulkan {
namespace {

constexpr size_t kGridBytes = sizeof(vk::DispatchIndirectCommand);

void dispatch_barrier(const vk::raii::CommandBuffer& commands, vk::AccessFlags other_reads) {
  using Use = vk::AccessFlagBits;
  constexpr auto kStage = vk::PipelineStageFlagBits::eComputeShader;
  const vk::MemoryBarrier barrier{.srcAccessMask = Use::eShaderWrite,
                                  .dstAccessMask = Use::eShaderRead | Use::eShaderWrite | other_reads};
  commands.pipelineBarrier(kStage, kStage, {}, barrier, {}, {});
}

/// lavapipe wakes all its rasteriser threads for each timestamp, which takes longer than a small dispatch.
/// So a software driver's single run is timed by the host's clock, unless its submit also holds transfers.
bool stamps_single_runs(const Device& device, std::span<const Launch> launches) {
  const auto needs_transfers = [](const Launch& launch) {
    return std::ranges::any_of(launch.tensors, [](const Resource* tensor) {
      return tensor != nullptr && (tensor->desc().is_texture() || tensor->memory()->mapped() == nullptr);
    });
  };
  return device.has_timestamps() &&
         (!device.abilities().traits.software || std::ranges::any_of(launches, needs_transfers));
}

}  // namespace

Program::Program(Device& device, std::span<const Launch> launches)
    : device_(device),
      stamps_runs_(stamps_single_runs(device, launches)),
      recording_(device.queue().lease()) {
  lay_out(launches);
  for (size_t i = 0; i < launches.size(); ++i) {
    commands_[i].set = allocate_set(*launches[i].pipeline);
    write_descriptors(launches[i], commands_[i]);
    update(i, launches[i].dispatch->live);
  }
  place_barriers(launches);
  record(recording_, 1, 1, false);
}

Program::~Program() {
  device_.queue().recycle(std::move(recording_));
  for (vk::raii::DescriptorPool& pool : pools_) device_.recycle(std::move(pool));
}

void Program::lay_out(std::span<const Launch> launches) {
  size_t bytes = align_up(launches.size() * kGridBytes);
  for (const Launch& launch : launches) {
    const shader::ShaderInterface& shader = launch.pipeline->shader;
    const Dispatch::Recorded& recorded = launch.dispatch->recorded;
    Command& command = commands_.emplace_back(Command{.pipeline = launch.pipeline, .claims = launch.claims});
    for (const Resource* tensor : launch.tensors)
      command.addresses.push_back(tensor == nullptr || tensor->desc().is_texture() ? 0 : tensor->address());
    command.push_constants.resize(launch.pipeline->push_bytes());
    if (shader.push_constants)
      pack_fields(recorded.push_constants, *shader.push_constants, command.push_constants, command.addresses);
    for (const shader::Descriptor& descriptor : shader.descriptors) {
      if (!descriptor.used || recorded.bindings[descriptor.binding].kind != Binding::Kind::uniform) continue;
      command.uniforms.push_back({recorded.bindings[descriptor.binding].index, &descriptor.block, bytes});
      bytes += align_up(std::max(descriptor.block.bytes, 1U));
    }
  }
  live_ = device_.allocate_parameters(bytes);
}

vk::DescriptorSet Program::allocate_set(const Pipeline& pipeline) {
  const size_t descriptors = pipeline.shader.descriptors.size();
  if (sets_left_ == 0 || descriptors_left_ < descriptors) {
    pools_.push_back(device_.lease_pool());
    sets_left_ = Device::kSetsInPool;
    descriptors_left_ = std::max<size_t>(Device::kDescriptorsInPool, descriptors);
  }
  --sets_left_;
  descriptors_left_ -= descriptors;
  // The set is freed with its pool, so it has no owner of its own.
  const vk::raii::Device& device = device_.handle();
  return (*device)
      .allocateDescriptorSets(
          {.descriptorPool = *pools_.back(), .descriptorSetCount = 1, .pSetLayouts = &*pipeline.set_layout},
          *device.getDispatcher())
      .front();
}

const Resource* Program::resource_for(const Launch& launch, const shader::Descriptor& descriptor) {
  if (!descriptor.used || descriptor.kind == shader::DescriptorKind::sampler) return nullptr;
  if (launch.dispatch->recorded.bindings[descriptor.binding].kind == Binding::Kind::uniform) return nullptr;
  const Resource* tensor = launch.tensors[descriptor.binding];
  return tensor != nullptr ? tensor : &device_.dummy(descriptor);
}

void Program::write_descriptors(const Launch& launch, const Command& command) {
  const shader::Abilities& abilities = device_.abilities();
  auto uniform = command.uniforms.begin();
  for (const shader::Descriptor& descriptor : launch.pipeline->shader.descriptors) {
    if (!descriptor.used) continue;
    const Resource* resource = resource_for(launch, descriptor);
    vk::DescriptorBufferInfo buffer;
    vk::DescriptorImageInfo image{.sampler = device_.sampler(), .imageLayout = vk::ImageLayout::eGeneral};
    if (descriptor.is_image()) {
      image.imageView = resource->view(descriptor.dims);
    } else if (resource != nullptr) {
      const bool storage = descriptor.kind == shader::DescriptorKind::storage_buffer;
      buffer = resource->buffer_range(descriptor.sees_size || device_.robust(),
                                      storage ? abilities.max_storage_range : abilities.max_uniform_range);
    } else if (descriptor.is_buffer()) {
      buffer = vk::DescriptorBufferInfo{live_->buffer(), live_->offset + (uniform++)->offset,
                                        align_up(std::max(descriptor.block.bytes, 1U), 16)};
    }
    const vk::WriteDescriptorSet write{.dstSet = command.set,
                                       .dstBinding = descriptor.binding,
                                       .descriptorCount = 1,
                                       .descriptorType = descriptor_type(descriptor.kind),
                                       .pImageInfo = &image,
                                       .pBufferInfo = &buffer};
    device_.handle().updateDescriptorSets(write, {});
  }
}

void Program::place_barriers(std::span<const Launch> launches) {
  // Track pieces of memory and not tensors, because tensors share memory.
  struct LastUse {
    size_t read = 0;
    size_t write = 0;
  };
  std::unordered_map<const Allocation*, LastUse> last;
  size_t group = 1;  // Numbers the groups of dispatches that have no barrier between them.
  for (size_t i = 0; i < launches.size(); ++i) {
    std::vector<std::pair<LastUse*, bool>> accesses;
    const auto add_access = [&](const Resource& resource, bool writes) {
      const LastUse& use = *accesses.emplace_back(&last[resource.memory().get()], writes).first;
      commands_[i].after_barrier |= use.write == group || (writes && use.read == group);
    };
    const Launch& launch = launches[i];
    const auto declares_write = [&](size_t binding) {
      return launch.dispatch->recorded.bindings[binding].access != Access::read;
    };
    for (const shader::Descriptor& descriptor : launch.pipeline->shader.descriptors) {
      const Resource* resource = resource_for(launch, descriptor);
      if (resource == nullptr) continue;
      if (descriptor.kind == shader::DescriptorKind::uniform_buffer)
        other_reads_ = vk::AccessFlagBits::eUniformRead;
      const bool dummy = launch.tensors[descriptor.binding] == nullptr;
      add_access(*resource, dummy ? descriptor.writable : declares_write(descriptor.binding));
    }
    for (const size_t binding : shader::addressed_bindings(*launch.dispatch)) {
      if (launch.tensors[binding] != nullptr) add_access(*launch.tensors[binding], declares_write(binding));
    }
    if (commands_[i].after_barrier) ++group;
    for (const auto& [use, writes] : accesses) (writes ? use->write : use->read) = group;
  }
  device_.gpu().counters.barriers += static_cast<int64_t>(group) - 1;
}

void Program::update(size_t index, const Dispatch::Live& live) {
  const Grid& grid = live.workgroups;
  vk::DispatchIndirectCommand counts{uint32_t(grid[0]), uint32_t(grid[1]), uint32_t(grid[2])};
  if (std::ranges::min(grid) == 0) counts = vk::DispatchIndirectCommand{0, 1, 1};
  commands_[index].grid = counts;
  std::memcpy(live_->mapped() + index * kGridBytes, &counts, kGridBytes);
  for (const Uniform& uniform : commands_[index].uniforms) {
    pack_fields(live.uniforms[uniform.index], *uniform.block,
                {live_->mapped() + uniform.offset, uniform.block->bytes}, commands_[index].addresses);
  }
}

void Program::record_dispatches(const vk::raii::CommandBuffer& target, Grids grids) const {
  constexpr auto kPoint = vk::PipelineBindPoint::eCompute;
  const Pipeline* bound = nullptr;
  for (size_t i = 0; i < commands_.size(); ++i) {
    const Command& command = commands_[i];
    const Pipeline& pipeline = *command.pipeline;
    if (command.after_barrier) dispatch_barrier(target, other_reads_);
    for (const Resource* image : command.claims) claim_image(target, *image);
    if (std::exchange(bound, &pipeline) != &pipeline) target.bindPipeline(kPoint, *pipeline.handle);
    target.bindDescriptorSets(kPoint, *pipeline.layout, 0, command.set, {});
    if (!command.push_constants.empty()) {
      target.pushConstants<std::byte>(*pipeline.layout, vk::ShaderStageFlagBits::eCompute, 0,
                                      command.push_constants);
    }
    if (grids == Grids::live) {
      target.dispatchIndirect(live_->buffer(), live_->offset + i * kGridBytes);
    } else {
      target.dispatch(grids == Grids::empty ? 0 : command.grid.x, command.grid.y, command.grid.z);
    }
  }
}

void Program::record(const vk::raii::CommandBuffer& target, uint32_t intervals, int runs, bool cold) {
  const auto stamp = [&](uint32_t query) {
    if (has_stamps(target))
      target.writeTimestamp(vk::PipelineStageFlagBits::eBottomOfPipe, device_.timestamps(), query);
  };
  target.begin({});
  if (has_stamps(target)) target.resetQueryPool(device_.timestamps(), 0, 2 * intervals);
  full_barrier(target);
  for (uint32_t interval = 0; interval < intervals; ++interval) {
    if (cold) device_.evict_caches(target);
    stamp(2 * interval);
    for (int run = 0; run < runs; ++run) {
      if (run > 0) dispatch_barrier(target, other_reads_);
      record_dispatches(target, &target == &recording_ ? Grids::live : Grids::fixed);
    }
    stamp(2 * interval + 1);
    full_barrier(target);
  }
  target.end();
  ++device_.gpu().counters.recordings;
  device_.gpu().instance.check();
}

/// A software driver compiles a pipeline at its first dispatch, even an empty one. That must not be timed.
void Program::finish_compiling() {
  bool fresh = false;
  for (const Command& command : commands_) fresh |= !std::exchange(command.pipeline->dispatched, true);
  if (!fresh || !device_.abilities().traits.software) return;
  vk::raii::CommandBuffer empty_run = device_.queue().lease();
  empty_run.begin({});
  full_barrier(empty_run);
  record_dispatches(empty_run, Grids::empty);
  empty_run.end();
  device_.queue().submit({&*empty_run, 1});
  device_.queue().recycle(std::move(empty_run));
}

double Program::measure(const vk::raii::CommandBuffer& target, uint32_t intervals,
                        std::span<const Resource* const> wanted, const Program* first) {
  finish_compiling();
  const bool stamped = has_stamps(target);
  std::vector<vk::CommandBuffer> work;
  if (first != nullptr) work.push_back(*first->recording_);
  if (!stamped) device_.queue().submit(std::exchange(work, {}));
  work.push_back(*target);
  const auto start = std::chrono::steady_clock::now();
  device_.queue().submit(work, stamped ? wanted : wanted.first(0));
  if (stamped) return device_.elapsed_microseconds(intervals);
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
}

Timing Program::run(std::span<const Resource* const> wanted, const Program* first) {
  return {measure(recording_, 1, wanted, first), stamps_runs_};
}

Timing Program::time(int runs, bool cold) {
  if (cold && !device_.has_timestamps())
    throw Unsupported("cold timing needs timestamps, which the device's queue lacks");
  // Bounds the size of one command buffer.
  constexpr size_t kDispatchesInBatch = 16384;
  const size_t fitting = std::max<size_t>(kDispatchesInBatch / std::max<size_t>(commands_.size(), 1), 1);
  const int most = static_cast<int>(cold ? std::min<size_t>(fitting, Device::kTimestamps / 2) : fitting);
  vk::raii::CommandBuffer batch = device_.queue().lease();
  double total = 0;
  for (int done = 0; done < runs; done += most) {
    const int count = std::min(most, runs - done);
    record(batch, cold ? count : 1, cold ? 1 : count, cold);
    total += measure(batch, cold ? count : 1, {});
  }
  device_.queue().recycle(std::move(batch));
  return {total / std::max(runs, 1), device_.has_timestamps()};
}

}  // namespace opgate::vulkan
