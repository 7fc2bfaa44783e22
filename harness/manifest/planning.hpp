#pragma once

#include <memory>
#include <string>
#include <vector>

#include "harness/manifest/scope.hpp"

namespace opgate::manifest {

/// Whether the call has this output and this input, and they can share their memory.
bool can_alias(const Scope& scope, size_t output, size_t input);

/// Why the kernel does not take the call: each term of `when` that is false, and each implicit rule that the
/// call breaks. Empty if the kernel takes the call, or if that depends on a device and the scope has none.
/// Throws Error.
std::vector<std::string> objections(const Manifest& manifest, Scope& scope);

/// The kernel's work for a call that it takes. Throws Error, or DeviceNeeded.
Plan make_plan(const Manifest& manifest, Scope& scope);

/// Turns the manifest into a kernel that a backend can run, with one case's scalar values.
std::shared_ptr<const Kernel> make_kernel(const std::shared_ptr<const Manifest>& manifest,
                                          const Scalars& scalars);

}  // namespace opgate::manifest
