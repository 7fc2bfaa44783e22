// grid_sampler_2d reads each plane at the positions of a grid. docs/bounds/window.md derives its bound.
#include <algorithm>
#include <cmath>
#include <limits>

#include "ops/numerics/sum.hpp"
#include "ops/plan/kernel_table.hpp"
#include "ops/tensor/draw.hpp"
#include "ops/window/kernels.hpp"
#include "ops/window/records.hpp"
#include "support/error.hpp"

namespace opgate::window {
namespace {

// PyTorch's numbers for the two modes.
enum class Interpolation : uint8_t { bilinear, nearest, bicubic };
enum class GridPadding : uint8_t { zeros, border, reflection };

constexpr int kGridCoordinateUlps = 12;
constexpr int kGridBilinearUlps = 12;
constexpr int kGridBicubicUlps = 256;
/// A bicubic result changes by at most this much of its neighbours' spread, when a coordinate moves by 1.
constexpr double kBicubicSlope = 2.1;
/// The largest sum of the magnitudes of the 16 bicubic weights.
constexpr double kBicubicGain = 1.9;

/// Where a grid value reads along one axis, and the error that a kernel may make in that coordinate.
template <class R>
struct GridCoordinate {
  R at = 0;
  R error = 0;

  bool is_known() const { return error < R{0.5}; }
};

/// The rules for one axis of the input.
template <class R>
struct GridAxis {
  int64_t size = 1;
  Interpolation interpolation = Interpolation::bilinear;
  GridPadding padding = GridPadding::zeros;
  bool aligned = false;

  R padded(R at) const {
    const auto last = static_cast<R>(size - 1);
    if (padding == GridPadding::reflection && size > 1) {
      const R low = aligned ? 0 : R{-0.5};
      const R span = last - 2 * low;
      at = low + span - std::abs(std::fmod(std::abs(at - low), 2 * span) - span);
    }
    return padding == GridPadding::zeros ? at : std::clamp<R>(at, 0, last);
  }

  /// The input coordinate that a tap reads, or -1 if it reads a zero.
  int64_t source(int64_t tap) const {
    const auto at = static_cast<int64_t>(padded(static_cast<R>(tap)));
    return at >= 0 && at < size ? at : -1;
  }

  GridCoordinate<R> coordinate(const Arithmetic<R>& math, Ball<R> grid) const {
    const auto length = static_cast<R>(size);
    const R reach = (grid.magnitude() + 3) * length;
    if (!(reach <= math.max())) return {0, std::numeric_limits<R>::infinity()};
    R at = (grid.value + 1) / 2 * (aligned ? length - 1 : length) - (aligned ? 0 : R{0.5});
    // Then every step of any formula is a multiple of a quarter of the value's lowest bit, and is small
    // enough.
    const bool exact = grid.radius == 0 && math.divides_exactly(2) &&
                       4 * reach * math.epsilon() <=
                           std::ldexp(R{1}, grid.value == 0 ? 0 : std::min(lowest_bit(grid.value), 0));
    R error = exact ? 0
                    : grid.radius * length / 2 +
                          kGridCoordinateUlps * math.epsilon() * ((grid.magnitude() + 1) * length / 2 + 1);
    if (padding != GridPadding::reflection) {
      // Far outside the input, the result no longer depends on the coordinate.
      const auto near = [&](R x) { return std::clamp<R>(x, -4, length + 3); };
      error = std::max(near(at + error) - near(at), near(at) - near(at - error));
      at = near(at);
    }
    return {interpolation == Interpolation::bicubic ? at : padded(at), error};
  }

  int64_t radius() const { return interpolation == Interpolation::bicubic ? 2 : 1; }
  /// The first and the last tap that a kernel may read.
  std::pair<int64_t, int64_t> taps(GridCoordinate<R> x) const {
    if (interpolation == Interpolation::nearest)
      return {static_cast<int64_t>(std::nearbyint(x.at - x.error)),
              static_cast<int64_t>(std::nearbyint(x.at + x.error))};
    return {static_cast<int64_t>(std::floor(x.at - x.error)) + 1 - radius(),
            static_cast<int64_t>(std::floor(x.at + x.error)) + radius()};
  }

