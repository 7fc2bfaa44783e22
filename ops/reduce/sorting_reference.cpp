#include <algorithm>
#include <atomic>
#include <memory>

#include "ops/reduce/order.hpp"
#include "ops/reduce/sorting.hpp"
#include "ops/rows/reduction.hpp"

namespace opgate::reduce {
namespace {

/// Sorts a tensor's rows, and judges answers that order ties differently. A `place` is a row-major index into
/// the results.
class SortedRows {
 public:
  SortedRows(const Call& call, const Sorting& sorting, Tensor x, double flush_limit);

  /// The input index of `column`, in the row that `place` belongs to.
  int64_t source(int64_t place, int64_t column) const {
    return (place / (inner_ * sorting_.keep) * length_ + column) * inner_ + place % inner_;
  }
  int64_t place_of(int64_t row, int64_t position) const {
    return (row / inner_ * sorting_.keep + position) * inner_ + row % inner_;
  }
  /// The column that a stable sort puts at a place.
  int64_t column(int64_t place) const { return columns_[static_cast<size_t>(place)]; }

  /// Whether a kept element is equal to another element of its row.
  bool has_ties() const { return has_ties_; }

  bool index_passes(const Tensor& indices, int64_t place) const;
  /// Whether an output value equals the input element that its index points to. An element below `lost_below`
  /// may be stored as zero.
  bool value_passes(const Tensor& values, const Tensor& indices, int64_t place, double lost_below) const;

 private:
  /// A key that ascends in the requested order. Elements that a kernel cannot tell apart have the same key.
  uint64_t rank(int64_t index, double zero_below) const {
    return sorting_.descending ? ~order_key(x_, index, zero_below) : order_key(x_, index, zero_below);
  }
  uint64_t rank_at(int64_t place, int64_t column) const { return rank(source(place, column), flush_limit_); }
  bool in_row(int64_t column) const { return column >= 0 && column < length_; }
  /// Whether the row that starts at `first` holds the right elements, and no column twice.
  bool row_is_complete(const Tensor& indices, int64_t first) const;

