#include "ops/plan/kernel_table.hpp"

#include <algorithm>
#include <map>
#include <stdexcept>
#include <string>
#include <utility>

#include "ops/graph/registry.hpp"
#include "ops/plan/join_plans.hpp"

namespace opgate {
namespace {

/// By the op's name. It is written only during the first call of `all_ops`, so it needs no lock.
std::map<std::string, std::vector<Kernel>>& kernel_table() {
  static std::map<std::string, std::vector<Kernel>> table;
  return table;
}

}  // namespace

void register_kernels(const Op& op, std::vector<Kernel> kernels) {
  if (op.steps) kernels.push_back(kernel_of_steps());
  if (!kernel_table().emplace(op.name, std::move(kernels)).second)
    throw std::logic_error("kernels are registered twice for the op " + op.name);
}

std::span<const Kernel> builtin_kernels(const Op& op) {
  all_ops();  // Defining the ops fills the table.
  const auto found = kernel_table().find(op.name);
  if (found != kernel_table().end()) return found->second;
  static const Kernel kOfSteps = kernel_of_steps();
  return {&kOfSteps, op.steps ? size_t{1} : 0};
}

const Kernel* find_kernel(const Op& op, std::string_view name) {
  const std::span<const Kernel> kernels = builtin_kernels(op);
  const auto found = std::ranges::find(kernels, name, &Kernel::name);
  return found == kernels.end() ? nullptr : &*found;
}

std::vector<std::string> kernel_names(const Op& op) {
  std::vector<std::string> names;
  for (const Kernel& kernel : builtin_kernels(op)) names.push_back(kernel.name);
  return names;
}

}  // namespace opgate
