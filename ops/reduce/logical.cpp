#include "ops/plan/dispatch_builder.hpp"
#include "ops/plan/kernel_table.hpp"
#include "ops/reduce/order.hpp"
#include "ops/reduce/reduce.hpp"
#include "ops/rows/fills.hpp"
#include "ops/rows/reduction.hpp"
#include "ops/rows/row_kernels.hpp"

namespace opgate::reduce {
namespace {

/// One non-zero element decides the result of `any`, and one zero element decides the result of `all`.
template <class R>
void expect_logical(Evaluation<R>& e, bool every) {
  const double limit = flush_limit(e);
  reduced_rows(e.call).for_each([&](int64_t row, Indices indices) {
    bool found = false;
    bool surely_found = false;
    bool uncertain = false;
    bool unknown = false;
    for (const int64_t index : indices) {
      const Ball<R> x = e.in[0][index];
      const bool decides = (x.value == 0) == every;
      const bool either = may_flush(x, limit) || (x.radius > 0 && std::abs(x.value) <= x.radius);
      found |= decides;
      surely_found |= decides && !either;
      uncertain |= either;
      unknown |= x.is_unconstrained();
    }
    e.out[0].set_integer(row, found != every ? 1 : 0);
    if (unknown || (uncertain && !surely_found)) e.out[0].set_unconstrained(row);
  });
}

/// Nearly all random rows give the same answer. In this fill, every second row has exactly one deciding
/// element, and the others have none.
void plant_deciders(const Rows& rows, Tensor& x, Random random, bool every) {
  rows.for_each([&](int64_t row, Indices indices) {
    const int64_t last = rows.length() - 1;
    if (last < 0) return;
    const int64_t decider =
        row % 2 == 1 ? -1 : probe_column(row / 2, rows.count() / 2, rows.length(), random);
    for (int64_t k = 0; k <= last; ++k) {
      const bool zero = (k == decider) == every;
      if (zero || x.dtype() == DType::boolean) x.set_real(indices[k], zero ? 0 : 1);
    }
  });
}

Op logical_op(const std::string& op_name, bool every) {
  // For a u8 input PyTorch gives a u8 result, for historical reasons.
  const auto result = [](Call& call) { return call.in(0).dtype == DType::u8 ? DType::u8 : DType::boolean; };
  Op op = reduction_op({.name = op_name, .dims = Dims::literal, .result = result});
  op.jumps = true;
  op.takes_ranges = true;
  op.subnormals = Subnormals::listed;
  op.bound = "exact; NaN counts as true, and a subnormal may count as true or false";
  op.reference = [every]<class R>(Evaluation<R>& e) { expect_logical(e, every); };
  op.exact_fill = [every](const Call& call, ExactKind kind, Random random, std::span<Tensor> inputs) {
    if (kind == ExactKind::small) plant_deciders(reduced_rows(call), inputs[0], random, every);
    return kind == ExactKind::small;
  };
  const auto extras = [every](DispatchBuilder& builder, const Call&) { builder.u32(every ? 1 : 0); };
  register_kernels(
      op, row_kernels(op_name, {.rows = reduced_rows, .general = {"ops/reduce/logical.comp", extras}}));
  return op;
}

}  // namespace

std::vector<Op> logical_ops() { return {logical_op("any", false), logical_op("all", true)}; }

}  // namespace opgate::reduce
