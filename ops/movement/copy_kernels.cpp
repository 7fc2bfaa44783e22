#include "ops/movement/copy_kernels.hpp"

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <utility>

namespace opgate::movement {
namespace {

constexpr int64_t kVectorBytes = 16;
constexpr int64_t kDenseGroupBytes = 128 * 4 * kVectorBytes;  // As in copy_dense.comp.
constexpr int64_t kLeastTileLanes = 256;
/// A special variant does not speed up smaller copies, and the general kernel can be kept after any resize.
constexpr int64_t kLeastForVariant = 1 << 14;
constexpr int64_t kLeastTileSide = 16;
/// The variants are given textures unconverted, and refuse them: a conversion would take as long as the whole
/// copy.
constexpr const char* kBuffersOnly = "it copies buffers alone";

/// One dim of a copy, with its stride in the source and in the output.
struct CopyDim {
  int64_t size = 1;
  int64_t from = 1;
  int64_t to = 1;
};

/// Whether the same coordinates can address both the source and the output.
bool shares_dims(const View& source, const TensorDesc& y) {
  return source.sizes == y.shape || y.is_contiguous();
}

/// The dims of such a copy, merged where possible, from the output's innermost to its outermost. There are at
/// least two.
std::vector<CopyDim> copy_dims(const View& source, const TensorDesc& y) {
  const Strides to = source.sizes == y.shape ? y.strides() : dense_strides(source.sizes);
  std::vector<CopyDim> dims;
  for (size_t dim = 0; dim < to.size(); ++dim) {
    if (source.sizes[dim] != 1) dims.push_back({source.sizes[dim], source.strides[dim], to[dim]});
  }
  std::ranges::sort(dims, {}, &CopyDim::to);
  std::vector<CopyDim> merged;
  for (const CopyDim& dim : dims) {
    if (!merged.empty() && dim.from == merged.back().from * merged.back().size &&
        dim.to == merged.back().to * merged.back().size) {
      merged.back().size *= dim.size;
    } else {
      merged.push_back(dim);
    }
  }
  if (merged.size() < 2) merged.resize(2);
  return merged;
}

/// The same dims, reordered. The first stays, and of the others the source's innermost comes second. Those
/// two span a tile.
std::vector<CopyDim> tile_dims(const View& source, const TensorDesc& y) {
  std::vector<CopyDim> dims = copy_dims(source, y);
  const auto spread = [](const CopyDim& dim) { return std::pair(dim.from == 0, std::abs(dim.from)); };
  std::iter_swap(dims.begin() + 1, std::ranges::min_element(dims.begin() + 1, dims.end(), {}, spread));
  return dims;
}

bool has_image(const Call& call) { return call.in(0).is_texture() || call.out().is_texture(); }
bool is_large(const Request& request) { return request.call.out().numel() >= kLeastForVariant; }

bool is_one_aligned_run(const View& source, const TensorDesc& y) {
  if (!shares_dims(source, y)) return false;
  const std::vector<CopyDim> dims = copy_dims(source, y);
  const auto lanes = kVectorBytes / static_cast<int64_t>(size_of(y.dtype));
  return dims[0].from == 1 && dims[0].to == 1 && dims[1].size == 1 && source.offset % lanes == 0 &&
         y.layout.offset % lanes == 0;
}

Dispatch dense_copy(const Call& call, const View& source) {
  const TensorDesc x = as_bits(call.in(0));
  const TensorDesc y = as_bits(call.out());
  return DispatchBuilder("copy_dense", "ops/movement/copy_dense.comp")
      .bind("x", Binding::input(0), x)
      .bind("y", Binding::output(), y)
      .bind("x_vectors", Binding::input(0), x)
      .bind("y_vectors", Binding::output(), y)
      .u32(source.offset)
      .u32(y.layout.offset)
      .u32(y.numel())
      .workgroups(ceil_div(y.numel() * static_cast<int64_t>(size_of(y.dtype)), kDenseGroupBytes));
}

Dispatch tiled_copy(const Call& call, const View& source, const DeviceTraits& device) {
  const TensorDesc x = as_bits(call.in(0));
  const TensorDesc y = as_bits(call.out());
  const std::vector<CopyDim> dims = tile_dims(source, y);
  View from{.offset = source.offset};
  View to{.offset = y.layout.offset};
  for (size_t dim = dims.size(); dim-- > 2;) {
    from.sizes.push_back(dims[dim].size);
    from.strides.push_back(dims[dim].from);
    to.strides.push_back(dims[dim].to);
  }
  to.sizes = from.sizes;
  // The largest tile that fits the 16 KiB of shared memory that every device has.
  const int64_t tile = size_of(y.dtype) == 8 ? 32 : 64;
  const int64_t lanes = device.max_invocations >= 512 && !device.software ? 512 : kLeastTileLanes;
  DispatchBuilder builder("copy_tiled", "ops/movement/copy_tiled.comp");
  builder.define("TILE", std::to_string(tile) + "u")
      .define("LANES", std::to_string(lanes) + "u")
      .tensor("x", Binding::input(0), x, from)
      .tensor("y", Binding::output(), y, to);
  for (const CopyDim& dim : {dims[0], dims[1]}) builder.u32(dim.size).i32(dim.from).i32(dim.to);
  return builder.workgroups(ceil_div(dims[0].size, tile) * ceil_div(dims[1].size, tile) * numel(to.sizes));
}

Kernel dense_copy_kernel(const SourceView& source) {
  return {
      .name = "copy_dense",
      .refusal = [source](const Request& request) -> std::optional<std::string> {
        if (has_image(request.call)) return kBuffersOnly;
        if (is_one_aligned_run(source(request.call), request.call.out())) return std::nullopt;
        return "it copies one run of elements that starts at a multiple of 16 bytes on both sides";
      },
      .suits = is_large,
      .plan =
          [source](const Request& request) {
            return Plan{.dispatches = {dense_copy(request.call, source(request.call))}};
          },
      .images = true,
  };
}

Kernel tiled_copy_kernel(const SourceView& source) {
  return {
      .name = "copy_tiled",
      .refusal = [source](const Request& request) -> std::optional<std::string> {
        if (has_image(request.call)) return kBuffersOnly;
        if (request.device.max_invocations < kLeastTileLanes) return "it needs workgroups of 256 invocations";
        if (shares_dims(source(request.call), request.call.out())) return std::nullopt;
        return "it can change the shape only if the output is contiguous";
      },
      .suits =
          [source](const Request& request) {
            const std::vector<CopyDim> dims = tile_dims(source(request.call), request.call.out());
            return is_large(request) && std::min(dims[0].size, dims[1].size) >= kLeastTileSide &&
                   std::abs(dims[1].from) < std::abs(dims[0].from);
          },
      .plan =
          [source](const Request& request) {
            return Plan{.dispatches = {tiled_copy(request.call, source(request.call), request.device)}};
          },
      .images = true,
  };
}

Kernel strided_copy_kernel(const SourceView& source) {
  return {
      .name = "copy_strided",
      .plan =
          [source](const Request& request) {
            const Call& call = request.call;
            DispatchBuilder copy = strided_copy("copy_strided", call, 0, source(call), View::of(call.out()));
            return Plan{.dispatches = {copy.each_element(call.out())}};
          },
      .images = true,
  };
}

}  // namespace

DispatchBuilder strided_copy(std::string kernel, const Call& call, size_t input, const View& from,
                             const View& to) {
  const TensorDesc& x = call.in(input);
  const TensorDesc& y = call.out();
  // An image is read and written as values, not as raw bits, so a buffer on the other side must be too.
  const bool images = x.is_texture() || y.is_texture();
  DispatchBuilder builder(std::move(kernel), "ops/plan/repack.comp");
  builder.tensor("x", Binding::input(input), images ? x : as_bits(x), from)
      .tensor("y", Binding::output(), images ? y : as_bits(y), to);
  return builder;
}

Dispatch copy_view(std::string kernel, const Viewed& from, const Viewed& to) {
  return DispatchBuilder(std::move(kernel), "ops/plan/repack.comp")
      .tensor("x", from.binding, as_bits(from.desc), from.view)
      .tensor("y", to.binding, as_bits(to.desc), to.view)
      .each_element({to.desc.dtype, to.view.sizes});
}

std::vector<Kernel> copy_kernels(const SourceView& source) {
  return {dense_copy_kernel(source), tiled_copy_kernel(source), strided_copy_kernel(source)};
}

}  // namespace opgate::movement
