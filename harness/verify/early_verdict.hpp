#pragma once

#include <functional>

#include "reports/results/results.hpp"

namespace opgate {

/// Told of each failure before it is diagnosed, since an experiment on a faulty kernel may crash or hang the
/// process, and the verdict must outlive that. There is one for the process; it may be empty.
inline std::function<void(const Result&)>& early_verdict_listener() {
  static std::function<void(const Result&)> listener;
  return listener;
}

}  // namespace opgate
