#include <algorithm>
#include <cmath>
#include <utility>

#include "ops/graph/exact.hpp"
#include "ops/numerics/sum.hpp"
#include "ops/plan/dispatch_builder.hpp"
#include "ops/plan/kernel_table.hpp"
#include "ops/tensor/draw.hpp"
#include "ops/window/kernels.hpp"
#include "ops/window/records.hpp"
#include "support/error.hpp"
#include "support/os/parallel.hpp"

namespace opgate::window {
namespace {

/// The rounding error of a term that is multiplied by a reciprocal.
constexpr int64_t kScalingUlps = 4;

/// What a window's sum is divided by. An adaptive pool has neither attribute.
struct Divisor {
  bool counts_padding = false;
  int64_t fixed = 0;  ///< Zero means the window's size.

  static Divisor of(const Attrs& attrs) {
    return {attrs.has("count_include_pad") && attrs.boolean("count_include_pad"),
            attrs.has("divisor_override") ? attrs.integer("divisor_override") : 0};
  }

  int64_t at(const Geometry& geometry, const Windows& windows, const Place& place) const {
    // With ceil_mode a window may extend past the trailing padding. That part is never counted.
    const auto padded = [](const Axis& axis, int64_t output) {
      return std::min(axis.kernel, axis.input + 2 * axis.padding - output * axis.stride);
    };
    if (fixed != 0) return fixed;
    if (!counts_padding) return windows.count(place);
    return padded(geometry.layers, place.layer) * padded(geometry.rows, place.row) *
           padded(geometry.columns, place.column);
  }
};

/// See docs/bounds/window.md.
template <class R>
Ball<R> window_mean(const Evaluation<R>& e, const Windows& windows, const Place& place, int64_t divisor) {
  const Arithmetic<R>& math = e.math;
  const Ball<R> scale = math.constant(static_cast<R>(divisor));
  Sum<R> sum(math);
  Terms<R> scaled{.count = windows.count(place) + kScalingUlps, .quantum = INT_MIN};
  windows.each_tap(place, [&](int64_t at, int64_t) {
    sum.add(e.in[0][at]);
    scaled.magnitude += std::abs(e.in[0][at].value);
    scaled.radius += e.in[0][at].radius;
  });
  const Ball<R> quotient = math.div(sum.result(), scale);
  if (math.strict() || !std::isfinite(quotient.value)) return math.rounded(quotient);

  // A kernel may divide by the number of rows and then by the number of columns, or scale each term before it
  // sums. Scaled terms may be flushed. Unless the divisor is a power of two, they are rounded even if the sum
  // is exact.
  Ball<R> mean = math.rounded(quotient, pool_dims(e.call) == 3 ? 9 : 4.5);
  if (!math.divides_exactly(static_cast<uint64_t>(std::abs(divisor)))) {
    scaled.magnitude /= std::abs(scale.value);
    scaled.radius /= std::abs(scale.value);
    mean.radius = std::max(mean.radius, bound_sum(math, scaled).radius);
  }
  mean.radius += 2 * static_cast<R>(windows.count(place)) * math.tiny();
  return mean;
}

template <class R>
int64_t window_quotient(const Input<R>& x, const Windows& windows, const Place& place, int64_t divisor) {
  uint64_t sum = 0;
  windows.each_tap(place, [&](int64_t at, int64_t) { sum += static_cast<uint64_t>(x.integer(at)); });
  // Only one quotient overflows: the lowest integer divided by -1. It wraps.
  return divisor == -1 ? static_cast<int64_t>(-sum) : static_cast<int64_t>(sum) / divisor;
}

template <class R>
void expect_means(Evaluation<R>& e, const Geometry& geometry) {
  const Windows windows(geometry);
  const Divisor divisors = Divisor::of(e.call.attrs);
  parallel_for(geometry.outputs(), geometry.most_taps(), [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      const Place place = Place::of(geometry, index);
      const int64_t divisor = divisors.at(geometry, windows, place);
      if (is_float(e.in[0].dtype())) {
        e.out[0].set(index, window_mean(e, windows, place, divisor));
      } else {
        e.out[0].set_integer(index, window_quotient(e.in[0], windows, place, divisor));
      }
    }
  });
}

/// Tiles each plane with the terms of one exact sum, so that no window contains a term twice.
bool fill_planes_exactly(const Geometry& geometry, ExactKind kind, Random random, Tensor& x) {
  const int64_t rows = std::min(geometry.rows.kernel, geometry.rows.input);
  const int64_t columns = std::min(geometry.columns.kernel, geometry.columns.input);
  const int64_t layers = std::min(geometry.layers.kernel, geometry.layers.input);
  const ExactFactors terms = ExactFactors::terms(kind, layers * rows * columns, x.dtype(), random);
  if (kind == ExactKind::small || !terms.suits()) return kind == ExactKind::small;
  for (int64_t index = 0; index < x.numel(); ++index) {
    const int64_t row = index / geometry.columns.input;
    const int64_t layer = row / geometry.rows.input % geometry.layers.input % layers;
    const int64_t k = (layer * rows + row % geometry.rows.input % rows) * columns +
                      index % geometry.columns.input % columns;
    x.set_real(index, terms.left(index / geometry.plane(), k));
  }
  return true;
}

void define_average(Op& op, int64_t dims, Shape (*shape)(Call&, int64_t dims), GeometryRule geometry) {
  op.bound =
      "a sum's K·ε·Σ|x| over the divisor, none where no order rounds, and 3 ULP for the division; `vulkan` "
      "may "
      "divide twice, or scale each term first";
  op.infer = [dims, shape](Call& call) {
    return std::vector<TensorType>{{call.in(0).dtype, shape(call, dims)}};
  };
  op.reference = [geometry](auto& e) { expect_means(e, geometry(e.call)); };
  op.exact_fill = [geometry](const Call& call, ExactKind kind, Random random, std::span<Tensor> inputs) {
    return fill_planes_exactly(geometry(call), kind, random, inputs[0]);
  };
  op.flops = [geometry](const Call& call) { return tap_count(geometry(call)); };
  const auto describe = [geometry](DispatchBuilder& builder, const Call& call, size_t) {
    const Divisor divisor = Divisor::of(call.attrs);
    add_frame(builder, geometry(call), call.in(0), call.out(), pool_dims(call));
    builder.u32(divisor.counts_padding ? 1 : 0).i32(divisor.fixed);
  };
  register_kernels(op, fold_kernels({"avg_pool", "ops/window/average_pool.comp", geometry, describe}));
}

Shape averaged_shape(Call& call, int64_t dims) {
  if (call.attrs.has("divisor_override")) {
    const int64_t divisor = call.attrs.integer("divisor_override");
    if (divisor == 0 || divisor < -kMaxElements || divisor > kMaxElements) {
      fail("divisor_override is {}, but must be within ±{} and not 0", divisor, kMaxElements);
    }
  }
  return pooled_shape(call, dims);
}

Op avg_pool_op(int64_t dims) {
  Op op = window_op(fmt::format("avg_pool{}d", dims), kFloats | DTypeSet{DType::i64}, pool_attrs());
  op.attrs.push_back({"count_include_pad", AttrType::boolean, true});
  if (dims > 1) op.attrs.push_back({"divisor_override", AttrType::integer, kNone});
  define_average(op, dims, averaged_shape, pool_geometry);
  op.generate = [dims](Random& random, DType dtype) {
    Example example = draw_pool(random, dtype, dims, false);
    example.attrs.set("count_include_pad", random.chance(0.5));
    if (dims > 1 && random.chance(0.2))
      example.attrs.set("divisor_override", random.pick<int64_t>({1, 2, 3, 7, -5}));
    return example;
  };
  return op;
}

Shape adaptive_shape(Call& call, int64_t dims) {
  check_spatial(call.in(0), dims);
  return with_plane(call.in(0).shape, resolve_spatial(call, "output_size", dims, 0));
}

Geometry adaptive_geometry(const Call& call) {
  Geometry geometry = planes_of(call.in(0), pool_dims(call));
  geometry.sliding = Sliding::adaptive;
  for (int64_t dim = 0; dim < pool_dims(call); ++dim) {
    Axis& axis = geometry.from_last(dim);
    axis.output = call.out().size(-1 - dim);
    if (axis.output == 0) continue;
    axis.kernel = axis.input / axis.output + (axis.input % axis.output == 0 ? 0 : 2);
  }
  return geometry;
}

Op adaptive_pool_op(int64_t dims) {
  Op op =
      window_op(fmt::format("adaptive_avg_pool{}d", dims), kFloats, {{"output_size", AttrType::integers}});
  if (dims > 1) op.aliases = {"_" + op.name};
  define_average(op, dims, adaptive_shape, adaptive_geometry);
  op.generate = [dims](Random& random, DType dtype) {
    Shape plane(dims);
    for (int64_t& size : plane) size = draw_size(random, 1, dims == 3 ? 12 : 40);
    Shape size(random.chance(0.2) ? 0 : dims);
    for (int64_t& each : size) each = draw_size(random, &each == size.data() ? 0 : 1, dims == 3 ? 7 : 17);
    return Example{{{"output_size", size.empty() ? Shape{1} : size}},
                   {TensorType{dtype, draw_planes(random, plane)}}};
  };
  return op;
}

}  // namespace

std::vector<Op> average_pool_ops() {
  return {avg_pool_op(1),      avg_pool_op(2),      avg_pool_op(3),
          adaptive_pool_op(1), adaptive_pool_op(2), adaptive_pool_op(3)};
}

}  // namespace opgate::window
