// The references have a vectorised loop for usual values and a general one for the rest. Each test adds one
// unusual value, which sends its neighbours through the general loop, and expects their bounds to stay the
// same.
#include <gtest/gtest.h>

#include <cmath>
#include <tuple>

#include "ops/tensor/random.hpp"
#include "tests/helpers/calls.hpp"

namespace opgate {
namespace {

using testing::expect_of;
using testing::tensor_of;

/// Small integers, whose sums are exact, or numbers that use every bit.
Tensor drawn(const Shape& shape, bool integers, uint64_t seed) {
  Random random(seed);
  std::vector<double> values(numel(shape));
  for (double& value : values)
    value = integers ? static_cast<double>(random.between(-3, 3)) : 8 * random.unit() - 4;
  return tensor_of(DType::f32, shape, values);
}

Tensor with_last(Tensor tensor, double value) {
  tensor.set_real(tensor.numel() - 1, value);
  return tensor;
}

std::tuple<double, double, double, bool> bound_at(const Expected& expected, int64_t index) {
  const auto [want, lower, upper] = expected.interval(index);
  return {want, lower, upper, expected.is_unconstrained(index)};
}

void expect_same_bounds(const Expected& a, const Expected& b, int64_t count) {
  for (int64_t index = 0; index < count; ++index) ASSERT_EQ(bound_at(a, index), bound_at(b, index)) << index;
}

TEST(VectorisedReferences, ARunIsRoundedAsItsElementsAre) {
  const std::vector<Ball<double>> usual{{1, 0}, {-0.0, 0}, {0.1, 1e-9}, {-0.1, 1e-9}, {1, 1}, {65504, 0}};
  for (const DType dtype : {DType::f16, DType::bf16, DType::f32, DType::f64}) {
    for (const Ball<double> last : {Ball<double>{2, 0},
                                    {1e-6, 1e-9},
                                    {1e-40, 0},
                                    {65504, 1},
                                    {3.4e38, 1e37},
                                    {INFINITY, 0},
                                    Ball<double>::unconstrained(1)}) {
      std::vector<Ball<double>> numbers = usual;
      numbers.push_back(last);
      Expected run(dtype, {std::ssize(numbers)});
      Expected each(dtype, run.shape());
      run.set_unconstrained(0);
      run.set_run<double>(0, numbers);
      for (int64_t index = 0; index < each.numel(); ++index) each.set(index, numbers[index]);
      expect_same_bounds(run, each, each.numel());
    }
  }
}

TEST(VectorisedReferences, ElementwiseOpsBroadcastInRunsAsTheyDoSingly) {
  for (const Math math : {Math::strict, Math::vulkan}) {
    for (const Shape& other : {Shape{3, 5, 7}, {7}, {5, 1}, {3, 1, 7}, {3, 1, 1}, {1}}) {
      for (const char* op : {"add", "sub", "mul", "div"}) {
        for (const bool integers : {false, true}) {
          const Tensor a = drawn({3, 5, 7}, integers, 1);
          const Tensor b = drawn(other, integers && std::string_view(op) != "div", 2);
          expect_same_bounds(expect_of(op, {}, {a, b}, {.math = math})[0],
                             expect_of(op, {}, {with_last(a, 1e-40), b}, {.math = math})[0], a.numel() - 1);
        }
      }
    }
  }
}

TEST(VectorisedReferences, APlainProductHasTheBoundsOfAnyOther) {
  for (const DType accumulate : {DType::f32, DType::f16}) {
    for (const bool integers : {false, true}) {
      Tensor a = drawn({6, 9}, integers, 1);
      for (int64_t k = 0; k < 9; ++k) a.set_real(k, 0);
      const Tensor b = drawn({9, 21}, integers, 2);
      const Precision precision{.accumulate = accumulate};
      expect_same_bounds(expect_of("mm", {}, {a, b}, precision)[0],
                         expect_of("mm", {}, {with_last(a, INFINITY), b}, precision)[0], int64_t{5} * 21);
    }
  }
}

TEST(VectorisedReferences, ANormsOtherElementsIgnoreAnInfiniteBias) {
  const Attrs attrs{{"normalized_shape", Shape{37}}};
  const Tensor x = drawn({37}, false, 1);
  const Tensor weight = drawn({37}, false, 2);
  const Tensor bias = drawn({37}, false, 3);
  const Expected unusual = expect_of("layer_norm", attrs, {x, weight, with_last(bias, INFINITY)})[0];
  expect_same_bounds(expect_of("layer_norm", attrs, {x, weight, bias})[0], unusual, 36);
  EXPECT_TRUE(unusual.is_unconstrained(36));
}

}  // namespace
}  // namespace opgate
