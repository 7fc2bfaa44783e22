#include <algorithm>

#include "ops/numerics/sum.hpp"
#include "ops/plan/dispatch_builder.hpp"
#include "ops/plan/kernel_table.hpp"
#include "ops/reduce/product.hpp"
#include "ops/reduce/reduce.hpp"
#include "ops/rows/fills.hpp"
#include "ops/rows/mean.hpp"
#include "ops/rows/read_row.hpp"
#include "ops/rows/reduction.hpp"
#include "support/error.hpp"

namespace opgate::reduce {
namespace {

const AttrSpec kDTypeAttr{"dtype", AttrType::dtype, kNone};

/// As in PyTorch, integers and bool are widened to i64 unless `dtype` says otherwise.
DType total_dtype(Call& call) {
  const DType given = call.in(0).dtype;
  if (!call.attrs.has("dtype")) return is_float(given) ? given : DType::i64;
  const DType wanted = call.attrs.dtype("dtype");
  if (wanted == DType::boolean || (is_float(given) && !is_float(wanted))) {
    fail("{} cannot be accumulated as {}; use cast first", name(given), name(wanted));
  }
  return wanted;
}

DType mean_dtype(Call& call) {
  const DType dtype = total_dtype(call);
  if (!is_float(dtype))
    fail("the mean of {} needs a float dtype attribute, or a cast first", name(call.in(0).dtype));
  return dtype;
}

void draw_total_dtype(Random& random, DType given, Attrs& attrs) {
  if (!random.chance(0.15)) return;
  const DType wanted =
      is_float(given) ? random.pick(kFloats.list()) : random.pick({DType::i32, DType::u8, DType::f32});
  attrs.set("dtype", std::string(name(wanted)));
}

template <class R>
Ball<R> row_sum(const Evaluation<R>& e, Indices indices) {
  const Arithmetic<R> math = arithmetic_of(e);
  Sum<R> sum(math);
  for (const Ball<R>& term : read_row(e, indices)) sum.add(term);
  return sum.result();
}

/// Wrapping at the end gives the same sum or product as wrapping at each step, so 64 bits are enough for
/// every integer dtype.
template <class R, class Combine>
int64_t fold_integers(const Evaluation<R>& e, Indices indices, uint64_t total, Combine combine) {
  for (const int64_t index : indices) total = combine(total, static_cast<uint64_t>(e.in[0].integer(index)));
  return static_cast<int64_t>(total);
}

template <class R>
void scan_row(Evaluation<R>& e, Indices indices) {
  if (!is_float(e.out[0].dtype())) {
    uint64_t total = 0;
    for (const int64_t index : indices) {
      total += static_cast<uint64_t>(e.in[0].integer(index));
      e.out[0].set_integer(index, static_cast<int64_t>(total));
    }
    return;
  }
  const Arithmetic<R> math = arithmetic_of(e);
  const std::vector<Ball<R>> terms = read_row(e, indices);
  Sum<R> sum(math);
  for (size_t k = 0; k < terms.size(); ++k) {
    sum.add(terms[k]);
    e.out[0].set(indices[k], sum.result());
  }
}

Op summing_op(const std::string& op_name, DType (*result)(Call&), bool average) {
  Op op = reduction_op({.name = op_name, .result = result});
  op.attrs.push_back(kDTypeAttr);
  op.exact_fill = average ? moment_fill(reduced_rows) : sum_fill(reduced_rows);
  const auto extras = [average](DispatchBuilder& builder, const Call&) { builder.u32(average ? 1 : 0); };
  register_kernels(op, row_kernels(op_name, {.rows = reduced_rows,
                                             .general = {"ops/reduce/accumulate.comp", extras},
                                             .dense = {"ops/reduce/sum_dense.comp", extras}}));
  return op;
}

Op sum_op() {
  Op op = summing_op("sum", total_dtype, false);
  op.bound = "n ULP of the sum of |x|, for n terms in any order; exact if no order of summation can round";
  op.reference = []<class R>(Evaluation<R>& e) {
    reduced_rows(e.call).for_each([&](int64_t row, Indices indices) {
      if (is_float(e.out[0].dtype())) {
        e.out[0].set(row, row_sum(e, indices));
      } else {
        e.out[0].set_integer(row, fold_integers(e, indices, 0, std::plus{}));
      }
    });
  };
  also_draw(op, draw_total_dtype);
  return op;
}

Op mean_op() {
  Op op = summing_op("mean", mean_dtype, true);
  op.bound =
      "the error of the sum, plus 4.5 ULP for dividing or for multiplying by a reciprocal; vulkan: each term "
      "may be scaled first";
  op.reference = []<class R>(Evaluation<R>& e) {
    reduced_rows(e.call).for_each([&](int64_t row, Indices indices) {
      const Arithmetic<R> math = arithmetic_of(e);
      Mean<R> mean(math);
      for (const Ball<R>& term : read_row(e, indices)) mean.add(term);
      e.out[0].set(row, mean.result());
    });
  };
  also_draw(op, [](Random& random, DType given, Attrs& attrs) {
    if (!is_float(given) || random.chance(0.15))
      attrs.set("dtype", std::string(name(random.pick(kFloats.list()))));
  });
  return op;
}

Op prod_op() {
  Op op = reduction_op({.name = "prod", .dims = Dims::one, .result = total_dtype});
  op.attrs.push_back(kDTypeAttr);
  op.bound =
      "n ULP, for n factors in any order; exact if the product of the significands fits the dtype; wider if "
      "some order underflows";
  op.reference = []<class R>(Evaluation<R>& e) {
    reduced_rows(e.call).for_each([&](int64_t row, Indices indices) {
      if (is_float(e.out[0].dtype())) {
        e.out[0].set(row, bound_product<R>(arithmetic_of(e), read_row(e, indices)));
      } else {
        e.out[0].set_integer(row, fold_integers(e, indices, 1, std::multiplies{}));
      }
    });
  };
  // The factors of a longer row must be closer to 1, so that no order of multiplication overflows.
  op.domain = [](const Call& call, size_t) -> std::optional<Domain> {
    const DType dtype = call.in(0).dtype;
    if (!is_float(dtype)) return dtype == DType::boolean ? std::nullopt : std::optional(Domain{1, 9});
    const double reach = std::min(0.5, 32 / static_cast<double>(reduced_rows(call).length() + 1));
    return Domain{1 - reach, 1 + reach};
  };
  op.exact_fill = product_fill(reduced_rows);
  also_draw(op, draw_total_dtype);
  const auto extras = [](DispatchBuilder& builder, const Call&) { builder.define("PRODUCT").u32(0); };
  register_kernels(
      op, row_kernels("prod", {.rows = reduced_rows, .general = {"ops/reduce/accumulate.comp", extras}}));
  return op;
}

Op cumsum_op() {
  Op op{.name = "cumsum", .family = kFamily, .inputs = {{"self"}}};
  op.attrs = {{"dim", AttrType::integer}, kDTypeAttr};
  op.dtypes = kAllDTypes;
  op.bound = "each element has the bound of the sum of the terms up to it";
  op.infer = [](Call& call) -> std::vector<TensorType> {
    normalize_one_dim(call);
    return {{total_dtype(call), call.in(0).shape}};
  };
  op.reference = []<class R>(Evaluation<R>& e) {
    rows_along_dim(e.call).for_each([&](int64_t, Indices indices) { scan_row(e, indices); });
  };
  op.exact_fill = sum_fill(rows_along_dim);
  op.generate = [](Random& random, DType dtype) { return draw_along_dim(random, dtype); };
  also_draw(op, draw_total_dtype);
  register_kernels(
      op,
      row_kernels("cumsum", {.rows = rows_along_dim, .maps = true, .general = {"ops/reduce/cumsum.comp"}}));
  return op;
}

}  // namespace

std::vector<Op> accumulating_ops() { return {sum_op(), mean_op(), prod_op(), cumsum_op()}; }

}  // namespace opgate::reduce
