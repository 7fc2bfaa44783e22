// docs/bounds/quantised.md derives these bounds.
#include "ops/matmul/operands.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>
#include <utility>

#include "ops/numerics/narrowing.hpp"
#include "ops/tensor/blocks.hpp"

namespace opgate::matmul {
namespace {

/// A sum of up to 2^24 such numbers, each times a code of 8 bits, stays finite in f32.
constexpr double kLargestBesideCodes = 0x1p95;

template <class R>
int quantum_of(R value) {
  return value == 0 || !std::isfinite(value) ? INT_MAX : lowest_bit(value);
}

/// How much a number may change when it is rounded to a float format.
template <class R>
R conversion_error(R value, const FloatFormat& format) {
  const R size = std::abs(value);
  if (size < format.min_normal) return size;
  if (size > format.max) return std::numeric_limits<R>::infinity();
  return std::ilogb(size) - lowest_bit(value) < format.digits ? 0 : format.epsilon * size;
}

/// The error of `scale * code - minimum` when each step rounds to a format.
template <class R>
R stepwise_error(R scale, R code, R minimum, const FloatFormat& format) {
  const R scale_error = conversion_error(scale, format);
  if (std::isinf(scale_error)) return scale_error;
  const auto rounded = [&](R value, R error) {
    if (error == 0) return conversion_error(value, format);
    const R size = std::abs(value) + error;
    if (size > format.max) return std::numeric_limits<R>::infinity();
    const bool may_flush = std::abs(value) - error < format.min_normal;
    return std::max(error + format.epsilon * size, may_flush ? std::abs(value) : 0);
  };
  const R product_error = rounded(scale * code, scale_error * std::abs(code));
  if (minimum == 0) return product_error;
  return rounded(scale * code - minimum, product_error + conversion_error(minimum, format));
}

/// For each block of 32 activations, the error of the f16 sum that q8_1 stores, relative to the sum of their
/// magnitudes. It is zero only for a block whose sum is exact. Empty unless the input may be rounded to q8_1.
template <class R>
std::vector<R> errors_of_stored_sums(const Input<R>& input) {
  if (std::ranges::count(input.roundings(), Narrowing::q8_1) == 0 || input.values().empty()) return {};
  const FloatFormat& half = float_format(DType::f16);
  const int64_t length = input.shape().back();
  const int64_t block = block_length(Narrowing::q8_1);
  std::vector<R> errors(input.values().size());
  for (int64_t row = 0; row < std::ssize(errors); row += length) {
    for (int64_t first = row; first < row + length; first += block) {
      const int64_t end = std::min(first + block, row + length);
      Ball<R> sum;
      R size = 0;
      for (int64_t index = first; index < end; ++index) {
        sum = {sum.value + input[index].value, sum.radius + input[index].radius};
        size += input[index].magnitude();
      }
      if (size == 0 || !std::isfinite(size)) continue;
      const R error = narrowed_radius(sum, DType::f16) - sum.radius + (sum.radius == 0 ? 0 : half.min_normal);
      std::fill(errors.begin() + first, errors.begin() + end, error / size);
    }
  }
  return errors;
}

/// `other` is the format of the other factor.
template <class R>
PartsReader<R> read_plain(const Input<R>& input, const ElementFormat& other) {
  const BlockScheme* scheme = other.scheme;
  const bool uses_sums = scheme == nullptr || scheme->minimum || scheme->codes.offset != 0;
  std::vector<R> sum_errors = uses_sums ? errors_of_stored_sums(input) : std::vector<R>{};
  return [&input, sum_errors = std::move(sum_errors)](int64_t index) {
    Ball<R> number = input[index];
    if (!sum_errors.empty() && sum_errors[index] != 0) {
      const R error = sum_errors[index];
      number.radius = std::isinf(error) ? error : number.radius + error * number.magnitude();
    }
    return plain_parts(number);
  };
}

/// The parts of a format that only a plugin decodes are unknown. ggml's codebook formats have up to three
/// factors.
template <class R>
PartsReader<R> read_foreign(const Input<R>& input) {
  R epsilon = 0;
  for (const Narrowing to : input.roundings()) {
    if (const std::optional<DType> dtype = float_dtype(to))
      epsilon = std::max<R>(epsilon, float_format(*dtype).epsilon);
  }
  return [&input, epsilon](int64_t index) {
    const Ball<R> number = input[index];
    return plain_parts<R>({number.value, number.radius + 3 * epsilon * std::abs(number.value)});
  };
}

template <class R>
PartsReader<R> read_parts(const Evaluation<R>& e, size_t index, size_t other) {
  const Input<R>& input = e.in[index];
  const ElementFormat& format = e.call.in(index).format();
  if (format.is_foreign()) return read_foreign(input);
  std::optional<BlockFields> found = fields_of(format, input.tensor());
  if (!found) return read_plain(input, e.call.in(other).format());
  return [&input, fields = std::move(*found)](int64_t at) {
    const int code = fields.codes[at];
    const int64_t group = at / fields.group;
    return quantised_parts<R>(input[at], fields.scales[group], code,
                              std::abs(code + fields.code_offset) + fields.code_offset,
                              fields.minimums.empty() ? 0 : fields.minimums[group], input.roundings());
  };
}

}  // namespace

template <class R>
Parts<R> plain_parts(Ball<R> number) {
  if (number.magnitude() > kLargestBesideCodes) number = Ball<R>::unconstrained(number.value);
  return {number, std::abs(number.value), quantum_of(number.value)};
}

template <class R>
Parts<R> quantised_parts(Ball<R> value, R scale, R code, R codes, R minimum,
                         std::span<const Narrowing> roundings) {
  const R size = std::abs(scale) * codes + std::abs(minimum);
  if (!std::isfinite(size)) {
    const bool is_nan = (std::isnan(scale) || std::isnan(minimum)) && !value.is_unconstrained();
    return {is_nan ? Ball<R>{NAN} : Ball<R>::unconstrained(), size};
  }
  for (const Narrowing to : roundings) {
    if (const std::optional<DType> dtype = float_dtype(to))
      value.radius = std::max(value.radius, stepwise_error(scale, code, minimum, float_format(*dtype)));
  }
  return {value, size, std::min(quantum_of(scale), quantum_of(minimum))};
}

template <class R>
Operands<R> operands_of(const Evaluation<R>& e, size_t a, size_t b) {
  const auto is_quantised = [&](size_t input) {
    const ElementFormat& format = e.call.in(input).format();
    return format.is_foreign() || (format.scheme != nullptr && !format.scheme->is_float());
  };
  if (!is_quantised(a) && !is_quantised(b)) return {a, b};
  return {a, b, std::nullopt, read_parts(e, a, b), read_parts(e, b, a)};
}

template Parts<double> plain_parts(Ball<double>);
template Parts<WideFloat> plain_parts(Ball<WideFloat>);
template Parts<double> quantised_parts(Ball<double>, double, double, double, double,
                                       std::span<const Narrowing>);
template Parts<WideFloat> quantised_parts(Ball<WideFloat>, WideFloat, WideFloat, WideFloat, WideFloat,
                                          std::span<const Narrowing>);
template Operands<double> operands_of(const Evaluation<double>&, size_t, size_t);
template Operands<WideFloat> operands_of(const Evaluation<WideFloat>&, size_t, size_t);

}  // namespace opgate::matmul
