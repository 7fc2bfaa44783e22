// Experiments that detect bugs at the end of a dim: a dropped remainder, a partial tile, a lost lane, or a
// row that is cut at some length.
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "harness/verify/diagnose/hypotheses.hpp"
#include "harness/verify/diagnose/slices.hpp"
#include "harness/verify/judge.hpp"
#include "harness/verify/weakness.hpp"

namespace opgate::diagnosis {
namespace {

/// Why a kernel might stop at `start`, if that is a round number.
std::string round_reason(int64_t size, int64_t start) {
  const auto tile = int64_t{1} << std::countr_zero(static_cast<uint64_t>(start));
  const int64_t rest = size - start;
  if (rest < tile) return fmt::format(" ({} is {} past a multiple of {})", size, rest, tile);
  return tile >= 16 || start >= 1024 ? fmt::format(" (all from {} on)", start) : "";
}

/// Whether two results differ by at most this share of their magnitude. Integers must be equal.
bool near(DType dtype, double a, double b, double share) {
  return a == b || (is_float(dtype) && std::isfinite(b) && std::abs(a - b) <= share * std::abs(b));
}

/// Whether a result may have been stopped by an overflow or a clamp. It then stays the same whatever the
/// kernel reads.
bool may_be_saturated(double value) {
  constexpr double kLargestHalf = 65504;
  return value == 0 || std::abs(value) == kLargestHalf ||
         std::abs(value) == std::numeric_limits<float>::max();
}

/// Finds whether part of an input has no effect on the wrong elements, though it should.
class Probe {
 public:
  Probe(const Failure& failure, Slice whole) : failure_(failure), whole_(std::move(whole)) {}

  /// Whether the kernel ignores this position. It also records the witnesses: wrong elements that should
  /// change with the position, but do not.
  bool ignores(int64_t place) {
    for (const double sign : {1.0, -1.0}) {
      const Variation variation = disturbed(failure_, part(place, place + 1), sign);
      std::vector<int64_t> stayed = staying(variation, failure_.wrong);
      if (!failure_.ordinary && is_float(failure_.got().dtype()))
        std::erase_if(stayed, [&](int64_t index) { return may_be_saturated(failure_.got().real(index)); });
      // If every wrong element changes, the kernel does read this position.
      if (stayed.empty()) return false;
      if (const std::optional<std::vector<Expected>> expected = failure_.expect(variation)) {
        const Expected& right = (*expected)[failure_.output];
        std::erase_if(stayed, [&](int64_t index) {
          return near(right.dtype(), true_value(right, index), true_value(failure_.wanted(), index), 0x1p-13);
        });
        stayed = staying(disturbed(failure_, part(place, place + 1), -sign), stayed);
        if (stayed.empty()) continue;
        witnesses_ = std::move(stayed);
        return true;
      }
    }
    return false;
  }

  /// Call after `ignores`. Whether most witnesses also stay the same when this part changes.
  bool also_ignores(int64_t start, int64_t end) const {
    const std::vector<int64_t> stayed = staying(disturbed(failure_, part(start, end), 1), witnesses_);
    return 2 * staying(disturbed(failure_, part(start, end), -1), stayed).size() > witnesses_.size();
  }

  Slice part(int64_t start, int64_t end) const { return {whole_.input, whole_.axis, start, end}; }

 private:
  std::vector<int64_t> staying(const Variation& variation, std::vector<int64_t> indices) const {
    const std::optional<std::vector<Tensor>> outputs =
        indices.empty() ? std::nullopt : failure_.run(variation);
    if (!outputs) return {};
    const Tensor& got = (*outputs)[failure_.output];
    std::erase_if(indices, [&](int64_t index) {
      return !near(got.dtype(), got.real(index), failure_.got().real(index), 0x1p-17) ||
             !std::isfinite(got.real(index));
    });
    return indices;
  }

