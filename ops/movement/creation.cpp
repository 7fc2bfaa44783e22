// The ops that make a tensor from their attributes. An input gives at most the shape and the dtype.
#include <cmath>
#include <utility>
#include <variant>

#include "ops/movement/fill.hpp"
#include "ops/movement/records.hpp"
#include "ops/numerics/sum.hpp"
#include "ops/plan/dispatch_builder.hpp"
#include "ops/plan/kernel_table.hpp"
#include "ops/tensor/draw.hpp"
#include "support/error.hpp"
#include "support/os/parallel.hpp"

namespace opgate::movement {
namespace {

/// Where a constant tensor gets its shape.
enum class Sized : uint8_t { by_attribute, by_input, scalar };

struct Constant {
  std::string name;
  Sized sized = Sized::by_attribute;
  std::string value_attr;  ///< Empty if the value is `fixed`.
  int64_t fixed = 0;

  AttrValue value(const Call& call) const { return value_attr.empty() ? fixed : call.attrs.get(value_attr); }
};

Op creation_op(std::string name, std::vector<AttrSpec> attrs) {
  Op op = movement_op(std::move(name), {}, std::move(attrs));
  op.family = "creation";
  op.inputs.clear();
  op.attrs.push_back({"dtype", AttrType::dtype, kNone});
  return op;
}

DType resolve_dtype(Call& call, DType fallback) {
  if (!call.attrs.has("dtype")) call.attrs.set("dtype", std::string(name(fallback)));
  return call.attrs.dtype("dtype");
}

/// As in PyTorch, only `full` takes its dtype from its value.
DType constant_default_dtype(const Constant& constant, const Call& call) {
  if (constant.sized == Sized::by_input) return call.in(0).dtype;
  const AttrValue value = constant.value(call);
  return constant.name != "full" || std::holds_alternative<double>(value) ? DType::f32 : DType::i64;
}

std::vector<TensorType> infer_constant(const Constant& constant, Call& call) {
  const DType dtype = resolve_dtype(call, constant_default_dtype(constant, call));
  check_fill(constant.value(call), dtype);
  if (constant.sized == Sized::scalar) return {{dtype, {}}};
  return {{dtype, constant.sized == Sized::by_input ? call.in(0).shape : checked_sizes(call, "size", 0)}};
}

template <class R>
void expect_constant(Evaluation<R>& e, const AttrValue& value) {
  Expected& y = e.out[0];
  if (is_float(y.dtype())) {
    const Ball<R> number = fill_as_number(e.math, value, wider_float(e.call.attrs.dtype("dtype"), y.dtype()));
    for (int64_t index = 0; index < y.numel(); ++index) y.set(index, number);
  } else {
    const int64_t integer = fill_as_integer(value, y.dtype());
    for (int64_t index = 0; index < y.numel(); ++index) y.set_integer(index, integer);
  }
}

Example draw_constant(const Constant& constant, Random& random, DType dtype) {
  Example example;
  const Shape shape = draw_shape(random);
  if (constant.sized == Sized::by_attribute) example.attrs.set("size", shape);
  if (constant.sized == Sized::by_input) example.inputs = {TensorType{dtype, shape}};
  const bool converts = constant.sized == Sized::by_input && random.chance(0.15);
  if (converts) dtype = random.pick(kAllDTypes.list());
  if (converts || constant.sized != Sized::by_input) example.attrs.set("dtype", std::string(name(dtype)));
  if (!constant.value_attr.empty()) example.attrs.set(constant.value_attr, draw_fill_value(random, dtype));
  return example;
}

Op constant_op(const Constant& constant) {
  std::vector<AttrSpec> attrs;
  if (constant.sized == Sized::by_attribute) attrs.push_back({"size", AttrType::integers});
  if (!constant.value_attr.empty()) attrs.push_back({constant.value_attr, AttrType::scalar});
  Op op = creation_op(constant.name, std::move(attrs));
  if (constant.sized == Sized::by_input) op.inputs = {{"self"}};
  op.bound =
      constant.value_attr.empty() ? "exact" : "exact; `vulkan` may round the value to the dtype either way";
  op.infer = [constant](Call& call) { return infer_constant(constant, call); };
  op.reference = [constant](auto& e) { expect_constant(e, constant.value(e.call)); };
  op.generate = [constant](Random& random, DType dtype) { return draw_constant(constant, random, dtype); };
  const auto plan = [constant](const Request& request) {
    return Plan{
        .dispatches = {fill_dispatch(Binding::output(), request.call.out(), constant.value(request.call))}};
  };
  register_kernels(op, {{.name = "fill", .plan = plan, .images = true, .mixed_floats = true}});
  return op;
}

/// PyTorch counts in integers for i64, and otherwise in f64.
double arange_length(const Attrs& attrs, DType dtype) {
  const double step = attrs.real("step");
  const double span = attrs.real("end") - attrs.real("start");
  if (!std::isfinite(span) || step == 0 || !(span / step >= 0))
    fail("steps of {} do not lead from {} to {}", step, attrs.real("start"), attrs.real("end"));
  if (dtype != DType::i64 || !attrs.is_whole("end")) return std::ceil(span / step);
  const WideInteger whole_step = attrs.integer("step");
  const WideInteger whole_span = WideInteger{attrs.integer("end")} - attrs.integer("start");
  const WideInteger count = (whole_span + whole_step - (step > 0 ? 1 : -1)) / whole_step;
  return static_cast<double>(count);
}

std::vector<TensorType> infer_arange(Call& call) {
  const auto is_real = [&](const char* attr) { return std::holds_alternative<double>(call.attrs.get(attr)); };
  const DType dtype =
      resolve_dtype(call, is_real("start") || is_real("end") || is_real("step") ? DType::f32 : DType::i64);
  if (dtype == DType::boolean) fail("dtype is bool, but must be a number");
  if (!is_float(dtype) && !(call.attrs.is_whole("start") && call.attrs.is_whole("step")))
    fail("start and step must be whole numbers for the dtype {}", name(dtype));
  const double length = arange_length(call.attrs, dtype);
  if (length < 0 || length > kMaxElements)
    fail("the range has {} elements, but must have from 0 to {}", length, kMaxElements);
  return {{dtype, {static_cast<int64_t>(length)}}};
}

template <class R>
void expect_arange(Evaluation<R>& e) {
  const Attrs& attrs = e.call.attrs;
  Expected& y = e.out[0];
  const bool wide = attrs.dtype("dtype") == DType::f64 && y.dtype() == DType::f64;
  const Arithmetic<R> math(e.precision.working_dtype(wide), e.math.precision());
  parallel_for(y.numel(), 8, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      if (!is_float(y.dtype())) {
        const uint64_t moved = static_cast<uint64_t>(index) * static_cast<uint64_t>(attrs.integer("step"));
        y.set_integer(index, static_cast<int64_t>(static_cast<uint64_t>(attrs.integer("start")) + moved));
        continue;
      }
      Sum<R> sum(math);
      sum.add(math.constant(attrs.real("start")));
      sum.add(math.mul(math.constant(static_cast<R>(index)), math.constant(attrs.real("step"))));
      y.set(index, sum.result());
    }
  });
}

