// Error bounds that are carried through discontinuous ops.
#include "ops/graph/evaluate_graph.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <functional>

#include "ops/graph/steps.hpp"
#include "tests/helpers/calls.hpp"

namespace opgate {
namespace {

using ::testing::ElementsAre;

/// The last value of some steps. They start from the inexact square roots of `squares`, and `other`.
Expected after_roots(const std::vector<double>& squares, const Tensor& other,
                     const std::function<ValueId(Steps&, ValueId roots)>& add_steps,
                     const Precision& precision = {}) {
  const std::vector<Tensor> inputs{testing::tensor_of(DType::f32, {std::ssize(squares)}, squares), other};
  const Call call{
      .inputs = {TensorDesc{DType::f32, inputs[0].shape()}, TensorDesc{other.dtype(), other.shape()}}};
  Steps steps(call);
  const ValueId last = add_steps(steps, steps.add("sqrt", {steps.in(0)}));
  Graph graph = steps.graph();
  graph.add_output(last);
  return expect_through(graph, inputs, std::vector<Precision>(graph.nodes().size(), precision))[0];
}

/// The multiples of a quarter from -10 to 100 that pass.
std::vector<double> passing(const Expected& expected, int64_t index) {
  std::vector<double> values;
  for (int quarters = -40; quarters <= 400; ++quarters) {
    const double value = quarters / 4.0;
    if (is_float(expected.dtype()) ? expected.admits(index, value)
                                   : quarters % 4 == 0 && expected.admits_integer(index, quarters / 4))
      values.push_back(value);
  }
  return values;
}

Tensor float_row(const std::vector<double>& values) {
  return testing::tensor_of(DType::f32, {std::ssize(values)}, values);
}

TEST(CarriedJump, FloorGivesBothSidesAndNothingBetween) {
  const Expected floors =
      after_roots({9, 10}, {}, [](Steps& s, ValueId roots) { return s.add("floor", {roots}); });
  EXPECT_THAT(passing(floors, 0), ElementsAre(2, 3));
  EXPECT_THAT(passing(floors, 1), ElementsAre(3));
}

TEST(CarriedJump, IntegersKeepTheirChoicesThroughCopiesAndArithmetic) {
  const Expected doubled = after_roots({9, 10}, {}, [](Steps& s, ValueId roots) {
    const ValueId whole = s.add("cast", {roots}, {{"dtype", std::string("i32")}});
    const ValueId flipped = s.add("flip", {whole}, {{"dims", Shape{0}}});
    return s.add("add", {flipped, whole});
  });
  EXPECT_THAT(passing(doubled, 0), ElementsAre(5, 6));
  EXPECT_THAT(passing(doubled, 1), ElementsAre(5, 6));
}

TEST(CarriedJump, AnOpenComparisonSelectsEitherBranch) {
  const Expected chosen = after_roots({9, 16}, float_row({3, 3}), [](Steps& s, ValueId roots) {
    return s.add("where", {s.add("gt", {roots, s.in(1)}), s.in(0), s.in(1)});
  });
  EXPECT_THAT(passing(chosen, 0), ElementsAre(3, 9));
  EXPECT_THAT(passing(chosen, 1), ElementsAre(16));
}

TEST(CarriedJump, ARemainderIsTightExceptAtItsJump) {
  const Expected rest = after_roots({9, 16}, float_row({2, 2}), [](Steps& s, ValueId roots) {
    return s.add("remainder", {roots, s.in(1)});
  });
  EXPECT_THAT(passing(rest, 0), ElementsAre(1));
  EXPECT_THAT(passing(rest, 1), ::testing::IsSupersetOf({0.0, 2.0}));
  EXPECT_FALSE(rest.admits(1, 5));
}

TEST(CarriedJump, ALookupGivesTheRowOfEachPossibleIndex) {
  const Tensor table = float_row({10, 20, 30, 40});
  const std::vector<double> squares{2, 0.5, 2.0000002, 1};
  const Expected best = after_roots(squares, table, [](Steps& s, ValueId roots) {
    return s.add("index_select", {s.in(1), s.add("argmax", {roots})}, {{"dim", int64_t{0}}});
  });
  EXPECT_THAT(passing(best, 0), ElementsAre(10, 30));
  const Expected top = after_roots(squares, table, [](Steps& s, ValueId roots) {
    const ValueId indices = s.add_all("topk", {roots}, {{"k", int64_t{3}}})[1];
    return s.add("gather", {s.in(1), indices}, {{"dim", int64_t{0}}});
  });
  EXPECT_THAT(passing(top, 1), ElementsAre(10, 30));
  EXPECT_THAT(passing(top, 2), ElementsAre(40));
}

TEST(CarriedJump, AnIndexWithTooManyChoicesLeavesOnlyItsOwnResultOpen) {
  std::vector<double> squares(40, 2.0);
  squares[0] = 9;
  const Expected top = after_roots(squares, float_row(squares), [](Steps& s, ValueId roots) {
    const ValueId indices = s.add_all("topk", {roots}, {{"k", int64_t{2}}})[1];
    return s.add("index_select", {s.in(1), indices}, {{"dim", int64_t{0}}});
  });
  EXPECT_THAT(passing(top, 0), ElementsAre(9));
  EXPECT_TRUE(top.is_unconstrained(1));
}

TEST(CarriedJump, ALookupBySortedNaNIsOpenOnlyIfNothingIsPromisedForNaN) {
  const auto top = [](bool nonfinite) {
    const auto steps = [](Steps& s, ValueId roots) {
      const ValueId indices = s.add_all("topk", {roots}, {{"k", int64_t{2}}})[1];
      return s.add("index_select", {s.in(1), indices}, {{"dim", int64_t{0}}});
    };
    return after_roots({4, std::nan(""), 9}, float_row({10, 20, 30}), steps, {.nonfinite = nonfinite});
  };
  EXPECT_FALSE(top(true).admits(0, 15));
  EXPECT_TRUE(top(false).is_unconstrained(0));
  EXPECT_TRUE(top(false).is_unconstrained(1));
}

TEST(CarriedJump, ExactTiesOfASortGiveEachOfTheirRows) {
  const Expected top = after_roots({1, 7, 7}, float_row({10, 20, 30}), [](Steps& s, ValueId) {
    const ValueId indices = s.add_all("topk", {s.in(0)}, {{"k", int64_t{1}}})[1];
    return s.add("index_select", {s.in(1), indices}, {{"dim", int64_t{0}}});
  });
  EXPECT_THAT(passing(top, 0), ElementsAre(20, 30));
}

TEST(CarriedJump, ASumOfOpenIntegersNeedsATolerance) {
  const auto add_up = [](Steps& s, ValueId roots) {
    return s.add("sum", {s.add("cast", {roots}, {{"dtype", std::string("i32")}})});
  };
  EXPECT_THROW(after_roots({9}, {}, add_up), NoCarriedBound);
}

}  // namespace
}  // namespace opgate
