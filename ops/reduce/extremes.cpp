#include <algorithm>
#include <limits>

#include "ops/graph/steps.hpp"
#include "ops/plan/dispatch_builder.hpp"
#include "ops/plan/kernel_table.hpp"
#include "ops/reduce/order.hpp"
#include "ops/reduce/reduce.hpp"
#include "ops/rows/fills.hpp"
#include "ops/rows/reduction.hpp"
#include "ops/rows/row_kernels.hpp"
#include "support/error.hpp"

namespace opgate::reduce {
namespace {

struct Extreme {
  bool smallest = false;
  bool index = false;  ///< The result is the index of the extreme, and not its value.
};

/// The column of the first NaN or, if there is none, of the first extreme.
int64_t extreme_column(const Tensor& x, Indices indices, bool smallest) {
  const auto rank = [&](int64_t index) {
    const uint64_t key = order_key(x, index);
    const bool nan = is_float(x.dtype()) && key == ~uint64_t{0};
    return smallest && !nan ? ~key : key;
  };
  return std::ranges::max_element(indices, {}, rank) - indices.begin();
}

/// Also allows the index of every element that is equal to the extreme. NaNs count as equal.
void allow_ties(const Tensor& x, Expected& out, int64_t row, Indices indices) {
  const uint64_t key = order_key(x, indices[out.integer(row)]);
  for (int64_t k = 0; k < std::ssize(indices); ++k) {
    if (order_key(x, indices[k]) == key) out.allow_integer(row, k);
  }
}

/// Also allows every element that could be the extreme if some elements were flushed or changed within their
/// error bounds.
template <class R>
void allow_other_candidates(Evaluation<R>& e, Extreme extreme, int64_t row, Indices indices) {
  const double limit = flush_limit(e);
  const auto span_of = [&](int64_t index) {
    const Ball<R> x = extreme.smallest ? -e.in[0][index] : e.in[0][index];
    const R seen = may_flush(x, limit) ? 0 : x.value;
    return std::pair{std::min(x.lower(), seen), std::max(x.upper(), seen)};
  };
  Expected& out = e.out[0];
  if (std::ranges::any_of(indices, [&](int64_t index) { return e.in[0][index].is_unconstrained(); })) {
    out.set_unconstrained(row);
    return;
  }
  R floor = -std::numeric_limits<R>::infinity();
  for (const int64_t index : indices) {
    if (std::isnan(e.in[0][index].value)) return;
    floor = std::max(floor, span_of(index).first);
  }
  R earlier = -std::numeric_limits<R>::infinity();
  for (size_t k = 0; k < indices.size(); ++k) {
    const auto [lower, upper] = span_of(indices[k]);
    const bool wins_ties = upper > earlier || e.math.precision().any_tie;
    if (upper >= floor && extreme.index && wins_ties) out.allow_integer(row, static_cast<int64_t>(k));
    if (upper >= floor && !extreme.index) {
      out.allow(row, e.in[0][indices[k]]);
      if (may_flush(e.in[0][indices[k]], limit)) out.allow(row, Ball<R>{});
    }
    earlier = std::max(earlier, lower);
  }
}

template <class R>
void expect_extremes(Evaluation<R>& e, Extreme extreme) {
  const Rows rows = reduced_rows(e.call);
  rows.for_each([&](int64_t row, Indices indices) {
    const int64_t column = extreme_column(e.in[0].tensor(), indices, extreme.smallest);
    if (extreme.index) {
      e.out[0].set_integer(row, column);
    } else {
      expect_element(e, row, indices[column]);
    }
  });
  if (extreme.index && e.math.precision().any_tie) {
    rows.for_each_serially(
        [&](int64_t row, Indices indices) { allow_ties(e.in[0].tensor(), e.out[0], row, indices); });
  }
  if (!any_uncertain(e)) return;
  rows.for_each_serially(
      [&](int64_t row, Indices indices) { allow_other_candidates(e, extreme, row, indices); });
}

/// Puts one extreme element into each row of small integers. Half of the rows get an equal element later in
/// the row.
void plant_extremes(const Rows& rows, Tensor& x, Random random, bool smallest) {
  const bool boolean = x.dtype() == DType::boolean;
  const double lowest = is_unsigned_integer(x.dtype()) || boolean ? 0 : -5;
  const double extreme = smallest ? lowest : (boolean ? 1 : 5);
  rows.for_each([&](int64_t row, Indices indices) {
    if (boolean) {
      for (const int64_t index : indices) x.set_real(index, 1 - extreme);
    }
    const int64_t first = probe_column(row, rows.count(), rows.length(), random);
    Random tie = random.fork(~static_cast<uint64_t>(row));
    x.set_real(indices[first], extreme);
    if (tie.chance(0.5)) x.set_real(indices[tie.between(first, rows.length() - 1)], extreme);
  });
}

Op extreme_op(const std::string& op_name, Extreme extreme) {
  Reduction reduction{.name = op_name, .needs_elements = true};
  if (extreme.index) {
    reduction.dims = Dims::one;
    reduction.dtypes = kNumbers;
    reduction.result = [](Call&) { return DType::i64; };
  }
  Op op = reduction_op(reduction);
  if (extreme.index) op.outputs = {{"out", Role::index}};
  op.jumps = extreme.index;
  op.takes_ranges = extreme.index;
  op.subnormals = Subnormals::listed;
  op.bound = extreme.index ? "exact: the index of the first NaN, or else of the first extreme"
                           : "exact; NaN if the row holds a NaN";
  op.reference = [extreme]<class R>(Evaluation<R>& e) { expect_extremes(e, extreme); };
  op.exact_fill = [extreme](const Call& call, ExactKind kind, Random random, std::span<Tensor> inputs) {
    if (kind == ExactKind::small) plant_extremes(reduced_rows(call), inputs[0], random, extreme.smallest);
    return kind == ExactKind::small;
  };
  const auto extras = [extreme](DispatchBuilder& builder, const Call&) {
    if (extreme.index) builder.define("INDEX");
    builder.u32(extreme.smallest ? 1 : 0);
  };
  register_kernels(
      op, row_kernels(op_name, {.rows = reduced_rows, .general = {"ops/reduce/extreme.comp", extras}}));
  return op;
}

/// max or min along a dim: the extreme, and its index.
Op extreme_with_index_op(const std::string& op_name, const Op& values, const Op& indices) {
  Op op = values;
  op.name = op_name;
  op.outputs = {{"values"}, {"indices", Role::index}};
  op.attrs = indices.attrs;
  op.bound = fmt::format("as for `{}` and `{}`", values.name, indices.name);
  op.jumps = true;
  op.infer = [infer = indices.infer, whole = values.name](Call& call) {
    if (!call.attrs.has("dim")) fail("it needs dim; {} reduces all dims", whole);
    const TensorType index = infer(call)[0];
    return std::vector<TensorType>{{call.in(0).dtype, index.shape}, index};
  };
  op.reference = {};
  op.generate = [](Random& random, DType dtype) {
    Example example = draw_along_dim(random, dtype, 1);
    example.attrs.set("keepdim", random.chance(0.5));
    return example;
  };
  define_by_steps(op, [value_op = values.name, index_op = indices.name](Steps& s) -> std::vector<ValueId> {
    const bool is_bool = s.dtype(s.in(0)) == DType::boolean;
    const ValueId numbers = is_bool ? s.add("cast", {s.in(0)}, {{"dtype", std::string("u8")}}) : s.in(0);
    return {s.add(value_op, {s.in(0)}, s.attrs()), s.add(index_op, {numbers}, s.attrs())};
  });
  return op;
}

}  // namespace

std::vector<Op> extreme_ops() {
  const Op amax = extreme_op("amax", {});
  const Op amin = extreme_op("amin", {.smallest = true});
  const Op argmax = extreme_op("argmax", {.index = true});
  const Op argmin = extreme_op("argmin", {.smallest = true, .index = true});
  return {amax,
          amin,
          argmax,
          argmin,
          extreme_with_index_op("max", amax, argmax),
          extreme_with_index_op("min", amin, argmin)};
}

}  // namespace opgate::reduce
