#include <algorithm>
#include <cmath>
#include <set>

#include "ops/tensor/float_format.hpp"
#include "tests/helpers/case_files.hpp"

namespace opgate {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::Ge;
using ::testing::IsNan;
using ::testing::IsSupersetOf;
using ::testing::Le;
using testing::values_of;

class FillTest : public testing::CaseFiles {
 protected:
  static std::string filled(std::string_view dtype, int64_t size, std::string_view fill) {
    return fmt::format(
        R"({{"name": "f", "op": "clone", "inputs": [{{"dtype": "{}", "shape": [{}], "fill": {}}}]}})", dtype,
        size, fill);
  }
  static std::string cast(std::string_view from, std::string_view to, std::string_view fill) {
    return fmt::format(
        R"({{"op": "cast", "attrs": {{"dtype": "{}"}}, "inputs": [{{"dtype": "{}", "shape": [1021], "fill": "{}"}}]}})",
        to, from, fill);
  }
};

// Reproducers keep only an id, a seed and a fill, so these bits are part of the file format. The sign and
// the payload of a NaN are not.
TEST_F(FillTest, TheBitsNeverChange) {
  const std::vector<std::pair<std::string, uint64_t>> digests{
      {R"("uniform")", 0xc7e33883cd949e54},
      {R"({"kind": "normal", "mean": 3, "std": 20})", 0x7c557aa0af2b334},
      {R"("wide")", 0x3c775e2e21bf251b},
      {R"("edges")", 0xd029631d24f0345f},
      {R"("exact")", 0xa5a04152ef8c3438},
      {R"({"kind": "choice", "values": [0, 1, 0.5], "specials": {"values": ["nan", 7], "rate": 0.1}})",
       0x4808bc5f8b0764d8}};
  for (const auto& [fill, wanted] : digests) {
    uint64_t digest = 0;
    for (const DType dtype : kAllDTypes.list()) {
      const Tensor tensor = inputs(filled(name(dtype), 300, fill), {.seed = 1}).at(0);
      for (int64_t index = 0; index < tensor.numel(); ++index) {
        const bool is_nan = std::isnan(tensor.real(index));
        digest = Random(digest).at(is_nan ? encode_float(dtype, NAN) : tensor.bits(index));
      }
    }
    EXPECT_EQ(digest, wanted) << fill;
  }
}

TEST_F(FillTest, ValuesDependOnTheIdTheSeedAndTheRoundButConstantsStay) {
  const std::string rest = R"("op": "add", "inputs": [{"shape": [9]}, {"shape": [9], "constant": true}]})";
  const std::vector<Tensor> first = inputs(R"({"name": "a", )" + rest);
  EXPECT_NE(first.at(0), first.at(1));
  EXPECT_NE(inputs(R"({"name": "b", )" + rest), first);
  EXPECT_NE(inputs(R"({"name": "a", )" + rest, {.seed = 1}), first);
  EXPECT_EQ(inputs(R"({"name": "a", "seed": 0, )" + rest, {.seed = 1}), first);
  const std::vector<Tensor> later = inputs(R"({"name": "a", )" + rest, {.round = 1});
  EXPECT_NE(later.at(0), first.at(0));
  EXPECT_EQ(later.at(1), first.at(1));
}

TEST_F(FillTest, SimpleKindsGiveWhatTheySay) {
  EXPECT_THAT(values(filled("i8", 3, R"({"kind": "iota", "start": 126})")), ElementsAre(126, 127, -128));
  EXPECT_THAT(values(filled("f32", 3, R"({"kind": "iota", "step": -0.5})")), ElementsAre(0, -0.5, -1));
  EXPECT_THAT(values(filled("u8", 3, R"({"kind": "cycle", "values": [4, "nan", -1, 5]})")),
              ElementsAre(4, 5, 4));
  EXPECT_EQ(inputs(filled("u64", 1, R"({"kind": "constant", "value": 18446744073709551614})")).at(0).bits(0),
            UINT64_MAX - 1);
  const std::vector<double> drawn =
      values(filled("i32", 200, R"({"kind": "uniform", "min": -1.5, "max": 2})"));
  EXPECT_THAT(std::set(drawn.begin(), drawn.end()), ElementsAre(-1, 0, 1, 2));
  EXPECT_THAT(values(filled("f16", 200, R"({"kind": "uniform", "min": 1e4, "max": 1e9})")),
              Each(AllOf(Ge(1e4), Le(65504))));
  EXPECT_THAT(values(filled("f32", 4, R"({"kind": "iota", "specials": {"values": ["nan"], "rate": 1e-9}})")),
              Contains(IsNan()).Times(1));
}

TEST_F(FillTest, NormalHasTheMomentsOfANormal) {
  std::array<double, 5> moments{};
  const std::vector<double> drawn =
      values(filled("f64", 100'000, R"({"kind": "normal", "mean": 5, "std": 2})"));
  for (const double value : drawn) {
    for (const int power : {1, 2, 4}) moments[power] += std::pow((value - 5) / 2, power) / 100'000;
  }
  EXPECT_NEAR(moments[1], 0, 0.015);
  EXPECT_NEAR(moments[2], 1, 0.02);
  EXPECT_NEAR(moments[4], 3, 0.15);
}

TEST_F(FillTest, WideReachesEveryExponentAndIsFinite) {
  for (const DType dtype : kFloats.list()) {
    std::set<int> exponents;
    const FloatFormat& format = float_format(dtype);
    for (const double value : values(filled(name(dtype), 40'000, R"("wide")"))) {
      ASSERT_TRUE(std::isfinite(value));
      exponents.insert(std::max(std::ilogb(value), format.min_exponent - 1));
    }
    EXPECT_EQ(exponents.size(), format.max_exponent - format.min_exponent + 2) << name(dtype);
  }
}

TEST_F(FillTest, OperandsGetEveryPairOfEdgeValues) {
  for (const char* shapes :
       {R"({"shape": [1021]}, {"shape": [1021]})", R"({"shape": [31, 1]}, {"shape": [31]})"}) {
    const std::vector<Tensor> drawn =
        inputs(fmt::format(R"({{"op": "add", "fill": "edges", "inputs": [{}]}})", shapes));
    const Shape shape = broadcast_shapes(drawn[0].shape(), drawn[1].shape());
    Walker left = broadcast_walker(drawn[0].shape(), shape);
    Walker right = broadcast_walker(drawn[1].shape(), shape);
    std::set<std::string> pairs;
    for (int64_t index = 0; index < numel(shape); ++index, left.next(), right.next()) {
      pairs.insert(drawn[0].text(left.address()) + " " + drawn[1].text(right.address()));
    }
    const auto edges = {"nan", "inf", "-inf", "0", "-0", "1", "-1", "3.4028235e+38", "1e-45"};
    for (const char* a : edges) {
      for (const char* b : edges) EXPECT_TRUE(pairs.contains(fmt::format("{} {}", a, b))) << a << " " << b;
    }
  }
}

TEST_F(FillTest, ElementwiseOpsAndCopiesGetNothingButEdges) {
  for (const char* op : {"neg", "relu", "clone"}) {
    const std::vector<double> drawn =
        values(fmt::format(R"({{"op": "{}", "inputs": [{{"shape": [64], "fill": "edges"}}]}})", op));
    EXPECT_THAT(drawn, IsSupersetOf({2.5, -2.5, 0x1p-149, 0.5 - 0x1p-25, 0x1p31, 0x1p23 + 1})) << op;
  }
}

TEST_F(FillTest, CastsGetTheLimitsAndTiesOfTheirResult) {
  EXPECT_THAT(values(cast("f32", "f16", "edges")),
              IsSupersetOf({65504.0, 65520.0, 65520 - 0x1p-8, 0x1p-25, 2049.0, 2051.0}));
  EXPECT_THAT(values(cast("f64", "bf16", "edges")), IsSupersetOf({1 + 0x1p-8, 1 + 0x1p-8 + 0x1p-52}));
  EXPECT_THAT(values(cast("f32", "i32", "edges")),
              IsSupersetOf({0x1p31, 0x1p31 - 128, -0x1p31, -0x1p31 - 256}));
  EXPECT_THAT(values(cast("f16", "u8", "edges")), IsSupersetOf({255.0, 255.5, 256.0, -1.0}));
  EXPECT_THAT(values(cast("i32", "f32", "edges")), IsSupersetOf({0x1p24 + 1, 0x1p24 + 3, 0x1p30 + 65}));
  const auto is_tie = [](double value) {
    return value - round_to(DType::f16, value, Rounding::down) == ulp(DType::f16, value) / 2;
  };
  EXPECT_GT(std::ranges::count_if(values(cast("f64", "f16", "wide")), is_tie), 50);
}

TEST_F(FillTest, EdgesLeaveMostRowsOfAReductionWithoutNan) {
  const std::vector<double> drawn =
      values(R"({"op": "softmax", "attrs": {"dim": 0}, "inputs": [{"shape": [20, 12], "fill": "edges"}]})");
  std::multiset<int> nans_by_column;
  for (size_t column = 0; column < 12; ++column) {
    int nans = 0;
    for (size_t row = 0; row < 20; ++row) nans += std::isnan(drawn[row * 12 + column]) ? 1 : 0;
    nans_by_column.insert(nans);
  }
  EXPECT_EQ(nans_by_column.count(0), 9);
  EXPECT_GE(nans_by_column.count(1), 2);
}

TEST_F(FillTest, ACaseWideFillKeepsIndicesInRangeAndConditionsMixed) {
  for (const char* fill : {R"("wide")", R"("edges")", R"("iota")", R"("exact")", R"("normal")",
                           R"({"kind": "constant", "value": 9})",
                           R"({"kind": "uniform", "min": 4, "max": 200, "specials": {"values": [-5]}})"}) {
    SCOPED_TRACE(fill);
    EXPECT_THAT(values(fmt::format(R"({{"op": "index_select", "attrs": {{"dim": 0}}, "fill": {},
        "inputs": [{{"shape": [5]}}, {{"shape": [50], "dtype": "i64"}}]}})",
                                   fill),
                       1),
                Each(AllOf(Ge(0), Le(4))));
    EXPECT_THAT(values(fmt::format(R"({{"op": "where", "fill": {},
        "inputs": [{{"shape": [50], "dtype": "bool"}}, {{"shape": []}}, {{"shape": []}}]}})",
                                   fill)),
                IsSupersetOf({0, 1}));
  }
}

TEST_F(FillTest, AnExactKindIsDrawnOnlyWhereItSuits) {
  const Case product =
      load(R"({"op": "mm", "fill": "exact", "inputs": [{"shape": [2, 64]}, {"shape": [64, 2]}]})");
  EXPECT_TRUE(draws_each_exact_kind(product));
  EXPECT_NE(draw_inputs(product, product.graph, {.exact = ExactKind::cancel}).value(),
            draw_inputs(product, product.graph, {}).value());
  const Case copy = load(filled("f32", 8, R"("wide")"));
  EXPECT_FALSE(draws_each_exact_kind(copy));
  EXPECT_FALSE(draw_inputs(copy, copy.graph, {.exact = ExactKind::cancel, .substitute = Substitute::exact}));
  EXPECT_THAT(values_of(draw_inputs(copy, copy.graph, {.substitute = Substitute::exact}).value().at(0)),
              Each(AllOf(Ge(-3), Le(3))));
}

}  // namespace
}  // namespace opgate
