#include "backends/shader/for_device.hpp"

#include <algorithm>

#include "backends/shader/compile.hpp"
#include "backends/shader/needed_features.hpp"
#include "support/error.hpp"

namespace opgate::shader {
namespace {

constexpr uint32_t kSpirvOfVulkan12 = 0x10500;
constexpr auto kKeepNonfinite = spv::ExecutionMode::SignedZeroInfNanPreserve;

bool offers_nonfinite(const Abilities& device, uint32_t width) {
  return device.features.contains(float_mode_property(kKeepNonfinite, width));
}

Spirv compile_for_version(const ShaderSource& source, uint32_t spirv_version) {
  if (spirv_version >= kSpirvOfVulkan12 || source.target != ShaderSource().target) return compile(source);
  ShaderSource older = source;
  older.target = "vulkan1.1";
  try {
    return compile(older);
  } catch (const Error& error) {
    compile(source);  // This throws if the shader is wrong for every target.
    throw Unsupported(fmt::format("the device has only Vulkan 1.1, for which {}", error.what()));
  }
}

void check_block_layouts(const Spirv& spirv, const Abilities& device) {
  const BlockLayouts layouts{.scalar = device.features.contains("scalarBlockLayout"),
                             .std430_uniforms = device.features.contains("uniformBufferStandardLayout")};
  if (layouts.scalar) return;
  if (const auto complaint = validation_error(spirv.words, layouts)) {
    const bool std430_is_enough = !validation_error(spirv.words, {.scalar = false});
    throw Unsupported(fmt::format("the shader needs the feature {}, which the device lacks: {}",
                                  std430_is_enough ? "uniformBufferStandardLayout" : "scalarBlockLayout",
                                  complaint->substr(0, complaint->find('\n'))));
  }
}

}  // namespace

Spirv compile_for(const ShaderSource& source, const Abilities& device) {
  Spirv spirv = compile_for_version(source, device.spirv_version);
  check_block_layouts(spirv, device);
  return spirv;
}

NonfinitePromise nonfinite_promise(const ShaderInterface& shader, const Abilities& device) {
  // With float controls 2, the shader's own fast-math flags say what it wants.
  const bool has_flags = std::ranges::count(shader.extensions, "SPV_KHR_float_controls2") != 0;
  NonfinitePromise weakest = NonfinitePromise::promised;
  for (const uint32_t width : shader.float_widths) {
    if (!offers_nonfinite(device, width)) return NonfinitePromise::not_offered;
    if (!has_flags && !shader.float_modes.contains({kKeepNonfinite, width}))
      weakest = NonfinitePromise::not_requested;
  }
  return weakest;
}

}  // namespace opgate::shader
