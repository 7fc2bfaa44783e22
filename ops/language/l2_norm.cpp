#include "ops/graph/steps.hpp"
#include "ops/language/records.hpp"
#include "ops/rows/fills.hpp"
#include "ops/rows/reduction.hpp"
#include "support/error.hpp"

namespace opgate::language {

Op l2_norm_op() {
  Op op{.name = "l2_norm",
        .family = kFamily,
        .inputs = {{"input"}},
        .attrs = {{"dim", AttrType::integer, int64_t{-1}}, {"eps", AttrType::real, 1e-12}},
        .dtypes = kFloats,
        .bound = "half the relative error of the sum of the squares, plus a few ULP",
        .domain = [](const Call&, size_t) { return Domain{-1, 2}; },
        .exact_fill = reduce::moment_fill(reduce::rows_along_dim),
        .flops = reduce::flops_per_input(3)};
  op.infer = [](Call& call) {
    reduce::normalize_one_dim(call);
    if (!(call.attrs.real("eps") >= 0)) fail("eps is {}, but it can't be negative", call.attrs.real("eps"));
    return std::vector<TensorType>{{call.in(0).dtype, call.in(0).shape}};
  };
  op.generate = [](Random& random, DType dtype) {
    Example example = reduce::draw_along_dim(random, dtype);
    if (random.chance(0.5)) example.attrs.set("eps", random.pick({0.0, 1e-6, 0.1, 10.0}));
    return example;
  };
  define_by_steps(op, [](Steps& s) -> std::vector<ValueId> {
    const double eps = s.attrs().real("eps");
    const ValueId squares = s.add("mul", {s.in(0), s.in(0)});
    const ValueId total = s.add("sum", {squares}, {{"dim", s.attrs().get("dim")}, {"keepdim", true}});
    // The limit comes before the root, so that the bound of a sum near zero does not reach below zero.
    const ValueId length = s.add("sqrt", {s.add("clamp", {total}, {{"min", eps * eps}})});
    return {s.add("mul", {s.in(0), s.add("reciprocal", {length})})};
  });
  return op;
}

}  // namespace opgate::language
