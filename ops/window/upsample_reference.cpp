// docs/bounds/window.md derives the bounds of both references.
#include <algorithm>
#include <cmath>
#include <limits>

#include "ops/movement/walk.hpp"
#include "ops/window/upsample.hpp"
#include "support/os/parallel.hpp"

namespace opgate::window {
namespace {

constexpr int kCoordinateUlps = 6;
constexpr int kBlendUlps = 12;
/// PyTorch's u8 kernel rounds to an integer after each axis, and holds its weights in fixed point.
constexpr double kIntegerSlack = 1.125;

/// The result of `rule` for each output coordinate. Empty if the output is empty, however long this axis is.
template <class Rule>
auto along_axis(const Geometry& geometry, const Axis& axis, const Rule& rule) {
  std::vector<decltype(rule(0))> results(geometry.outputs() > 0 ? axis.output : 0);
  for (int64_t at = 0; at < std::ssize(results); ++at) results[at] = rule(at);
  return results;
}

int64_t input_index(const Geometry& geometry, const Place& place, int64_t row, int64_t column) {
  return (place.plane * geometry.rows.input + row) * geometry.columns.input + column;
}

/// The input coordinate that PyTorch picks in f32, and the range of coordinates that its other rules and
/// exact arithmetic pick.
struct Pick {
  int64_t usual = 0;
  int64_t first = 0;
  int64_t last = 0;
};

Pick nearest_pick(const Axis& axis, const Scale& scale, int64_t at) {
  const auto floored = [&](WideFloat source) {
    return static_cast<int64_t>(std::min<WideFloat>(source, static_cast<WideFloat>(axis.input - 1)));
  };
  const float rounded_scale = nearest_scale(scale);
  const auto exact_at = static_cast<WideFloat>(at);
  const int64_t in_f32 = floored(static_cast<float>(at) * rounded_scale);
  const bool kept_or_doubled = axis.output == axis.input || axis.output == 2 * axis.input;
  const int64_t usual = kept_or_doubled ? at / (axis.output / axis.input) : in_f32;
  const auto [first, last] = std::minmax(
      {usual, in_f32, floored(exact_at * rounded_scale), floored(exact_at * scale.inputs / scale.outputs),
       floored(static_cast<float>(static_cast<double>(at) * scale.as<double>()))});
  return {usual, first, last};
}

template <class R>
void allow_other_picks(Evaluation<R>& e, const Geometry& geometry, int64_t index, const Pick& row,
                       const Pick& column) {
  const Place place = Place::of(geometry, index);
  for (const int64_t i : {row.first, row.usual, row.last}) {
    for (const int64_t j : {column.first, column.usual, column.last}) {
      const int64_t at = input_index(geometry, place, i, j);
      if (i == row.usual && j == column.usual) continue;
      if (is_float(e.out[0].dtype())) {
        e.out[0].allow(index, e.in[0][at]);
      } else {
        e.out[0].allow_integer(index, e.in[0].integer(at));
      }
    }
  }
}

template <class R>
void expect_nearest(Evaluation<R>& e) {
  const Resampling resampling = Resampling::of(e.call);
  const Geometry& geometry = resampling.geometry;
  const auto picks = [&](const Axis& axis, const Scale& scale) {
    return along_axis(geometry, axis, [&](int64_t at) { return nearest_pick(axis, scale, at); });
  };
  const std::vector<Pick> rows = picks(geometry.rows, resampling.rows);
  const std::vector<Pick> columns = picks(geometry.columns, resampling.columns);
  parallel_for(geometry.outputs(), 1, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      const Place place = Place::of(geometry, index);
      const int64_t at = input_index(geometry, place, rows[place.row].usual, columns[place.column].usual);
      movement::copy_element(e.in[0], at, e.out[0], index);
    }
  });
  for (int64_t index = 0; index < geometry.outputs();) {
    for (const Pick& row : rows) {
      for (const Pick& column : columns) {
        if (row.first != row.last || column.first != column.last)
          allow_other_picks(e, geometry, index, row, column);
        ++index;
      }
    }
  }
}

/// A source coordinate, the error that a kernel may make in it, and the input coordinates that the kernel may
/// then read.
template <class R>
struct Source {
  R at = 0;
  R error = 0;
  int64_t first = 0;
  int64_t last = 0;

  R weight(int64_t coordinate) const { return std::max<R>(1 - std::abs(at - static_cast<R>(coordinate)), 0); }
};