  const Failure& failure_;
  Slice whole_;
  std::vector<int64_t> witnesses_;
};

/// The largest relative error of the kernel when this part of an input is made large; nothing if that can't
/// run.
std::optional<double> error_when_dominant(const Failure& failure, const Slice& slice) {
  const Variation variation = disturbed(failure, slice, 1);
  const std::optional<std::vector<Expected>> expected = failure.expect(variation);
  const std::optional<std::vector<Tensor>> outputs = expected ? failure.run(variation) : std::nullopt;
  if (!outputs) return std::nullopt;
  const Expected& right = (*expected)[failure.output];
  const double typical = typical_magnitude(right);
  double largest = 0;
  for (const int64_t index : judge(right, *outputs, failure.output).wrong) {
    const double want = true_value(right, index);
    largest = std::max(
        largest, std::abs((*outputs)[failure.output].real(index) - want) / std::max(std::abs(want), typical));
  }
  return largest;
}

/// Halves an axis again and again, and keeps the half whose large values give the larger error. Rounding
/// errors do not depend on the position, but a dropped element does.
std::optional<int64_t> position_of_largest_error(const Failure& failure, Slice slice) {
  while (slice.end - slice.start > 1) {
    Slice upper = slice;
    upper.start = slice.end = (slice.start + slice.end) / 2;
    const std::optional<double> lower_error = error_when_dominant(failure, slice);
    const std::optional<double> upper_error = error_when_dominant(failure, upper);
    if (!lower_error || !upper_error || std::max(*lower_error, *upper_error) == 0) return std::nullopt;
    if (*upper_error > *lower_error) slice = upper;
  }
  return slice.start;
}

}  // namespace

std::string tail_of(const Shape& shape, std::span<const int64_t> wrong) {
  for (const Axis& axis : axes_of(shape)) {
    int64_t start = axis.size;
    for (const int64_t index : wrong) start = std::min(start, axis.coordinate(index));
    const int64_t rest = axis.size - start;
    const bool fills_it = 4 * std::ssize(wrong) >= 3 * (numel(shape) / axis.size * rest);
    const std::string reason = start > 0 && fills_it ? round_reason(axis.size, start) : "";
    if (!reason.empty()) return fmt::format("only the last {} {}{}", rest, axis.noun, reason);
  }
  return {};
}

Conclusion wrong_in_a_tail(const Failure& failure) {
  // A few wrong elements may lie at an end by chance, or because the case puts its special values there.
  const bool is_evidence = failure.wrong.size() >= 4 && (failure.ordinary || !failure.can_vary()) &&
                           failure.all_wrong([](double got, double) { return std::isfinite(got); });
  const std::string tail = is_evidence ? tail_of(failure.got().shape(), failure.wrong) : "";
  return tail.empty() ? std::nullopt : conclude(Kind::tail, "{}", tail);
}

Conclusion ignores_a_tail(const Failure& failure) {
  for (const Slice& whole : input_axes(failure)) {
    const int64_t size = whole.end;
    Probe probe(failure, whole);
    if (!probe.ignores(size - 1) || probe.also_ignores(0, size)) continue;
    int64_t last_read = 0;
    int64_t start = size - 1;
    while (start - last_read > 1) {
      const int64_t middle = (last_read + start) / 2;
      (probe.also_ignores(middle, size) ? start : last_read) = middle;
    }
    const std::string reason = round_reason(size, start);
    const std::string tail =
        fmt::format("the last {} {} of {}", size - start, whole.axis.noun, failure.input_name(whole.input));
    if (failure.budget.ran_out()) return {};
    if (failure.explained_by(disturbed(failure, probe.part(start, size), 0)))
      return conclude(Kind::tail, "equal to the result without {}{}", tail, reason);
    // With overlapping windows, or in a maximum, a few elements often have no effect for other reasons.
    if (start >= 4) return conclude(Kind::tail, "{} have no effect on the result{}", tail, reason);
  }
  return {};
}

Conclusion loses_a_lane(const Failure& failure) {
  for (const Slice& whole : input_axes(failure)) {
    if (whole.axis.noun == "elements" && failure.call().in(whole.input).rank() > 1) continue;
    Probe probe(failure, whole);
    for (int64_t lanes = 8; lanes <= std::min<int64_t>(whole.end, 1024); lanes *= 2) {
      if (!probe.ignores(lanes - 1) || probe.also_ignores(0, 1) ||
          probe.also_ignores(lanes / 2, lanes / 2 + 1))
        continue;
      if (2 * lanes <= whole.end && !probe.also_ignores(2 * lanes - 1, 2 * lanes)) continue;
      if (failure.budget.ran_out()) return {};
      return conclude(Kind::tail,
                      "the last of every {} {} of {} has no effect on the result, as if a lane were lost",
                      lanes, whole.axis.noun, failure.input_name(whole.input));
    }
  }
  return {};
}

Conclusion ignores_an_element(const Failure& failure) {
  const std::vector<Slice> axes = input_axes(failure);
  // Only the innermost axis of the first input is searched, since each search takes many runs.
  if (!failure.ordinary || axes.empty() || axes.front().end < 8 || !is_float(failure.got().dtype()))
    return {};
  const Slice& whole = axes.front();
  const std::optional<int64_t> place = position_of_largest_error(failure, whole);
  Probe probe(failure, whole);
  if (!place || !probe.ignores(*place) || probe.also_ignores(0, whole.end) || failure.budget.ran_out())
    return {};
  return conclude(Kind::tail,
                  "of the {} {} of {}, number {} has no effect on the result, as if a partial sum were lost",
                  whole.end, whole.axis.noun, failure.input_name(whole.input), *place);
}

Conclusion needs_whole_tiles(const Failure& failure) {
  constexpr double kMostGrown = 1 << 16;
  for (const int64_t size : input_sizes(failure)) {
    for (const int64_t tile : {64, 256}) {
      const int64_t whole = round_up(size, tile);
      const double growth = static_cast<double>(whole) / static_cast<double>(size);
      const bool too_large = std::ranges::any_of(failure.call().inputs, [&](const auto& input) {
        return input && static_cast<double>(input->numel()) *
                                std::pow(growth, std::ranges::count(input->shape, size)) >
                            kMostGrown;
      });
      if (whole == size || too_large) continue;
      // A longer sum has a wider bound, which may hide the same error. Exact inputs can't hide it.
      const Variation larger = resized(failure, size, whole);
      if (!failure.fixed_by(larger) || !failure.fixed_by(with_exact_values(larger))) continue;
      return conclude(Kind::tail,
                      "it is right when the size {} is made {}, so look at how it treats a partial tile",
                      size, whole);
    }
  }
  return {};
}

Conclusion mishandles_a_partial_tile(const Failure& failure) {
  // Special values move to other positions when a size changes, and that alone might make the result right.
  return failure.ordinary ? needs_whole_tiles(failure) : std::nullopt;
}

}  // namespace opgate::diagnosis
