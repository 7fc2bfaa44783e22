#include "backends/library/entries.hpp"
#include "backends/library/host.hpp"
#include "backends/vulkan/errors.hpp"
#include "ops/graph/registry.hpp"
#include "ops/plan/dispatch_builder.hpp"
#include "support/error.hpp"

namespace opgate::runtime {
namespace {

using PlanBinding = opgate::Binding;

Fields fields_of(const std::vector<Scalar>& scalars) {
  Fields fields;
  for (const Scalar& scalar : scalars) {
    if (const auto* real = std::get_if<float>(&scalar)) fields.push_back(Field::f32(*real));
    if (const auto* integer = std::get_if<int32_t>(&scalar)) fields.push_back(Field::i32(*integer));
    if (const auto* count = std::get_if<uint32_t>(&scalar)) fields.push_back(Field::u32(*count));
  }
  return fields;
}

Plan plan_op(const Op& op, const Attrs& attrs, Entry& entry, const DeviceTraits& device) {
  std::vector<std::optional<TensorDesc>> inputs;
  inputs.reserve(entry.inputs.size());
  for (const auto& input : entry.inputs)
    inputs.push_back(input ? std::optional(desc_in(*input)) : std::nullopt);
  std::vector<OutputRequest> requests;
  for (const Tensor& output : entry.outputs) {
    const TensorDesc& desc = desc_in(output);
    requests.push_back({desc.dtype, desc.shape, desc.layout});
  }
  const Call call = make_call(op, attrs, std::move(inputs), requests);
  if (call.outputs.size() != requests.size())
    fail("{} has {} outputs, not {}", op.name, call.outputs.size(), requests.size());
  Lowered lowered = lower(call, {}, device, entry.variant);
  entry.variant = lowered.variant;
  return std::move(lowered.plan);
}

}  // namespace

struct Commands::State {
  Context context;
  std::vector<Entry> entries;
  std::vector<Upload> uploads;  ///< Since the last entry.
  std::optional<vulkan::CheckedSchedule> checked;
  vulkan::Resources resources;
  std::map<size_t, std::shared_ptr<vulkan::Resource>> scratch;
  std::optional<vulkan::Sequence> sequence;

  size_t add(Entry entry) {
    entry.uploads = std::exchange(uploads, {});
    entries.push_back(std::move(entry));
    return entries.size() - 1;
  }

  std::shared_ptr<vulkan::Resource> scratch_for(size_t index, const shader::Schedule::Tensor& tensor) {
    std::shared_ptr<vulkan::Resource>& kept = scratch[index];
    if (kept && kept->fits(tensor.desc)) {
      kept->reshape(tensor.desc);
    } else {
      auto fresh = device_of(context).create(tensor.desc, tensor.use);
      device_of(context).give_memory(*fresh);
      kept = std::move(fresh);
    }
    return kept;
  }

