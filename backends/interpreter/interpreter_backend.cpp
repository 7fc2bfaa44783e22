#include "backends/interpreter/interpreter_backend.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <deque>
#include <utility>

#include "backends/interpreter/abilities.hpp"
#include "backends/interpreter/dispatch.hpp"
#include "backends/interpreter/shader_cache.hpp"
#include "backends/interpreter/tensor_memory.hpp"
#include "backends/shader/checks.hpp"
#include "backends/shader/errors.hpp"
#include "backends/shader/fields.hpp"
#include "backends/shader/schedule.hpp"

namespace opgate::interpreter {
namespace {

using shader::kNoTensor;
using shader::Schedule;

/// As large as the Vulkan backend's.
constexpr size_t kDummyBytes = 16384;

/// What a backend shares with its executables.
struct DeviceState {
  SimulatedDevice simulated;
  shader::Abilities abilities;
  int64_t step_budget = kNoBudget;
  Usage usage;
};

/// The tensors lie far apart, so that a stray pointer is nearest to the one that it came from. Each starts
/// just below a multiple of 2^32, so that a shader which adds to the low word alone goes wrong.
uint64_t address_of_tensor(size_t tensor) { return ((tensor + 1) << 40) - 256; }

ImageShape dummy_image(const shader::Descriptor& descriptor) {
  for (const DType dtype :
       {DType::f32, DType::f16, DType::i32, DType::i16, DType::i8, DType::u32, DType::u16, DType::u8}) {
    if (shader::texel_kind(dtype) == descriptor.texel &&
        (descriptor.format.empty() || descriptor.format == shader::texel_format(dtype)))
      return {.dtype = dtype};
  }
  fail("binding {} has the format {}, which no texture has", descriptor.binding, descriptor.format);
}

class InterpreterExecutable final : public Executable {
 public:
  InterpreterExecutable(DeviceState& device, const Graph& graph, const Guards& guards)
      : device_(device), guards_(guards), inspector_(device.simulated.name) {
    plan(graph);
  }

  void write(ValueId value, std::span<const std::byte> bytes) override {
    const size_t tensor = schedule_.tensor_of.at(value);
    tensors_[tensor].write(bytes);
    if (graph_.value(value).kind == Value::Kind::computed) {
      tensors_[tensor].unset(inspector_);
    } else {
      tensors_[tensor].define(has_zero_padding(value), inspector_);
    }
    for (size_t index = 0; index < schedule_.steps.size(); ++index) {
      const Schedule::Step& step = schedule_.steps[index];
      for (size_t binding = 0; step.prepack && binding < step.tensors.size(); ++binding) {
        if (step.tensors[binding] == tensor &&
            shader::uses_binding(*shaders_[index].interface, step.dispatch, binding))
          prepacked_ = false;
      }
    }
  }

  void read(ValueId value, std::span<std::byte> bytes) override {
    tensors_[schedule_.tensor_of.at(value)].read(bytes);
  }

  Timing run() override {
    const auto start = std::chrono::steady_clock::now();
    inspector_.restart();
    try {
      run_steps();
    } catch (...) {
      add_usage();
      throw;
    }
    add_usage();
    for (size_t output = 0; output < graph_.outputs().size(); ++output)
      tensors_[schedule_.tensor_of[graph_.outputs()[output]]].check_output(output, inspector_);
    return {std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count()};
  }

  void resize(const Graph& graph) override { plan(graph); }

  Timing time(int /*runs*/, bool /*cold*/) override {
    throw Unsupported("the interpreter's speed says nothing about a kernel's, so it does not time kernels");
  }

  const std::vector<NodeInfo>& nodes() const override { return schedule_.nodes; }
  const Inspection* inspection() const override { return &inspector_.inspection(); }

