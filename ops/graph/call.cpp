#include "ops/graph/call.hpp"

#include <stdexcept>

#include "ops/graph/op.hpp"

namespace opgate {

const TensorDesc& Call::in(size_t input) const {
  const std::optional<TensorDesc>& desc = inputs.at(input);
  if (!desc) throw std::logic_error("an absent input was read");
  return *desc;
}

DType Call::data_dtype() const {
  if (op->inputs.empty() && !outputs.empty()) return out().dtype;
  std::optional<DType> shared;
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (!has(index) || op->input(index).role != Role::data) continue;
    const DType dtype = in(index).dtype;
    shared = shared && is_float(dtype) ? wider_float(*shared, dtype) : dtype;
  }
  return shared.value_or(DType::f32);
}

}  // namespace opgate
