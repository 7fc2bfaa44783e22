#include "backends/vulkan/sequence.hpp"

#include <algorithm>

#include "backends/shader/checks.hpp"
#include "backends/shader/for_device.hpp"
#include "backends/vulkan/errors.hpp"

namespace opgate::vulkan {
namespace {

void check_step(CheckedSchedule& checked, const shader::Schedule::Step& step) {
  const auto& pipeline =
      checked.pipelines.emplace_back(checked.device->pipelines().get(step.dispatch.recorded));
  std::vector<shader::Schedule::Tensor>& tensors = checked.schedule.tensors;
  std::vector<const TensorDesc*> descs;
  descs.reserve(step.tensors.size());
  for (const size_t tensor : step.tensors)
    descs.push_back(tensor == shader::kNoTensor ? nullptr : &tensors[tensor].desc);
  check_dispatch(pipeline->shader, step.dispatch, descs, checked.device->abilities());
  if (step.node < checked.schedule.nodes.size()) {  // A list of commands has no nodes.
    NonfinitePromise& promise = checked.schedule.nodes[step.node].nonfinite;
    promise = std::max(promise, nonfinite_promise(pipeline->shader, checked.device->abilities()));
    note_precision(checked.schedule.nodes[step.node], pipeline->shader);
  }

  for (const shader::Descriptor& descriptor : pipeline->shader.descriptors) {
    if (!descriptor.used || step.tensors[descriptor.binding] == shader::kNoTensor) continue;
    shader::Schedule::Tensor& tensor = tensors[step.tensors[descriptor.binding]];
    const bool exact = descriptor.sees_size || checked.device->robust();
    tensor.use.as_2d |= descriptor.dims == 2;
    tensor.use.as_3d |= descriptor.dims == 3;
    tensor.use.exact |= exact && descriptor.is_image();
    if (exact && descriptor.is_buffer()) checked.exact_ranges.push_back(tensor.desc.storage_bytes());
  }
}

}  // namespace

CheckedSchedule::CheckedSchedule(Device& on, shader::Schedule steps,
                                 const std::function<std::string(size_t)>& place)
    : device(&on), schedule(std::move(steps)) {
  for (const shader::Schedule::Step& step : schedule.steps) {
    try {
      check_step(*this, step);
    } catch (...) {
      rethrow(place(step.node) + step.dispatch.recorded.kernel);
    }
  }
  for (const shader::Schedule::Tensor& tensor : schedule.tensors)
    check_tensor(tensor.desc, tensor.use.flat(), on.abilities());
}

bool CheckedSchedule::needs_same_commands(const CheckedSchedule& other) const {
  const auto same_step = [](const shader::Schedule::Step& a, const shader::Schedule::Step& b) {
    return a.tensors == b.tensors && a.uploads == b.uploads && a.prepack == b.prepack &&
           a.dispatch.recorded.bindings == b.dispatch.recorded.bindings &&
           a.dispatch.recorded.push_constants == b.dispatch.recorded.push_constants;
  };
  return pipelines == other.pipelines && exact_ranges == other.exact_ranges &&
         std::ranges::equal(schedule.steps, other.schedule.steps, same_step);
}

Sequence::Sequence(const CheckedSchedule& checked, Resources resources)
    : device_(*checked.device), resources_(std::move(resources)), stages_(1) {
  for (size_t index = 0; index < checked.schedule.steps.size(); ++index) {
    const shader::Schedule::Step& step = checked.schedule.steps[index];
    if (step.prepack) {
      prepack_.steps.push_back(index);
      prepack_lives_.push_back(step.dispatch.live);
      // Passes often share one list of bindings. Writing a tensor that this one never uses must not repeat
      // it.
      for (size_t binding = 0; binding < step.tensors.size(); ++binding) {
        if (uses_binding(checked.pipelines[index]->shader, step.dispatch, binding))
          prepack_tensors_.insert(step.tensors[binding]);
      }
      continue;
    }
    if (!step.uploads.empty()) {
      if (!stages_.back().steps.empty()) stages_.emplace_back();
      stages_.back().uploads = step.uploads;
    }
    stages_.back().steps.push_back(index);
  }
  Occupants occupants;
  if (!prepack_.steps.empty()) record(prepack_, checked, occupants);
  for (Stage& stage : stages_) record(stage, checked, occupants);
}

void Sequence::record(Stage& stage, const CheckedSchedule& checked, Occupants& occupants) {
  for (const size_t tensor : stage.uploads) occupants[resources_[tensor]->memory().get()] = tensor;
  std::vector<Launch> launches;
  for (const size_t index : stage.steps) {
    const shader::Schedule::Step& step = checked.schedule.steps[index];
    Launch& launch = launches.emplace_back(Launch{&step.dispatch, checked.pipelines[index]});
    for (size_t binding = 0; binding < step.tensors.size(); ++binding) {
      const size_t tensor = step.tensors[binding];
      const Resource* resource =
          launch.tensors.emplace_back(tensor == shader::kNoTensor ? nullptr : resources_[tensor].get());
      if (resource == nullptr || !resource->shared()) continue;
      const auto [occupant, first] = occupants.try_emplace(resource->memory().get(), tensor);
      const bool writes = step.dispatch.recorded.bindings[binding].access != Access::read;
      const bool arrives =
          first ? !checked.schedule.tensors[tensor].fed : occupant->second != tensor && writes;
      if (arrives) occupant->second = tensor;
      if (arrives && resource->desc().is_texture()) launch.claims.push_back(resource);
    }
  }
  stage.program = std::make_unique<Program>(device_, launches);
}

void Sequence::update(const shader::Schedule& schedule) {
  for (const Stage& stage : stages_) {
    for (size_t i = 0; i < stage.steps.size(); ++i)
      stage.program->update(i, schedule.steps[stage.steps[i]].dispatch.live);
  }
  for (size_t i = 0; i < prepack_.steps.size(); ++i) {
    const Dispatch::Live& live = schedule.steps[prepack_.steps[i]].dispatch.live;
    stale_ |= live.uniforms != prepack_lives_[i].uniforms || live.workgroups != prepack_lives_[i].workgroups;
    prepack_lives_[i] = live;
    prepack_.program->update(i, live);
  }
}

Timing Sequence::each_stage(const Feed& feed, const std::function<Timing(Program&, bool)>& run_stage) {
  if (stale_ && prepack_.program) {
    prepack_.program->run();
    ++device_.gpu().counters.prepacks;
  }
  stale_ = false;
  Timing total;
  for (const Stage& stage : stages_) {
    for (const size_t tensor : stage.uploads) {
      if (const Bytes* bytes = feed(tensor, stage.steps.front()))
        device_.queue().upload(*resources_[tensor], *bytes);
    }
    const Timing timing = run_stage(*stage.program, &stage == &stages_.back());
    total = {total.microseconds + timing.microseconds, timing.device_clock};
  }
  return total;
}

Timing Sequence::run(const Feed& feed, std::span<const Resource* const> wanted, const Program* first) {
  return each_stage(
      feed, [&](Program& program, bool last) { return program.run(last ? wanted : wanted.first(0), first); });
}

Timing Sequence::time(const Feed& feed, int runs, bool cold) {
  return each_stage(feed, [&](Program& program, bool /*last*/) { return program.time(runs, cold); });
}

}  // namespace opgate::vulkan
