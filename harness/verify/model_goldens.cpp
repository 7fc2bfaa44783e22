#include "harness/verify/model_goldens.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "harness/verify/tolerance.hpp"
#include "ops/graph/evaluate_graph.hpp"

namespace opgate {
namespace {

/// Floats, and the 8-bit codes of quantised values. Other integers are indices or counts, and must be exact.
bool is_approximate(DType dtype) { return is_float(dtype) || dtype == DType::i8 || dtype == DType::u8; }

/// The smaller of the two tensors' largest finite magnitudes, so that a wrong value can't widen its own
/// tolerance.
double common_scale(const Tensor& a, const Tensor& b) {
  const auto largest = [](const Tensor& tensor) {
    double size = 0;
    for (int64_t index = 0; index < tensor.numel(); ++index) {
      if (std::isfinite(tensor.real(index))) size = std::max(size, std::abs(tensor.real(index)));
    }
    return size;
  };
  return std::min(largest(a), largest(b));
}

/// The largest difference in any output that has a golden, as a share of that output's largest value.
double largest_share(const Case& the_case, std::span<const Tensor> first, std::span<const Tensor> second) {
  double share = 0;
  for (size_t output = 0; output < first.size(); ++output) {
    if (!the_case.goldens[output]) continue;
    const double scale = common_scale(first[output], second[output]);
    for (int64_t index = 0; index < first[output].numel(); ++index) {
      const double a = first[output].real(index);
      const double b = second[output].real(index);
      if (a == b || (std::isnan(a) && std::isnan(b))) continue;
      share = std::max(
          share, std::isfinite(a) && std::isfinite(b) && scale > 0 ? std::abs(a - b) / scale : HUGE_VAL);
    }
  }
  return share;
}

std::string as_percent(double share) { return fmt::format("{:.2g}%", 100 * share); }

}  // namespace

void judge_model_goldens(const Attempt& attempt, const Observation& seen, const Case& the_case,
                         ResultBuilder& builder) {
  const double allowed = the_case.golden_tolerance.value();
  std::vector<Tensor> goldens;
  std::vector<Expected> expected;
  for (size_t output = 0; output < seen.outputs.size(); ++output) {
    const Tensor& got = seen.outputs[output];
    const Tensor& golden = goldens.emplace_back(the_case.goldens[output].value_or(got));
    const double error = is_approximate(got.dtype()) ? allowed * common_scale(golden, got) : 0;
    expected.push_back(within_tolerance(golden, {.kind = Tolerance::Kind::close, .atol = error}, output));
  }
  Attempt whole = attempt;
  whole.expected = expected;
  builder.judge_graph_outputs(whole, seen);
  builder.note(
      fmt::format("the outputs differ from the goldens by up to {} of their largest value; "
                  "\"golden_tolerance\" allows {}",
                  as_percent(largest_share(the_case, seen.outputs, goldens)), as_percent(allowed)));
  if (!builder.failed()) return;

  // The device and the reference round differently, so their distance shows how much the graph amplifies
  // that.
  std::vector<Tensor> reference;
  for (const Expected& output : expect_rounded(attempt.graph, attempt.inputs, {}))
    reference.push_back(output.rounded());
  const double noise = largest_share(the_case, seen.outputs, reference);
  constexpr double kNoiseThatMatters = 0.25;
  builder.note(
      fmt::format("the outputs differ from those of opgate's reference by up to {}, so {}", as_percent(noise),
                  noise > kNoiseThatMatters * allowed
                      ? "this graph amplifies rounding errors, and may need a larger tolerance"
                      : "the device is not the cause: the goldens are for other inputs or weights, or "
                        "the export has changed the model's results"));
}

}  // namespace opgate
