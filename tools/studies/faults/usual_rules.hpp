#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <string_view>

#include "ops/tensor/tensor.hpp"
#include "ops/tensor/wide_float.hpp"

namespace opgate::study {

// The pass rules that other test suites use, each with one tolerance for a whole tensor.

inline bool same_special(double got, double want) {
  return got == want || (std::isnan(got) && std::isnan(want));
}

inline bool all_close(const Tensor& got, const Tensor& want, double atol, double rtol) {
  for (int64_t index = 0; index < got.numel(); ++index) {
    const double a = got.real(index);
    const double b = want.real(index);
    if (!same_special(a, b) && !(std::isfinite(b) && std::abs(a - b) <= atol + rtol * std::abs(b)))
      return false;
  }
  return true;
}

/// 5e-4 where the op does many operations for each result, as a matrix product does, and otherwise 1e-7.
inline bool normalised_mse(const Tensor& got, const Tensor& want, bool contracts) {
  WideFloat error = 0;
  WideFloat size = 0;
  for (int64_t index = 0; index < got.numel(); ++index) {
    const WideFloat a = got.real(index);
    const WideFloat b = want.real(index);
    if (std::isfinite(b)) size += b * b;
    if (!same_special(got.real(index), want.real(index))) error += (a - b) * (a - b);
  }
  return error <= (contracts ? 5e-4 : 1e-7) * size;
}

inline bool assert_close(const Tensor& got, const Tensor& want, bool /*contracts*/) {
  switch (got.dtype()) {
    case DType::f16: return all_close(got, want, 1e-5, 1e-3);
    case DType::bf16: return all_close(got, want, 1e-5, 1.6e-2);
    case DType::f32: return all_close(got, want, 1e-5, 1.3e-6);
    case DType::f64: return all_close(got, want, 1e-7, 1e-7);
    default: return got == want;
  }
}

inline bool one_percent(const Tensor& got, const Tensor& want, bool /*contracts*/) {
  return all_close(got, want, 1e-2, 1e-2);
}

struct Rule {
  std::string_view name;
  bool (*passes)(const Tensor& got, const Tensor& want, bool contracts);
};

inline constexpr std::array<Rule, 3> kUsualRules{{{"normalised MSE", normalised_mse},
                                                  {"`assert_close` defaults", assert_close},
                                                  {"1e-2 (1 + \\|want\\|)", one_percent}}};

}  // namespace opgate::study
