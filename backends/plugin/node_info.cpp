#include "backends/plugin/node_info.hpp"

#include <algorithm>

#include "backends/plugin/calls.hpp"
#include "backends/plugin/exported_graph.hpp"
#include "ops/graph/evaluate_graph.hpp"

namespace opgate::plugin {
namespace {

constexpr uint32_t kKnownFlags = 2 * OPGATE_NO_LARGE_ANGLES - 1;

DType float_dtype_of(DLDataType type, const char* member) {
  for (const DType dtype : kFloats.list()) {
    if (dlpack_type(dtype).code == type.code && dlpack_type(dtype).bits == type.bits) return dtype;
  }
  fail("the plugin's precision has an `{}` that is not f16, bf16, f32 or f64", member);
}

Precision precision_of(const OpgatePrecision& given, uint32_t flags) {
  if ((flags & ~kKnownFlags) != 0) fail("the plugin's opgate_describe set unknown flags: {:#x}", flags);
  const auto has = [&](uint32_t flag) { return (flags & flag) != 0; };
  Precision precision{.math = given.strict_math != 0 ? Math::strict : Math::vulkan,
                      .accumulate = float_dtype_of(given.accumulate, "accumulate"),
                      .nonfinite = given.nonfinite != 0,
                      .any_tie = has(OPGATE_ANY_TIE),
                      .flushes_f16_inputs = has(OPGATE_FLUSHES_F16),
                      .flushes_f16_results = has(OPGATE_FLUSHES_F16),
                      .cooperative_matrices = has(OPGATE_COOPERATIVE_MATRICES),
                      .assumes = {.f64_precision = !has(OPGATE_NO_F64_PRECISION),
                                  .exact_division = !has(OPGATE_NO_EXACT_DIVISION),
                                  .exact_exp = !has(OPGATE_NO_EXACT_EXP),
                                  .matrix_precision = !has(OPGATE_NO_MATRIX_PRECISION),
                                  .large_angles = !has(OPGATE_NO_LARGE_ANGLES)},
                      .ignores_masked = has(OPGATE_IGNORES_MASKED)};
  if (given.operands.bits != 0) precision.operands = float_dtype_of(given.operands, "operands");
  return precision;
}

template <class Entry>
std::span<const Entry> list_of(const Entry* entries, size_t count) {
  if (entries == nullptr && count > 0) fail("the plugin's opgate_describe gave a count with no list");
  return {entries, count};
}

OpgateRounding complete(const OpgateRounding& given) {
  if (given.name == nullptr || given.format == nullptr)
    fail("the plugin's opgate_describe gave a rounding with no name or no format");
  return given;
}

InputRounding read_operand(const OpgateRounding& given, const Op& op, size_t inputs) {
  const InputRounding rounding{given.name, parse_narrowing(given.format)};
  for (size_t index = 0; index < std::max(inputs, op.inputs.size()) && !op.inputs.empty(); ++index) {
    // A name keeps its meaning among the steps of a composite op, and a position does not.
    if (rounding.names(index, op.input(index).name))
      return op.variadic ? rounding : InputRounding{op.input(index).name, rounding.to};
  }
  fail("the plugin rounds the input \"{}\", which {} does not have", given.name, op.name);
}

StagePrecision read_stage(const OpgateRounding& given, const Op& op) {
  if (std::ranges::count(op.stages, given.name) == 0)
    fail("the plugin gives a precision to the stage \"{}\", which {} does not have", given.name, op.name);
  const DType dtype = parse_dtype(given.format);
  if (!is_float(dtype))
    fail("the plugin computes the stage \"{}\" in {}, which is not a float", given.name, name(dtype));
  return {given.name, dtype};
}

void check_alias(const OpgateAlias& alias, const Graph& graph, size_t index) {
  const Node& node = graph.nodes()[index];
  if (alias.output >= node.outputs.size() || !node.call.has(alias.input)) {
    fail("the plugin writes output {} over input {}, but {} lacks one of them", alias.output, alias.input,
         graph.describe(index));
  }
  const ValueId id = *node.spec.inputs[alias.input];
  const Value& input = graph.value(id);
  const Value& output = graph.value(node.outputs[alias.output]);
  const auto refuse = [&](std::string_view why) {
    fail("the plugin writes {} over {}, {}", output.name, input.name, why);
  };
  if (input.kind == Value::Kind::constant) refuse("which is a constant");
  if (&input.desc.format() != &output.desc.format() || input.desc.shape != output.desc.shape ||
      input.desc.strides() != output.desc.strides() ||
      input.desc.layout.offset != output.desc.layout.offset ||
      input.desc.storage_bytes() != output.desc.storage_bytes()) {
    refuse("which has another dtype, shape or layout");
  }
  if (last_uses(graph)[id] != index) refuse("which is still needed afterwards");
}

/// The float dtype that has no more digits and no more range than either, if there is one.
DType narrower_float(DType a, DType b) {
  if (wider_float(a, b) != a && wider_float(a, b) != b)
    throw Unsupported("the plugin computes one step of a composite op in f16, and another in bf16");
  return wider_float(a, b) == a ? b : a;
}

void loosen(Precision& all, const Precision& step) {
  if (step.math == Math::vulkan) all.math = Math::vulkan;
  all.accumulate = narrower_float(all.accumulate, step.accumulate);
  if (step.operands) all.operands = narrower_float(all.operands.value_or(*step.operands), *step.operands);
  for (bool Precision::* freedom : {&Precision::any_tie, &Precision::flushes_f16_inputs,
                                    &Precision::flushes_f16_results, &Precision::cooperative_matrices})
    all.*freedom = all.*freedom || step.*freedom;
  for (bool Precision::* promise : {&Precision::nonfinite, &Precision::ignores_masked})
    all.*promise = all.*promise && step.*promise;
  for (bool Assumptions::* assumption :
       {&Assumptions::f64_precision, &Assumptions::exact_division, &Assumptions::exact_exp,
        &Assumptions::matrix_precision, &Assumptions::large_angles})
    all.assumes.*assumption = all.assumes.*assumption && step.assumes.*assumption;
  all.inputs.insert(all.inputs.end(), step.inputs.begin(), step.inputs.end());
  for (const StagePrecision& stage : step.stages) {
    const auto known = std::ranges::find(all.stages, stage.stage, &StagePrecision::stage);
    if (known == all.stages.end()) {
      all.stages.push_back(stage);
    } else {
      known->dtype = narrower_float(known->dtype, stage.dtype);
    }
  }
}

}  // namespace

NodeInfo read_node_info(const OpgateNodeInfo& given, const Graph& graph, size_t node) {
  const Call& call = graph.nodes()[node].call;
  NodeInfo info{.kernels = {text_or(given.kernel, "plugin")},
                .contract = {.precision = precision_of(given.precision, given.flags)},
                .fused = (given.flags & OPGATE_FUSED) != 0};
  Precision& precision = info.contract.precision;
  for (const OpgateRounding& operand : list_of(given.operands, given.operand_count))
    precision.inputs.push_back(read_operand(complete(operand), *call.op, call.inputs.size()));
  for (const OpgateRounding& stage : list_of(given.stages, given.stage_count))
    precision.stages.push_back(read_stage(complete(stage), *call.op));
  for (const OpgateAlias& alias : list_of(given.aliases, given.alias_count)) {
    check_alias(alias, graph, node);
    info.contract.alias[alias.output] = alias.input;
  }
  return info;
}

NodeInfo merged_steps(std::span<const NodeInfo> steps) {
  NodeInfo all;
  for (const NodeInfo& step : steps) {
    if (!step.contract.alias.empty()) throw Unsupported("the plugin runs a step of a composite op in place");
    if (all.kernels.empty()) {
      all = step;
      continue;
    }
    all.kernels.insert(all.kernels.end(), step.kernels.begin(), step.kernels.end());
    all.fused = all.fused || step.fused;
    loosen(all.contract.precision, step.contract.precision);
  }
  return all;
}

}  // namespace opgate::plugin
