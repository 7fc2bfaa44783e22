// Defines the op masked_softmax.
#include <algorithm>
#include <cmath>

#include "ops/attention/fills.hpp"
#include "ops/attention/kernels.hpp"
#include "ops/attention/logits.hpp"
#include "ops/attention/records.hpp"
#include "ops/plan/kernel_table.hpp"
#include "ops/rows/softmax_row.hpp"
#include "ops/tensor/draw.hpp"
#include "support/error.hpp"
#include "support/os/parallel.hpp"

namespace opgate::attention {
namespace {

std::vector<TensorType> infer_masked_softmax(Call& call) {
  const TensorDesc& x = call.in(0);
  if (x.rank() < 1 || x.rank() > 4)
    fail("self has shape {}, but its rank must be 1 to 4", to_string(x.shape));
  if (call.has(1)) check_cyclic_mask(call, 1, x.shape);
  check_logit_options(call, 1, x.size(-3));
  return {{x.dtype, x.shape}};
}

/// Sets one row of the output. Returns true if the row has no key and no sink, so that it has no softmax.
template <class R>
bool evaluate_softmax_row(Evaluation<R>& e, const SoftmaxGeometry& g, int64_t index) {
  const Logits<R> rules(e, e.math, g, index / g.queries);
  const int64_t row = index % g.queries;
  const int64_t first = index * g.keys;
  const Ball<R> scale = e.math.constant(g.scale);
  std::vector<Ball<R>> logits(g.keys, {Logits<R>::kHidden});
  for (int64_t j = 0; j < g.keys; ++j) {
    if (e.precision.ignores_masked && rules.hides(row, j)) continue;
    logits[j] = rules.logit(e.math.mul(e.in[0][first + j], scale), row, j);
  }
  if (const std::optional<Ball<R>> sink = rules.sink()) logits.push_back(*sink);
  if (std::ranges::all_of(logits, Logits<R>::is_hidden)) return true;
  const norm::SoftmaxRow<R> softmax(e.math, logits);
  for (int64_t j = 0; j < g.keys; ++j) e.out[0].set(first + j, softmax.weight(j));
  return false;
}

template <class R>
void evaluate_masked_softmax(Evaluation<R>& e) {
  if (e.call.out().numel() == 0) return;
  const SoftmaxGeometry g = softmax_geometry_of(matmul::row_major(e.call));
  std::vector<uint8_t> empty(numel(g.batch) * g.queries);
  parallel_for(std::ssize(empty), 16 * g.keys, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) empty[row] = evaluate_softmax_row(e, g, row);
  });
  // Such a row is 0 / 0. Kernels give zeros, as attention does, or NaN, as softmax does.
  for (int64_t row = 0; row < std::ssize(empty); ++row) {
    for (int64_t index = row * g.keys; empty[row] && index < (row + 1) * g.keys; ++index) {
      e.out[0].allow(index, Ball<R>{std::numeric_limits<R>::quiet_NaN()});
      if (!e.precision.nonfinite) e.out[0].set_unconstrained(index);
    }
  }
}

Example draw_masked_softmax(Random& random, DType dtype) {
  Shape shape{random.between(1, 4), random.between(1, 7), draw_size(random, 0, 6), draw_size(random)};
  shape.erase(shape.begin(), shape.begin() + random.pick({0, 0, 0, 1, 2, 3}));
  Example example{.inputs = {TensorType{dtype, shape}}};
  draw_logit_options(random, dtype, shape, example);
  if (random.chance(0.6)) example.attrs.set("scale", random.pick({0.125, 0.1, 3.0, -0.5}));
  return example;
}

}  // namespace

Op masked_softmax_op() {
  Op op{.name = "masked_softmax", .family = "norms"};
  op.inputs = {{"self"}, {"mask", Role::flag, true}, {"sinks", Role::data, true}};
  op.attrs = {
      {"scale", AttrType::real, 1.0}, {"max_bias", AttrType::real, 0.0}, {"softcap", AttrType::real, 0.0}};
  op.dtypes = kFloats;
  op.bound = "that of softmax, with the errors of the scale, the soft cap and the mask in each logit";
  op.infer = infer_masked_softmax;
  op.reference = [](auto& e) { evaluate_masked_softmax(e); };
  op.domain = [](const Call& call, size_t input) {
    return is_float(call.in(input).dtype) ? std::optional(Domain{-4, 4}) : std::nullopt;
  };
  op.exact_fill = fill_masked_logits;
  op.generate = draw_masked_softmax;
  op.flops = [](const Call& call) { return 7 * static_cast<double>(call.out().numel()); };
  register_kernels(op, masked_softmax_kernels());
  return op;
}

}  // namespace opgate::attention
