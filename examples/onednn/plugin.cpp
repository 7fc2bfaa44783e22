// Implements opgate's plugin interface with oneDNN's CPU engine. Each node becomes one primitive.

#include <cstdio>
#include <memory>
#include <vector>

#include "primitives.hpp"

namespace {

using Steps = std::vector<Step>;

void say(OpgateText& text, const std::string& words) {
  std::snprintf(text.text, sizeof text.text, "%s", words.c_str());
}

/// Turns exceptions into statuses.
template <class Body>
OpgateStatus guarded(OpgateText* reason, const Body& body) {
  try {
    body();
    return OPGATE_OK;
  } catch (const Refusal& refusal) {
    say(*reason, refusal.what());
    return OPGATE_UNSUPPORTED;
  } catch (const dnnl::error& error) {
    say(*reason, error.what());
    return error.status == dnnl_unimplemented ? OPGATE_UNSUPPORTED : OPGATE_ERROR;
  }
}

}  // namespace

uint32_t opgate_plugin_version() { return OPGATE_PLUGIN_VERSION; }

OpgateStatus opgate_open(const char* /*device*/, OpgateRuntime* runtime, OpgateText* reason) {
  return guarded(reason, [&] {
    cpu_engine();
    const dnnl::version_t& version = *dnnl::version();
    say(runtime->name, "oneDNN");
    say(runtime->version, "oneDNN " + std::to_string(version.major) + "." + std::to_string(version.minor) +
                              "." + std::to_string(version.patch));
    runtime->layouts = OPGATE_LAYOUT_PERMUTED | OPGATE_LAYOUT_OFFSET;
    // oneDNN promises nothing for NaN and infinity.
    runtime->precision.nonfinite = 0;
  });
}

OpgateStatus opgate_prepare(const OpgateGraph* graph, OpgatePrepared* prepared, OpgateText* reason) {
  return guarded(reason, [&] {
    auto steps = std::make_unique<Steps>();
    for (size_t i = 0; i < graph->node_count; ++i) steps->push_back(make_step(graph->nodes[i]));
    if (steps->size() == 1) say(prepared->kernel, steps->front().kernel);
    prepared->handle = steps.release();
  });
}

OpgateStatus opgate_run(void* handle, OpgateText* reason) {
  return guarded(reason, [&] {
    dnnl::stream stream(cpu_engine());
    for (const Step& step : *static_cast<const Steps*>(handle))
      step.primitive.execute(stream, step.arguments);
    stream.wait();
  });
}

void opgate_release(void* handle) { delete static_cast<Steps*>(handle); }
