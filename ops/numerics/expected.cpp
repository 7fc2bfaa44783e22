#include "ops/numerics/expected.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <type_traits>
#include <utility>

#include "support/os/simd.hpp"

namespace opgate {
namespace {

template <class T>
std::vector<T> values_at(const std::multimap<int64_t, T>& others, int64_t index) {
  std::vector<T> values;
  for (auto [at, end] = others.equal_range(index); at != end; ++at) values.push_back(at->second);
  return values;
}

}  // namespace

Expected::Expected(DType dtype, Shape shape)
    : dtype_(dtype),
      shape_(std::move(shape)),
      unconstrained_(static_cast<size_t>(opgate::numel(shape_))),
      wants_(is_float(dtype) ? unconstrained_.size() : 0),
      lowers_(wants_.size()),
      uppers_(wants_.size()),
      integers_(is_float(dtype) ? 0 : unconstrained_.size()) {}

template <class R>
void Expected::set_run(int64_t first, std::span<const Ball<R>> numbers, int64_t step) {
  if constexpr (std::is_same_v<R, double>) {
    if (step == 1 && set_normal_run(first, numbers)) return;
  }
  for (int64_t k = 0; k < std::ssize(numbers); ++k) set(first + k * step, numbers[k]);
}

bool Expected::set_normal_run(int64_t first, std::span<const Ball<double>> numbers) {
  std::fill_n(unconstrained_.begin() + first, numbers.size(), 0);
  return vectorised([numbers, format = float_format(dtype_), wants = wants_.data() + first,
                     lowers = lowers_.data() + first, uppers = uppers_.data() + first] {
    const uint64_t dropped = dropped_bits(format);
    int64_t others = 0;
    for (size_t k = 0; k < numbers.size(); ++k) {
      const Ball<double> number = numbers[k];
      others += is_normal_or_zero(format, number.lower()) ? 0 : 1;
      others += is_normal_or_zero(format, number.upper()) ? 0 : 1;
      wants[k] = number.value;
      lowers[k] = round_normal(number.lower(), dropped, Rounding::down);
      uppers[k] = round_normal(number.upper(), dropped, Rounding::up);
    }
    return others == 0;
  });
}

int64_t Expected::count_unconstrained() const {
  return vectorised([this] { return std::ranges::count(unconstrained_, uint8_t{1}); });
}

void Expected::set_integer(int64_t index, int64_t value) {
  integers_[static_cast<size_t>(index)] = wrap_integer(dtype_, value);
}

template <class R>
void Expected::allow(int64_t index, Ball<R> number) {
  if (number.is_unconstrained()) {
    set_unconstrained(index);
  } else {
    other_intervals_.emplace(index, rounded_outward(number));
  }
}

void Expected::allow_integer(int64_t index, int64_t value) {
  value = wrap_integer(dtype_, value);
  allow_integers(index, {value, value});
}

void Expected::allow_integers(int64_t index, IntegerRange range) {
  if (range.lowest != integer(index) || range.highest != integer(index))
    other_integers_.emplace(index, range);
}

std::vector<Interval> Expected::other_intervals(int64_t index) const {
  return values_at(other_intervals_, index);
}

std::vector<int64_t> Expected::other_integers(int64_t index) const {
  std::vector<int64_t> ends;
  for (const IntegerRange& range : values_at(other_integers_, index)) {
    if (range.lowest != integer(index)) ends.push_back(range.lowest);
    if (range.highest != integer(index) && range.highest != range.lowest) ends.push_back(range.highest);
  }
  return ends;
}

IntegerRange Expected::integer_range(int64_t index) const {
  if (is_unconstrained(index))
    return {lowest_integer(dtype_),
            static_cast<int64_t>(std::min<uint64_t>(highest_integer(dtype_), INT64_MAX))};
  IntegerRange all{integer(index), integer(index)};
  for (const IntegerRange& range : values_at(other_integers_, index))
    all = {std::min(all.lowest, range.lowest), std::max(all.highest, range.highest)};
  return all;
}

bool Expected::admits(int64_t index, double got) const {
  const auto holds = [&](const Interval& allowed) {
    const bool may_flush =
        !std::isnan(allowed.want) && allowed.lower < flushed_below_ && allowed.upper > -flushed_below_;
    return allowed.admits(got) || (got == 0 && may_flush);
  };
  return holds(interval(index)) || is_unconstrained(index) ||
         std::ranges::any_of(other_intervals(index), holds);
}

bool Expected::admits_integer(int64_t index, int64_t got) const {
  return got == integer(index) || is_unconstrained(index) ||
         std::ranges::any_of(values_at(other_integers_, index), [&](const IntegerRange& range) {
           return got >= range.lowest && got <= range.highest;
         });
}

Tensor Expected::rounded() const {
  Tensor tensor(dtype_, shape_);
  for (int64_t index = 0; index < numel(); ++index) {
    if (is_float(dtype_)) {
      tensor.set_real(index, interval(index).want);
    } else {
      tensor.set_integer(index, integer(index));
    }
  }
  tensor.set_blocks(blocks_);
  return tensor;
}

template void Expected::set_run(int64_t, std::span<const Ball<double>>, int64_t);
template void Expected::set_run(int64_t, std::span<const Ball<WideFloat>>, int64_t);
template void Expected::allow(int64_t, Ball<double>);
template void Expected::allow(int64_t, Ball<WideFloat>);

}  // namespace opgate
