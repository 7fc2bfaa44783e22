#include <algorithm>
#include <cmath>
#include <limits>

#include "ops/graph/exact.hpp"
#include "ops/numerics/sum.hpp"
#include "ops/window/conv.hpp"
#include "support/os/parallel.hpp"

namespace opgate::window {
namespace {

WeightStrides dense_weight_strides(const Geometry& geometry, const Shape& weight) {
  return WeightStrides::of(geometry, dense_strides(weight));
}

/// Calls `visit(index, filter, channel, tap)` for each element of a row-major weight. Filters are numbered
/// over all the groups.
template <class Visit>
void each_weight(const Geometry& geometry, const WeightStrides& strides, const Visit& visit) {
  for (int64_t filter = 0; filter < geometry.groups * geometry.filters; ++filter) {
    const int64_t first =
        filter / geometry.filters * strides.group + filter % geometry.filters * strides.filter;
    for (int64_t channel = 0; channel < geometry.depth; ++channel) {
      for (int64_t tap = 0; tap < geometry.kernel_taps(); ++tap) {
        visit(first + channel * strides.channel + tap, filter, channel, tap);
      }
    }
  }
}

/// An input's values for the fast sum. A value that has a radius, is subnormal or is not finite is stored as
/// NaN. A window that reads such a value is then computed by the slower, general sum.
template <class R>
struct QuickFactors {
  QuickFactors(const Arithmetic<R>& math, const Input<R>& input) : values(input.values().size()) {
    for (int64_t index = 0; index < std::ssize(values); ++index) {
      const Ball<R> number = math.operand(input[index]);
      const bool plain = number.radius == 0 && std::isfinite(number.value);
      values[index] = plain ? number.value : std::numeric_limits<R>::quiet_NaN();
      if (plain && number.value != 0) quantum = std::min(quantum, lowest_bit(number.value));
    }
  }

  std::vector<R> values;
  int quantum = INT_MAX / 2;  ///< Every value is a multiple of 2^quantum.
};

template <class R>
class FloatConvolution {
 public:
  FloatConvolution(const Evaluation<R>& e, const Geometry& geometry, const Windows& windows)
      : e_(e),
        geometry_(geometry),
        windows_(windows),
        x_(e.math, e.in[0]),
        weight_(e.math, e.in[1]),
        bias_(e.math, e.call.has(2) ? e.in[2] : Input<R>{}),
        finite_filters_(geometry.groups * geometry.filters, true) {
    each_weight(geometry, dense_weight_strides(geometry, e.in[1].shape()),
                [&](int64_t index, int64_t filter, int64_t, int64_t) {
                  if (!std::isfinite(e.in[1][index].magnitude())) finite_filters_[filter] = false;
                });
  }

  Ball<R> at(const Place& place) const {
    const int64_t filter = place.group * geometry_.filters + place.filter;
    const int64_t count = windows_.count(place);
    // A kernel may skip the padding or multiply it as zeros. The results differ if a weight is not finite.
    const bool padded = count < geometry_.depth * geometry_.kernel_taps();
    if (padded && !finite_filters_[filter]) return Ball<R>::unconstrained(carefully(place, filter).value);

    const R bias = bias_.values.empty() ? 0 : bias_.values[filter];
    R total = bias;
    R magnitude = std::abs(bias);
    windows_.each_tap(place, [&](int64_t x, int64_t w) {
      const R term = x_.values[x] * weight_.values[w];
      total += term;
      magnitude += std::abs(term);
    });
    if (std::isnan(total)) return carefully(place, filter);
    // Cooperative matrices may also round when they add the zeros of the padding.
    const int64_t steps = e_.math.precision().cooperative_matrices ? geometry_.most_taps() : count;
    return bound_sum(e_.math, Terms<R>{total, magnitude, 0, steps + (bias != 0 ? 1 : 0),
                                       std::min(x_.quantum + weight_.quantum, bias_.quantum)});
  }

 private:
  Ball<R> carefully(const Place& place, int64_t filter) const {
    Sum<R> sum(e_.math);
    windows_.each_tap(place, [&](int64_t x, int64_t w) { sum.add_product(e_.in[0][x], e_.in[1][w]); });
    if (e_.call.has(2)) sum.add(e_.in[2][filter]);
    return sum.result();
  }

