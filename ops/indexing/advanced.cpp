// NumPy's "advanced indexing": x[i, :, j] as `index`, and x[i, :, j] = values as `index_put`.
#include <algorithm>
#include <ranges>
#include <utility>

#include "ops/indexing/indexing.hpp"
#include "ops/indexing/updates.hpp"
#include "ops/movement/records.hpp"
#include "ops/movement/walk.hpp"
#include "ops/plan/dispatch_builder.hpp"
#include "ops/plan/kernel_table.hpp"
#include "ops/tensor/draw.hpp"
#include "support/error.hpp"

namespace opgate::indexing {
namespace {

/// The list of indices is the op's last, variadic input. It has an entry for each leading dim.
Indices listed_indices(const Call& call) {
  const size_t first = call.op->inputs.size() - 1;
  if (call.inputs.size() <= first) fail("it needs at least one tensor of indices");
  if (std::ssize(call.inputs) - static_cast<int64_t>(first) > call.in(0).rank())
    fail("{} indices are too many for the input {}", call.inputs.size() - first, to_string(call.in(0).shape));
  Indices indices{.from_end = true};
  for (size_t input = first; input < call.inputs.size(); ++input) {
    if (!call.has(input)) continue;
    indices.inputs.push_back({input, static_cast<int64_t>(input - first)});
    indices.shape = broadcast_shapes(indices.shape, call.in(input).shape);
  }
  return indices;
}

/// The elements that the indices select, as two views in the shape of the selection.
struct Selection {
  View rest;          ///< The indexed tensor, at index 0 of each indexed dim.
  View offsets;       ///< The offsets of `Indices`.
  int64_t first = 0;  ///< Where the dims of the indices are in that shape.
};

/// The dims of the indices replace the indexed dims if those are neighbours. Otherwise they come first.
Selection selection_of(const Indices& indices, View x) {
  const int64_t low = indices.inputs.front().dim;
  const int64_t first = indices.inputs.back().dim - low + 1 == std::ssize(indices.inputs) ? low : 0;
  for (const auto& each : std::views::reverse(indices.inputs)) {
    x.sizes.erase(x.sizes.begin() + each.dim);
    x.strides.erase(x.strides.begin() + each.dim);
  }
  const Strides dense = dense_strides(indices.shape);
  Strides along(x.sizes.size());
  along.insert(along.begin() + first, dense.begin(), dense.end());
  x.sizes.insert(x.sizes.begin() + first, indices.shape.begin(), indices.shape.end());
  x.strides.insert(x.strides.begin() + first, dense.size(), 0);
  return {x, {x.sizes, along}, first};
}

Shape selected_shape(const Call& call) {
  const Indices indices = listed_indices(call);
  check_shape(indices.shape);
  indices.check(call);
  const Shape shape = selection_of(indices, movement::dense_view(call.in(0).shape)).rest.sizes;
  check_shape(shape);
  return shape;
}

template <class R>
void expect_indexed(Evaluation<R>& e) {
  const Indices indices = listed_indices(e.call);
  const std::vector<int64_t> offsets = indices.offsets(e.call, e.arguments);
  const Selection selection = selection_of(indices, movement::dense_view(e.in[0].shape()));
  movement::walk(selection.rest, [&](int64_t index, int64_t address) {
    movement::copy_element(e.in[0], address + offsets[movement::address_of(selection.offsets, index)],
                           e.out[0], index);
  });
}

Plan plan_index(const Request& request) {
  const Call& call = request.call;
  const Indices indices = listed_indices(call);
  const Selection selection = selection_of(indices, View::of(call.in(0)));
  Plan plan = indices.plan_offsets(call, call.in(0).strides());
  // To that shader, the offsets are indices into a dim of stride 1.
  plan.dispatches.push_back(
      DispatchBuilder("index", "ops/movement/gather.comp")
          .tensor("x", Binding::input(0), as_bits(call.in(0)), selection.rest)
          .tensor("indices", Binding::scratch(0, Access::read), indices.scratch(), selection.offsets)
          .tensor("y", Binding::output(), as_bits(call.out()))
          .u32(kMaxElements)
          .u32(1)
          .each_element(call.out()));
  return plan;
}

/// Draws `self` and the list of indices.
Example draw_indexed(Random& random, DType dtype) {
  const Shape shape = draw_shape(random, 1, 4, 1);
  Shape together(random.between(0, 2));
  for (int64_t& size : together) size = draw_size(random, 0, numel(shape) > 300 ? 3 : 9);
  Example example{{}, {TensorType{dtype, shape}}};
  for (int64_t left = random.between(1, std::ssize(shape)); left > 0; --left) {
    example.inputs.emplace_back();
    if (left == 1 || random.chance(0.6))
      example.inputs.back() = draw_index_type(random, draw_broadcastable(random, together));
  }
  return example;
}

Op index_op() {
  Op op = family_op("index", {{"self"}, {"indices", Role::index, true}}, {});
  op.aliases = {"_unsafe_index"};
  op.variadic = true;
  op.infer = [](Call& call) { return std::vector<TensorType>{{call.in(0).dtype, selected_shape(call)}}; };
  op.reference = [](auto& e) { expect_indexed(e); };
  op.domain = [](const Call& call, size_t input) { return listed_indices(call).domain(call, input); };
  op.generate = draw_indexed;
  register_kernels(op, {{.name = "index", .plan = plan_index}});
  return op;
}

Updates::Views put_views(const Call& call, View target, const View& values) {
  const Indices indices = listed_indices(call);
  const Selection selection = selection_of(indices, std::move(target));
  const Shape& sizes = selection.rest.sizes;
  Updates::Views views{selection.rest,
                       selection.offsets,
                       {sizes, broadcast_strides(values.sizes, values.strides, sizes), values.offset}};
  views.step_along(selection.first, std::ssize(indices.shape));
  return views;
}

Updates put_updates(const Call& call) {
  return {.indices = listed_indices(call),
          .source = 1,
          .combine = call.attrs.boolean("accumulate") ? Combine::sum : Combine::replace,
          .views = put_views};
}

Op index_put_op(const Op& index) {
  Op op = family_op("index_put", {{"self"}, {"values"}, {"indices", Role::index, true}},
                    {{"accumulate", AttrType::boolean, false}});
  op.aliases = {"_unsafe_index_put"};
  op.variadic = true;
  op.bound =
      "exact; of several values for one element, any may stay. With `accumulate`, as for `scatter_add`";
  op.infer = [](Call& call) {
    movement::check_broadcasts_to("values", call.in(1).shape, selected_shape(call));
    return std::vector<TensorType>{{call.in(0).dtype, call.in(0).shape}};
  };
  op.generate = [index](Random& random, DType dtype) {
    Example example = draw_indexed(random, dtype);
    std::vector<std::optional<TensorDesc>> inputs;
    inputs.reserve(example.inputs.size());
    for (const std::optional<TensorType>& type : example.inputs)
      inputs.push_back(type ? std::optional(TensorDesc{type->dtype, type->shape}) : std::nullopt);
    const Shape values = draw_broadcastable(random, make_call(index, {}, inputs).out().shape);
    example.inputs.insert(example.inputs.begin() + 1, TensorType{dtype, values});
    example.attrs.set("accumulate", random.chance(0.4));
    return example;
  };
  define_updates(op, put_updates);
  return op;
}

}  // namespace

std::vector<Op> advanced_ops() {
  const Op index = index_op();
  return {index, index_put_op(index)};
}

}  // namespace opgate::indexing
