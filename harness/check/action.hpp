#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "harness/worker/session.hpp"

namespace opgate {

/// How one case is to be checked on the interpreter.
struct CheckRequest {
  /// Simulated devices; empty for all. The first one that takes the case is its main device.
  std::vector<std::string> devices;
  /// Also try a case that passes on its main device on the other devices.
  bool on_all_devices = false;
  int64_t step_limit = 0;  ///< For one run on one device.
  bool diagnose = true;    ///< Run experiments on a wrong result that no finding or property explains.
};

/// What checking a case cost and reached. It is the data of the reply.
struct CheckUsage {
  int64_t steps = 0;
  bool over_limit = false;  ///< The step limit stopped the case on its main device, so it has no verdict.
  std::vector<uint64_t> branches;  ///< Hashes of the blocks and branches that it reached on its main device.
  std::vector<std::string> tried;  ///< The devices that gave a verdict.
  std::map<std::string, std::string> skipped;  ///< The devices that could not run it, with the reason.
};

/// The job that checks `job`'s case on the interpreter. Any worker can do it, whatever backend it has open.
Job check_job(Job job, const CheckRequest& request);

/// The action "check". Its result is that of the first device on which the case fails, or else of its main
/// device.
Reply check_case(const Job& job, Session& session);

/// All zeros if the worker was lost.
CheckUsage usage_of(const Reply& reply);

}  // namespace opgate