template <class R>
Source<R> bilinear_source(const Arithmetic<R>& math, const Axis& axis, R scale, R centre, int64_t output) {
  const auto inside = [&](R at) { return std::clamp<R>(at, 0, static_cast<R>(axis.input - 1)); };
  const R at = inside((static_cast<R>(output) + centre) * scale - centre);
  const R error = kCoordinateUlps * math.epsilon() * (at + 1);
  return {at, error, static_cast<int64_t>(inside(at - error)), static_cast<int64_t>(inside(at + error + 1))};
}

template <class R>
Ball<R> blend(const Evaluation<R>& e, const Geometry& geometry, const Place& place, const Source<R>& row,
              const Source<R>& column) {
  R value = 0;
  R least = std::numeric_limits<R>::infinity();
  R most = -least;
  R carried = 0;
  bool finite = true;
  bool surely_nan = false;
  for (int64_t i = row.first; i <= row.last; ++i) {
    for (int64_t j = column.first; j <= column.last; ++j) {
      const Ball<R> x = e.in[0][input_index(geometry, place, i, j)];
      if (const R weight = row.weight(i) * column.weight(j); weight > 0) value += weight * x.value;
      least = std::min(least, x.value);
      most = std::max(most, x.value);
      carried = std::max(carried, x.radius);
      finite = finite && std::isfinite(x.value);
      surely_nan =
          surely_nan || (std::isnan(x.value) && row.weight(i) > row.error && column.weight(j) > column.error);
    }
  }
  if (surely_nan) return {value, std::isinf(carried) ? carried : 0};
  const R largest = std::max(most, -least) + carried;
  // a + t * (b - a) and (1 - t) * a + t * b differ at an infinity, and where b - a overflows.
  if (!finite || 2 * largest > e.math.max()) return Ball<R>::unconstrained(value);
  const R moved = (row.error + column.error) * (most - least);
  return {value, carried + moved + kBlendUlps * (e.math.epsilon() * largest + e.math.tiny())};
}

/// Sets the results for these scales or, if they are not the `first` that pass, adds them.
template <class R>
void expect_blends(Evaluation<R>& e, const Resampling& resampling, bool first) {
  const Geometry& geometry = resampling.geometry;
  const auto sources = [&](const Axis& axis, const Scale& scale) {
    return along_axis(geometry, axis, [&](int64_t at) {
      return bilinear_source<R>(e.math, axis, scale.as<R>(), resampling.centre, at);
    });
  };
  const std::vector<Source<R>> rows = sources(geometry.rows, resampling.rows);
  const std::vector<Source<R>> columns = sources(geometry.columns, resampling.columns);
  const auto blend_at = [&](int64_t index) {
    const Place place = Place::of(geometry, index);
    return blend(e, geometry, place, rows[place.row], columns[place.column]);
  };
  Expected& y = e.out[0];
  if (is_float(y.dtype()) && first) {
    parallel_for(y.numel(), 4, [&](int64_t begin, int64_t end) {
      for (int64_t index = begin; index < end; ++index) y.set(index, blend_at(index));
    });
    return;
  }
  for (int64_t index = 0; index < y.numel(); ++index) {
    const Ball<R> number = blend_at(index);
    if (is_float(y.dtype())) {
      y.allow(index, number);
      continue;
    }
    const auto least = static_cast<int64_t>(std::max<R>(std::ceil(number.lower() - kIntegerSlack), 0));
    const auto most = static_cast<int64_t>(std::min<R>(number.upper() + kIntegerSlack, UINT8_MAX));
    if (first) y.set_integer(index, std::llround(number.value));
    for (int64_t value = least; value <= most; ++value) y.allow_integer(index, value);
  }
}

template <class R>
void expect_bilinear(Evaluation<R>& e) {
  const Resampling given = Resampling::of(e.call);
  const Resampling copying = given.copying_kept_axes();
  expect_blends(e, copying, true);
  const auto differs = [](const Axis& axis, const Scale& a, const Scale& b) {
    return axis.input > 1 && a.as<double>() != b.as<double>();
  };
  if (differs(given.geometry.rows, given.rows, copying.rows) ||
      differs(given.geometry.columns, given.columns, copying.columns))
    expect_blends(e, given, false);
}

}  // namespace

Reference nearest_reference() {
  return [](auto& e) { expect_nearest(e); };
}

Reference bilinear_reference() {
  return [](auto& e) { expect_bilinear(e); };
}

}  // namespace opgate::window
