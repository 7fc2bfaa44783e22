#include "backends/shader/checks.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>

#include "backends/backend.hpp"
#include "backends/shader/fields.hpp"
#include "support/error.hpp"

namespace opgate::shader {
namespace {

template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) {
  throw Unsupported(fmt::format(format, std::forward<Args>(args)...));
}

std::string_view kind_name(DescriptorKind kind) {
  constexpr std::array<std::string_view, 6> kNames{"sampler",       "sampled image",  "sampled image",
                                                   "storage image", "uniform buffer", "storage buffer"};
  return kNames.at(static_cast<size_t>(kind));
}

std::string label(const Descriptor& descriptor) {
  return fmt::format("binding {}{}", descriptor.binding,
                     descriptor.name.empty() ? "" : " (`" + descriptor.name + "`)");
}

std::string label(const Binding& binding) {
  constexpr std::array<std::string_view, 3> kPrefixes{"in", "out", "scratch "};
  return fmt::format("{}{}", kPrefixes.at(static_cast<size_t>(binding.kind)), binding.index);
}

void check_capabilities(const ShaderInterface& shader, const Abilities& device) {
  if (shader.version > device.spirv_version) {
    refuse("the shader is SPIR-V 1.{}, but the device supports at most 1.{}", shader.version >> 8 & 0xff,
           device.spirv_version >> 8 & 0xff);
  }
  // The order gives the most exact reason first.
  for (const std::string& feature : shader.features) {
    if (!device.features.contains(feature))
      refuse("the shader needs the feature {}, which the device lacks", feature);
  }
  for (const spv::Capability capability : shader.capabilities) {
    const auto known = device.capabilities.find(capability);
    if (known != device.capabilities.end() && !known->second.present)
      refuse("the shader needs {}, which the device lacks", fmt::join(known->second.alternatives, " or "));
  }
  constexpr std::string_view kUnlisted = "which is not in the Vulkan registry that opgate was built with";
  for (const std::string& extension : shader.extensions) {
    const auto known = device.spirv_extensions.find(extension);
    if (known == device.spirv_extensions.end()) refuse("the shader needs {}, {}", extension, kUnlisted);
    if (known->second.present) continue;
    refuse("the shader's {} needs {}, which the device lacks", extension,
           fmt::join(known->second.alternatives, " or "));
  }
  for (const spv::Capability capability : shader.capabilities) {
    if (!device.capabilities.contains(capability))
      refuse("the shader needs SPIR-V capability {}, {}", static_cast<uint32_t>(capability), kUnlisted);
  }
}

void check_matrices(const ShaderInterface& shader, const Abilities& device) {
  if (device.traits.matrix2) return;  // NV cooperative matrix 2 allows many more sizes.
  for (const MatrixType& matrix : shader.matrices) {
    if (device.matrices.contains(matrix)) continue;
    refuse("the device has no {}x{} cooperative matrix of {}-bit {} for use as {}", matrix.rows,
           matrix.columns, 8 * matrix.bytes, matrix.floating ? "floats" : "integers",
           matrix.use == 0   ? "A"
           : matrix.use == 1 ? "B"
                             : "an accumulator");
  }
}

void check_workgroup(const ShaderInterface& shader, uint32_t subgroup_size, const Abilities& device) {
  const std::array<int64_t, 3>& size = shader.workgroup;
  for (size_t axis = 0; axis < size.size(); ++axis) {
    if (size[axis] < 1) fail("the workgroup size {} must be at least 1 on each axis", to_string(size));
    if (size[axis] > device.max_workgroup[axis]) {
      refuse("the workgroup size {} exceeds maxComputeWorkGroupSize, {}", to_string(size),
             to_string(device.max_workgroup));
    }
  }
  if (numel(size) > device.traits.max_invocations) {
    refuse("a workgroup of {} invocations exceeds maxComputeWorkGroupInvocations, {}", numel(size),
           device.traits.max_invocations);
  }
  if (shader.shared_bytes > device.traits.shared_memory) {
    refuse("{} bytes of shared memory exceed maxComputeSharedMemorySize, {}", shader.shared_bytes,
           device.traits.shared_memory);
  }
  if (subgroup_size == 0) return;
  if (subgroup_size < device.min_subgroup_size || subgroup_size > device.max_subgroup_size ||
      !std::has_single_bit(subgroup_size)) {
    if (device.min_subgroup_size == device.max_subgroup_size)
      refuse("the kernel needs a subgroup size of {}, which the device does not have", subgroup_size);
    refuse("the kernel needs a subgroup size of {}, and the device has {} to {}", subgroup_size,
           device.min_subgroup_size, device.max_subgroup_size);
  }
  if (device.traits.subgroup_size_control && numel(size) > device.max_subgroups * subgroup_size) {
    refuse("a workgroup of {} invocations exceeds maxComputeWorkgroupSubgroups, {} subgroups of {}",
           numel(size), device.max_subgroups, subgroup_size);
  }
}

void check_descriptors(const ShaderInterface& shader, const Abilities& device) {
  std::map<DescriptorKind, size_t> counts;
  for (const Descriptor& descriptor : shader.descriptors) {
    if (!descriptor.used) continue;
    if (descriptor.set != 0)
      fail("{} is in set {}, and only set 0 is bound", label(descriptor), descriptor.set);
    if (descriptor.kind == DescriptorKind::other) {
      fail("{} can't be bound: it must be one buffer, one 2D or 3D image, or one sampler", label(descriptor));
    }
    const size_t limit = device.max_descriptors.at(descriptor.kind);
    if (++counts[descriptor.kind] > limit) {
      refuse("the shader has more {}s than the device's {} for one stage", kind_name(descriptor.kind), limit);
    }
  }
  if (shader.push_constants && shader.push_constants->bytes > device.max_push_constants) {
    refuse("{} bytes of push constants exceed maxPushConstantsSize, {}", shader.push_constants->bytes,
           device.max_push_constants);
  }
}

void check_range(const Descriptor& descriptor, size_t bytes, const Abilities& device) {
  const bool uniform = descriptor.kind == DescriptorKind::uniform_buffer;
  const size_t limit = uniform ? device.max_uniform_range : device.max_storage_range;
  if (bytes <= limit) return;
  refuse("{} holds {} bytes, which exceeds {}, {}", label(descriptor), bytes,
         uniform ? "maxUniformBufferRange" : "maxStorageBufferRange", limit);
}

void check_image_binding(const Descriptor& descriptor, const Binding& binding, const TensorDesc& tensor) {
  const std::string format = texel_format(tensor.dtype);
  if (!descriptor.format.empty() && descriptor.format != format) {
    fail("{} has the format {}, but {} is {}, whose format is {}", label(descriptor), descriptor.format,
         label(binding), to_string(tensor), format);
  }
  if (descriptor.texel != texel_kind(tensor.dtype)) {
    constexpr std::array<std::string_view, 3> kTexels{"floats", "signed integers", "unsigned integers"};
    fail("{} is an image of {}, but {} is {}, whose format is {}", label(descriptor),
         kTexels.at(static_cast<size_t>(descriptor.texel)), label(binding), to_string(tensor), format);
  }
  if (descriptor.dims == 2 && tensor.extent()[2] > 1) {
    fail("{} is a 2D image, but {} is {}, which is {} texels deep", label(descriptor), label(binding),
         to_string(tensor), tensor.extent()[2]);
  }
}

void check_binding(const Descriptor& descriptor, const Dispatch& dispatch, const TensorDesc* tensor,
                   const Abilities& device) {
  const Binding& binding = dispatch.recorded.bindings[descriptor.binding];
  if (binding.kind == Binding::Kind::uniform) {
    if (!descriptor.is_buffer())
      fail("{} is a {}, but is given a uniform block", label(descriptor), kind_name(descriptor.kind));
    if (binding.index >= dispatch.live.uniforms.size()) fail("{} is given no fields", label(descriptor));
    check_fields(dispatch.live.uniforms[binding.index], descriptor.block, label(descriptor));
    check_range(descriptor, descriptor.block.bytes, device);
  } else if (tensor == nullptr) {
    return;
  } else if (tensor->is_texture() ? !descriptor.is_image() : !descriptor.is_buffer()) {
    fail("{} is a {}, but {} is {}, which is {}", label(descriptor), kind_name(descriptor.kind),
         label(binding), to_string(*tensor), tensor->is_texture() ? "an image" : "a buffer");
  } else if (tensor->is_texture()) {
    check_image_binding(descriptor, binding, *tensor);
  } else {
    check_range(descriptor, tensor->storage_bytes(), device);
  }
}

}  // namespace

