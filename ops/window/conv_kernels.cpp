#include <optional>
#include <string>

#include "ops/plan/dispatch_builder.hpp"
#include "ops/window/conv.hpp"
#include "ops/window/kernels.hpp"

namespace opgate::window {
namespace {

// As in conv_gemm.comp.
constexpr int64_t kGemmLanes = 256;
constexpr int64_t kTilePixels = 128;
constexpr int64_t kTileFilters = 64;
constexpr int64_t kSlabChannels = 16;

/// Some software drivers allow an invocation only 65,535 loop steps, and each slab takes 17.
constexpr int64_t kMostSoftwareSlabs = 3500;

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

int64_t gemm_tiles(const Geometry& geometry) {
  const int64_t pixels = geometry.batch * geometry.rows.output * geometry.columns.output;
  return geometry.groups * ceil_div(geometry.filters, kTileFilters) * ceil_div(pixels, kTilePixels);
}

std::optional<std::string> gemm_refusal(const Request& request) {
  const DType dtype = request.call.out().dtype;
  if (!is_float(dtype) || dtype == DType::f64) return "it takes f16, bf16 and f32";
  if (request.device.max_invocations < kGemmLanes) return "it needs workgroups of 256 invocations";
  const Geometry geometry = convolution_geometry(request.call);
  const int64_t slabs =
      geometry.rows.kernel * geometry.columns.kernel * ceil_div(geometry.depth, kSlabChannels);
  if (request.device.software && slabs > kMostSoftwareSlabs)
    return "the sum is too long for a software driver";
  return std::nullopt;
}

// This variant is chosen if the tiles are mostly full, and there are enough of them to occupy a GPU.
bool gemm_suits(const Request& request) {
  const Geometry geometry = convolution_geometry(request.call);
  return geometry.depth >= kSlabChannels / 2 && geometry.filters >= kTileFilters / 4 &&
         gemm_tiles(geometry) >= 16;
}

Plan plan_gemm(const Request& request) {
  DispatchBuilder builder("conv_gemm", "ops/window/conv_gemm.comp");
  describe_convolution(builder, request.call, 0);
  return {.dispatches = {builder.workgroups(gemm_tiles(convolution_geometry(request.call)))}};
}

}  // namespace

std::vector<Kernel> convolution_kernels() {
  std::vector<Kernel> kernels =
      fold_kernels({"conv", "ops/window/conv.comp", convolution_geometry, describe_convolution});
  kernels.insert(kernels.begin(), {"conv_gemm", gemm_refusal, gemm_suits, plan_gemm});
  return kernels;
}

}  // namespace opgate::window
