#include "ops/graph/op_names.hpp"

#include <algorithm>
#include <array>

#include "support/error.hpp"
#include "support/text/strings.hpp"

namespace opgate {
namespace {

/// Both members are lists of words.
struct AtenOverloads {
  std::string_view ops;
  std::string_view overloads;
};

/// The overloads besides `default` and `out`, as of PyTorch 2.10. A test in goldens/ compares them with
/// the installed PyTorch.
constexpr auto kAtenOverloads = std::to_array<AtenOverloads>({
    {"__and__ __or__ __xor__ multiply subtract true_divide", "Scalar Tensor"},
    {"__lshift__ __rshift__ fill masked_fill fmod ge greater greater_equal gt le less less_equal lt "
     "not_equal",
     "Scalar Scalar_out Tensor Tensor_out"},
    {"_native_batch_norm_legit", "no_stats no_stats_out"},
    {"add mul sub", "Scalar Scalar_out Tensor"},
    {"addmm bmm mm view_copy", "dtype dtype_out"},
    {"all any", "all_out dim dimname dimname_out dims dims_out"},
    {"arange", "start start_out start_step"},
    {"argsort", "dimname stable stable_out"},
    {"bitwise_and bitwise_or bitwise_xor remainder",
     "Scalar Scalar_Tensor Scalar_Tensor_out Scalar_out Tensor Tensor_out"},
    {"bitwise_left_shift bitwise_right_shift",
     "Scalar_Tensor Scalar_Tensor_out Tensor Tensor_Scalar Tensor_Scalar_out Tensor_out"},
    {"cat concat concatenate full logsumexp ones zeros", "names names_out"},
    {"clamp clip slice_copy", "Tensor Tensor_out"},
    {"choose_qparams choose_qparams_symmetric", "tensor"},
    {"dequantize_per_tensor quantize_per_tensor",
     "tensor tensor2 tensor_qparams tensor_qparams_out tensors tensors_out"},
    {"conv1d conv2d conv3d", "padding"},
    {"conv_transpose2d conv_transpose3d", "input"},
    {"copy", "Dict_Tensor Dict_bool Dict_complex Dict_float Dict_int Dict_str t"},
    {"cumsum diagonal gather index_select scatter_add", "dimname dimname_out"},
    {"div", "Scalar Scalar_mode Scalar_mode_out Scalar_out Tensor Tensor_mode out_mode"},
    {"divide", "Scalar Scalar_mode Tensor Tensor_mode out_mode"},
    {"embedding_bag", "padding_idx"},
    {"eq ne", "Scalar Scalar_out Tensor Tensor_list Tensor_out"},
    {"floor_divide", "Scalar Scalar_out"},
    {"index _unsafe_index", "Tensor Tensor_hacked_twin Tensor_out list_Tensor"},
    {"index_put _unsafe_index_put", "hacked_twin"},
    {"log_softmax softmax", "Dimname int int_out"},
    {"max min", "dim dim_max dim_min names_dim names_dim_max names_dim_min other unary_out"},
    {"mean", "dim dtype_out names_dim names_out"},
    {"pow", "Scalar Scalar_out Tensor_Scalar Tensor_Scalar_out Tensor_Tensor Tensor_Tensor_out"},
    {"prod", "Dimname_out dim_Dimname dim_int int_out"},
    {"repeat_interleave", "Tensor Tensor_out self_Tensor self_int"},
    {"round", "decimals decimals_out"},
    {"scatter",
     "dimname_src dimname_value reduce reduce_out src src_out value value_out value_reduce value_reduce_out"},
    {"scatter_reduce", "two two_out"},
    {"select transpose", "Dimname int"},
    {"select_copy transpose_copy", "int int_out"},
    {"slice", "Tensor"},
    {"sort",
     "Tensor dimname dimname_stable dimname_values dimname_values_stable stable values values_stable"},
    {"squeeze", "dim dimname dims"},
    {"squeeze_copy", "dim dim_out dims dims_out"},
    {"sum", "DimnameList_out IntList_out dim_DimnameList dim_IntList"},
    {"to", "device dtype dtype_layout other prim_Device prim_dtype prim_other"},
    {"topk", "values"},
    {"upsample_bilinear2d upsample_nearest2d", "vec vec_out"},
    {"var", "correction correction_names correction_names_out correction_out dim names_dim names_out"},
    {"view", "dtype"},
    {"where", "Scalar ScalarOther ScalarSelf self self_out"},
});

bool has_word(std::string_view list, std::string_view word) {
  const bool is_word = word.find(' ') == std::string_view::npos;
  return is_word && fmt::format(" {} ", lowercase(list)).find(fmt::format(" {} ", word)) != std::string::npos;
}

}  // namespace

SpelledOp split_op_name(std::string_view name) {
  const std::string lower = lowercase(name);
  std::string_view rest = without_prefix(
      lower, {"torch.ops.", "torch.", "executorch.exir.dialects.edge._ops.", "exir_ops.edge."});
  rest =
      without_prefix(rest, {"aten.", "aten::", "quantized_decomposed.", "quantized_decomposed::", "torchao.",
                            "torchao::", "et_vk.", "et_vk::", "nn.functional.", "functional.", "nn.", "f.",
                            "tensor.", "special."});
  const size_t dot = std::min(rest.find('.'), rest.size());
  SpelledOp spelled{std::string(rest.substr(0, dot)),
                    std::string(rest.substr(std::min(dot + 1, rest.size())))};
  // torch.special has one function whose name is not also in torch.
  if (spelled.base == "expit") spelled.base = "special_expit";
  return spelled;
}

void check_overload(const SpelledOp& spelled, std::string_view name) {
  if (spelled.overload.empty()) return;
  const auto* row = std::ranges::find_if(
      kAtenOverloads, [&](const AtenOverloads& each) { return has_word(each.ops, spelled.base); });
  const std::string known =
      row == kAtenOverloads.end() ? "default out" : fmt::format("default out {}", row->overloads);
  if (has_word(known, spelled.overload)) return;
  fail("unknown op \"{}\": {} has no such overload. Leave the overload out, or use one of these: {}", name,
       spelled.base, known);
}

}  // namespace opgate
