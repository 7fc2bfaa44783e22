// The Vulkan delegate's own ops, and those that ExecuTorch's language models use.
#include <cmath>
#include <limits>
#include <utility>

#include "harness/import/pte/rules.hpp"
#include "support/error.hpp"

namespace opgate::pte {
namespace {

/// A case packs a constant once, before it runs, so this needs no node.
void lower_prepack(Site& site) {
  std::optional<DeclaredTensor> packed = site.arg(0).constant;
  if (!packed || packed->desc.dtype != site.output().desc.dtype)
    return site.give({.value = site.draft.convert(site.tensor(0), site.output())});
  packed->desc.layout =
      fitting_layout(site.output().desc.layout, packed->desc.dtype, packed->desc.shape.size());
  site.give({.constant = std::move(packed)});
}

void lower_conv_with_clamp(Site& site) {
  Operands conv = bind_arguments(
      site, "convolution input weight bias stride padding dilation transposed output_padding groups");
  Attrs bounds;
  // An open end is the largest double.
  for (const auto& [key, index] : {std::pair{"min", 9}, std::pair{"max", 10}}) {
    if (site.has(index) && std::abs(site.real(index)) < std::numeric_limits<float>::max())
      bounds.set(key, site.real(index));
  }
  if (bounds.entries().empty()) {
    site.finish("convolution", std::move(conv.inputs), std::move(conv.attrs));
  } else {
    site.finish("clamp", {site.step("convolution", std::move(conv.inputs), std::move(conv.attrs))}, bounds);
  }
}

void lower_rms_norm(Site& site) {
  const Shape row{site.desc(0).size(-1)};
  ValueId weight = site.tensor(1);
  if (site.desc(1).shape != row) weight = site.step("reshape", {weight}, {{"shape", row}});
  site.finish("rms_norm", {site.tensor(0), weight}, {{"normalized_shape", row}, {"eps", site.real(2)}});
}

/// The x and y of the centre of each cell of the input's last two dims, in row-major order.
void lower_grid_priors(Site& site) {
  const TensorDesc desc = site.desc(0);
  const int64_t height = desc.size(-2);
  const int64_t width = desc.size(-1);
  const auto centres = [&](int64_t count, const Shape& shape) {
    const ValueId cells = site.step("arange", {}, {{"end", count}, {"dtype", std::string("f32")}});
    const ValueId moved = site.step("add", {cells, site.tensor_or_number(site.arg(2), DType::f32)});
    const ValueId scaled = site.step("mul", {moved, site.tensor_or_number(site.arg(1), DType::f32)});
    return site.step("expand", {site.step("reshape", {scaled}, {{"shape", shape}})},
                     {{"size", Shape{height, width, 1}}});
  };
  const ValueId pairs = site.step("cat", {centres(width, {1, width, 1}), centres(height, {height, 1, 1})},
                                  {{"dim", int64_t{2}}});
  site.finish("reshape", {pairs}, {{"shape", Shape{height * width, 2}}});
}

/// The delegate keeps a cache in the storage of the tensors that it is updated from.
void store_like(Site& site, size_t cache, size_t other) {
  if (cache >= site.args.size()) fail("it has no cache");
  if (std::optional<DeclaredTensor>& constant = site.args[cache].constant;
      constant && constant->data_order.empty())
    constant->desc.layout =
        fitting_layout(site.desc(other).layout, constant->desc.dtype, constant->desc.shape.size());
}

/// The op's own result is a dummy.
void lower_update_cache(Site& site) {
  store_like(site, 1, 0);
  const Inputs inputs{site.tensor(0), site.tensor(1), site.optional_tensor(3)};
  site.updates.emplace_back(
      1, site.draft.add("update_cache", inputs, {{"start_pos", site.integer(2)}}, site.desc(1).layout));
}

void lower_sdpa_with_kv_cache(Site& site) {
  store_like(site, 3, 0);
  store_like(site, 4, 0);
  // The exporter's fusion always gives 1 as seq_len, and the delegate takes the length from the query.
  Operands operands = bind_arguments(site,
                                     "sdpa_with_kv_cache query key value key_cache value_cache start_pos _ "
                                     "attn_mask dropout_p is_causal scale");
  operands.attrs.set("seq_len", site.desc(0).size(1));
  const std::vector<ValueId> outputs =
      site.finish("sdpa_with_kv_cache", std::move(operands.inputs), std::move(operands.attrs));
  site.updates = {{3, outputs.at(1)}, {4, outputs.at(2)}};
}

void refuse_training(Site& /*site*/) { fail("opgate has no ops for training"); }

}  // namespace

std::vector<Rule> delegate_rules() {
  return {
      {"et_vk.prepack", "", lower_prepack},
      {"et_vk.conv_with_clamp", "", lower_conv_with_clamp},
      {"et_vk.rms_norm", "", lower_rms_norm},
      {"et_vk.grid_priors et_vk.grid_priors_out", "", lower_grid_priors},
      {"et_vk.sdpa", "scaled_dot_product_attention query key value attn_mask scale"},
      {"et_vk.apply_rotary_emb", "apply_rotary_emb xq xk freqs_cos freqs_sin"},
      {"et_vk.apply_rotary_emb_hf", "apply_rotary_emb_hf xq xk freqs_cos freqs_sin start_pos"},
      {"et_vk.apply_rotary_emb_interleaved", "apply_rotary_emb_interleaved x freqs_cis"},
      {"llama.update_cache llama.update_cache_with_indices", "", lower_update_cache},
      {"llama.custom_sdpa", "custom_sdpa query key value start_pos attn_mask dropout_p is_causal scale"},
      {"llama.sdpa_with_kv_cache", "", lower_sdpa_with_kv_cache},
      {"et_vk.adamw_step et_vk.fused_ce et_vk.linear_dW et_vk.linear_q4gsw_backward et_vk.q4gsw_requant "
       "convolution_backward max_pool2d_with_indices_backward",
       "", refuse_training},
  };
}

}  // namespace opgate::pte
