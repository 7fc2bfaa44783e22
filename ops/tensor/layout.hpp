#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ops/tensor/dtype.hpp"
#include "ops/tensor/shape.hpp"

namespace opgate {

enum class LayoutKind : uint8_t {
  contiguous,
  transposed,     ///< The last two dims swapped in memory; contiguous below rank 2.
  channels_last,  ///< Dim 1 innermost, or dim 0 at rank 3 (C, H, W); contiguous below rank 3.
  ordered,        ///< Given by `order`, `pad` and `offset`.
  strided,        ///< Given by `strides` and `offset`.
  texture_width,
  texture_height,
  texture_channels,
};

/// How a tensor's elements are arranged in memory. It contains no sizes, so it stays valid after a resize.
struct Layout {
  LayoutKind kind = LayoutKind::contiguous;
  std::vector<int64_t> order;  ///< Dims from outermost to innermost; empty for row-major.
  int64_t pad = 0;             ///< Unused elements after each innermost row.
  Strides strides;
  int64_t offset = 0;  ///< The address of the first element.

  bool is_texture() const { return kind >= LayoutKind::texture_width; }
  bool operator==(const Layout&) const = default;
};

/// The layout's name; "strided" for the two kinds that have none.
std::string_view name(const Layout& layout);

/// The layout of this name. Throws Error, with a suggestion.
Layout parse_layout(std::string_view text);

/// Everything about a tensor except its values.
struct TensorDesc {
  DType dtype = DType::f32;
  Shape shape;
  Layout layout;
  /// Set if the values are stored in a block format. `dtype` is then the dtype of that format's values.
  const ElementFormat* block_format = nullptr;

  /// How the elements are stored in the device's memory.
  const ElementFormat& format() const { return block_format != nullptr ? *block_format : format_of(dtype); }
  int64_t rank() const { return static_cast<int64_t>(shape.size()); }
  int64_t numel() const { return opgate::numel(shape); }
  /// A negative dim counts from the end. Before the first dim, the size is 1.
  int64_t size(int64_t dim) const;
  bool is_texture() const { return layout.is_texture(); }

  /// A buffer's strides. Kernels address a texture as if it were dense, so it has dense strides.
  Strides strides() const;
  /// True for a row-major buffer with no gaps and no offset, whatever its layout is called.
  bool is_contiguous() const;

  /// A texture's shape, padded with leading ones to N, C, H, W.
  std::array<int64_t, 4> nchw() const;
  /// The image axis along which a texture is packed: 0 for x (W), 1 for y (H), 2 for z (C).
  int packed_axis() const;
  /// A texture's size in texels: x, y, z, batches included.
  std::array<int64_t, 3> extent() const;

  /// The size of its memory in elements, including the offset, gaps and unused lanes.
  int64_t storage_elements() const;
  size_t storage_bytes() const;

  bool operator==(const TensorDesc&) const = default;
};

/// Throws Error if the shape exceeds a limit, if the layout does not fit the shape, or if they would split a
/// block. Elements of a tensor that is `written` may not share an address.
void check_desc(const TensorDesc& desc, bool written);

/// "f32[3, 4] transposed"
std::string to_string(const TensorDesc& desc);

}  // namespace opgate
