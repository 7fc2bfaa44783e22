#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "harness/check/shader_outline.hpp"
#include "harness/worker/session.hpp"
#include "ops/plan/plan.hpp"

namespace opgate::mutate {

/// A case that the unchanged shader passes.
struct TrialCase {
  Json the_case;                ///< As in a Job.
  int64_t steps = 0;            ///< What the unchanged shader took on its main device.
  std::vector<CodeId> shaders;  ///< What the unchanged kernel ran.
  bool on_all_devices = false;
};

/// A case past the interpreter's budget that the unchanged shader passes on the device.
struct UncheckedCase {
  Json the_case;
  double seconds = 0;         ///< The time of the whole case, with compiling and the reference.
  double device_seconds = 0;  ///< The time of one run on the device.
};

/// What became of a mutant.
struct TrialOutcome {
  enum class Kind : uint8_t { caught, survived, same_code, did_not_compile, undecided };

  Kind kind = Kind::undecided;
  std::string by;  ///< The id of the case that caught it.
  std::string how;
  CodeId code = 0;  ///< Equal for mutants that compile to the same code. Zero if it is not known.
};

/// The job that tries one mutant on the cases, in their order, until one fails. `job` gives the kernel and
/// the seed. The cases run on the interpreter, with a limit on steps. Those that have then passed on all the
/// simulated devices also run on the worker's backend, if `on_backend` is set.
/// So do the `unchecked` cases, last. They may not end, so give them only for a backend that runs on the
/// host.
Job trial_job(Job job, const SourceEdit& edit, const std::vector<TrialCase>& cases, bool on_backend,
              const std::vector<UncheckedCase>& unchecked);

/// The action "mutant".
Reply try_mutant(const Job& job, Session& session);

TrialOutcome outcome_of(const Reply& reply);

}  // namespace opgate::mutate
