#include "ops/attention/geometry.hpp"

#include <cmath>
#include <utility>

#include "ops/graph/op.hpp"

namespace opgate::attention {
namespace {

using matmul::Holder;

/// Which of an operand's n matrices head h of H uses.
enum class Sharing : uint8_t {
  grouped,  ///< h / (H / n)
  cyclic,   ///< h % n
};

/// A tensor's sizes and strides, with its matrices in the last two dims.
struct Dims {
  Shape sizes;
  Strides strides;
};

Dims dims_of(const TensorDesc& desc, bool tokens_first) {
  Dims dims{desc.shape, desc.strides()};
  if (tokens_first) {
    std::swap(dims.sizes[1], dims.sizes[2]);
    std::swap(dims.strides[1], dims.strides[2]);
  }
  return dims;
}

Heads heads_of(Holder holder, const TensorDesc& desc, Dims dims, const Shape& batch, Sharing sharing) {
  const size_t missing = batch.size() + 2 - dims.sizes.size();
  dims.sizes.insert(dims.sizes.begin(), missing, 1);
  dims.strides.insert(dims.strides.begin(), missing, 0);
  const auto stride = [&dims](size_t dim) { return dims.sizes[dim] == 1 ? 0 : dims.strides[dim]; };
  Heads heads{{holder, desc, {}, stride(batch.size()), stride(batch.size() + 1)}};
  const auto add = [&heads](int64_t size, int64_t step) {
    heads.batch.push_back(size);
    heads.matrices.batch.push_back(step);
  };
  for (size_t dim = 0; dim < batch.size(); ++dim) {
    const int64_t own = dims.sizes[dim];
    if (own <= 1 || own == batch[dim]) {
      add(batch[dim], stride(dim));
      continue;
    }
    if (sharing == Sharing::cyclic) add(batch[dim] / own, 0);
    add(own, stride(dim));
    if (sharing == Sharing::grouped) add(batch[dim] / own, 0);
  }
  return heads;
}

double real_or(const Attrs& attrs, std::string_view name, double fallback) {
  return attrs.has(name) ? attrs.real(name) : fallback;
}

/// `y` is the output's dims. The mask is input `mask_input`, and the sinks follow it.
Scoring scoring_of(const Call& call, const Dims& y, int64_t keys, size_t mask_input) {
  const size_t rank = y.sizes.size();
  Scoring s{rank > 2 ? Shape(y.sizes.begin(), y.sizes.end() - 2) : Shape{1}};
  s.queries = rank > 1 ? y.sizes[rank - 2] : 1;
  s.keys = s.first_end = keys;
  s.softcap = real_or(call.attrs, "softcap", 0);
  s.max_bias = real_or(call.attrs, "max_bias", 0);
  if (call.has(mask_input)) {
    const TensorDesc& desc = call.in(mask_input);
    s.mask = heads_of(Holder::input(mask_input), desc, dims_of(desc, false), s.batch, Sharing::cyclic);
  }
  if (call.has(mask_input + 1)) {
    const TensorDesc& desc = call.in(mask_input + 1);
    const Dims dims{{desc.size(-1), 1, 1}, {desc.strides().back(), 0, 0}};
    s.sinks = heads_of(Holder::input(mask_input + 1), desc, dims, s.batch, Sharing::cyclic);
  }
  s.y = heads_of(Holder::output(), call.out(), y, s.batch, Sharing::grouped);
  return s;
}

}  // namespace

int64_t Heads::group() const {
  int64_t count = 1;
  for (size_t dim = batch.size(); dim > 0 && matrices.batch[dim - 1] == 0; --dim) count *= batch[dim - 1];
  return std::max<int64_t>(count, 1);
}

bool has_tokens_first(const Call& call) { return call.op->name == "custom_sdpa"; }

Geometry geometry_of(const Call& call) {
  // Without a mask, ExecuTorch's op reads only the used part of its cache.
  const bool cached = has_tokens_first(call);
  const Dims y = dims_of(call.out(), cached);
  const int64_t start = call.attrs.has("start_pos") ? call.attrs.integer("start_pos") : 0;
  const int64_t slots = call.in(key).size(cached ? -3 : -2);
  Geometry g{scoring_of(call, y, cached && !call.has(mask) ? start + y.sizes[2] : slots, mask)};
  if (call.attrs.boolean("is_causal")) g.first_end = std::min(start, g.keys - 1) + 1;
  g.depth = call.in(key).size(-1);
  g.width = call.out().size(-1);
  if (g.depth > 0) g.scale = real_or(call.attrs, "scale", 1 / std::sqrt(static_cast<double>(g.depth)));
  const auto operand = [&](Slot slot) {
    return heads_of(Holder::input(slot), call.in(slot), dims_of(call.in(slot), cached), g.batch,
                    Sharing::grouped);
  };
  g.q = operand(query);
  g.k = operand(key);
  g.v = operand(value);
  return g;
}

SoftmaxGeometry softmax_geometry_of(const Call& call) {
  SoftmaxGeometry g{scoring_of(call, dims_of(call.out(), false), call.out().size(-1), 1)};
  g.scale = call.attrs.real("scale");
  g.x = heads_of(Holder::input(0), call.in(0), dims_of(call.in(0), false), g.batch, Sharing::grouped);
  return g;
}

}  // namespace opgate::attention
