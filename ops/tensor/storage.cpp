#include "ops/tensor/storage.hpp"

#include <algorithm>
#include <cstring>
#include <optional>
#include <stdexcept>
#include <utility>
#include <vector>

#include "support/error.hpp"
#include "support/os/parallel.hpp"

namespace opgate {
namespace {

/// Calls `visit(index, address)` for each element of a texture.
template <class Visit>
void each_texture_address(const TensorDesc& desc, const Visit& visit) {
  const auto [batches, channels, height, width] = desc.nchw();
  const std::array<int64_t, 3> extent = desc.extent();
  const int axis = desc.packed_axis();
  // One coordinate's part of the address. `texels` is the stride of its axis, in texels.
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
  // Given strides may put several elements at one address. The last one must win, so use one thread.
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

/// Copies between dense blocks and a buffer's storage.
void copy_blocks(const TensorDesc& desc, bool to_storage, const std::byte* from, std::byte* to) {
  const ElementFormat& format = desc.format();
  if (format.block_elements == ElementFormat::kWholeTensor) {
    std::copy_n(from, format.block_bytes, to);
    return;
  }
  const bool has_rows = format.block_elements > 1;
  const int64_t length = has_rows ? desc.size(-1) : 1;
  Shape row_starts = desc.shape;
  if (has_rows) row_starts.back() = 1;
  Walker walker(row_starts, desc.strides(), desc.layout.offset);
  for (int64_t index = 0; index < desc.numel(); index += length, walker.next()) {
    const size_t dense = format.bytes_for(index);
    const size_t stored = format.bytes_for(walker.address());
    std::copy_n(from + (to_storage ? dense : stored), format.bytes_for(length),
                to + (to_storage ? stored : dense));
  }
}

/// Calls `visit(first, values)` for runs of whole blocks. `values` is a buffer of the run's length.
template <class Visit>
void each_run_of_blocks(const ElementFormat& format, int64_t elements, const Visit& visit) {
  const int64_t run = round_up(512, format.block_elements);
  parallel_for(ceil_div(elements, run), run, [&](int64_t begin, int64_t end) {
    std::vector<double> values(static_cast<size_t>(run));
    for (int64_t first = begin * run; first < end * run; first += run)
      visit(first, std::span(values).first(static_cast<size_t>(std::min(run, elements - first))));
  });
}

Bytes encoded_blocks(const ElementFormat& format, const Tensor& tensor) {
  Bytes blocks(format.bytes_for(tensor.numel()));
  each_run_of_blocks(format, tensor.numel(), [&](int64_t first, std::span<double> values) {
    tensor.get_reals(first, values);
    format.encode(values, &blocks[format.bytes_for(first)]);
  });
  return blocks;
}

}  // namespace

void scatter(const Tensor& tensor, const TensorDesc& desc, std::span<std::byte> storage) {
  if (!desc.format().is_block()) {
    copy_elements(desc, true, tensor.bytes().data(), storage.data());
  } else if (tensor.blocks().size() == desc.format().bytes_for(desc.numel())) {
    copy_blocks(desc, true, tensor.blocks().data(), storage.data());
  } else {
    throw std::logic_error("a tensor in a block format has no blocks");
  }
}

Tensor gather(const TensorDesc& desc, std::span<const std::byte> storage) {
  const ElementFormat& format = desc.format();
  if (format.is_opaque()) fail("{} storage cannot be decoded, so it cannot be an output", format.name);
  if (format.is_block()) {
    Bytes blocks(format.bytes_for(desc.numel()));
    copy_blocks(desc, false, storage.data(), blocks.data());
    return from_blocks(format, desc.shape, std::move(blocks));
  }
  Tensor tensor(desc.dtype, desc.shape);
  copy_elements(desc, false, storage.data(), tensor.bytes().data());
  return tensor;
}

Tensor from_blocks(const ElementFormat& format, const Shape& shape, Bytes blocks) {
  Tensor tensor(format.dtype, shape);
  each_run_of_blocks(format, tensor.numel(), [&](int64_t first, std::span<double> values) {
    format.decode(&blocks[format.bytes_for(first)], values);
    tensor.set_reals(first, values);
  });
  tensor.set_blocks(std::move(blocks));
  return tensor;
}

Tensor stored_as(const ElementFormat& format, Tensor tensor) {
  if (!format.is_block() || format.is_opaque()) return tensor;
  const std::span<const std::byte> old = tensor.blocks();
  std::optional<Tensor> decoded;
  if (old.size() == format.bytes_for(tensor.numel())) {
    decoded = from_blocks(format, tensor.shape(), {old.begin(), old.end()});
    if (!format.encodes() || *decoded == tensor) return *std::move(decoded);
  }
  if (!format.encodes()) fail("values can't be encoded as {}: give its blocks as a raw file", format.name);
  Bytes blocks = encoded_blocks(format, tensor);
  const size_t length = static_cast<size_t>(format.block_elements) * size_of(format.dtype);
  for (size_t at = 0; decoded && at < old.size() / format.block_bytes; ++at) {
    if (std::memcmp(&decoded->bytes()[at * length], &tensor.bytes()[at * length], length) == 0)
      std::copy_n(&old[at * format.block_bytes], format.block_bytes, &blocks[at * format.block_bytes]);
  }
  return from_blocks(format, tensor.shape(), std::move(blocks));
}

}  // namespace opgate
