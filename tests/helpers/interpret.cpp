#include "tests/helpers/interpret.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <spirv-tools/libspirv.hpp>

#include "support/error.hpp"

namespace opgate::testing {
namespace {

std::string assembled(const std::string& text) {
  spvtools::SpirvTools tools(SPV_ENV_VULKAN_1_2);
  std::string complaint;
  tools.SetMessageConsumer([&](spv_message_level_t, const char*, const spv_position_t&, const char* message) {
    complaint = message;
  });
  std::vector<uint32_t> words;
  if (!tools.Assemble(text, &words)) fail("the test's SPIR-V does not assemble: {}", complaint);
  return {reinterpret_cast<const char*>(words.data()), words.size() * sizeof(uint32_t)};
}

}  // namespace

std::vector<std::string> Interpreted::findings() const {
  std::vector<std::string> all;
  for (const TracedFinding& traced : seen.findings) {
    std::vector<std::string> comments;
    for (const SourcePlace& place : traced.finding.places) {
      const size_t at = place.source.find("// ");
      comments.push_back(at == std::string::npos ? "?" : place.source.substr(at + 3));
    }
    all.push_back(fmt::format("{}: {}", to_string(traced.finding.kind), fmt::join(comments, ", ")));
  }
  return all;
}

const Finding& Interpreted::finding() const {
  if (seen.findings.size() != 1)
    fail("there are {} findings: {}", seen.findings.size(), fmt::join(findings(), "; "));
  return seen.findings[0].finding;
}

Interpreted interpret(const Trial& trial) {
  Plan plan{.dispatches = {
                glsl_dispatch(trial.source, {Binding::input(0), Binding::output()}, {trial.groups, 1, 1})}};
  if (trial.source.starts_with("OpCapability"))
    plan.dispatches[0].recorded.shader = {.path = "mine.spv",
                                          .code = std::make_shared<std::string>(assembled(trial.source))};
  if (trial.adjust) trial.adjust(plan);
  const Graph graph = graph_of(plan, {trial.input}, trial.output);
  const auto backend = interpreter::make_interpreter_backend(interpreter::find_device(trial.device));
  backend->set_step_budget(trial.budget);
  const auto executable = backend->prepare(graph, {});
  put(*executable, graph, 0, trial.values.empty() ? ramp(trial.input.numel()) : trial.values);
  executable->run();
  return {get(*executable, graph, 1), *executable->inspection(), backend->take_usage()};
}

std::string kernel(const std::string& body, const std::string& declarations, const std::string& type) {
  std::string text;
  for (const char* name :
       {"KHR_shader_subgroup_arithmetic", "KHR_shader_subgroup_ballot", "KHR_shader_subgroup_vote",
        "KHR_shader_subgroup_shuffle", "KHR_shader_subgroup_shuffle_relative",
        "KHR_shader_subgroup_clustered", "KHR_shader_subgroup_quad", "KHR_memory_scope_semantics",
        "EXT_shader_explicit_arithmetic_types", "EXT_shader_atomic_float",
        "EXT_shader_subgroup_extended_types_int8", "EXT_shader_subgroup_extended_types_int16",
        "EXT_shader_subgroup_extended_types_int64"}) {
    text += fmt::format("#extension GL_{} : require\n", name);
  }
  return text + fmt::format(R"({1}
layout(local_size_x = 64) in;
layout(binding = 0) buffer X {{ {0} x[]; }};
layout(binding = 1) buffer Y {{ {0} y[]; }};
void main() {{
  uint t = gl_LocalInvocationIndex;
{2}
}})",
                            type, declarations, body);
}

std::vector<std::string> findings_of(const std::string& body, const std::string& declarations,
                                     int64_t groups) {
  return interpret({.source = kernel(body, declarations), .groups = groups}).findings();
}

}  // namespace opgate::testing
