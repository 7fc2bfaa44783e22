#include "ops/numerics/expected.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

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
      intervals_(is_float(dtype) ? unconstrained_.size() : 0),
      integers_(is_float(dtype) ? 0 : unconstrained_.size()) {}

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
    return allowed.admits(got) ||
           (got == 0 && allowed.lower < flushed_below_ && allowed.upper > -flushed_below_);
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

template void Expected::allow(int64_t, Ball<double>);
template void Expected::allow(int64_t, Ball<WideFloat>);

}  // namespace opgate
