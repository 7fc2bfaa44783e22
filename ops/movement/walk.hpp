#pragma once

#include <algorithm>
#include <cstdint>

#include "ops/graph/reference.hpp"
#include "ops/tensor/view.hpp"
#include "support/os/parallel.hpp"

namespace opgate::movement {

/// The view that a reference has of a tensor: addresses are row-major indices.
inline View dense_view(const Shape& shape) { return {shape, dense_strides(shape)}; }

/// The address of the element at a row-major index of a view.
inline int64_t address_of(const View& view, int64_t index) {
  int64_t address = view.offset;
  for (size_t dim = view.sizes.size(); dim-- > 0; index /= view.sizes[dim]) {
    address += index % view.sizes[dim] * view.strides[dim];
  }
  return address;
}

/// Calls `visit(index, address)` for each element of a view, perhaps on several threads.
template <class Visit>
void walk(const View& view, const Visit& visit) {
  const int64_t run = view.sizes.empty() ? 1 : view.sizes.back();
  const int64_t step = view.sizes.empty() ? 0 : view.strides.back();
  parallel_for(numel(view.sizes), 1, [&](int64_t index, int64_t end) {
    while (index < end) {
      const int64_t stop = std::min(end, round_up(index + 1, run));
      for (int64_t address = address_of(view, index); index < stop; ++index, address += step) {
        visit(index, address);
      }
    }
  });
}

/// Expects an output element to equal an input element. The only error allowed is the radius that the input
/// has.
template <class R>
void copy_element(const Input<R>& input, int64_t from, Expected& output, int64_t to) {
  if (is_float(output.dtype())) {
    output.set(to, input[from]);
  } else {
    output.set_integer(to, input.integer(from));
  }
}

}  // namespace opgate::movement
