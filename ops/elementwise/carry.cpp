#include "ops/elementwise/carry.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace opgate::elementwise {
namespace {

template <class R>
class Carrier {
 public:
  Carrier(const Formula& formula, const Arithmetic<R>& math, const Arguments<R>& values,
          const Arguments<R>& radii)
      : formula_(formula),
        math_(math),
        values_(values),
        radii_(radii),
        centre_(formula.floats(math, values)) {}

  Answer<R> result() {
    const R value = centre_.number.value;
    if (!std::ranges::all_of(radii_, [&](R radius) { return radius == 0 || radius < widest(); })) {
      return Ball<R>::unconstrained(value);
    }
    include(centre_);
    visit(values_, 0);
    if (formula_.trend == Trend::sawtooth && !within_one_tooth())
      return Ball<R>{value, spread_ + error_ + std::abs(value) + std::abs(values_[1]) + radii_[1]};
    // A formula with steps gives whole numbers, so no other result lies between two neighbours.
    if (formula_.trend == Trend::steps && error_ == 0 && spread_ == 1 && greatest_ - least_ == 1)
      return {Ball<R>{value}, Ball<R>{value == least_ ? greatest_ : least_}};
    return Ball<R>{value, spread_ + error_};
  }

 private:
  static constexpr R kRightAngle = std::numbers::pi_v<R> / 2;
  static constexpr R kInfinity = std::numeric_limits<R>::infinity();

  /// With this radius or a larger one, the points that `visit` evaluates are not enough to bound the formula.
  R widest() const { return formula_.trend == Trend::periodic ? kRightAngle / 2 : kInfinity; }

  /// Whether a remainder's quotient stays between the same two whole numbers, so that it is monotonic.
  bool within_one_tooth() const {
    const Ball<R> quotient = math_.div({values_[0], radii_[0]}, {values_[1], radii_[1]});
    return !quotient.is_unconstrained() && std::floor(quotient.upper()) < quotient.lower();
  }

  /// The point other than zero at which the formula may change direction as one argument varies.
  R turn(size_t slot) const {
    if (formula_.trend == Trend::periodic) return std::nearbyint(values_[slot] / kRightAngle) * kRightAngle;
    if (formula_.trend != Trend::truth) return static_cast<R>(formula_.turn);
    // If the ranges of the two arguments overlap, both may have this value.
    return std::max(values_[0] - radii_[0], values_[1] - radii_[1]);
  }

  void visit(Arguments<R> point, size_t slot) {
    while (slot < kMaxArity && radii_[slot] == 0) ++slot;
    if (slot == kMaxArity) {
      include(formula_.floats(math_, point));
      return;
    }
    const auto visit_at = [&](R value) {
      point[slot] = value;
      visit(point, slot + 1);
    };
    const Ball<R> argument{values_[slot], radii_[slot]};
    visit_at(argument.lower());
    visit_at(argument.upper());
    if (std::abs(argument.value) - argument.radius < math_.tiny()) visit_at(0);
    if (turn(slot) != 0 && std::abs(turn(slot) - argument.value) <= argument.radius) visit_at(turn(slot));
  }

  void include(const Answer<R>& answer) {
    for (const Ball<R>& number : {answer.number, answer.other.value_or(answer.number)}) {
      const R value = centre_.number.value;
      const R distance = same_value(number.value, value) ? 0 : std::abs(number.value - value);
      spread_ = std::isnan(distance) || number.is_unconstrained() ? kInfinity : std::max(spread_, distance);
      error_ = std::max(error_, number.radius);
      least_ = std::min(least_, number.value);
      greatest_ = std::max(greatest_, number.value);
    }
  }

  const Formula& formula_;
  const Arithmetic<R>& math_;
  const Arguments<R>& values_;
  const Arguments<R>& radii_;
  Answer<R> centre_;
  R spread_ = 0;  ///< The largest distance of a true value from the centre's.
  R error_ = 0;   ///< The largest error that the kernel may add to a true value.
  R least_ = kInfinity;
  R greatest_ = -kInfinity;
};

}  // namespace

template <class R>
Answer<R> carry_radii(const Formula& formula, const Arithmetic<R>& math, const Arguments<R>& values,
                      const Arguments<R>& radii) {
  return Carrier<R>(formula, math, values, radii).result();
}

template Answer<double> carry_radii(const Formula&, const Arithmetic<double>&, const Arguments<double>&,
                                    const Arguments<double>&);
template Answer<WideFloat> carry_radii(const Formula&, const Arithmetic<WideFloat>&,
                                       const Arguments<WideFloat>&, const Arguments<WideFloat>&);

}  // namespace opgate::elementwise
