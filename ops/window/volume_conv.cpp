#include "ops/window/conv.hpp"
#include "ops/window/kernels.hpp"

namespace opgate::window {
namespace {

void describe_volume_convolution(DispatchBuilder& builder, const Call& call, size_t /*output*/) {
  const Geometry geometry = convolution_geometry(call);
  add_frame(builder, geometry, call.in(0), call.out(), 3);
  // Without a bias, the weight is bound in its place, so that one pipeline serves both cases.
  const size_t bias = call.has(2) ? 2 : 1;
  builder.bind("weight", Binding::input(1), call.in(1)).tensor("bias", Binding::input(bias), call.in(bias));
  const WeightStrides strides = WeightStrides::of(geometry, call.in(1).strides());
  for (const int64_t stride :
       {strides.column, strides.row, strides.layer, strides.channel, strides.filter, strides.group})
    builder.u32(stride);
  builder.u32(call.in(1).layout.offset).u32(call.has(2) ? 1 : 0);
}

}  // namespace

std::vector<Kernel> volume_convolution_kernels() {
  return fold_kernels(
      {"conv3d", "ops/window/volume_conv.comp", convolution_geometry, describe_volume_convolution});
}

}  // namespace opgate::window
