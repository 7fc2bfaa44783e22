#include <gmock/gmock.h>

#include <cmath>
#include <limits>

#include "ops/rows/fills.hpp"
#include "ops/rows/rows.hpp"
#include "support/error.hpp"
#include "tests/helpers/calls.hpp"

namespace opgate::reduce {
namespace {

using ::testing::ElementsAre;
using testing::expect_of;
using ::testing::HasSubstr;
using testing::tensor_of;
using ::testing::ThrowsMessage;
using testing::values_of;

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr double kInf = std::numeric_limits<double>::infinity();
const Precision kVulkan{.math = Math::vulkan};

Tensor row_of(const std::vector<double>& values, DType dtype = DType::f32) {
  return tensor_of(dtype, {std::ssize(values)}, values);
}

Expected reduced(std::string_view op, const std::vector<double>& row, const Precision& precision = {}) {
  return expect_of(op, {}, {row_of(row)}, precision)[0];
}

TEST(Rows, GatherTheChosenDims) {
  std::vector<std::vector<int64_t>> rows;
  Rows({2, 3, 2}, {0, 2}).for_each_serially([&](int64_t, Indices row) {
    rows.emplace_back(row.begin(), row.end());
  });
  EXPECT_THAT(rows, ElementsAre(ElementsAre(0, 1, 6, 7), ElementsAre(2, 3, 8, 9), ElementsAre(4, 5, 10, 11)));
}

TEST(Reductions, InferShapesAndDTypes) {
  const Tensor x(DType::i8, {2, 3, 4});
  const Expected sum = expect_of("sum", {{"dim", Shape{-1, 0}}, {"keepdim", true}}, {x})[0];
  EXPECT_EQ(sum.shape(), (Shape{1, 3, 1}));
  EXPECT_EQ(sum.dtype(), DType::i64);
  EXPECT_EQ(expect_of("amax", {{"dim", Shape{}}}, {x})[0].shape(), Shape{});
  EXPECT_EQ(expect_of("any", {{"dim", Shape{}}}, {x})[0].shape(), x.shape());
  EXPECT_EQ(expect_of("all", {}, {Tensor(DType::u8, {2})})[0].dtype(), DType::u8);
  EXPECT_EQ(expect_of("logsumexp", {}, {x})[0].dtype(), DType::f32);
}

TEST(Reductions, RefuseWhatIsUndefined) {
  const auto refuses = [](const char* op, const Attrs& attrs, const Tensor& x, const char* words) {
    EXPECT_THAT([&] { expect_of(op, attrs, {x}); }, ThrowsMessage<Error>(HasSubstr(words))) << op;
  };
  const Tensor x(DType::f32, {2, 3});
  refuses("sum", {{"dim", Shape{1, -1}}}, x, "names dim 1 twice");
  refuses("sum", {{"dtype", std::string("i32")}}, x, "use cast first");
  refuses("mean", {}, Tensor(DType::i32, {2}), "needs a float dtype");
  refuses("argmax", {{"dim", int64_t{1}}}, Tensor(DType::f32, {2, 0}), "dim 1 of [2, 0] is empty");
  refuses("var", {{"correction", int64_t{1}}, {"unbiased", false}}, x, "only one of them");
  refuses("topk", {{"k", int64_t{4}}}, x, "from 0 to 3");
}

TEST(Sum, IsExactWhereNoOrderRounds) {
  const Expected sum = reduced("sum", std::vector<double>(9000, 3));
  EXPECT_TRUE(sum.admits(0, 27000));
  EXPECT_FALSE(sum.admits(0, std::nextafter(27000.0F, 0.0F)));
  EXPECT_FALSE(reduced("mean", std::vector<double>(9000, 3)).admits(0, 3 * 8999.0 / 9000));
}

TEST(Mean, OnlyVulkanMayScaleFirst) {
  const std::vector<double> row{3, -1, -2};
  float scaled_first = 0;
  for (const double x : row) scaled_first += static_cast<float>(x) / 3;
  ASSERT_NE(scaled_first, 0);
  EXPECT_FALSE(reduced("mean", row).admits(0, scaled_first));
  EXPECT_TRUE(reduced("mean", row, kVulkan).admits(0, scaled_first));
  EXPECT_FALSE(reduced("mean", {3, 3, -2, -4}, kVulkan).admits(0, 0x1p-100));
}

TEST(Mean, DetectsALostLastElementOfALongRow) {
  constexpr int64_t kLength = 70001;
  const Call call = make_call(find_op("mean"), {}, {TensorDesc{DType::f16, {kLength}}});
  const std::vector<Tensor> inputs =
      exact_inputs(call, ExactKind::mantissa, Random(1)).value_or(std::vector<Tensor>{});
  const Expected mean = expect_of("mean", {}, inputs, kVulkan)[0];
  EXPECT_FALSE(mean.admits(0, mean.interval(0).want - inputs[0].real(kLength - 1) / kLength));
}

TEST(Fills, ProbeEveryPartOfALongRow) {
  for (int64_t row = 2; row < 18; ++row) EXPECT_EQ(probe_column(row, 18, 16000, Random(3)) / 1000, row - 2);
}

TEST(Sum, WrapsIntegersInTheDTypeAskedFor) {
  const Tensor x = row_of({2147483647, 2}, DType::i32);
  EXPECT_EQ(expect_of("sum", {}, {x})[0].integer(0), 2147483649);
  EXPECT_EQ(expect_of("sum", {{"dtype", std::string("i32")}}, {x})[0].integer(0), -2147483647);
  EXPECT_EQ(expect_of("cumsum", {{"dim", int64_t{0}}}, {x})[0].integer(1), 2147483649);
}

TEST(Reductions, GiveTheirIdentityForAnEmptyRow) {
  EXPECT_TRUE(reduced("sum", {}).admits(0, 0));
  EXPECT_TRUE(reduced("prod", {}).admits(0, 1));
  EXPECT_TRUE(reduced("logsumexp", {}).admits(0, -kInf));
  EXPECT_TRUE(std::isnan(reduced("mean", {}).interval(0).want));
  EXPECT_EQ(reduced("all", {}).integer(0), 1);
}

TEST(Prod, AllowsForTheWorstOrder) {
  EXPECT_FALSE(reduced("prod", {3, -0.5, 5}).admits(0, std::nextafter(-7.5F, 0.0F)));
  EXPECT_TRUE(reduced("prod", {1e-30, 1e30, 1e-30}).admits(0, 0));
  EXPECT_TRUE(reduced("prod", {1e30, 1e-30, 1e30}).is_unconstrained(0));
  EXPECT_TRUE(std::isnan(reduced("prod", {0, 2, kInf}).interval(0).want));
  EXPECT_EQ(reduced("prod", {-2, kInf}).interval(0).want, -kInf);
}

TEST(Var, PassesWelfordAndFailsOnePass) {
  std::vector<double> row(16);
  for (size_t k = 0; k < row.size(); ++k) row[k] = 1449.1F + 0.13F * static_cast<float>(k * k % 11);
  float mean = 0;
  float squares = 0;
  float sum = 0;
  float raw_squares = 0;
  float count = 0;
  for (const double element : row) {
    const auto x = static_cast<float>(element);
    const float delta = x - mean;
    mean += delta / ++count;
    squares += delta * (x - mean);
    sum += x;
    raw_squares += x * x;
  }
  const Expected var = reduced("var", row, kVulkan);
  EXPECT_TRUE(var.admits(0, squares / 15));
  EXPECT_FALSE(var.admits(0, (raw_squares - sum * sum / 16) / 15));
  EXPECT_FALSE(var.admits(0, squares / 16));
}

TEST(Extremes, TakeTheFirstNanOrElseTheFirstTie) {
  EXPECT_EQ(reduced("argmax", {1, 7, 7}).integer(0), 1);
  EXPECT_FALSE(reduced("argmax", {1, 7, 7}).admits_integer(0, 2));
  EXPECT_EQ(reduced("argmin", {-kInf, kNan, kNan}).integer(0), 1);
  EXPECT_EQ(reduced("argmin", {0.0, -0.0}).integer(0), 0);
  EXPECT_TRUE(std::isnan(reduced("amin", {1, kNan}).interval(0).want));
}

TEST(Extremes, AllowEachFlushedSubset) {
  const Expected index = reduced("argmax", {-1, 0, 1e-40, 0});
  EXPECT_EQ(index.integer(0), 2);
  EXPECT_THAT(index.other_integers(0), ElementsAre(1));
  EXPECT_TRUE(reduced("amax", {-1, 1e-40}).admits(0, 0));
  EXPECT_TRUE(reduced("any", {0, 1e-40}).is_unconstrained(0));
  EXPECT_FALSE(reduced("any", {1, 1e-40}).is_unconstrained(0));
}

/// Whether the predicates of a sort or topk pass these results.
bool passes(const std::vector<Expected>& expected, const std::vector<double>& values,
            const std::vector<double>& columns) {
  const std::vector<Tensor> outputs{row_of(values), row_of(columns, DType::i64)};
  for (int64_t k = 0; k < std::ssize(values); ++k) {
    const auto& [value_judge, index_judge] = std::tie(expected[0].predicate(), expected[1].predicate());
    if (!(value_judge ? value_judge(outputs, k) : expected[0].admits(k, values[k]))) return false;
    if (!(index_judge ? index_judge(outputs, k) : expected[1].integer(k) == outputs[1].integer(k)))
      return false;
  }
  return true;
}

TEST(Sort, AllowsAnyOrderOfTiesUnlessStable) {
  const Tensor x = row_of({2, kNan, 1, 2});
  const auto any_order = expect_of("sort", {}, {x});
  EXPECT_THAT(values_of(any_order[1].rounded()), ElementsAre(2, 0, 3, 1));
  EXPECT_TRUE(passes(any_order, {1, 2, 2, kNan}, {2, 3, 0, 1}));
  EXPECT_FALSE(passes(any_order, {1, 2, 2, kNan}, {2, 0, 0, 1}));
  EXPECT_FALSE(passes(any_order, {1, 2, 2, kNan}, {2, 0, 4, 1}));

  const auto stable = expect_of("sort", {{"stable", true}, {"descending", true}}, {x});
  EXPECT_TRUE(passes(stable, {kNan, 2, 2, 1}, {1, 0, 3, 2}));
  EXPECT_FALSE(passes(stable, {kNan, 2, 2, 1}, {1, 3, 0, 2}));
}

TEST(Topk, TakesAnyOrderOfTheRightElementsWhenNotSorted) {
  const auto top = expect_of("topk", {{"k", int64_t{2}}, {"sorted", false}}, {row_of({5, 9, 5, 1})});
  EXPECT_TRUE(passes(top, {5, 9}, {2, 1}));
  EXPECT_FALSE(passes(top, {5, 5}, {0, 2}));
  EXPECT_FALSE(passes(top, {9, 5}, {2, 1}));
}

}  // namespace
}  // namespace opgate::reduce