 private:
  void plan(const Graph& graph) {
    Schedule schedule = shader::make_schedule(graph, guards_, device_.abilities.traits, schedule_.nodes);
    std::vector<PreparedShader> shaders;
    for (const Schedule::Step& step : schedule.steps) {
      try {
        shaders.push_back(check_step(schedule, step));
      } catch (...) {
        shader::rethrow_at((graph.nodes().size() > 1 ? graph.describe(step.node) + ": " : "") +
                           step.dispatch.recorded.kernel);
      }
    }
    std::vector<std::string> names(schedule.tensors.size(), "scratch");
    for (ValueId value = 0; value < graph.values().size(); ++value)
      names[schedule.tensor_of[value]] = graph.value(value).name;
    std::vector<TensorMemory> tensors;
    for (size_t index = 0; index < names.size(); ++index) {
      const Schedule::Tensor& tensor = schedule.tensors[index];
      shader::check_tensor(tensor.desc, tensor.use.flat(), device_.abilities);
      tensors.emplace_back(names[index], tensor.desc, tensor.use.guards, inspector_);
    }
    for (const ValueId value : graph.inputs()) {
      if (graph.value(value).kind == Value::Kind::constant && !tensors_.empty())
        tensors[schedule.tensor_of[value]] = std::move(tensors_[schedule_.tensor_of[value]]);
    }
    graph_ = graph;
    schedule_ = std::move(schedule);
    shaders_ = std::move(shaders);
    tensors_ = std::move(tensors);
    prepacked_ = false;
  }

  PreparedShader check_step(Schedule& schedule, const Schedule::Step& step) const {
    PreparedShader prepared =
        prepare_shader(step.dispatch.recorded, device_.simulated.behaviour, device_.abilities);
    std::vector<const TensorDesc*> descs;
    descs.reserve(step.tensors.size());
    for (const size_t tensor : step.tensors)
      descs.push_back(tensor == kNoTensor ? nullptr : &schedule.tensors[tensor].desc);
    shader::check_dispatch(*prepared.interface, step.dispatch, descs, device_.abilities);
    shader::note_precision(schedule.nodes[step.node], *prepared.interface);
    for (const shader::Descriptor& descriptor : prepared.interface->descriptors) {
      if (!descriptor.used || step.tensors[descriptor.binding] == kNoTensor) continue;
      shader::TensorUse& use = schedule.tensors[step.tensors[descriptor.binding]].use;
      use.as_2d |= descriptor.dims == 2;
      use.as_3d |= descriptor.dims == 3;
    }
    return prepared;
  }

  bool has_zero_padding(ValueId input) const {
    for (size_t node = 0; node < graph_.nodes().size(); ++node) {
      if (schedule_.nodes[node].contract.zero_padding &&
          std::ranges::count(graph_.nodes()[node].spec.inputs, std::optional(input)) > 0)
        return true;
    }
    return false;
  }

  void run_steps() {
    // On a real device other tensors take this memory between runs.
    for (size_t tensor = 0; tensor < tensors_.size(); ++tensor) {
      if (!schedule_.tensors[tensor].life.persistent) tensors_[tensor].unset(inspector_);
    }
    for (const bool prepack : {true, false}) {
      for (size_t step = 0; step < shaders_.size(); ++step) {
        if (schedule_.steps[step].prepack == prepack && !(prepack && prepacked_))
          run_step(schedule_.steps[step], shaders_[step]);
      }
      prepacked_ = true;
    }
  }

