#pragma once

#include <span>

#include "harness/gate/decide.hpp"
#include "reports/render/render.hpp"

namespace opgate {

/// Decides whether the run passes, publishes the reports, and returns the exit status. Every command that has
/// results ends with this. The other arguments are those of `publish`.
inline int conclude(Results& results, const ReportPaths& paths, bool every_case = false,
                    std::span<const Results> history = {}, const Json& envelope = {}) {
  decide(results);
  publish(results, paths, every_case, history, envelope);
  return exit_status_for(results.decision);
}

}  // namespace opgate
