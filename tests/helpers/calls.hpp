#pragma once

#include <string_view>
#include <utility>
#include <vector>

#include "ops/graph/registry.hpp"

namespace opgate::testing {

inline Tensor tensor_of(DType dtype, Shape shape, const std::vector<double>& values) {
  Tensor tensor(dtype, std::move(shape));
  tensor.set_reals(0, values);
  return tensor;
}

inline std::vector<double> values_of(const Tensor& tensor) {
  std::vector<double> values(static_cast<size_t>(tensor.numel()));
  tensor.get_reals(0, values);
  return values;
}

/// What the reference of an op expects for these inputs.
inline std::vector<Expected> expect_of(std::string_view op, const Attrs& attrs,
                                       const std::vector<Tensor>& inputs, const Precision& precision = {}) {
  std::vector<std::optional<TensorDesc>> descs;
  std::vector<Argument> arguments;
  for (const Tensor& input : inputs) {
    descs.emplace_back(TensorDesc{input.dtype(), input.shape()});
    arguments.push_back({&input});
  }
  return evaluate(make_call(find_op(op), attrs, std::move(descs)), arguments, precision);
}

}  // namespace opgate::testing
