// Experiments that detect a loss of precision.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "harness/verify/diagnose/hypotheses.hpp"
#include "harness/verify/weakness.hpp"

namespace opgate::diagnosis {
namespace {

/// The largest relative error of results that count as close.
constexpr double kCloseResults = 0x1p-6;

/// The mean magnitude of the true values. It is the scale for relative errors, because a result near zero may
/// carry an error from much larger terms.
double typical_size(const Expected& wanted) {
  double sum = 0;
  double count = 0;
  for (int64_t index = 0; index < wanted.numel(); ++index) {
    const double size = std::abs(true_value(wanted, index));
    if (!std::isfinite(size) || wanted.is_unconstrained(index)) continue;
    sum += size;
    ++count;
  }
  return count > 0 ? sum / count : 0;
}

/// Whether the errors behave like rounding errors, which become quite different when the inputs change in
/// their low bits. The error of a wrong formula or of a lost term changes only as little as the inputs do.
bool errors_come_from_rounding(const Failure& failure) {
  Random random(0);
  const std::optional<Variation> changed =
      failure.mapped([&](double value) { return value * (1 - random.unit() / 256); });
  const std::optional<std::vector<Expected>> expected = changed ? failure.expect(*changed) : std::nullopt;
  const std::optional<std::vector<Tensor>> outputs = expected ? failure.run(*changed) : std::nullopt;
  if (!outputs) return false;
  const Expected& right = (*expected)[failure.output];
  const auto different = std::ranges::count_if(failure.wrong, [&](int64_t index) {
    const double before = failure.got().real(index) - true_value(failure.wanted(), index);
    const double after = (*outputs)[failure.output].real(index) - true_value(right, index);
    // The promised precision may change the error too, by up to the width of the bound.
    return std::abs(after - before) >
           std::abs(before) / 4 + std::min(allowed_error(right.interval(index)), std::abs(before) / 4);
  });
  return 3 * different >= std::ssize(failure.wrong);
}

double largest_relative_error(const Failure& failure) {
  return failure.relative_error(failure.ordinary ? typical_size(failure.wanted()) : 0);
}

Conclusion rounds_to_f16(const Failure& failure) {
  if (!is_float(failure.got().dtype())) return {};
  // The bounds of f16 are loose enough to admit many wrong formulas, so on ordinary values they are evidence
  // only if the error is small too. Other values may have been chosen to cancel, which makes a relative error
  // large. An error far below f16's rounding error does not come from f16.
  const double error = largest_relative_error(failure);
  if ((failure.ordinary && error > kCloseResults) || error < 0x1p-14 || !errors_come_from_rounding(failure))
    return {};
  const Precision promised = failure.attempt.precisions().front();
  Precision rounded = promised;
  rounded.operands = DType::f16;
  if (size_of(failure.call().data_dtype()) > 2 && failure.explained_by(failure.unchanged(), rounded))
    return conclude(Kind::precision,
                    "the error fits operands or steps that are cut to 11 bits, as in f16 or tf32");
  Precision narrow = promised;
  narrow.accumulate = DType::f16;
  if (!failure.explained_by(failure.unchanged(), narrow)) return {};
  return conclude(Kind::precision, "the error fits an f16 accumulator");
}

/// Moves each 32 elements of a row to nearby values that ggml's 8-bit blocks hold exactly.
void snap_to_bytes(Tensor& tensor) {
  const int64_t length = tensor.shape().back();
  std::vector<double> values;
  for (int64_t first = 0; first < tensor.numel(); first += std::ssize(values)) {
    values.resize(std::min<int64_t>(32, length - first % length));
    tensor.get_reals(first, values);
    double& largest = *std::ranges::max_element(values, {}, [](double value) { return std::abs(value); });
    if (largest == 0 || !std::isfinite(largest)) continue;
    const double scale = std::exp2(std::ceil(std::log2(std::abs(largest) / 127)));
    largest = std::copysign(127 * scale, largest);
    for (double& value : values) value = std::round(value / scale) * scale;
    tensor.set_reals(first, values);
  }
}

void snap_to_halves(Tensor& tensor) {
  for (int64_t index = 0; index < tensor.numel(); ++index)
    tensor.set_real(index, round_to(DType::f16, tensor.real(index)));
}

}  // namespace

Conclusion rounds_activations(const Failure& failure) {
  const Call& call = failure.call();
  if (std::ranges::count(call.op->stages, "dot") == 0) return {};
  if (call.in(0).format().is_block() == call.in(1).format().is_block()) return {};
  const size_t input = call.in(0).format().is_block() ? 1 : 0;
  if (!is_float(call.in(input).dtype)) return {};
  const auto fixed_by = [&](void (*snap)(Tensor&)) {
    Variation variation = failure.unchanged();
    const Tensor before = variation.inputs[input];
    snap(variation.inputs[input]);
    return variation.inputs[input] != before && failure.fixed_by(variation);
  };
  const char* format = fixed_by(snap_to_halves) ? "f16" : fixed_by(snap_to_bytes) ? "q8_1" : nullptr;
  if (format == nullptr) return {};
  return conclude(
      Kind::precision,
      "it is right when {} is exact in {}, so it rounds that operand more than its precision declares",
      failure.input_name(input), format);
}

Conclusion passes_integers_through_floats(const Failure& failure) {
  if (failure.ordinary || is_float(failure.call().data_dtype()) || is_float(failure.got().dtype())) return {};
  // Small enough for their sums to be exact in a float too.
  const auto shortened = [](double value) {
    return std::abs(value) < 0x1p16 ? value : std::fmod(value, 256);
  };
  return failure.relative_error(typical_size(failure.wanted())) <= 0x1p-16 ||
                 failure.fixed_by(failure.mapped(shortened))
             ? conclude(Kind::precision,
                        "it is wrong only for large integers, as if they passed through a float")
             : std::nullopt;
}

Conclusion cancels(const Failure& failure) {
  if (failure.ordinary || !failure.is_data(0) || !is_float(failure.call().in(0).dtype)) return {};
  if (!is_float(failure.got().dtype())) return {};
  Variation centred = failure.unchanged();
  Tensor& values = centred.inputs.front();
  if (values.numel() < 2) return {};
  const double origin = values.real(0);
  for (int64_t index = 0; index < values.numel(); ++index) {
    const double offset = values.real(index) - origin;
    if (!(std::abs(offset) < std::abs(origin) / 2)) return {};
    values.set_real(index, offset);
  }
  return failure.fixed_by(centred) ? conclude(Kind::precision,
                                              "it is right when the inputs are centred on 0, so look for a "
                                              "difference of large sums, as "
                                              "in a one-pass variance")
                                   : std::nullopt;
}

Conclusion rounds_to_f16_on_ordinary_values(const Failure& failure) {
  return failure.ordinary ? rounds_to_f16(failure) : std::nullopt;
}

Conclusion loses_precision(const Failure& failure) {
  if (!is_float(failure.got().dtype())) return {};
  if (Conclusion found = failure.ordinary ? std::nullopt : rounds_to_f16(failure)) return found;
  const double error = largest_relative_error(failure);
  if (error > kCloseResults) return {};
  return conclude(Kind::precision, "the results are close, with a relative error of {:.1e}", error);
}

}  // namespace opgate::diagnosis
