#include "backends/python/python_backend.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "backends/python/function.hpp"
#include "backends/python/host.hpp"

namespace opgate {
namespace python {
namespace {

constexpr size_t kAlignment = 256;  // As cudaMalloc gives.

const Node& only_node(const Graph& graph) {
  if (graph.nodes().size() != 1 || !graph.nodes()[0].spec.kernel.user ||
      !graph.nodes()[0].spec.kernel.user->function) {
    throw Unsupported("the python backend runs only Python kernels");
  }
  return graph.nodes()[0];
}

/// All the tensors of a call lie in one block of memory, the arena, each between its guards. Python copies
/// the arena to the device before a call, and back after it.
class PythonExecutable final : public Executable {
 public:
  PythonExecutable(std::shared_ptr<Host> host, const Graph& graph, const Guards& guards)
      : host_(std::move(host)), guards_(guards) {
    resize(graph);
  }

  void write(ValueId value, std::span<const std::byte> bytes) override {
    stop_timing();
    std::ranges::copy(bytes, memory_of(value).begin());
  }

  void read(ValueId value, std::span<std::byte> bytes) override {
    stop_timing();
    std::ranges::copy(memory_of(value), bytes.begin());
  }

  Timing run() override {
    stop_timing();
    const JsonReader answer = send_call("run");
    fetch_arena();
    return timing_of(answer);
  }

  Timing time(int runs, bool cold) override {
    if (!timing_) send_call("start_timing");
    timing_ = true;
    return timing_of(host_->ask(Json::Object{{"do", "time"}, {"runs", runs}, {"cold", cold}}));
  }

  void resize(const Graph& graph) override {
    stop_timing();
    const Node& node = only_node(graph);
    const Kernel& kernel = *node.spec.kernel.user;
    const DeviceTraits no_vulkan_device;
    const Request request{node.call, no_vulkan_device};
    if (const std::optional<std::string> reason = kernel.refusal(request)) throw Unsupported(*reason);
    nodes_ = {{.kernels = {kernel.name}, .contract = kernel.plan(request).contract}};

    lay_out(graph);
    Json::Array inputs;
    for (const std::optional<ValueId>& input : node.spec.inputs)
      inputs.push_back(input ? describe(graph, *input) : Json());
    Json::Array outputs;
    for (const ValueId output : node.outputs) outputs.push_back(describe(graph, output));
    call_ = Json::Object{
        {"kernel", kernel.function->name()},
        {"bytes", arena_.size()},
        {"inputs", std::move(inputs)},
        {"outputs", std::move(outputs)},
        {"omitted", Json::Array(nodes_[0].contract.omitted.begin(), nodes_[0].contract.omitted.end())},
        {"keywords", kernel.function->keywords(node.call)},
        {"first", true}};
  }

  const std::vector<NodeInfo>& nodes() const override { return nodes_; }

 private:
  struct Block {
    size_t start = 0;
    size_t bytes = 0;
  };

  /// Places the values in a new arena. Constants keep their contents.
  void lay_out(const Graph& graph) {
    std::vector<Block> blocks;
    size_t end = 0;
    for (const Value& value : graph.values()) {
      blocks.push_back({end, guards_.before + value.desc.storage_bytes() + guards_.after});
      end += (blocks.back().bytes / kAlignment + 1) * kAlignment;
    }
    Bytes arena(end);
    for (ValueId id = 0; id < blocks_.size(); ++id) {
      if (graph.value(id).kind == Value::Kind::constant)
        std::ranges::copy(memory_of(id), std::span(arena).subspan(blocks[id].start).begin());
    }
    blocks_ = std::move(blocks);
    arena_ = std::move(arena);
  }

  Json describe(const Graph& graph, ValueId id) const {
    const Value& value = graph.value(id);
    const bool is_block = value.desc.format().is_block();
    const TensorDesc desc =
        is_block ? TensorDesc{DType::u8, {static_cast<int64_t>(value.desc.storage_bytes())}} : value.desc;
    const Strides strides = desc.strides();
    return Json::Object{
        {"dtype", name(desc.dtype)},
        {"shape", Json::Array(desc.shape.begin(), desc.shape.end())},
        {"strides", Json::Array(strides.begin(), strides.end())},
        {"address", blocks_[id].start + guards_.before + desc.layout.offset * size_of(desc.dtype)},
        {"varies", value.kind == Value::Kind::input && !is_block}};
  }

  std::span<std::byte> memory_of(ValueId value) {
    return std::span(arena_).subspan(blocks_[value].start, blocks_[value].bytes);
  }

  JsonReader send_call(const char* action) {
    std::ranges::copy(arena_, host_->shared_memory(arena_.size()).begin());
    call_.set("do", action);
    JsonReader answer = host_->ask(call_);
    call_.set("first", false);
    return answer;
  }

  void fetch_arena() { std::ranges::copy(host_->shared_memory(arena_.size()), arena_.begin()); }

  /// Fetches what the timed work computed, so that the verifier can check it.
  void stop_timing() {
    if (!std::exchange(timing_, false)) return;
    host_->ask(Json::Object{{"do", "stop_timing"}});
    fetch_arena();
  }

  static Timing timing_of(const JsonReader& answer) {
    return {answer.at("microseconds").number(), answer.at("device_clock").boolean()};
  }

  std::shared_ptr<Host> host_;
  Guards guards_;
  std::vector<Block> blocks_;  ///< One for each value.
  Bytes arena_;
  Json call_;
  std::vector<NodeInfo> nodes_;
  bool timing_ = false;
};

class PythonBackend final : public Backend {
 public:
  PythonBackend(const std::vector<std::string>& kernels, const std::string& device) {
    std::map<std::string, std::vector<std::string>> functions;
    for (const std::string& argument : kernels) {
      const KernelName kernel = parse_kernel_name(argument).value();
      functions[kernel.file].push_back(kernel.function);
      hosts_[kernel.file] = Host::of(kernel.file, device);
    }
    std::set<std::string> names;
    std::set<std::string> versions;
    for (const auto& [file, host] : hosts_) {
      if (const auto reason = host->greeting().find("error")) throw Error(reason->string());
      const JsonReader opened = host->ask(Json::Object{{"do", "open"}, {"kernels", functions[file]}});
      for (const std::string& text : opened.at("devices").strings()) names.insert(text);
      for (const std::string& text : opened.at("versions").strings()) versions.insert(text);
    }
    info_ = {.name = fmt::to_string(fmt::join(names, " + ")),
             .driver = fmt::to_string(fmt::join(versions, ", ")),
             .kind = names == std::set<std::string>{"cpu"} ? "host" : "discrete",
             .api = "Python"};
  }

  const DeviceInfo& device() const override { return info_; }

  bool runs_builtin_kernels() const override { return false; }

  std::unique_ptr<Executable> prepare(const Graph& graph, const Guards& guards) override {
    const std::string& file = only_node(graph).spec.kernel.user->function->file();
    return std::make_unique<PythonExecutable>(hosts_.at(file), graph, guards);
  }

 private:
  std::map<std::string, std::shared_ptr<Host>> hosts_;
  DeviceInfo info_;
};

}  // namespace
}  // namespace python

std::unique_ptr<Backend> make_python_backend(const std::vector<std::string>& kernels,
                                             const std::string& device) {
  if (kernels.empty()) fail("the python backend needs a kernel: give --kernel FILE.py");
  if (device.find_first_not_of("0123456789") != std::string::npos)
    fail("--device: for a Python kernel, give the index of a CUDA device, not \"{}\"", device);
  return std::make_unique<python::PythonBackend>(kernels, device);
}

}  // namespace opgate
