#include "precision.hpp"

#include <string_view>

namespace {

/// The Vulkan back end multiplies up to this many columns with its matrix-vector shaders.
constexpr int64_t kMostVectorColumns = 8;

/// The format to which the CPU back end converts the other factor, or null if it stays f32.
const char* cpu_partner_of(ggml_type type) {
  if (type == GGML_TYPE_F32) return nullptr;
  if (!ggml_is_quantized(type)) return ggml_type_name(type);
  if (type == GGML_TYPE_Q4_1 || type == GGML_TYPE_Q5_1) return "q8_1";
  return ggml_blck_size(type) == 256 ? "q8_K" : "q8_0";
}

/// With f16 arithmetic, ARM processors also keep the sums of f16 products in f16.
bool cpu_sums_in_f16([[maybe_unused]] ggml_type type) {
#ifdef __aarch64__
  return type == GGML_TYPE_F16;
#else
  return false;
#endif
}

/// Whether the Vulkan back end has a shader that multiplies this type by q8_1 with integer dot products.
bool has_integer_shader(ggml_type type, bool for_vectors) {
  const std::string_view name = ggml_type_name(type);
  if (name.starts_with("iq")) return for_vectors && name.starts_with("iq1");
  return (name.starts_with("q") && name != "q1_0") || name == "mxfp4";
}

bool has_dense_matrices(const ggml_tensor& tensor) {
  return tensor.nb[0] == ggml_type_size(tensor.type) &&
         tensor.nb[1] == ggml_row_size(tensor.type, tensor.ne[0]) &&
         (tensor.ne[3] == 1 || tensor.nb[3] == tensor.nb[2] * tensor.ne[2]);
}

bool takes_vector_path(const ggml_tensor& product) {
  if (product.op == GGML_OP_MUL_MAT_ID)
    return product.src[2]->ne[1] <= kMostVectorColumns && product.src[0]->type != GGML_TYPE_BF16;
  return product.ne[1] == 1 || (product.ne[1] <= kMostVectorColumns && product.ne[2] * product.ne[3] == 1);
}

}  // namespace

void Promise::write_to(OpgateNodeInfo& info) const {
  info.precision = {.strict_math = strict_math ? 1 : 0,
                    .accumulate = {kDLFloat, static_cast<uint8_t>(computes_in_f16 ? 16 : 32), 1},
                    .nonfinite = nonfinite ? 1 : 0};
  info.flags = flags;
  info.operand_count = operands.size();
  info.operands = operands.data();
  info.stage_count = stages.size();
  info.stages = stages.data();
}

Promise copy_promise(const Traits& traits) { return {.strict_math = traits.cpu, .nonfinite = true}; }

void promise_product(Promise& promise, const Traits& traits, const ggml_tensor& product, const char* weight,
                     const char* input) {
  const ggml_tensor& a = *product.src[0];
  const ggml_tensor& b = *product.src[1];
  if (traits.cpu) {
    if (const char* partner = cpu_partner_of(a.type)) promise.operands.push_back({input, partner});
    if (cpu_sums_in_f16(a.type)) promise.stages.push_back({"dot", "f16"});
    return;
  }

  const bool for_vectors = takes_vector_path(product);
  if (traits.integer_dots && b.type == GGML_TYPE_F32 && ggml_is_contiguous(&b) &&
      has_integer_shader(a.type, for_vectors) && (for_vectors || !traits.matrices))
    promise.operands.push_back({input, "q8_1"});
  if (for_vectors) return;

  if (traits.matrices) promise.flags |= OPGATE_COOPERATIVE_MATRICES;
  if (a.type == GGML_TYPE_BF16) {
    promise.operands.push_back({input, "bf16"});
    return;
  }
  // The tiles in shared memory are f16, even for two f32 factors. So is the copy of a factor that is not
  // dense.
  const bool copies_a = !has_dense_matrices(a) || (traits.matrices2 && a.type == GGML_TYPE_F32);
  const bool copies_b = !has_dense_matrices(b) || b.type != GGML_TYPE_F32;
  if (traits.f16_arithmetic || copies_a || copies_b) promise.operands.push_back({weight, "f16"});
  if (traits.f16_arithmetic || copies_b) promise.operands.push_back({input, "f16"});
  const bool asks_for_f32 = product.op_params[0] == GGML_PREC_F32;
  if (traits.f16_arithmetic && !asks_for_f32 && (a.type != GGML_TYPE_F32 || copies_a))
    promise.stages.push_back({"dot", "f16"});
}

void promise_attention(Promise& promise, const Traits& traits, const ggml_tensor& attention) {
  const ggml_type key = attention.src[1]->type;
  const ggml_type value = attention.src[2]->type;
  if (traits.cpu) {
    if (const char* partner = cpu_partner_of(key)) promise.operands.push_back({"in0", partner});
    if (cpu_sums_in_f16(key)) promise.stages.push_back({"scores", "f16"});
    if (value == GGML_TYPE_F16) promise.stages.push_back({"output", "f16"});
    return;
  }

  if (traits.matrices) promise.flags |= OPGATE_COOPERATIVE_MATRICES;
  if (key == GGML_TYPE_BF16) {
    if (!traits.matrices) return;
    promise.operands.push_back({"in0", "bf16"});
    promise.stages.push_back({"weights", "bf16"});
    return;
  }
  if (traits.integer_dots && ggml_is_quantized(key)) promise.operands.push_back({"in0", "q8_1"});
  // Even without f16 arithmetic, a quantised cache may be decoded to f16 first.
  for (const char* operand : {"in1", "in2"}) promise.operands.push_back({operand, "f16"});
  if (!traits.f16_arithmetic) return;
  promise.operands.push_back({"in0", "f16"});
  promise.stages.push_back({"weights", "f16"});
  promise.stages.push_back({"output", "f16"});
  if (ggml_flash_attn_ext_get_prec(&attention) == GGML_PREC_F32) return;
  promise.stages.push_back({"scores", "f16"});
  if (traits.matrices2) promise.stages.push_back({"total", "f16"});
}

void promise_convolution(Promise& promise, const Traits& traits, const ggml_tensor& weight) {
  if (traits.cpu) {
    if (weight.type == GGML_TYPE_F16) promise.operands.push_back({"in0", "f16"});
    promise.computes_in_f16 = cpu_sums_in_f16(weight.type);
  } else if (traits.matrices) {
    promise.operands = {{"in0", "f16"}, {"in1", "f16"}};
    promise.computes_in_f16 = true;
    promise.flags |= OPGATE_COOPERATIVE_MATRICES;
  }
}

void promise_gelu_table(Promise& promise, const Traits& traits) {
  // The CPU back end looks the result up in a table of f16 values, by the input's f16 bits.
  if (!traits.cpu) return;
  promise.operands.push_back({"in0", "f16"});
  promise.computes_in_f16 = true;
}
