#include "harness/verify/judge.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <mutex>
#include <optional>

#include "support/os/parallel.hpp"
#include "support/os/simd.hpp"

namespace opgate {
namespace {

/// The `budget_used` of an element that has an error where none is allowed. It is finite so that JSON can
/// hold it.
constexpr double kNoBudget = 1e30;
constexpr size_t kMismatchesShown = 5;

/// An element's error, divided by the error that its interval allows in that direction.
double share_of_interval(const Interval& interval, double got) {
  const double error = got - interval.want;
  return std::abs(error / ((error > 0 ? interval.upper : interval.lower) - interval.want));
}

/// `share_of_interval`, with a finite result in every case.
double budget_used(const Interval& interval, double got) {
  const double used = share_of_interval(interval, got);
  if (used < kNoBudget) return used;
  return interval.admits(got) ? 0 : kNoBudget;
}

double integer_error(const Expected& expected, const Tensor& got, int64_t index) {
  return std::abs(static_cast<double>(got.integer(index)) - static_cast<double>(expected.integer(index)));
}

/// The largest `budget_used` of these values, if each is constrained and is inside its first interval.
std::optional<double> budget_if_all_inside(const Expected& expected, int64_t first,
                                           std::span<const double> values) {
  return vectorised([&expected, first, values]() -> std::optional<double> {
    int64_t others = 0;
    // Positive floats are ordered as their bits, and only a maximum of integers is vectorised.
    int64_t worst = 0;
    for (int64_t k = 0; k < std::ssize(values); ++k) {
      const Interval interval = expected.interval(first + k);
      const double value = values[k];
      const double used = share_of_interval(interval, value);
      const int64_t unconstrained = expected.is_unconstrained(first + k) ? 1 : 0;
      others += value >= interval.lower && value <= interval.upper ? unconstrained : 1;
      others += std::isnan(interval.want) ? 1 : 0;
      worst = std::max(worst, std::bit_cast<int64_t>(used < kNoBudget ? used : 0));
    }
    return others == 0 ? std::optional(std::bit_cast<double>(worst)) : std::nullopt;
  });
}

Judgement judge_floats(const Expected& expected, const Tensor& got, int64_t begin, int64_t end) {
  Judgement judgement;
  std::array<double, 512> block{};
  for (int64_t first = begin; first < end; first += std::ssize(block)) {
    const std::span<double> values(block.data(), std::min(end - first, std::ssize(block)));
    got.get_reals(first, values);
    if (const std::optional<double> used = budget_if_all_inside(expected, first, values)) {
      judgement.budget_used = std::max(judgement.budget_used, *used);
      continue;
    }
    for (int64_t index = first; index < first + std::ssize(values); ++index) {
      if (expected.is_unconstrained(index)) {
        ++judgement.unconstrained;
        continue;
      }
      const double value = values[static_cast<size_t>(index - first)];
      const Interval interval = expected.interval(index);
      if (!interval.admits(value)) {
        if (expected.admits(index, value)) continue;
        judgement.wrong.push_back(index);
      }
      judgement.budget_used = std::max(judgement.budget_used, budget_used(interval, value));
    }
  }
  return judgement;
}

/// Judges elements that are either right or wrong, such as integers.
template <class Passes>
Judgement judge_each(const Expected& expected, const Passes& passes) {
  Judgement judgement;
  for (int64_t index = 0; index < expected.numel(); ++index) {
    if (expected.is_unconstrained(index)) {
      ++judgement.unconstrained;
    } else if (!passes(index)) {
      judgement.wrong.push_back(index);
      judgement.budget_used = kNoBudget;
    }
  }
  return judgement;
}

std::string interval_text(DType dtype, const Interval& interval) {
  if (std::isnan(interval.want) || interval.lower == interval.upper) return float_text(dtype, interval.lower);
  return fmt::format("[{}, {}]", float_text(dtype, interval.lower), float_text(dtype, interval.upper));
}

std::string allowed_text(const Expected& expected, int64_t index) {
  const DType dtype = expected.dtype();
  std::string text = is_float(dtype) ? interval_text(dtype, expected.interval(index))
                                     : integer_text(dtype, expected.integer(index));
  if (expected.predicate()) return text + " or another valid answer";
  for (const Interval& other : expected.other_intervals(index)) text += " or " + interval_text(dtype, other);
  for (const int64_t other : expected.other_integers(index)) text += " or " + integer_text(dtype, other);
  return text;
}

}  // namespace

Judgement judge(const Expected& expected, std::span<const Tensor> got, size_t output) {
  const Tensor& tensor = got[output];
  if (const Expected::Predicate& predicate = expected.predicate()) {
    return judge_each(expected, [&](int64_t index) { return predicate(got, index); });
  }
  if (!is_float(expected.dtype())) {
    return judge_each(expected,
                      [&](int64_t index) { return expected.admits_integer(index, tensor.integer(index)); });
  }
  Judgement whole;
  std::mutex mutex;
  parallel_for(expected.numel(), 1, [&](int64_t begin, int64_t end) {
    const Judgement part = judge_floats(expected, tensor, begin, end);
    const std::scoped_lock lock(mutex);
    whole.unconstrained += part.unconstrained;
    whole.budget_used = std::max(whole.budget_used, part.budget_used);
    whole.wrong.insert(whole.wrong.end(), part.wrong.begin(), part.wrong.end());
  });
  std::ranges::sort(whole.wrong);
  return whole;
}

bool all_pass(std::span<const Expected> expected, std::span<const Tensor> got) {
  for (size_t output = 0; output < expected.size(); ++output) {
    if (!judge(expected[output], got, output).wrong.empty()) return false;
  }
  return true;
}

std::vector<Mismatch> worst_mismatches(const std::string& tensor, const Expected& expected, const Tensor& got,
                                       const Judgement& judgement) {
  const DType dtype = expected.dtype();
  const auto rank = [&](int64_t index) {
    return std::pair(is_float(dtype) ? -budget_used(expected.interval(index), got.real(index))
                                     : -integer_error(expected, got, index),
                     index);
  };
  std::vector<int64_t> worst(std::min(judgement.wrong.size(), kMismatchesShown));
  std::ranges::partial_sort_copy(judgement.wrong, worst, {}, rank, rank);
  std::vector<Mismatch> mismatches;
  mismatches.reserve(worst.size());
  for (const int64_t index : worst) {
    // A predicate may reject a whole row. Its elements that have the usual value show nothing.
    if (expected.predicate() && rank(index).first == 0 && !mismatches.empty()) break;
    mismatches.push_back({.tensor = tensor,
                          .index = unravel(index, got.shape()),
                          .got = got.text(index),
                          .wanted = is_float(dtype) ? float_text(dtype, expected.interval(index).want)
                                                    : integer_text(dtype, expected.integer(index)),
                          .allowed = allowed_text(expected, index)});
  }
  return mismatches;
}

std::vector<int64_t> differing_elements(const Tensor& a, const Tensor& b) {
  std::vector<int64_t> differing;
  if (a == b) return differing;
  for (int64_t index = 0; index < a.numel(); ++index) {
    const bool both_nan = std::isnan(a.real(index)) && std::isnan(b.real(index));
    if (a.bits(index) != b.bits(index) && !both_nan) differing.push_back(index);
  }
  return differing;
}

}  // namespace opgate
