#include "harness/verify/nonfinite.hpp"

#include <algorithm>
#include <cmath>

#include "harness/verify/judge.hpp"

namespace opgate {
namespace {

/// Whether there are wrong elements, and each of them should be NaN or infinite.
bool only_nonfinite_is_wrong(const Attempt& attempt, const Observation& seen) {
  bool any = false;
  for (size_t output = 0; output < attempt.expected.size(); ++output) {
    const std::vector<int64_t> wrong = judge(attempt.expected[output], seen.outputs, output).wrong;
    if (wrong.empty()) continue;
    const Tensor wanted = attempt.expected[output].rounded();
    if (std::ranges::any_of(wrong, [&](int64_t index) { return std::isfinite(wanted.real(index)); }))
      return false;
    any = true;
  }
  return any;
}

}  // namespace

std::optional<std::string> nonfinite_note(const Attempt& attempt, const Observation& seen,
                                          const std::optional<Diagnosis>& diagnosis) {
  NonfinitePromise promise = NonfinitePromise::promised;
  for (const NodeInfo& node : attempt.runner.executable().nodes())
    promise = std::max(promise, node.nonfinite);
  if (promise == NonfinitePromise::promised) return std::nullopt;
  const bool unexplained = !diagnosis || diagnosis->kind == DiagnosisKind::range;
  if (unexplained ? !only_nonfinite_is_wrong(attempt, seen) : diagnosis->kind != DiagnosisKind::nan)
    return std::nullopt;
  return std::string("this failure depends on NaN or infinity, which Vulkan does not promise here: ") +
         (promise == NonfinitePromise::not_offered ? "the device lacks SignedZeroInfNanPreserve"
                                                   : "the shader does not ask for SignedZeroInfNanPreserve");
}

}  // namespace opgate
