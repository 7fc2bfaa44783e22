#include "ops/tensor/storage.hpp"

#include <algorithm>
#include <cstring>

#include "support/os/parallel.hpp"

namespace opgate {
namespace {

/// Calls `visit(index, address)` for each element of a texture.
template <class Visit>
void each_texture_address(const TensorDesc& desc, const Visit& visit) {
  const auto [batches, channels, height, width] = desc.nchw();
  const std::array<int64_t, 3> extent = desc.extent();
  const int axis = desc.packed_axis();
  // What one coordinate adds to the address, given the texels that a step along its axis passes.
  const auto step = [axis](int along, int64_t at, int64_t texels) {
    return along == axis ? at / 4 * texels * 4 + at % 4 : at * texels * 4;
  };
  const int64_t plane = extent[0] * extent[1];
  int64_t index = 0;
  for (int64_t n = 0; n < batches; ++n) {
    for (int64_t c = 0; c < channels; ++c) {
      for (int64_t h = 0; h < height; ++h) {
        const int64_t row = n * (extent[2] / batches) * plane * 4 + step(2, c, plane) + step(1, h, extent[0]);
        for (int64_t w = 0; w < width; ++w) visit(index++, row + step(0, w, 1));
      }
    }
  }
}

template <class Visit>
void each_address(const TensorDesc& desc, bool in_order, const Visit& visit) {
  if (desc.is_texture()) {
    each_texture_address(desc, visit);
    return;
  }
  parallel_for(desc.numel(), in_order ? 0 : 1, [&](int64_t begin, int64_t end) {
    Walker walker(desc.shape, desc.strides(), desc.layout.offset);
    walker.start_at(begin);
    for (int64_t index = begin; index < end; ++index, walker.next()) visit(index, walker.address());
  });
}

template <int64_t kSize>
void copy_sized(const TensorDesc& desc, bool to_storage, const std::byte* from, std::byte* to) {
  // Given strides may put several elements at one address, which then holds the last.
  const bool in_order = to_storage && desc.layout.kind == LayoutKind::strided;
  each_address(desc, in_order, [=](int64_t index, int64_t address) {
    std::memcpy(to + (to_storage ? address : index) * kSize, from + (to_storage ? index : address) * kSize,
                kSize);
  });
}

void copy_elements(const TensorDesc& desc, bool to_storage, const std::byte* from, std::byte* to) {
  if (desc.is_contiguous()) {
    std::copy_n(from, static_cast<size_t>(desc.numel()) * size_of(desc.dtype), to);
    return;
  }
  switch (size_of(desc.dtype)) {
    case 1: copy_sized<1>(desc, to_storage, from, to); break;
    case 2: copy_sized<2>(desc, to_storage, from, to); break;
    case 4: copy_sized<4>(desc, to_storage, from, to); break;
    default: copy_sized<8>(desc, to_storage, from, to);
  }
}

}  // namespace

void scatter(const Tensor& tensor, const TensorDesc& desc, std::span<std::byte> storage) {
  copy_elements(desc, true, tensor.bytes().data(), storage.data());
}

Tensor gather(const TensorDesc& desc, std::span<const std::byte> storage) {
  Tensor tensor(desc.dtype, desc.shape);
  copy_elements(desc, false, storage.data(), tensor.bytes().data());
  return tensor;
}

}  // namespace opgate
