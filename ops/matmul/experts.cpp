#include "ops/matmul/experts.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <vector>

#include "ops/matmul/blocks/kernels.hpp"
#include "ops/matmul/exact_blocks.hpp"
#include "ops/matmul/exact_fill.hpp"
#include "ops/matmul/reference.hpp"
#include "ops/plan/kernel_table.hpp"
#include "ops/tensor/draw.hpp"
#include "support/error.hpp"
#include "support/os/parallel.hpp"

namespace opgate::matmul {
namespace {

std::vector<TensorType> infer_experts(Call& call) {
  const Shape& weight = call.in(0).shape;
  const Shape& input = call.in(1).shape;
  const Shape& ids = call.in(2).shape;
  if (weight.size() != 3 || input.size() != 3 || ids.size() != 2) {
    fail(
        "the shapes must be weight [experts, n, k], input [tokens, used or 1, k] and ids [tokens, used], not "
        "{}, {} and {}",
        to_string(weight), to_string(input), to_string(ids));
  }
  if (weight[2] != input[2])
    fail("the rows of weight {} and input {} must have the same length", to_string(weight), to_string(input));
  if (input[0] != ids[0] || (input[1] != ids[1] && input[1] != 1)) {
    fail("input {} must have a row for each of ids {}, or one row for each token", to_string(input),
         to_string(ids));
  }
  if (weight[0] == 0 && numel(ids) > 0)
    fail("weight {} has no expert that ids could name", to_string(weight));
  return {{call.data_dtype(), {ids[0], ids[1], weight[1]}}};
}

/// The rows of the input that go to one expert, and the rows of the output that they give.
struct Routed {
  std::vector<int64_t> inputs;
  std::vector<int64_t> outputs;
};

std::map<int64_t, Routed> route_tokens(const Product& product, const Tensor& ids, int64_t experts) {
  std::map<int64_t, Routed> routes;
  for (int64_t slot = 0; slot < ids.numel(); ++slot) {
    const int64_t expert = ids.integer(slot);
    if (expert < 0 || expert >= experts)
      fail("mul_mat_id: ids holds {}, but there are {} experts", expert, experts);
    routes[expert].inputs.push_back(product.a.slab(product.batch, slot, 1, product.k).first);
    routes[expert].outputs.push_back(slot * product.n);
  }
  return routes;
}

template <class R>
void expect_experts(Evaluation<R>& e) {
  constexpr int64_t kTile = 128;
  const Product p = expert_product(row_major(e.call));
  const std::map<int64_t, Routed> routes = route_tokens(p, e.in[2].tensor(), e.call.in(0).shape[0]);
  std::vector<Block> blocks;
  for (const auto& [expert, routed] : routes) {
    const Slab inputs{0, std::ssize(routed.inputs), p.k, 0, 1, routed.inputs};
    const Slab weights{expert * p.n * p.k, p.n, p.k, p.k};
    const Slab outputs{0, inputs.rows, p.n, 0, 1, routed.outputs};
    for (int64_t i = 0; i < inputs.rows; i += kTile) {
      for (int64_t j = 0; j < p.n; j += kTile) {
        blocks.push_back({inputs.block(i, 0, kTile, p.k),
                          weights.block(j, 0, kTile, p.k),
                          {},
                          outputs.block(i, j, kTile, kTile)});
      }
    }
  }
  const Operands<R> operands = operands_of(e, 1, 0);
  parallel_for(std::ssize(blocks), std::min(p.n, kTile) * p.k, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) expect_dots(e, operands, blocks[index]);
  });
}

/// A router never picks an expert twice for one token, and ggml relies on that.
void make_experts_distinct(const Call& call, Tensor& ids) {
  const int64_t experts = call.in(0).shape[0];
  const int64_t used = ids.shape().back();
  std::set<int64_t> taken;
  for (int64_t slot = 0; slot < ids.numel(); ++slot) {
    if (slot % used == 0 || std::ssize(taken) == experts) taken.clear();
    int64_t expert = ids.integer(slot);
    while (!taken.insert(expert).second) expert = (expert + 1) % experts;
    ids.set_integer(slot, expert);
  }
}

Example draw_experts(Random& random, DType dtype) {
  const int64_t experts = random.between(1, 6);
  const int64_t used = random.between(1, std::min<int64_t>(experts, 4));
  const int64_t tokens = draw_size(random, 0, 12);
  const int64_t k = draw_size(random, 0, 100);
  TensorType weight{dtype, {experts, draw_size(random, 0, 40), k}};
  TensorType input{dtype, {tokens, random.chance(0.5) ? used : 1, k}};
  maybe_quantise(random, weight, input);
  return {{}, {weight, input, TensorType{random.pick({DType::i32, DType::i64}), {tokens, used}}}};
}

}  // namespace

Op expert_op() {
  Op op{.name = "mul_mat_id",
        .family = "quantised",
        .inputs = {{"weight"}, {"input"}, {"ids", Role::index}},
        .dtypes = kFloats,
        .bound = "as for `mul_mat`, with the weights of the expert that `ids` names",
        .stages = {"dot"},
        .infer = infer_experts,
        .reference = [](auto& e) { expect_experts(e); },
        .exact_fill = fill_product_exactly,
        .generate = draw_experts};
  op.domain = [](const Call& call, size_t input) -> std::optional<Domain> {
    if (input != 2) return std::nullopt;
    return Domain{0, static_cast<double>(std::max<int64_t>(call.in(0).shape[0] - 1, 0)), true,
                  make_experts_distinct};
  };
  op.flops = [](const Call& call) {
    return 2 * static_cast<double>(call.out().numel()) * static_cast<double>(call.in(0).shape[2]);
  };
  register_kernels(op, expert_kernels());
  return op;
}

}  // namespace opgate::matmul