  double submit() {
    ScheduledCommands scheduled = schedule_commands(context, entries, uploads);
    vulkan::CheckedSchedule next(device_of(context), std::move(scheduled.schedule),
                                 [](size_t number) { return fmt::format("command {}: ", number); });
    for (size_t i = 0; i < scheduled.resources.size(); ++i) {
      if (!scheduled.resources[i]) scheduled.resources[i] = scratch_for(i, next.schedule.tensors[i]);
    }
    if (sequence && scheduled.resources == resources && next.needs_same_commands(*checked)) {
      sequence->update(next.schedule);
    } else {
      sequence.emplace(next, scheduled.resources);
    }
    checked = std::move(next);
    resources = std::move(scheduled.resources);
    const Timing timing =
        sequence->run([&](size_t tensor, size_t step) { return scheduled.feeds.at({tensor, step}); });
    for (const Upload* upload : scheduled.last_uploads)
      device_of(context).queue().upload(HandleAccess::of(upload->tensor).bound(), upload->storage);
    return timing.microseconds;
  }
};

Parameters::Parameters(const std::vector<Scalar>& scalars)
    : state_(std::make_shared<State>(State{fields_of(scalars)})) {}
void Parameters::set(const std::vector<Scalar>& scalars) const { state_->fields = fields_of(scalars); }

Commands::Commands(const Context& context) : state_(new State{context}) {}

size_t Commands::dispatch(const Shader& shader, const std::vector<Binding>& bindings,
                          const Grid& workgroups) const {
  const ShaderSource& source = HandleAccess::of(shader).source;
  Dispatch::Recorded recorded{.kernel = source.path, .shader = source};
  Entry entry{.workgroups = workgroups};
  std::vector<Parameters> blocks;
  for (const Binding& binding : bindings) {
    if (const auto* block = std::get_if<Parameters>(&binding)) {
      recorded.bindings.push_back(PlanBinding::uniform(blocks.size()));
      blocks.push_back(*block);
    } else if (const auto* read = std::get_if<Read>(&binding)) {
      recorded.bindings.push_back(PlanBinding::input(entry.inputs.size()));
      entry.inputs.emplace_back(read->tensor);
    } else {
      const auto* write = std::get_if<Write>(&binding);
      recorded.bindings.push_back({PlanBinding::Kind::output, entry.outputs.size(),
                                   write != nullptr ? Access::write : Access::read_write});
      entry.outputs.push_back(write != nullptr ? write->tensor : std::get<ReadWrite>(binding).tensor);
    }
  }
  entry.plan = [recorded, blocks](const Entry& self) {
    Dispatch dispatch{recorded, {.workgroups = self.workgroups}};
    for (const Parameters& block : blocks) dispatch.live.uniforms.push_back(HandleAccess::of(block).fields);
    return Plan{.dispatches = {std::move(dispatch)}};
  };
  return state_->add(std::move(entry));
}

void Commands::set_grid(size_t dispatch, const Grid& workgroups) const {
  if (dispatch >= state_->entries.size()) fail("there is no dispatch {}", dispatch);
  state_->entries[dispatch].workgroups = workgroups;
}

void Commands::each_element(const Shader& shader, const std::vector<std::pair<std::string, Tensor>>& inputs,
                            const Tensor& y) const {
  Entry entry{.outputs = {y}};
  for (const auto& [name, tensor] : inputs) entry.inputs.emplace_back(tensor);
  entry.plan = [source = HandleAccess::of(shader).source, inputs](const Entry& self) {
    const TensorDesc& output = desc_in(self.outputs[0]);
    DispatchBuilder builder(source.path, source.path);
    for (const auto& [macro, value] : source.defines) builder.define(macro, value);
    for (size_t i = 0; i < inputs.size(); ++i) {
      const TensorDesc& desc = desc_in(inputs[i].second);
      if (broadcast_shapes(desc.shape, output.shape) != output.shape) {
        fail("{}, {}, does not broadcast to {}", inputs[i].first, to_string(desc), to_string(output));
      }
      builder.tensor(inputs[i].first, PlanBinding::input(i), desc, View::of(desc, output.shape));
    }
    Dispatch dispatch = builder.tensor("y", PlanBinding::output(), output).each_element(output);
    dispatch.recorded.shader.code = source.code;
    return Plan{.dispatches = {std::move(dispatch)}};
  };
  state_->add(std::move(entry));
}

void Commands::op(const std::string& name, std::vector<std::optional<Tensor>> inputs,
                  std::vector<Tensor> outputs, const Attributes& attributes) const {
  const DeviceTraits& device = HandleAccess::of(state_->context).backend.traits();
  state_->add({std::move(inputs), std::move(outputs),
               [&op = find_op(name), attrs = attrs_of(attributes), &device](Entry& self) {
                 return plan_op(op, attrs, self, device);
               }});
}

void Commands::upload(const Tensor& tensor, HostData values) const {
  state_->uploads.push_back({tensor, desc_in(tensor), storage_of(desc_in(tensor), values)});
}

double Commands::submit() const {
  return vulkan::translated([&] { return state_->submit(); });
}

}  // namespace opgate::runtime
