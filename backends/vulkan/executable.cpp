#include <algorithm>

#include "backends/vulkan/errors.hpp"
#include "backends/vulkan/gpu_backend.hpp"
#include "backends/vulkan/sequence.hpp"
#include "backends/vulkan/shared_poison.hpp"
#include "support/error.hpp"

namespace opgate::vulkan {
namespace {

/// Gives tensors one piece of memory to share. The buffers all start at the same offset, after the longest
/// leading guard.
void share_memory(Device& device, const std::vector<Resource*>& tensors) {
  size_t lead = 0;
  for (const Resource* tensor : tensors) lead = std::max(lead, tensor->use().guards.before);
  MemoryNeed need;
  for (const Resource* tensor : tensors) {
    const size_t gap = tensor->desc().is_texture() ? 0 : lead - tensor->use().guards.before;
    need = {std::max(need.bytes, gap + tensor->need().bytes),
            std::max(need.alignment, tensor->need().alignment), need.image || tensor->need().image};
  }
  const Memory memory = device.allocate(need);
  for (Resource* tensor : tensors) tensor->bind(memory, lead, tensors.size() > 1);
  // A caller that asks for guards writes the whole buffer itself.
  if (lead == 0 || tensors.size() > 1) device.queue().fill_with_ones(*tensors.front());
}

Resources allocate_tensors(const CheckedSchedule& checked) {
  Resources resources;
  std::vector<shader::Lifetime> lifetimes;
  std::vector<size_t> sizes;
  for (const shader::Schedule::Tensor& tensor : checked.schedule.tensors) {
    lifetimes.push_back(tensor.life);
    sizes.push_back(resources.emplace_back(checked.device->create(tensor.desc, tensor.use))->need().bytes);
  }
  const std::vector<size_t> piece_of = plan_memory(lifetimes, sizes);
  std::map<std::pair<size_t, bool>, std::vector<Resource*>> pieces;
  for (size_t i = 0; i < piece_of.size(); ++i) {
    const bool apart = resources[i]->need().image && !checked.device->mixes_buffers_and_images();
    pieces[{piece_of[i], apart}].push_back(resources[i].get());
  }
  for (const auto& [piece, tensors] : pieces) share_memory(*checked.device, tensors);
  return resources;
}

class VulkanExecutable final : public Executable {
 public:
  VulkanExecutable(GpuBackend& backend, const Graph& graph, const Guards& guards)
      : backend_(backend),
        guards_(guards),
        now_(check(graph, {})),
        resources_(allocate_tensors(now_)),
        sequence_(std::in_place, now_, resources_) {
    for (const auto* values : {&graph.outputs(), &graph.inputs()})
      visible_.insert(visible_.end(), values->begin(), values->end());
  }

  void write(ValueId value, std::span<const std::byte> bytes) override {
    const size_t tensor = tensor_of(value);
    sequence().touch(tensor);
    if (now_.schedule.tensors[tensor].late() && bytes.size() == resources_[tensor]->host_bytes()) {
      late_bytes_[tensor].assign(bytes.begin(), bytes.end());
    } else {
      translated([&] { queue().upload(*resources_[tensor], bytes); });
    }
  }

  void read(ValueId value, std::span<std::byte> bytes) override {
    translated([&] { queue().download(*resources_[tensor_of(value)], bytes); });
  }

  Timing run() override {
    std::vector<const Resource*> wanted;
    for (const ValueId value : visible_) {
      // Another tensor may have overwritten one that shares its memory.
      if (const Resource& resource = *resources_[tensor_of(value)]; !resource.shared())
        wanted.push_back(&resource);
    }
    return translated([&] { return sequence().run(feed(), wanted, shared_poison()); });
  }

  Timing time(int runs, bool cold) override {
    return translated([&] { return sequence().time(feed(), runs, cold); });
  }

  void resize(const Graph& graph) override {
    translated([&] {
      CheckedSchedule next = check(graph, nodes());
      if (next.device != now_.device) shared_poison_.reset();
      std::erase_if(late_bytes_, [&](const auto& late) {
        return next.schedule.tensors[late.first].desc != now_.schedule.tensors[late.first].desc;
      });
      if (fits(next)) {
        reshape(std::move(next));
      } else {
        reallocate(graph, std::move(next));
      }
    });
  }

