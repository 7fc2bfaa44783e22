#include "backends/plugin/version1.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "ops/plan/kernel.hpp"

namespace opgate::plugin {
namespace {

constexpr size_t kAnyCount = std::numeric_limits<size_t>::max();

/// Ops that have the same number of inputs and the same attributes. Names are separated by spaces.
struct Signature {
  std::string_view ops;
  size_t inputs = 0;
  std::string_view attrs;
};

// These three lists are what interface 1 had. Never add to them.
const std::vector<Signature> kSignatures{
    {"abs neg sign floor ceil round trunc isnan isinf logical_not bitwise_not reciprocal sqrt rsqrt exp exp2 "
     "expm1 log log2 log10 log1p sinh cosh tanh erf sin cos tan asin acos atan relu hardsigmoid hardswish "
     "sigmoid silu mish",
     1, ""},
    {"leaky_relu", 1, "negative_slope"},
    {"hardtanh", 1, "min_val max_val"},
    {"clamp", 3, "min max"},
    {"gelu", 1, "approximate"},
    {"elu", 1, "alpha scale input_scale"},
    {"softplus", 1, "beta threshold"},
    {"add sub", 2, "alpha"},
    {"mul floor_divide remainder fmod pow atan2 maximum minimum eq ne lt le gt ge logical_and logical_or "
     "logical_xor bitwise_and bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift mm bmm matmul",
     2, ""},
    {"div", 2, "rounding_mode"},
    {"where linear", 3, ""},
    {"cast", 1, "dtype"},
    {"sum mean prod", 1, "dim keepdim dtype"},
    {"cumsum", 1, "dim dtype"},
    {"amax amin argmax argmin logsumexp any all", 1, "dim keepdim"},
    {"var", 1, "dim keepdim correction unbiased"},
    {"sort", 1, "dim descending stable"},
    {"topk", 1, "k dim largest sorted"},
    {"softmax log_softmax", 1, "dim dtype half_to_float"},
    {"layer_norm", 3, "normalized_shape eps cudnn_enable"},
    {"native_layer_norm", 3, "normalized_shape eps"},
    {"rms_norm", 2, "normalized_shape eps"},
    {"group_norm", 3, "num_groups eps cudnn_enabled"},
    {"batch_norm", 5, "training momentum eps cudnn_enabled"},
    {"addmm", 3, "beta alpha"},
    {"gemm", 3, "alpha beta trans_a trans_b"},
    {"scaled_dot_product_attention", 4, "dropout_p is_causal scale enable_gqa"},
    {"conv1d conv2d", 3, "stride padding dilation groups end_padding"},
    {"conv_transpose2d", 3, "stride padding output_padding groups dilation"},
    {"max_pool2d", 1, "kernel_size stride padding dilation ceil_mode"},
    {"max_pool2d_with_indices", 1, "kernel_size stride padding dilation ceil_mode"},
    {"avg_pool2d", 1, "kernel_size stride padding ceil_mode count_include_pad divisor_override"},
    {"adaptive_avg_pool2d", 1, "output_size"},
    {"upsample_nearest2d", 1, "output_size scales_h scales_w scale_factors"},
    {"upsample_bilinear2d", 1, "output_size align_corners scales_h scales_w scale_factors"},
    {"clone", 1, "memory_format"},
    {"permute flip", 1, "dims"},
    {"transpose", 1, "dim0 dim1"},
    {"reshape", 1, "shape size"},
    {"squeeze unsqueeze", 1, "dim"},
    {"expand", 1, "size implicit"},
    {"slice", 1, "dim start end step"},
    {"select", 1, "dim index"},
    {"crop", 1, "size"},
    {"constant_pad_nd", 1, "pad value"},
    {"pad_round", 1, "multiples"},
    {"repeat", 1, "repeats"},
    {"tril triu", 1, "diagonal"},
    {"cat", kAnyCount, "dim"},
    {"index_select", 2, "dim"},
    {"gather", 2, "dim sparse_grad"},
    {"embedding", 2, "padding_idx scale_grad_by_freq sparse"},
};
constexpr std::string_view kTexts =
    "f16 bf16 f32 f64 i8 i16 i32 i64 u8 u16 u32 u64 bool none tanh trunc floor contiguous_format "
    "preserve_format channels_last channels_last_3d";
constexpr DTypeSet kDTypes{DType::f16, DType::bf16, DType::f32,    DType::f64, DType::i8,
                           DType::i16, DType::i32,  DType::i64,    DType::u8,  DType::u16,
                           DType::u32, DType::u64,  DType::boolean};

bool has_word(std::string_view words, std::string_view word) {
  return fmt::format(" {} ", words).find(fmt::format(" {} ", word)) != std::string::npos;
}

[[noreturn]] void refuse_newer(const std::string& what) {
  throw Unsupported(what + " is newer than the plugin, which has interface version 1");
}

}  // namespace

Attrs version1_attrs(const Call& call) {
  const Op& op = *call.op;
  if (op.name.starts_with("custom.")) return call.attrs;
  const auto known =
      std::ranges::find_if(kSignatures, [&](const Signature& row) { return has_word(row.ops, op.name); });
  if (known == kSignatures.end()) refuse_newer("the op " + op.name);
  for (size_t input = known->inputs; input < call.inputs.size(); ++input) {
    if (call.has(input)) refuse_newer(fmt::format("the input {} of {}", op.input(input).name, op.name));
  }
  Attrs attrs;
  for (const auto& [attr, value] : call.attrs.entries()) {
    if (has_word(known->attrs, attr)) {
      const auto* text = std::get_if<std::string>(&value);
      if (text != nullptr && !has_word(kTexts, *text))
        refuse_newer(fmt::format("{} with {}={}", op.name, attr, *text));
      attrs.set(attr, value);
      continue;
    }
    // At its default, a newer attribute leaves the op's meaning as it was.
    const auto spec = std::ranges::find(op.attrs, attr, &AttrSpec::name);
    if (spec == op.attrs.end() || spec->fallback != value)
      refuse_newer(fmt::format("the attribute {} of {}", attr, op.name));
  }
  return attrs;
}

void check_version1_dtype(const TensorDesc& desc) {
  if (desc.block_format != nullptr || !kDTypes.contains(desc.dtype))
    refuse_newer(fmt::format("the format {}", desc.format().name));
}

}  // namespace opgate::plugin
