#include "ops/matmul/blocks/kernels.hpp"

#include <algorithm>
#include <utility>

#include "ops/graph/op.hpp"
#include "ops/matmul/blocks/dispatches.hpp"
#include "ops/tensor/block_scheme.hpp"

namespace opgate::matmul {
namespace blocks {
namespace {

using Refusal = std::optional<std::string>;
using MakeWork = Work (*)(const char* kernel, const Request&);

/// With more tokens than this, it is faster to decode the weights once and use a float kernel.
constexpr int64_t kMostMatvecTokens = 48;
/// With fewer tokens than this, tiles are too empty to be faster than a matvec.
constexpr int64_t kFewestMatrixTokens = 5;
constexpr int64_t kFewestDotTokens = 16;

bool has_scaled_blocks(const TensorDesc& desc) {
  return desc.format().scheme != nullptr && desc.format().block_elements >= 32;
}

bool has_blocks_along_k(const Matrices& factor) {
  return has_scaled_blocks(factor.desc) && factor.column == 1;
}

Work work_of_product(const char* kernel, const Request& request) {
  const Product product = product_of(request.call);
  const bool in_order = has_blocks_along_k(product.b) || !has_blocks_along_k(product.a);
  return {kernel, (in_order ? product : product.transposed()).folded(), request.device};
}

Work work_of_experts(const char* kernel, const Request& request) {
  return {kernel, expert_product(request.call), request.device, request.call.in(0).strides()[0]};
}

Refusal refuse_without_blocks(MakeWork make, const Request& request) {
  const auto is_weights = [](const auto& input) { return input && has_scaled_blocks(*input); };
  if (std::ranges::none_of(request.call.inputs, is_weights)) return "it takes weights in a block format";
  const Product p = make("", request).product;
  if (!has_blocks_along_k(p.b) || p.k % 32 != 0) return "the blocks must lie along the dim that is summed";
  if (p.accumulator != DType::f32 || p.y.desc.dtype == DType::f64) return "it does not take f64";
  if (p.k == 0) return "it takes sums that have terms";
  return std::nullopt;
}

Kernel block_kernel(const char* name, MakeWork make, bool (*suits)(const Work&),
                    void (*append)(Plan&, const Work&)) {
  Kernel kernel{name};
  kernel.refusal = [make](const Request& request) { return refuse_without_blocks(make, request); };
  kernel.suits = [=](const Request& request) { return suits(make(name, request)); };
  kernel.plan = [=](const Request& request) {
    const Work work = make(name, request);
    Plan plan;
    append(plan, work);
    // The scales are f16, and unpackHalf2x16 reads them.
    plan.contract.precision.flushes_f16_inputs = true;
    return plan;
  };
  kernel.mixed_floats = true;
  kernel.block_inputs = {0, 1};
  return kernel;
}

void declare_rounding(Plan& plan, const Matrices& operand, Narrowing to) {
  plan.contract.precision.inputs.push_back({"in" + std::to_string(operand.holder.index), to});
}

Kernel matvec_kernel(MakeWork make) {
  return block_kernel(
      "blocks_matvec", make,
      [](const Work& work) { return work.product.m <= kMostMatvecTokens || work.device.software; },
      [](Plan& plan, const Work& work) { append_matvec(plan, work, false); });
}

/// It decodes the weights to f16. It is chosen unasked only if the activations are f16 already.
Kernel coopmat_kernel() {
  Kernel kernel = block_kernel(
      "blocks_coopmat", work_of_product,
      [](const Work& work) {
        return work.product.a.desc.dtype == DType::f16 && work.product.m >= kFewestMatrixTokens &&
               !work.device.software;
      },
      [](Plan& plan, const Work& work) {
        append_coopmat(plan, work, choose_matrix_tiling(work).value());
        if (work.product.a.desc.dtype != DType::f16) declare_rounding(plan, work.product.a, Narrowing::f16);
        declare_rounding(plan, work.product.b, Narrowing::f16);
      });
  kernel.refusal = [](const Request& request) -> Refusal {
    if (Refusal refusal = refuse_without_blocks(work_of_product, request)) return refusal;
    if (choose_matrix_tiling(work_of_product("", request))) return std::nullopt;
    return "the device or the compiler lacks VK_KHR_cooperative_matrix for f16 in 8x8x8 or 16x16x16";
  };
  return kernel;
}

/// It rounds the activations to bytes, so it runs only if a case names it.
Kernel integer_dot_kernel(MakeWork make) {
  Kernel kernel = block_kernel(
      "blocks_integer_dot", make, [](const Work&) { return false; },
      [](Plan& plan, const Work& work) {
        work.product.m < kFewestDotTokens ? append_matvec(plan, work, true) : append_tiled_dot(plan, work);
        declare_rounding(plan, work.product.a, Narrowing::q8_0);
      });
  kernel.refusal = [make](const Request& request) -> Refusal {
    if (Refusal refusal = refuse_without_blocks(make, request)) return refusal;
    const Product p = make("", request).product;
    if (sums_along_last_dim(request.call, p.a.holder.index)) return std::nullopt;
    return "the activations must be summed along their last dim";
  };
  return kernel;
}

Kernel decode_first_kernel() {
  Kernel kernel = block_kernel(
      "blocks_decode_first", work_of_product, [](const Work&) { return true; },
      [](Plan& plan, const Work& work) { append_decoded_product(plan, work, DType::f32); });
  kernel.refusal = [](const Request& request) -> Refusal {
    if (Refusal refusal = refuse_without_blocks(work_of_product, request)) return refusal;
    const auto has_blocks = [](const auto& input) { return input && input->format().is_block(); };
    if (std::ranges::count_if(request.call.inputs, has_blocks) == 1) return std::nullopt;
    return "only one operand may be in a block format";
  };
  return kernel;
}

}  // namespace
}  // namespace blocks

std::vector<Kernel> block_kernels() {
  using namespace blocks;
  return {coopmat_kernel(), matvec_kernel(work_of_product), decode_first_kernel(),
          integer_dot_kernel(work_of_product)};
}

std::vector<Kernel> expert_kernels() {
  using namespace blocks;
  Kernel floats{"matmul_experts"};
  floats.plan = [](const Request& request) {
    Plan plan;
    append_float_experts(plan, work_of_experts("matmul_experts", request));
    return plan;
  };
  floats.mixed_floats = true;
  return {matvec_kernel(work_of_experts), integer_dot_kernel(work_of_experts), floats};
}

}  // namespace opgate::matmul
