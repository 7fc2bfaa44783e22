#include "ops/window/geometry.hpp"

#include <algorithm>
#include <numeric>

namespace opgate::window {
namespace {

Span forward_span(const Axis& axis, int64_t output) {
  const int64_t start = output * axis.stride - axis.padding;
  const int64_t first = ceil_div(std::max<int64_t>(-start, 0), axis.dilation);
  const int64_t end =
      std::min(axis.kernel, ceil_div(std::max<int64_t>(axis.input - start, 0), axis.dilation));
  return {start + first * axis.dilation, first, std::max<int64_t>(end - first, 0)};
}

Span transposed_span(const Axis& axis, int64_t output) {
  const int64_t reached = output + axis.padding;
  const int64_t past_input = std::max<int64_t>(reached - (axis.input - 1) * axis.stride, 0);
  const int64_t first = ceil_div(past_input, axis.dilation);
  const int64_t last = std::min(axis.kernel - 1, reached / axis.dilation);
  const int64_t period = Step::of(Sliding::transposed, axis).tap;
  for (int64_t tap = first; tap <= last && tap < first + period; ++tap) {
    const int64_t scaled = reached - tap * axis.dilation;
    if (scaled % axis.stride == 0) return {scaled / axis.stride, tap, (last - tap) / period + 1};
  }
  return {};
}

Span adaptive_span(const Axis& axis, int64_t output) {
  const int64_t first = output * axis.input / axis.output;
  return {first, 0, ceil_div((output + 1) * axis.input, axis.output) - first};
}

std::vector<Span> spans_of(const Geometry& geometry, const Axis& axis) {
  constexpr std::array kRules{forward_span, transposed_span, adaptive_span};
  std::vector<Span> spans(geometry.outputs() > 0 ? axis.output : 0);
  for (int64_t output = 0; output < std::ssize(spans); ++output) {
    spans[output] = kRules[static_cast<size_t>(geometry.sliding)](axis, output);
  }
  return spans;
}

}  // namespace

int64_t Geometry::most_taps() const {
  return depth * std::min(layers.kernel, layers.input) * std::min(rows.kernel, rows.input) *
         std::min(columns.kernel, columns.input);
}

double tap_count(const Geometry& geometry) {
  double count = static_cast<double>(geometry.batch * geometry.groups * geometry.filters) *
                 static_cast<double>(geometry.depth);
  for (const Axis& axis : {geometry.layers, geometry.rows, geometry.columns}) {
    count *= static_cast<double>(axis.kernel *
                                 (geometry.sliding == Sliding::transposed ? axis.input : axis.output));
  }
  return count;
}

Geometry planes_of(const TensorDesc& x, int64_t spatial_dims) {
  Geometry geometry{.batch = x.size(-spatial_dims - 2), .groups = x.size(-spatial_dims - 1)};
  for (int64_t dim = 0; dim < spatial_dims; ++dim) geometry.from_last(dim).input = x.size(-1 - dim);
  return geometry;
}

std::array<int64_t, 4> plane_strides(const Strides& strides, int64_t spatial_dims) {
  const int64_t channel = std::ssize(strides) - spatial_dims - 1;
  return {channel > 0 ? strides[0] : 0, strides[channel], spatial_dims > 1 ? strides.rbegin()[1] : 0,
          strides.back()};
}

WeightStrides WeightStrides::of(const Geometry& geometry, const Strides& strides) {
  const auto [outer, inner, row, column] = plane_strides(strides, std::ssize(strides) - 2);
  const int64_t layer = strides.size() == 5 ? strides[2] : 0;
  if (geometry.sliding == Sliding::transposed)
    return {geometry.depth * outer, inner, outer, row, column, layer};
  return {geometry.filters * outer, outer, inner, row, column, layer};
}

Step Step::of(Sliding sliding, const Axis& axis) {
  if (sliding != Sliding::transposed) return {axis.dilation, 1};
  const int64_t shared = std::gcd(axis.stride, axis.dilation);
  return {-axis.dilation / shared, axis.stride / shared};
}

Place Place::of(const Geometry& geometry, int64_t index) {
  const int64_t row = index / geometry.columns.output;
  const int64_t layer = row / geometry.rows.output;
  const int64_t channel = layer / geometry.layers.output;
  const int64_t group = channel / geometry.filters;
  return {group * geometry.depth,     group % geometry.groups,         channel % geometry.filters,
          row % geometry.rows.output, index % geometry.columns.output, layer % geometry.layers.output};
}

Windows::Windows(const Geometry& geometry, const WeightStrides& weight)
    : geometry_(geometry),
      weight_(weight),
      down_(Step::of(geometry.sliding, geometry.rows)),
      across_(Step::of(geometry.sliding, geometry.columns)),
      through_(Step::of(geometry.sliding, geometry.layers)),
      rows_(spans_of(geometry, geometry.rows)),
      columns_(spans_of(geometry, geometry.columns)),
      layers_(spans_of(geometry, geometry.layers)) {}

}  // namespace opgate::window
