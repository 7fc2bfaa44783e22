#include "backends/cpu/cpu_backend.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include "ops/tensor/storage.hpp"

namespace opgate {
namespace {

class CpuExecutable final : public Executable {
 public:
  CpuExecutable(Graph graph, const Guards& guards)
      : graph_(std::move(graph)),
        guards_(guards),
        memory_(graph_.values().size()),
        nodes_(graph_.nodes().size(), {.variant = "reference", .kernels = {"reference"}}) {}

  void write(ValueId value, std::span<const std::byte> bytes) override {
    memory_[value].assign(bytes.begin(), bytes.end());
  }

  Timing run() override {
    const auto start = std::chrono::steady_clock::now();
    for (const Node& node : graph_.nodes()) run_node(node);
    return {std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count()};
  }

  void read(ValueId value, std::span<std::byte> bytes) override {
    std::ranges::copy(memory_[value], bytes.begin());
  }

  void resize(const Graph& graph) override { graph_ = graph; }

  Timing time(int runs, bool cold) override {
    if (cold) throw Unsupported("the cpu backend can't empty its cache");
    double total = 0;
    for (int turn = 0; turn < runs; ++turn) total += run().microseconds;
    return {total / runs};
  }

  const std::vector<NodeInfo>& nodes() const override { return nodes_; }

 private:
  std::span<std::byte> storage(ValueId id) {
    const Value& value = graph_.value(id);
    const Guards guards = guards_.of(value);
    memory_[id].resize(guards.before + value.desc.storage_bytes() + guards.after);
    return std::span(memory_[id]).subspan(guards.before, value.desc.storage_bytes());
  }

  void run_node(const Node& node) {
    std::vector<Tensor> inputs(node.call.inputs.size());
    std::vector<Argument> arguments(inputs.size());
    for (size_t index = 0; index < inputs.size(); ++index) {
      if (const std::optional<ValueId> input = node.spec.inputs[index]) {
        inputs[index] = gather(node.call.in(index), storage(*input));
        arguments[index].tensor = &inputs[index];
      }
    }
    const std::vector<Expected> outputs = evaluate(node.call, arguments, {});
    for (size_t index = 0; index < outputs.size(); ++index) {
      scatter(outputs[index].rounded(), node.call.out(index), storage(node.outputs[index]));
    }
  }

  Graph graph_;
  Guards guards_;
  std::vector<Bytes> memory_;
  std::vector<NodeInfo> nodes_;
};

class CpuBackend final : public Backend {
 public:
  const DeviceInfo& device() const override { return info_; }
  bool runs_builtin_kernels() const override { return false; }

  std::unique_ptr<Executable> prepare(const Graph& graph, const Guards& guards) override {
    for (const Node& node : graph.nodes()) {
      if (node.spec.kernel.user) throw Unsupported("the cpu backend can't run shaders");
      if (!node.call.op->reference) throw Unsupported(node.call.op->name + " has no reference");
    }
    for (const Value& value : graph.values()) {
      if (!value.desc.format().decodes())
        throw Unsupported("the cpu backend can't read " + std::string(value.desc.format().name) + " storage");
    }
    return std::make_unique<CpuExecutable>(graph, guards);
  }

 private:
  DeviceInfo info_{.name = "cpu", .driver = "opgate's references", .kind = "host"};
};

}  // namespace

std::unique_ptr<Backend> make_cpu_backend() { return std::make_unique<CpuBackend>(); }

}  // namespace opgate
