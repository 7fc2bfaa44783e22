// Defines the attention ops of language model runtimes: ggml's and ExecuTorch's.
#include <algorithm>
#include <utility>

#include "ops/attention/geometry.hpp"
#include "ops/attention/kernels.hpp"
#include "ops/attention/records.hpp"
#include "ops/graph/steps.hpp"
#include "ops/plan/kernel_table.hpp"
#include "ops/tensor/draw.hpp"
#include "support/error.hpp"

namespace opgate::attention {
namespace {

/// Throws Error unless the keys' and the values' sizes along a dim divide the queries'.
void check_shared_dim(const Call& call, int64_t dim, std::string_view things) {
  const int64_t whole = call.in(query).size(dim);
  for (const Slot slot : {key, value}) {
    const int64_t own = call.in(slot).size(dim);
    if (own == 0 ? whole == 0 : whole % own == 0) continue;
    fail("{} has {} {}, but their number must divide the query's, {}", call.op->input(slot).name, own, things,
         whole);
  }
}

int64_t checked_start(const Call& call) {
  const int64_t start = call.attrs.integer("start_pos");
  if (start < 0) fail("start_pos is {}, but it must be 0 or more", start);
  return start;
}

std::vector<TensorType> infer_flash_attention(Call& call) {
  const TensorDesc& q = call.in(query);
  if (q.rank() < 3 || q.rank() > 4 || call.in(key).rank() != q.rank() || call.in(value).rank() != q.rank()) {
    fail("query {}, key {} and value {} must all have rank 3, or all rank 4", to_string(q.shape),
         to_string(call.in(key).shape), to_string(call.in(value).shape));
  }
  check_lengths(call, -2);
  check_shared_dim(call, -3, "heads");
  check_shared_dim(call, -4, "batches");
  if (checked_start(call) > 0 && !call.attrs.boolean("is_causal")) {
    fail("start_pos is {}, but it has a meaning only with is_causal", checked_start(call));
  }
  Shape shape = q.shape;
  shape.back() = call.in(key).size(-2);
  if (call.has(mask)) check_cyclic_mask(call, mask, shape);
  check_logit_options(call, mask, q.size(-3));
  shape.back() = call.in(value).size(-1);
  return {{q.dtype, shape}};
}

/// A cache of a float dtype, or sometimes of a block format if its rows are whole blocks.
TensorType draw_cache(Random& random, DType dtype, Shape shape) {
  if (dtype == DType::f64 || shape.back() % 32 != 0 || random.chance(0.4)) {
    return {random.chance(0.3) && dtype == DType::f32 ? DType::f16 : dtype, std::move(shape)};
  }
  return TensorType::in_format(parse_format(random.pick({"q8_0", "q4_0", "q4_1", "q5_0", "q5_1", "iq4_nl"})),
                               std::move(shape));
}

int64_t draw_head_length(Random& random) {
  return random.chance(0.5) ? 32 * random.between(1, 3) : draw_size(random, 1, 70);
}

Example draw_flash_attention(Random& random, DType dtype) {
  Example example;
  const int64_t batches = random.between(1, 2);
  const int64_t shared_heads = random.between(1, 3);
  const Shape scores{batches * (random.chance(0.2) ? 2 : 1), shared_heads * random.between(1, 4),
                     random.chance(0.4) ? 1 : draw_size(random, 0, 20), draw_size(random, 0, 140)};
  const int64_t depth = draw_head_length(random);
  const int64_t width = random.chance(0.6) ? depth : draw_head_length(random);
  example.inputs = {TensorType{dtype, {scores[0], scores[1], scores[2], depth}},
                    draw_cache(random, dtype, {batches, shared_heads, scores[3], depth}),
                    draw_cache(random, dtype, {batches, shared_heads, scores[3], width})};
  draw_logit_options(random, dtype, scores, example);
  if (random.chance(0.4)) example.attrs.set("scale", random.pick({1.0, 0.125, 0.3, -0.5}));
  if (random.chance(0.4)) {
    example.attrs.set("is_causal", true);
    example.attrs.set("start_pos", random.between(0, std::max<int64_t>(scores[3] - scores[2], 0)));
  }
  return example;
}

Op flash_attention_op() {
  Op op = attention_op("flash_attention");
  op.inputs = {{"query"}, {"key"}, {"value"}, {"mask", Role::flag, true}, {"sinks", Role::data, true}};
  op.attrs = {{"scale", AttrType::real, kNone},
              {"max_bias", AttrType::real, 0.0},
              {"softcap", AttrType::real, 0.0},
              {"is_causal", AttrType::boolean, false},
              {"start_pos", AttrType::integer, int64_t{0}}};
  op.bound +=
      ", with the errors of the soft cap and of ALiBi's slopes in each score; a sink is one more logit";
  op.infer = infer_flash_attention;
  op.generate = draw_flash_attention;
  op.domain = [](const Call&, size_t input) {
    return input == sinks ? std::optional(Domain{-2, 5}) : std::nullopt;
  };
  register_kernels(op, attention_kernels());
  return op;
}

std::vector<TensorType> infer_custom_sdpa(Call& call) {
  if (call.attrs.real("dropout_p") != 0) {
    fail("dropout_p is {}, but it must be 0: a random result can't be checked", call.attrs.real("dropout_p"));
  }
  for (const Slot slot : {query, key, value}) {
    if (call.in(slot).rank() == 4) continue;
    fail("{} has shape {}, but it must be [batches, tokens, heads, depth]", call.op->input(slot).name,
         to_string(call.in(slot).shape));
  }
  check_lengths(call, -3);
  check_shared_dim(call, -2, "heads");
  check_shared_dim(call, -4, "batches");
  Shape shape = call.in(query).shape;
  const int64_t slots = call.in(key).size(-3);
  if (call.has(mask)) {
    if (call.attrs.boolean("is_causal")) fail("attn_mask and is_causal can't both be given");
    check_cyclic_mask(call, mask, {shape[0], shape[2], shape[1], slots});
  }
  if (checked_start(call) > slots - shape[1] && !call.has(mask)) {
    fail("start_pos is {} and there are {} queries, but the cache has only {} slots", checked_start(call),
         shape[1], slots);
  }
  shape.back() = call.in(value).size(-1);
  return {{call.in(query).dtype, shape}};
}

Example draw_custom_sdpa(Random& random, DType dtype) {
  Example example;
  const int64_t batches = random.between(1, 2);
  const int64_t shared_heads = random.between(1, 3);
  const int64_t queries = random.chance(0.4) ? 1 : draw_size(random, 1, 20);
  const int64_t start = draw_size(random, 0, 100);
  const int64_t depth = draw_size(random, 1, 70);
  const Shape cache{batches, start + queries + draw_size(random, 0, 20), shared_heads, depth};
  example.inputs = {TensorType{dtype, {batches, queries, shared_heads * random.between(1, 4), depth}},
                    TensorType{dtype, cache}, TensorType{dtype, cache}};
  example.attrs.set("start_pos", start);
  if (random.chance(0.3)) example.attrs.set("scale", random.pick({1.0, 0.125, 0.3}));
  if (random.chance(0.3)) {
    example.inputs.emplace_back(TensorType{dtype, {queries, cache[1]}});
  } else {
    example.attrs.set("is_causal", random.chance(0.8));
  }
  return example;
}

Op custom_sdpa_op() {
  Op op = attention_op("custom_sdpa");
  op.inputs = {{"query"}, {"key"}, {"value"}, {"attn_mask", Role::flag, true}};
  op.attrs = {{"start_pos", AttrType::integer},
              {"dropout_p", AttrType::real, 0.0},
              {"is_causal", AttrType::boolean, false},
              {"scale", AttrType::real, kNone}};
  op.infer = infer_custom_sdpa;
  op.generate = draw_custom_sdpa;
  register_kernels(op, attention_kernels());
  return op;
}

/// The inputs of sdpa_with_kv_cache that follow the query and the new keys and values.
constexpr size_t kKeyCache = 3;
constexpr size_t kValueCache = 4;
constexpr size_t kCachedMask = 5;

std::vector<ValueId> update_and_attend(Steps& steps) {
  const Shape queries = steps.shape(steps.in(query));
  const Attrs& given = steps.attrs();
  if (given.has("seq_len") && (queries.size() < 2 || given.integer("seq_len") != queries[1])) {
    fail("seq_len is {}, but the query has shape {}", given.integer("seq_len"), to_string(queries));
  }
  const Attrs position{{"start_pos", given.get("start_pos")}};
  const ValueId keys = steps.add("update_cache", {steps.in(key), steps.in(kKeyCache)}, position);
  const ValueId values = steps.add("update_cache", {steps.in(value), steps.in(kValueCache)}, position);
  Attrs attrs = position;
  for (const char* attr : {"dropout_p", "is_causal", "scale"}) attrs.set(attr, given.get(attr));
  return {steps.add("custom_sdpa", {steps.in(query), keys, values, steps.optional(kCachedMask)}, attrs), keys,
          values};
}

/// Fills the operands of the attention step, and takes the new keys and values out of its caches.
bool fill_updated_cache(const Call& call, ExactKind kind, Random random, std::span<Tensor> inputs) {
  for (const std::optional<TensorDesc>& input : call.inputs) {
    if (input && input->format().is_block()) return false;
  }
  const Call attend = graph_of_steps(call).nodes()[2].call;  // It follows the two updates.
  std::optional<std::vector<Tensor>> filled = exact_inputs(attend, kind, random);
  if (!filled) return false;
  const auto take = [](const Tensor& from, int64_t first, Tensor& to, int64_t at, int64_t count) {
    for (int64_t index = 0; index < count; ++index) to.set_real(at + index, from.real(first + index));
  };
  take((*filled)[query], 0, inputs[query], 0, inputs[query].numel());
  if (call.has(kCachedMask)) take((*filled)[mask], 0, inputs[kCachedMask], 0, inputs[kCachedMask].numel());
  for (const auto& [fresh, cache] : {std::pair{key, kKeyCache}, std::pair{value, kValueCache}}) {
    take((*filled)[fresh], 0, inputs[cache], 0, inputs[cache].numel());
    const Shape& shape = call.in(cache).shape;
    const int64_t slot = shape[2] * shape[3];
    const int64_t count = call.in(fresh).shape[1] * slot;
    for (int64_t batch = 0; batch < shape[0]; ++batch) {
      const int64_t first = (batch * shape[1] + call.attrs.integer("start_pos")) * slot;
      take((*filled)[fresh], first, inputs[fresh], batch * count, count);
      // A kernel that reads these slots before it writes them gets other values.
      for (int64_t index = first; index < first + count; ++index) inputs[cache].set_real(index, -5);
    }
  }
  return true;
}

Example draw_sdpa_with_kv_cache(Random& random, DType dtype) {
  Example example = draw_custom_sdpa(random, dtype);
  TensorType fresh = example.inputs[key].value();
  fresh.shape[1] = example.inputs[query].value().shape[1];
  example.inputs.insert(example.inputs.begin() + key, 2, fresh);
  if (random.chance(0.5)) example.attrs.set("seq_len", fresh.shape[1]);
  return example;
}

Op sdpa_with_kv_cache_op(const Op& attend) {
  Op op{.name = "sdpa_with_kv_cache", .family = attend.family};
  op.inputs = {{"query"},     {"key"},         {"value"},
               {"key_cache"}, {"value_cache"}, {"attn_mask", Role::flag, true}};
  op.outputs = {{"out"}, {"key_cache"}, {"value_cache"}};
  op.attrs = attend.attrs;
  op.attrs.insert(op.attrs.begin() + 1, {"seq_len", AttrType::integer, kNone});
  op.dtypes = attend.dtypes;
  op.stages = attend.stages;
  op.bound = "the caches are exact copies, and the output has the bound of custom_sdpa";
  op.generate = draw_sdpa_with_kv_cache;
  op.exact_fill = fill_updated_cache;
  define_by_steps(op, update_and_attend);
  return op;
}

}  // namespace

std::vector<Op> cache_attention_ops() {
  const Op attend = custom_sdpa_op();
  return {flash_attention_op(), attend, sdpa_with_kv_cache_op(attend)};
}

}  // namespace opgate::attention
