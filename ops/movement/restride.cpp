// The ops that read their input with other strides, so that they may skip or repeat elements.
#include <algorithm>
#include <utility>

#include "ops/movement/copy_kernels.hpp"
#include "ops/movement/records.hpp"
#include "ops/movement/walk.hpp"
#include "ops/plan/kernel_table.hpp"
#include "ops/tensor/draw.hpp"
#include "support/error.hpp"

namespace opgate::movement {
namespace {

/// Defines an op whose output has the sizes of its view. `check` checks the attributes and normalises them.
void define_by_view(Op& op, void (*check)(Call&), const ViewRule& rule) {
  const auto shape = [check, rule](Call& call) {
    check(call);
    return rule(call, dense_view(call.in(0).shape)).sizes;
  };
  define_view(op, shape, rule);
}

void check_most_dims(const Call& call, int64_t most) {
  if (call.in(0).rank() > most)
    fail("the input {} may have at most {} dims", to_string(call.in(0).shape), most);
}

void insert_dim(View& view, int64_t place, int64_t size, int64_t stride) {
  view.sizes.insert(view.sizes.begin() + place, size);
  view.strides.insert(view.strides.begin() + place, stride);
}

Op t_op() {
  Op op = movement_op("t", {"t_copy"}, {});
  define_by_view(
      op, [](Call& call) { check_most_dims(call, 2); },
      [](const Call&, View x) {
        std::ranges::reverse(x.sizes);
        std::ranges::reverse(x.strides);
        return x;
      });
  op.generate = [](Random& random, DType dtype) {
    return Example{{}, {TensorType{dtype, draw_shape(random, random.chance(0.8) ? 2 : 0, 2)}}};
  };
  return op;
}

void check_diagonal(Call& call) {
  if (resolve_dim(call, "dim1", call.in(0).rank()) == resolve_dim(call, "dim2", call.in(0).rank()))
    fail("dim1 and dim2 must be two different dims of {}", to_string(call.in(0).shape));
}

View diagonal_view(const Call& call, const View& x) {
  const int64_t rows = call.attrs.integer("dim1");
  const int64_t columns = call.attrs.integer("dim2");
  const int64_t offset = std::clamp(call.attrs.integer("offset"), -kMaxElements, kMaxElements);
  const int64_t row = std::max<int64_t>(-offset, 0);
  const int64_t column = std::max<int64_t>(offset, 0);
  const int64_t length = std::max<int64_t>(std::min(x.sizes[rows] - row, x.sizes[columns] - column), 0);
  View view{{length}, {x.strides[rows] + x.strides[columns]}, x.offset};
  if (length > 0) view.offset += row * x.strides[rows] + column * x.strides[columns];
  for (int64_t dim = std::ssize(x.sizes); dim-- > 0;) {
    if (dim != rows && dim != columns) insert_dim(view, 0, x.sizes[dim], x.strides[dim]);
  }
  return view;
}

Op diagonal_op() {
  Op op = movement_op("diagonal", {"diagonal_copy"},
                      {{"offset", AttrType::integer, int64_t{0}},
                       {"dim1", AttrType::integer, int64_t{0}},
                       {"dim2", AttrType::integer, int64_t{1}}});
  define_by_view(op, check_diagonal, diagonal_view);
  op.generate = [](Random& random, DType dtype) {
    const Shape shape = draw_shape(random, 2);
    const int64_t first = draw_dim(random, shape.size());
    const int64_t second =
        (first + std::ssize(shape) + random.between(1, std::ssize(shape) - 1)) % std::ssize(shape);
    return Example{{{"offset", random.between(-2, 2)}, {"dim1", first}, {"dim2", second}},
                   {TensorType{dtype, shape}}};
  };
  return op;
}

void check_unfold(Call& call) {
  const TensorDesc& x = call.in(0);
  const int64_t dim = resolve_dim(call, "dimension", x.rank());
  checked_size(call, "step", 1);
  if (checked_size(call, "size", 0) > (x.rank() == 0 ? 1 : x.shape[dim]))
    fail("a window of size {} does not fit dim {} of {}", call.attrs.integer("size"), dim,
         to_string(x.shape));
}

View unfolded(const Call& call, View x) {
  const int64_t dim = call.attrs.integer("dimension");
  const int64_t size = call.attrs.integer("size");
  const int64_t step = call.attrs.integer("step");
  if (x.sizes.empty()) return {{size}, {1}, x.offset};
  insert_dim(x, std::ssize(x.sizes), size, x.strides[dim]);
  x.sizes[dim] = (x.sizes[dim] - size) / step + 1;
  if (x.sizes[dim] > 1) x.strides[dim] *= step;
  return x;
}

Op unfold_op() {
  Op op = movement_op("unfold", {"unfold_copy"}, {{"dimension"}, {"size"}, {"step"}});
  define_by_view(op, check_unfold, unfolded);
  op.generate = [](Random& random, DType dtype) {
    const Shape shape = draw_shape(random, 1, 4, 1);
    const int64_t dim = draw_dim(random, shape.size());
    const int64_t size =
        draw_size(random, 0, std::min<int64_t>(shape[normalize_dim(dim, std::ssize(shape))], 9));
    return Example{{{"dimension", dim}, {"size", size}, {"step", random.between(1, size + 2)}},
                   {TensorType{dtype, shape}}};
  };
  return op;
}

/// Checks the rank of a pixel shuffle's input, and returns its factor. The view has two more dims.
int64_t shuffle_factor(const Call& call) {
  if (call.in(0).rank() < 3) fail("the input {} must be (..., C, H, W)", to_string(call.in(0).shape));
  check_most_dims(call, kMaxRank - 2);
  return checked_size(call, call.op->attrs[0].name, 1);
}

Shape pixel_shuffle_shape(Call& call) {
  const int64_t factor = shuffle_factor(call);
  Shape shape = call.in(0).shape;
  const auto last = shape.rbegin();
  if (last[2] % (factor * factor) != 0)
    fail("the {} channels must be a multiple of the square of upscale_factor {}", last[2], factor);
  last[2] /= factor * factor;
  last[1] *= factor;
  last[0] *= factor;
  return shape;
}

/// (C, r, r, H, W) is read as (C, H, r, W, r).
View pixel_shuffled(const Call& call, View x) {
  const int64_t factor = call.attrs.integer("upscale_factor");
  const int64_t channel = std::ssize(x.sizes) - 3;
  const int64_t stride = x.sizes[channel] == 0 ? 0 : x.strides[channel];
  x.sizes[channel] /= factor * factor;
  x.strides[channel] = stride * factor * factor;
  insert_dim(x, channel + 2, factor, stride * factor);
  insert_dim(x, channel + 4, factor, stride);
  return x;
}

Shape pixel_unshuffle_shape(Call& call) {
  const int64_t factor = shuffle_factor(call);
  Shape shape = call.in(0).shape;
  const auto last = shape.rbegin();
  if (last[0] % factor != 0 || last[1] % factor != 0)
    fail("the last two sizes of {} must be multiples of downscale_factor {}", to_string(shape), factor);
  last[2] *= std::min(factor * factor, kMaxElements + 1);
  last[1] /= factor;
  last[0] /= factor;
  return shape;
}

/// (C, H, r, W, r) is read as (C, r, r, H, W).
View pixel_unshuffled(const Call& call, View x) {
  const int64_t factor = call.attrs.integer("downscale_factor");
  for (const int64_t from_end : {1, 2}) {
    const int64_t dim = std::ssize(x.sizes) - from_end;
    const int64_t stride = x.strides[dim];
    x.sizes[dim] /= factor;
    x.strides[dim] *= factor;
    insert_dim(x, call.in(0).rank() - 2, factor, stride);
  }
  return x;
}

Op pixel_shuffle_op(bool inverse) {
  Op op = inverse ? movement_op("pixel_unshuffle", {}, {{"downscale_factor"}})
                  : movement_op("pixel_shuffle", {}, {{"upscale_factor"}});
  define_view(op, inverse ? pixel_unshuffle_shape : pixel_shuffle_shape,
              inverse ? pixel_unshuffled : pixel_shuffled);
  op.generate = [inverse, attr = op.attrs[0].name](Random& random, DType dtype) {
    const int64_t factor = random.between(1, 4);
    Shape shape(random.between(3, 5));
    for (int64_t& size : shape) size = draw_size(random, 1, &size == &shape.back() ? 17 : 3);
    shape.rbegin()[2] *= inverse ? 1 : factor * factor;
    for (const int dim : {0, 1}) shape.rbegin()[dim] *= inverse ? factor : 1;
    return Example{{{attr, factor}}, {TensorType{dtype, shape}}};
  };
  return op;
}

Shape repeat_interleave_shape(Call& call) {
  check_most_dims(call, kMaxRank - 1);
  const bool flat = !call.attrs.has("dim") || call.in(0).rank() == 0;
  Shape shape = flat ? Shape{call.in(0).numel()} : call.in(0).shape;
  int64_t& size = shape[call.attrs.has("dim") ? resolve_dim(call, "dim", call.in(0).rank()) : 0];
  size *= checked_size(call, "repeats", 0);
  if (call.attrs.has("output_size") && call.attrs.integer("output_size") != size)
    fail("output_size is {}, but the repeated dim has the size {}", call.attrs.integer("output_size"), size);
  return shape;
}

Op repeat_interleave_op() {
  Op op = movement_op(
      "repeat_interleave", {},
      {{"repeats"}, {"dim", AttrType::integer, kNone}, {"output_size", AttrType::integer, kNone}});
  define_view(op, repeat_interleave_shape, [](const Call& call, View x) {
    const int64_t rank = std::ssize(x.sizes);
    const int64_t place = call.attrs.has("dim") ? std::min(call.attrs.integer("dim") + 1, rank) : rank;
    insert_dim(x, place, call.attrs.integer("repeats"), 0);
    return x;
  });
  op.generate = [](Random& random, DType dtype) {
    const Shape shape = draw_shape(random, 0, 4);
    const int64_t repeats = draw_size(random, 0, 3);
    Example example{{{"repeats", repeats}}, {TensorType{dtype, shape}}};
    if (random.chance(0.8)) {
      example.attrs.set("dim", draw_dim(random, shape.size()));
    } else if (random.chance(0.3)) {
      example.attrs.set("output_size", numel(shape) * repeats);
    }
    return example;
  };
  return op;
}

/// The view of the input's elements, which count in row-major order.
View strided_view(const Call& call) {
  return {call.attrs.integers("size"), call.attrs.integers("stride"), call.attrs.integer("storage_offset")};
}

std::vector<TensorType> infer_as_strided(Call& call) {
  const Shape size = checked_sizes(call, "size", 0);
  check_shape(size);
  if (checked_sizes(call, "stride", 0).size() != size.size())
    fail("stride {} must have as many values as size {}", to_string(call.attrs.integers("stride")),
         to_string(size));
  checked_size(call, "storage_offset", 0);
  if (const int64_t last = numel(size) == 0 ? -1 : address_of(strided_view(call), numel(size) - 1);
      last >= call.in(0).numel()) {
    fail("the view reaches element {}, but the input has {}", last, call.in(0).numel());
  }
  return {{call.in(0).dtype, size}};
}

Plan plan_as_strided(const Request& request) {
  const Call& call = request.call;
  Plan plan;
  Viewed from{Binding::input(0), call.in(0), strided_view(call)};
  if (!from.desc.is_contiguous()) {
    from = {Binding::scratch(0, Access::read_write), {from.desc.dtype, from.desc.shape}, from.view};
    plan = {{from.desc}, {copy_view("as_strided_pack", Viewed::input(call, 0), {from.binding, from.desc})}};
  }
  plan.dispatches.push_back(copy_view("as_strided", from, Viewed::output(call)));
  return plan;
}

Op as_strided_op() {
  Op op = movement_op("as_strided", {"as_strided_copy"},
                      {{"size", AttrType::integers},
                       {"stride", AttrType::integers},
                       {"storage_offset", AttrType::integer, int64_t{0}}});
  op.infer = infer_as_strided;
  op.reference = [](auto& e) {
    walk(strided_view(e.call),
         [&](int64_t index, int64_t address) { copy_element(e.in[0], address, e.out[0], index); });
  };
  op.generate = [](Random& random, DType dtype) {
    const Shape shape = draw_shape(random, 0, 4, 1);
    const Shape size = draw_shape(random, 0, 4);
    const int64_t offset = random.between(0, (numel(shape) - 1) / 2);
    int64_t room = numel(shape) - 1 - offset;
    Strides stride;
    for (const int64_t count : size) {
      const int64_t steps = std::max<int64_t>(count - 1, 1);
      stride.push_back(random.between(0, room / steps));
      room -= stride.back() * steps;
    }
    return Example{{{"size", size}, {"stride", stride}, {"storage_offset", offset}},
                   {TensorType{dtype, shape}}};
  };
  register_kernels(op, {{.name = "as_strided", .plan = plan_as_strided}});
  return op;
}

}  // namespace

std::vector<Op> restriding_ops() {
  return {t_op(),
          diagonal_op(),
          unfold_op(),
          pixel_shuffle_op(false),
          pixel_shuffle_op(true),
          repeat_interleave_op(),
          as_strided_op()};
}

}  // namespace opgate::movement
