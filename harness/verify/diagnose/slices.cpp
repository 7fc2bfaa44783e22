#include "harness/verify/diagnose/slices.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace opgate::diagnosis {
namespace {

/// The same values in another shape, repeated if the shape is larger.
Tensor repeated(const Tensor& tensor, const Shape& shape) {
  Tensor other(tensor.dtype(), shape);
  for (int64_t index = 0; index < other.numel(); ++index)
    other.set_bits(index, tensor.bits(index % tensor.numel()));
  return other;
}

}  // namespace

std::vector<Axis> axes_of(const Shape& shape) {
  std::vector<Axis> axes;
  if (numel(shape) < 2) return axes;
  const Strides strides = dense_strides(shape);
  for (size_t dim = shape.size(); shape.size() > 1 && dim-- > 0;) {
    const size_t depth = shape.size() - dim;
    if (shape[dim] < 2) continue;
    axes.push_back({shape[dim], strides[dim],
                    depth == 1   ? "columns"
                    : depth == 2 ? "rows"
                                 : fmt::format("along dim {}", dim)});
  }
  if (axes.size() != 1) axes.push_back({numel(shape), 1, "elements"});
  return axes;
}

std::vector<Slice> input_axes(const Failure& failure) {
  const Call& call = failure.call();
  std::vector<Slice> slices;
  for (size_t input = 0; input < call.inputs.size(); ++input) {
    if (!call.has(input) || call.op->input(input).role == Role::index) continue;
    for (const Axis& axis : axes_of(call.in(input).shape)) {
      // Changing a part of a block changes its scale, and so the rest of it.
      if (axis.stride >= call.in(input).format().block_elements)
        slices.push_back({input, axis, 0, axis.size});
    }
  }
  return slices;
}

Variation disturbed(const Failure& failure, const Slice& slice, double sign) {
  Variation variation = failure.unchanged();
  Tensor& tensor = variation.inputs[slice.input];
  const auto disturb = [&](int64_t index) {
    if (is_float(tensor.dtype())) {
      const double size = std::abs(tensor.real(index));
      tensor.set_real(index, sign * (std::isfinite(size) ? 2 * size + 20 : 20));
    } else if (sign > 0) {
      tensor.set_integer(index, static_cast<int64_t>(highest_integer(tensor.dtype())));
    } else {
      tensor.set_integer(index, sign < 0 ? lowest_integer(tensor.dtype()) : 0);
    }
  };
  const int64_t stride = slice.axis.stride;
  for (int64_t outer = 0; outer < tensor.numel(); outer += stride * slice.axis.size) {
    for (int64_t inner = slice.start * stride; inner < slice.end * stride; ++inner) disturb(outer + inner);
  }
  return variation;
}

Variation resized(const Failure& failure, int64_t from, int64_t to) {
  Variation variation = failure.unchanged();
  for (size_t input = 0; input < variation.inputs.size(); ++input) {
    std::optional<TensorDesc>& desc = variation.descs[input];
    if (!desc) continue;
    std::ranges::replace(desc->shape, from, to);
    variation.inputs[input] = repeated(variation.inputs[input], desc->shape);
  }
  for (OutputRequest& request : variation.spec.outputs) request.shape.reset();
  const Attrs attrs = variation.spec.attrs;
  for (const auto& [name, value] : attrs.entries()) {
    if (value == AttrValue{std::vector{from}}) variation.spec.attrs.set(name, std::vector{to});
  }
  return variation;
}

std::set<int64_t> input_sizes(const Failure& failure) {
  std::set<int64_t> sizes;
  for (const std::optional<TensorDesc>& input : failure.call().inputs) {
    if (!input) continue;
    if (input->numel() == 0) return {};
    sizes.insert(input->shape.begin(), input->shape.end());
  }
  return sizes;
}

}  // namespace opgate::diagnosis
