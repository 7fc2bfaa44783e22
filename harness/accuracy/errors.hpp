#pragma once

#include <cstdint>
#include <vector>

#include "ops/tensor/dtype.hpp"
#include "support/json/reader.hpp"

namespace opgate {

/// A unary function's errors over some inputs, in ULP of the true result.
struct Errors {
  int64_t inputs = 0;
  int64_t outside = 0;  ///< Results outside the bound that the kernel promises.
  int64_t flushed =
      0;  ///< Results that pass only because subnormals may be flushed. The ULP figures skip them.
  int64_t finite = 0;  ///< Results with a finite error. `total` is the sum of those errors.
  double total = 0;
  double worst = 0;  ///< Infinite if only one of the result and the true value is NaN.
  double worst_input = 0;
  double worst_got = 0;
  double worst_wanted = 0;

  void merge(const Errors& other);
  double mean() const { return finite > 0 ? total / static_cast<double>(finite) : 0; }
};

Json to_json(const Errors& errors);
Errors read_errors(const JsonReader& json);

/// Where each band of input magnitudes starts. The first holds zero and the subnormals, and the last the
/// infinities and NaN.
std::vector<double> magnitude_bands(DType dtype);

/// How far a result is from the true one. An infinity counts as the next step after the largest float.
double error_in_ulp(DType dtype, double got, double want);

}  // namespace opgate
