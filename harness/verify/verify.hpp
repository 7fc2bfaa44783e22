#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "backends/backend.hpp"
#include "harness/cases/case.hpp"
#include "harness/verify/attempt.hpp"
#include "reports/results/results.hpp"

namespace opgate {

struct VerifyOptions {
  uint64_t seed = 0;
  /// Also run every kind of exact fill that suits the op, whatever the case's own fill is.
  bool with_exact_fills = false;
  /// Called for the first run that fails. If it is empty, the failure is not diagnosed.
  Diagnoser diagnose;
  /// Called after every check has passed, with the case's own inputs loaded at its first shapes. The outputs
  /// that it leaves are checked again.
  std::function<void(Executable&)> measure;
  /// A hash of outputs that are known to pass. `verify` sets it when the case passes. If
  /// it is already set, the case is only measured, and the reference runs only if the outputs have another
  /// hash.
  std::optional<uint64_t>* passed_hash = nullptr;
};

/// A passing result with what is known of a case before it runs: its id, op, dtype and layout.
Result describe_case(const Case& the_case);

/// The result of a case whose worker gave only a status and a message.
Result without_verdict(const Case& the_case, const Result& outcome);

/// Runs a case on a backend and judges it: values, guards, gaps and inputs. On the interpreter, a finding
/// that is not allowed fails the case too, and an endless loop is a timeout. Throws only DeviceLost, and
/// OverBudget if the interpreter runs out of steps before the case has failed.
Result verify(const Case& the_case, Backend& backend, const VerifyOptions& options);

}  // namespace opgate
