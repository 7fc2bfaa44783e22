// Defines the ops that multiply matrices.
#include <algorithm>

#include "ops/graph/registry.hpp"
#include "ops/matmul/affine/affine.hpp"
#include "ops/matmul/blocks/kernels.hpp"
#include "ops/matmul/exact_blocks.hpp"
#include "ops/matmul/exact_fill.hpp"
#include "ops/matmul/experts.hpp"
#include "ops/matmul/kernels.hpp"
#include "ops/matmul/product.hpp"
#include "ops/matmul/reference.hpp"
#include "ops/plan/kernel_table.hpp"
#include "ops/tensor/draw.hpp"
#include "support/error.hpp"

namespace opgate {
namespace {

const std::string& operand_name(const Call& call, size_t input) { return call.op->input(input).name; }

void require_rank(const Call& call, size_t input, int64_t min, int64_t max) {
  const TensorDesc& desc = call.in(input);
  if (desc.rank() >= min && desc.rank() <= max) return;
  const std::string rule = min == max        ? fmt::format("{}", min)
                           : max == kMaxRank ? fmt::format("{} or more", min)
                                             : fmt::format("{} or {}", min, max);
  fail("{} has shape {}, but its rank must be {}", operand_name(call, input), to_string(desc.shape), rule);
}

Shape batch_dims(const TensorDesc& desc) {
  return {desc.shape.begin(), desc.shape.end() - std::min<int64_t>(desc.rank(), 2)};
}

/// The result of multiplying input `first` by the next one, by the rules of `matmul`.
std::vector<TensorType> infer_product(const Call& call, size_t first, bool trans_a, bool trans_b) {
  const TensorDesc& a = call.in(first);
  const TensorDesc& b = call.in(first + 1);
  const int64_t a_inner = a.size(trans_a ? -2 : -1);
  const int64_t b_inner = b.size(trans_b || b.rank() == 1 ? -1 : -2);
  if (a_inner != b_inner) {
    fail("{} {} and {} {} can't be multiplied: their inner sizes, {} and {}, must be equal",
         operand_name(call, first), to_string(a.shape), operand_name(call, first + 1), to_string(b.shape),
         a_inner, b_inner);
  }
  Shape shape = broadcast_shapes(batch_dims(a), batch_dims(b));
  if (a.rank() > 1) shape.push_back(a.size(trans_a ? -1 : -2));
  if (b.rank() > 1) shape.push_back(b.size(trans_b ? -2 : -1));
  return {{call.data_dtype(), shape}};
}

/// Checks the operand that is added to a result, and the scales.
std::vector<TensorType> with_addend(const Call& call, size_t input, std::vector<TensorType> result) {
  for (const char* scale : {"alpha", "beta"}) {
    if (call.attrs.has(scale) && !is_float(result[0].dtype) && !call.attrs.is_whole(scale)) {
      fail("{} is {}, but with {} operands it must be a whole number", scale, call.attrs.real(scale),
           name(result[0].dtype));
    }
  }
  if (!call.has(input)) return result;
  const Shape& shape = call.in(input).shape;
  const Shape& target = result[0].shape;
  if (!matmul::broadcasts_to(shape, target)) {
    fail("{} has shape {}, which does not broadcast to the product's shape {}", operand_name(call, input),
         to_string(shape), to_string(target));
  }
  return result;
}

std::vector<TensorType> infer_mm(Call& call) {
  require_rank(call, 0, 2, 2);
  require_rank(call, 1, 2, 2);
  return infer_product(call, 0, false, false);
}

std::vector<TensorType> infer_bmm(Call& call) {
  require_rank(call, 0, 3, 3);
  require_rank(call, 1, 3, 3);
  if (call.in(0).shape[0] != call.in(1).shape[0]) {
    fail("the batch sizes, {} and {}, must be equal; matmul broadcasts them", call.in(0).shape[0],
         call.in(1).shape[0]);
  }
  return infer_product(call, 0, false, false);
}

std::vector<TensorType> infer_matmul(Call& call) {
  require_rank(call, 0, 1, kMaxRank);
  require_rank(call, 1, 1, kMaxRank);
  return infer_product(call, 0, false, false);
}

std::vector<TensorType> infer_linear(Call& call) {
  require_rank(call, 0, 1, kMaxRank);
  require_rank(call, 1, 1, 2);
  return with_addend(call, 2, infer_product(call, 0, false, true));
}

std::vector<TensorType> infer_mul_mat(Call& call) {
  // Each batch dim counts twice in `Product`.
  constexpr int64_t kMostDims = 2 + kMaxRank / 2;
  const TensorDesc& weight = call.in(0);
  const TensorDesc& input = call.in(1);
  if (weight.rank() != input.rank() || weight.rank() < 2 || weight.rank() > kMostDims) {
    fail("weight {} and input {} must have the same rank, from 2 to {}", to_string(weight.shape),
         to_string(input.shape), kMostDims);
  }
  if (weight.size(-1) != input.size(-1))
    fail("the rows of weight {} and input {} must have the same length", to_string(weight.shape),
         to_string(input.shape));
  for (int64_t dim = 0; dim + 2 < weight.rank(); ++dim) {
    if (weight.shape[dim] == 0 ? input.shape[dim] != 0 : input.shape[dim] % weight.shape[dim] != 0) {
      fail("dim {} of input has the size {}, which must be a multiple of the weight's {}", dim,
           input.shape[dim], weight.shape[dim]);
    }
  }
  Shape shape = input.shape;
  shape.back() = weight.size(-2);
  return {{call.data_dtype(), shape}};
}

std::vector<TensorType> infer_addmm(Call& call) {
  require_rank(call, 1, 2, 2);
  require_rank(call, 2, 2, 2);
  return with_addend(call, 0, infer_product(call, 1, false, false));
}

std::vector<TensorType> infer_gemm(Call& call) {
  require_rank(call, 0, 2, 2);
  require_rank(call, 1, 2, 2);
  return with_addend(call, 2,
                     infer_product(call, 0, call.attrs.boolean("trans_a"), call.attrs.boolean("trans_b")));
}

struct ProductSizes {
  int64_t m;
  int64_t n;
  int64_t k;
};

/// An example with a batch gets smaller matrices, so that all examples take about the same time.
ProductSizes draw_product_sizes(Random& random, bool batched = false) {
  const int64_t most = batched ? 40 : 140;
  return {draw_size(random, 0, most), draw_size(random, 0, most), draw_size(random, 0, 2 * most)};
}

Shape draw_batch(Random& random) {
  Shape batch(random.pick({0, 0, 1, 1, 2, 3}));
  for (int64_t& size : batch) size = random.chance(0.03) ? 0 : random.between(1, 3);
  return batch;
}

Shape joined(Shape batch, const Shape& matrix) {
  batch.insert(batch.end(), matrix.begin(), matrix.end());
  return batch;
}

Attrs draw_scales(Random& random, DType dtype) {
  Attrs attrs;
  for (const char* scale : {"alpha", "beta"}) {
    if (random.chance(0.3)) continue;
    if (is_float(dtype)) {
      attrs.set(scale, random.pick({0.0, 1.0, -1.0, 0.5, 1.25, -3.0, 0.1}));
    } else {
      attrs.set(scale, random.between(is_signed_integer(dtype) ? -3 : 0, 3));
    }
  }
  return attrs;
}

Example example_of(DType dtype, std::initializer_list<Shape> shapes, Attrs attrs = {}) {
  Example example{std::move(attrs), {}};
  for (const Shape& shape : shapes) example.inputs.emplace_back(TensorType{dtype, shape});
  return example;
}

Example draw_mm(Random& random, DType dtype) {
  const auto [m, n, k] = draw_product_sizes(random);
  return example_of(dtype, {{m, k}, {k, n}});
}

Example draw_bmm(Random& random, DType dtype) {
  const auto [m, n, k] = draw_product_sizes(random, true);
  const int64_t batch = draw_size(random, 0, 9);
  return example_of(dtype, {{batch, m, k}, {batch, k, n}});
}

Example draw_matmul(Random& random, DType dtype) {
  const Shape batch = draw_batch(random);
  const auto [m, n, k] = draw_product_sizes(random, !batch.empty());
  const Shape a = random.chance(0.15) ? Shape{k} : joined(draw_broadcastable(random, batch), {m, k});
  const Shape b = random.chance(0.15) ? Shape{k} : joined(draw_broadcastable(random, batch), {k, n});
  return example_of(dtype, {a, b});
}

Example draw_linear(Random& random, DType dtype) {
  const Shape batch = draw_batch(random);
  const auto [m, n, k] = draw_product_sizes(random, !batch.empty());
  const Shape input = random.chance(0.15) ? Shape{k} : joined(batch, {m, k});
  if (random.chance(0.1)) return example_of(dtype, {input, {k}});
  Example example = example_of(dtype, {input, {n, k}});
  if (!random.chance(0.4)) example.inputs.emplace_back(TensorType{dtype, draw_broadcastable(random, {n})});
  matmul::maybe_quantise(random, example.inputs[1].value(), example.inputs[0].value());
  return example;
}

Example draw_mul_mat(Random& random, DType dtype) {
  const Shape matrices = draw_batch(random);
  Shape batch = matrices;
  for (int64_t& size : batch) size *= random.pick({1, 1, 2, 3});
  const auto [m, n, k] = draw_product_sizes(random, !batch.empty());
  Example example =
      example_of(dtype, {joined(matrices, {n, k}), joined(batch, {std::min<int64_t>(m, 20), k})});
  matmul::maybe_quantise(random, example.inputs[0].value(), example.inputs[1].value());
  return example;
}

Example draw_addmm(Random& random, DType dtype) {
  const auto [m, n, k] = draw_product_sizes(random);
  const Attrs attrs = draw_scales(random, dtype);
  return example_of(dtype, {draw_broadcastable(random, {m, n}), {m, k}, {k, n}}, attrs);
}

Example draw_gemm(Random& random, DType dtype) {
  const auto [m, n, k] = draw_product_sizes(random);
  Attrs attrs = draw_scales(random, dtype);
  const auto factor = [&](const char* flag, int64_t rows, int64_t columns) {
    attrs.set(flag, random.chance(0.5));
    return attrs.boolean(flag) ? Shape{columns, rows} : Shape{rows, columns};
  };
  const Shape a = factor("trans_a", m, k);
  const Shape b = factor("trans_b", k, n);
  if (random.chance(0.3)) return example_of(dtype, {a, b}, attrs);
  return example_of(dtype, {a, b, draw_broadcastable(random, {m, n})}, attrs);
}

Op product_op(std::string name, std::vector<Operand> inputs, decltype(Op::infer) infer,
              decltype(Op::generate) generate, std::vector<AttrSpec> attrs = {}) {
  Op op;
  op.name = std::move(name);
  op.family = "matrices";
  op.inputs = std::move(inputs);
  op.attrs = std::move(attrs);
  op.dtypes = kNumbers;
  op.bound =
      "K·ε·Σ|term|, with the addend and each scale as one more step: any order of summation may round at "
      "every step; zero where none can";
  op.infer = std::move(infer);
  op.reference = matmul::product_reference();
  op.exact_fill = matmul::fill_product_exactly;
  op.generate = std::move(generate);
  op.flops = [](const Call& call) {
    return 2 * static_cast<double>(call.out().numel()) * static_cast<double>(matmul::product_of(call).k);
  };
  op.stages = {"dot"};
  std::vector<Kernel> kernels = matmul::product_kernels();
  if (op.attrs.empty()) {
    const std::vector<Kernel> first = matmul::block_kernels();
    kernels.insert(kernels.begin(), first.begin(), first.end());
  }
  register_kernels(op, std::move(kernels));
  return op;
}

}  // namespace

std::vector<Op> matmul_ops() {
  const AttrSpec alpha{"alpha", AttrType::scalar, int64_t{1}};
  const AttrSpec beta{"beta", AttrType::scalar, int64_t{1}};
  std::vector<Op> ops{
      product_op("mm", {{"self"}, {"mat2"}}, infer_mm, draw_mm),
      product_op("bmm", {{"self"}, {"mat2"}}, infer_bmm, draw_bmm),
      product_op("matmul", {{"self"}, {"other"}}, infer_matmul, draw_matmul),
      product_op("linear", {{"input"}, {"weight"}, {"bias", Role::data, true}}, infer_linear, draw_linear),
      product_op("addmm", {{"self"}, {"mat1"}, {"mat2"}}, infer_addmm, draw_addmm, {beta, alpha}),
      product_op("gemm", {{"a"}, {"b"}, {"c", Role::data, true}}, infer_gemm, draw_gemm,
                 {alpha, beta, {"trans_a", AttrType::boolean, false}, {"trans_b", AttrType::boolean, false}}),
      product_op("mul_mat", {{"weight"}, {"input"}}, infer_mul_mat, draw_mul_mat),
  };
  ops.back().family = "quantised";
  ops.back().dtypes = kFloats;
  ops.back().bound =
      "(K + 6)·ε·Σ|part·x| over the parts of each weight: its scaled code, its offset and its minimum";
  ops.push_back(matmul::expert_op());
  for (Op& op : matmul::affine_ops()) ops.push_back(std::move(op));
  return ops;
}

}  // namespace opgate
