#include "ops/indexing/indices.hpp"

#include <algorithm>
#include <utility>

#include "ops/plan/dispatch_builder.hpp"
#include "support/error.hpp"

namespace opgate::indexing {
namespace {

/// An input of rank 0 counts as one element in dim 0.
int64_t size_along(const Call& call, int64_t dim) {
  return call.in(0).rank() == 0 ? 1 : call.in(0).shape[dim];
}

}  // namespace

void Indices::check(const Call& call) const {
  for (const Input& each : inputs) {
    if (size_along(call, each.dim) == 0 && numel(shape) > 0)
      fail("dim {} of {} is empty, so no index is in range", each.dim, to_string(call.in(0).shape));
  }
}

std::optional<Domain> Indices::domain(const Call& call, size_t input) const {
  const auto found = std::ranges::find(inputs, input, &Input::input);
  if (found == inputs.end()) return std::nullopt;
  const auto size = static_cast<double>(std::max<int64_t>(size_along(call, found->dim), 1));
  return Domain{from_end ? -size : 0, size - 1, true};
}

std::vector<int64_t> Indices::offsets(const Call& call, std::span<const Argument> arguments) const {
  const Strides strides = dense_strides(call.in(0).shape);
  std::vector<int64_t> offsets(numel(shape));
  for (const Input& each : inputs) {
    const Tensor& tensor = *arguments[each.input].tensor;
    const int64_t size = size_along(call, each.dim);
    const int64_t least = from_end ? -size : 0;
    Walker place = broadcast_walker(tensor.shape(), shape);
    for (int64_t& offset : offsets) {
      const int64_t index = tensor.integer(place.address());
      if (index < least || index >= size) {
        fail("index {} at {} of input {} is out of range: dim {} of {} takes {} to {}", index,
             to_string(unravel(place.address(), tensor.shape())), each.input, each.dim,
             to_string(call.in(0).shape), least, size - 1);
      }
      if (!strides.empty()) offset += (index < 0 ? index + size : index) * strides[each.dim];
      place.next();
    }
  }
  return offsets;
}

// Each input gets its own dispatch, so that one pipeline serves any number of them.
Plan Indices::plan_offsets(const Call& call, const Strides& strides) const {
  Plan plan{.scratch = {scratch()}};
  for (const Input& each : inputs) {
    const TensorDesc& desc = call.in(each.input);
    plan.dispatches.push_back(DispatchBuilder("index_offsets", "ops/indexing/offsets.comp")
                                  .tensor("indices", Binding::input(each.input), desc, View::of(desc, shape))
                                  .bind("offsets", Binding::scratch(0, Access::read_write), scratch())
                                  .u32(size_along(call, each.dim))
                                  .u32(strides.empty() ? 0 : strides[each.dim])
                                  .u32(plan.dispatches.empty() ? 0 : 1)
                                  .each_element(scratch()));
  }
  return plan;
}

TensorType draw_index_type(Random& random, Shape shape) {
  return {random.pick({DType::i32, DType::i64}), std::move(shape)};
}

}  // namespace opgate::indexing
