#include "ops/elementwise/division.hpp"

#include <cmath>

#include "ops/elementwise/errors.hpp"

namespace opgate::elementwise {
namespace {

enum class Toward : uint8_t { floor, zero };

template <class T>
struct Division {
  T whole;
  T rest;
};

/// Converts the result of a truncating division to the requested rounding.
template <class T>
Division<T> rounded_toward(Toward toward, Division<T> truncated, T divisor) {
  const bool down = toward == Toward::floor && truncated.rest != 0 && (truncated.rest < 0) != (divisor < 0);
  return down ? Division<T>{truncated.whole - 1, truncated.rest + divisor} : truncated;
}

template <class R>
Division<R> divide_floats(Toward toward, R a, R b) {
  const R rest = std::fmod(a, b);
  if (b == 0) return {a / b, rest};
  return rounded_toward<R>(toward, {std::nearbyint((a - rest) / b), rest}, b);
}

/// The result is undefined for a zero divisor. Under `vulkan` math it is also undefined if the quotient
/// overflows the shader's integer type.
std::optional<Division<WideInteger>> divide_integers(Toward toward, const Integers& n) {
  const bool overflows = size_of(n.dtype) >= 4 && n.y == -1 && n.x == lowest_integer(n.dtype);
  if (n.y == 0 || (overflows && !n.strict)) return std::nullopt;
  return rounded_toward<WideInteger>(toward, {n.x / n.y, n.x % n.y}, n.y);
}

template <Toward toward, WideInteger Division<WideInteger>::* part>
std::optional<WideInteger> integer_part(const Integers& n) {
  const std::optional<Division<WideInteger>> division = divide_integers(toward, n);
  return division ? std::optional((*division).*part) : std::nullopt;
}

/// The integer quotients that a kernel may get from a rounded a / b. `whole` is the true one. There are at
/// most two while the error of a / b is small.
template <class R>
Answer<R> whole_quotients(const Arithmetic<R>& math, Toward toward, R a, R b, R whole) {
  const auto to_whole = [&](R x) { return toward == Toward::floor ? std::floor(x) : std::trunc(x); };
  const Ball<R> ratio = quotient(math, a, b);
  if (ratio.radius >= R{0.5}) return Ball<R>{whole, ratio.radius + 1};
  const R lowest = to_whole(std::signbit(ratio.value) ? ratio.lower() : std::max(ratio.lower(), R{0}));
  const R other = lowest != whole ? lowest : to_whole(ratio.upper());
  if (other == whole || std::isnan(other)) return whole;
  return {Ball<R>{whole}, Ball<R>{other}};
}

constexpr auto kFloorDivide = []<class R>(const Arithmetic<R>& math, R a, R b) -> Answer<R> {
  const R whole = divide_floats(Toward::floor, a, b).whole;
  if (!math.strict()) return whole_quotients(math, Toward::floor, a, b, whole);
  return std::abs(whole) * math.epsilon() <= R{0.25} ? Ball<R>{whole} : within(math, whole, 3, 1);
};

constexpr auto kTruncDivide = []<class R>(const Arithmetic<R>& math, R a, R b) -> Answer<R> {
  const R ratio = a / b;
  const bool exact = math.strict() && round_to(math.working(), ratio) == ratio && std::fmod(a, b) == 0;
  return exact ? ratio : whole_quotients(math, Toward::zero, a, b, std::trunc(ratio));
};

/// Under `vulkan` math the remainder is a - b * n, for each n of `whole_quotients`. The precision table
/// promises nothing for an infinite divisor.
template <class R>
Answer<R> remainder_of(const Arithmetic<R>& math, Toward toward, R a, R b) {
  const Division<R> division = divide_floats(toward, a, b);
  if (math.strict() || std::isnan(division.rest)) {
    const bool exact = toward == Toward::zero && std::abs(division.rest) >= math.tiny();
    return exact ? Ball<R>{division.rest} : within(math, division.rest, 1);
  }
  if (std::isinf(b)) return Ball<R>::unconstrained(division.rest);
  const Answer<R> wholes = whole_quotients(math, toward, a, b, division.whole);
  const Division<R> truncated = divide_floats(Toward::zero, a, b);
  const auto left_by = [&](Ball<R> whole) {
    const R rest =
        whole.value == division.whole ? division.rest : truncated.rest + (truncated.whole - whole.value) * b;
    const Ball<R> product = math.operand(math.mul({b}, whole));
    return within(math, rest, 1, product.radius);
  };
  return {left_by(wholes.number), wholes.other ? std::optional(left_by(*wholes.other)) : std::nullopt};
}

}  // namespace

Formula floor_division() {
  return {kFloorDivide, integer_part<Toward::floor, &Division<WideInteger>::whole>, Trend::steps, 0,
          "floor_divide"};
}

Formula floor_remainder() {
  return {[](auto& math, auto a, auto b) { return remainder_of(math, Toward::floor, a, b); },
          integer_part<Toward::floor, &Division<WideInteger>::rest>, Trend::sawtooth};
}

Formula truncating_division() {
  return {kTruncDivide, integer_part<Toward::zero, &Division<WideInteger>::whole>, Trend::steps, 0,
          "trunc_divide"};
}

Formula truncating_remainder() {
  return {[](auto& math, auto a, auto b) { return remainder_of(math, Toward::zero, a, b); },
          integer_part<Toward::zero, &Division<WideInteger>::rest>, Trend::sawtooth};
}

}  // namespace opgate::elementwise