  const std::vector<NodeInfo>& nodes() const override { return now_.schedule.nodes; }

 private:
  CheckedSchedule check(const Graph& graph, const std::vector<NodeInfo>& previous) const {
    shader::Schedule schedule = shader::make_schedule(graph, guards_, backend_.traits(), previous);
    Device& device = backend_.device_for(schedule.robustness);
    return {device, std::move(schedule),
            [&](size_t node) { return graph.nodes().size() > 1 ? graph.describe(node) + ": " : ""; }};
  }

  Queue& queue() const { return now_.device->queue(); }

  Sequence& sequence() {
    if (!sequence_) fail("the graph has no memory, because its last resize failed");
    return *sequence_;
  }

  size_t tensor_of(ValueId value) {
    sequence();
    return now_.schedule.tensor_of.at(value);
  }

  Sequence::Feed feed() const {
    return [this](size_t tensor, size_t /*step*/) {
      return late_bytes_.contains(tensor) ? &late_bytes_.at(tensor) : nullptr;
    };
  }

  /// Null unless memory is being checked, and a user's shader has shared memory.
  const Program* shared_poison() {
    bool needed = false;
    for (size_t step = 0; step < now_.pipelines.size(); ++step) {
      needed |= now_.schedule.steps[step].dispatch.recorded.shader.code != nullptr &&
                now_.pipelines[step]->shader.shared_bytes > 0;
    }
    if (!needed || guards_.after == 0) return nullptr;
    if (!shared_poison_) shared_poison_.emplace(*now_.device);
    return &shared_poison_->next();
  }

  bool fits(const CheckedSchedule& next) const {
    const std::vector<shader::Schedule::Tensor>& tensors = next.schedule.tensors;
    if (!sequence_ || next.device != now_.device || tensors.size() != resources_.size() ||
        next.schedule.tensor_of != now_.schedule.tensor_of) {
      return false;
    }
    for (size_t i = 0; i < tensors.size(); ++i) {
      const shader::Schedule::Tensor& old = now_.schedule.tensors[i];
      if (tensors[i].life != old.life || tensors[i].use != old.use || !resources_[i]->fits(tensors[i].desc))
        return false;
    }
    return true;
  }

  void reshape(CheckedSchedule next) {
    for (size_t i = 0; i < resources_.size(); ++i) {
      queue().forget(*resources_[i]);
      resources_[i]->reshape(next.schedule.tensors[i].desc);
    }
    const bool recorded = next.needs_same_commands(now_);
    now_ = std::move(next);
    if (recorded) {
      sequence_->update(now_.schedule);
    } else {
      sequence_.emplace(now_, resources_);
    }
  }

  /// Frees the old memory first, so that a graph may fill the device.
  void reallocate(const Graph& graph, CheckedSchedule next) {
    for (const ValueId value : graph.inputs()) {
      if (!sequence_ || graph.value(value).kind != Value::Kind::constant || graph.value(value).slot) continue;
      constants_[value].resize(resources_[tensor_of(value)]->host_bytes());
      read(value, constants_[value]);
    }
    sequence_.reset();
    resources_.clear();
    now_ = std::move(next);
    resources_ = allocate_tensors(now_);
    sequence_.emplace(now_, resources_);
    for (const auto& [value, bytes] : std::exchange(constants_, {})) write(value, bytes);
  }

  GpuBackend& backend_;
  Guards guards_;
  CheckedSchedule now_;
  Resources resources_;
  std::optional<Sequence> sequence_;  ///< Empty after a resize that ran out of memory.
  std::optional<SharedPoison> shared_poison_;
  std::vector<ValueId> visible_;
  std::map<size_t, Bytes> late_bytes_;
  std::map<ValueId, Bytes> constants_;  ///< Their contents, while `reallocate` moves them to new memory.
};

}  // namespace

std::unique_ptr<Executable> GpuBackend::prepare(const Graph& graph, const Guards& guards) {
  return translated([&] { return std::make_unique<VulkanExecutable>(*this, graph, guards); });
}

}  // namespace opgate::vulkan
