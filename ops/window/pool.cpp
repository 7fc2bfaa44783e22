// The attributes that the max and average pools share.
#include <algorithm>

#include "ops/tensor/draw.hpp"
#include "ops/window/records.hpp"
#include "support/error.hpp"

namespace opgate::window {
namespace {

Axis pool_axis(const Call& call, int64_t dim) {
  const auto attr = [&](std::string_view name) { return call.attrs.integers(name)[dim]; };
  Axis axis{.input = call.in(0).size(dim - 2),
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

Shape pooled_shape(Call& call) {
  check_spatial(call.in(0), 2);
  const std::vector<int64_t> kernel = resolve_spatial(call, "kernel_size", 2, 1);
  if (call.attrs.integers("stride").empty()) call.attrs.set("stride", kernel);
  resolve_spatial(call, "stride", 2, 1);
  resolve_spatial(call, "padding", 2, 0);
  if (call.attrs.has("dilation")) resolve_spatial(call, "dilation", 2, 1);
  return with_plane(call.in(0).shape, pool_axis(call, 0).output, pool_axis(call, 1).output);
}

Geometry pool_geometry(const Call& call) {
  Geometry geometry = planes_of(call.in(0));
  geometry.rows = pool_axis(call, 0);
  geometry.columns = pool_axis(call, 1);
  return geometry;
}

Example draw_pool(Random& random, DType dtype, bool dilated) {
  Shape sizes;
  Shape kernel;
  Shape stride;
  Shape padding;
  Shape dilation;
  const int64_t largest = random.chance(0.1) ? 33 : 4;
  for (int dim = 0; dim < 2; ++dim) {
    const Axis axis{.kernel = random.between(1, largest),
                    .dilation = dilated && random.chance(0.3) ? random.between(2, 3) : 1};
    kernel.push_back(axis.kernel);
    dilation.push_back(axis.dilation);
    stride.push_back(random.between(1, 4));
    padding.push_back(random.between(0, axis.kernel / 2));
    sizes.push_back(std::max<int64_t>(axis.reach() - 2 * padding.back(), 1) + draw_size(random, 0, 33));
  }
  Attrs attrs{{"kernel_size", kernel}, {"padding", padding}, {"ceil_mode", random.chance(0.5)}};
  if (random.chance(0.8)) attrs.set("stride", stride);
  if (dilated) attrs.set("dilation", dilation);
  return {attrs, {TensorType{dtype, draw_planes(random, sizes[0], sizes[1])}}};
}

}  // namespace opgate::window
