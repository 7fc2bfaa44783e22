// docs/bounds/language.md derives these bounds.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "ops/language/rotation.hpp"
#include "ops/movement/walk.hpp"

namespace opgate::language {
namespace {

template <class R>
struct Turn {
  Ball<R> cosine;
  Ball<R> sine;
};

/// Rotates the pairs of one head, which starts at element `start`, and copies its other elements.
/// `turn_of(pair, element)` gives the factors for an element, which counts from the first rotated one.
template <class R, class TurnOf>
void rotate_head(Evaluation<R>& e, const Pairing& pairing, int64_t start, const TurnOf& turn_of) {
  const Input<R>& x = e.in[0];
  const int64_t end = pairing.first + 2 * pairing.pairs;
  for (int64_t column = 0; column < x.shape().back(); ++column) {
    if (column < pairing.first || column >= end) e.out[0].set(start + column, x[start + column]);
  }
  for (int64_t pair = 0; pair < pairing.pairs; ++pair) {
    const auto [first, second] = pairing.elements(pair);
    const auto expect = [&](int64_t element, Ball<R> own, Ball<R> other) {
      const Turn<R> turn = turn_of(pair, element - pairing.first);
      const Ball<R> result = e.math.add(e.math.mul(own, turn.cosine), e.math.mul(other, turn.sine));
      // A kernel may apply `attn_factor` last, so the sum may overflow although the result does not.
      const R size = own.magnitude() + other.magnitude();
      const bool overflows = std::isfinite(size) && size > e.math.max();
      e.out[0].set(start + element, overflows ? Ball<R>::unconstrained(result.value) : result);
    };
    expect(first, x[start + first], -x[start + second]);
    expect(second, x[start + second], x[start + first]);
  }
}

/// What one pair's angle depends on, apart from the token.
template <class R>
struct Frequency {
  int64_t section = 0;
  Ball<R> value;
  Ball<R> unscaled_share;  ///< YaRN's share of the angle that `freq_scale` does not apply to.
};

/// The angles of a call. They are computed in f32 even by a kernel that accumulates in 16 bits.
template <class R>
class Angles {
 public:
  explicit Angles(const Evaluation<R>& e)
      : e_(e),
        attrs_(e.call.attrs),
        math_(DType::f32, e.math.precision()),
        yarn_(attrs_.real("ext_factor") != 0),
        backward_(attrs_.boolean("backward")),
        scale_(math_.constant(attrs_.real("freq_scale"))),
        magnitude_(math_.constant(attrs_.real("attn_factor"))) {
    if (yarn_) {
      const Ball<R> growth = math_.mul(math_.constant(R{1} / 10), math_.log(math_.div({1}, scale_)));
      magnitude_ = math_.mul(magnitude_, math_.add({1}, growth));
    }
    for (int64_t pair = 0; pair < Pairing::of(e.call).pairs; ++pair) {
      const auto [section, step] = section_and_step(pair);
      frequencies_.push_back({section, frequency(step), yarn_ ? unscaled_share(pair) : Ball<R>{}});
    }
  }

  /// `position` is the index of the token's first position, and the others follow at `section_stride`.
  Turn<R> turn(int64_t pair, int64_t position, int64_t section_stride) const {
    const Frequency<R>& frequency = frequencies_[static_cast<size_t>(pair)];
    const Ball<R> place =
        math_.constant(e_.in[kPositions][position + frequency.section * section_stride].value);
    Ball<R> plain = math_.mul(place, frequency.value);
    if (e_.call.has(kFreqFactors)) plain = math_.div(plain, e_.in[kFreqFactors][pair]);
    Ball<R> angle = math_.mul(scale_, plain);
    if (yarn_) {
      const Ball<R> share = frequency.unscaled_share;
      angle = math_.add(math_.mul(angle, math_.sub({1}, share)), math_.mul(plain, share));
    }
    const Ball<R> sine = e_.math.mul(math_.sin(angle), magnitude_);
    return {e_.math.mul(math_.cos(angle), magnitude_), backward_ ? -sine : sine};
  }

 private:
  /// Which of a token's positions the pair uses, and the number of its frequency.
  std::array<int64_t, 2> section_and_step(int64_t pair) const {
    const Sections kind = sections_of(e_.call);
    if (kind == Sections::none) return {0, pair};
    const Shape& sizes = attrs_.integers("sections");
    int64_t place = pair % std::reduce(sizes.begin(), sizes.end());
    if (kind == Sections::interleaved) return {place / 3 < sizes[place % 3] ? place % 3 : 3, pair};
    int64_t section = 0;
    while (place >= sizes[section]) place -= sizes[section++];
    return {section, kind == Sections::restarting ? place : pair};
  }