  R weight(GridCoordinate<R> x, int64_t tap) const {
    constexpr R kSharpness = -0.75;
    const R d = std::min(std::abs(x.at - static_cast<R>(tap)), static_cast<R>(radius()));
    if (interpolation != Interpolation::bicubic) return 1 - d;
    return d <= 1 ? ((kSharpness + 2) * d - (kSharpness + 3)) * d * d + 1
                  : kSharpness * (d - 1) * (d - 2) * (d - 2);
  }
};

template <class R>
class GridSampler {
 public:
  explicit GridSampler(Evaluation<R>& e) : e_(e), rows_(axis(-2)), columns_(axis(-1)) {}

  void run() {
    const int64_t channels = e_.call.in(0).size(1);
    const int64_t points = e_.call.out().size(2) * e_.call.out().size(3);
    for (int64_t point = 0; point < e_.call.in(1).numel() / 2; ++point) {
      const GridCoordinate<R> x = columns_.coordinate(e_.math, e_.in[1][2 * point]);
      const GridCoordinate<R> y = rows_.coordinate(e_.math, e_.in[1][2 * point + 1]);
      for (int64_t plane = point / points * channels, end = plane + channels; plane < end; ++plane) {
        const int64_t index = plane * points + point % points;
        if (!x.is_known() || !y.is_known()) {
          e_.out[0].set_unconstrained(index);
        } else if (rows_.interpolation == Interpolation::nearest) {
          expect_pick(index, plane, y, x);
        } else {
          e_.out[0].set(index, interpolated(plane, y, x));
        }
      }
    }
  }

 private:
  GridAxis<R> axis(int64_t dim) const {
    const Attrs& attrs = e_.call.attrs;
    return {e_.call.in(0).size(dim), static_cast<Interpolation>(attrs.integer("interpolation_mode")),
            static_cast<GridPadding>(attrs.integer("padding_mode")), attrs.boolean("align_corners")};
  }

  Ball<R> tap(int64_t plane, int64_t row, int64_t column) const {
    const int64_t i = rows_.source(row);
    const int64_t j = columns_.source(column);
    return i < 0 || j < 0 ? Ball<R>{} : e_.in[0][(plane * rows_.size + i) * columns_.size + j];
  }

  void expect_pick(int64_t index, int64_t plane, GridCoordinate<R> y, GridCoordinate<R> x) {
    // PyTorch multiplies nothing here, but a kernel that masks by a product may flush.
    const auto picked = [&](int64_t i, int64_t j) { return e_.math.operand(tap(plane, i, j)); };
    const int64_t row = rows_.taps({y.at}).first;
    const int64_t column = columns_.taps({x.at}).first;
    e_.out[0].set(index, picked(row, column));
    for (auto [i, last_row] = rows_.taps(y); i <= last_row; ++i) {
      for (auto [j, last_column] = columns_.taps(x); j <= last_column; ++j) {
        if (i != row || j != column) e_.out[0].allow(index, picked(i, j));
      }
    }
  }

  Ball<R> interpolated(int64_t plane, GridCoordinate<R> y, GridCoordinate<R> x) const {
    const bool cubic = rows_.interpolation == Interpolation::bicubic;
    const R slope = (cubic ? R{kBicubicSlope} : 1) * (x.error + y.error);
    const R rounding = static_cast<R>(cubic ? kGridBicubicUlps : kGridBilinearUlps) * e_.math.epsilon();
    Ball<R> result;
    R least = std::numeric_limits<R>::infinity();
    R most = -least;
    bool finite = true;
    for (auto [i, last_row] = rows_.taps(y); i <= last_row; ++i) {
      for (auto [j, last_column] = columns_.taps(x); j <= last_column; ++j) {
        const Ball<R> value = tap(plane, i, j);
        const R weight = rows_.weight(y, i) * columns_.weight(x, j);
        if (std::isnan(value.value) && std::abs(weight) > slope + rounding) return value;
        if (weight != 0) result.value += weight * value.value;
        result.radius = std::max(result.radius, value.radius);
        least = std::min(least, value.value);
        most = std::max(most, value.value);
        finite = finite && std::isfinite(value.value);
      }
    }
    const R largest = std::max(most, -least) + result.radius;
    if (!finite || 4 * largest > e_.math.max()) return Ball<R>::unconstrained(result.value);
    return {result.value, result.radius * (cubic ? R{kBicubicGain} : 1) + slope * (most - least) +
                              rounding * largest + 32 * e_.math.tiny()};
  }

