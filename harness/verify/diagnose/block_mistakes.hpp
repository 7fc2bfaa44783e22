#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ops/tensor/block_scheme.hpp"
#include "ops/tensor/tensor.hpp"

namespace opgate::diagnosis {

/// A wrong idea of how a format is laid out.
struct BlockMistake {
  std::string text;
  BlockScheme scheme;                  ///< The layout as the kernel understands it.
  std::function<void(Block&)> change;  ///< What the kernel then does to the fields. It may be empty.

  /// The values that a tensor's blocks have under this mistake. The result has no blocks.
  Tensor decoded(const Tensor& tensor) const;
};

/// The common mistakes that are possible for a format.
std::vector<BlockMistake> mistakes_of(const BlockScheme& scheme);

/// Describes some positions of a block, which has an entry for each: "elements 16 to 31 of each block". Empty
/// if all or none are set, or if they form no simple pattern.
std::string describe_positions(const std::vector<bool>& positions);

}  // namespace opgate::diagnosis
