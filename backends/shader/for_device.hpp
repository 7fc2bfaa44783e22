#pragma once

#include "backends/backend.hpp"
#include "backends/shader/abilities.hpp"

namespace opgate::shader {

/// As `compile`, but for one device. On a Vulkan 1.1 device, GLSL with the default target is compiled
/// for 1.1. A built-in shader asks for SignedZeroInfNanPreserve, for each float type for which the device
/// offers it. Throws Unsupported if the shader needs the newer target, or a block layout that the device
/// lacks.
Spirv compile_for(const ShaderSource& source, const Abilities& device);

NonfinitePromise nonfinite_promise(const ShaderInterface& shader, const Abilities& device);

}  // namespace opgate::shader
