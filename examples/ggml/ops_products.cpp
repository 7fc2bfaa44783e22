// Matrix products. ggml multiplies the rows of a weight by the rows of an input.

#include <algorithm>
#include <array>

#include "node.hpp"

namespace {

constexpr std::array kPositions{"in0", "in1", "in2"};

struct Factor {
  View rows;  ///< [..., rows, k]
  size_t operand = 0;
  bool swapped = false;  ///< The operand itself has k in the dim before its last.
};

/// ggml keeps a weight in its own type. The input is f32, or f16 with an f16 weight.
View input_for(const Builder& builder, const View& input, ggml_type weight, bool may_be_f16) {
  const bool keeps_f16 = may_be_f16 && (weight == GGML_TYPE_F16 || !builder.device().traits.cpu);
  return builder.aligned_rows(builder.f32_or_f16(input, keeps_f16 ? GGML_TYPE_F16 : GGML_TYPE_F32));
}

ggml_tensor* weight_tensor(const Builder& builder, const View& weight) {
  require(is_float_type(weight.type()) || ggml_is_quantized(weight.type()), "matrix product for this dtype");
  ggml_tensor* tensor = builder.tensor(builder.aligned_rows(weight));
  return ggml_is_transposed(tensor) ? builder.tensor(builder.dense(weight)) : tensor;
}

void finish_product(Node& node, ggml_tensor* product, size_t weight, size_t input) {
  const Device& device = node.builder.device();

  if (product->op == GGML_OP_MUL_MAT)
    ggml_mul_mat_set_prec(product, device.options.prec.value_or(GGML_PREC_DEFAULT));
  promise_product(node.promise, device.traits, *product, kPositions.at(weight), kPositions.at(input));
}

/// [..., input's rows, weight's rows]. Each batch size of the weight divides that of the input.
View multiply(Node& node, const Factor& weight, const Factor& input) {
  const Builder& builder = node.builder;
  const View rows = input_for(builder, input.rows, weight.rows.type(), true);
  ggml_tensor* product =
      ggml_mul_mat(node.context(), weight_tensor(builder, weight.rows.with_rank(GGML_MAX_DIMS)),
                   builder.tensor(rows.with_rank(GGML_MAX_DIMS)));
  finish_product(node, product, weight.operand, input.operand);
  const auto is_blocks = [](const OpgateRounding& rounding) { return rounding.format[0] == 'q'; };
  if (input.swapped && std::ranges::any_of(node.promise.operands, is_blocks))
    throw Refusal(
        "ggml quantises this factor along its columns, and opgate can bound only blocks along rows");
  return View::of(product);
}

/// left × right, where `right` is given by its columns. Batch dims broadcast, as in PyTorch.
View multiply_either_way(Node& node, Factor left, const Factor& right) {
  left.rows = left.rows.with_rank(GGML_MAX_DIMS);
  const View other = right.rows.with_rank(GGML_MAX_DIMS);
  const auto covers = [](const View& all, const View& part) {
    return all.size(0) >= part.size(0) && all.size(1) >= part.size(1);
  };
  const bool prefers_left = ggml_is_quantized(left.rows.type()) || !covers(left.rows, other);
  if (prefers_left && covers(other, left.rows)) return multiply(node, left, right).swapped(-1, -2);
  Dims shape = left.rows.shape;
  for (const int dim : {0, 1}) shape[dim] = std::max(shape[dim], other.size(dim));
  left.rows = node.builder.repeat(left.rows, shape);
  return multiply(node, right, left);
}

/// Drops the dims of size 1 that the output does not have.
View shaped_as_output(Node& node, const View& product) {
  const bool only_leading =
      product.rank() >= node.out().rank() &&
      std::equal(node.out().shape.rbegin(), node.out().shape.rend(), product.shape.rbegin());
  return only_leading ? product.with_rank(node.out().rank())
                      : node.builder.reshape(product, node.out().shape);
}

Results translate_matmul(Node& node) {
  const View& right = node.in(1);
  const View columns = right.rank() == 1 ? right.with_rank(2) : right.swapped(-1, -2);
  return {shaped_as_output(node, multiply_either_way(node, {node.in(0), 0}, {columns, 1, right.rank() > 1}))};
}

Results translate_linear(Node& node) {
  const View& input = node.in(0);
  const View rows = input.rank() <= 2
                        ? input
                        : node.builder.reshape(input, {input.count() / input.size(-1), input.size(-1)});
  View result = multiply(node, {node.in(1), 1}, {rows, 0});
  if (node.has(2) && node.in(2).count() == node.in(2).size(-1))
    return {combine(node, ggml_add, result, node.in(2)).reshaped(node.out().shape)};
  result = result.reshaped(node.out().shape);
  return {node.has(2) ? combine(node, ggml_add, result, node.in(2)) : result};
}

/// addmm and gemm.
Results translate_scaled_product(Node& node) {
  const size_t first = node.is("addmm") ? 1 : 0;
  const size_t added = node.is("addmm") ? 0 : 2;
  const auto transposed = [&](const char* attr) { return node.is_set(attr) && node.integer(attr) != 0; };
  const View& a = node.in(first);
  const View& b = node.in(first + 1);
  const View product =
      multiply_either_way(node, {transposed("trans_a") ? a.swapped(-1, -2) : a, first, transposed("trans_a")},
                          {transposed("trans_b") ? b : b.swapped(-1, -2), first + 1, !transposed("trans_b")});
  const View result = scaled(node, shaped_as_output(node, product), node.real("alpha"));
  if (!node.has(added) || node.real("beta") == 0) return {result};
  return {combine(node, ggml_add, result, scaled(node, node.in(added), node.real("beta")))};
}

Results translate_expert_product(Node& node) {
  const Builder& builder = node.builder;
  ggml_tensor* product =
      ggml_mul_mat_id(node.context(), weight_tensor(builder, node.in(0)),
                      builder.tensor(input_for(builder, node.in(1), node.in(0).type(), false)),
                      builder.tensor(builder.aligned_rows(builder.indices(node.in(2)))));
  finish_product(node, product, 0, 1);
  return {node.result(product)};
}

}  // namespace

void add_product_ops(Translators& ops) {
  ops["mul_mat"] = [](Node& node) -> Results {
    return {multiply(node, {node.in(0), 0}, {node.in(1), 1}).reshaped(node.out().shape)};
  };
  ops["mul_mat_id"] = translate_expert_product;
  ops["mm"] = ops["bmm"] = ops["matmul"] = translate_matmul;
  ops["linear"] = translate_linear;
  ops["addmm"] = ops["gemm"] = translate_scaled_product;
}
