#pragma once

#include <span>
#include <string>

#include "backends/shader/abilities.hpp"

namespace opgate::shader {

// A dispatch that breaks Vulkan's rules has undefined behaviour, so every dispatch is checked first. These
// functions throw Unsupported for something that the device lacks, Error for a dispatch that does not match
// its shader, and KernelFault for a grid that exceeds the device's limit.

/// Checks the shader's SPIR-V version, capabilities, extensions, float controls and cooperative matrix types.
void check_features(const ShaderInterface& shader, const Abilities& device);

/// Checks the specialization constants, and the shader's use of limited resources. Call it before a pipeline
/// is made.
void check_shader(const ShaderInterface& shader, const Dispatch::Recorded& dispatch, const Abilities& device);

/// Call it before a dispatch is recorded or resized. `tensors` has an entry for each binding: its tensor, or
/// null.
void check_dispatch(const ShaderInterface& shader, const Dispatch& dispatch,
                    std::span<const TensorDesc* const> tensors, const Abilities& device);

/// Call it before a tensor is made. `flat` means that shaders declare the texture only as 2D.
void check_tensor(const TensorDesc& desc, bool flat, const Abilities& device);

/// Whether the shader may access the tensor at a binding, through a descriptor or through its address.
bool uses_binding(const ShaderInterface& shader, const Dispatch& dispatch, size_t binding);

/// The format of a dtype's textures, as GLSL spells it.
std::string texel_format(DType dtype);
ScalarKind texel_kind(DType dtype);

}  // namespace opgate::shader
