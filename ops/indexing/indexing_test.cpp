#include <gmock/gmock.h>

#include <array>

#include "support/error.hpp"
#include "tests/helpers/calls.hpp"

namespace opgate::indexing {
namespace {

using ::testing::ElementsAre;
using testing::expect_of;
using testing::tensor_of;
using testing::values_of;

Tensor floats_of(const std::vector<double>& values) {
  return tensor_of(DType::f32, {std::ssize(values)}, values);
}
Tensor indices_of(const std::vector<double>& values) {
  return tensor_of(DType::i32, {std::ssize(values)}, values);
}

void expect_refusal(std::string_view op, const Attrs& attrs, const std::vector<Tensor>& inputs,
                    const char* message) {
  EXPECT_THAT([&] { expect_of(op, attrs, inputs); },
              ::testing::ThrowsMessage<Error>(::testing::HasSubstr(message)));
}

TEST(Scatter, AnyOfTheCollidingValuesPassesAndNothingElse) {
  const Expected y = expect_of("scatter", {{"dim", int64_t{0}}},
                               {floats_of({7, 8}), indices_of({1, 1}), floats_of({1, 3})})[0];
  EXPECT_TRUE(y.admits(0, 7) && y.admits(1, 1) && y.admits(1, 3));
  for (const double wrong : {2, 4, 8}) EXPECT_FALSE(y.admits(1, wrong));
}

TEST(Scatter, ASumPassesInAnyOrder) {
  const auto sum_of = [](const std::vector<double>& terms) {
    return expect_of("scatter_add", {{"dim", int64_t{0}}},
                     {floats_of({1}), indices_of({0, 0}), floats_of(terms)})[0];
  };
  const Expected inexact = sum_of({1e8, -1e8});
  EXPECT_TRUE(inexact.admits(0, 0) && inexact.admits(0, 1));
  const Expected exact = sum_of({1e6, -1e6});
  EXPECT_TRUE(exact.admits(0, 1));
  EXPECT_FALSE(exact.admits(0, 1 + 0x1p-23));
}

TEST(Indexing, RefusesWhatPyTorchRefuses) {
  const Tensor x = floats_of({1, 2});
  expect_refusal("index", {}, {x, indices_of({0, -3})}, "index -3 at [1] of input 1 is out of range");
  expect_refusal("index", {}, {x}, "at least one tensor of indices");
  expect_refusal("index", {}, {x, indices_of({0}), indices_of({0})}, "too many");
  expect_refusal("index_put", {}, {x, x, indices_of({0})}, "does not broadcast to [1]");
  expect_refusal("scatter", {{"dim", int64_t{0}}}, {x, indices_of({-1}), x}, "takes 0 to 1");
  expect_refusal("scatter", {{"dim", int64_t{0}}}, {x, indices_of({0})}, "either the input src or");
  expect_refusal("masked_scatter", {}, {x, tensor_of(DType::boolean, {}, {1}), floats_of({1})},
                 "more than the 1");
  expect_refusal("embedding_bag", {},
                 {tensor_of(DType::f32, {1, 1}, {1}), indices_of({0, 0}), indices_of({0, 2, 1})}, "ascend");
}

TEST(Nonzero, HasTheRowsThatTheCallAsksFor) {
  const Tensor x = floats_of({0, 5, -0.0, 2});
  EXPECT_THAT(values_of(expect_of("nonzero", {}, {x})[0].rounded()), ElementsAre(1, 3, -1, -1));
  EXPECT_THAT(values_of(expect_of("nonzero", {{"size", int64_t{1}}}, {x})[0].rounded()), ElementsAre(1));
  const std::array stated{OutputRequest{.shape = Shape{2, 1}}};
  EXPECT_EQ(
      make_call(find_op("nonzero"), {}, {TensorDesc{x.dtype(), x.shape()}}, stated).attrs.integer("size"), 2);
}

}  // namespace
}  // namespace opgate::indexing