  /// base^(-2 step / n_dims), by one power, by a power of the rounded ratio, or by a running product.
  Ball<R> frequency(int64_t step) const {
    const R exponent = -2 * static_cast<R>(step) / static_cast<R>(attrs_.integer("n_dims"));
    const R logarithm = exponent * std::log(static_cast<R>(attrs_.real("freq_base")));
    const R ulps = (math_.strict() ? 2 : 4) * static_cast<R>(step) + 11 * std::abs(logarithm) + 10;
    return math_.rounded({std::exp(logarithm)}, ulps);
  }

  /// A kernel rounds the ramp's ends in f32, so an end that is close to a whole number may go either way.
  Ball<R> unscaled_share(int64_t pair) const {
    constexpr double kNudge = 0x1p-19;
    const auto ramp = [&](double nudge) {
      const auto [low, high] = yarn_ramp_ends(attrs_, nudge);
      const Ball<R> along =
          math_.div({static_cast<R>(pair) - low}, math_.constant(std::max(0.001, high - low)));
      const auto clamped = [](R value) { return std::clamp<R>(value, 0, 1); };
      return Arithmetic<R>::hull(clamped(along.value), clamped(along.lower()), clamped(along.upper()));
    };
    Ball<R> along = ramp(0);
    for (const Ball<R> other : {ramp(-kNudge), ramp(kNudge)})
      along.radius = std::max(along.radius, std::abs(other.value - along.value) + other.radius);
    return math_.mul(math_.sub({1}, along), math_.constant(attrs_.real("ext_factor")));
  }

  const Evaluation<R>& e_;
  const Attrs& attrs_;
  Arithmetic<R> math_;
  bool yarn_;
  bool backward_;
  Ball<R> scale_;
  Ball<R> magnitude_;
  std::vector<Frequency<R>> frequencies_;
};

/// The view that reads a tensor of `shape` as if it were broadcast to `target`.
View broadcast_view(const Shape& shape, const Shape& target) {
  return {target, broadcast_strides(shape, dense_strides(shape), target)};
}

template <class R>
void expect_rope(Evaluation<R>& e) {
  const Pairing pairing = Pairing::of(e.call);
  const Angles<R> angles(e);
  Shape of_section = e.call.in(kPositions).shape;
  if (sections_of(e.call) != Sections::none) of_section.erase(of_section.begin());
  const View positions = broadcast_view(of_section, token_shape(e.call));
  const int64_t heads = e.call.in(0).size(-2);
  const int64_t width = e.call.in(0).size(-1);
  parallel_for(numel(positions.sizes), 8 * heads * width + 1, [&](int64_t begin, int64_t end) {
    std::vector<Turn<R>> turns(static_cast<size_t>(pairing.pairs));
    for (int64_t token = begin; token < end; ++token) {
      const int64_t position = movement::address_of(positions, token);
      for (int64_t pair = 0; pair < pairing.pairs; ++pair)
        turns[pair] = angles.turn(pair, position, numel(of_section));
      for (int64_t head = 0; head < heads; ++head)
        rotate_head(e, pairing, (token * heads + head) * width,
                    [&](int64_t pair, int64_t) { return turns[pair]; });
    }
  });
}

template <class R>
void expect_table_rope(Evaluation<R>& e) {
  const Pairing pairing = Pairing::of(e.call);
  const View tables = broadcast_view(e.call.in(kCosines).shape, table_shape(e.call));
  const int64_t width = e.call.in(0).size(-1);
  const int64_t table_width = tables.sizes.back();
  parallel_for(width == 0 ? 0 : e.out[0].numel() / width, 8 * width + 1, [&](int64_t begin, int64_t end) {
    for (int64_t head = begin; head < end; ++head) {
      const int64_t row = table_width == 0 ? 0 : movement::address_of(tables, head * table_width);
      rotate_head(e, pairing, head * width, [&](int64_t pair, int64_t element) {
        const int64_t index = row + (table_width == pairing.pairs ? pair : element);
        return Turn<R>{e.in[kCosines][index], e.in[kSines][index]};
      });
    }
  });
}

}  // namespace

Reference rope_reference() {
  return []<class R>(Evaluation<R>& e) { expect_rope(e); };
}

Reference table_rope_reference() {
  return []<class R>(Evaluation<R>& e) { expect_table_rope(e); };
}

}  // namespace opgate::language
