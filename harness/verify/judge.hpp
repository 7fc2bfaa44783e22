#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "harness/cases/case.hpp"
#include "ops/numerics/expected.hpp"
#include "reports/results/results.hpp"

namespace opgate {

/// How one output compares with what is expected of it.
struct Judgement {
  int64_t unconstrained = 0;
  std::vector<int64_t> wrong;  ///< Row-major indices of the wrong elements, in order.
  double budget_used = 0;      ///< The largest ratio of an element's error to its allowed error.
};

/// Judges output number `output`. It takes all the outputs, because the check for ties reads them all.
Judgement judge(const Expected& expected, std::span<const Tensor> got, size_t output);

/// Whether every element of every output passes.
bool all_pass(std::span<const Expected> expected, std::span<const Tensor> got);

/// The few wrong elements of an output that have the largest errors, the largest first.
std::vector<Mismatch> worst_mismatches(const std::string& tensor, const Expected& expected, const Tensor& got,
                                       const Judgement& judgement);

/// The elements at which two results differ in their bits. Any NaN equals any other.
std::vector<int64_t> differing_elements(const Tensor& a, const Tensor& b);

}  // namespace opgate
