#include <algorithm>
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
    e.out[0].set(place, Ball<R>{value, radius + flushed});
    if (radius > 0) e.out[1].set_unconstrained(place);
    if (radius > 0 && !sorting.ordered) e.out[0].set_unconstrained(place);
  }
}

template <class R>
void expect_sorted(Evaluation<R>& e) {
  Sorting sorting = sorting_of(e.call);
  sorting.stable = sorting.stable && !e.math.precision().any_tie;
  const bool uncertain = any_uncertain(e);
  const auto sorted =
      std::make_shared<const SortedRows>(e.call, sorting, e.in[0].tensor(), uncertain ? flush_limit(e) : 0);
  for (int64_t place = 0; place < e.out[0].numel(); ++place) {
    expect_element(e, place, sorted->source(place, sorted->column(place)));
    e.out[1].set_integer(place, sorted->column(place));
  }
  if (uncertain) {
    rows_along_dim(e.call).for_each(
        [&](int64_t row, Indices indices) { widen_row(e, *sorted, row, indices); });
  }
  if (uncertain || !sorting.stable) {
    e.out[1].judge_by([sorted](std::span<const Tensor> outputs, int64_t place) {
      return sorted->index_passes(outputs[1], place);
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
