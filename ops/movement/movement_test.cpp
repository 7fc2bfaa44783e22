#include <gmock/gmock.h>

#include <limits>
#include <string>

#include "ops/plan/kernel.hpp"
#include "tests/helpers/calls.hpp"
#include "tests/helpers/refusal.hpp"

namespace opgate::movement {
namespace {

using ::testing::ElementsAre;
using testing::expect_of;
using ::testing::HasSubstr;
using testing::refusal_of;
using testing::tensor_of;
using testing::values_of;

Tensor counting(const Shape& shape) {
  Tensor tensor(DType::f32, shape);
  for (int64_t index = 0; index < tensor.numel(); ++index) tensor.set_real(index, static_cast<double>(index));
  return tensor;
}

Tensor moved(std::string_view op, const Attrs& attrs, const std::vector<Tensor>& inputs) {
  return expect_of(op, attrs, inputs)[0].rounded();
}

Lowered lowered_clone(const TensorDesc& x) {
  return lower(make_call(find_op("clone"), {}, {x}), {}, DeviceTraits{.max_invocations = 256});
}

TEST(Movement, Rearranges) {
  EXPECT_EQ(moved("permute", {{"dims", Shape{2, 0, -2}}}, {counting({2, 1, 3})}),
            tensor_of(DType::f32, {3, 2, 1}, {0, 3, 1, 4, 2, 5}));
  EXPECT_THAT(values_of(moved("flip", {{"dims", Shape{0}}}, {counting({2, 2})})), ElementsAre(2, 3, 0, 1));
  EXPECT_EQ(moved("expand", {{"size", Shape{-1, 2}}}, {counting({2, 1})}),
            tensor_of(DType::f32, {2, 2}, {0, 0, 1, 1}));
  EXPECT_EQ(moved("repeat", {{"repeats", Shape{2, 2}}}, {counting({2})}),
            tensor_of(DType::f32, {2, 4}, {0, 1, 0, 1, 0, 1, 0, 1}));
  EXPECT_EQ(moved("view", {{"size", Shape{-1, 2}}}, {counting({2, 3})}), counting({3, 2}));
  EXPECT_EQ(moved("squeeze", {{"dim", Shape{0, 1}}}, {counting({1, 3, 1})}), counting({3, 1}));
}

TEST(Movement, SlicesAsPythonDoes) {
  constexpr int64_t kMost = std::numeric_limits<int64_t>::max();
  const Tensor x = counting({7});
  EXPECT_THAT(values_of(moved("slice", {{"start", int64_t{-5}}, {"end", kMost}, {"step", int64_t{2}}}, {x})),
              ElementsAre(2, 4, 6));
  EXPECT_THAT(values_of(moved("slice", {{"start", -kMost}, {"step", kMost}}, {x})), ElementsAre(0));
  EXPECT_EQ(moved("slice", {{"start", int64_t{5}}, {"end", int64_t{2}}}, {x}).shape(), Shape{0});
  EXPECT_THAT(values_of(moved("select", {{"dim", int64_t{1}}, {"index", int64_t{-1}}}, {counting({2, 3})})),
              ElementsAre(2, 5));
}

TEST(Movement, PadsCutsAndMasks) {
  EXPECT_EQ(moved("constant_pad_nd", {{"pad", Shape{-1, 1, 1, 0}}, {"value", 9.0}}, {counting({1, 3})}),
            tensor_of(DType::f32, {2, 3}, {9, 9, 9, 1, 2, 9}));
  EXPECT_THAT(values_of(moved("pad_round", {{"multiples", Shape{2, 3}}}, {counting({1, 2})})),
              ElementsAre(0, 1, 0, 0, 0, 0));
  EXPECT_THAT(values_of(moved("triu", {{"diagonal", int64_t{1}}}, {counting({2, 2, 2})})),
              ElementsAre(0, 1, 0, 0, 0, 5, 0, 0));
  EXPECT_THAT(values_of(moved("tril", {}, {counting({2, 3})})), ElementsAre(0, 0, 0, 3, 4, 0));
}

TEST(Movement, CatLeavesOutLegacyEmptyTensors) {
  EXPECT_EQ(moved("cat", {{"dim", int64_t{-1}}}, {counting({0}), counting({2, 1}), counting({2, 2})}),
            tensor_of(DType::f32, {2, 3}, {0, 0, 1, 1, 2, 3}));
  EXPECT_EQ(moved("cat", {{"dim", int64_t{3}}}, {counting({0}), counting({0})}).shape(), Shape{0});
}

TEST(Movement, LooksUp) {
  const Tensor x = counting({3, 2});
  const Attrs rows{{"dim", int64_t{0}}};
  EXPECT_THAT(values_of(moved("gather", rows, {x, tensor_of(DType::i64, {1, 2}, {2, 1})})),
              ElementsAre(4, 3));
  EXPECT_THAT(values_of(moved("index_select", rows, {x, tensor_of(DType::i32, {2}, {2, 0})})),
              ElementsAre(4, 5, 0, 1));
  EXPECT_EQ(moved("embedding", {{"padding_idx", int64_t{1}}}, {x, tensor_of(DType::i64, {1, 1}, {1})}),
            tensor_of(DType::f32, {1, 1, 2}, {2, 3}));
}

TEST(Movement, AnIndexOutOfRangeIsAnError) {
  for (const double index : {-1, 3}) {
    EXPECT_THAT(refusal_of("embedding", {}, {counting({3, 2}), tensor_of(DType::i64, {2}, {0, index})}),
                HasSubstr("at [1] is out of range"));
  }
}

TEST(Movement, CopiesNeitherFlushNorRound) {
  const Precision vulkan{.math = Math::vulkan};
  const Expected floats = expect_of("clone", {}, {tensor_of(DType::f16, {1}, {0x1p-24})}, vulkan)[0];
  EXPECT_TRUE(floats.admits(0, 0x1p-24));
  EXPECT_FALSE(floats.admits(0, 0));
  Tensor wide(DType::i64, {1});
  wide.set_integer(0, (int64_t{1} << 62) + 1);
  EXPECT_EQ(moved("flip", {{"dims", Shape{0}}}, {wide}), wide);
}

TEST(Movement, NamesWhatIsInvalid) {
  const Tensor x = counting({2, 3});
  EXPECT_THAT(refusal_of("permute", {{"dims", Shape{1, -1}}}, {x}), HasSubstr("names dim 1 twice"));
  EXPECT_THAT(refusal_of("reshape", {{"shape", Shape{4, -1}}}, {x}), HasSubstr("can't hold the input's 6"));
  EXPECT_THAT(refusal_of("reshape", {{"shape", Shape{0, -1}}}, {counting({0})}),
              HasSubstr("could be any size"));
  EXPECT_THAT(refusal_of("expand", {{"size", Shape{2, 6}}}, {x}), HasSubstr("only a size of 1 may change"));
  EXPECT_THAT(refusal_of("repeat", {{"repeats", Shape{1 << 30, 1 << 30}}}, {x}),
              HasSubstr("exceeds the limit"));
  EXPECT_THAT(refusal_of("slice", {{"step", int64_t{0}}}, {x}), HasSubstr("must be positive"));
  EXPECT_THAT(refusal_of("crop", {{"size", Shape{3, 3}}}, {x}), HasSubstr("fit within it"));
  EXPECT_THAT(refusal_of("cat", {}, {x, counting({2, 4})}), HasSubstr("only in dim 0"));
  EXPECT_THAT(refusal_of("constant_pad_nd", {{"pad", Shape{-2, -2}}}, {x}), HasSubstr("cuts more"));
  EXPECT_THAT(refusal_of("constant_pad_nd", {{"pad", Shape{1, 1}}, {"value", int64_t{128}}},
                         {Tensor(DType::i8, {2})}),
              HasSubstr("out of the range of i8"));
}

TEST(Movement, ChoosesACopyByLayoutAndSize) {
  EXPECT_EQ(lowered_clone({DType::f32, {512, 512}}).variant, "copy_dense");
  EXPECT_EQ(lowered_clone({DType::f32, {512, 512}, {LayoutKind::transposed}}).variant, "copy_tiled");
  EXPECT_EQ(lowered_clone({DType::f32, {4, 4}}).variant, "copy_strided");
  EXPECT_EQ(lowered_clone({DType::f32, {512, 512}, {.kind = LayoutKind::ordered, .offset = 1}}).variant,
            "copy_strided");
  EXPECT_EQ(lowered_clone({DType::f32, {512, 512}, {LayoutKind::texture_width}}).plan.dispatches.size(), 1U);
}

}  // namespace
}  // namespace opgate::movement
