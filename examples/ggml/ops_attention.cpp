// Attention and rope.

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "node.hpp"

namespace {

/// The Vulkan shaders read the rows of the query, keys and values in vectors of up to this many elements.
constexpr int64_t kRowAlignment = 4;

/// Query i sees the keys from 0 to `start + i`.
View causal_mask(Builder& builder, int64_t queries, int64_t keys, int64_t start) {
  std::vector<ggml_fp16_t> values(queries * keys, ggml_fp32_to_fp16(-std::numeric_limits<float>::infinity()));
  for (int64_t query = 0; query < queries; ++query)
    std::fill_n(values.begin() + query * keys, std::clamp<int64_t>(start + query + 1, 0, keys),
                ggml_fp32_to_fp16(0));
  return builder.constant(GGML_TYPE_F16, {1, 1, queries, keys}, values);
}

/// A dense f16 mask with a row for each query, or null.
ggml_tensor* mask_for(Node& node, int64_t queries, int64_t keys) {
  Builder& builder = node.builder;
  const bool is_causal = node.integer("is_causal") != 0;
  const int64_t start = node.is_set("start_pos") ? node.integer("start_pos") : 0;
  if (!node.has(3)) return is_causal ? builder.tensor(causal_mask(builder, queries, keys, start)) : nullptr;

  if (node.in(3).type() != GGML_TYPE_F16) node.promise.operands.push_back({"in3", "f16"});
  const View given = builder.as(GGML_TYPE_F16, node.in(3)).with_rank(GGML_MAX_DIMS);
  ggml_tensor* mask =
      builder.tensor(builder.dense(builder.repeat(given, {given.size(0), given.size(1), queries, keys})));
  return is_causal
             ? ggml_add(node.context(), mask, builder.tensor(causal_mask(builder, queries, keys, start)))
             : mask;
}

ggml_tensor* heads_tensor(const Builder& builder, const View& heads, int64_t batch) {
  require(is_float_type(heads.type()) || ggml_is_quantized(heads.type()), "attention for this dtype");
  Dims shape = heads.shape;
  shape[0] = batch;
  require(heads.size(0) == 1 || heads.size(0) == batch, "attention whose keys have another batch size");
  const View all = builder.aligned_rows(builder.repeat(heads, shape));
  const bool aligned = std::all_of(all.strides.begin(), all.strides.end() - 1,
                                   [](int64_t stride) { return stride % kRowAlignment == 0; });
  return builder.tensor(aligned ? all : builder.dense(all));
}

Results translate_attention(Node& node) {
  const Builder& builder = node.builder;
  const bool heads_are_inner = node.is("custom_sdpa");
  const auto heads = [&](size_t input) {
    const View view = node.in(input).with_rank(GGML_MAX_DIMS);
    return heads_are_inner ? view.swapped(1, 2) : view;
  };
  const View query = builder.as(GGML_TYPE_F32, heads(0));
  View key = heads(1);
  View value = heads(2);
  if (heads_are_inner && !node.has(3)) {
    const int64_t used = std::min(node.integer("start_pos") + query.size(2), key.size(2));
    key = key.sliced(2, 0, used);
    value = value.sliced(2, 0, used);
  }
  require(query.size(1) % key.size(1) == 0 && query.size(1) % value.size(1) == 0 &&
              query.count() / query.size(3) * value.size(3) == node.out().count(),
          "attention that broadcasts the query");

  const auto real_or = [&](const char* attr, float otherwise) {
    return node.is_set(attr) ? node.real(attr) : otherwise;
  };
  ggml_tensor* mask = mask_for(node, query.size(2), key.size(2));
  const int64_t batch = query.size(0);
  ggml_tensor* result =
      ggml_flash_attn_ext(node.context(), heads_tensor(builder, query, batch),
                          heads_tensor(builder, key, batch), heads_tensor(builder, value, batch), mask,
                          real_or("scale", 1 / std::sqrt(static_cast<float>(query.size(3)))),
                          mask == nullptr ? 0 : real_or("max_bias", 0), real_or("softcap", 0));
  if (node.has(4)) ggml_flash_attn_ext_add_sinks(result, builder.tensor(builder.dense_f32(node.in(4))));
  ggml_flash_attn_ext_set_prec(result, builder.device().options.prec.value_or(GGML_PREC_F32));
  promise_attention(node.promise, builder.device().traits, *result);
  const View tokens = View::of(result);
  return {(heads_are_inner ? tokens : tokens.swapped(1, 2)).with_rank(node.out().rank())};
}

Results translate_rope(Node& node) {
  static const std::map<std::string, int> kModes{{"normal", GGML_ROPE_TYPE_NORMAL},
                                                 {"neox", GGML_ROPE_TYPE_NEOX},
                                                 {"mrope", GGML_ROPE_TYPE_MROPE},
                                                 {"imrope", GGML_ROPE_TYPE_IMROPE},
                                                 {"vision", GGML_ROPE_TYPE_VISION}};
  const Builder& builder = node.builder;
  const int mode = kModes.at(node.text("mode"));
  View input = builder.dense_rows(builder.f32_or_f16(node.in(0), node.out().type())).with_rank(GGML_MAX_DIMS);
  // ggml gives every batch the same positions, so batches with their own become one long sequence.
  const int64_t tokens = node.in(1).count() / ((mode & GGML_ROPE_TYPE_MROPE) == 0 ? 1 : GGML_MROPE_SECTIONS);
  if (tokens != input.size(1)) input = builder.reshape(input, {1, tokens, input.size(2), input.size(3)});
  require(input.size(-1) % 2 == 0, "ROPE on rows of odd length");
  ggml_tensor* source = builder.tensor(input);
  ggml_tensor* positions =
      builder.tensor(builder.dense(builder.indices(node.in(1))).reshaped({node.in(1).count()}));
  ggml_tensor* factors = node.has(2) ? builder.tensor(builder.dense_f32(node.in(2))) : nullptr;
  const auto whole = [&](const char* attr) { return static_cast<int>(node.integer(attr)); };
  const auto with_scaling = [&](auto make, auto... first) {
    return make(node.context(), source, positions, factors, whole("n_dims"), first..., mode,
                whole("n_ctx_orig"), node.real("freq_base"), node.real("freq_scale"), node.real("ext_factor"),
                node.real("attn_factor"), node.real("beta_fast"), node.real("beta_slow"));
  };
  const bool backward = node.integer("backward") != 0;
  ggml_tensor* result = nullptr;
  if ((mode & GGML_ROPE_TYPE_MROPE) == 0) {
    result = with_scaling(backward ? ggml_rope_ext_back : ggml_rope_ext);
  } else {
    const Dims given = node.integers("sections");
    std::array<int, GGML_MROPE_SECTIONS> sections{};
    for (size_t index = 0; index < given.size(); ++index) sections.at(index) = static_cast<int>(given[index]);
    require(sections[0] + sections[1] + sections[2] > 0 &&
                sections[0] + sections[1] + sections[2] + sections[3] <= input.size(-1),
            "ROPE with these sections");
    result = with_scaling(backward ? ggml_rope_multi_back : ggml_rope_multi, sections.data());
  }
#ifdef GGML_HAS_ROPE_OFFSET
  if (whole("n_offs") != 0) result = ggml_rope_set_offset(result, whole("n_offs"));
#else
  require(whole("n_offs") == 0, "offset for ROPE in this version");
#endif
  return {node.result(result)};
}

}  // namespace

void add_attention_ops(Translators& ops) {
  ops["flash_attention"] = ops["scaled_dot_product_attention"] = ops["custom_sdpa"] = translate_attention;
  ops["rope"] = translate_rope;
}
