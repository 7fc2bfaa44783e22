#include <algorithm>

#include "ops/movement/copy_kernels.hpp"
#include "ops/movement/records.hpp"
#include "ops/movement/walk.hpp"
#include "ops/plan/kernel_table.hpp"
#include "ops/tensor/draw.hpp"
#include "support/error.hpp"

namespace opgate::movement {
namespace {

/// PyTorch ignores an input of shape [0], whatever the rank of the other inputs is.
bool is_legacy_empty(const Shape& shape) { return shape.size() == 1 && shape[0] == 0; }

std::vector<TensorType> infer_cat(Call& call) {
  Shape joined{0};
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    if (call.in(i).rank() == 0) fail("input {} has rank 0, so there is no dim to join along", i);
    if (is_legacy_empty(joined)) joined = call.in(i).shape;
  }
  if (is_legacy_empty(joined)) call.attrs.set("dim", int64_t{0});
  const int64_t dim = resolve_dim(call, "dim", std::ssize(joined));
  const Shape first = joined;
  joined[dim] = 0;
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    const Shape& shape = call.in(i).shape;
    if (is_legacy_empty(shape)) continue;
    Shape fitting = first;
    if (shape.size() == first.size()) fitting[dim] = shape[dim];
    if (shape != fitting) {
      fail("input {} is {}, but may differ from {} only in dim {}", i, to_string(shape), to_string(first),
           dim);
    }
    joined[dim] += shape[dim];
  }
  return {{call.data_dtype(), joined}};
}

/// For each input, the part of the output that it fills.
std::vector<View> cat_parts(const Call& call, View rest) {
  const int64_t dim = call.attrs.integer("dim");
  std::vector<View> parts;
  for (const std::optional<TensorDesc>& x : call.inputs) {
    rest.sizes[dim] = is_legacy_empty(x->shape) ? 0 : x->shape[dim];
    parts.push_back(rest);
    rest.offset += rest.sizes[dim] * rest.strides[dim];
  }
  return parts;
}

template <class R>
void expect_cat(Evaluation<R>& e) {
  const std::vector<View> parts = cat_parts(e.call, dense_view(e.out[0].shape()));
  for (size_t i = 0; i < parts.size(); ++i) {
    walk(parts[i], [&](int64_t index, int64_t address) { copy_element(e.in[i], index, e.out[0], address); });
  }
}

// Each input gets its own dispatch, so that the device's limit on bindings does not limit the number of
// inputs.
Plan plan_cat(const Request& request) {
  const Call& call = request.call;
  const std::vector<View> parts = cat_parts(call, View::of(call.out()));
  Plan plan;
  for (size_t i = 0; i < parts.size(); ++i) {
    plan.dispatches.push_back(
        copy_view("cat", Viewed::input(call, i), {Binding::output(), call.out(), parts[i]}));
  }
  return plan;
}

Example draw_cat(Random& random, DType dtype) {
  Shape shape = draw_shape(random, 1);
  const int64_t dim = draw_dim(random, shape.size());
  int64_t& size = shape[normalize_dim(dim, std::ssize(shape))];
  const int64_t most = size + 2;
  Example example{{{"dim", dim}}};
  for (auto count = random.pick({1, 2, 2, 2, 3, 4, 9}); count > 0; --count) {
    size = draw_size(random, 0, most);
    example.inputs.emplace_back(TensorType{dtype, random.chance(0.05) ? Shape{0} : shape});
  }
  return example;
}

}  // namespace

Op cat_op() {
  Op op = movement_op("cat", {"concat", "concatenate"}, {{"dim", AttrType::integer, int64_t{0}}});
  op.inputs = {{"tensors"}};
  op.variadic = true;
  op.infer = infer_cat;
  op.reference = [](auto& e) { expect_cat(e); };
  op.generate = draw_cat;
  register_kernels(op, {{.name = "cat", .plan = plan_cat}});
  return op;
}

}  // namespace opgate::movement