  void run_step(const Schedule::Step& step, const PreparedShader& prepared) {
    const Dispatch& dispatch = step.dispatch;
    const shader::ShaderInterface& interface = *prepared.interface;
    Launch launch{.program = prepared.program,
                  .device = prepared.device,

                  .step_budget = device_.step_budget};
    std::ranges::copy(dispatch.live.workgroups, launch.workgroups.begin());
    std::deque<Memory> parameters;
    const auto dummy = [&](std::optional<ImageShape> image) {
      Memory& memory = parameters.emplace_back("the stand-in for an absent tensor",
                                               image ? 4 * size_of(image->dtype) : kDummyBytes, image);
      memory.is_dummy = true;
      memory.undefine_all(inspector_.unset(Cause::dummy, ""));
      return &memory;
    };
    std::vector<uint64_t> addresses(step.tensors.size());
    const auto block_of = [&](const Fields& fields, const shader::Block& block, const std::string& name) {
      for (const Field& field : fields) {
        const size_t tensor = field.address ? step.tensors.at(field.address->binding) : kNoTensor;
        if (tensor == kNoTensor) continue;
        addresses[field.address->binding] = address_of_tensor(tensor);
        launch.addresses[address_of_tensor(tensor)] = {&tensors_[tensor].memory()};
      }
      Memory& memory = parameters.emplace_back(name, block.bytes);
      shader::pack_fields(fields, block, memory.bytes(), addresses);
      return &memory;
    };
    if (interface.push_constants)
      launch.push_constants =
          block_of(dispatch.recorded.push_constants, *interface.push_constants, "the push constants");
    for (const shader::Descriptor& descriptor : interface.descriptors) {
      if (!descriptor.used || descriptor.kind == shader::DescriptorKind::sampler) continue;
      const Binding& binding = dispatch.recorded.bindings[descriptor.binding];
      const size_t tensor = step.tensors[descriptor.binding];
      Memory* memory =
          binding.kind == Binding::Kind::uniform
              ? block_of(dispatch.live.uniforms[binding.index], descriptor.block, descriptor.name)
          : tensor != kNoTensor
              ? &tensors_[tensor].memory()
              : dummy(descriptor.is_image() ? std::optional(dummy_image(descriptor)) : std::nullopt);
      launch.descriptors[{0, descriptor.binding, 0}] = {memory, schedule_.nodes[step.node].contract.robust};
    }
    device_.usage.properties.insert(prepared.program->properties.begin(), prepared.program->properties.end());
    run_dispatch(launch, inspector_);
  }

  void add_usage() {
    const Inspection& seen = inspector_.inspection();
    device_.usage.steps += seen.steps;
    for (const auto& [key, coverage] : seen.coverage) {
      ShaderCoverage& all = device_.usage.coverage[key];
      all.blocks = coverage.blocks;
      all.ran.insert(coverage.ran.begin(), coverage.ran.end());
      all.branches.insert(coverage.branches.begin(), coverage.branches.end());
    }
  }

  DeviceState& device_;
  Guards guards_;
  Inspector inspector_;
  Graph graph_;
  Schedule schedule_;
  std::vector<PreparedShader> shaders_;  ///< By step.
  std::vector<TensorMemory> tensors_;
  bool prepacked_ = false;
};

class SimulatingBackend final : public InterpreterBackend {
 public:
  explicit SimulatingBackend(const SimulatedDevice& device)
      : state_{device, abilities_of(device.behaviour)},
        info_{.name = "simulated " + device.name,
              .driver = "opgate's interpreter",
              .kind = "software",
              .api = "Vulkan 1.3",
              .features = {fmt::format("subgroupSize={}", device.behaviour.subgroup_size)}} {}

  const DeviceInfo& device() const override { return info_; }
  const SimulatedDevice& simulated() const override { return state_.simulated; }
  void set_step_budget(int64_t steps) override { state_.step_budget = steps; }
  Usage take_usage() override { return std::exchange(state_.usage, {}); }

  std::unique_ptr<Executable> prepare(const Graph& graph, const Guards& guards) override {
    return std::make_unique<InterpreterExecutable>(state_, graph, guards);
  }

 private:
  DeviceState state_;
  DeviceInfo info_;
};

}  // namespace

std::unique_ptr<InterpreterBackend> make_interpreter_backend(const SimulatedDevice& device) {
  return std::make_unique<SimulatingBackend>(device);
}

}  // namespace opgate::interpreter
