#include "ops/window/upsample.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "ops/plan/dispatch_builder.hpp"
#include "ops/plan/kernel_table.hpp"
#include "ops/tensor/draw.hpp"
#include "ops/window/kernels.hpp"
#include "ops/window/records.hpp"
#include "support/error.hpp"

namespace opgate::window {
namespace {

constexpr std::array<const char*, 2> kScaleAttrs{"scales_h", "scales_w"};

/// Rewrites the `vec` overload's `scale_factors` to the default overload's `output_size` and scales.
void resolve_scale_factors(Call& call) {
  std::vector<double> factors = call.attrs.reals("scale_factors");
  if (factors.size() == 1) factors.push_back(factors[0]);
  if (factors.size() != 2) fail("scale_factors is {}, but must hold one value or two", factors);
  Shape size;
  for (int64_t dim = 0; dim < 2; ++dim) {
    const double scaled = std::floor(static_cast<double>(call.in(0).size(dim - 2)) * factors[dim]);
    if (!(scaled >= 1 && scaled <= kMaxElements)) {
      fail("scale_factors {} gives an output size of {}, which must be from 1 to {}", factors, scaled,
           kMaxElements);
    }
    if (call.attrs.has(kScaleAttrs[dim]) && call.attrs.real(kScaleAttrs[dim]) != factors[dim]) {
      fail("{} differs from scale_factors {}: give one of them", kScaleAttrs[dim], factors);
    }
    size.push_back(static_cast<int64_t>(scaled));
    call.attrs.set(kScaleAttrs[dim], factors[dim]);
  }
  if (call.attrs.has("output_size") && resolve_spatial(call, "output_size", 2, 1) != size) {
    fail("output_size differs from the {} that scale_factors gives: give one of them", to_string(size));
  }
  call.attrs.set("scale_factors", factors);
  call.attrs.set("output_size", size);
}

std::vector<TensorType> infer_upsample(Call& call) {
  const TensorDesc& x = call.in(0);
  if (x.rank() != 4) fail("the input {} must be (N, C, H, W)", to_string(x.shape));
  check_spatial(x, 2);
  if (call.attrs.has("scale_factors")) resolve_scale_factors(call);
  if (!call.attrs.has("output_size")) fail("give output_size or scale_factors");
  const Shape size = resolve_spatial(call, "output_size", 2, 1);
  return {{x.dtype, with_plane(x.shape, size)}};
}

Scale scale_of(const Call& call, const Axis& axis, const char* attr, bool aligned) {
  // Clamping changes no result: any smaller factor sends the same coordinates past the end, and any larger
  // one maps all of them to the start.
  constexpr double kExtreme = 0x1p40;
  const auto inputs = static_cast<double>(axis.input);
  const auto outputs = static_cast<double>(axis.output);
  if (aligned) return axis.output > 1 ? Scale{inputs - 1, outputs - 1} : Scale{0, 1};
  if (!call.attrs.has(attr) || !(call.attrs.real(attr) > 0)) return {inputs, outputs};
  return {1, std::clamp(call.attrs.real(attr), 1 / kExtreme, kExtreme)};
}

Plan plan_nearest(const Request& request) {
  const Call& call = request.call;
  const Resampling resampling = Resampling::of(call);
  DispatchBuilder builder("upsample_nearest", "ops/window/nearest.comp");
  add_frame(builder, resampling.geometry, as_bits(call.in(0)), as_bits(call.out()));
  builder.f32(nearest_scale(resampling.rows)).f32(nearest_scale(resampling.columns));
  return {.dispatches = {builder.each_element(call.out())}};
}

Plan plan_bilinear(const Request& request) {
  const Call& call = request.call;
  const Resampling resampling = Resampling::of(call).copying_kept_axes();
  DispatchBuilder builder("upsample_bilinear", "ops/window/bilinear.comp");
  add_frame(builder, resampling.geometry, call.in(0), call.out());
  for (const double value :
       {resampling.rows.as<double>(), resampling.columns.as<double>(), resampling.centre}) {
    builder.scalar(call.in(0).dtype == DType::f64 ? DType::f64 : DType::f32, value);
  }
  return {.dispatches = {builder.each_element(call.out())}};
}

Example draw_upsample(Random& random, DType dtype) {
  const Shape shape{draw_size(random, 0, 2), draw_size(random, 1, 5), draw_size(random, 1, 24),
                    draw_size(random, 1, 33)};
  std::vector<double> factors;
  Shape size;
  for (const int64_t inputs : {shape[2], shape[3]}) {
    factors.push_back(
        random.pick({1.0, 2.0, 2.0, 3.0, 1.5, 1.7, 2.6, inputs > 3 ? 0.5 : 4, inputs > 3 ? 0.3 : 7}));
    size.push_back(static_cast<int64_t>(static_cast<double>(inputs) * factors.back()));
  }
  const Shape any_size{draw_size(random, 1, 40), draw_size(random, 1, 70)};
  return {random.pick({Attrs{{"scale_factors", factors}},
                       Attrs{{"output_size", size}, {"scales_h", factors[0]}, {"scales_w", factors[1]}},
                       Attrs{{"output_size", size}}, Attrs{{"output_size", any_size}}}),
          {TensorType{dtype, shape}}};
}

Op upsample_op(std::string name, DTypeSet dtypes) {
  Op op = window_op(std::move(name), dtypes,
                    {{"output_size", AttrType::integers, kNone},
                     {kScaleAttrs[0], AttrType::real, kNone},
                     {kScaleAttrs[1], AttrType::real, kNone},
                     {"scale_factors", AttrType::reals, kNone}});
  op.infer = infer_upsample;
  return op;
}

Op nearest_op() {
  Op op = upsample_op("upsample_nearest2d", kAllDTypes);
  op.bound = "an exact copy; where PyTorch's f32 and f64 rules pick different neighbours, either passes";
  op.subnormals = Subnormals::kept;
  op.reference = nearest_reference();
  op.generate = draw_upsample;
  op.flops = [](const Call&) { return 0.0; };
  register_kernels(op, {{.name = "upsample_nearest", .plan = plan_nearest}});
  return op;
}

Op bilinear_op() {
  Op op = upsample_op("upsample_bilinear2d", kFloats | DTypeSet{DType::u8});
  op.attrs.insert(op.attrs.begin() + 1, {"align_corners", AttrType::boolean, false});
  op.bound =
      "12·ε of the largest neighbour for the blends, and the neighbours' spread times 6·ε·(coordinate + 1) "
      "along "
      "each axis, since kernels compute coordinates in floats; u8 may be 1 off";
  op.reference = bilinear_reference();
  op.generate = [](Random& random, DType dtype) {
    Example example = draw_upsample(random, dtype);
    example.attrs.set("align_corners", random.chance(0.5));
    return example;
  };
  op.flops = [](const Call& call) { return 9.0 * static_cast<double>(call.out().numel()); };
  register_kernels(op, {{.name = "upsample_bilinear", .plan = plan_bilinear}});
  return op;
}

}  // namespace

Resampling Resampling::of(const Call& call) {
  const bool aligned = call.attrs.has("align_corners") && call.attrs.boolean("align_corners");
  Geometry geometry = planes_of(call.in(0));
  geometry.rows.output = call.out().size(-2);
  geometry.columns.output = call.out().size(-1);
  return {geometry, scale_of(call, geometry.rows, kScaleAttrs[0], aligned),
          scale_of(call, geometry.columns, kScaleAttrs[1], aligned), aligned ? 0 : 0.5};
}

Resampling Resampling::copying_kept_axes() const {
  const auto kept = [](const Axis& axis, const Scale& scale) {
    return axis.input == axis.output ? Scale{} : scale;
  };
  return {geometry, kept(geometry.rows, rows), kept(geometry.columns, columns), centre};
}

float nearest_scale(const Scale& scale) { return static_cast<float>(scale.as<double>()); }

std::vector<Op> upsample_ops() { return {nearest_op(), bilinear_op()}; }

}  // namespace opgate::window
