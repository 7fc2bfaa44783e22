#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "harness/cases/fill.hpp"
#include "ops/graph/uses.hpp"
#include "support/os/parallel.hpp"

namespace opgate::cases {

// The values that the fills give. Only integer and correctly rounded arithmetic is used, so that every
// machine gets the same bits, and an element depends on its index, never on the order of drawing.

/// The input that a fill is for.
struct Target {
  const TensorDesc& desc;
  const Use& use;
  Random random;  ///< The input's own stream of random numbers.
  Random shared;  ///< A stream that all the operands of its node share.

  /// If the input is the only operand of a node that converts it to another numeric dtype, that dtype.
  std::optional<DType> converted_to() const;
};

/// Generates any kind of fill except `exact`, which is drawn for all the operands of a node at once. It does
/// not add the special values.
Tensor generate(const Fill& fill, const Target& target);

/// The fill of a tensor in a block format, or of one that its op quantises. Nothing for any other tensor, or
/// if the fill is one of plain values.
std::optional<Tensor> generate_for_blocks(const Fill& fill, const Target& target);

Tensor generate_wide(const Target& target);
Tensor generate_edges(const Target& target);

void add_specials(const Fill& fill, Random random, Tensor& tensor);

/// The bits of a dtype's limits, zeros, ties and the like, those most likely to expose a bug first. With
/// `converted_to` they include that dtype's limits and ties, and their neighbours.
std::vector<uint64_t> edge_values(DType dtype, std::optional<DType> converted_to);

/// A tensor whose element `index` has the low bits of `bits_at(index)`.
template <class BitsAt>
Tensor tensor_of_bits(const TensorDesc& desc, const BitsAt& bits_at) {
  Tensor tensor(desc.dtype, desc.shape);
  parallel_for(tensor.numel(), 1, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) tensor.set_bits(index, bits_at(index));
  });
  return tensor;
}

/// Maps 64 random bits to a number in [0, 1).
constexpr double unit_of(uint64_t draw) {
  return static_cast<double>(static_cast<int64_t>(draw >> 11)) * 0x1p-53;
}

}  // namespace opgate::cases