Plan plan_arange(const Request& request) {
  const TensorDesc& y = request.call.out();
  DispatchBuilder builder("arange", "ops/movement/arange.comp");
  builder.tensor("y", Binding::output(), y);
  for (const char* attr : {"start", "step"}) builder.scalar(y.dtype, request.call.attrs.get(attr));
  return {.dispatches = {builder.each_element(y)}};
}

Example draw_arange(Random& random, DType dtype) {
  const int64_t length = draw_size(random, 0, size_of(dtype) == 1 ? 30 : 1100);
  Attrs attrs{{"dtype", std::string(name(dtype))}, {"end", length}};
  if (random.chance(0.2)) return {attrs};
  if (is_float(dtype)) {
    const double start = random.pick({0.0, 0.1, -7.5, 100.0});
    const double step = random.pick({1.0, 0.25, 0.1, -0.3, 3.0});
    attrs.set("start", start);
    attrs.set("step", step);
    attrs.set("end", start + step * (static_cast<double>(length) + random.pick({0.0, 0.5})));
  } else {
    const int64_t start = random.between(0, 9);
    const int64_t step = random.pick<int64_t>({1, 2, 3, is_signed_integer(dtype) ? -2 : 1});
    attrs.set("start", start);
    attrs.set("step", step);
    attrs.set("end", start + step * length + step / 2);
  }
  return {attrs};
}

Op arange_op() {
  Op op = creation_op("arange", {{"start", AttrType::scalar, int64_t{0}},
                                 {"end", AttrType::scalar},
                                 {"step", AttrType::scalar, int64_t{1}}});
  op.dtypes = kNumbers;
  op.bound = "the error of start + index * step, with each of the three rounded; none if no step rounds";
  op.subnormals = Subnormals::blended;
  op.infer = infer_arange;
  op.reference = [](auto& e) { expect_arange(e); };
  op.generate = draw_arange;
  op.flops = {};
  register_kernels(op, {{.name = "arange", .plan = plan_arange, .images = true, .mixed_floats = true}});
  return op;
}

}  // namespace

std::vector<Op> creation_ops() {
  return {arange_op(),
          constant_op({"full", Sized::by_attribute, "fill_value"}),
          constant_op({"full_like", Sized::by_input, "fill_value"}),
          constant_op({"fill", Sized::by_input, "value"}),
          constant_op({"scalar_tensor", Sized::scalar, "s"}),
          constant_op({"zeros"}),
          constant_op({"zeros_like", Sized::by_input}),
          constant_op({.name = "ones", .fixed = 1}),
          constant_op({.name = "ones_like", .sized = Sized::by_input, .fixed = 1})};
}

}  // namespace opgate::movement
