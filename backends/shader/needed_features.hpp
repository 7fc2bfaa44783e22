#pragma once

#include <set>
#include <string>

#include "backends/shader/module.hpp"

namespace opgate::shader {

/// The Vulkan features that an entry point needs, but that its capabilities do not imply. For example, one
/// capability covers float atomics on both buffers and shared memory, and each of the two has its own
/// feature.
std::set<std::string> needed_features(const Module& module, uint32_t entry);

/// The device property that allows a float control at this width in bits, such as
/// "shaderDenormPreserveFloat32".
std::string float_mode_property(spv::ExecutionMode mode, uint32_t width);

}  // namespace opgate::shader
