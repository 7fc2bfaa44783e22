#pragma once

#include <span>
#include <string>

#include "backends/shader/abilities.hpp"

namespace opgate::vulkan {

// A driver may do anything with a dispatch that breaks Vulkan's rules, so each is checked first. What the
// device lacks is Unsupported, a dispatch at odds with its shader is an Error, and a grid past the device's
// limit is a KernelFault.

/// Before a pipeline is made.
void check_shader(const ShaderInterface& shader, const Dispatch::Recorded& dispatch, const Abilities& device);

/// Before a dispatch is recorded or resized. `tensors` has an entry for each binding: its tensor, or null.
void check_dispatch(const ShaderInterface& shader, const Dispatch& dispatch,
                    std::span<const TensorDesc* const> tensors, const Abilities& device);

/// Before a tensor is made. `flat` is for a texture that shaders see only as 2D.
void check_tensor(const TensorDesc& desc, bool flat, const Abilities& device);

/// The format of a dtype's textures, as GLSL spells it.
std::string texel_format(DType dtype);
ScalarKind texel_kind(DType dtype);

}  // namespace opgate::vulkan
