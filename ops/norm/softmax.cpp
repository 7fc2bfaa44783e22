#include "ops/norm/norm.hpp"
#include "ops/plan/dispatch_builder.hpp"
#include "ops/plan/kernel_table.hpp"
#include "ops/rows/fills.hpp"
#include "ops/rows/read_row.hpp"
#include "ops/rows/reduction.hpp"
#include "ops/rows/softmax_row.hpp"
#include "ops/tensor/draw.hpp"
#include "support/error.hpp"

namespace opgate::norm {
namespace {

std::vector<TensorType> infer_softmax(Call& call) {
  reduce::normalize_one_dim(call);
  DType dtype =
      call.attrs.boolean("half_to_float") ? wider_float(call.in(0).dtype, DType::f32) : call.in(0).dtype;
  if (call.attrs.has("dtype")) dtype = call.attrs.dtype("dtype");
  if (!is_float(dtype)) fail("dtype is {}, but it must be a float dtype", name(dtype));
  return {{dtype, call.in(0).shape}};
}

Example draw_softmax(Random& random, DType dtype) {
  Example example = reduce::draw_along_dim(random, dtype);
  if (random.chance(0.1)) {
    example.attrs.set("dtype", std::string(name(random.pick(kFloats.list()))));
  } else if (dtype == DType::f16 && random.chance(0.1)) {
    example.attrs.set("half_to_float", true);
  }
  return example;
}

Op softmax_op(const std::string& op_name, bool logarithm) {
  Op op{.name = op_name, .aliases = {"_" + op_name}, .family = kFamily, .inputs = {{"self"}}};
  op.attrs = {{"dim", AttrType::integer},
              {"dtype", AttrType::dtype, kNone},
              {"half_to_float", AttrType::boolean, false}};
  op.dtypes = kFloats;
  op.infer = infer_softmax;
  op.reference = [logarithm]<class R>(Evaluation<R>& e) {
    const Arithmetic<R> math = reduce::arithmetic_of(e);
    reduce::rows_along_dim(e.call).for_each([&](int64_t, reduce::Indices indices) {
      const std::vector<Ball<R>> logits = reduce::read_row(e, indices);
      const SoftmaxRow<R> row(math, logits);
      if (!logarithm) return reduce::set_row(e.out[0], indices, row.weights());
      for (size_t k = 0; k < indices.size(); ++k) e.out[0].set(indices[k], row.log_weight(k));
    });
  };
  op.domain = [](const Call&, size_t) { return Domain{-4, 4}; };
  op.exact_fill = reduce::logit_fill(reduce::rows_along_dim);
  op.generate = draw_softmax;
  op.flops = reduce::flops_per_input(5);

  const auto extras = [logarithm](DispatchBuilder& builder, const Call&) { builder.u32(logarithm ? 1 : 0); };
  register_kernels(op, reduce::row_kernels(op_name, {.rows = reduce::rows_along_dim,
                                                     .maps = true,
                                                     .general = {"ops/norm/softmax.comp", extras},
                                                     .dense = {"ops/norm/softmax_dense.comp", extras}}));
  return op;
}

}  // namespace

std::vector<Op> softmax_ops() {
  Op softmax = softmax_op("softmax", false);
  softmax.bound =
      "a relative error: that of exp(x - max), plus 5 ULP for each non-zero term, because an online softmax "
      "rescales its sum; a sum of ones is exact";
  Op log_softmax = softmax_op("log_softmax", true);
  log_softmax.bound =
      "an absolute error: that of x - max, plus the relative error of softmax's sum, plus the error of log";
  return {softmax, log_softmax};
}

}  // namespace opgate::norm
