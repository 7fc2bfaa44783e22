#include "ops/matmul/kernels.hpp"

#include <algorithm>
#include <string>

#include "ops/matmul/affine/affine.hpp"
#include "ops/matmul/dispatches.hpp"
#include "ops/plan/dispatch_builder.hpp"

namespace opgate::matmul::affine {
namespace {

/// With more tokens than this, it is faster to decode the weights once and use a float kernel.
constexpr int64_t kMostTokensWithoutCopy = 8;
constexpr int64_t kRowsOfWorkgroup = 4;

DType real_dtype(const Call& call) {
  const auto is_f64 = [](const std::optional<TensorDesc>& input) {
    return input && input->dtype == DType::f64;
  };
  return std::ranges::any_of(call.inputs, is_f64) ? DType::f64 : DType::f32;
}

/// Adds the first three bindings and the first members, which weights.glsl declares.
DispatchBuilder weights_dispatch(const char* kernel, const std::string& shader, const Call& call) {
  const Weights weights = weights_of(call);
  const TensorDesc& codes = call.in(weights.codes);
  const bool has_zero_points = call.has(weights.zero_points());
  DispatchBuilder builder(kernel, "ops/matmul/affine/" + shader);
  builder.define("real_dtype", std::string(name(real_dtype(call))));
  const auto add = [&](const char* label, const Matrices& matrix) {
    builder.bind(label, binding_of(matrix, Access::read), matrix.desc);
    builder.u32(matrix.row).u32(matrix.column).u32(matrix.desc.layout.offset).u32(0);
  };
  add("codes", {Holder::input(weights.codes), codes, {}, codes.strides()[0], codes.strides()[1]});
  add("scales", weights.by_group(call, weights.scales()));
  add("zero_points", weights.by_group(call, has_zero_points ? weights.zero_points() : weights.scales()));
  builder.u32(weights.rows).u32(weights.length).u32(weights.group_size).u32(has_zero_points);
  return builder;
}

/// Decodes the rows that the call's indices name, or with no indices every row.
Dispatch decode_dispatch(const Call& call, std::optional<size_t> indices, Binding target,
                         const TensorDesc& desc) {
  DispatchBuilder builder = weights_dispatch("affine_decode", "decode.comp", call);
  builder.tensor("y", target, desc);
  if (indices) builder.define("INDEXED").tensor("indices", Binding::input(*indices), call.in(*indices));
  return builder.each_element(desc);
}

Matrices add_dense_scratch(Plan& plan, DType dtype, const Shape& shape) {
  plan.scratch.push_back({dtype, shape});
  Strides strides = dense_strides(shape);
  strides.pop_back();
  return {Holder::scratch(plan.scratch.size() - 1), plan.scratch.back(), strides, 0, 1};
}

/// The call's product. If the call quantises its input, this adds a dispatch that writes the values for which
/// the codes stand, and the product reads those.
Product with_quantised_input(Plan& plan, const Call& call) {
  Product product = linear_product(call);
  if (!quantises_input(call)) return product;
  product.a = add_dense_scratch(plan, product.accumulator, call.in(0).shape);
  DispatchBuilder builder("affine_round", "ops/matmul/affine/round.comp");
  builder.tensor("x", Binding::input(0), call.in(0))
      .tensor("scale", Binding::input(1), call.in(1))
      .tensor("zero_point", Binding::input(2), call.in(2))
      .bind("y", binding_of(product.a, Access::write), product.a.desc)
      .u32(product.k);
  plan.dispatches.push_back(builder.each_element(product.a.desc));
  return product;
}

Plan plan_affine_matvec(const Request& request) {
  Plan plan;
  const Product p = with_quantised_input(plan, request.call);
  DispatchBuilder builder = weights_dispatch("affine_matvec", "matvec.comp", request.call);
  const Matrices& bias = p.c ? *p.c : p.a;
  builder.tensor("x", binding_of(p.a, Access::read), p.a.desc, {p.batch, p.a.batch, p.a.desc.layout.offset})
      .tensor("y", Binding::output(), p.y.desc, {p.batch, p.y.batch, p.y.desc.layout.offset})
      .bind("bias", binding_of(bias, Access::read), bias.desc);
  builder.u32(p.a.column).u32(p.y.column).u32(bias.desc.layout.offset).u32(bias.column).u32(p.c.has_value());
  builder.define("ROWS", std::to_string(kRowsOfWorkgroup));
  plan.dispatches.push_back(builder.workgroups(numel(p.batch) * ceil_div(p.n, kRowsOfWorkgroup)));
  return plan;
}

Plan plan_decode_first(const Request& request) {
  Plan plan;
  Product product = with_quantised_input(plan, request.call);
  const Matrices decoded = add_dense_scratch(plan, product.accumulator, {product.n, product.k});
  plan.dispatches.push_back(
      decode_dispatch(request.call, std::nullopt, binding_of(decoded, Access::write), decoded.desc));
  product.b = {decoded.holder, decoded.desc, product.b.batch, product.k, 1};
  append_product(plan, product, request.device);
  return plan;
}

}  // namespace

std::vector<Kernel> linear_kernels(size_t codes) {
  std::vector<Kernel> kernels{
      {.name = "affine_decode_first", .plan = plan_decode_first, .mixed_floats = true},
      {.name = "affine_matvec", .plan = plan_affine_matvec, .mixed_floats = true}};
  kernels[0].suits = [](const Request& request) {
    return numel(linear_product(request.call).batch) > kMostTokensWithoutCopy;
  };
  for (Kernel& kernel : kernels) kernel.block_inputs = {codes};
  return kernels;
}

std::vector<Kernel> embedding_kernels() {
  const auto plan = [](const Request& request) {
    const Call& call = request.call;
    return Plan{
        .dispatches = {decode_dispatch(call, weights_of(call).last(), Binding::output(), call.out())}};
  };
  Kernel kernel{.name = "affine_decode", .plan = plan, .mixed_floats = true};
  kernel.block_inputs = {0};
  return {kernel};
}

}  // namespace opgate::matmul::affine
