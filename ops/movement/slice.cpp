// The ops that keep an evenly spaced part of their input, or replace it.
#include <algorithm>
#include <limits>

#include "ops/movement/records.hpp"
#include "ops/tensor/draw.hpp"
#include "support/error.hpp"

namespace opgate::movement {
namespace {

int64_t sliced_dim(Call& call) {
  if (call.in(0).rank() == 0) fail("the input has rank 0, so there is no dim to take a part of");
  return resolve_dim(call, "dim", call.in(0).rank());
}

/// As in Python: a negative position counts from the end, and a position out of range is clamped.
int64_t resolve_position(Call& call, std::string_view attr, int64_t fallback, int64_t min, int64_t size) {
  const int64_t given = call.attrs.has(attr) ? call.attrs.integer(attr) : fallback;
  const int64_t position = std::clamp(given < 0 ? given + size : given, min, size);
  call.attrs.set(attr, position);
  return position;
}

int64_t slice_length(const Attrs& attrs) {
  const int64_t span = attrs.integer("end") - attrs.integer("start");
  return span > 0 ? (span - 1) / attrs.integer("step") + 1 : 0;
}

Shape slice_shape(Call& call) {
  Shape shape = call.in(0).shape;
  int64_t& size = shape[sliced_dim(call)];
  const int64_t step = call.attrs.integer("step");
  if (step <= 0) fail("step is {}, but must be positive; `flip` reverses a dim", step);
  const int64_t start = resolve_position(call, "start", 0, 0, size);
  resolve_position(call, "end", size, start, size);
  size = slice_length(call.attrs);
  return shape;
}

View sliced(const Call& call, View x) {
  const int64_t dim = call.attrs.integer("dim");
  x.sizes[dim] = slice_length(call.attrs);
  // A start or a step that is never used may be larger than any address.
  if (x.sizes[dim] > 0) x.offset += call.attrs.integer("start") * x.strides[dim];
  if (x.sizes[dim] > 1) x.strides[dim] *= call.attrs.integer("step");
  return x;
}

Example draw_slice(Random& random, DType dtype) {
  const Shape shape = draw_shape(random, 1);
  const int64_t dim = draw_dim(random, shape.size());
  const int64_t size = shape[normalize_dim(dim, std::ssize(shape))];
  Attrs attrs{{"dim", dim}, {"step", random.pick<int64_t>({1, 1, 1, 2, 3, size + 1})}};
  const int64_t start = random.between(0, size / 2);
  const int64_t end = random.between(start, size + 1);
  if (random.chance(0.8)) attrs.set("start", random.pick({start, start, start - size, -size - 2}));
  if (random.chance(0.8))
    attrs.set("end", random.pick({end, end - size, std::numeric_limits<int64_t>::max()}));
  return {attrs, {TensorType{dtype, shape}}};
}

Op slice_op() {
  Op op = movement_op("slice", {"slice_copy"},
                      {{"dim", AttrType::integer, int64_t{0}},
                       {"start", AttrType::integer, kNone},
                       {"end", AttrType::integer, kNone},
                       {"step", AttrType::integer, int64_t{1}}});
  define_view(op, slice_shape, sliced);
  op.generate = draw_slice;
  return op;
}

Shape select_shape(Call& call) {
  Shape shape = call.in(0).shape;
  const int64_t dim = sliced_dim(call);
  const int64_t index = call.attrs.integer("index");
  if (index < -shape[dim] || index >= shape[dim]) {
    fail("index {} is out of range for dim {} of {}", index, dim, to_string(shape));
  }
  call.attrs.set("index", index < 0 ? index + shape[dim] : index);
  shape.erase(shape.begin() + dim);
  return shape;
}

View selected(const Call& call, View x) {
  const int64_t dim = call.attrs.integer("dim");
  x.sizes.erase(x.sizes.begin() + dim);
  x.offset += call.attrs.integer("index") * x.strides[dim];
  x.strides.erase(x.strides.begin() + dim);
  return x;
}

Op select_op() {
  Op op = movement_op("select", {"select_copy"}, {{"dim"}, {"index"}});
  define_view(op, select_shape, selected);
  op.generate = [](Random& random, DType dtype) {
    Shape shape = draw_shape(random, 1);
    const int64_t dim = draw_dim(random, shape.size());
    int64_t& size = shape[normalize_dim(dim, std::ssize(shape))];
    size = std::max<int64_t>(size, 1);
    return Example{{{"dim", dim}, {"index", random.between(-size, size - 1)}}, {TensorType{dtype, shape}}};
  };
  return op;
}

/// The op that replaces the part that `view` reads.
Op scattering_op(const Op& view, Shape (*shape)(Call&), const ViewRule& rule) {
  Op op = movement_op(view.name + "_scatter", {}, view.attrs);
  define_overwrite(op, shape, rule);
  op.generate = [view](Random& random, DType dtype) {
    Example example = view.generate(random, dtype);
    const TensorDesc self{dtype, example.inputs[0]->shape};
    example.inputs.emplace_back(TensorType{dtype, make_call(view, example.attrs, {self}).out().shape});
    return example;
  };
  return op;
}

Shape crop_shape(Call& call) {
  const Shape& size = checked_sizes(call, "size", 0);
  if (!std::ranges::equal(size, call.in(0).shape, std::less_equal{})) {
    fail("size {} must have the rank of the input {}, and fit within it", to_string(size),
         to_string(call.in(0).shape));
  }
  return size;
}

Op crop_op() {
  Op op = movement_op("crop", {}, {{"size", AttrType::integers}});
  define_view(op, crop_shape,
              [](const Call& call, const View& x) { return View{call.out().shape, x.strides, x.offset}; });
  op.generate = [](Random& random, DType dtype) {
    const Shape shape = draw_shape(random);
    Shape size = shape;
    for (int64_t& kept : size) kept -= random.chance(0.5) ? random.between(0, kept * 3 / 4) : 0;
    return Example{{{"size", size}}, {TensorType{dtype, shape}}};
  };
  return op;
}

}  // namespace

std::vector<Op> slicing_ops() {
  const Op slice = slice_op();
  const Op select = select_op();
  return {slice, select, crop_op(), scattering_op(slice, slice_shape, sliced),
          scattering_op(select, select_shape, selected)};
}

}  // namespace opgate::movement
