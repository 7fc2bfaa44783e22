#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace opgate::capture {

/// Why a dispatch is not recorded. The reasons before `descriptor_buffers` follow from the settings.
enum class Skip : uint8_t {
  not_chosen,
  enough_of_shape,
  enough_shapes,
  too_large,
  out_of_megabytes,
  empty_grid,
  descriptor_buffers,
  shader_objects,
  generated_commands,
  conditional,
  device_group,
  protected_memory,
  no_spirv,
  descriptor_type,
  unset_descriptor,
  updated_descriptor,
  image_format,
  image_view,
  image_layout,
  not_copyable,
  no_memory,
  cannot_write,
};

/// Each completes "N dispatches were skipped: ".
inline constexpr auto kSkipTexts = std::to_array<std::string_view>({
    "--shader does not choose them",
    "others of the same pipeline and shape were recorded (--dispatches raises this)",
    "enough other shapes of the same pipeline were recorded (--shapes raises this)",
    "their memory is more than a quarter of --megabytes",
    "the recording reached its size limit (--megabytes raises this)",
    "their grid is empty",
    "the layer can't follow descriptor buffers or descriptor heaps",
    "the layer can't follow shader objects",
    "the layer can't follow device-generated commands",
    "the layer can't follow conditional rendering",
    "the layer can't follow device groups",
    "the layer can't read protected memory",
    "the layer did not see the pipeline's SPIR-V (a module identifier or a pipeline binary)",
    "the layer can't follow acceleration structures, tensors or other such descriptors",
    "a descriptor that the shader uses was not set when the dispatch was recorded",
    "the layer can't follow a descriptor that is updated after its dispatch is recorded",
    "the layer can't follow a packed, sRGB, depth, compressed or multisampled image format",
    "the layer can't follow an image view with several levels, a swizzle, a cube or slices of a 3D image",
    "the layer can't follow an update-after-bind or partially bound image outside the general layout",
    "a buffer or an image can't be the source of a copy",
    "there was no memory for a copy of their data",
    "the recording stopped because a file could not be written; is the disk full?",
});
static_assert(kSkipTexts.size() == static_cast<size_t>(Skip::cannot_write) + 1);

/// Thrown inside the layer, and never out of it.
struct Skipped {
  Skip reason;
};

struct DispatchCounts {
  uint64_t all = 0;
  std::array<uint64_t, kSkipTexts.size()> skipped{};

  void skip(Skip reason) { ++skipped[static_cast<size_t>(reason)]; }
  void add(const DispatchCounts& other) {
    all += other.all;
    for (size_t i = 0; i < skipped.size(); ++i) skipped[i] += other.skipped[i];
  }
};

}  // namespace opgate::capture
