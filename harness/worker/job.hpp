#pragma once

#include <cstdint>
#include <string>

#include "reports/results/results.hpp"
#include "support/json/json.hpp"

namespace opgate {

/// A case and what to do with it, as sent to a worker.
struct Job {
  std::string action = "verify";  ///< A row of the table in harness/cli/actions.cpp.
  Json the_case;                  ///< As `Session::load` takes it.
  std::string kernel;             ///< The value of `--kernel` for this case; empty for the built-in kernels.
  uint64_t seed = 0;
  Json arguments;  ///< Specific to the action.
};

struct Reply {
  /// When the worker was lost or the action threw, this has only a status and a message.
  Result result;
  Json data;  ///< Specific to the action. It is null if the worker was lost or the action threw.
};

}  // namespace opgate
