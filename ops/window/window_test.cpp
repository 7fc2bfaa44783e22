#include <gmock/gmock.h>

#include <cmath>
#include <limits>
#include <string>

#include "ops/graph/graph.hpp"
#include "tests/helpers/calls.hpp"
#include "tests/helpers/refusal.hpp"

namespace opgate::window {
namespace {

using ::testing::ElementsAre;
using testing::expect_of;
using ::testing::HasSubstr;
using testing::refusal_of;
using testing::tensor_of;
using testing::values_of;

constexpr double kInf = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
const Precision kVulkan{.math = Math::vulkan};

/// One batch, channel and row.
Tensor line(const std::vector<double>& values) {
  return tensor_of(DType::f32, {1, 1, 1, std::ssize(values)}, values);
}

std::vector<double> result(std::string_view op, const Attrs& attrs, const std::vector<Tensor>& inputs) {
  return values_of(expect_of(op, attrs, inputs).back().rounded());
}

TEST(Convolution, SlidesWithoutFlipping) {
  const std::vector inputs{line({1, 2, 3, 4}), line({1, 10}), tensor_of(DType::f32, {1}, {100})};
  EXPECT_THAT(result("conv2d", {}, inputs), ElementsAre(121, 132, 143));
  EXPECT_THAT(result("conv2d", {{"padding", std::string("same")}}, inputs), ElementsAre(121, 132, 143, 104));
  EXPECT_THAT(
      result("conv2d", {{"stride", Shape{2}}, {"padding", Shape{0, 1}}, {"dilation", Shape{2}}}, inputs),
      ElementsAre(120, 142));
}

TEST(Convolution, ResolvedSamePaddingMeansTheSame) {
  const std::vector<std::optional<TensorDesc>> inputs{TensorDesc{DType::f32, {1, 1, 5, 6}},
                                                      TensorDesc{DType::f32, {1, 1, 3, 4}}};
  const Call call = make_call(find_op("conv2d"), {{"padding", std::string("same")}}, inputs);
  EXPECT_THAT(call.attrs.integers("end_padding"), ElementsAre(0, 1));
  EXPECT_EQ(make_call(*call.op, call.attrs, inputs), call);
}

/// The node that `aten.convolution` becomes, with a stride of 2.
Node exported_convolution(const Shape& shape, bool transposed, int64_t output_padding) {
  Graph graph;
  const ValueId x = graph.add_input({"x", {DType::f32, shape}});
  graph.add_node(
      {.op = &find_op("aten.convolution.default"),
       .attrs = {{"stride", Shape{2}}, {"transposed", transposed}, {"output_padding", Shape{output_padding}}},
       .inputs = {x, x}});
  return graph.nodes()[0];
}

TEST(Convolution, AnExportedOneBecomesTheOpThatItMeans) {
  EXPECT_EQ(exported_convolution({1, 1, 3}, false, 0).spec.op->name, "conv1d");
  EXPECT_EQ(exported_convolution({1, 1, 3, 3}, false, 0).spec.op->name, "conv2d");
  EXPECT_THAT(exported_convolution({1, 1, 3, 3}, true, 1).call.out().shape, ElementsAre(1, 1, 8, 8));
  EXPECT_EQ(exported_convolution({1, 1, 3}, true, 0).spec.op->name, "conv_transpose1d");
  EXPECT_EQ(exported_convolution({1, 1, 3, 3, 3}, false, 0).spec.op->name, "conv3d");
  EXPECT_THROW(exported_convolution({1, 1, 3, 3}, false, 1), Error);
}

/// Samples the row 10, 20, 30, 40 at one position, with zeros outside.
Expected sampled(double position, int64_t interpolation) {
  return testing::expect_of("grid_sampler_2d", {{"interpolation_mode", interpolation}},
                            {tensor_of(DType::f32, {1, 1, 1, 4}, {10, 20, 30, 40}),
                             tensor_of(DType::f32, {1, 1, 1, 2}, {position, 0})})[0];
}

TEST(GridSampler, AllowsEitherNeighbourOnlyWhereRoundingDecides) {
  const Expected tie = sampled(0, 1);
  EXPECT_TRUE(tie.admits(0, 30));
  EXPECT_FALSE(tie.admits(0, 20));
  const Expected near_tie = sampled(1e-8, 1);
  EXPECT_TRUE(near_tie.admits(0, 20) && near_tie.admits(0, 30));
  EXPECT_FALSE(near_tie.admits(0, 25));
  EXPECT_FALSE(sampled(1e-4, 1).admits(0, 20));
}

TEST(GridSampler, IsZeroFarOutside) {
  EXPECT_TRUE(sampled(1e10, 0).admits(0, 0));
  EXPECT_FALSE(sampled(1e10, 0).admits(0, 1e-30));
}

TEST(Convolution, KeepsGroupsApart) {
  EXPECT_THAT(
      result("conv1d", {{"groups", int64_t{2}}},
             {tensor_of(DType::f32, {2, 1}, {1, 10}), tensor_of(DType::f32, {4, 1, 1}, {1, 2, 3, 4})}),
      ElementsAre(1, 2, 30, 40));
}

TEST(Convolution, TransposedSpreadsEachInput) {
  const std::vector inputs{line({1, 2}), line({1, 10, 100})};
  EXPECT_THAT(result("conv_transpose2d", {{"stride", Shape{2}}}, inputs), ElementsAre(1, 10, 102, 20, 200));
  EXPECT_THAT(
      result("conv_transpose2d",
             {{"stride", Shape{2}}, {"padding", Shape{0, 1}}, {"output_padding", Shape{0, 1}}}, inputs),
      ElementsAre(10, 102, 20, 200));
}

TEST(Convolution, AnInfiniteWeightIsUnconstrainedOnlyOverPadding) {
  const Expected y = expect_of("conv2d", {{"padding", Shape{0, 1}}}, {line({1, 2}), line({kInf, 1})})[0];
  EXPECT_TRUE(y.is_unconstrained(0));
  EXPECT_TRUE(y.admits(1, kInf));
  EXPECT_FALSE(y.admits(1, kNan));
}

TEST(Convolution, ExactFillsLeaveNoRadius) {
  for (const int64_t depth : {1, 70}) {
    const Call call = make_call(find_op("conv2d"), {{"padding", Shape{1}}},
                                {TensorDesc{DType::f32, {1, depth, 4, 5}},
                                 TensorDesc{DType::f32, {3, depth, 3, 3}}, TensorDesc{DType::f32, {3}}});
    for (const ExactKind kind : {ExactKind::small, ExactKind::cancel, ExactKind::mantissa}) {
      const Expected y = expect_of("conv2d", call.attrs, exact_inputs(call, kind, Random(1)).value())[0];
      for (int64_t i = 0; i < y.numel(); ++i) ASSERT_EQ(y.interval(i).lower, y.interval(i).upper) << depth;
    }
  }
}

TEST(MaxPool, TakesTheFirstOfEqualsAndAnyNan) {
  const std::vector<Expected> out = expect_of("max_pool2d_with_indices", {{"kernel_size", Shape{1, 3}}},
                                              {line({-2, -1, -1, kNan, 5, kNan})});
  EXPECT_TRUE(out[0].admits(0, -1));
  EXPECT_TRUE(out[1].admits_integer(0, 1));
  EXPECT_FALSE(out[1].admits_integer(0, 2));
  EXPECT_FALSE(out[0].admits(1, 5));
  EXPECT_EQ(out[1].integer(1), 5);
  EXPECT_TRUE(out[1].admits_integer(1, 3));
  EXPECT_FALSE(out[1].admits_integer(1, 4));
}

TEST(MaxPool, MayFlushSubnormals) {
  const std::vector<Expected> out =
      expect_of("max_pool2d_with_indices", {{"kernel_size", Shape{1, 4}}}, {line({-1, 0, 0x1p-140, 0})});
  EXPECT_TRUE(out[0].admits(0, 0));
  EXPECT_TRUE(out[0].admits(0, 0x1p-140));
  EXPECT_FALSE(out[0].admits(0, 0x1p-141));
  EXPECT_TRUE(out[1].admits_integer(0, 1));
  EXPECT_FALSE(out[1].admits_integer(0, 3));
}

TEST(MaxPool, CeilModeStartsNoWindowInThePadding) {
  const Attrs attrs{{"kernel_size", Shape{1, 2}}, {"padding", Shape{0, 1}}, {"ceil_mode", true}};
  EXPECT_THAT(result("max_pool2d", attrs, {line({-1, -2, -3})}), ElementsAre(-1, -2));
}

TEST(AveragePool, CountsPaddingButNoOverhang) {
  Attrs attrs{
      {"kernel_size", Shape{1, 3}}, {"stride", Shape{2}}, {"padding", Shape{0, 1}}, {"ceil_mode", true}};
  const Tensor x = line({6, 6, 6, 6});
  EXPECT_THAT(result("avg_pool2d", attrs, {x}), ElementsAre(4, 6, 3));
  attrs.set("count_include_pad", false);
  EXPECT_THAT(result("avg_pool2d", attrs, {x}), ElementsAre(6, 6, 6));
  attrs.set("divisor_override", int64_t{-2});
  EXPECT_THAT(result("avg_pool2d", attrs, {x}), ElementsAre(-6, -9, -3));
}

TEST(AveragePool, AdaptiveWindowsOverlap) {
  EXPECT_THAT(result("adaptive_avg_pool2d", {{"output_size", Shape{1, 3}}}, {line({1, 3, 5, 10, 20})}),
              ElementsAre(2, 6, 15));
}

TEST(AveragePool, OnlyVulkanMayScaleFirst) {
  const Attrs attrs{{"kernel_size", Shape{1, 3}}};
  const Tensor x = line({1, 2, -3});
  EXPECT_FALSE(expect_of("avg_pool2d", attrs, {x})[0].admits(0, 0x1p-24));
  const Expected y = expect_of("avg_pool2d", attrs, {x}, kVulkan)[0];
  EXPECT_TRUE(y.admits(0, 0x1p-24));
  EXPECT_FALSE(y.admits(0, 0x1p-16));
}

TEST(Upsample, NearestFollowsAGivenScale) {
  const Tensor x = line({0, 1, 2});
  EXPECT_THAT(result("upsample_nearest2d", {{"output_size", Shape{1, 5}}}, {x}), ElementsAre(0, 0, 1, 1, 2));
  EXPECT_THAT(result("upsample_nearest2d", {{"scale_factors", std::vector{1.0, 1.4}}}, {x}),
              ElementsAre(0, 0, 1, 2));
  EXPECT_THAT(result("upsample_nearest2d", {{"scale_factors", std::vector{1.0, 1.6}}}, {x}),
              ElementsAre(0, 0, 1, 1));
}

TEST(Upsample, NearestAllowsTwoAnswersOnlyWherePyTorchHasTwo) {
  // 41 * (2 / 82) is 1, but just under it in f32.
  const Expected y = expect_of("upsample_nearest2d", {{"output_size", Shape{1, 82}}}, {line({0, 1})})[0];
  EXPECT_TRUE(y.admits(41, 0));
  EXPECT_TRUE(y.admits(41, 1));
  EXPECT_FALSE(y.admits(40, 1));
  EXPECT_FALSE(y.admits(42, 0));
}

TEST(Upsample, BilinearAlignsCentresOrCorners) {
  Attrs attrs{{"output_size", Shape{1, 4}}};
  EXPECT_THAT(result("upsample_bilinear2d", attrs, {line({0, 12})}), ElementsAre(0, 3, 9, 12));
  attrs.set("align_corners", true);
  EXPECT_THAT(result("upsample_bilinear2d", attrs, {line({0, 12})}), ElementsAre(0, 4, 8, 12));
}

TEST(Upsample, BilinearMayCopyOrScaleAnAxisThatKeepsItsSize) {
  const Expected y =
      expect_of("upsample_bilinear2d", {{"scale_factors", std::vector{1.0, 1.25}}}, {line({0, 10})})[0];
  EXPECT_TRUE(y.admits(1, 10));
  EXPECT_TRUE(y.admits(1, 7));
  EXPECT_FALSE(y.admits(1, 8.5));
  EXPECT_FALSE(
      expect_of("upsample_bilinear2d", {{"output_size", Shape{1, 2}}}, {line({0, 10})})[0].admits(1, 7));
}

TEST(Upsample, BilinearAllowsAnF32CoordinateAndNoWorse) {
  std::vector<double> stripes(1000);
  for (size_t i = 1; i < stripes.size(); i += 2) stripes[i] = 1;
  const Expected y = expect_of("upsample_bilinear2d", {{"output_size", Shape{1, 3001}}}, {line(stripes)})[0];
  const float source = 2995.5F * (1000.0F / 3001.0F) - 0.5F;
  const double blended = 998 - source;
  EXPECT_GT(std::abs(blended - y.interval(2995).want), 0x1p-18);
  EXPECT_TRUE(y.admits(2995, blended));
  EXPECT_FALSE(y.admits(2995, blended + 0x1p-9));
}

TEST(Windows, NameWhatIsInvalid) {
  const Tensor x = line({1, 2, 3});
  EXPECT_THAT(refusal_of("conv2d", {}, {x, line({1, 2, 3, 4})}), HasSubstr("does not fit a size of 3"));
  EXPECT_THAT(refusal_of("conv2d", {}, {x, Tensor(DType::f32, {1, 2, 1, 1})}), HasSubstr("reads 2 channels"));
  EXPECT_THAT(refusal_of("conv2d", {{"padding", std::string("same")}, {"stride", Shape{2}}}, {x, x}),
              HasSubstr("needs a stride of 1"));
  EXPECT_THAT(refusal_of("conv2d", {{"padding", Shape{kMaxElements}}}, {x, x}), HasSubstr("past the limit"));
  EXPECT_THAT(refusal_of("conv_transpose2d", {{"output_padding", Shape{1}}}, {x, x}),
              HasSubstr("must be less than"));
  EXPECT_THAT(refusal_of("max_pool2d", {{"kernel_size", Shape{3}}, {"padding", Shape{2}}}, {x}),
              HasSubstr("more than half"));
  EXPECT_THAT(refusal_of("avg_pool2d", {{"kernel_size", Shape{1}}, {"divisor_override", int64_t{0}}}, {x}),
              HasSubstr("not 0"));
  EXPECT_THAT(refusal_of("upsample_nearest2d", {}, {x}), HasSubstr("output_size or scale_factors"));
  EXPECT_THAT(refusal_of("upsample_nearest2d", {{"scale_factors", 1e300}}, {x}), HasSubstr("must be from 1"));
}

}  // namespace
}  // namespace opgate::window
