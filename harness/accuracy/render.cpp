#include "harness/accuracy/render.hpp"

#include <fmt/ranges.h>

#include <cmath>

#include "reports/render/text.hpp"

namespace opgate {
namespace {

std::string band_name(const std::vector<double>& starts, size_t band) {
  if (band == 0) return "0, subnormal";
  if (band + 1 == starts.size()) return "inf, nan";
  const std::string from = fmt::format("2^{}", std::ilogb(starts[band]));
  return band + 2 == starts.size() ? from + " and up"
                                   : fmt::format("{} to 2^{}", from, std::ilogb(starts[band + 1]));
}

}  // namespace

std::string accuracy_text(const AccuracySweep& sweep, const Accuracy& accuracy) {
  const Result& result = accuracy.result;
  const Errors all = accuracy.overall();
  const DType dtype = sweep.dtype;
  std::string text = fmt::format("{} {}: {}{}{}\n", sweep.op->name, name(dtype), to_string(result.status),
                                 result.message.empty() ? "" : ", ", printable(result.message));
  if (all.inputs == 0) return text;
  text += fmt::format("  {} on {}: worst {:.3g} ULP, mean {:.3g}; {} flushed\n", counted(all.inputs, "input"),
                      printable_line(fmt::format("{}", fmt::join(result.kernels, ", "))), all.worst,
                      all.mean(), all.flushed);
  text += fmt::format("  worst at {}: got {}, wanted {}\n", float_text(dtype, all.worst_input),
                      float_text(dtype, all.worst_got), all.worst_wanted);
  text +=
      fmt::format("  {:<16}{:>12}{:>11}{:>11}  {}\n", "|x|", "inputs", "worst ULP", "mean ULP", "worst at");
  const std::vector<double> starts = magnitude_bands(dtype);
  for (size_t band = 0; band < starts.size(); ++band) {
    const Errors& errors = accuracy.bands[band];
    text += fmt::format("  {:<16}{:>12}{:>11.3g}{:>11.3g}  {}\n", band_name(starts, band), errors.inputs,
                        errors.worst, errors.mean(),
                        errors.worst > 0 ? float_text(dtype, errors.worst_input) : "-");
  }
  return text;
}

Json accuracy_json(const AccuracySweep& sweep, const Accuracy& accuracy) {
  const std::vector<double> starts = magnitude_bands(sweep.dtype);
  Json::Array bands;
  for (size_t band = 0; band < starts.size(); ++band) {
    bands.emplace_back(to_json(accuracy.bands[band])).set("from", starts[band]);
  }
  return Json::Object{{"op", sweep.op->name},
                      {"dtype", name(sweep.dtype)},
                      {"status", to_string(accuracy.result.status)},
                      {"message", accuracy.result.message},
                      {"kernels", accuracy.result.kernels},
                      {"overall", to_json(accuracy.overall())},
                      {"by_magnitude", bands}};
}

}  // namespace opgate
