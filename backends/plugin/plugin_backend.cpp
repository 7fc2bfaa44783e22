#include "backends/plugin/plugin_backend.hpp"

#include <algorithm>
#include <cfenv>
#include <chrono>
#include <cmath>
#include <cstring>
#include <filesystem>

#include "backends/plugin/exported_graph.hpp"
#include "support/error.hpp"
#include "support/os/system.hpp"

namespace opgate {
namespace plugin {
namespace {

/// Put one around every call of a plugin. Runtimes change the rounding mode or flush subnormals, some as soon
/// as they are loaded. The plugin keeps its settings from call to call, but the references must not compute
/// with them.
class PluginFloatSettings {
 public:
  PluginFloatSettings() {
    std::fegetenv(&own_);
    if (plugins()) std::fesetenv(&*plugins());
  }
  ~PluginFloatSettings() {
    std::fegetenv(&plugins().emplace());
    std::fesetenv(&own_);
  }
  PluginFloatSettings(const PluginFloatSettings&) = delete;
  PluginFloatSettings& operator=(const PluginFloatSettings&) = delete;

 private:
  static std::optional<std::fenv_t>& plugins() {
    static std::optional<std::fenv_t> settings;
    return settings;
  }

  std::fenv_t own_{};
};

struct Functions {
  decltype(&opgate_open) open;
  decltype(&opgate_prepare) prepare;
  decltype(&opgate_run) run;
  decltype(&opgate_release) release;
  decltype(&opgate_time) time;  ///< May be null.
};

Functions load_functions(const std::string& path) {
  void* library = os::load_library(path);
  const auto required = [&]<class Function>(Function& function, const char* symbol) {
    function = reinterpret_cast<Function>(os::find_symbol(library, symbol));
    if (function == nullptr) fail("the plugin {} lacks the function {}; see opgate/plugin.h", path, symbol);
  };
  decltype(&opgate_plugin_version) version = nullptr;
  required(version, "opgate_plugin_version");
  if (version() != OPGATE_PLUGIN_VERSION) {
    fail("the plugin {} has interface version {}, but this opgate needs version {}", path, version(),
         OPGATE_PLUGIN_VERSION);
  }
  Functions functions{.time =
                          reinterpret_cast<decltype(&opgate_time)>(os::find_symbol(library, "opgate_time"))};
  required(functions.open, "opgate_open");
  required(functions.prepare, "opgate_prepare");
  required(functions.run, "opgate_run");
  required(functions.release, "opgate_release");
  return functions;
}

std::string text_or(const OpgateText& text, const std::string& fallback) {
  return text.text[0] == '\0' ? fallback : std::string(text.text, strnlen(text.text, sizeof text.text));
}

/// Calls one of the plugin's functions, and turns its status, or its exception, into one of ours.
template <class Function, class... Arguments>
void call(const char* name, Function function, Arguments... arguments) {
  OpgateText reason{};
  OpgateStatus status = OPGATE_ERROR;
  try {
    status = function(arguments..., &reason);
  } catch (const std::exception& error) {
    fail("the plugin's {} threw: {}", name, error.what());
  } catch (...) {
    fail("the plugin's {} threw", name);
  }
  if (status == OPGATE_UNSUPPORTED) throw Unsupported(text_or(reason, "the plugin does not support it"));
  if (status != OPGATE_OK) fail("the plugin's {} failed: {}", name, text_or(reason, "it gave no reason"));
}

DType float_dtype(DLDataType type, const char* member) {
  for (const DType dtype : kFloats.list()) {
    if (dlpack_type(dtype).code == type.code && dlpack_type(dtype).bits == type.bits) return dtype;
  }
  fail("the plugin's precision has an `{}` that is not f16, bf16, f32 or f64", member);
}

Precision precision_of(const OpgatePrecision& given) {
  return {given.strict_math != 0 ? Math::strict : Math::vulkan, float_dtype(given.accumulate, "accumulate"),
          given.operands.bits == 0 ? std::nullopt : std::optional(float_dtype(given.operands, "operands")),
          given.nonfinite != 0};
}

void refuse_undeclared(const Graph& graph, uint32_t layouts) {
  for (const Node& node : graph.nodes()) {
    if (node.spec.kernel.user) throw Unsupported("a plugin can't run a manifest's kernel");
  }
  for (const Value& value : graph.values()) {
    const TensorDesc& desc = value.desc;
    if (desc.format().is_block())
      throw Unsupported("plugins do not support " + std::string(desc.format().name) + " storage");
    if (desc.is_texture()) throw Unsupported("plugins do not support textures");
    if ((layout_flags(desc) & ~layouts) != 0)
      throw Unsupported("the plugin does not declare the layout of " + to_string(desc));
  }
}

/// A graph that the plugin has accepted.
class Accepted {
 public:
  Accepted(const Functions& functions, const OpgateRuntime& runtime, const Graph& graph, const Guards& guards)
      : functions_(functions), graph_(graph, guards), prepared_{.precision = runtime.precision} {
    const PluginFloatSettings settings;
    call("opgate_prepare", functions.prepare, &graph_.exported(), &prepared_);
  }
  Accepted(const Accepted&) = delete;
  Accepted& operator=(const Accepted&) = delete;
  ~Accepted() {
    const PluginFloatSettings settings;
    functions_.release(prepared_.handle);
  }

