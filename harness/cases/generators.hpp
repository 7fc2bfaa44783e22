#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "harness/cases/fill.hpp"
#include "harness/cases/uses.hpp"
#include "support/os/parallel.hpp"

namespace opgate::cases {

// What the fills give. Only integer and correctly rounded arithmetic is used, so that every machine gets the
// same bits, and an element depends on its index, never on the order of drawing.

/// The input that a fill is for.
struct Target {
  const TensorDesc& desc;
  const Use& use;
  Random random;  ///< Its own stream.
  Random shared;  ///< One that all the operands of its node share.

  /// The dtype that a node of one input converts it to, if that is another dtype of numbers.
  std::optional<DType> converted_to() const;
};

/// Any kind but `exact`, which is drawn for all the operands of a node at once. Specials are left out.
Tensor generate(const Fill& fill, const Target& target);

Tensor generate_wide(const Target& target);
Tensor generate_edges(const Target& target);

void add_specials(const Fill& fill, Random random, Tensor& tensor);

/// The bits of a dtype's limits, zeros, ties and the like, the most telling first. With `converted_to` they
/// include that dtype's limits and ties, and their neighbours.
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

/// A draw as a number in [0, 1).
constexpr double unit_of(uint64_t draw) {
  return static_cast<double>(static_cast<int64_t>(draw >> 11)) * 0x1p-53;
}

}  // namespace opgate::cases
