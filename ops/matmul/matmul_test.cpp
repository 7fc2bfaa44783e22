#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

#include "ops/matmul/kernels.hpp"
#include "ops/matmul/product.hpp"
#include "ops/plan/kernel.hpp"
#include "support/error.hpp"
#include "tests/helpers/calls.hpp"

namespace opgate::matmul {
namespace {

using ::testing::ElementsAre;
using testing::expect_of;
using ::testing::HasSubstr;
using testing::tensor_of;
using ::testing::ThrowsMessage;
using testing::values_of;

Tensor floats(Shape shape, const std::vector<double>& values) {
  return tensor_of(DType::f32, std::move(shape), values);
}

Call call_on(std::string_view op, const std::vector<Shape>& shapes, const Attrs& attrs = {},
             DType dtype = DType::f32) {
  std::vector<std::optional<TensorDesc>> inputs;
  inputs.reserve(shapes.size());
  for (const Shape& shape : shapes) inputs.emplace_back(TensorDesc{dtype, shape});
  return make_call(find_op(op), attrs, std::move(inputs));
}

std::vector<double> result_of(std::string_view op, const Attrs& attrs, const std::vector<Tensor>& inputs) {
  return values_of(expect_of(op, attrs, inputs)[0].rounded());
}

TEST(Matmul, GivesHandWorkedValues) {
  const Tensor a = floats({2, 2}, {1, 2, 3, 4});
  const Tensor b = floats({2, 2}, {5, 6, 7, 8});
  const Tensor vector = floats({2}, {10, 100});
  EXPECT_THAT(result_of("mm", {}, {a, b}), ElementsAre(19, 22, 43, 50));
  EXPECT_THAT(result_of("linear", {}, {a, b, vector}), ElementsAre(27, 123, 49, 153));
  EXPECT_THAT(result_of("matmul", {}, {vector, b}), ElementsAre(750, 860));
  EXPECT_THAT(result_of("matmul", {}, {a, vector}), ElementsAre(210, 430));
  EXPECT_THAT(result_of("addmm", {{"alpha", 2.0}, {"beta", -0.5}}, {vector, a, b}),
              ElementsAre(33, -6, 81, 50));
  EXPECT_THAT(result_of("gemm", {{"trans_a", true}}, {a, b}), ElementsAre(26, 30, 38, 44));
  EXPECT_THAT(result_of("matmul", {}, {floats({2, 1, 1, 1}, {2, 3}), floats({2, 1, 1}, {5, 7})}),
              ElementsAre(10, 14, 15, 21));
}

TEST(Matmul, IntegersWrap) {
  const Tensor a = tensor_of(DType::i8, {1, 2}, {100, 3});
  const Tensor b = tensor_of(DType::i8, {2, 1}, {2, -1});
  EXPECT_EQ(expect_of("mm", {}, {a, b})[0].integer(0), 197 - 256);
}

TEST(Matmul, NamesWhatIsWrongWithACall) {
  const auto says = [](const char* text) { return ThrowsMessage<Error>(HasSubstr(text)); };
  EXPECT_THAT([] { call_on("mm", {{2, 3}, {4, 5}}); }, says("inner sizes, 3 and 4"));
  EXPECT_THAT([] { call_on("mm", {{1, 2, 3}, {3, 5}}); }, says("rank must be 2"));
  EXPECT_THAT([] { call_on("bmm", {{1, 2, 3}, {2, 3, 5}}); }, says("batch sizes, 1 and 2"));
  EXPECT_THAT([] { call_on("matmul", {{}, {3}}); }, says("rank must be 1 or more"));
  EXPECT_THAT([] { call_on("linear", {{2, 3}, {5, 3}, {3}}); }, says("bias has shape [3]"));
  EXPECT_THAT([] { call_on("gemm", {{2, 3}, {3, 2}}, {{"alpha", 0.5}}, DType::i32); }, says("whole number"));
}

TEST(Matmul, TheBoundAdmitsAnyRoundingButNotACutOperand) {
  const double third = static_cast<float>(1.0 / 3);
  const std::vector<Tensor> inputs{floats({1, 2}, {third, third}), floats({2, 1}, {third, 1})};
  const double want = third * third + third;
  const double cut = round_to(DType::f16, third) * (third + 1);
  const Expected expected = expect_of("mm", {}, inputs)[0];
  EXPECT_TRUE(expected.admits(0, want * (1 - 0x1p-22)));
  EXPECT_FALSE(expected.admits(0, want * (1 - 0x1p-20)));
  EXPECT_FALSE(expected.admits(0, cut));
  EXPECT_TRUE(expect_of("mm", {}, inputs, {.operands = DType::f16})[0].admits(0, cut));
}

TEST(Matmul, NonfiniteFactorsReachOnlyTheirOwnRowsAndColumns) {
  const Tensor a = floats({3, 2}, {INFINITY, 1, 2, 3, 3e38, 3e38});
  const Expected expected = expect_of("mm", {}, {a, floats({2, 2}, {-1, 0, 1, 1})})[0];
  EXPECT_TRUE(expected.admits(0, -INFINITY));
  EXPECT_FALSE(expected.admits(0, NAN));
  EXPECT_TRUE(expected.admits(1, NAN));
  EXPECT_FALSE(expected.admits(1, 1));
  EXPECT_EQ(expected.interval(2).lower, 1);
  EXPECT_TRUE(expected.is_unconstrained(4)) << "its sum may overflow";
}

TEST(Matmul, ExactFillsLeaveNoSlackThroughScalesAndAddend) {
  const Attrs attrs{{"alpha", 1.25}, {"beta", -0.75}, {"trans_a", true}};
  for (const DType dtype : {DType::f32, DType::f64}) {
    const Call call = call_on("gemm", {{4099, 3}, {4099, 5}, {5}}, attrs, dtype);
    for (const ExactKind kind : {ExactKind::small, ExactKind::cancel, ExactKind::mantissa}) {
      const Expected expected = expect_of("gemm", attrs, exact_inputs(call, kind, Random(1)).value())[0];
      for (int64_t index = 0; index < expected.numel(); ++index) {
        EXPECT_EQ(expected.interval(index).lower, expected.interval(index).upper) << int(kind);
      }
    }
  }
}

TEST(Matmul, FoldsABatchIntoRowsOnlyWhereTheStridesContinue) {
  Call call = call_on("linear", {{2, 3, 4, 8}, {5, 8}, {5}});
  EXPECT_EQ(product_of(call).folded().m, 24);
  call.inputs[0]->layout = {.kind = LayoutKind::strided, .strides = {100, 32, 8, 1}};
  EXPECT_EQ(product_of(call).folded().m, 12);
  EXPECT_EQ(product_of(call_on("bmm", {{2, 4, 8}, {2, 8, 5}})).folded().m, 4);
}

TEST(Matmul, ChoosesAVariantByShapeAndDevice) {
  DeviceTraits device{.subgroup_size_control = true, .shared_memory = 49152, .max_invocations = 1024};
  const auto variant = [&](int64_t m, int64_t k, DType dtype) {
    return lower(call_on("linear", {{m, k}, {4096, k}}, {}, dtype), {}, device).variant;
  };
  EXPECT_EQ(variant(3, 8, DType::f32), "matmul_simple");
  EXPECT_EQ(variant(1, 4096, DType::f16), "matmul_matvec");
  EXPECT_EQ(variant(32, 16, DType::f32), "matmul_tiled");
  EXPECT_EQ(variant(32, 4096, DType::f32), "matmul_tiled_wide");
  EXPECT_EQ(variant(4096, 4096, DType::f16), "matmul_tiled_wide");
  device.matrix_tiles = {{16, 16, 16}};
  EXPECT_EQ(variant(4096, 4096, DType::f16), "matmul_coopmat");
  device = {.software = true};
  EXPECT_EQ(variant(32, 100000, DType::f32), "matmul_matvec") << "the others' loops would stop early";
}

TEST(Matmul, DividesSumsOnlyWhereTilesAloneWouldLeaveTheDeviceIdle) {
  DeviceTraits device{.subgroup_size_control = true,
                      .shared_memory = 49152,
                      .max_invocations = 1024,
                      .matrix_tiles = {{16, 16, 16}}};
  for (const int64_t units : {20, 132}) {
    device.compute_units = units;
    for (const Multiplier multiplier : {Multiplier::scalars, Multiplier::matrices}) {
      const ProductSize deep{1, 64, 64, 30000};
      const Division division = divide_product(deep, multiplier, device);
      EXPECT_GE(division.tiling.tiles(deep) * division.parts, units / 2);
      const Division large = divide_product({1, 8000, 8000, 2000}, multiplier, device);
      EXPECT_EQ(large.parts, 1);
      EXPECT_GE(large.tiling.m * large.tiling.n, 128 * 128);
    }
  }
}

TEST(Matmul, APartialTileMakesTheAlignedCopyOfTheFactorThatItReads) {
  const DeviceTraits device{.subgroup_size_control = true,
                            .shared_memory = 49152,
                            .max_invocations = 1024,
                            .matrix_tiles = {{16, 16, 16}}};
  const auto kernels = [&](int64_t m, int64_t n) {
    Plan plan;
    append_product(plan, product_of(call_on("linear", {{m, 1001}, {n, 1001}}, {}, DType::f16)), device);
    std::vector<std::string> names;
    names.reserve(plan.dispatches.size());
    for (const Dispatch& dispatch : plan.dispatches) names.push_back(dispatch.recorded.kernel);
    return names;
  };
  EXPECT_THAT(kernels(511, 4095), ElementsAre("matmul_pack", "matmul_pack", "matmul_coopmat"));
  EXPECT_THAT(kernels(513, 4095), ElementsAre("matmul_matvec", "matmul_pack", "matmul_coopmat"));
  EXPECT_THAT(kernels(513, 4097), ElementsAre("matmul_matvec", "matmul_matvec", "matmul_coopmat"));
}

}  // namespace
}  // namespace opgate::matmul
