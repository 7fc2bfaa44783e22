// Quantised ops. The exporter pads weights, scales and biases to multiples of 4 or 8, and a case cuts that
// off.
#include <utility>

#include "harness/import/pte/rules.hpp"
#include "support/error.hpp"

namespace opgate::pte {
namespace {

/// The first `size` elements of one dim.
ValueId unpadded(const Site& site, ValueId value, int64_t dim, int64_t size) {
  if (site.draft.desc(value).size(dim) == size) return value;
  return site.draft.add("slice", {value}, {{"dim", dim}, {"end", size}});
}

/// An argument with one element for each of `channels` output channels.
std::optional<ValueId> per_channel(const Site& site, size_t index, int64_t channels) {
  std::optional<DeclaredTensor> constant = site.arg(index).constant;
  if (!constant || constant->desc.numel() < channels || !constant->data_order.empty())
    return site.optional_tensor(index);
  constant->desc.shape = {channels};
  constant->desc.layout = {};
  constant->data = constant->data.value().part(0, constant->desc.storage_bytes(), "a constant");
  return site.draft.add_constant(*constant);
}

/// A matrix of bytes, as twice as many 4-bit values.
ValueId nibbles(const Site& site, size_t index, std::string_view format) {
  std::optional<DeclaredTensor> weight = site.arg(index).constant;
  if (!weight || weight->desc.rank() != 2 || size_of(weight->desc.dtype) != 1 || !weight->data_order.empty())
    fail("its weight is not a constant matrix of bytes");
  const ElementFormat& packed = parse_format(format);
  weight->desc = {packed.dtype, {weight->desc.shape[0], 2 * weight->desc.shape[1]}, {}, &packed};
  return site.draft.add_constant(*weight);
}

constexpr std::string_view kLowNibbleFirst = "i4_plus8";
constexpr std::string_view kHighNibbleFirst = "i4_plus8_high";

/// The weight, scales, zero points and bias of a product with group-wise 4-bit weights. The scales have the
/// shape [groups, channels], and are followed by the group's size and the bias.
Operands group_wise(const Site& site, size_t weight, size_t scales) {
  const int64_t channels = site.desc(weight).size(0);
  return {{unpadded(site, nibbles(site, weight, kLowNibbleFirst), 1, site.desc(0).size(-1)),
           unpadded(site, site.tensor(scales), 1, channels), std::nullopt,
           per_channel(site, scales + 2, channels)},
          {{"group_size", site.integer(scales + 1)}, {"groups_first", true}}};
}

void lower_linear_q4gsw(Site& site) {
  Operands operands = group_wise(site, 1, 2);
  operands.inputs.insert(operands.inputs.begin(), site.tensor(0));
  site.finish("quantized_linear", std::move(operands.inputs), std::move(operands.attrs));
}

/// The input, and the scale and zero point that follow it.
Inputs with_input_scale(const Site& site, Inputs rest) {
  rest.insert(rest.begin(), {site.tensor(0), site.tensor_or_number(site.arg(1), DType::f32),
                             site.tensor_or_number(site.arg(2), DType::i32)});
  return rest;
}

void lower_linear_8da4w(Site& site) {
  Operands operands = group_wise(site, 3, 5);
  site.finish("dynamic_quantized_linear", with_input_scale(site, std::move(operands.inputs)),
              std::move(operands.attrs));
}

void lower_linear_qcs4w(Site& site) {
  const ValueId weight = unpadded(site, nibbles(site, 1, kHighNibbleFirst), 1, site.desc(0).size(-1));
  site.finish("quantized_linear", {site.tensor(0), weight, per_channel(site, 2, site.desc(1).size(0))});
}

void lower_linear_int8_weight(Site& site) {
  site.finish("quantized_linear", {site.tensor(0), site.tensor(1), site.tensor(2), site.optional_tensor(3)});
}

void lower_mixed_mm(Site& site) {
  const ValueId weight =
      site.draft.add("dequantize_per_channel", {site.tensor(1), site.tensor(2), site.optional_tensor(3)},
                     {{"axis", int64_t{0}},
                      {"quant_min", int64_t{-128}},
                      {"quant_max", int64_t{127}},
                      {"dtype", std::string("i8")}});
  site.finish("mm", {site.tensor(0), weight});
}

/// The inputs of `dynamic_quantized_linear`, for the ops whose weight is int8.
Inputs int8_product(const Site& site, size_t bias) {
  const int64_t channels = site.desc(3).size(0);
  return with_input_scale(
      site, {unpadded(site, site.tensor(3), 1, site.desc(0).size(-1)), per_channel(site, 5, channels),
             std::nullopt, per_channel(site, bias, channels)});
}

/// The attributes of a conversion from or to int8. The zero point is the argument after the scale.
Attrs int8_attrs(const Site& site, size_t scale) {
  return {{"scale", site.real(scale)},
          {"zero_point", site.integer(scale + 1)},
          {"quant_min", int64_t{-128}},
          {"quant_max", int64_t{127}},
          {"dtype", std::string("i8")}};
}

ValueId dequantized(const Site& site, size_t tensor, size_t scale) {
  return site.step("dequantize_per_tensor", {site.tensor(tensor)}, int8_attrs(site, scale));
}

/// Applies the activation that an argument names, if it is there, and quantises the result.
void finish_as_int8(Site& site, ValueId real, size_t scale, const Held& activation = {}) {
  if (activation.plain == AttrValue{std::string("relu")}) {
    real = site.step("relu", {real});
  } else if (!activation.is_none() && activation.plain != AttrValue{std::string("none")}) {
    fail("its activation is neither \"none\" nor \"relu\"");
  }
  site.finish("quantize_per_tensor", {real}, int8_attrs(site, scale));
}

void lower_q8ta_linear(Site& site) {
  finish_as_int8(site, site.step("dynamic_quantized_linear", int8_product(site, 8)), 6, site.arg(9));
}

/// The weight as floats of the shape [output channels, input channels of a group, height, width]. It is
/// stored with the input channels innermost, or for a depthwise convolution with the output channels
/// innermost.
ValueId filter_of(const Site& site, int64_t groups) {
  const Shape kernel = site.integers(9);
  if (kernel.size() != 2 || groups < 1) fail("its kernel size or its number of groups is not valid");
  const TensorDesc stored = site.desc(3);
  const bool is_depthwise = stored.rank() == 3;
  const int64_t channels = is_depthwise ? groups : stored.size(0);
  const Shape shape = is_depthwise ? Shape{kernel[0], kernel[1], 1, channels}
                                   : Shape{channels, kernel[0], kernel[1], site.desc(0).size(1) / groups};
  check_shape(shape);
  Draft& draft = site.draft;
  const ValueId rows =
      unpadded(site, site.tensor(3), -1, is_depthwise ? channels : numel(std::span(shape).subspan(1)));
  const ValueId codes = draft.add("permute", {draft.add("reshape", {rows}, {{"shape", shape}})},
                                  {{"dims", is_depthwise ? Shape{3, 2, 0, 1} : Shape{0, 3, 1, 2}}});
  return draft.add("dequantize_per_channel", {codes, per_channel(site, 5, channels)},
                   {{"axis", int64_t{0}},
                    {"quant_min", int64_t{-128}},
                    {"quant_max", int64_t{127}},
                    {"dtype", std::string("i8")}});
}

void lower_q8ta_conv(Site& site) {
  const bool is_transposed = site.op.base.ends_with("transposed");
  const size_t dilation = is_transposed ? 13 : 12;
  const int64_t groups = site.integer(dilation + 1);
  ValueId filter = filter_of(site, groups);
  const Shape shape = site.draft.desc(filter).shape;
  Attrs attrs{{"stride", site.integers(10)},
              {"padding", site.integers(11)},
              {"dilation", site.integers(dilation)},
              {"groups", groups}};
  if (is_transposed) {
    attrs.set("output_padding", site.integers(12));
    Draft& draft = site.draft;
    filter = draft.add("reshape", {filter},
                       {{"shape", Shape{groups, shape[0] / groups, shape[1], shape[2], shape[3]}}});
    filter = draft.add("transpose", {filter}, {{"dim0", int64_t{1}}, {"dim1", int64_t{2}}});
    filter = draft.add("reshape", {filter}, {{"shape", Shape{-1, shape[0] / groups, shape[2], shape[3]}}});
  }
  const Inputs inputs{dequantized(site, 0, 1), filter, per_channel(site, 8, shape[0])};
  finish_as_int8(site, site.step(is_transposed ? "conv_transpose2d" : "conv2d", inputs, attrs), 6,
                 site.arg(dilation + 2));
}

void lower_q8ta_add(Site& site) {
  const Inputs terms{dequantized(site, 0, 2), dequantized(site, 1, 4)};
  finish_as_int8(site, site.step("add", terms, {{"alpha", site.has(8) ? site.real(8) : 1.0}}), 6);
}

void lower_q8ta_pixel_shuffle(Site& site) {
  const ValueId moved =
      site.step("pixel_shuffle", {dequantized(site, 0, 1)}, {{"upscale_factor", site.integer(5)}});
  site.args[3].plain = 1 / site.real(3);
  finish_as_int8(site, moved, 3);
}

/// Each tensor is followed by its scale, zero point and range, and so is the result.
void lower_quantized_add(Site& site) {
  const auto attrs = [&](size_t scale) {
    Attrs own = int8_attrs(site, scale);
    own.set("quant_min", site.integer(scale + 2));
    own.set("quant_max", site.integer(scale + 3));
    own.set("dtype", std::string(name(site.output().desc.dtype)));
    return own;
  };
  const Inputs terms{site.step("dequantize_per_tensor", {site.tensor(0)}, attrs(1)),
                     site.step("dequantize_per_tensor", {site.tensor(5)}, attrs(6))};
  site.finish("quantize_per_tensor", {site.step("add", terms)}, attrs(10));
}

void lower_embedding_q4gsw(Site& site) {
  const bool like_linear = site.has(4) && site.real(4) != 0;
  const ValueId weight = nibbles(site, 0, like_linear ? kLowNibbleFirst : kHighNibbleFirst);
  site.finish("quantized_embedding", {weight, site.tensor(1), std::nullopt, site.tensor(3)},
              {{"group_size", site.integer(2)}});
}

void lower_quantized_embedding(Site& site) {
  const ValueId weight =
      site.op.base == "embedding_4bit" ? nibbles(site, 0, kHighNibbleFirst) : site.tensor(0);
  site.finish("quantized_embedding", {weight, site.tensor(1), site.optional_tensor(2), site.tensor(5)});
}

}  // namespace

std::vector<Rule> quantised_rules() {
  return {
      {"quantized_decomposed.quantize_per_tensor",
       "quantize_per_tensor input scale zero_point quant_min quant_max dtype=out"},
      {"quantized_decomposed.dequantize_per_tensor",
       "dequantize_per_tensor input scale zero_point quant_min quant_max dtype=in"},
      {"quantized_decomposed.quantize_per_channel",
       "quantize_per_channel input scales zero_points axis quant_min quant_max dtype=out"},
      {"quantized_decomposed.dequantize_per_channel",
       "dequantize_per_channel input scales zero_points axis quant_min quant_max dtype=in"},
      {"quantized_decomposed.quantize_per_token",
       "quantize_per_token input scales zero_points quant_min quant_max dtype=out"},
      {"quantized_decomposed.dequantize_per_token",
       "dequantize_per_token input scales zero_points quant_min quant_max dtype=in"},
      {"quantized_decomposed.quantize_per_channel_group",
       "quantize_per_channel_group input scales zero_points quant_min quant_max dtype=out group_size"},
      {"quantized_decomposed.dequantize_per_channel_group",
       "dequantize_per_channel_group input scales zero_points quant_min quant_max dtype=in group_size"},
      {"quantized_decomposed.choose_qparams", "choose_qparams input quant_min quant_max eps"},
      {"quantized_decomposed.choose_qparams_per_token_asymmetric",
       "choose_qparams_per_token_asymmetric input"},
      {"torchao.quantize_affine",
       "quantize_affine input block_size scale zero_point output_dtype=out quant_min quant_max"},
      {"torchao.dequantize_affine",
       "dequantize_affine input block_size scale zero_point input_dtype=in quant_min quant_max"},
      {"torchao.choose_qparams_affine",
       "choose_qparams_affine input mapping_type block_size _ quant_min quant_max eps scale_dtype=out "
       "zero_point_dtype=out1 keepdim"},
      {"et_vk.linear_q4gsw", "", lower_linear_q4gsw},
      {"et_vk.linear_dq8ca_q4gsw", "", lower_linear_8da4w},
      {"et_vk.linear_qcs4w", "", lower_linear_qcs4w},
      {"_weight_int8pack_mm quantized_decomposed.mixed_linear", "", lower_linear_int8_weight},
      {"quantized_decomposed.mixed_mm", "", lower_mixed_mm},
      {"et_vk.linear_q8ta_q8csw", "",
       [](Site& site) { site.finish("dynamic_quantized_linear", int8_product(site, 6)); }},
      {"et_vk.q8ta_linear et_vk.q8ta_linear_gemv", "", lower_q8ta_linear},
      {"et_vk.q8ta_conv2d et_vk.q8ta_conv2d_pw et_vk.q8ta_conv2d_dw et_vk.q8ta_conv2d_general "
       "et_vk.q8ta_conv2d_im2col et_vk.q8ta_conv2d_transposed",
       "", lower_q8ta_conv},
      {"et_vk.q8ta_add", "", lower_q8ta_add},
      {"et_vk.q8ta_relu", "",
       [](Site& site) { finish_as_int8(site, site.step("relu", {dequantized(site, 0, 1)}), 3); }},
      {"et_vk.q8ta_pixel_shuffle", "", lower_q8ta_pixel_shuffle},
      {"quantized_decomposed.add", "", lower_quantized_add},
      {"et_vk.embedding_q4gsw", "", lower_embedding_q4gsw},
      {"quantized_decomposed.embedding_byte quantized_decomposed.embedding_4bit", "",
       lower_quantized_embedding},
  };
}

}  // namespace opgate::pte
