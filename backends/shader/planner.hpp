#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

namespace opgate::shader {

/// When a tensor holds a value: from the start of node `first` to the end of node `last`.
struct Lifetime {
  size_t first = 0;
  size_t last = 0;
  bool persistent = false;  ///< Its contents matter between runs, so the planner gives it memory of its own.
  std::optional<int> slot;  ///< The piece of memory that the user chose. It overrides the other members.

  bool operator==(const Lifetime&) const = default;
};

/// Returns each tensor's piece of memory, numbered from zero. Tensors whose lifetimes don't overlap may share
/// a piece.
std::vector<size_t> plan_memory(std::span<const Lifetime> lifetimes, std::span<const size_t> bytes);

}  // namespace opgate::shader
