#include "harness/accuracy/errors.hpp"

#include <algorithm>
#include <cmath>

#include "ops/tensor/float_format.hpp"

namespace opgate {

void Errors::merge(const Errors& other) {
  // A tie goes to the smaller input, so that the result does not depend on the order of merging.
  if (inputs == 0 || other.worst > worst ||
      (other.inputs > 0 && other.worst == worst && other.worst_input < worst_input)) {
    worst = other.worst;
    worst_input = other.worst_input;
    worst_got = other.worst_got;
    worst_wanted = other.worst_wanted;
  }
  inputs += other.inputs;
  outside += other.outside;
  flushed += other.flushed;
  finite += other.finite;
  total += other.total;
}

Json to_json(const Errors& errors) {
  return Json::Object{{"inputs", errors.inputs},
                      {"outside_bound", errors.outside},
                      {"flushed", errors.flushed},
                      {"finite", errors.finite},
                      {"mean_ulp", errors.mean()},
                      {"worst_ulp", errors.worst},
                      {"worst_input", errors.worst_input},
                      {"worst_got", errors.worst_got},
                      {"worst_wanted", errors.worst_wanted}};
}

Errors read_errors(const JsonReader& json) {
  const int64_t finite = json.at("finite").integer();
  return {.inputs = json.at("inputs").integer(),
          .outside = json.at("outside_bound").integer(),
          .flushed = json.at("flushed").integer(),
          .finite = finite,
          .total = json.at("mean_ulp").any_number() * static_cast<double>(finite),
          .worst = json.at("worst_ulp").any_number(),
          .worst_input = json.at("worst_input").any_number(),
          .worst_got = json.at("worst_got").any_number(),
          .worst_wanted = json.at("worst_wanted").any_number()};
}

std::vector<double> magnitude_bands(DType dtype) {
  const FloatFormat& format = float_format(dtype);
  std::vector<double> starts{0, format.min_normal};
  for (const int exponent : {-64, -16, -4, -1, 1, 2, 4, 8, 16, 64}) {
    if (exponent > format.min_exponent && exponent <= format.max_exponent)
      starts.push_back(std::ldexp(1, exponent));
  }
  starts.push_back(HUGE_VAL);
  return starts;
}

double error_in_ulp(DType dtype, double got, double want) {
  if (std::isnan(got) || std::isnan(want)) return std::isnan(got) == std::isnan(want) ? 0 : HUGE_VAL;
  const double max = float_format(dtype).max;
  if (std::abs(got) <= max && std::abs(want) <= max) return std::abs(got - want) / ulp(dtype, want);
  if (std::isinf(got) && got == round_to(dtype, want)) return 0;
  const WideFloat beyond = static_cast<WideFloat>(max) + ulp(dtype, max);
  const auto held = [&](WideFloat value) { return std::clamp(value, -beyond, beyond); };
  return static_cast<double>(std::abs(held(got) - held(want)) / ulp(dtype, std::min(std::abs(want), max)));
}

}  // namespace opgate
