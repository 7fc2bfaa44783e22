// The ops that replace all or a part of their first input by their second input.
#include <utility>

#include "ops/movement/copy_kernels.hpp"
#include "ops/movement/records.hpp"
#include "ops/movement/walk.hpp"
#include "ops/plan/kernel_table.hpp"
#include "ops/tensor/draw.hpp"
#include "support/error.hpp"

namespace opgate::movement {
namespace {

template <class R>
void expect_overwritten(Evaluation<R>& e, const View& part) {
  Expected& y = e.out[0];
  const Shape& src = e.in[1].shape();
  const View from{part.sizes, broadcast_strides(src, dense_strides(src), part.sizes)};
  walk(dense_view(y.shape()), [&](int64_t index, int64_t) { copy_element(e.in[0], index, y, index); });
  walk(part,
       [&](int64_t index, int64_t address) { copy_element(e.in[1], address_of(from, index), y, address); });
}

Plan plan_overwrite(const Call& call, const View& part) {
  Dispatch keep = copy_view("keep_input", Viewed::input(call, 0), Viewed::output(call));
  if (numel(part.sizes) == call.out().numel()) keep.live.workgroups = {0, 1, 1};
  const Viewed src{Binding::input(1), call.in(1), View::of(call.in(1), part.sizes)};
  return {
      .dispatches = {std::move(keep), copy_view("overwrite", src, {Binding::output(), call.out(), part})}};
}

void define_replacement(Op& op, const ViewRule& rule) {
  op.inputs = {{"self"}, {"src"}};
  op.reference = [rule](auto& e) { expect_overwritten(e, rule(e.call, dense_view(e.out[0].shape()))); };
  const auto plan = [rule](const Request& request) {
    return plan_overwrite(request.call, rule(request.call, View::of(request.call.out())));
  };
  register_kernels(op, {{.name = "overwrite", .plan = plan}});
}

}  // namespace

void define_overwrite(Op& op, const std::function<Shape(Call&)>& shape, const ViewRule& rule) {
  define_replacement(op, rule);
  op.infer = [shape](Call& call) {
    if (const Shape part = shape(call); part != call.in(1).shape)
      fail("src is {}, but the part that it replaces is {}", to_string(call.in(1).shape), to_string(part));
    return std::vector<TensorType>{{call.in(0).dtype, call.in(0).shape}};
  };
}

Op copy_op() {
  Op op = movement_op("copy", {}, {{"non_blocking", AttrType::boolean, false}});
  define_replacement(op, [](const Call&, View whole) { return whole; });
  op.infer = [](Call& call) {
    check_broadcasts_to("src", call.in(1).shape, call.in(0).shape);
    return std::vector<TensorType>{{call.in(0).dtype, call.in(0).shape}};
  };
  op.generate = [](Random& random, DType dtype) {
    const Shape shape = draw_shape(random);
    return Example{{{"non_blocking", random.chance(0.1)}},
                   {TensorType{dtype, shape}, TensorType{dtype, draw_broadcastable(random, shape)}}};
  };
  return op;
}

}  // namespace opgate::movement
