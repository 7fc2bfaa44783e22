#include "harness/manifest/preflight.hpp"

#include "backends/shader/checks.hpp"
#include "backends/shader/compile.hpp"
#include "backends/shader/fields.hpp"

namespace opgate::manifest {
namespace {

/// Returns the specialization constants that the shader lacks.
std::vector<uint32_t> check_against_shader(Dispatch dispatch, const Pass& pass) {
  const Dispatch::Recorded& recorded = dispatch.recorded;
  const shader::ShaderInterface shader =
      shader::reflect(shader::compile(recorded.shader), recorded.specialization);
  std::vector<uint32_t> unknown;
  for (const auto& [id, field] : recorded.specialization) {
    if (shader.specialization.contains(id)) {
      shader::check_field(field, shader.specialization.at(id), fmt::format("specialization constant {}", id));
    } else {
      unknown.push_back(id);
    }
  }
  for (const shader::Descriptor& descriptor : shader.descriptors) {
    // The plan's further bindings are those whose addresses are passed.
    if (descriptor.used && descriptor.binding >= pass.bindings.size() && !pass.addressed.empty())
      fail("the shader uses binding {}, but the list of bindings has only {}", descriptor.binding,
           pass.bindings.size());
  }
  dispatch.live.workgroups = {1, 1, 1};
  const std::vector<const TensorDesc*> no_tensors(recorded.bindings.size());
  shader::check_dispatch(shader, dispatch, no_tensors,
                         {.max_uniform_range = SIZE_MAX, .max_storage_range = SIZE_MAX});
  return unknown;
}

}  // namespace

std::vector<std::string> Preflight::check(const Manifest& manifest, const Plan& plan) {
  std::vector<std::string> warnings;
  for (const Dispatch& dispatch : plan.dispatches) {
    if (!checked_.insert(dispatch.recorded.kernel).second) continue;
    const Pass& pass = *std::ranges::find(manifest.passes, dispatch.recorded.kernel, &Pass::name);
    try {
      for (const uint32_t id : check_against_shader(dispatch, pass)) {
        warnings.push_back(
            fmt::format("{}: {} has no specialization constant {}", pass.place, pass.shader.path, id));
      }
    } catch (const Unsupported&) {
      continue;  // Each case that uses this pass will be reported as unsupported.
    } catch (const Error& error) {
      fail("{}: {}", pass.place, error.what());
    }
  }
  return warnings;
}

}  // namespace opgate::manifest
