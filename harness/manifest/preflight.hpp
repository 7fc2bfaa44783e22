#pragma once

#include <set>
#include <string>
#include <vector>

#include "harness/manifest/manifest.hpp"

namespace opgate::manifest {

/// Checks a manifest against its shaders before anything runs, without a driver. Checks that depend on a
/// case's tensors or on the device are left to the backend, which checks every dispatch again.
class Preflight {
 public:
  /// Compiles the plan's passes that no earlier plan had, and returns warnings. Throws Error.
  std::vector<std::string> check(const Manifest& manifest, const Plan& plan);

  /// Whether some plan had this pass.
  bool has_checked(const Pass& pass) const { return checked_.contains(pass.name); }

 private:
  std::set<std::string> checked_;
};

}  // namespace opgate::manifest
