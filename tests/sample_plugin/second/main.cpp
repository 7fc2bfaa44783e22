// The tests' plugin for interface 2: `cast` to f32, `neg` and `mul`, on dense tensors. --device holds words
// that choose how it behaves.

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <cstring>
#include <limits>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "backends/include/opgate/plugin.h"

namespace {

std::string behaviour;

bool does(const char* word) {
  return (" " + behaviour + " ").find(std::string(" ") + word + " ") != std::string::npos;
}

/// The format "quarters": each of 4 signed bytes is 4 times an element.
void decode_quarters(const void* /*context*/, const void* blocks, size_t count, float* values) {
  static std::atomic<int> calls = 0;
  const auto* codes = static_cast<const int8_t*>(blocks);
  const int mask = does("loses_a_bit") ? ~1 : does("decodes_zeros") ? 0 : ~0;
  const float added = does("keeps_state")   ? static_cast<float>(calls++)
                      : does("decodes_nan") ? std::numeric_limits<float>::quiet_NaN()
                                            : 0;
  const size_t written = 4 * count - (does("decodes_less") ? 1 : 0);
  for (size_t index = 0; index < written; ++index)
    values[index] = static_cast<float>(codes[index] & mask) / 4 + added;
  if (does("decodes_more")) values[4 * count] = 0;
}

void decode_zeros(const void* /*context*/, const void* /*blocks*/, size_t count, float* values) {
  std::fill_n(values, 32 * count, 0);
}

/// It uses every bit of a block of iq1_s, but it does not give that format's values.
void decode_plausibly(const void* /*context*/, const void* blocks, size_t count, float* values) {
  const auto* codes = static_cast<const int8_t*>(blocks);
  for (size_t block = 0; block < count; ++block) {
    for (size_t index = 0; index < 256; ++index) values[256 * block + index] = codes[50 * block + index % 50];
  }
}

size_t elements_of(const OpgateValue* value) {
  size_t count = 1;
  for (const int64_t size : std::span(value->tensor.shape, value->tensor.ndim)) count *= size;
  return count;
}

/// Rounds toward zero to the 8 digits of bf16.
float shortened(float value) {
  uint32_t bits = 0;
  std::memcpy(&bits, &value, sizeof bits);
  bits &= 0xffff0000;
  std::memcpy(&value, &bits, sizeof bits);
  return value;
}

}  // namespace

uint32_t opgate_plugin_version() { return OPGATE_PLUGIN_VERSION_2; }

OpgateStatus opgate_open(const char* device, OpgateRuntime* /*runtime*/, OpgateText* /*reason*/) {
  behaviour = device;
  return OPGATE_OK;
}

const OpgateFormat* opgate_formats(size_t* count) {
  static std::array<OpgateFormat, 3> formats;
  formats = {{{"quarters", 4, 4, decode_quarters},
              {"q8_0", 32, does("wrong_size") ? 36U : 34U, decode_zeros},
              {"iq1_s", 256, 50, decode_plausibly}}};
  *count = formats.size();
  return formats.data();
}

OpgateStatus opgate_prepare(const OpgateGraph* graph, OpgatePrepared* prepared, OpgateText* reason) {
  for (const OpgateNode& node : std::span(graph->nodes, graph->node_count)) {
    const std::string op = node.op;
    if (op == "cast" || op == "neg" || op == "mul") continue;
    std::snprintf(reason->text, sizeof reason->text, "no %s", node.op);
    return OPGATE_UNSUPPORTED;
  }
  prepared->handle = const_cast<OpgateGraph*>(graph);
  return OPGATE_OK;
}

OpgateStatus opgate_describe(void* handle, size_t node, OpgateNodeInfo* info, OpgateText* /*reason*/) {
  static OpgateRounding rounding;
  static const OpgateAlias kOverFirst{0, 0};
  std::snprintf(info->kernel.text, sizeof info->kernel.text, "sample_%s",
                static_cast<OpgateGraph*>(handle)->nodes[node].op);
  if (does("says_fused")) info->flags = OPGATE_FUSED;
  rounding = {does("says_other")  ? "other"
              : does("says_in0")  ? "in0"
              : does("says_typo") ? "slef"
                                  : nullptr,
              "bf16"};
  info->operand_count = rounding.name == nullptr ? 0 : 1;
  info->operands = &rounding;
  info->alias_count = does("says_in_place") ? 1 : 0;
  info->aliases = &kOverFirst;
  return OPGATE_OK;
}

OpgateStatus opgate_run(void* handle, OpgateText* /*reason*/) {
  const auto& whole = *static_cast<const OpgateGraph2*>(handle);
  const OpgateGraph& graph = whole.graph;
  std::map<const OpgateValue*, std::vector<double>> unrounded;
  const auto read = [&](const OpgateValue* value, size_t index) -> double {
    if (does("fuses") && unrounded.contains(value))
      return unrounded[value][index] * (does("fuses_wrongly") ? 1.001 : 1);
    const OpgateFormat* format = whole.memories[value - graph.values].format;
    if (format == nullptr) return static_cast<const float*>(value->tensor.data)[index];
    if (format->block_elements != 4 || does("decodes_zeros")) return 0;
    return (static_cast<const int8_t*>(value->tensor.data)[index] &
            (does("loses_a_bit") || does("kernel_loses_a_bit") ? ~1 : ~0)) /
           4.0;
  };
  for (const OpgateNode& node : std::span(graph.nodes, graph.node_count)) {
    std::vector<double> results(elements_of(node.outputs[0]));
    for (size_t index = 0; index < results.size() && !does("idles"); ++index) {
      double result = read(node.inputs[0], index);
      if (does("rounds_self")) result = shortened(static_cast<float>(result));
      if (std::string(node.op) == "neg") result = -result;
      if (node.input_count == 2) result *= read(node.inputs[1], index);
      results[index] = result;
      static_cast<float*>(node.outputs[0]->tensor.data)[index] = static_cast<float>(result);
    }
    unrounded[node.outputs[0]] = results;
  }
  return OPGATE_OK;
}

void opgate_release(void* /*handle*/) {}
