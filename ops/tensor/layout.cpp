#include "ops/tensor/layout.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "support/error.hpp"
#include "support/text/strings.hpp"
#include "support/text/suggest.hpp"

namespace opgate {
namespace {

constexpr std::array<std::string_view, 8> kLayoutNames{"contiguous",     "transposed",      "channels_last",
                                                       "strided",        "strided",         "texture_width",
                                                       "texture_height", "texture_channels"};

/// A buffer's dims from outermost to innermost.
std::vector<int64_t> memory_order(const TensorDesc& desc) {
  if (!desc.layout.order.empty()) return desc.layout.order;
  std::vector<int64_t> order(desc.shape.size());
  std::iota(order.begin(), order.end(), 0);
  if (desc.layout.kind == LayoutKind::transposed && desc.rank() >= 2) {
    std::swap(order[order.size() - 2], order.back());
  }
  if (desc.layout.kind == LayoutKind::channels_last && desc.rank() >= 3) {
    const auto channels = order.begin() + (desc.rank() == 3 ? 0 : 1);
    std::rotate(channels, channels + 1, order.end());
  }
  return order;
}

void check_amount(std::string_view what, int64_t amount) {
  if (amount < 0 || amount > kMaxElements) {
    fail("the layout's {} is {}: it must be from 0 to {}", what, amount, kMaxElements);
  }
}

void check_buffer_layout(const TensorDesc& desc) {
  const Layout& layout = desc.layout;
  check_amount("offset", layout.offset);
  check_amount("pad", layout.pad);
  for (const int64_t stride : layout.strides) check_amount("stride", stride);
  if (layout.kind == LayoutKind::strided && layout.strides.size() != desc.shape.size()) {
    fail("the layout has {} strides, but the shape {} has rank {}", layout.strides.size(),
         to_string(desc.shape), desc.rank());
  }
  std::vector<int64_t> dims(desc.shape.size());
  std::iota(dims.begin(), dims.end(), 0);
  if (!layout.order.empty() && !std::ranges::is_permutation(layout.order, dims)) {
    fail("the layout's order {} must name each dim of the shape {} once", to_string(layout.order),
         to_string(desc.shape));
  }
}

void check_blocks(const TensorDesc& desc) {
  const ElementFormat& format = desc.format();
  if (desc.is_texture()) fail("{} is a block format, which needs a buffer and not a texture", format.name);
  const int64_t block = format.block_elements;
  if (block == ElementFormat::kWholeTensor || block == 1) return;
  if (desc.size(-1) % block != 0) {
    fail(
        "{} has blocks of {} elements, and a row of {} is not whole blocks: the last size of the shape {} "
        "must be a multiple of {}",
        format.name, block, desc.size(-1), to_string(desc.shape), block);
  }
  const Strides strides = desc.strides();
  bool whole = strides.back() == 1 && desc.layout.offset % block == 0 && desc.layout.pad % block == 0;
  for (size_t dim = 0; dim + 1 < strides.size(); ++dim) {
    whole = whole && (desc.shape[dim] <= 1 || strides[dim] % block == 0);
  }
  if (!whole && desc.numel() > 0) {
    fail(
        "this layout splits the blocks of {}: the last stride must be 1, and the other strides, the offset "
        "and "
        "the pad must be multiples of {}",
        format.name, block);
  }
}

bool has_shared_addresses(const TensorDesc& desc) {
  std::vector<std::pair<int64_t, int64_t>> dims;
  for (size_t dim = 0; dim < desc.shape.size(); ++dim) {
    if (desc.shape[dim] > 1) dims.emplace_back(desc.layout.strides[dim], desc.shape[dim]);
  }
  std::ranges::sort(dims);
  int64_t reach = 0;
  bool nested = true;
  for (const auto& [stride, size] : dims) {
    nested = nested && stride > reach;
    reach += stride * (size - 1);
  }
  if (nested) return false;

  // Dims that interleave may still give every element its own address, so test each address.
  std::vector<bool> taken(static_cast<size_t>(reach) + 1);
  Walker walker(desc.shape, desc.layout.strides);
  for (int64_t index = desc.numel(); index > 0; --index, walker.next()) {
    if (taken[static_cast<size_t>(walker.address())]) return true;
    taken[static_cast<size_t>(walker.address())] = true;
  }
  return false;
}

}  // namespace

std::string_view name(const Layout& layout) { return kLayoutNames[static_cast<size_t>(layout.kind)]; }

Layout parse_layout(std::string_view text) {
  const std::string word = lowercase(text);
  std::vector<std::string> known;
  for (size_t index = 0; index < kLayoutNames.size(); ++index) {
    if (kLayoutNames[index] == "strided") continue;
    if (kLayoutNames[index] == word) return {.kind = static_cast<LayoutKind>(index)};
    known.emplace_back(kLayoutNames[index]);
  }
  fail("unknown layout \"{}\"{}", text, did_you_mean(word, known));
}

int64_t TensorDesc::size(int64_t dim) const {
  if (dim < 0) dim += rank();
  return dim < 0 || shape.empty() ? 1 : shape[static_cast<size_t>(dim)];
}

Strides TensorDesc::strides() const {
  if (layout.kind == LayoutKind::strided) return layout.strides;
  if (layout.kind == LayoutKind::contiguous || is_texture()) return dense_strides(shape);
  const std::vector<int64_t> order = memory_order(*this);
  Strides result(shape.size());
  int64_t stride = 1;
  for (size_t place = order.size(); place-- > 0;) {
    const auto dim = static_cast<size_t>(order[place]);
    result[dim] = stride;
    stride *= std::max<int64_t>(shape[dim], 1);
    if (place + 1 == order.size()) stride += layout.pad;
  }
  return result;
}

bool TensorDesc::is_contiguous() const {
  if (layout.kind == LayoutKind::contiguous) return true;
  if (is_texture() || storage_elements() != numel()) return false;
  return layout.offset == 0 &&
         broadcast_strides(shape, strides(), shape) == broadcast_strides(shape, dense_strides(shape), shape);
}

std::array<int64_t, 4> TensorDesc::nchw() const { return {size(-4), size(-3), size(-2), size(-1)}; }

int TensorDesc::packed_axis() const {
  return static_cast<int>(layout.kind) - static_cast<int>(LayoutKind::texture_width);
}

std::array<int64_t, 3> TensorDesc::extent() const {
  std::array<int64_t, 3> texels{size(-1), size(-2), size(-3)};
  int64_t& packed = texels.at(static_cast<size_t>(packed_axis()));
  packed = ceil_div(packed, 4);
  texels[2] *= size(-4);
  return texels;
}

int64_t TensorDesc::storage_elements() const {
  if (is_texture()) return 4 * opgate::numel(extent());
  if (layout.kind == LayoutKind::contiguous) return numel();
  if (numel() == 0) return layout.offset;
  const Strides steps = strides();
  int64_t last = layout.offset;
  for (size_t dim = 0; dim < shape.size(); ++dim) last += (shape[dim] - 1) * steps[dim];
  return last + 1 + layout.pad;
}

size_t TensorDesc::storage_bytes() const { return format().bytes_for(storage_elements()); }

void check_desc(const TensorDesc& desc, bool written) {
  check_shape(desc.shape);
  if (!desc.is_texture()) {
    check_buffer_layout(desc);
  } else if (desc.rank() > 4) {
    fail("a texture has rank 4 at most, but the shape is {}", to_string(desc.shape));
  } else if (size_of(desc.dtype) > 4) {
    fail("a texture holds dtypes of up to 32 bits, not {}", name(desc.dtype));
  }
  if (desc.storage_elements() > kMaxElements) {
    fail("with its gaps, {} exceeds the limit of {} elements", to_string(desc), kMaxElements);
  }
  if (desc.format().is_block()) check_blocks(desc);
  if (written && desc.layout.kind == LayoutKind::strided && desc.numel() > 0 && has_shared_addresses(desc)) {
    fail("the strides {} put several elements of an output at one address", to_string(desc.layout.strides));
  }
}

std::string to_string(const TensorDesc& desc) {
  std::string text = fmt::format("{}{}", desc.format().name, to_string(desc.shape));
  if (desc.layout.kind != LayoutKind::contiguous) text += fmt::format(" {}", name(desc.layout));
  return text;
}

}  // namespace opgate
