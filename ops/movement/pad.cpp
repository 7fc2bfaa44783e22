// The ops that pad, repeat or mask their input.
#include <algorithm>
#include <utility>

#include "ops/movement/fill.hpp"
#include "ops/movement/placement.hpp"
#include "ops/movement/records.hpp"
#include "ops/tensor/draw.hpp"
#include "support/error.hpp"

namespace opgate::movement {
namespace {

/// A generator keeps the output within this many elements, which a GPU's images can hold along one axis.
constexpr int64_t kMostDrawn = 16384;

Shape matrix_shape(Call& call) {
  if (call.in(0).rank() < 2) fail("the input {} must have at least 2 dims", to_string(call.in(0).shape));
  return call.in(0).shape;
}

Shape constant_pad_shape(Call& call) {
  const std::vector<int64_t>& pad = checked_sizes(call, "pad", -kMaxElements);
  Shape shape = call.in(0).shape;
  if (pad.size() % 2 != 0 || pad.size() > 2 * shape.size()) {
    fail("pad {} must hold two sizes for each of at most {} dims, last dim first", to_string(pad),
         shape.size());
  }
  for (size_t i = 0; i < pad.size(); i += 2) {
    int64_t& size = shape.rbegin()[i / 2];
    if (size + std::min<int64_t>(pad[i], 0) + std::min<int64_t>(pad[i + 1], 0) < 0) {
      fail("pad {} cuts more from a dim than {} has", to_string(pad), to_string(call.in(0).shape));
    }
    size += pad[i] + pad[i + 1];
  }
  check_fill(call.attrs.get("value"), call.in(0).dtype);
  return shape;
}

Shape padding_shifts(const Call& call, std::string_view attr) {
  const std::vector<int64_t>& pad = call.attrs.integers(attr);
  Shape shifts(call.out().shape.size());
  for (size_t i = 0; i < pad.size(); i += 2) shifts.rbegin()[i / 2] = pad[i];
  return shifts;
}

Placement constant_padding(const Call& call) {
  return {.shifts = padding_shifts(call, "pad"), .fill = call.attrs.get("value")};
}

Example draw_constant_pad(Random& random, DType dtype) {
  const Shape shape = draw_shape(random);
  std::vector<int64_t> pad;
  for (int64_t i = 0, count = random.between(0, std::min<int64_t>(std::ssize(shape), 3)); i < 2 * count;
       ++i) {
    pad.push_back(random.chance(0.25) ? -random.between(0, shape.rbegin()[i / 2] / 2) : random.between(0, 3));
  }
  return {{{"pad", pad}, {"value", draw_fill_value(random, dtype)}}, {TensorType{dtype, shape}}};
}

Op constant_pad_op() {
  Op op = movement_op("constant_pad_nd", {},
                      {{"pad", AttrType::integers}, {"value", AttrType::scalar, int64_t{0}}});
  op.bound = "exact; `vulkan` may round `value` to the dtype either way";
  define_placement(op, constant_pad_shape, constant_padding);
  op.generate = draw_constant_pad;
  return op;
}

Shape edge_pad_shape(Call& call, Outside outside, int64_t dims) {
  Shape shape = call.in(0).shape;
  if (std::ssize(shape) != dims + 1 && std::ssize(shape) != dims + 2)
    fail("the input {} must have {} or {} dims", to_string(shape), dims + 1, dims + 2);
  const std::vector<int64_t>& pad = checked_sizes(call, "padding", -kMaxElements);
  if (std::ssize(pad) != 2 * dims)
    fail("padding {} must hold {} sizes, last dim first", to_string(pad), 2 * dims);
  for (size_t i = 0; i < pad.size(); i += 2) {
    int64_t& size = shape.rbegin()[i / 2];
    if (outside == Outside::reflect && std::max(pad[i], pad[i + 1]) >= size)
      fail("padding {} must be less than the sizes that it pads in {}", to_string(pad),
           to_string(call.in(0).shape));
    if (size == 0 || size + pad[i] + pad[i + 1] < 1)
      fail("padding {} leaves no element in a dim of {}", to_string(pad), to_string(call.in(0).shape));
    size += pad[i] + pad[i + 1];
  }
  return shape;
}

Op edge_pad_op(Outside outside, int64_t dims) {
  const bool reflects = outside == Outside::reflect;
  Op op = movement_op(fmt::format("{}_pad{}d", reflects ? "reflection" : "replication", dims), {},
                      {{"padding", AttrType::integers}});
  define_placement(
      op, [=](Call& call) { return edge_pad_shape(call, outside, dims); },
      [=](const Call& call) { return Placement{padding_shifts(call, "padding"), outside}; });
  op.generate = [=](Random& random, DType dtype) {
    Shape shape(dims + random.between(1, 2));
    for (int64_t& size : shape) size = draw_size(random, 1, &size == &shape.back() ? 65 : 4);
    std::vector<int64_t> pad;
    for (int64_t i = 0; i < 2 * dims; ++i) {
      const int64_t size = shape.rbegin()[i / 2];
      pad.push_back(random.chance(0.15) ? -random.between(0, (size - 1) / 2)
                                        : draw_size(random, 0, reflects ? size - 1 : 5));
    }
    return Example{{{"padding", pad}}, {TensorType{dtype, shape}}};
  };
  return op;
}

Shape pad_round_shape(Call& call) {
  const std::vector<int64_t>& multiples = checked_sizes(call, "multiples", 1);
  if (multiples.size() != 2) fail("multiples is {}, but must be [rows, columns]", to_string(multiples));
  Shape shape = matrix_shape(call);
  for (int i = 0; i < 2; ++i) shape.rbegin()[i] = round_up(shape.rbegin()[i], multiples.rbegin()[i]);
  return shape;
}

Op pad_round_op() {
  Op op = movement_op("pad_round", {}, {{"multiples", AttrType::integers}});
  define_placement(op, pad_round_shape, [](const Call&) { return Placement{}; });
  op.generate = [](Random& random, DType dtype) {
    const Shape shape = draw_shape(random, 2, 4);
    const int64_t most = numel(std::span(shape).first(shape.size() - 2)) > 16 ? 4 : 33;
    const Shape multiples{draw_size(random, 1, most), draw_size(random, 1, most)};
    return Example{{{"multiples", multiples}}, {TensorType{dtype, shape}}};
  };
  return op;
}

Shape repeat_shape(Call& call) {
  const TensorDesc& x = call.in(0);
  Shape shape = checked_sizes(call, "repeats", 0);
  if (shape.size() < x.shape.size()) {
    fail("repeats {} has fewer dims than the input {}", to_string(shape), to_string(x.shape));
  }
  for (int64_t i = 0; i < x.rank(); ++i) shape.rbegin()[i] *= x.shape.rbegin()[i];
  return shape;
}

Op repeat_op() {
  Op op = movement_op("repeat", {}, {{"repeats", AttrType::integers}});
  define_placement(op, repeat_shape, [](const Call&) { return Placement{.outside = Outside::repeat}; });
  op.generate = [](Random& random, DType dtype) {
    const Shape shape = draw_shape(random, 0, 6);
    Shape repeats(shape.size() + random.between(0, 2), 1);
    for (int64_t& times : repeats) {
      if (numel(shape) * numel(repeats) * 4 < kMostDrawn)
        times = random.chance(0.02) ? 0 : random.between(1, 4);
    }
    return Example{{{"repeats", repeats}}, {TensorType{dtype, shape}}};
  };
  return op;
}

/// `limit` says which end of the band of kept diagonals the attribute sets.
Op triangle_op(std::string name, int64_t Placement::* limit) {
  Op op = movement_op(std::move(name), {}, {{"diagonal", AttrType::integer, int64_t{0}}});
  define_placement(op, matrix_shape, [limit](const Call& call) {
    Placement placement;
    placement.*limit = std::clamp(call.attrs.integer("diagonal"), -kMaxElements, kMaxElements);
    return placement;
  });
  op.generate = [](Random& random, DType dtype) {
    const Shape shape = draw_shape(random, 2);
    const int64_t anywhere = random.between(-shape.rbegin()[1] - 1, shape.back() + 1);
    return Example{{{"diagonal", random.pick<int64_t>({0, 1, -1, anywhere})}}, {TensorType{dtype, shape}}};
  };
  return op;
}

}  // namespace

std::vector<Op> placing_ops() {
  std::vector<Op> ops{constant_pad_op(), pad_round_op(), repeat_op(),
                      triangle_op("tril", &Placement::highest_diagonal),
                      triangle_op("triu", &Placement::lowest_diagonal)};
  for (const Outside outside : {Outside::reflect, Outside::replicate}) {
    for (const int64_t dims : {1, 2, 3}) ops.push_back(edge_pad_op(outside, dims));
  }
  return ops;
}

}  // namespace opgate::movement
