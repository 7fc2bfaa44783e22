#include "ops/plan/dispatch_builder.hpp"
#include "ops/window/conv.hpp"
#include "ops/window/conv_gemm.hpp"
#include "ops/window/kernels.hpp"
#include "ops/window/unrolled.hpp"

namespace opgate::window {
namespace {

void describe_convolution(DispatchBuilder& builder, const Call& call, size_t /*output*/) {
  const Geometry geometry = convolution_geometry(call);
  const TensorDesc& weight = call.in(1);
  const WeightStrides strides = WeightStrides::of(geometry, weight.strides());
  add_frame(builder, geometry, call.in(0), call.out(), weight.rank() - 2);
  builder.bind("weight", Binding::input(1), weight).u32(weight.layout.offset);
  builder.u32(strides.group).u32(strides.filter).u32(strides.channel).u32(strides.row).u32(strides.column);
  // If there is no bias, the weight is bound in its place, so that one pipeline serves both cases.
  const size_t bias = call.has(2) ? 2 : 1;
  builder.bind("bias", Binding::input(bias), call.in(bias));
  builder.u32(call.has(2) ? 1 : 0).u32(call.in(bias).layout.offset).u32(call.in(bias).strides()[0]);
}

}  // namespace

std::vector<Kernel> convolution_kernels() {
  std::vector<Kernel> kernels =
      fold_kernels({"conv", "ops/window/conv.comp", convolution_geometry, describe_convolution});
  kernels.insert(kernels.begin(),
                 {unrolled_convolution_kernel(), gemm_convolution_kernel(matmul::Multiplier::matrices),
                  gemm_convolution_kernel(matmul::Multiplier::scalars)});
  return kernels;
}

}  // namespace opgate::window
