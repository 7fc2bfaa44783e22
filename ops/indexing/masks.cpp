// The ops that number the elements that are not zero, in row-major order.
#include <algorithm>
#include <cmath>

#include "ops/indexing/indexing.hpp"
#include "ops/movement/records.hpp"
#include "ops/movement/walk.hpp"
#include "ops/plan/dispatch_builder.hpp"
#include "ops/plan/kernel_table.hpp"
#include "ops/tensor/draw.hpp"
#include "support/error.hpp"

namespace opgate::indexing {
namespace {

constexpr int64_t kShortestRankPart = 64;

/// A plan that writes ranks to its first scratch tensor. Element i counts the elements before i that are not
/// zero, and one more element counts them all. The input is broadcast to `shape`.
Plan plan_ranks(const Call& call, size_t input, const Shape& shape) {
  const TensorDesc& x = call.in(input);
  const int64_t count = numel(shape);
  // An invocation loops over one part and over the totals of the parts, so both are about equally long.
  const int64_t span =
      std::max(kShortestRankPart, static_cast<int64_t>(std::sqrt(static_cast<double>(count))));
  const TensorDesc totals{DType::u32, {count / span + 1}};
  Plan plan{.scratch = {{DType::u32, {count + 1}}, totals}};
  for (const int64_t numbers : {0, 1}) {
    plan.dispatches.push_back(DispatchBuilder("count_nonzero", "ops/indexing/ranks.comp")
                                  .tensor("x", Binding::input(input), as_bits(x), View::of(x, shape))
                                  .bind("ranks", Binding::scratch(0, Access::write), plan.scratch[0])
                                  .bind("totals", Binding::scratch(1, Access::read_write), totals)
                                  .u32(span)
                                  .u32(is_float(x.dtype) ? 1 : 0)
                                  .u32(numbers)
                                  .each_element(totals));
  }
  return plan;
}

std::vector<TensorType> infer_nonzero(Call& call) {
  if (!call.attrs.has("size")) call.attrs.set("size", call.in(0).numel());
  if (std::abs(call.attrs.real("fill_value")) > kMaxElements)
    fail("fill_value must be within ±{}", kMaxElements);
  return {{DType::i64, {movement::checked_size(call, "size", 0), call.in(0).rank()}}};
}

/// The output's values, if the elements for which `counts` is true are those that are not zero.
std::vector<int64_t> nonzero_rows(const Call& call, const std::function<bool(int64_t)>& counts) {
  std::vector<int64_t> rows;
  for (int64_t index = 0; index < call.in(0).numel() && std::ssize(rows) < call.out().numel(); ++index) {
    if (!counts(index)) continue;
    const std::vector<int64_t> coordinates = unravel(index, call.in(0).shape);
    rows.insert(rows.end(), coordinates.begin(), coordinates.end());
  }
  rows.resize(call.out().numel(), call.attrs.integer("fill_value"));
  return rows;
}

template <class R>
void expect_nonzero(Evaluation<R>& e) {
  const Input<R>& x = e.in[0];
  const R limit = flush_limit(e.math, x.dtype());
  const std::vector<int64_t> kept = nonzero_rows(e.call, [&](int64_t index) { return x[index].value != 0; });
  const std::vector<int64_t> flushed = nonzero_rows(
      e.call, [&](int64_t index) { return x[index].value != 0 && !(std::abs(x[index].value) < limit); });
  for (int64_t index = 0; index < std::ssize(kept); ++index) {
    e.out[0].set_integer(index, kept[index]);
    if (flushed[index] != kept[index]) e.out[0].allow_integer(index, flushed[index]);
  }
}

Plan plan_nonzero(const Request& request) {
  const Call& call = request.call;
  Shape shape = call.in(0).shape;
  Plan plan = plan_ranks(call, 0, shape);
  DispatchBuilder builder("nonzero", "ops/indexing/nonzero.comp");
  builder.tensor("y", Binding::output(), call.out())
      .bind("ranks", Binding::scratch(0, Access::read), plan.scratch[0])
      .u32(numel(shape))
      .u32(std::ssize(shape))
      .i32(call.attrs.integer("fill_value"));
  Strides strides = dense_strides(shape);
  shape.resize(kMaxRank);
  strides.resize(kMaxRank);
  for (int dim = 0; dim < kMaxRank; ++dim) builder.u32(shape[dim]).u32(strides[dim]);
  plan.dispatches.push_back(builder.each_element(call.out()));
  return plan;
}

/// Random floats are never zero, so about half of the generated elements are made zero.
void zero_some(const Call& /*call*/, Tensor& x) {
  if (x.dtype() == DType::boolean) return;
  for (int64_t index = 0; index < x.numel(); ++index) {
    if (Random(x.bits(index)).fork(static_cast<uint64_t>(index)).chance(0.5)) x.set_bits(index, 0);
  }
}

Op nonzero_op() {
  Op op = family_op("nonzero", {{"self"}},
                    {{"size", AttrType::integer, kNone}, {"fill_value", AttrType::scalar, int64_t{-1}}});
  op.aliases = {"nonzero_static"};
  op.outputs = {{"out", Role::index}};
  op.rows_attr = "size";
  op.bound = "exact; subnormals may count as zero";
  op.jumps = true;
  op.subnormals = Subnormals::listed;
  op.infer = infer_nonzero;
  op.reference = [](auto& e) { expect_nonzero(e); };
  op.domain = [](const Call& call, size_t) {
    const DType dtype = call.in(0).dtype;
    return Domain{is_float(dtype) || is_signed_integer(dtype) ? -1.0 : 0.0, 1, false, zero_some};
  };
  op.generate = [](Random& random, DType dtype) {
    const Shape shape = draw_shape(random);
    Example example{{}, {TensorType{dtype, shape}}};
    if (random.chance(0.5)) example.attrs.set("size", draw_size(random, 0, numel(shape) + 2));
    if (random.chance(0.3)) example.attrs.set("fill_value", random.between(-9, 9));
    return example;
  };
  register_kernels(op, {{.name = "nonzero", .plan = plan_nonzero}});
  return op;
}

std::vector<TensorType> infer_masked_scatter(Call& call) {
  const DType mask = call.in(1).dtype;
  if (mask != DType::boolean) fail("input 1 (mask) is {}, but must be bool; use cast first", name(mask));
  return {{call.in(0).dtype, broadcast_shapes(call.in(0).shape, call.in(1).shape)}};
}

template <class R>
void expect_masked_scatter(Evaluation<R>& e) {
  Expected& y = e.out[0];
  Walker self = broadcast_walker(e.in[0].shape(), y.shape());
  Walker mask = broadcast_walker(e.in[1].shape(), y.shape());
  int64_t taken = 0;
  for (int64_t index = 0; index < y.numel(); ++index, self.next(), mask.next()) {
    if (e.in[1].integer(mask.address()) == 0) {
      movement::copy_element(e.in[0], self.address(), y, index);
    } else if (taken < e.call.in(2).numel()) {
      movement::copy_element(e.in[2], taken++, y, index);
    } else {
      fail("the mask selects more than the {} elements of the source", taken);
    }
  }
}

/// Clears the elements of a generated mask for which the source is too short.
void limit_to_source(const Call& call, Tensor& mask) {
  if (call.out().numel() == 0) return;
  int64_t left = call.in(2).numel() / (call.out().numel() / mask.numel());
  for (int64_t index = 0; index < mask.numel(); ++index) {
    if (mask.integer(index) != 0 && left-- <= 0) mask.set_integer(index, 0);
  }
}

Plan plan_masked_scatter(const Request& request) {
  const Call& call = request.call;
  const TensorDesc& y = call.out();
  Plan plan = plan_ranks(call, 1, y.shape);
  plan.dispatches.push_back(
      DispatchBuilder("masked_scatter", "ops/indexing/masked_scatter.comp")
          .tensor("x", Binding::input(0), as_bits(call.in(0)), View::of(call.in(0), y.shape))
          .tensor("source", Binding::input(2), as_bits(call.in(2)))
          .tensor("y", Binding::output(), as_bits(y))
          .bind("ranks", Binding::scratch(0, Access::read), plan.scratch[0])
          .each_element(y));
  return plan;
}

Op masked_scatter_op() {
  Op op = family_op("masked_scatter", {{"self"}, {"mask", Role::flag}, {"source"}}, {});
  op.infer = infer_masked_scatter;
  op.reference = [](auto& e) { expect_masked_scatter(e); };
  op.domain = [](const Call&, size_t input) {
    return input == 1 ? std::optional(Domain{0, 1, false, limit_to_source}) : std::nullopt;
  };
  op.generate = [](Random& random, DType dtype) {
    const Shape shape = draw_shape(random);
    const Shape source = random.chance(0.5) ? shape : Shape{numel(shape) + random.between(0, 3)};
    return Example{{},
                   {TensorType{dtype, shape}, TensorType{DType::boolean, draw_broadcastable(random, shape)},
                    TensorType{dtype, source}}};
  };
  register_kernels(op, {{.name = "masked_scatter", .plan = plan_masked_scatter}});
  return op;
}

}  // namespace

std::vector<Op> mask_ops() { return {nonzero_op(), masked_scatter_op()}; }

}  // namespace opgate::indexing
