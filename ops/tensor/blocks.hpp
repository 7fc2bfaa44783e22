#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "ops/tensor/block_scheme.hpp"
#include "ops/tensor/random.hpp"
#include "ops/tensor/tensor.hpp"

namespace opgate {

/// A tensor in the fields of its block format. Element i is exactly
/// `scales[i / group] * codes[i] - minimums[i / group]`.
struct BlockFields {
  int64_t group = 1;
  /// The block stores `codes[i] + code_offset`, so a kernel may sum those and subtract the offset afterwards.
  int code_offset = 0;
  std::vector<int16_t> codes;  ///< For a format with a table, the table's values.
  std::vector<double> scales;
  std::vector<double> minimums;  ///< Empty if the format has none.
};

/// Nothing unless the format has integer codes and opgate knows its layout, and the tensor has its blocks.
std::optional<BlockFields> fields_of(const ElementFormat& format, const Tensor& tensor);

/// The formats with scales that opgate can decode and in which models store weights.
std::vector<const ElementFormat*> weight_formats();

// The fills below are made in a format's own fields. Any code may be drawn for any element.

/// The scales of random blocks.
enum class ScaleSpread : uint8_t {
  even,   ///< Of either sign, with full significands. The largest values are close to `size`.
  wide,   ///< Of every normal magnitude that f16 has, whatever `size` is.
  edges,  ///< Zero, subnormal, the least and the largest. Some blocks have only extreme codes.
};

/// For a format that only a plugin decodes, the blocks are random bytes whose values are finite and at most
/// about `size`. The format must have a decoder.
Tensor random_blocks(const ElementFormat& format, const Shape& shape, Random random, ScaleSpread spread,
                     double size = 1);

/// Blocks whose scales are powers of two, and whose values are multiples of `unit`, which is a power of two.
/// In the terms of BlockFields, `|scale| * (|code| + code_offset) + |minimum|` is at most `limit * unit`. A
/// limit below `least_exact_limit` is raised to that. From 16,384 on, sub-block scales use all their bits. A
/// format that only a plugin decodes gets `random_blocks`.
Tensor exact_blocks(const ElementFormat& format, const Shape& shape, Random random, int64_t limit,
                    double unit = 1);
int64_t least_exact_limit(const ElementFormat& format);

}  // namespace opgate
