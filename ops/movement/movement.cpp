#include <algorithm>
#include <utility>

#include "ops/graph/registry.hpp"
#include "ops/movement/copy_kernels.hpp"
#include "ops/movement/records.hpp"
#include "ops/movement/walk.hpp"
#include "ops/plan/kernel_table.hpp"
#include "support/error.hpp"

namespace opgate {
namespace movement {

Op movement_op(std::string name, std::vector<std::string> aliases, std::vector<AttrSpec> attrs) {
  Op op;
  op.name = std::move(name);
  op.aliases = std::move(aliases);
  op.family = "movement";
  op.inputs = {{"self"}};
  op.attrs = std::move(attrs);
  op.dtypes = kAllDTypes;
  op.bound = "exact: a copy does not round, and only a float texture may flush a subnormal";
  op.subnormals = Subnormals::kept;
  op.flops = [](const Call&) { return 0.0; };
  return op;
}

void define_view(Op& op, const std::function<Shape(Call&)>& shape, const ViewRule& rule) {
  op.infer = [shape](Call& call) { return std::vector<TensorType>{{call.in(0).dtype, shape(call)}}; };
  op.reference = [rule](auto& e) {
    walk(rule(e.call, dense_view(e.call.in(0).shape)),
         [&](int64_t index, int64_t address) { copy_element(e.in[0], address, e.out[0], index); });
  };
  register_kernels(op, copy_kernels([rule](const Call& call) { return rule(call, View::of(call.in(0))); }));
}

int64_t resolve_dim(Call& call, std::string_view attr, int64_t rank) {
  const int64_t dim = normalize_dim(call.attrs.integer(attr), rank);
  call.attrs.set(attr, dim);
  return dim;
}

std::vector<int64_t> resolve_dims(Call& call, std::string_view attr, int64_t rank) {
  std::vector<int64_t> dims;
  for (const int64_t given : call.attrs.integers(attr)) {
    const int64_t dim = normalize_dim(given, rank);
    if (std::ranges::count(dims, dim) > 0) {
      fail("{} {} names dim {} twice", attr, to_string(call.attrs.integers(attr)), dim);
    }
    dims.push_back(dim);
  }
  call.attrs.set(attr, dims);
  return dims;
}

void check_broadcasts_to(std::string_view operand, const Shape& shape, const Shape& target) {
  const auto fits = [](int64_t size, int64_t wanted) { return size == 1 || size == wanted; };
  if (shape.size() > target.size() || !std::equal(shape.rbegin(), shape.rend(), target.rbegin(), fits))
    fail("{} is {}, which does not broadcast to {}", operand, to_string(shape), to_string(target));
}

int64_t checked_size(const Call& call, std::string_view attr, int64_t min) {
  const int64_t value = call.attrs.integer(attr);
  if (value < min || value > kMaxElements)
    fail("{} is {}, but must be from {} to {}", attr, value, min, kMaxElements);
  return value;
}

const std::vector<int64_t>& checked_sizes(const Call& call, std::string_view attr, int64_t min) {
  const std::vector<int64_t>& values = call.attrs.integers(attr);
  for (const int64_t value : values) {
    if (value < min || value > kMaxElements) {
      fail("{} is {}, but each value must be from {} to {}", attr, to_string(values), min, kMaxElements);
    }
  }
  return values;
}

}  // namespace movement

std::vector<Op> movement_ops() {
  using namespace movement;
  std::vector<Op> ops;
  for (const auto& group : {creation_ops(),
                            rearranging_ops(),
                            restriding_ops(),
                            slicing_ops(),
                            placing_ops(),
                            {cat_op(), split_op(), copy_op()},
                            indexing_ops(),
                            row_writing_ops()}) {
    ops.insert(ops.end(), group.begin(), group.end());
  }
  return ops;
}

}  // namespace opgate
