#pragma once

#include <string>
#include <vector>

#include "ops/plan/kernel.hpp"
#include "ops/plan/tuning.hpp"

namespace opgate::tuner {

/// A built-in kernel, and values for its parameters.
struct Variant {
  std::string kernels;  ///< A glob of kernel names. If it is empty, the rules choose the kernel.
  TunedValues values;
};

/// Reads "KERNELS a=1,2 b/c=3/4,5/6" as every combination of the values. Throws Error.
std::vector<Variant> parse_variants(const std::string& text);

/// One way to run a case.
struct Trial {
  std::string label;
  Plan plan;
};

/// The plans to try for a call. The first is that of the `reference` kernel, or of the op's last kernel if it
/// has none of that name. A variant is left out if its kernel refuses the call, or if it repeats a plan.
std::vector<Trial> plan_trials(const Call& call, const std::vector<Variant>& variants,
                               const std::vector<std::string>& references, const DeviceTraits& device);

/// A graph of one node, with this plan in place of a kernel's.
Graph with_plan(Graph graph, Plan plan);

}  // namespace opgate::tuner
