#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "ops/graph/registry.hpp"
#include "ops/plan/kernel.hpp"

namespace opgate::window {
namespace {

/// The dispatches that a large GPU gets for a convolution, without the one that adds the parts of its sums.
std::vector<std::string> dispatches_of(DType dtype, const Shape& x, const Shape& weight,
                                       LayoutKind layout = {}) {
  const DeviceTraits gpu{.subgroup_size_control = true,
                         .shared_memory = 49152,
                         .max_invocations = 1024,
                         .matrix_tiles = {{16, 16, 16}}};
  const Call call = make_call(find_op("conv2d"), {{"groups", x[1] / weight[1]}},
                              {TensorDesc{dtype, x, {layout}}, TensorDesc{dtype, weight, {layout}}});
  std::vector<std::string> names;
  for (const Dispatch& dispatch : lower(call, {}, gpu).plan.dispatches) {
    if (!dispatch.recorded.kernel.ends_with("_sum")) names.push_back(dispatch.recorded.kernel);
  }
  return names;
}

TEST(ConvolutionKernels, AreChosenByTheShapeOfAGroup) {
  using ::testing::ElementsAre;
  EXPECT_THAT(dispatches_of(DType::f32, {1, 4, 9, 9}, {4, 4, 3, 3}), ElementsAre("conv_direct"));
  EXPECT_THAT(dispatches_of(DType::f16, {4, 96, 40, 40}, {96, 1, 5, 5}), ElementsAre("conv_unrolled"));
  EXPECT_THAT(dispatches_of(DType::f32, {4, 96, 40, 40}, {96, 8, 3, 3}), ElementsAre("conv_unrolled"));
  EXPECT_EQ(dispatches_of(DType::f16, {4, 96, 40, 40}, {96, 8, 3, 3}).back(), "conv_coopmat");
  EXPECT_EQ(dispatches_of(DType::bf16, {4, 96, 40, 40}, {96, 96, 3, 3}).back(), "conv_gemm");
  EXPECT_EQ(dispatches_of(DType::f64, {4, 96, 40, 40}, {96, 96, 3, 3}).back(), "conv_direct");
}

TEST(ConvolutionKernels, CopyOnlyWhatTheyCannotReadInRuns) {
  using ::testing::ElementsAre;
  EXPECT_THAT(dispatches_of(DType::f16, {4, 96, 40, 40}, {96, 96, 3, 3}),
              ElementsAre("conv_pack", "conv_pack", "conv_coopmat"));
  EXPECT_THAT(dispatches_of(DType::f16, {4, 96, 40, 40}, {96, 96, 3, 3}, LayoutKind::channels_last),
              ElementsAre("conv_coopmat"));
  EXPECT_THAT(dispatches_of(DType::f16, {4, 96, 40, 40}, {96, 96, 1, 1}), ElementsAre("conv_coopmat"));
  EXPECT_THAT(dispatches_of(DType::f16, {4, 96, 15, 15}, {96, 96, 1, 1}),
              ElementsAre("conv_pack", "conv_coopmat"));
}

}  // namespace
}  // namespace opgate::window
