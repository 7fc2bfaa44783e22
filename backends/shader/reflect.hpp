#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "backends/shader/compile.hpp"

namespace opgate::vulkan {

enum class ScalarKind : uint8_t { floating, signed_integer, unsigned_integer, boolean };

/// One number of a block, or a specialization constant.
struct Scalar {
  std::string name;  ///< Such as "sizes[2].x"; it may be empty.
  ScalarKind kind = ScalarKind::unsigned_integer;
  uint32_t bytes = 4;
  uint32_t offset = 0;
};

/// A block's scalars in the order of their declaration. An array with no fixed length has none.
struct Block {
  std::vector<Scalar> scalars;
  uint32_t bytes = 0;
};

enum class DescriptorKind : uint8_t {
  sampler,
  combined_sampler,
  sampled_image,
  storage_image,
  uniform_buffer,
  storage_buffer,
  other,  ///< One that no plan can bind: a texel buffer, an array of descriptors, a cube...
};

/// What a shader declares at one binding. Several declarations of one binding are merged.
struct Descriptor {
  std::string name;
  uint32_t set = 0;
  uint32_t binding = 0;
  DescriptorKind kind = DescriptorKind::other;
  bool used = false;  ///< By the entry point.
  bool readable = true;
  bool writable = false;
  /// The shader can tell the resource's size: it asks for it, or samples at normalised coordinates.
  bool sees_size = false;
  Block block;  ///< Of a buffer.

  int dims = 0;        ///< Of an image: 2 or 3.
  std::string format;  ///< As GLSL spells it; empty if none is declared.
  ScalarKind texel = ScalarKind::floating;

  bool is_buffer() const {
    return kind == DescriptorKind::uniform_buffer || kind == DescriptorKind::storage_buffer;
  }
  bool is_image() const {
    return kind >= DescriptorKind::combined_sampler && kind <= DescriptorKind::storage_image;
  }
};

/// A subgroup-wide cooperative matrix type.
struct MatrixType {
  int64_t use = 0;  ///< 0 for A, 1 for B, 2 for an accumulator.
  int64_t rows = 0;
  int64_t columns = 0;
  bool floating = true;
  uint32_t bytes = 0;  ///< Of an element.

  auto operator<=>(const MatrixType&) const = default;
};

/// An execution mode of SPV_KHR_float_controls, and the width in bits that it is for.
using FloatMode = std::pair<uint32_t, uint32_t>;
constexpr uint32_t kFirstFloatMode = 4459;
constexpr uint32_t kLastFloatMode = 4463;

/// What a shader asks of the host and of the device.
struct ShaderInterface {
  std::vector<Descriptor> descriptors;  ///< By set and binding.
  std::optional<Block> push_constants;
  std::map<uint32_t, Scalar> specialization;
  std::array<int64_t, 3> workgroup{1, 1, 1};
  int64_t shared_bytes = 0;  ///< With no padding, so the least that a driver can need.

  uint32_t version = 0;  ///< As in the module's header.
  std::vector<uint32_t> capabilities;
  std::vector<std::string> extensions;
  std::set<FloatMode> float_modes;
  std::set<MatrixType> matrices;
};

/// Reads a module from `compile`. Sizes follow the specialization; an id that the shader lacks is ignored.
/// Throws Error if it has no such compute entry point.
ShaderInterface reflect(const Spirv& spirv, const std::map<uint32_t, Field>& specialization = {});

}  // namespace opgate::vulkan