  const Evaluation<R>& e_;
  const Geometry& geometry_;
  const Windows& windows_;
  QuickFactors<R> x_;
  QuickFactors<R> weight_;
  QuickFactors<R> bias_;
  std::vector<bool> finite_filters_;
};

template <class R>
int64_t wrapping_sum(const Evaluation<R>& e, const Windows& windows, const Place& place, int64_t filter) {
  uint64_t sum = e.call.has(2) ? static_cast<uint64_t>(e.in[2].integer(filter)) : 0;
  windows.each_tap(place, [&](int64_t x, int64_t w) {
    sum += static_cast<uint64_t>(e.in[0].integer(x)) * static_cast<uint64_t>(e.in[1].integer(w));
  });
  return static_cast<int64_t>(sum);
}

template <class R>
void expect_convolution(Evaluation<R>& e) {
  const Geometry geometry = convolution_geometry(e.call);
  const Windows windows(geometry, dense_weight_strides(geometry, e.in[1].shape()));
  const auto each_output = [&](const auto& expect) {
    parallel_for(geometry.outputs(), geometry.most_taps(), [&](int64_t begin, int64_t end) {
      for (int64_t index = begin; index < end; ++index) expect(index, Place::of(geometry, index));
    });
  };
  if (is_float(e.out[0].dtype())) {
    const FloatConvolution<R> convolution(e, geometry, windows);
    each_output([&](int64_t index, const Place& place) { e.out[0].set(index, convolution.at(place)); });
  } else {
    each_output([&](int64_t index, const Place& place) {
      e.out[0].set_integer(index,
                           wrapping_sum(e, windows, place, place.group * geometry.filters + place.filter));
    });
  }
}

/// Puts the terms of an exact sum along the channels, which every window reads in the same order. Each filter
/// has only one tap that is not zero, because one tap's terms already use the accumulator's whole exact
/// range.
void fill_along_channels(const Geometry& geometry, const ExactFactors& factors, std::span<Tensor> inputs) {
  const int64_t plane = geometry.plane();
  const int64_t taps = geometry.kernel_taps();
  for (int64_t index = 0; index < inputs[0].numel(); ++index) {
    const int64_t pixel = index / plane / geometry.depth * plane + index % plane;
    inputs[0].set_real(index, factors.left(pixel, index / plane % geometry.depth));
  }
  each_weight(geometry, dense_weight_strides(geometry, inputs[1].shape()),
              [&](int64_t index, int64_t filter, int64_t channel, int64_t tap) {
                const bool used = tap == (taps / 2 + filter) % taps;
                inputs[1].set_real(index, used ? factors.right(filter, channel) : 0);
              });
}

/// With few channels, each filter holds the terms themselves, and the input is all ones.
void fill_along_filters(const Geometry& geometry, const ExactFactors& terms, std::span<Tensor> inputs) {
  const int64_t taps = geometry.kernel_taps();
  for (int64_t index = 0; index < inputs[0].numel(); ++index) inputs[0].set_real(index, 1);
  each_weight(geometry, dense_weight_strides(geometry, inputs[1].shape()),
              [&](int64_t index, int64_t filter, int64_t channel, int64_t tap) {
                inputs[1].set_real(index, terms.left(filter, channel * taps + tap));
              });
}

}  // namespace

Reference convolution_reference() {
  return [](auto& e) { expect_convolution(e); };
}

bool fill_convolution_exactly(const Call& call, ExactKind kind, Random random, std::span<Tensor> inputs) {
  if (kind == ExactKind::small) return true;
  const Geometry geometry = convolution_geometry(call);
  const int64_t taps = geometry.kernel_taps();
  const ExactFactors factors(kind, geometry.depth, inputs[0].dtype(), inputs[1].dtype(), random);
  const ExactFactors terms = ExactFactors::terms(kind, geometry.depth * taps, inputs[1].dtype(), random);
  if (factors.suits()) {
    fill_along_channels(geometry, factors, inputs);
  } else if (terms.suits()) {
    fill_along_filters(geometry, terms, inputs);
  } else {
    return false;
  }
  // Next to an integer bias, a 16-bit result would not show the low bits that this fill tests.
  if (kind == ExactKind::mantissa && call.has(2)) inputs[2] = Tensor(inputs[2].dtype(), inputs[2].shape());
  return true;
}

}  // namespace opgate::window
