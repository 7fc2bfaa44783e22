// The attributes that the max and average pools share.
#include <algorithm>

#include "ops/tensor/draw.hpp"
#include "ops/window/records.hpp"
#include "support/error.hpp"

namespace opgate::window {
namespace {

Axis pool_axis(const Call& call, int64_t dim) {
  const auto attr = [&](std::string_view name) { return call.attrs.integers(name)[dim]; };
  Axis axis{.input = call.in(0).size(dim - pool_dims(call)),
            .kernel = attr("kernel_size"),
            .stride = attr("stride"),
            .padding = attr("padding"),
            .dilation = call.attrs.has("dilation") ? attr("dilation") : 1};
  if (axis.padding > axis.reach() / 2) {
    fail("padding {} is more than half of a window that spans {}", axis.padding, axis.reach());
  }
  axis.output = window_count(axis, call.attrs.boolean("ceil_mode"));
  return axis;
}

}  // namespace

std::vector<AttrSpec> pool_attrs() {
  return {{"kernel_size", AttrType::integers},
          {"stride", AttrType::integers, Shape{}},
          {"padding", AttrType::integers, Shape{0}},
          {"ceil_mode", AttrType::boolean, false}};
}

Shape pooled_shape(Call& call, int64_t dims) {
  check_spatial(call.in(0), dims);
  const std::vector<int64_t> kernel = resolve_spatial(call, "kernel_size", dims, 1);
  if (call.attrs.integers("stride").empty()) call.attrs.set("stride", kernel);
  resolve_spatial(call, "stride", dims, 1);
  resolve_spatial(call, "padding", dims, 0);
  if (call.attrs.has("dilation")) resolve_spatial(call, "dilation", dims, 1);
  Shape plane(dims);
  for (int64_t dim = 0; dim < dims; ++dim) plane[dim] = pool_axis(call, dim).output;
  return with_plane(call.in(0).shape, plane);
}

int64_t pool_dims(const Call& call) {
  return std::ssize(call.attrs.integers(call.attrs.has("kernel_size") ? "kernel_size" : "output_size"));
}

Geometry pool_geometry(const Call& call) {
  const int64_t dims = pool_dims(call);
  Geometry geometry = planes_of(call.in(0), dims);
  for (int64_t dim = 0; dim < dims; ++dim) geometry.from_last(dims - 1 - dim) = pool_axis(call, dim);
  return geometry;
}

Example draw_pool(Random& random, DType dtype, int64_t dims, bool dilated) {
  Shape sizes;
  Shape kernel;
  Shape stride;
  Shape padding;
  Shape dilation;
  const int64_t largest = random.chance(0.1) ? (dims == 3 ? 9 : 33) : 4;
  for (int64_t dim = 0; dim < dims; ++dim) {
    const Axis axis{.kernel = random.between(1, largest),
                    .dilation = dilated && random.chance(0.3) ? random.between(2, 3) : 1};
    kernel.push_back(axis.kernel);
    dilation.push_back(axis.dilation);
    stride.push_back(random.between(1, 4));
    padding.push_back(random.between(0, axis.kernel / 2));
    sizes.push_back(std::max<int64_t>(axis.reach() - 2 * padding.back(), 1) +
                    draw_size(random, 0, dims == 3 ? 9 : 33));
  }
  Attrs attrs{{"kernel_size", kernel}, {"padding", padding}, {"ceil_mode", random.chance(0.5)}};
  if (random.chance(0.8)) attrs.set("stride", stride);
  if (dilated) attrs.set("dilation", dilation);
  return {attrs, {TensorType{dtype, draw_planes(random, sizes)}}};
}

}  // namespace opgate::window
