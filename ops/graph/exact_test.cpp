#include "ops/graph/exact.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <numeric>

#include "ops/numerics/sum.hpp"
#include "ops/tensor/float_format.hpp"

namespace opgate {
namespace {

constexpr int64_t kExactRows = 6;

/// The terms of one dot product, with each factor first rounded to a dtype.
std::vector<double> exact_products(const ExactFactors& factors, int64_t length, int64_t row,
                                   DType left = DType::f64, DType right = DType::f64) {
  std::vector<double> terms;
  terms.reserve(length);
  for (int64_t k = 0; k < length; ++k) {
    terms.push_back(round_to(left, factors.left(row, k)) * round_to(right, factors.right(row + 1, k)));
  }
  return terms;
}

double exact_total(const std::vector<double>& terms) {
  return std::accumulate(terms.begin(), terms.end(), 0.0);
}

/// Gives runs of `run` terms to `parts` accumulators of a dtype in turn, and then adds the accumulators
/// exactly.
double split_total(const std::vector<double>& terms, size_t run, size_t parts, DType dtype) {
  std::vector<double> sums(parts);
  for (size_t k = 0; k < terms.size(); ++k) {
    double& sum = sums[k / run % parts];
    sum = round_to(dtype, sum + terms[k]);
  }
  return exact_total(sums);
}

void expect_exact(const ExactFactors& factors, int64_t length, DType dtype) {
  const Arithmetic<WideFloat> math(dtype == DType::f64 ? dtype : DType::f32, Math::strict);
  for (int64_t row = 0; row < 2; ++row) {
    const std::vector<double> terms = exact_products(factors, length, row);
    ASSERT_EQ(terms, exact_products(factors, length, row, dtype, dtype)) << "a factor does not fit";
    Sum<WideFloat> sum(math);
    for (const double term : terms) sum.add({term});
    sum.add({3});
    EXPECT_EQ(sum.result().radius, 0);
    EXPECT_EQ(round_to(DType::bf16, exact_total(terms)), exact_total(terms));
  }
}

TEST(ExactFactors, NoOrderRoundsAndTheResultFitsEveryDtype) {
  for (const ExactKind kind : {ExactKind::small, ExactKind::cancel, ExactKind::mantissa}) {
    for (const DType dtype : kFloats.list()) {
      for (const int64_t length : {4, 5, 33, 64, 1000, 4099}) {
        SCOPED_TRACE(::testing::Message() << int(kind) << " " << name(dtype) << " " << length);
        expect_exact(ExactFactors(kind, length, dtype, dtype, Random(length)), length, dtype);
        expect_exact(ExactFactors::terms(kind, length, dtype, Random(length)), length, dtype);
      }
    }
  }
}

TEST(ExactFactors, SmallHasNoZeroTermAndNoLaneThatCancels) {
  const ExactFactors factors(ExactKind::small, 4096, DType::f16, DType::f16, Random(1));
  std::array<bool, 32> shows{};
  for (int64_t row = 0; row < kExactRows; ++row) {
    const std::vector<double> terms = exact_products(factors, 4096, row);
    EXPECT_EQ(std::ranges::count(terms, 0.0), 0);
    std::array<double, 32> lanes{};
    for (size_t k = 0; k < terms.size(); ++k) lanes[k % 32] += terms[k];
    for (size_t lane = 0; lane < 32; ++lane) shows[lane] |= lanes[lane] != 0;
  }
  EXPECT_EQ(std::ranges::count(shows, false), 0);
}

TEST(ExactFactors, CancelExposesANarrowAccumulatorHoweverTheSumIsSplit) {
  for (const auto& [dtype, narrow] : {std::pair{DType::f16, DType::f16}, {DType::f64, DType::f32}}) {
    for (const size_t length : {8, 40, 4096, 50000}) {
      for (const ExactFactors& factors : {ExactFactors(ExactKind::cancel, length, dtype, dtype, Random(2)),
                                          ExactFactors::terms(ExactKind::cancel, length, dtype, Random(2))}) {
        for (const auto& [run, parts] :
             {std::pair<size_t, size_t>{1, 1}, {1, 4}, {1, length / 2}, {2, length}, {4, 32}, {64, length}}) {
          bool exposed = false;
          for (int64_t row = 0; row < kExactRows && !exposed; ++row) {
            const std::vector<double> terms = exact_products(factors, length, row);
            exposed = split_total(terms, run, parts, narrow) != exact_total(terms);
          }
          EXPECT_TRUE(exposed) << name(dtype) << " " << length << " in runs of " << run << " over " << parts;
        }
      }
    }
  }
}

TEST(ExactFactors, MantissaExposesRoundingOfEitherOperandInEveryElement) {
  for (const auto& [dtype, cut] :
       {std::pair{DType::f32, DType::f16}, {DType::f16, DType::bf16}, {DType::f64, DType::f32}}) {
    for (const int64_t length : {4, 7, 1000}) {
      const ExactFactors factors(ExactKind::mantissa, length, dtype, dtype, Random(3));
      for (int64_t row = 0; row < kExactRows; ++row) {
        const double want = exact_total(exact_products(factors, length, row));
        EXPECT_NE(exact_total(exact_products(factors, length, row, cut, dtype)), want);
        EXPECT_NE(exact_total(exact_products(factors, length, row, dtype, cut)), want);
      }
    }
  }
}

TEST(ExactFactors, OnlySmallSuitsIntegersAndShortSums) {
  EXPECT_TRUE(ExactFactors::terms(ExactKind::small, 0, DType::f32, Random(0)).suits());
  EXPECT_FALSE(ExactFactors::terms(ExactKind::cancel, 2, DType::f32, Random(0)).suits());
  EXPECT_FALSE(ExactFactors::terms(ExactKind::mantissa, 100, DType::i32, Random(0)).suits());
  const ExactFactors factors = ExactFactors::terms(ExactKind::small, 100, DType::u8, Random(0));
  for (int64_t k = 0; k < 100; ++k) EXPECT_GE(factors.left(0, k), 1);
}

}  // namespace
}  // namespace opgate
