// Defines the op scaled_dot_product_attention, and lists the folder's ops.
#include <algorithm>
#include <iterator>

#include "ops/attention/fills.hpp"
#include "ops/attention/geometry.hpp"
#include "ops/attention/kernels.hpp"
#include "ops/attention/records.hpp"
#include "ops/graph/registry.hpp"
#include "ops/plan/kernel_table.hpp"
#include "ops/tensor/draw.hpp"
#include "support/error.hpp"

namespace opgate {
namespace attention {
namespace {

/// Returns an input's batch dims. Grouped heads are repeated until there are as many as the queries have.
Shape batch_with_heads(const Call& call, Slot slot) {
  const TensorDesc& desc = call.in(slot);
  const std::string& name = call.op->input(slot).name;
  const bool grouped = call.attrs.boolean("enable_gqa");
  if (desc.rank() < (grouped ? 3 : 2)) {
    fail("{} has shape {}, but its rank must be {}", name, to_string(desc.shape),
         grouped ? "3 or more with enable_gqa" : "2 or more");
  }
  Shape batch(desc.shape.begin(), desc.shape.end() - 2);
  if (!grouped) return batch;
  const int64_t heads = call.in(query).size(-3);
  if (batch.back() == 0 ? heads != 0 : heads % batch.back() != 0) {
    fail("{} has {} heads, but with enable_gqa their number must divide the query's, {}", name, batch.back(),
         heads);
  }
  batch.back() = heads;
  return batch;
}

void check_mask(const Call& call, const Shape& scores) {
  const TensorDesc& desc = call.in(mask);
  if (call.attrs.boolean("is_causal")) fail("attn_mask and is_causal can't both be given");
  if (!is_float(desc.dtype) && desc.dtype != DType::boolean) {
    fail("attn_mask is {}, but it must be bool or a float", name(desc.dtype));
  }
  if (!matmul::broadcasts_to(desc.shape, scores)) {
    fail("attn_mask has shape {}, which does not broadcast to the scores' shape {}", to_string(desc.shape),
         to_string(scores));
  }
}

std::vector<TensorType> infer_attention(Call& call) {
  if (call.attrs.real("dropout_p") != 0) {
    fail("dropout_p is {}, but it must be 0: a random result can't be checked", call.attrs.real("dropout_p"));
  }
  Shape shape = batch_with_heads(call, query);
  for (const Slot slot : {key, value}) shape = broadcast_shapes(shape, batch_with_heads(call, slot));
  check_lengths(call, -2);
  shape.insert(shape.end(), {call.in(query).size(-2), call.in(key).size(-2)});
  if (call.has(mask)) check_mask(call, shape);
  shape.back() = call.in(value).size(-1);
  return {{call.data_dtype(), shape}};
}

Example draw_attention(Random& random, DType dtype) {
  Example example;
  const bool grouped = random.chance(0.3);
  Shape batch(random.between(grouped ? 1 : 0, 2));
  for (int64_t& size : batch) size = random.between(1, 3);
  Shape shared = random.chance(0.2) && !grouped ? draw_broadcastable(random, batch) : batch;
  if (grouped) batch.back() *= random.between(1, 3);
  example.attrs.set("enable_gqa", grouped);
  if (random.chance(0.4)) example.attrs.set("scale", random.pick({1.0, 0.125, 0.3, -0.5, 0.0}));

  const int64_t queries = draw_size(random, 0, 40);
  const int64_t keys = draw_size(random, 0, 140);
  const int64_t depth = draw_size(random, 0, 70);
  const auto matrices = [](Shape shape, int64_t rows, int64_t columns) {
    shape.insert(shape.end(), {rows, columns});
    return shape;
  };
  example.inputs = {
      TensorType{dtype, matrices(batch, queries, depth)}, TensorType{dtype, matrices(shared, keys, depth)},
      TensorType{dtype, matrices(shared, keys, random.chance(0.6) ? depth : draw_size(random, 0, 70))}};
  if (random.chance(0.4)) {
    const DType kind = random.pick({DType::boolean, dtype});
    example.inputs.emplace_back(TensorType{kind, draw_broadcastable(random, matrices(batch, queries, keys))});
  } else {
    example.attrs.set("is_causal", random.chance(0.5));
  }
  return example;
}

}  // namespace
}  // namespace attention

std::vector<Op> attention_ops() {
  Op op = attention::attention_op("scaled_dot_product_attention");
  op.inputs = {{"query"}, {"key"}, {"value"}, {"attn_mask", Role::flag, true}};
  op.attrs = {{"dropout_p", AttrType::real, 0.0},
              {"is_causal", AttrType::boolean, false},
              {"scale", AttrType::real, kNone},
              {"enable_gqa", AttrType::boolean, false}};
  op.bound =
      "the scores' sum bound carried through softmax, then (2S·ε + the inputs' ε)·Σ|p·v|: the sum may be "
      "rescaled online, and the weights rounded once for tensor cores";
  op.infer = attention::infer_attention;
  op.exact_fill = attention::fill_dense_scores;
  op.generate = attention::draw_attention;
  register_kernels(op, attention::attention_kernels());
  std::vector<Op> ops{op};
  std::ranges::move(attention::cache_attention_ops(), std::back_inserter(ops));
  ops.push_back(attention::masked_softmax_op());
  return ops;
}

}  // namespace opgate
