#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "harness/check/shader_outline.hpp"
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
  /// Run a case that has passed on all the simulated devices on the worker's own backend too.
  bool then_on_backend = false;
  bool explain = true;  ///< Try a failure with the other subgroup sizes. Jobs always do.
  /// If set, the reply has the outlines of the shaders that ran, except these.
  std::optional<std::vector<CodeId>> known_shaders;
};

/// What checking a case cost and reached. It is the data of the reply.
struct CheckUsage {
  int64_t steps = 0;
  int64_t main_steps = 0;  ///< On its main device.
  bool on_all_devices = false;
  bool over_limit_elsewhere = false;  ///< The step limit stopped it on another device.
  bool over_limit = false;      ///< The step limit stopped the case on its main device, so it has no verdict.
  std::vector<CodeId> reached;  ///< Blocks and branches, on any device.
  std::vector<CodeId> shaders;
  std::vector<ShaderOutline> outlines;
  std::vector<std::string> tried;              ///< The devices that gave a verdict.
  std::map<std::string, std::string> skipped;  ///< The devices that could not run it, with the reason.
};

/// The job that checks `job`'s case on the interpreter. Any worker can do it, whatever backend it has open.
Job check_job(Job job, const CheckRequest& request);

struct CheckedCase {
  Result result;  ///< Of the first device on which the case fails, or else of its main device.
  CheckUsage usage;
};

/// Checks a case on the simulated devices. It ignores `then_on_backend`.
CheckedCase check_on_interpreter(const LoadedCase& loaded, const CheckRequest& request);

/// The action "check".
Reply check_case(const Job& job, Session& session);

/// All zeros if the worker was lost.
CheckUsage usage_of(const Reply& reply);

}  // namespace opgate
