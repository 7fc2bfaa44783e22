#include "harness/manifest/conventions.hpp"

#include <algorithm>
#include <utility>

#include "harness/expression/attr_datum.hpp"
#include "support/error.hpp"

namespace opgate::manifest {
namespace {

bool is_listed(std::string_view word, std::string_view words) {
  return fmt::format(" {} ", words).find(fmt::format(" {} ", word)) != std::string::npos;
}

bool has_attr(const Op& op, std::string_view name) {
  return std::ranges::count(op.attrs, name, &AttrSpec::name) > 0;
}

bool moves_elements(const Op& op) { return op.family == "movement" || op.family == "indexing"; }

Conventions product_conventions(const Op& op) {
  const bool is_addmm = op.name == "addmm";
  const std::string m = op.name == "linear" ? "out0.numel / out0.shape[-1]" : "out0.shape[-2]";
  const std::string k = op.name == "gemm" ? "attrs.trans_a ? in0.shape[0] : in0.shape[1]"
                        : is_addmm        ? "in1.shape[-1]"
                                          : "in0.shape[-1]";
  Conventions usual{
      .parameters = {{"m rows nrows numrows", m},
                     {"n cols ncols numcols columns outfeatures outdim ldc ldy", "out0.shape[-1]"},
                     {"k inner depth infeatures indim", k},
                     {"lda", is_addmm ? "in1.shape[-1]" : "in0.shape[-1]"},
                     {"ldb", is_addmm ? "in2.shape[-1]" : "in1.shape[-1]"},
                     {"b batch batches batchsize", op.name == "linear" ? m : "out0.shape[-3]"}},
      .rows = m,
      .planes = op.name == "bmm" ? "out0.shape[0]" : ""};
  if (op.name == "matmul") usual.terms = {"in0.rank == 2", "in1.rank == 2"};
  if (op.name == "linear") usual.terms = {"in1.rank == 2", "in2.shape == out0.shape[-1]"};
  if (op.name == "gemm") usual.terms = {"in2.shape == out0.shape"};
  if (is_addmm) usual.terms = {"in0.shape == out0.shape"};
  return usual;
}

Conventions attention_conventions() {
  return {.parameters = {{"m n l lq nq sq seq seqlen seqq qlen queries", "in0.shape[-2]"},
                         {"s lk nk sk nkv seqk kvlen klen keys", "in1.shape[-2]"},
                         {"d e dk dim depth headdim headsize", "in0.shape[-1]"},
                         {"dv ev width", "in2.shape[-1]"},
                         {"h heads nheads numheads", "in0.shape[-3]"},
                         {"b batch batchsize", "in0.shape[-4]"},
                         {"rows", "out0.numel / out0.shape[-1]"},
                         {"causal", "attrs.is_causal"},
                         {"scale", "attrs.scale != none ? attrs.scale : 1 / sqrt(in0.shape[-1])"}},
          .terms = {"in1.numel > 0", "in1.shape == in2.shape", "in0.shape == out0.shape",
                    "in0.numel / in0.shape[-2] == in1.numel / in1.shape[-2]",
                    "in3.numel == out0.numel / out0.shape[-1] * in1.shape[-2]"},
          .items = "out0.numel / out0.shape[-1]",
          .items_are_rows = true};
}

/// For ExecuTorch's attention, whose tokens come before its heads. Input `cache` holds the keys.
Conventions cached_attention_conventions(int cache) {
  return {.parameters = {{"m n l lq nq sq seq seqlen seqq qlen queries", "in0.shape[1]"},
                         {"s lk nk sk nkv kvlen maxseqlen slots", fmt::format("in{}.shape[1]", cache)},
                         {"d e dk dim depth headdim headsize", "in0.shape[3]"},
                         {"h heads nheads numheads", "in0.shape[2]"},
                         {"hk hkv kvheads nkvheads numkvheads", "in1.shape[2]"},
                         {"b batch batchsize", "in0.shape[0]"},
                         {"pos start inputpos", "attrs.start_pos"},
                         {"rows", "out0.numel / out0.shape[-1]"},
                         {"causal", "attrs.is_causal"},
                         {"scale", "attrs.scale != none ? attrs.scale : 1 / sqrt(in0.shape[-1])"}},
          .terms = {"in1.shape == in2.shape", "in0.shape[0] == in1.shape[0]"},
          .items = "out0.numel / out0.shape[-1]",
          .items_are_rows = true};
}

Conventions window_conventions(const Op& op) {
  const int channels = op.name.find("1d") != std::string::npos   ? -2
                       : op.name.find("3d") != std::string::npos ? -4
                                                                 : -3;
  Conventions usual{
      .parameters = {{"n b batch batches batchsize", fmt::format("in0.shape[{}]", channels - 1)},
                     {"c ci ic cin inc channels inchannels", fmt::format("in0.shape[{}]", channels)},
                     {"co oc cout outc filters outchannels", fmt::format("out0.shape[{}]", channels)},
                     {"h hi ih hin inh height inheight", "in0.shape[-2]"},
                     {"w wi iw win inw width inwidth l len length", "in0.shape[-1]"},
                     {"ho oh hout outh outheight", "out0.shape[-2]"},
                     {"wo ow wout outw outwidth lout outlen", "out0.shape[-1]"}}};
  if (op.name.starts_with("conv")) {
    usual.parameters.push_back({"kh kernelh kernelheight", "in1.shape[-2]"});
    usual.parameters.push_back({"k kw kernelw kernelwidth ksize kernelsize", "in1.shape[-1]"});
    if (has_attr(op, "end_padding")) usual.terms = {"attrs.end_padding == attrs.padding"};
  }
  return usual;
}

Conventions row_conventions(const Op& op) {
  const bool by_groups = op.name == "group_norm";
  const std::string rows = by_groups ? "in0.shape[0] * attrs.num_groups" : "in0.numel / in0.shape[-1]";
  Conventions usual{
      .parameters = {{"n k d dim size len length cols ncols numcols columns width hidden hiddensize rowsize",
                      by_groups ? "in0.numel / (in0.shape[0] * attrs.num_groups)" : "in0.shape[-1]"},
                     {"m rows nrows numrows", rows}},
      .items = rows,
      .items_are_rows = true};
  if (op.name == "masked_softmax") usual.terms = {"in1.shape == in0.shape"};
  if (!by_groups && op.name != "batch_norm") return usual;
  if (!by_groups) usual = {};
  usual.parameters.insert(usual.parameters.end(),
                          {{"c channels", "in0.shape[1]"},
                           {"hw spatial inner", "in0.numel / (in0.shape[0] * in0.shape[1])"},
                           {"b batch", "in0.shape[0]"}});
  if (by_groups) usual.parameters.push_back({"g groups", "attrs.num_groups"});
  return usual;
}

Conventions rope_conventions() {
  return {.parameters = {{"d dim headdim headsize", "in0.shape[-1]"},
                         {"h heads nheads numheads", "in0.shape[-2]"},
                         {"t s seq seqlen tokens ntokens numtokens", "in0.shape[-3]"},
                         {"b batch batchsize", "in0.shape[-4]"}}};
}

/// Calls from the op's generator, with every attribute that has a default left at it.
std::vector<Call> default_calls(const Op& op, DType dtype) {
  constexpr int kExamples = 100;
  std::vector<Call> calls;
  Random random(0);
  for (int turn = 0; turn < kExamples && op.generate; ++turn) {
    const Example example = op.generate(random, dtype);
    std::vector<std::optional<TensorDesc>> inputs;
    inputs.reserve(example.inputs.size());
    for (const std::optional<TensorType>& type : example.inputs)
      inputs.push_back(type ? std::optional(TensorDesc{type->dtype, type->shape}) : std::nullopt);
    Attrs attrs;
    for (const AttrSpec& attr : op.attrs) {
      if (!attr.fallback) attrs.set(attr.name, example.attrs.get(attr.name));
    }
    try {
      calls.push_back(make_call(op, attrs, std::move(inputs)));
    } catch (const Error&) {
      continue;  // This example needs one of the attributes.
    }
  }
  return calls;
}

}  // namespace

std::optional<std::string> Conventions::parameter(const std::string& name) const {
  for (const Parameter& known : parameters) {
    if (!name.empty() && is_listed(name, known.names)) return known.value;
  }
  return std::nullopt;
}

Conventions conventions_of(const Op& op) {
  Conventions usual;
  if (op.name == "custom_sdpa" || op.name == "sdpa_with_kv_cache") {
    usual = cached_attention_conventions(op.outputs.size() > 1 ? 3 : 1);
  } else if (has_attr(op, "is_causal")) {
    usual = attention_conventions();
  } else if (has_attr(op, "n_dims") || op.name.starts_with("apply_rotary_emb")) {
    usual = rope_conventions();
  } else if (op.name == "l2_norm") {
    usual = row_conventions(op);
  } else if (is_listed(op.family, "language quantization quantised user")) {
    usual = {};  // Their inputs have shapes of their own.
  } else if (op.family == "matrices") {
    usual = product_conventions(op);
  } else if (op.family == "windows") {
    usual = window_conventions(op);
  } else if (op.family == "reductions" || op.family == "norms") {
    usual = row_conventions(op);
  } else if (!moves_elements(op)) {
    for (size_t input = 0; op.inputs.size() > 1 && input < op.inputs.size(); ++input)
      usual.terms.push_back(fmt::format("in{}.shape == out0.shape", input));
  }
  const char* first = op.inputs.empty() ? "out0" : "in0";
  usual.parameters.insert(usual.parameters.end(),
                          {{"k d dim cols ncols numcols columns width", fmt::format("{}.shape[-1]", first)},
                           {"m rows nrows numrows", fmt::format("{0}.numel / {0}.shape[-1]", first)},
                           {"n size len length numel ne count total elements numelements", "out0.numel"},
                           {"hasbias usebias", op.inputs.size() > 2 ? "in2.present" : "0"}});
  return usual;
}

std::vector<std::string> assumed_attr_terms(const Op& op, const AttrSpec& attr, DType dtype) {
  // These change neither the values nor where they are in a dense output.
  constexpr std::string_view kIrrelevant =
      "keepdim cudnn_enable cudnn_enabled momentum memory_format implicit sparse sparse_grad padding_idx "
      "scale_grad_by_freq half_to_float unbiased end_padding";
  if (attr.type == AttrType::dtype || is_listed(attr.name, kIrrelevant)) return {};
  if (attr.name == "normalized_shape") return {"len(attrs.normalized_shape) == 1"};
  if (attr.name == "dim" && (!moves_elements(op) || op.name == "gather" || op.name.starts_with("scatter")))
    return {"attrs.dim == in0.rank - 1"};
  if (attr.name == "dim") return {"attrs.dim == 0"};
  if (attr.name == "stride" && has_attr(op, "kernel_size")) return {"attrs.stride == attrs.kernel_size"};
  // A `value` that may be left unset takes the place of an input.
  if (!attr.fallback || (attr.name == "value" && attr.fallback == kNone)) return {};

  // Inference may resolve a default, so the value to require is the one that all calls end up with.
  const std::vector<Call> calls = default_calls(op, dtype);
  // An attribute that has an input's name stands in for that input.
  if (calls.empty() || std::ranges::count(op.inputs, attr.name, &Operand::name) > 0) return {};
  const AttrValue& usual = calls.front().attrs.get(attr.name);
  if (std::ranges::any_of(calls, [&](const Call& call) { return call.attrs.get(attr.name) != usual; }))
    return {};
  const Datum value = attr_datum(usual);
  std::vector<std::string> terms;
  if (const auto* list = std::get_if<List>(&value)) {
    for (const Number& item : list->items)
      terms.push_back(fmt::format("attrs.{}[{}] == {}", attr.name, terms.size(), to_text(to_datum(item))));
    return terms;
  }
  const char* quote = std::holds_alternative<std::string>(value) ? "'" : "";
  return {fmt::format("attrs.{} == {}{}{}", attr.name, quote, to_text(value), quote)};
}

DType usual_output_dtype(const Op& op, size_t output, DType dtype) {
  if (op.outputs[output].role == Role::index) return DType::i32;
  const std::vector<Call> calls = default_calls(op, dtype);
  const auto is_usual = [&](const Call& call) {
    return call.out(output).dtype == calls.front().out(output).dtype;
  };
  if (calls.empty() || !std::ranges::all_of(calls, is_usual)) return dtype;
  // A shader seldom writes f64, and a case may ask for any float.
  const DType usual = calls.front().out(output).dtype;
  return usual == DType::f64 && is_float(dtype) ? dtype : usual;
}

DType usual_input_dtype(const Op& op, size_t input, DType dtype) {
  const Operand& operand = op.input(input);
  if (operand.role != Role::flag) return operand.role == Role::index ? DType::i32 : dtype;
  const std::vector<Call> calls = default_calls(op, dtype);
  for (const DType usual : {operand.optional ? DType::i32 : DType::boolean, dtype, DType::f32}) {
    const auto has_it = [&](const Call& call) { return call.has(input) && call.in(input).dtype == usual; };
    if (std::ranges::any_of(calls, has_it)) return usual;
  }
  const auto has_input = [&](const Call& call) { return call.has(input); };
  const auto example = std::ranges::find_if(calls, has_input);
  return example != calls.end() ? example->in(input).dtype : operand.optional ? dtype : DType::boolean;
}

}  // namespace opgate::manifest
