#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "harness/cases/catalog.hpp"
#include "ops/plan/plan.hpp"

namespace opgate {

namespace manifest {
struct Manifest;
}

/// A kernel that `--kernel` puts under test: a built-in variant, a user's manifest, or a Python function.
class Candidate {
 public:
  /// Throws Error for a manifest that is not valid, and for a name that no variant has.
  explicit Candidate(std::string argument);

  const std::string& argument() const { return argument_; }
  const std::string& name() const;
  /// Null for a built-in variant.
  const manifest::Manifest* user() const { return manifest_.get(); }

  /// The ops that it runs.
  const std::vector<const Op*>& ops() const { return ops_; }
  bool runs(const Op& op) const { return std::ranges::count(ops_, &op) > 0; }
  /// Whether a manifest could run some nodes of a model. The case need not be valid.
  bool concerns_nodes_of(const Entry& entry) const;
  /// Whether a case has one of those ops. The case need not be valid.
  bool concerns(const Entry& entry) const;

  struct Fit {
    std::vector<std::string> objections;  ///< Empty if the kernel takes the case, on some device.
    std::optional<Plan> plan;             ///< A manifest's plan, made without a device.
    const Op* op = nullptr;               ///< For a manifest: which of its ops the case has.
    bool has_elements = false;  ///< For a manifest: the first input and the first output are not empty.
  };
  /// For a case that concerns it. Throws Error if the case is not valid, or an expression fails on it.
  Fit fit(const Entry& entry, uint64_t seed) const;
  Fit fit(Case the_case, uint64_t seed) const;

  /// Makes the case run on this kernel. Throws Unsupported if the case does not have the kernel's op.
  void apply(Case& the_case, uint64_t seed) const;

 private:
  std::string argument_;
  std::vector<const Op*> ops_;
  std::shared_ptr<const manifest::Manifest> manifest_;
};

}  // namespace opgate
