#include "ops/rows/reduction.hpp"

#include <algorithm>
#include <numeric>

#include "ops/tensor/draw.hpp"
#include "support/error.hpp"

namespace opgate::reduce {
namespace {

std::vector<int64_t> every_dim(const Call& call) {
  std::vector<int64_t> dims(call.in(0).shape.size());
  std::iota(dims.begin(), dims.end(), 0);
  return dims;
}

std::vector<int64_t> reduced_dims(const Call& call) {
  const AttrValue& dim = call.attrs.get("dim");
  if (const auto* one = std::get_if<int64_t>(&dim)) return {*one};
  return call.attrs.has("dim") ? call.attrs.integers("dim") : every_dim(call);
}

void normalize_dim_list(Call& call, Dims form) {
  std::vector<int64_t> dims = reduced_dims(call);
  if (dims.empty() && form == Dims::list) dims = every_dim(call);
  for (int64_t& dim : dims) dim = normalize_dim(dim, call.in(0).rank());
  std::ranges::sort(dims);
  if (const auto twice = std::ranges::adjacent_find(dims); twice != dims.end()) {
    fail("dim {} names dim {} twice", to_string(call.attrs.integers("dim")), *twice);
  }
  call.attrs.set("dim", dims);
}

Shape reduced_shape(const Call& call, bool needs_elements) {
  const std::vector<int64_t> dims = reduced_dims(call);
  const TensorDesc& x = call.in(0);
  Shape shape;
  for (int64_t dim = 0; dim < x.rank(); ++dim) {
    if (!std::ranges::binary_search(dims, dim)) {
      shape.push_back(x.size(dim));
      continue;
    }
    if (needs_elements && x.size(dim) == 0) {
      fail("dim {} of {} is empty, and an empty row has no extreme", dim, to_string(x.shape));
    }
    if (call.attrs.boolean("keepdim")) shape.push_back(1);
  }
  return shape;
}

Example draw_reduction(const Reduction& reduction, Random& random, DType dtype) {
  Example example = draw_along_dim(random, dtype, reduction.needs_elements ? 1 : 0);
  const auto rank = static_cast<int64_t>(example.inputs[0]->shape.size());
  if (random.chance(0.15)) {
    example.attrs = {};
  } else if (reduction.dims != Dims::one && random.chance(0.5)) {
    std::vector<int64_t> dims;
    for (int64_t dim = rank; dim-- > 0;) {
      if (random.chance(0.5)) dims.push_back(random.chance(0.5) ? dim : dim - rank);
    }
    example.attrs.set("dim", dims);
  }
  example.attrs.set("keepdim", random.chance(0.5));
  return example;
}

}  // namespace

void normalize_one_dim(Call& call) {
  call.attrs.set("dim", normalize_dim(call.attrs.integer("dim"), call.in(0).rank()));
}

Rows rows_along_dim(const Call& call) { return {call.in(0).shape, {call.attrs.integer("dim")}}; }

Example draw_along_dim(Random& random, DType dtype, int64_t min_size) {
  const Shape shape = draw_shape(random, 0, 5, min_size);
  const int64_t dim = random.chance(0.4) ? -1 : draw_dim(random, shape.size());
  return {{{"dim", dim}}, {TensorType{dtype, shape}}};
}

Op reduction_op(const Reduction& reduction) {
  Op op{.name = reduction.name, .family = kFamily, .inputs = {{"self"}}};
  op.attrs = {{"dim", reduction.dims == Dims::one ? AttrType::integer : AttrType::integers, kNone},
              {"keepdim", AttrType::boolean, false}};
  op.dtypes = reduction.dtypes;
  op.infer = [reduction](Call& call) -> std::vector<TensorType> {
    if (reduction.dims != Dims::one) {
      normalize_dim_list(call, reduction.dims);
    } else if (call.attrs.has("dim")) {
      normalize_one_dim(call);
    }
    const DType dtype = reduction.result ? reduction.result(call) : call.in(0).dtype;
    return {{dtype, reduced_shape(call, reduction.needs_elements)}};
  };
  op.generate = [reduction](Random& random, DType dtype) { return draw_reduction(reduction, random, dtype); };
  op.flops = flops_per_input(1);
  return op;
}

Rows reduced_rows(const Call& call) { return {call.in(0).shape, reduced_dims(call)}; }

void also_draw(Op& op, const std::function<void(Random&, DType, Attrs&)>& more) {
  op.generate = [first = op.generate, more](Random& random, DType dtype) {
    Example example = first(random, dtype);
    more(random, dtype, example.attrs);
    return example;
  };
}

decltype(Op::flops) flops_per_input(double flops) {
  return [flops](const Call& call) { return flops * static_cast<double>(call.in(0).numel()); };
}

}  // namespace opgate::reduce
