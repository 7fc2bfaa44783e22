// Gated linear units: an activation of one tensor, times another.
#include <functional>
#include <string>
#include <utility>

#include "ops/graph/steps.hpp"
#include "ops/language/records.hpp"
#include "ops/tensor/draw.hpp"
#include "support/error.hpp"

namespace opgate::language {
namespace {

/// Adds the steps that combine the gate, which is activated, with the other operand.
using Gating = std::function<ValueId(Steps&, ValueId gate, ValueId other)>;

std::pair<ValueId, ValueId> halves_of(Steps& s, int64_t dim) {
  const int64_t size = s.shape(s.in(0))[static_cast<size_t>(dim)];
  const auto part = [&](int64_t start) {
    return s.add("slice", {s.in(0)}, {{"dim", dim}, {"start", start}, {"end", start + size / 2}});
  };
  const ValueId first = part(0);
  return {first, part(size / 2)};
}

Shape halved(Shape shape, int64_t dim) {
  if (shape.empty()) fail("the input has no dim to divide into halves");
  int64_t& size = shape[static_cast<size_t>(normalize_dim(dim, std::ssize(shape)))];
  if (size % 2 != 0)
    fail("dim {} of the input has the size {}, which can't be divided into halves", dim, size);
  size /= 2;
  return shape;
}

std::vector<TensorType> infer_gated(Call& call) {
  const Shape& shape = call.in(0).shape;
  if (call.has(1) && call.in(1).shape != shape)
    fail("the inputs are {} and {}, but they must be equal", to_string(shape), to_string(call.in(1).shape));
  return {{call.data_dtype(), call.has(1) ? shape : halved(shape, -1)}};
}

Example draw_gated(Random& random, DType dtype) {
  Example example{{}, {TensorType{dtype, draw_shape(random, 1, 4)}}};
  if (random.chance(0.3)) example.attrs.set("swapped", true);
  if (random.chance(0.5)) {
    example.inputs.push_back(example.inputs[0]);
  } else {
    example.inputs[0]->shape.back() *= 2;
  }
  return example;
}

/// x * sigmoid(slope * x)
ValueId swish(Steps& s, ValueId x, double slope) {
  return s.add("mul", {x, s.add("sigmoid", {s.add("mul", {x, s.number(slope, x)})})});
}

Op gated_op(std::string op_name, std::string bound, const Gating& gating) {
  Op op{.name = std::move(op_name),
        .family = kFamily,
        .inputs = {{"input"}, {"other", Role::data, true}},
        .attrs = {{"swapped", AttrType::boolean, false}},
        .dtypes = kFloats,
        .bound = std::move(bound),
        .infer = infer_gated,
        .domain = [](const Call&, size_t) { return Domain{-5, 5}; },
        .generate = draw_gated};
  define_by_steps(op, [gating](Steps& s) -> std::vector<ValueId> {
    auto [gate, other] = s.has(1) ? std::pair(s.in(0), s.in(1)) : halves_of(s, s.call().in(0).rank() - 1);
    if (s.attrs().boolean("swapped")) std::swap(gate, other);
    return {gating(s, gate, other)};
  });
  return op;
}

Op activated_op(std::string op_name, const char* activation, const Attrs& attrs = {}) {
  return gated_op(std::move(op_name), fmt::format("the errors of {} and of one product", activation),
                  [=](Steps& s, ValueId gate, ValueId other) {
                    return s.add("mul", {s.add(activation, {gate}, attrs), other});
                  });
}

Op quick_geglu_op() {
  return gated_op(
      "geglu_quick", "the errors of x * sigmoid(1.702 x) and of one product",
      [](Steps& s, ValueId gate, ValueId other) { return s.add("mul", {swish(s, gate, 1.702), other}); });
}

Op clamped_swiglu_op() {
  Op op = gated_op("swiglu_oai", "the errors of x * sigmoid(alpha x), of 1 + y and of their product",
                   [](Steps& s, ValueId gate, ValueId other) {
                     const double limit = s.attrs().real("limit");
                     const ValueId x = s.add("clamp", {gate}, {{"max", limit}});
                     const ValueId y = s.add("clamp", {other}, {{"min", -limit}, {"max", limit}});
                     const ValueId activated = swish(s, x, s.attrs().real("alpha"));
                     return s.add("mul", {activated, s.add("add", {y, s.number(1.0, y)})});
                   });
  op.attrs.insert(op.attrs.end(), {{"alpha", AttrType::real, 1.702}, {"limit", AttrType::real, 7.0}});
  op.infer = [](Call& call) {
    if (!(call.attrs.real("limit") >= 0))
      fail("limit is {}, but it can't be negative", call.attrs.real("limit"));
    return infer_gated(call);
  };
  op.domain = [](const Call&, size_t) { return Domain{-10, 10}; };
  op.generate = [](Random& random, DType dtype) {
    Example example = draw_gated(random, dtype);
    if (random.chance(0.5)) example.attrs.set("alpha", random.pick({0.5, 1.0}));
    if (random.chance(0.5)) example.attrs.set("limit", random.pick({2.0, 0.3}));
    return example;
  };
  return op;
}

/// In ATen's form the second half is the gate.
Op glu_op() {
  Op op{.name = "glu",
        .family = kFamily,
        .inputs = {{"self"}},
        .attrs = {{"dim", AttrType::integer, int64_t{-1}}},
        .dtypes = kFloats,
        .bound = "the errors of sigmoid and of one product",
        .domain = [](const Call&, size_t) { return Domain{-5, 5}; }};
  op.infer = [](Call& call) {
    const Shape shape = halved(call.in(0).shape, call.attrs.integer("dim"));
    call.attrs.set("dim", normalize_dim(call.attrs.integer("dim"), std::ssize(shape)));
    return std::vector<TensorType>{{call.in(0).dtype, shape}};
  };
  op.generate = [](Random& random, DType dtype) {
    Shape shape = draw_shape(random, 1, 4);
    const int64_t dim = draw_dim(random, shape.size());
    shape[static_cast<size_t>(normalize_dim(dim, std::ssize(shape)))] *= 2;
    return Example{{{"dim", dim}}, {TensorType{dtype, shape}}};
  };
  define_by_steps(op, [](Steps& s) -> std::vector<ValueId> {
    const auto [value, gate] = halves_of(s, s.attrs().integer("dim"));
    return {s.add("mul", {value, s.add("sigmoid", {gate})})};
  });
  return op;
}

}  // namespace

std::vector<Op> gated_ops() {
  return {glu_op(),
          activated_op("reglu", "relu"),
          activated_op("geglu", "gelu", {{"approximate", std::string("tanh")}}),
          activated_op("geglu_erf", "gelu"),
          quick_geglu_op(),
          activated_op("swiglu", "silu"),
          clamped_swiglu_op()};
}

}  // namespace opgate::language