  const ExportedGraph& graph() const { return graph_; }
  const OpgatePrepared& prepared() const { return prepared_; }

 private:
  const Functions& functions_;
  ExportedGraph graph_;
  OpgatePrepared prepared_;
};

class PluginExecutable final : public Executable {
 public:
  PluginExecutable(const Functions& functions, const OpgateRuntime& runtime, const Graph& graph,
                   const Guards& guards)
      : functions_(functions), runtime_(runtime), guards_(guards) {
    resize(graph);
  }

  void write(ValueId value, std::span<const std::byte> bytes) override {
    std::ranges::copy(bytes, memory(value, bytes.size()).begin());
  }
  void read(ValueId value, std::span<std::byte> bytes) override {
    std::ranges::copy(memory(value, bytes.size()), bytes.begin());
  }

  Timing run() override { return on_host_clock(1); }

  Timing time(int runs, bool cold) override {
    if (functions_.time == nullptr) {
      if (cold) throw Unsupported("cold timing needs the plugin to define opgate_time");
      return on_host_clock(runs);
    }
    const PluginFloatSettings settings;
    double microseconds = -1;
    call("opgate_time", functions_.time, now_->prepared().handle, runs, cold ? 1 : 0, &microseconds);
    if (!std::isfinite(microseconds) || microseconds < 0) fail("the plugin's opgate_time gave no valid time");
    return {microseconds, true};
  }

  void resize(const Graph& graph) override {
    refuse_undeclared(graph, runtime_.layouts);
    auto next = std::make_unique<Accepted>(functions_, runtime_, graph, guards_);
    for (const ValueId input : graph.inputs()) {
      if (!now_ || graph.value(input).kind != Value::Kind::constant) continue;
      std::ranges::copy(now_->graph().memory(input), next->graph().memory(input).begin());
    }
    nodes_.assign(graph.nodes().size(),
                  {.kernels = {text_or(next->prepared().kernel, "plugin")},
                   .contract = {.precision = precision_of(next->prepared().precision)}});
    now_ = std::move(next);
  }

  const std::vector<NodeInfo>& nodes() const override { return nodes_; }

 private:
  std::span<std::byte> memory(ValueId value, size_t bytes) const {
    const std::span<std::byte> held = now_->graph().memory(value);
    if (held.size() != bytes) fail("value {} takes {} bytes, not {}", value, held.size(), bytes);
    return held;
  }

  Timing on_host_clock(int runs) const {
    const PluginFloatSettings settings;
    const auto start = std::chrono::steady_clock::now();
    for (int turn = 0; turn < runs; ++turn) call("opgate_run", functions_.run, now_->prepared().handle);
    return {std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count() /
            runs};
  }

  const Functions& functions_;
  const OpgateRuntime& runtime_;
  Guards guards_;
  std::unique_ptr<Accepted> now_;
  std::vector<NodeInfo> nodes_;
};

class PluginBackend final : public Backend {
 public:
  PluginBackend(const std::string& path, const std::string& device)
      : functions_(load_functions(path)),
        runtime_{.precision = {.accumulate = dlpack_type(DType::f32), .nonfinite = 1}} {
    try {
      call("opgate_open", functions_.open, device.c_str(), &runtime_);
    } catch (const std::runtime_error& error) {
      throw NoDevice(path + ": " + error.what());
    }
    info_ = {.name = text_or(runtime_.name, std::filesystem::path(path).filename()),
             .driver = text_or(runtime_.version, "plugin"),
             .kind = "host",
             .api = fmt::format("opgate plugin {}", OPGATE_PLUGIN_VERSION)};
  }

  const DeviceInfo& device() const override { return info_; }
  bool runs_builtin_kernels() const override { return false; }

  std::unique_ptr<Executable> prepare(const Graph& graph, const Guards& guards) override {
    return std::make_unique<PluginExecutable>(functions_, runtime_, graph, guards);
  }

 private:
  Functions functions_;
  OpgateRuntime runtime_;
  DeviceInfo info_;
};

}  // namespace
}  // namespace plugin

std::unique_ptr<Backend> make_plugin_backend(const std::string& path, const std::string& device) {
  const plugin::PluginFloatSettings settings;
  return std::make_unique<plugin::PluginBackend>(path, device);
}

}  // namespace opgate
