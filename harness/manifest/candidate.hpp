#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "harness/cases/catalog.hpp"
#include "harness/worker/session.hpp"

namespace opgate {

namespace manifest {
struct Manifest;
}

/// A kernel that `--kernel` puts under test: a built-in variant, or a user's manifest.
class Candidate {
 public:
  /// Throws Error for a manifest that is not valid, and for a name that no variant has.
  explicit Candidate(std::string argument);

  const std::string& argument() const { return argument_; }
  const std::string& name() const;
  /// Null for a built-in variant.
  const manifest::Manifest* user() const { return manifest_.get(); }

  /// Whether it runs this op on its own.
  bool runs(const Op& op) const;
  /// Whether a case has the kernel's op, or its chain of ops. The case need not be valid.
  bool concerns(const Entry& entry) const;

  struct Fit {
    std::vector<std::string> objections;  ///< Empty if the kernel takes the case, for all that is known yet.
    std::optional<Plan> plan;             ///< A manifest's, as far as it can be told with no device.
  };
  /// For a case that concerns it. Throws Error if the case is not valid, or an expression fails on it.
  Fit fit(const Entry& entry, uint64_t seed) const;
  Fit fit(Case the_case, uint64_t seed) const;

  /// Makes the case run on this kernel. Throws Unsupported if the case does not concern it.
  void apply(LoadedCase& loaded) const;

 private:
  std::string argument_;
  std::shared_ptr<const manifest::Manifest> manifest_;
};

}  // namespace opgate
