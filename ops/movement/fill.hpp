#pragma once

#include <cstdint>

#include "ops/graph/reference.hpp"
#include "ops/plan/plan.hpp"
#include "ops/tensor/random.hpp"

namespace opgate::movement {

// A scalar attribute that an op writes into a tensor.

/// Throws Error if the dtype can't hold the value. As in PyTorch, an integer dtype truncates a float, and an
/// unsigned dtype wraps a negative number.
void check_fill(const AttrValue& fill, DType dtype);

int64_t fill_as_integer(const AttrValue& fill, DType dtype);
uint64_t fill_bits(const AttrValue& fill, DType dtype);

/// The value for a float dtype. An ordinary shader converts it itself, and Vulkan lets that round either way.
template <class R>
Ball<R> fill_as_number(const Arithmetic<R>& math, const AttrValue& fill, DType dtype) {
  return {math.strict() ? round_to(dtype, scalar_real(fill)) : scalar_real(fill)};
}

/// Writes the value to every element of a buffer or an image.
Dispatch fill_dispatch(Binding binding, const TensorDesc& desc, const AttrValue& fill);

AttrValue draw_fill_value(Random& random, DType dtype);

}  // namespace opgate::movement
