#include "harness/verify/goldens.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "harness/verify/tolerance.hpp"
#include "harness/verify/weakness.hpp"
#include "ops/graph/composite.hpp"
#include "ops/graph/evaluate_graph.hpp"

namespace opgate {
namespace {

/// A carried bound that allows an error of more than this share of an output's largest value is too wide.
constexpr double kWidestCarriedBound = 0.01;

/// The float dtype with the fewest significand bits among the graph's tensors.
DType narrowest_float(const Graph& graph) {
  DType narrowest = DType::f64;
  for (const Value& value : graph.values()) {
    const DType dtype = value.desc.dtype;
    if (is_float(dtype) && float_format(dtype).digits < float_format(narrowest).digits) narrowest = dtype;
  }
  return narrowest;
}

/// As a share of the output's largest value. These are conventions, and not derived; docs/verdicts.md lists
/// them.
double default_tolerance(DType narrowest) {
  switch (narrowest) {
    case DType::f64: return 1e-9;
    case DType::f32: return 1e-3;
    case DType::f16: return 2e-2;
    default: return 4e-2;
  }
}

double largest_magnitude(const Expected& expected) {
  double largest = 0;
  for (int64_t index = 0; is_float(expected.dtype()) && index < expected.numel(); ++index) {
    const double size = std::abs(expected.interval(index).want);
    if (std::isfinite(size) && !expected.is_unconstrained(index)) largest = std::max(largest, size);
  }
  return largest;
}

bool is_too_wide(const Expected& carried, double tolerance) {
  const double widest = std::max(tolerance, kWidestCarriedBound) * largest_magnitude(carried);
  for (int64_t index = 0; index < carried.numel(); ++index) {
    if (carried.is_unconstrained(index)) return true;
    if (is_float(carried.dtype()) && allowed_error(carried.interval(index)) > widest) return true;
  }
  return false;
}

/// Empty if a discontinuous op stops the bound.
std::vector<Expected> carried_bound(const Attempt& attempt) {
  try {
    return expect_through(attempt.graph, attempt.inputs, attempt.precisions());
  } catch (const NoCarriedBound&) {
    return {};
  }
}

}  // namespace

void judge_goldens(const Attempt& attempt, const Case& the_case, ResultBuilder& builder) {
  const Graph& graph = attempt.graph;
  const std::vector<std::optional<Tensor>>& goldens = the_case.goldens;
  const bool one_node = graph.nodes().size() == 1;
  const std::vector<Expected> carried = one_node ? std::vector<Expected>{} : carried_bound(attempt);
  const std::span<const Expected> bound = one_node ? attempt.expected : carried;
  if (!bound.empty()) builder.judge_goldens(graph, goldens, bound, "the derived bound");
  // One op has a sound bound, and the case is marked weak if that is wide. But a case with a fill then gets
  // other fills, which would hide that its golden was never really checked.
  const bool has_fill =
      std::ranges::any_of(the_case.sources, [](const Source& source) { return !source.data; });
  const bool bound_is_enough =
      one_node && !has_composites(graph) && !(has_fill && builder.strength().is_weak());
  if (builder.failed() || bound_is_enough) return;

  const DType narrowest = narrowest_float(one_node ? inline_composites(graph) : graph);
  const double share = default_tolerance(narrowest);
  std::vector<std::optional<Tensor>> unchecked(goldens.size());
  for (size_t output = 0; output < goldens.size(); ++output) {
    if (goldens[output] && (bound.empty() || is_too_wide(bound[output], share)))
      unchecked[output] = goldens[output];
  }
  if (std::ranges::none_of(unchecked, [](const auto& golden) { return golden.has_value(); })) return;

  std::vector<Expected> tolerated;
  for (const Expected& reference : expect_rounded(graph, attempt.inputs, {})) {
    const Tolerance tolerance{.kind = Tolerance::Kind::close, .atol = share * largest_magnitude(reference)};
    tolerated.push_back(within_tolerance(reference, tolerance, tolerated.size()));
  }
  const std::string rule =
      fmt::format("the default tolerance for {}, which is {:g}% of the output's largest value",
                  name(narrowest), 100 * share);
  builder.note(
      fmt::format("the derived bound is too wide here, so the golden was compared with the "
                  "reference under {}; the key \"tolerance\" sets another",
                  rule));
  builder.judge_goldens(graph, unchecked, tolerated, rule);
}

}  // namespace opgate
