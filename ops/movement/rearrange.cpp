// The ops that keep every element of their input, in another shape or order.
#include <algorithm>
#include <numeric>
#include <utility>

#include "ops/movement/records.hpp"
#include "ops/tensor/draw.hpp"
#include "support/error.hpp"

namespace opgate::movement {
namespace {

View same_order(const Call& /*call*/, View x) { return x; }

std::vector<int64_t> all_dims(size_t rank) {
  std::vector<int64_t> dims(rank);
  std::iota(dims.begin(), dims.end(), 0);
  return dims;
}

std::vector<int64_t> permuted(const std::vector<int64_t>& list, const std::vector<int64_t>& dims) {
  std::vector<int64_t> result(dims.size());
  std::ranges::transform(dims, result.begin(), [&](int64_t dim) { return list[dim]; });
  return result;
}

/// The dims of a rank in a random order, some counted from the end.
std::vector<int64_t> draw_permutation(Random& random, size_t rank) {
  std::vector<int64_t> dims = all_dims(rank);
  for (size_t i = rank; i > 1; --i) std::swap(dims[i - 1], dims[random.next() % i]);
  for (int64_t& dim : dims) dim -= random.chance(0.3) ? std::ssize(dims) : 0;
  return dims;
}

std::vector<int64_t> draw_some_dims(Random& random, size_t rank) {
  std::vector<int64_t> dims = draw_permutation(random, rank);
  dims.resize(random.between(0, std::ssize(dims)));
  return dims;
}

Op clone_op() {
  // The output's layout says where the elements go, so the memory format changes nothing.
  const std::vector<std::string> formats{"contiguous_format", "preserve_format", "channels_last",
                                         "channels_last_3d"};
  Op op =
      movement_op("clone", {"contiguous", "alias", "alias_copy", "detach", "detach_copy", "lift_fresh_copy"},
                  {{"memory_format", AttrType::text, kNone, formats}});
  define_view(op, [](Call& call) { return call.in(0).shape; }, same_order);
  op.generate = [formats](Random& random, DType dtype) {
    Example example{{}, {TensorType{dtype, draw_shape(random, 0, kMaxRank)}}};
    if (random.chance(0.1)) example.attrs.set("memory_format", formats[random.between(0, 1)]);
    return example;
  };
  return op;
}

Shape permute_shape(Call& call) {
  const TensorDesc& x = call.in(0);
  if (std::ssize(call.attrs.integers("dims")) != x.rank()) {
    fail("dims {} must name each of the input's {} dims", to_string(call.attrs.integers("dims")), x.rank());
  }
  return permuted(x.shape, resolve_dims(call, "dims", x.rank()));
}

Op permute_op() {
  Op op = movement_op("permute", {"permute_copy"}, {{"dims", AttrType::integers}});
  define_view(op, permute_shape, [](const Call& call, const View& x) {
    return View{call.out().shape, permuted(x.strides, call.attrs.integers("dims")), x.offset};
  });
  op.generate = [](Random& random, DType dtype) {
    const Shape shape = draw_shape(random, 0, kMaxRank);
    return Example{{{"dims", draw_permutation(random, shape.size())}}, {TensorType{dtype, shape}}};
  };
  return op;
}

std::vector<int64_t> swapped(const Call& call, std::vector<int64_t> list) {
  if (!list.empty()) std::swap(list[call.attrs.integer("dim0")], list[call.attrs.integer("dim1")]);
  return list;
}

Shape transpose_shape(Call& call) {
  for (const char* attr : {"dim0", "dim1"}) resolve_dim(call, attr, call.in(0).rank());
  return swapped(call, call.in(0).shape);
}

Op transpose_op() {
  Op op = movement_op("transpose", {"transpose_copy", "swapdims"}, {{"dim0"}, {"dim1"}});
  define_view(op, transpose_shape, [](const Call& call, const View& x) {
    return View{call.out().shape, swapped(call, x.strides), x.offset};
  });
  op.generate = [](Random& random, DType dtype) {
    const Shape shape = draw_shape(random);
    return Example{{{"dim0", draw_dim(random, shape.size())}, {"dim1", draw_dim(random, shape.size())}},
                   {TensorType{dtype, shape}}};
  };
  return op;
}

Shape reshape_shape(Call& call) {
  if (call.attrs.has("shape") == call.attrs.has("size")) fail("give `shape`, or `size` as `view` does");
  const Shape given = checked_sizes(call, call.attrs.has("shape") ? "shape" : "size", -1);
  if (std::ranges::count(given, -1) > 1) fail("shape {} has more than one -1", to_string(given));
  Shape shape = given;
  std::ranges::replace(shape, -1, 1);
  check_shape(shape);
  const int64_t count = call.in(0).numel();
  if (const auto open = std::ranges::find(given, -1); open != given.end()) {
    if (numel(shape) == 0) fail("the -1 in shape {} could be any size", to_string(given));
    shape[open - given.begin()] = count / numel(shape);
  }
  if (numel(shape) != count) fail("shape {} can't hold the input's {} elements", to_string(given), count);
  call.attrs.set("shape", shape);
  call.attrs.set("size", kNone);
  return shape;
}

Op reshape_op() {
  Op op = movement_op("reshape", {"view", "view_copy", "_unsafe_view"},
                      {{"shape", AttrType::integers, kNone}, {"size", AttrType::integers, kNone}});
  define_view(op, reshape_shape, same_order);
  op.generate = [](Random& random, DType dtype) {
    const Shape shape = draw_shape(random);
    Shape target(random.between(1, 5), 1);
    for (const int64_t size : shape) target[random.next() % target.size()] *= size;
    if (numel(shape) > 0 && random.chance(0.4)) target[random.next() % target.size()] = -1;
    return Example{{{random.pick({"shape", "size"}), target}}, {TensorType{dtype, shape}}};
  };
  return op;
}

Shape squeeze_shape(Call& call) {
  const TensorDesc& x = call.in(0);
  if (!call.attrs.has("dim")) call.attrs.set("dim", all_dims(x.shape.size()));
  const std::vector<int64_t> dims = resolve_dims(call, "dim", x.rank());
  Shape shape;
  for (int64_t dim = 0; dim < x.rank(); ++dim) {
    if (x.shape[dim] != 1 || std::ranges::count(dims, dim) == 0) shape.push_back(x.shape[dim]);
  }
  return shape;
}

Op squeeze_op() {
  Op op = movement_op("squeeze", {"squeeze_copy"}, {{"dim", AttrType::integers, kNone}});
  define_view(op, squeeze_shape, same_order);
  op.generate = [](Random& random, DType dtype) {
    const Shape shape = draw_broadcastable(random, draw_shape(random, 0, kMaxRank));
    Example example{{}, {TensorType{dtype, shape}}};
    if (random.chance(0.7)) example.attrs.set("dim", draw_some_dims(random, shape.size()));
    return example;
  };
  return op;
}

Shape unsqueeze_shape(Call& call) {
  Shape shape = call.in(0).shape;
  shape.insert(shape.begin() + resolve_dim(call, "dim", std::ssize(shape) + 1), 1);
  return shape;
}

Op unsqueeze_op() {
  Op op = movement_op("unsqueeze", {"unsqueeze_copy"}, {{"dim"}});
  define_view(op, unsqueeze_shape, same_order);
  op.generate = [](Random& random, DType dtype) {
    const Shape shape = draw_shape(random, 0, kMaxRank - 1);
    return Example{{{"dim", draw_dim(random, shape.size() + 1)}}, {TensorType{dtype, shape}}};
  };
  return op;
}

Shape expand_shape(Call& call) {
  const TensorDesc& x = call.in(0);
  const Shape given = checked_sizes(call, "size", -1);
  const int64_t added = std::ssize(given) - x.rank();
  if (added < 0) fail("size {} has fewer dims than the input {}", to_string(given), to_string(x.shape));
  Shape shape = given;
  for (int64_t dim = 0; dim < std::ssize(shape); ++dim) {
    const int64_t own = dim < added ? 1 : x.shape[dim - added];
    if (shape[dim] == -1 && dim < added) fail("size {} has -1 in a new dim", to_string(given));
    if (shape[dim] == -1) shape[dim] = own;
    if (own != 1 && own != shape[dim]) {
      fail("{} can't expand to {}: only a size of 1 may change", to_string(x.shape), to_string(given));
    }
  }
  call.attrs.set("size", shape);
  return shape;
}

Op expand_op() {
  Op op = movement_op("expand", {"expand_copy", "broadcast_to"},
                      {{"size", AttrType::integers}, {"implicit", AttrType::boolean, false}});
  define_view(op, expand_shape, [](const Call& call, const View& x) {
    return View{call.out().shape, broadcast_strides(x.sizes, x.strides, call.out().shape), x.offset};
  });
  op.generate = [](Random& random, DType dtype) {
    Shape size = draw_shape(random, 0, kMaxRank);
    const Shape shape = draw_broadcastable(random, size);
    if (!shape.empty() && random.chance(0.3)) size[size.size() - 1 - random.next() % shape.size()] = -1;
    return Example{{{"size", size}, {"implicit", random.chance(0.1)}}, {TensorType{dtype, shape}}};
  };
  return op;
}

Shape flip_shape(Call& call) {
  resolve_dims(call, "dims", call.in(0).rank());
  return call.in(0).shape;
}

View flipped(const Call& call, View x) {
  if (x.sizes.empty() || numel(x.sizes) == 0) return x;
  for (const int64_t dim : call.attrs.integers("dims")) {
    x.offset += (x.sizes[dim] - 1) * x.strides[dim];
    x.strides[dim] = -x.strides[dim];
  }
  return x;
}

Op flip_op() {
  Op op = movement_op("flip", {}, {{"dims", AttrType::integers}});
  define_view(op, flip_shape, flipped);
  op.generate = [](Random& random, DType dtype) {
    const Shape shape = draw_shape(random, 0, kMaxRank);
    return Example{{{"dims", draw_some_dims(random, shape.size())}}, {TensorType{dtype, shape}}};
  };
  return op;
}

}  // namespace

std::vector<Op> rearranging_ops() {
  return {clone_op(),   permute_op(),   transpose_op(), reshape_op(),
          squeeze_op(), unsqueeze_op(), expand_op(),    flip_op()};
}

}  // namespace opgate::movement