  Evaluation<R>& e_;
  GridAxis<R> rows_;
  GridAxis<R> columns_;
};

std::vector<TensorType> infer_grid_sampler(Call& call) {
  const TensorDesc& x = call.in(0);
  const TensorDesc& grid = call.in(1);
  if (x.rank() != 4 || grid.rank() != 4 || grid.size(0) != x.size(0) || grid.size(3) != 2) {
    fail("the input {} and the grid {} must be (N, C, H, W) and (N, rows, columns, 2)", to_string(x.shape),
         to_string(grid.shape));
  }
  check_spatial(x, 2);
  for (const auto& [attr, meanings] :
       {std::pair("interpolation_mode", "0 (bilinear), 1 (nearest) or 2 (bicubic)"),
        std::pair("padding_mode", "0 (zeros), 1 (border) or 2 (reflection)")}) {
    if (const int64_t mode = call.attrs.integer(attr); mode < 0 || mode > 2)
      fail("{} is {}, but must be {}", attr, mode, meanings);
  }
  return {{x.dtype, with_plane(x.shape, {grid.size(1), grid.size(2)})}};
}

Plan plan_grid_sampler(const Request& request) {
  const Call& call = request.call;
  const TensorDesc& grid = call.in(1);
  Geometry geometry = planes_of(call.in(0));
  geometry.rows.output = grid.size(1);
  geometry.columns.output = grid.size(2);
  const Strides strides = grid.strides();
  DispatchBuilder builder("grid_sampler", "ops/window/grid_sampler.comp");
  add_frame(builder, geometry, call.in(0), call.out());
  builder
      .tensor("grid", Binding::input(1), grid,
              {call.out().shape, {strides[0], 0, strides[1], strides[2]}, grid.layout.offset})
      .u32(strides[3])
      .u32(call.attrs.integer("interpolation_mode"))
      .u32(call.attrs.integer("padding_mode"))
      .u32(call.attrs.boolean("align_corners") ? 1 : 0);
  return {.dispatches = {builder.each_element(call.out())}};
}

}  // namespace

Op grid_sampler_op() {
  Op op = window_op("grid_sampler_2d", kFloats,
                    {{"interpolation_mode", AttrType::integer, int64_t{0}},
                     {"padding_mode", AttrType::integer, int64_t{0}},
                     {"align_corners", AttrType::boolean, false}});
  op.aliases = {"grid_sampler"};
  op.inputs = {{"input"}, {"grid"}};
  op.bound =
      "the neighbours' spread times the error of each coordinate, plus 12·ε of the largest neighbour, or "
      "256·ε for "
      "bicubic; nearest may pick either side where that error decides";
  op.infer = infer_grid_sampler;
  op.reference = [](auto& e) { GridSampler(e).run(); };
  op.domain = [](const Call&, size_t input) { return input == 1 ? Domain{-1.3, 1.3} : Domain{}; };
  op.generate = [](Random& random, DType dtype) {
    const Shape x{draw_size(random, 0, 2), draw_size(random, 1, 5), draw_size(random, 1, 24),
                  draw_size(random, 1, 33)};
    const Shape grid{x[0], draw_size(random, 1, 9), draw_size(random, 0, 33), 2};
    return Example{{{"interpolation_mode", random.between(0, 2)},
                    {"padding_mode", random.between(0, 2)},
                    {"align_corners", random.chance(0.5)}},
                   {TensorType{dtype, x}, TensorType{dtype, grid}}};
  };
  op.flops = [](const Call& call) { return 9.0 * static_cast<double>(call.out().numel()); };
  register_kernels(op, {{.name = "grid_sampler", .plan = plan_grid_sampler}});
  return op;
}

}  // namespace opgate::window
