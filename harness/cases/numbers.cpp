#include "harness/cases/numbers.hpp"

#include <cmath>

#include "ops/tensor/float_format.hpp"

namespace opgate::cases {

WideFloat lowest_value(DType dtype) {
  if (is_float(dtype)) return -float_format(dtype).max;
  return lowest_integer(dtype);
}

WideFloat highest_value(DType dtype) {
  if (is_float(dtype)) return float_format(dtype).max;
  return highest_integer(dtype);
}

bool holds(DType dtype, WideFloat value) {
  return is_float(dtype) ||
         (value >= lowest_value(dtype) && value <= highest_value(dtype) && value == std::trunc(value));
}

uint64_t encode_value(DType dtype, WideFloat value) {
  if (is_float(dtype)) return encode_float(dtype, round_to(dtype, value));
  const uint64_t bits =
      value < 0 ? static_cast<uint64_t>(static_cast<int64_t>(value)) : static_cast<uint64_t>(value);
  return bits & (~uint64_t{0} >> (64 - 8 * size_of(dtype)));
}

WideFloat element_value(const Tensor& tensor, int64_t index) {
  if (is_float(tensor.dtype())) return tensor.real(index);
  if (tensor.dtype() == DType::u64) return tensor.bits(index);
  return tensor.integer(index);
}

}  // namespace opgate::cases