  Tensor x_;
  Sorting sorting_;
  double flush_limit_;
  int64_t length_;
  int64_t inner_ = 1;  ///< The step from one element of a row to the next.
  std::vector<int64_t> columns_;
  std::atomic<bool> has_ties_ = false;
};

SortedRows::SortedRows(const Call& call, const Sorting& sorting, Tensor x, double flush_limit)
    : x_(std::move(x)),
      sorting_(sorting),
      flush_limit_(flush_limit),
      length_(rows_along_dim(call).length()),
      columns_(static_cast<size_t>(call.out().numel())) {
  for (int64_t dim = call.attrs.integer("dim") + 1; dim < call.in(0).rank(); ++dim)
    inner_ *= call.in(0).size(dim);
  rows_along_dim(call).for_each([&](int64_t row, Indices indices) {
    std::vector<std::pair<uint64_t, int64_t>> ranked(indices.size());
    for (int64_t k = 0; k < length_; ++k) ranked[k] = {rank(indices[k], 0), k};
    const auto kept = ranked.begin() + sorting_.keep;
    std::nth_element(ranked.begin(), kept, ranked.end());
    std::sort(ranked.begin(), kept);
    for (int64_t k = 0; k < sorting_.keep; ++k) columns_[place_of(row, k)] = ranked[k].second;
    // The element after the kept ones is the least of the others.
    const auto end = kept == ranked.end() ? kept : kept + 1;
    if (std::ranges::adjacent_find(ranked.begin(), end, {}, &std::pair<uint64_t, int64_t>::first) != end)
      has_ties_ = true;
  });
}

bool SortedRows::row_is_complete(const Tensor& indices, int64_t first) const {
  std::vector<std::pair<uint64_t, int64_t>> ranked;
  for (int64_t k = 0; k < sorting_.keep; ++k) {
    const int64_t got = indices.integer(first + k * inner_);
    if (!in_row(got)) return true;  // The failure is reported at that element instead.
    ranked.emplace_back(rank_at(first, got), got);
  }
  std::ranges::sort(ranked);
  for (int64_t k = 0; k < sorting_.keep && !sorting_.ordered; ++k) {
    if (ranked[k].first != rank_at(first, column(first + k * inner_))) return false;
  }
  return std::ranges::adjacent_find(ranked) == ranked.end();
}

bool SortedRows::index_passes(const Tensor& indices, int64_t place) const {
  const int64_t got = indices.integer(place);
  if (!in_row(got)) return false;
  if (place / inner_ % sorting_.keep == 0 && !row_is_complete(indices, place)) return false;
  if (!sorting_.ordered || got == column(place)) return true;
  if (rank_at(place, got) != rank_at(place, column(place))) return false;
  // A stable sort may differ only in the order of zeros and subnormals, because subnormals may be flushed.
  return !sorting_.stable || std::abs(x_.real(source(place, got))) < flush_limit_;
}

bool SortedRows::value_passes(const Tensor& values, const Tensor& indices, int64_t place,
                              double lost_below) const {
  if (!in_row(indices.integer(place))) return false;
  const int64_t index = source(place, indices.integer(place));
  if (!is_float(x_.dtype())) return values.integer(place) == x_.integer(index);
  const double want = x_.real(index);
  const Interval interval{want, round_to(values.dtype(), want, Rounding::down),
                          round_to(values.dtype(), want, Rounding::up)};
  return interval.admits(values.real(place)) ||
         (values.real(place) == 0 && std::abs(want) < std::max(flush_limit_, lost_below));
}

/// A sorted value changes by at most the row's largest error bound, but any index may then be right.
template <class R>
void widen_row(Evaluation<R>& e, const SortedRows& sorted, int64_t row, Indices indices) {
  const Sorting sorting = sorting_of(e.call);
  const double limit = flush_limit(e);
  R radius = 0;
  R subnormal = 0;
  for (const int64_t index : indices) {
    const Ball<R> x = e.in[0][index];
    radius = std::max(radius, x.radius);
    if (may_flush(x, limit)) subnormal = std::max(subnormal, std::abs(x.value));
  }
  for (int64_t position = 0; position < sorting.keep; ++position) {
    const int64_t place = sorted.place_of(row, position);
    const R value = e.in[0][indices[sorted.column(place)]].value;
    const R flushed = std::abs(value) <= subnormal ? std::abs(value) + subnormal : 0;
    const bool floats = is_float(e.out[0].dtype());
    if (floats) e.out[0].set(place, Ball<R>{value, radius + flushed});
    if (radius > 0) e.out.back().set_unconstrained(place);
    if (radius > 0 && !(sorting.ordered && floats)) e.out[0].set_unconstrained(place);
  }
}

/// For an input that an earlier node computed. The element at position p lies between the p-th of the row's
/// lower ends and the p-th of its upper ends, so it may come from any column whose bound reaches that range.
template <class R>
void allow_near_ties(Evaluation<R>& e, const SortedRows& sorted, int64_t row, Indices indices) {
  constexpr int kMostColumns = 64;
  const Sorting sorting = sorting_of(e.call);
  const double limit = flush_limit(e);
  const auto is_open = [&](int64_t index) { return e.in[0][index].is_unconstrained(); };
  // A kernel that promises nothing for NaN need not even give a valid index for a row that may hold one.
  if (!e.precision.nonfinite && std::ranges::any_of(indices, is_open)) {
    for (int64_t position = 0; position < sorting.keep; ++position) {
      for (Expected& out : e.out) out.set_unconstrained(sorted.place_of(row, position));
    }
    return;
  }
  std::vector<Ball<R>> keys;
  std::vector<R> lowers;
  std::vector<R> uppers;
  for (const int64_t index : indices) {
    Ball<R> x = e.in[0][index];
    if (may_flush(x, limit)) x.radius += std::abs(x.value);
    if (x.is_unconstrained() || std::isnan(x.value)) x = Ball<R>::unconstrained();
    keys.push_back(sorting.descending ? -x : x);
    lowers.push_back(keys.back().lower());
    uppers.push_back(keys.back().upper());
  }
  std::ranges::sort(lowers);
  std::ranges::sort(uppers);
  Expected& columns = e.out.back();
  for (int64_t position = 0; position < sorting.keep; ++position) {
    const int64_t place = sorted.place_of(row, position);
    int found = 0;
    for (int64_t column = 0; column < std::ssize(keys) && found <= kMostColumns; ++column) {
      if (keys[column].upper() < lowers[position] || keys[column].lower() > uppers[position]) continue;
      columns.allow_integer(place, column);
      ++found;
    }
    if (found > kMostColumns) columns.set_unconstrained(place);
    if (e.out.size() == 1 || lowers[position] == uppers[position]) continue;
    const R sign = sorting.descending ? -1 : 1;
    const R value = e.in[0][indices[sorted.column(place)]].value;
    const Ball<R> range = Arithmetic<R>::hull(value, sign * lowers[position], sign * uppers[position]);
    if (is_float(e.out[0].dtype())) {
      e.out[0].set(place, range);
    } else {
      e.out[0].set_unconstrained(place);
    }
  }
}

/// The indices are the last output. `argsort` has no other.
template <class R>
void expect_sorted(Evaluation<R>& e) {
  constexpr int64_t kMostComparisons = int64_t{1} << 28;
  Sorting sorting = sorting_of(e.call);
  sorting.stable = sorting.stable && !e.math.precision().any_tie;
  const bool uncertain = any_uncertain(e);
  const auto sorted =
      std::make_shared<const SortedRows>(e.call, sorting, e.in[0].tensor(), uncertain ? flush_limit(e) : 0);
  for (int64_t place = 0; place < e.out[0].numel(); ++place) {
    if (e.out.size() > 1) expect_element(e, place, sorted->source(place, sorted->column(place)));
    e.out.back().set_integer(place, sorted->column(place));
  }
  const Rows rows = rows_along_dim(e.call);
  // Later nodes can use a list of the possible indices, but not a predicate.
  if (e.arguments[0].carried != nullptr && sorting.ordered &&
      e.out[0].numel() * rows.length() <= kMostComparisons &&
      (uncertain || (!sorting.stable && sorted->has_ties()))) {
    rows.for_each_serially([&](int64_t row, Indices indices) { allow_near_ties(e, *sorted, row, indices); });
    return;
  }
  if (uncertain) rows.for_each([&](int64_t row, Indices indices) { widen_row(e, *sorted, row, indices); });
  if (uncertain || (!sorting.stable && (!sorting.ordered || sorted->has_ties()))) {
    e.out.back().judge_by([sorted](std::span<const Tensor> outputs, int64_t place) {
      return sorted->index_passes(outputs.back(), place);
    });
  }
  if (!sorting.ordered) {
    const auto lost_below = static_cast<double>(opgate::flush_limit(e.math, e.out[0].dtype()));
    e.out[0].judge_by([sorted, lost_below](std::span<const Tensor> outputs, int64_t place) {
      return sorted->value_passes(outputs[0], outputs[1], place, lost_below);
    });
  }
}

}  // namespace

Reference sorting_reference() {
  return []<class R>(Evaluation<R>& e) { expect_sorted(e); };
}

}  // namespace opgate::reduce
