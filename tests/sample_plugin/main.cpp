// The tests' plugin: `add` on f32 vectors and matrices of one shape. --device names a way to misbehave at
// size 13, and SAMPLE_VERSION and SAMPLE_INCOMPLETE make plugins that must be refused. With SAMPLE_VULKAN,
// each run also makes a dispatch, which has a bug on the device "stray". SAMPLE_OLD_HEADER builds it with
// the header of release 0.1, which has only interface 1.

#include <unistd.h>

#include <cfenv>
#include <csignal>
#include <cstdio>
#include <stdexcept>
#include <string>

#ifdef SAMPLE_OLD_HEADER
#include "tests/sample_plugin/version1/plugin.h"
#else
#include "backends/include/opgate/plugin.h"
#endif

#ifdef SAMPLE_VULKAN
#include "tests/programs/host/gather.hpp"
#endif

#ifndef SAMPLE_VERSION
#define SAMPLE_VERSION OPGATE_PLUGIN_VERSION
#endif

namespace {

std::string fault;

OpgateStatus answer(OpgateStatus status, OpgateText* text, const char* words) {
  std::snprintf(text->text, sizeof text->text, "%s", words);
  return status;
}

int64_t count_of(const OpgateValue* value) {
  const DLTensor& tensor = value->tensor;
  return tensor.shape[0] * (tensor.ndim == 2 ? tensor.shape[1] : 1);
}

float& at(const OpgateValue* value, int64_t index) {
  const DLTensor& tensor = value->tensor;
  const int64_t place = tensor.ndim == 2 ? index / tensor.shape[1] * tensor.strides[0] +
                                               index % tensor.shape[1] * tensor.strides[1]
                                         : index * tensor.strides[0];
  return static_cast<float*>(tensor.data)[place];
}

/// Interrupts the process's system calls 1,000 times a second, as a profiler may.
void start_timer() {
  struct sigaction action{};
  action.sa_handler = [](int) {};
  sigaction(SIGALRM, &action, nullptr);
  ualarm(1000, 1000);
}

OpgateStatus misbehave(const OpgateNode& node, OpgateText* reason) {
  if (fault == "crash") std::raise(SIGSEGV);
  if (fault == "hang") pause();
  if (fault == "throw") throw std::runtime_error("thirteen");
  if (fault == "error") return answer(OPGATE_ERROR, reason, "thirteen");
  if (fault == "overrun") at(node.outputs[0], 13) = 0;
  if (fault == "clobber") at(node.inputs[0], 0) += 1;
  if (fault == "wrong") at(node.outputs[0], 5) += 1;
  return OPGATE_OK;
}

}  // namespace

uint32_t opgate_plugin_version() { return SAMPLE_VERSION; }

OpgateStatus opgate_open(const char* device, OpgateRuntime* runtime, OpgateText* reason) {
  fault = device;
  if (fault == "absent") return answer(OPGATE_ERROR, reason, "no card");
  if (fault == "rounds_down") std::fesetround(FE_DOWNWARD);
  if (fault == "timer") start_timer();
  runtime->layouts = OPGATE_LAYOUT_PERMUTED;
  runtime->precision.strict_math = 1;
  return answer(OPGATE_OK, &runtime->name, "sample");
}

OpgateStatus opgate_prepare(const OpgateGraph* graph, OpgatePrepared* prepared, OpgateText* reason) {
  for (size_t i = 0; i < graph->node_count; ++i) {
    if (std::string(graph->nodes[i].op) != "add") return answer(OPGATE_UNSUPPORTED, reason, "only add");
  }
  prepared->handle = const_cast<OpgateGraph*>(graph);
  return answer(OPGATE_OK, &prepared->kernel, "sample_add");
}

OpgateStatus opgate_run(void* handle, OpgateText* reason) {
  const OpgateGraph& graph = *static_cast<const OpgateGraph*>(handle);
#ifdef SAMPLE_VULKAN
  opgate::testing::host::binding_scenarios().front().run(fault == "stray");
#endif
  for (size_t n = 0; n < graph.node_count; ++n) {
    const OpgateNode& node = graph.nodes[n];
    const auto alpha = static_cast<float>(node.attrs[0].reals[0]);
    for (int64_t i = 0; i < count_of(node.outputs[0]); ++i) {
      at(node.outputs[0], i) =
          at(node.inputs[0], i) + alpha * at(node.inputs[1], i % count_of(node.inputs[1]));
    }
  }
  return count_of(graph.nodes[0].outputs[0]) == 13 ? misbehave(graph.nodes[0], reason) : OPGATE_OK;
}

#ifndef SAMPLE_INCOMPLETE
void opgate_release(void* /*handle*/) {}
#endif

OpgateStatus opgate_time(void* handle, int runs, int cold, double* microseconds, OpgateText* reason) {
  *microseconds = runs + 1000 * cold;
  return opgate_run(handle, reason);
}
