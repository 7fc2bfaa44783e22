#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "backends/backend.hpp"
#include "harness/cases/case.hpp"
#include "reports/results/results.hpp"

namespace opgate {

struct VerifyOptions {
  uint64_t seed = 0;
  /// Also run every exact kind that suits, whatever the case's own fill.
  bool with_exact_fills = false;
  /// Called once all has passed, with the case's own inputs in place at its first shapes. What it leaves in
  /// the outputs is checked again.
  std::function<void(Executable&)> measure;
  /// With `measure`, a hash of outputs that are known to pass, which is set once the case has. If it is set
  /// beforehand the case is only measured, and its outputs need a reference only if they differ.
  std::optional<uint64_t>* passed_hash = nullptr;
  /// What the backend runs in place of the case's graph: one node, with the same inputs and outputs in the
  /// same order, from a fused kernel. It is given the case's graph at each of its shapes.
  std::function<Graph(const Graph&)> fuse;
};

/// A passing result with what is known of a case before it runs: its id, op, dtype and layout.
Result describe_case(const Case& the_case);

/// The result of a case whose worker gave only a status and a message.
Result without_verdict(const Case& the_case, const Result& outcome);

/// Runs a case on a backend and judges it: values, guards, gaps and inputs. The status is pass, fail,
/// unsupported or error. Only DeviceLost is thrown.
Result verify(const Case& the_case, Backend& backend, const VerifyOptions& options);

}  // namespace opgate
