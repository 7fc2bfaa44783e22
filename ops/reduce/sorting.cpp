#include "ops/reduce/sorting.hpp"

#include "ops/graph/steps.hpp"
#include "ops/plan/kernel_table.hpp"
#include "ops/reduce/reduce.hpp"
#include "ops/reduce/sorting_kernels.hpp"
#include "ops/rows/reduction.hpp"
#include "support/error.hpp"

namespace opgate::reduce {
namespace {

int64_t sorted_length(const Call& call) { return rows_along_dim(call).length(); }

std::vector<TensorType> infer_sorting(Call& call) {
  normalize_one_dim(call);
  const int64_t dim = call.attrs.integer("dim");
  const int64_t keep = sorting_of(call).keep;
  Shape shape = call.in(0).shape;
  if (keep < 0 || keep > sorted_length(call)) {
    fail("k is {}, but it must be from 0 to {}, the size of dim {}", keep, sorted_length(call), dim);
  }
  if (!shape.empty()) shape[dim] = keep;
  return {{call.in(0).dtype, shape}, {DType::i64, shape}};
}

Op sorting_op(const std::string& op_name, DTypeSet dtypes, std::vector<AttrSpec> attrs) {
  Op op{.name = op_name, .family = kFamily, .inputs = {{"self"}}};
  op.outputs = {{"values"}, {"indices", Role::index}};
  op.attrs = std::move(attrs);
  op.dtypes = dtypes;
  op.jumps = true;
  op.takes_ranges = true;
  op.subnormals = Subnormals::listed;
  op.infer = infer_sorting;
  op.reference = sorting_reference();
  op.flops = flops_per_input(1);
  register_kernels(op, sorting_kernels(op_name));
  return op;
}

Op sort_op() {
  Op op = sorting_op("sort", kAllDTypes,
                     {{"dim", AttrType::integer, int64_t{-1}},
                      {"descending", AttrType::boolean, false},
                      {"stable", AttrType::boolean, false}});
  op.bound = "exact; NaN is the largest value; without `stable`, equal elements may come in any order";
  op.generate = [](Random& random, DType dtype) {
    Example example = draw_along_dim(random, dtype);
    example.attrs.set("descending", random.chance(0.5));
    example.attrs.set("stable", random.chance(0.5));
    return example;
  };
  return op;
}

/// `sort` without its values. Its kernel runs that of `sort`.
Op argsort_op(const Op& sort) {
  Op op = sort;
  op.name = "argsort";
  op.outputs = {{"out", Role::index}};
  op.infer = [](Call& call) { return std::vector{infer_sorting(call).back()}; };
  define_by_steps(op, [](Steps& s) { return std::vector{s.add_all("sort", {s.in(0)}, s.attrs()).back()}; });
  return op;
}

Op topk_op() {
  Op op = sorting_op("topk", kNumbers,
                     {{"k", AttrType::integer},
                      {"dim", AttrType::integer, int64_t{-1}},
                      {"largest", AttrType::boolean, true},
                      {"sorted", AttrType::boolean, true}});
  op.bound =
      "exact; NaN is the largest value; any choice among equal elements passes; without `sorted`, any order "
      "passes";
  op.generate = [](Random& random, DType dtype) {
    Example example = draw_along_dim(random, dtype);
    const Shape& shape = example.inputs[0]->shape;
    const int64_t length = TensorDesc{dtype, shape}.size(shape.empty() ? -1 : example.attrs.integer("dim"));
    example.attrs.set("k", random.pick({random.between(0, length), std::min<int64_t>(length, 1), length}));
    example.attrs.set("largest", random.chance(0.5));
    example.attrs.set("sorted", random.chance(0.7));
    return example;
  };
  return op;
}

}  // namespace

Sorting sorting_of(const Call& call) {
  const Attrs& attrs = call.attrs;
  if (!attrs.has("k")) return {sorted_length(call), attrs.boolean("descending"), attrs.boolean("stable")};
  // As in PyTorch, a rank-0 input is returned unchanged even when k is 0.
  const int64_t keep = call.in(0).rank() == 0 && attrs.integer("k") == 0 ? 1 : attrs.integer("k");
  return {keep, attrs.boolean("largest"), false, attrs.boolean("sorted")};
}

std::vector<Op> sorting_ops() {
  const Op sort = sort_op();
  return {sort, argsort_op(sort), topk_op()};
}

}  // namespace opgate::reduce
