#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "harness/cases/generators.hpp"
#include "harness/cases/numbers.hpp"
#include "ops/tensor/float_format.hpp"

namespace opgate::cases {
namespace {

using Numbers = std::vector<WideFloat>;

/// This many of a dtype's own edge values come before the edge values of the dtype that it is converted to.
constexpr size_t kLeadingEdges = 12;

WideFloat two_to(int exponent) { return std::ldexp(1.0_wide, exponent); }

void add_both_signs(Numbers& numbers, std::initializer_list<WideFloat> sizes) {
  for (const WideFloat size : sizes) numbers.insert(numbers.end(), {size, -size});
}

Numbers float_edges(const FloatFormat& format) {
  constexpr WideFloat kInfinity = std::numeric_limits<WideFloat>::infinity();
  const WideFloat epsilon = format.epsilon;
  const WideFloat tiny = format.min_normal;
  const WideFloat least = tiny * epsilon;
  const WideFloat largest_odd = two_to(format.digits) - 1;
  const WideFloat below_half = 0.5_wide - epsilon / 4;
  Numbers edges{std::numeric_limits<WideFloat>::quiet_NaN()};
  add_both_signs(edges, {kInfinity, 0, 1, format.max, least, 2, 0.5, tiny, 3, 2.5, largest_odd});
  // These bring the count to 31, so that all pairs of them fit in 1,000 elements.
  edges.insert(edges.end(),
               {1.5, tiny - least, 1 + epsilon, 1 - epsilon / 2, below_half, two_to(format.max_exponent),
                two_to((format.max_exponent + 1) / 2), epsilon / 2});
  edges.insert(edges.end(), {-1.5, -below_half, -1 - epsilon, epsilon / 2 - 1, -epsilon / 2});
  // The values where rounding by adding a constant fails, where exp overflows and underflows, and the zeros
  // of sin and cos.
  const double overflow = (format.max_exponent + 1) * std::numbers::ln2;
  const double underflow = (format.digits - format.min_exponent) * std::numbers::ln2;
  add_both_signs(edges,
                 {3.5, largest_odd / 2, two_to(format.digits - 1) + 1, two_to(31), two_to(32), two_to(63),
                  overflow - 0.25, overflow + 0.25, underflow, std::numbers::pi / 2, std::numbers::pi});
  return edges;
}

Numbers integer_edges(DType dtype) {
  const WideFloat lowest = lowest_value(dtype);
  const WideFloat highest = highest_value(dtype);
  const int width = 8 * static_cast<int>(size_of(dtype));
  Numbers edges{
      highest, lowest, 0, 1, -1, 2, -2, highest - 1, lowest + 1, two_to(width - 1), two_to(width - 1) - 1};
  // Shift counts near the bit width, and the first integers that f32 and f64 can't hold.
  edges.insert(edges.end(), {width - 1.0_wide, width + 0.0_wide, width + 1.0_wide, std::floor(highest / 3)});
  add_both_signs(edges, {3, 7, two_to(width / 2), two_to(24) + 1, two_to(53) + 1});
  for (const int bits : {32, 31, 16, 15, 8, 7}) add_both_signs(edges, {two_to(bits), two_to(bits) - 1});
  return edges;
}

/// The values at which a conversion to this dtype rounds a tie, overflows, saturates or wraps.
Numbers conversion_edges(DType result) {
  Numbers edges;
  if (!is_float(result)) {
    const WideFloat highest = highest_value(result);
    add_both_signs(edges, {highest + 1, highest, highest + 2, highest + 0.5_wide, highest + 1.5_wide, 1,
                           2 * (highest + 1)});
    return edges;
  }
  const FloatFormat& format = float_format(result);
  const WideFloat half = format.epsilon / 2;
  const WideFloat least = static_cast<WideFloat>(format.min_normal) * format.epsilon;
  add_both_signs(edges, {format.max + two_to(format.max_exponent) * half, format.max, least / 2,
                         least * 1.5_wide, format.min_normal - least / 2});
  for (const int exponent : {0, format.digits, 30, 62}) {
    add_both_signs(edges, {two_to(exponent) * (1 + half), two_to(exponent) * (1 + 3 * half)});
  }
  return edges;
}

class EdgeList {
 public:
  explicit EdgeList(DType dtype) : dtype_(dtype) {}

  void add(WideFloat value) {
    if (holds(dtype_, value)) add_bits(encode_value(dtype_, value));
  }

  void add_with_neighbours(WideFloat value) {
    if (!is_float(dtype_)) {
      for (const int step : {0, 1, -1}) add(value + step);
    } else if (const double near = round_to(dtype_, value); near != 0 && std::isfinite(near)) {
      for (const int step : {0, 1, -1}) add_bits(encode_float(dtype_, near) + step);
    }
  }

  std::vector<uint64_t> take() { return std::move(bits_); }

 private:
  void add_bits(uint64_t bits) {
    if (std::ranges::find(bits_, bits) == bits_.end()) bits_.push_back(bits);
  }

  DType dtype_;
  std::vector<uint64_t> bits_;
};

}  // namespace

std::vector<uint64_t> edge_values(DType dtype, std::optional<DType> converted_to) {
  const Numbers own = is_float(dtype) ? float_edges(float_format(dtype)) : integer_edges(dtype);
  EdgeList list(dtype);
  for (size_t index = 0; index < kLeadingEdges; ++index) list.add(own[index]);
  for (const WideFloat value : converted_to ? conversion_edges(*converted_to) : Numbers{})
    list.add_with_neighbours(value);
  for (const WideFloat value : own) list.add(value);
  return list.take();
}

}  // namespace opgate::cases
