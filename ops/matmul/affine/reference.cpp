// docs/bounds/quantised.md derives these bounds.
#include "ops/matmul/reference.hpp"

#include <algorithm>
#include <cmath>

#include "ops/matmul/affine/affine.hpp"
#include "ops/tensor/block_scheme.hpp"
#include "support/error.hpp"

namespace opgate::matmul::affine {
namespace {

/// `(code - zero_point) * scale`, before any rounding. A kernel reads `code + offset`.
template <class R>
Parts<R> affine_parts(Ball<R> code, Ball<R> zero_point, Ball<R> scale, int offset,
                      std::span<const Narrowing> roundings) {
  const R level = code.value - zero_point.value;
  Ball<R> value{level * scale.value};
  if (scale.is_unconstrained() || zero_point.is_unconstrained() || code.is_unconstrained()) {
    value = Ball<R>::unconstrained();
  } else if (std::isfinite(value.value)) {
    value.radius = (code.radius + zero_point.radius) * scale.magnitude() + std::abs(level) * scale.radius;
  }
  // With an infinite scale, a zero point of 0 must not make a NaN that no kernel has to compute.
  const R minimum = zero_point.value == 0 ? 0 : zero_point.value * scale.value;
  return quantised_parts<R>(value, scale.value, code.value, std::abs(code.value + offset) + offset, minimum,
                            roundings);
}

template <class R>
PartsReader<R> read_weights(const Evaluation<R>& e) {
  const Call call = row_major(e.call);
  const Weights weights = weights_of(call);
  const Slab groups = weights.by_group(call, weights.scales()).slab({}, 0, weights.rows, 0);
  const BlockScheme* scheme = call.in(weights.codes).format().scheme;
  const int offset = scheme != nullptr ? scheme->codes.offset : 0;
  return [&e, weights, groups, offset](int64_t index) {
    const int64_t group = groups.index(index / weights.length, index % weights.length / weights.group_size);
    const Ball<R> zero_point =
        e.call.has(weights.zero_points()) ? e.in[weights.zero_points()][group] : Ball<R>{};
    return affine_parts(e.in[weights.codes][index], zero_point, e.math.operand(e.in[weights.scales()][group]),
                        offset, e.in[weights.codes].roundings());
  };
}

/// The codes that a kernel may give an activation. It may divide by the scale, or multiply by its reciprocal.
template <class R>
Ball<R> code_of(const Arithmetic<R>& math, Ball<R> x, Ball<R> scale, Ball<R> zero_point) {
  const Ball<R> quotient = math.rounded(math.div(x, scale), 2);
  if (!std::isfinite(quotient.magnitude() + zero_point.magnitude())) return Ball<R>::unconstrained();
  const auto code = [](R value) { return std::clamp<R>(value, -128, 127); };
  // The zero point may be added before the rounding.
  const R slack = math.epsilon() * (quotient.magnitude() + zero_point.magnitude());
  return Arithmetic<R>::hull(code(std::nearbyint(quotient.value) + zero_point.value),
                             code(std::ceil(quotient.lower() - slack - R{0.5}) + zero_point.lower()),
                             code(std::floor(quotient.upper() + slack + R{0.5}) + zero_point.upper()));
}

template <class R>
PartsReader<R> read_activations(const Evaluation<R>& e) {
  if (!quantises_input(e.call)) return [&e](int64_t index) { return plain_parts(e.in[0][index]); };
  // An f64 scale does not make a kernel divide f32 activations in f64.
  const bool is_narrow = e.in[0].dtype() != DType::f64 && e.math.working() == DType::f64;
  return [&e, math = is_narrow ? Arithmetic<R>(DType::f32, e.math.precision()) : e.math](int64_t index) {
    const int64_t token = index / e.in[0].shape().back();
    const auto of_token = [&](const Input<R>& input) {
      return input[input.values().size() == 1 ? 0 : token];
    };
    const Ball<R> scale = e.math.operand(of_token(e.in[1]));
    const Ball<R> zero_point = of_token(e.in[2]);
    const Ball<R> code =
        is_float(e.in[0].dtype()) ? code_of(math, e.in[0][index], scale, zero_point) : e.in[0][index];
    return affine_parts<R>(code, zero_point, scale, 0, {});
  };
}

template <class R>
void expect_linear(Evaluation<R>& e) {
  if (e.call.out().numel() == 0) return;
  const Product product = linear_product(row_major(e.call)).folded();
  Operands<R> operands{.a_parts = read_activations(e), .b_parts = read_weights(e)};
  if (product.c) operands.c = product.c->holder.index;
  for_each_block(product, [&](const Block& block) { expect_dots(e, operands, block); });
}

template <class R>
void expect_embedding(Evaluation<R>& e) {
  const Weights weights = weights_of(e.call);
  const Tensor& indices = e.in[weights.last()].tensor();
  const PartsReader<R> read = read_weights(e);
  for (int64_t at = 0; at < indices.numel(); ++at) {
    const int64_t row = indices.integer(at);
    if (row < 0 || row >= weights.rows)
      fail("quantized_embedding: indices holds {}, but weight has {} rows", row, weights.rows);
    for (int64_t k = 0; k < weights.length; ++k) {
      // Three parts: the stored code, its offset and the zero point.
      const Parts<R> weight = read(row * weights.length + k);
      const Terms<R> terms{weight.number.value, weight.size, weight.number.radius, weight.size == 0 ? 0 : 3,
                           weight.quantum};
      e.out[0].set(at * weights.length + k, bound_sum(e.math, terms));
    }
  }
}

}  // namespace

Reference linear_reference() {
  return [](auto& e) { expect_linear(e); };
}

Reference embedding_reference() {
  return [](auto& e) { expect_embedding(e); };
}

}  // namespace opgate::matmul::affine
