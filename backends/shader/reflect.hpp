#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "backends/shader/spirv.hpp"
#include "ops/plan/plan.hpp"

namespace opgate::shader {

enum class ScalarKind : uint8_t { floating, signed_integer, unsigned_integer, boolean };

/// One number of a block, or a specialization constant.
struct Scalar {
  std::string name;  ///< Such as "sizes[2].x"; it may be empty.
  ScalarKind kind = ScalarKind::unsigned_integer;
  uint32_t bytes = 4;
  uint32_t offset = 0;
  bool pointer = false;  ///< It is a buffer reference.
};

/// A block's scalars in the order of their declaration. Runtime arrays are left out.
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
  other,  ///< No plan can bind it: for example a texel buffer, an array of descriptors or a cube.
};

/// What a shader declares at one binding. Several declarations of one binding are merged.
struct Descriptor {
  std::string name;
  uint32_t set = 0;
  uint32_t binding = 0;
  DescriptorKind kind = DescriptorKind::other;
  bool used = false;  ///< The entry point uses it.
  bool readable = true;
  bool writable = false;
  /// The result depends on the resource's size: the shader queries it, or samples at normalised coordinates.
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
using FloatMode = std::pair<spv::ExecutionMode, uint32_t>;

/// What a shader needs from the host and from the device.
struct ShaderInterface {
  std::vector<Descriptor> descriptors;  ///< By set and binding.
  std::optional<Block> push_constants;
  std::map<uint32_t, Scalar> specialization;
  std::array<int64_t, 3> workgroup{1, 1, 1};
  int64_t shared_bytes = 0;  ///< Without padding, so a driver needs at least this much.

  uint32_t version = 0;  ///< As in the module's header.
  std::vector<spv::Capability> capabilities;
  std::vector<std::string> extensions;
  std::set<std::string> features;  ///< See `needed_features`.
  std::set<FloatMode> float_modes;
  std::set<uint32_t> float_widths;  ///< In bits, of the IEEE float types that it declares.
  std::set<MatrixType> matrices;
};

/// Reads a module from `compile`. Sizes use the given specialization constants. An id that the shader lacks
/// is ignored. Throws Error if the module has no compute entry point of that name.
ShaderInterface reflect(const Spirv& spirv, const std::map<uint32_t, Field>& specialization = {});

}  // namespace opgate::shader