void check_features(const ShaderInterface& shader, const Abilities& device) {
  check_capabilities(shader, device);
  check_matrices(shader, device);
}

void check_shader(const ShaderInterface& shader, const Dispatch::Recorded& dispatch,
                  const Abilities& device) {
  for (const auto& [id, field] : dispatch.specialization) {
    const auto constant = shader.specialization.find(id);
    if (constant == shader.specialization.end()) continue;
    if (field.address) fail("specialization constant {} can't be an address", id);
    check_field(field, constant->second, fmt::format("specialization constant {}", id));
  }

  check_workgroup(shader, dispatch.subgroup_size, device);
  check_descriptors(shader, device);
}

bool uses_binding(const ShaderInterface& shader, const Dispatch& dispatch, size_t binding) {
  const auto is_used = [&](const Descriptor& descriptor) {
    return descriptor.binding == binding && descriptor.used;
  };
  return std::ranges::any_of(shader.descriptors, is_used) || addressed_bindings(dispatch).contains(binding);
}

void check_dispatch(const ShaderInterface& shader, const Dispatch& dispatch,
                    std::span<const TensorDesc* const> tensors, const Abilities& device) {
  for (const Descriptor& descriptor : shader.descriptors) {
    if (!descriptor.used) continue;
    if (descriptor.binding >= tensors.size()) {
      fail("the shader uses {}, but the list of bindings has only {}", label(descriptor), tensors.size());
    }
    check_binding(descriptor, dispatch, tensors[descriptor.binding], device);
  }
  for (const size_t binding : addressed_bindings(dispatch)) {
    if (binding >= tensors.size()) fail("a field is the address of binding {}, which is not given", binding);
    if (tensors[binding] == nullptr || !tensors[binding]->is_texture()) continue;
    fail("a field is the address of {}, but that is {}, and an image has no address",
         label(dispatch.recorded.bindings[binding]), to_string(*tensors[binding]));
  }
  static const Block no_block;
  check_fields(dispatch.recorded.push_constants, shader.push_constants ? *shader.push_constants : no_block,
               "its push constants");
  const Grid& grid = dispatch.live.workgroups;
  for (size_t axis = 0; axis < grid.size(); ++axis) {
    if (grid[axis] < 0)
      throw KernelFault(fmt::format("a grid of {} workgroups is negative", to_string(grid)));
    if (grid[axis] > device.traits.max_workgroups[axis]) {
      throw KernelFault(
          fmt::format("a grid of {} workgroups exceeds the device's limit, maxComputeWorkGroupCount {}",
                      to_string(grid), to_string(device.traits.max_workgroups)));
    }
  }
}

void check_tensor(const TensorDesc& desc, bool flat, const Abilities& device) {
  if (!desc.is_texture()) return;
  if (!device.texture_dtypes.contains(desc.dtype))
    refuse("the device has no storage images of {}", name(desc.dtype));
  const int64_t limit = flat ? device.max_extent_2d : device.max_extent_3d;
  if (std::ranges::max(desc.extent()) > limit) {
    refuse("{} is an image of {} texels, which exceeds maxImageDimension{}D, {}", to_string(desc),
           to_string(desc.extent()), flat ? 2 : 3, limit);
  }
}

ScalarKind texel_kind(DType dtype) {
  if (dtype == DType::f32 || dtype == DType::f16) return ScalarKind::floating;
  return is_signed_integer(dtype) ? ScalarKind::signed_integer : ScalarKind::unsigned_integer;
}

std::string texel_format(DType dtype) {
  constexpr std::array<std::string_view, 3> kSuffixes{"f", "i", "ui"};
  return fmt::format("rgba{}{}", 8 * size_of(dtype), kSuffixes.at(static_cast<size_t>(texel_kind(dtype))));
}

}  // namespace opgate::shader
