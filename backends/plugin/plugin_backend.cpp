#include "backends/plugin/plugin_backend.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <filesystem>
#include <map>

#include "backends/plugin/calls.hpp"
#include "backends/plugin/exported_graph.hpp"
#include "backends/plugin/node_info.hpp"
#include "ops/graph/composite.hpp"

namespace opgate {
namespace plugin {
namespace {

/// A plugin that has been opened.
struct Plugin {
  Functions functions;
  OpgateRuntime runtime;
  DeclaredFormats formats;
};

void refuse_undeclared(const Graph& graph, uint32_t layouts) {
  for (const Node& node : graph.nodes()) {
    if (node.spec.kernel.user) throw Unsupported("a plugin can't run a manifest's kernel");
  }
  for (const Value& value : graph.values()) {
    const TensorDesc& desc = value.desc;
    if (desc.is_texture()) throw Unsupported("plugins do not support textures");
    if ((layout_flags(desc) & ~layouts) != 0)
      throw Unsupported("the plugin does not declare the layout of " + to_string(desc));
  }
}

/// A graph that the plugin has accepted.
class Accepted {
 public:
  Accepted(const Plugin& plugin, const Graph& graph, const Guards& guards)
      : functions_(plugin.functions),
        graph_(graph, guards, plugin.functions.version, plugin.formats),
        prepared_{.precision = plugin.runtime.precision} {
    const PluginFloatSettings settings;
    call("opgate_prepare", functions_.prepare, &graph_.exported(), &prepared_);
  }
  Accepted(const Accepted&) = delete;
  Accepted& operator=(const Accepted&) = delete;
  ~Accepted() {
    const PluginFloatSettings settings;
    functions_.release(prepared_.handle);
  }

  const ExportedGraph& graph() const { return graph_; }
  void* handle() const { return prepared_.handle; }

  /// Asks the plugin about each node, and gives each in-place output the memory of its input.
  std::vector<NodeInfo> describe() {
    std::vector<NodeInfo> nodes;
    for (const Node& node : graph_.graph().nodes()) {
      OpgateNodeInfo given{.kernel = prepared_.kernel, .precision = prepared_.precision};
      if (functions_.describe != nullptr) {
        const PluginFloatSettings settings;
        call("opgate_describe", functions_.describe, prepared_.handle, nodes.size(), &given);
      }
      nodes.push_back(read_node_info(given, graph_.graph(), nodes.size()));
      for (const auto& [output, input] : nodes.back().contract.alias)
        graph_.share_memory(node.outputs[output], *node.spec.inputs[input]);
    }
    return nodes;
  }

 private:
  const Functions& functions_;
  ExportedGraph graph_;
  OpgatePrepared prepared_;
};

/// A graph as the plugin runs it. If the plugin refuses a composite op, it is offered the op's steps.
struct Session {
  Session(const Plugin& plugin, const Graph& graph, const Guards& guards) {
    refuse_undeclared(graph, plugin.runtime.layouts);
    try {
      accepted = std::make_unique<Accepted>(plugin, graph, guards);
    } catch (const Unsupported& refusal) {
      if (plugin.functions.version == OPGATE_PLUGIN_VERSION || !has_composites(graph)) throw;
      accept_steps(plugin, graph, guards, refusal);
    }
    const Graph& own = accepted->graph().graph();
    for (size_t index = 0; index < graph.inputs().size(); ++index)
      ids[graph.inputs()[index]] = own.inputs()[index];
    for (size_t index = 0; index < graph.outputs().size(); ++index)
      ids[graph.outputs()[index]] = own.outputs()[index];
    if (nodes.empty()) nodes = accepted->describe();
  }

  void accept_steps(const Plugin& plugin, const Graph& graph, const Guards& guards,
                    const Unsupported& refusal) {
    try {
      const Graph inlined = inline_composites(graph);
      refuse_undeclared(inlined, plugin.runtime.layouts);
      accepted = std::make_unique<Accepted>(plugin, inlined, guards);
    } catch (const Unsupported&) {
      throw refusal;
    }
    const std::vector<NodeInfo> steps = accepted->describe();
    std::span rest(steps);
    for (size_t node = 0; node < graph.nodes().size(); ++node) {
      const size_t count = inline_composites(graph.isolated(node)).nodes().size();
      nodes.push_back(merged_steps(rest.first(count)));
      rest = rest.subspan(count);
    }
  }

