#pragma once

#include <cstdint>
#include <span>

namespace opgate {

/// The t for which Student's distribution has the probability `risk` outside ±t.
double student_critical_value(double risk, int64_t degrees_of_freedom);

/// The new time divided by the old, with a confidence interval.
struct Ratio {
  double estimate = 1;
  double low = 1;
  double high = 1;
};

/// Yuen's interval for trimmed means, on the logarithms of the times: the lowest and highest 20% are left
/// out, so a few outliers neither move nor widen it. It misses the true ratio with probability `risk`. Each
/// side needs at least two times.
Ratio independent_ratio(std::span<const double> before, std::span<const double> after, double risk);

/// The same interval for times that were measured in pairs. A slowdown that affects both times of a pair
/// cancels out. An unpaired time at the end is ignored.
Ratio paired_ratio(std::span<const double> before, std::span<const double> after, double risk);

}  // namespace opgate
