#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

namespace opgate::vulkan {

/// When a tensor holds a value: from the start of node `first` to the end of node `last`.
struct Life {
  size_t first = 0;
  size_t last = 0;
  bool lasting = false;     ///< Its contents matter between runs, so the planner gives it memory of its own.
  std::optional<int> slot;  ///< The user's choice, which overrules the rest.

  bool operator==(const Life&) const = default;
};

/// Numbers the pieces of memory from zero, and gives each tensor's. Tensors whose lives don't overlap share.
std::vector<size_t> plan_memory(std::span<const Life> lives, std::span<const size_t> bytes);

}  // namespace opgate::vulkan
