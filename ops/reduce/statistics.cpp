#include <algorithm>

#include "ops/plan/dispatch_builder.hpp"
#include "ops/plan/kernel_table.hpp"
#include "ops/reduce/reduce.hpp"
#include "ops/rows/fills.hpp"
#include "ops/rows/moments.hpp"
#include "ops/rows/reduction.hpp"
#include "ops/rows/softmax_row.hpp"
#include "support/error.hpp"

namespace opgate::reduce {
namespace {

/// Sets the attribute `correction`, whether the call gave that or the older `unbiased`.
DType resolve_correction(Call& call) {
  Attrs& attrs = call.attrs;
  const double implied = attrs.has("unbiased") && !attrs.boolean("unbiased") ? 0 : 1;
  if (!attrs.has("correction")) attrs.set("correction", static_cast<int64_t>(implied));
  const double correction = attrs.real("correction");
  if (!std::isfinite(correction)) fail("correction is {}, but it must be finite", correction);
  if (attrs.has("unbiased") && correction != implied) {
    fail("correction is {}, but unbiased means {}: give only one of them", correction, implied);
  }
  return call.in(0).dtype;
}

double degrees_of_freedom(const Call& call) {
  const auto length = static_cast<double>(reduced_rows(call).length());
  return length == 0 ? 0 : std::max(length - call.attrs.real("correction"), 0.0);
}

template <class R>
Ball<R> corrected_variance(const Arithmetic<R>& math, const Moments<R>& moments, R count, R freedom) {
  const Ball<R> variance = moments.variance;
  if (variance.is_unconstrained() || std::isnan(variance.value)) return variance;
  const R value = variance.value * count / freedom;
  if (freedom == 0) {
    // For one element, every kernel gets a sum of squares of exactly zero. For more, a sum that may or may
    // not be zero gives NaN or infinity.
    const bool certain = count == 1 || moments.least_variance > 0;
    return certain ? Ball<R>{value} : Ball<R>::unconstrained(value);
  }
  // A fractional correction is rounded before it is subtracted.
  const R ulps = R{4.5} + std::abs(count - freedom) / freedom;
  return math.rounded({value, variance.radius * count / freedom}, ulps);
}

Op var_op() {
  Op op = reduction_op({.name = "var", .dtypes = kFloats, .result = resolve_correction});
  op.attrs.push_back({"correction", AttrType::scalar, kNone});
  op.attrs.push_back({"unbiased", AttrType::boolean, kNone});
  op.bound =
      "2 d sigma + d^2, where d is the error of the mean, plus n + 32 ULP; the two-pass algorithm and "
      "Welford's method pass, but E[x^2] - E[x]^2 does not";
  op.reference = []<class R>(Evaluation<R>& e) {
    const R freedom = degrees_of_freedom(e.call);
    reduced_rows(e.call).for_each([&](int64_t row, Indices indices) {
      const Moments<R> moments = bound_moments<R>(e.math, read_row(e, indices));
      e.out[0].set(row, corrected_variance(e.math, moments, static_cast<R>(indices.size()), freedom));
    });
  };
  op.exact_fill = moment_fill(reduced_rows);
  also_draw(op, [](Random& random, DType, Attrs& attrs) {
    if (random.chance(0.5)) {
      attrs.set("correction", random.pick({0.0, 1.0, 2.0, 0.5}));
    } else if (random.chance(0.5)) {
      attrs.set("unbiased", random.chance(0.5));
    }
  });
  op.flops = flops_per_input(4);
  const auto extras = [](DispatchBuilder& builder, const Call& call) {
    builder.scalar(working_dtype(call), degrees_of_freedom(call));
  };
  register_kernels(op,
                   row_kernels("var", {.rows = reduced_rows, .general = {"ops/reduce/var.comp", extras}}));
  return op;
}

Op logsumexp_op() {
  const auto result = [](Call& call) { return is_float(call.in(0).dtype) ? call.in(0).dtype : DType::f32; };
  Op op = reduction_op({.name = "logsumexp", .result = result});
  op.bound =
      "an absolute error: the relative error of softmax's sum, plus the errors of log and of adding the "
      "maximum";
  op.reference = []<class R>(Evaluation<R>& e) {
    reduced_rows(e.call).for_each([&](int64_t row, Indices indices) {
      const std::vector<Ball<R>> logits = read_row(e, indices);
      e.out[0].set(row, norm::SoftmaxRow<R>(e.math, logits).log_sum_exp());
    });
  };
  op.domain = [](const Call& call, size_t) {
    return is_float(call.in(0).dtype) ? std::optional(Domain{-4, 4}) : std::nullopt;
  };
  op.exact_fill = logit_fill(reduced_rows);
  op.flops = flops_per_input(4);
  register_kernels(
      op, row_kernels("logsumexp", {.rows = reduced_rows, .general = {"ops/reduce/logsumexp.comp"}}));
  return op;
}

}  // namespace

std::vector<Op> statistic_ops() { return {var_op(), logsumexp_op()}; }

}  // namespace opgate::reduce