  std::span<std::byte> memory(ValueId value) const { return accepted->graph().memory(ids.at(value)); }

  std::unique_ptr<Accepted> accepted;
  std::map<ValueId, ValueId> ids;  ///< For each input and output, its value in the accepted graph.
  std::vector<NodeInfo> nodes;
};

class PluginExecutable final : public Executable {
 public:
  PluginExecutable(const Plugin& plugin, const Graph& graph, const Guards& guards)
      : plugin_(plugin), guards_(guards), now_(plugin, graph, guards) {}

  void write(ValueId value, std::span<const std::byte> bytes) override {
    std::ranges::copy(bytes, memory(value, bytes.size()).begin());
  }
  void read(ValueId value, std::span<std::byte> bytes) override {
    std::ranges::copy(memory(value, bytes.size()), bytes.begin());
  }

  Timing run() override { return on_host_clock(1); }

  Timing time(int runs, bool cold) override {
    if (plugin_.functions.time == nullptr) {
      if (cold) throw Unsupported("cold timing needs the plugin to define opgate_time");
      return on_host_clock(runs);
    }
    const PluginFloatSettings settings;
    double microseconds = -1;
    call("opgate_time", plugin_.functions.time, now_.accepted->handle(), runs, cold ? 1 : 0, &microseconds);
    if (!std::isfinite(microseconds) || microseconds < 0) fail("the plugin's opgate_time gave no valid time");
    return {microseconds, true};
  }

  void resize(const Graph& graph) override {
    Session next(plugin_, graph, guards_);
    for (const ValueId input : graph.inputs()) {
      if (graph.value(input).kind == Value::Kind::constant)
        std::ranges::copy(now_.memory(input), next.memory(input).begin());
    }
    now_ = std::move(next);
  }

  const std::vector<NodeInfo>& nodes() const override { return now_.nodes; }

 private:
  std::span<std::byte> memory(ValueId value, size_t bytes) const {
    const std::span<std::byte> held = now_.memory(value);
    if (held.size() != bytes) fail("value {} takes {} bytes, not {}", value, held.size(), bytes);
    return held;
  }

  Timing on_host_clock(int runs) const {
    const PluginFloatSettings settings;
    const auto start = std::chrono::steady_clock::now();
    for (int turn = 0; turn < runs; ++turn)
      call("opgate_run", plugin_.functions.run, now_.accepted->handle());
    return {std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count() /
            runs};
  }

  const Plugin& plugin_;
  Guards guards_;
  Session now_;
};

class PluginBackend final : public Backend {
 public:
  PluginBackend(const std::string& path, const std::string& device)
      : plugin_{.functions = load_functions(path),
                .runtime = {.precision = {.accumulate = dlpack_type(DType::f32), .nonfinite = 1}}} {
    try {
      call("opgate_open", plugin_.functions.open, device.c_str(), &plugin_.runtime);
    } catch (const std::runtime_error& error) {
      throw NoDevice(path + ": " + error.what());
    }
    if (plugin_.functions.formats != nullptr) {
      size_t count = 0;
      const OpgateFormat* formats = plugin_.functions.formats(&count);
      if (formats == nullptr && count > 0) fail("the plugin's opgate_formats gave a count with no list");
      plugin_.formats = DeclaredFormats({formats, count});
    }
    info_ = {.name = text_or(plugin_.runtime.name, std::filesystem::path(path).filename()),
             .driver = text_or(plugin_.runtime.version, "plugin"),
             .kind = "host",
             .api = fmt::format("opgate plugin {}", plugin_.functions.version),
             .notes = plugin_.formats.notes()};
  }

  const DeviceInfo& device() const override { return info_; }
  bool runs_builtin_kernels() const override { return false; }

  std::unique_ptr<Executable> prepare(const Graph& graph, const Guards& guards) override {
    return std::make_unique<PluginExecutable>(plugin_, graph, guards);
  }

 private:
  Plugin plugin_;
  DeviceInfo info_;
};

}  // namespace
}  // namespace plugin

std::unique_ptr<Backend> make_plugin_backend(const std::string& path, const std::string& device) {
  const plugin::PluginFloatSettings settings;
  return std::make_unique<plugin::PluginBackend>(path, device);
}

}  // namespace opgate
