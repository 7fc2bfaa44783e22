#include "ops/attention/reference.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "ops/attention/logits.hpp"
#include "ops/attention/stages.hpp"
#include "ops/rows/softmax_row.hpp"
#include "support/os/parallel.hpp"

namespace opgate::attention {
namespace {

using matmul::Rows;
using matmul::Slab;

/// How often a score may be rounded in addition to the roundings of its sum. A kernel may compute the scale,
/// split it between the two factors, and multiply it by log2(e).
constexpr int64_t kScaleSteps = 6;
/// The reference holds about this many scores in memory at once.
constexpr int64_t kBlockScores = int64_t{1} << 19;

/// The slots of the keys or of the values that can't affect the output, because no query that reads their
/// matrix sees them, and the kernel promises to ignore such slots.
class IgnoredSlots {
 public:
  template <class R>
  IgnoredSlots(const Evaluation<R>& e, const Geometry& g, const Heads& operand) {
    if (!e.precision.ignores_masked) return;
    for (int64_t head = 0; head < numel(g.batch); ++head) {
      const Logits<R> logits(e, e.math, g, head);
      std::vector<bool>& ignored =
          slots_.try_emplace(operand.slab(head, 0, 0).first, g.keys, true).first->second;
      for (int64_t j = 0; j < g.keys; ++j) {
        for (int64_t row = g.queries; row-- > 0 && ignored[j];) ignored[j] = logits.hides(row, j);
      }
    }
  }

  /// A flag for each of the matrix's `count` slots.
  std::vector<bool> of(const Slab& matrix, int64_t count) const {
    return slots_.empty() ? std::vector<bool>(count) : slots_.at(matrix.first);
  }

 private:
  std::map<int64_t, std::vector<bool>> slots_;  ///< By the index at which a matrix starts.
};

/// What the heads of a call share.
template <class R>
struct Context {
  Evaluation<R>& e;
  const Geometry& g;
  Stages<R> stages{e, g};
  IgnoredSlots ignored_keys{e, g, g.k};
  IgnoredSlots ignored_values{e, g, g.v};
};

/// The reference for one head.
template <class R>
class Head {
 public:
  Head(const Context<R>& context, int64_t head)
      : e_(context.e),
        g_(context.g),
        stages_(context.stages),
        head_(head),
        logits_(e_, stages_.scores, g_, head),
        keys_(stages_.keys(g_.k.slab(head, g_.keys, g_.depth))),
        values_(stages_.values(g_.v.matrices.transposed().slab(g_.v.batch, head, g_.width, g_.keys))),
        ignored_keys_(context.ignored_keys.of(keys_.slab, g_.keys)),
        ignored_values_(context.ignored_values.of(values_.slab, g_.keys)) {
    for (int64_t column = 0; column < g_.width; ++column) columns_.push_back(survey(column));
  }

  void evaluate(int64_t first, int64_t last) {
    const int64_t keys = g_.keys;
    const Rows<R> queries =
        stages_.queries(g_.q.slab(head_, g_.queries, g_.depth).block(first, 0, last - first, g_.depth));
    const matmul::Dots<R> dots(queries, keys_);
    weights_.assign((last - first) * keys, 0);
    errors_.assign(weights_.size(), 0);
    std::vector<Row> rows;
    rows.reserve(last - first);
    for (int64_t i = 0; i < last - first; ++i) rows.push_back(weigh_row(queries, dots, i, first + i));

    std::vector<R> totals((last - first) * g_.width);
    std::vector<R> radii(totals.size());
    std::vector<R> masses(stages_.is_narrow(stages_.output) ? totals.size() : 0);
    matmul::add_dots(weights_, values_.values, keys, totals);
    matmul::add_dots(errors_, values_.sizes, keys, radii);
    if (!masses.empty()) matmul::add_dots(weights_, values_.sizes, keys, masses);
    if (!values_.radii.empty()) {
      matmul::add_dots(weights_, values_.radii, keys, radii);
      matmul::add_dots(errors_, values_.radii, keys, radii);
    }
    const R underflow = static_cast<R>(2 * keys) * e_.math.tiny();
    const Slab y = g_.y.slab(head_, g_.queries, g_.width);
    for (int64_t i = 0, at = 0; i < last - first; ++i) {
      for (int64_t column = 0; column < g_.width; ++column, ++at) {
        Ball<R> result{totals[at], radii[at] + underflow};
        if (!masses.empty()) result.radius += narrow_sum_error(result, masses[at], rows[i], columns_[column]);
        if (columns_[column].irregular) result = with_nonfinite_values(i * keys, column);
        if (columns_[column].overflows) result = Ball<R>::unconstrained(result.value);
        e_.out[0].set(y.index(first + i, column), rows[i].whole.value_or(result));
      }
    }
  }

 private:
  /// What the bounds of a row of the output need, besides its weights.
  struct Row {
    std::optional<Ball<R>> whole;  ///< Set if the whole row is NaN or unconstrained.
    int64_t live = 0;              ///< The keys that are not masked out.
    int64_t rescalings = 0;        ///< Counted only for a kernel with a narrow stage.
    R heaviest = 0;                ///< The largest weight, the sink's included.
  };

  /// Facts about one column of the values, without the ignored slots.
  struct Column {
    int64_t terms = 0;       ///< The values that are not zero.
    bool irregular = false;  ///< It has a NaN or an infinity.
    bool overflows = false;  ///< Its sum may overflow before it is normalised.
  };

  Column survey(int64_t column) const {
    Column facts;
    R sum = 0;
    for (int64_t j = 0; j < g_.keys; ++j) {
      if (ignored_values_[j]) continue;
      const R size = values_.sizes[column * g_.keys + j];
      sum += size;
      facts.terms += size != 0 ? 1 : 0;
      facts.irregular |= values_.irregular[column] && !(values_.at(column, j).magnitude() <= e_.math.max());
    }
    facts.overflows = !(2 * sum <= std::min(e_.math.max(), stages_.output.max()));
    return facts;
  }

  /// A kernel may scale the factors first, so no score counts as exact. At most `factors` terms are not zero.
  Ball<R> score(const matmul::Dots<R>& dots, int64_t i, int64_t j, int64_t factors) const {
    const Arithmetic<R>& math = stages_.scores;
    const R scale = g_.scale;
    if (!dots.is_regular(i, j)) return e_.math.mul(dots.irregular(e_.math, i, j), {scale});
    Terms<R> terms = dots.terms(i, j);
    if (!(2 * terms.magnitude * std::abs(scale) <= math.max())) return Ball<R>::unconstrained();
    if (terms.count > 0) terms.count = factors + kScaleSteps;
    terms.quantum = INT_MIN;
    const Ball<R> dot = bound_sum(math, terms);
    if (dot.is_unconstrained()) return dot;
    // In a narrow dtype, the terms may also underflow after they are scaled.
    const R flushed =
        stages_.is_narrow(math) ? static_cast<R>(terms.count) * math.tiny() * std::max<R>(g_.softcap, 1) : 0;
    return {dot.value * scale, dot.radius * std::abs(scale) + flushed};
  }

  /// How many terms of a query's dot products may round. In a narrow dtype it pays to leave out the zeros.
  int64_t count_factors(const Rows<R>& queries, int64_t i) const {
    if (!stages_.is_narrow(stages_.scores)) return g_.depth;
    int64_t count = 0;
    for (int64_t k = 0; k < g_.depth; ++k) count += queries.at(i, k).magnitude() != 0 ? 1 : 0;
    // Stored codes and their offsets are two sums.
    return e_.call.in(key).format().is_block() ? 2 * count : count;
  }

  /// Sets the weights of the block's row `i`, which is query `query_index`.
  Row weigh_row(const Rows<R>& queries, const matmul::Dots<R>& dots, int64_t i, int64_t query_index) {
    const int64_t factors = count_factors(queries, i);
    std::vector<Ball<R>> logits(g_.keys, {Logits<R>::kHidden});
    bool infinite = false;
    Row row;
    for (int64_t j = 0; j < g_.keys; ++j) {
      if (ignored_keys_[j]) continue;
      const Ball<R> own = score(dots, i, j, factors);
      infinite |= own.value == Logits<R>::kHidden;
      logits[j] = logits_.logit(own, query_index, j);
      row.live += Logits<R>::is_hidden(logits[j]) ? 0 : 1;
    }
    const std::optional<Ball<R>> sink = logits_.sink();
    // If every key is masked out, the result is zero. A kernel that tests only the mask for this does not
    // notice a score of -inf.
    if (row.live == 0) {
      if (infinite || (sink && sink->is_unconstrained())) row.whole = Ball<R>::unconstrained();
      return row;
    }
    if (sink) logits.push_back(*sink);
    if (stages_.headroom > 1) row.rescalings = count_rescalings<R>(logits);
    if (stages_.is_narrow(stages_.scores)) allow_narrow_exponentials(logits, row.rescalings);
    set_weights(logits, i * g_.keys, row);
    return row;
  }

  /// A kernel with narrow scores may also subtract the maximum and exponentiate in that dtype. It does so for
  /// each weight and for each rescaling. An exponential's relative error is an error of its argument.
  void allow_narrow_exponentials(std::span<Ball<R>> logits, int64_t rescalings) const {
    const Arithmetic<R>& math = stages_.scores;
    R top = Logits<R>::kHidden;
    for (const Ball<R>& logit : logits) top = std::max(top, logit.value);
    for (Ball<R>& logit : logits) {
      if (!std::isfinite(logit.value)) continue;
      const R gap = top - logit.value + std::log(stages_.headroom);
      logit.radius +=
          math.epsilon() * (gap + math.exp_ulps(gap) + static_cast<R>(rescalings) * math.exp_ulps(0));
      if (logit.magnitude() > math.max() / 2) logit = Ball<R>::unconstrained(logit.value);
    }
  }

  /// Sets one row's weights and their total error bounds.
  void set_weights(std::span<const Ball<R>> logits, int64_t first, Row& row) {
    const norm::SoftmaxRow<R> softmax(e_.math, logits);
    for (int64_t j = 0; j < std::ssize(logits); ++j) {
      const Ball<R> weight = softmax.weight(j);
      if (!std::isfinite(weight.magnitude())) {
        std::fill_n(&weights_[first], std::min(j, g_.keys), 0);
        row.whole = weight;
        return;
      }
      row.heaviest = std::max(row.heaviest, weight.value);
      if (j == g_.keys) break;
      weights_[first + j] = weight.value;
      errors_[first + j] = ignored_values_[j] ? 0 : weight.radius;
    }

    // Each unmasked key adds a term to the sum and may rescale the sum. Its weight is also rounded once.
    const FloatFormat& format = stages_.weights;
    const R relative = std::expm1(static_cast<R>(2 * row.live) * e_.math.epsilon() + format.epsilon +
                                  narrow_total_error(row));
    const R smallest = R{format.min_normal} * format.epsilon * stages_.headroom;
    const R flushed_below = 2 * row.heaviest * format.min_normal * stages_.headroom;
    for (int64_t at = first; at < first + g_.keys; ++at) {
      const R most = weights_[at] + errors_[at];
      const bool may_flush = weights_[at] - errors_[at] < flushed_below;
      errors_[at] += may_flush ? std::max(weights_[at], std::min(most, smallest)) : std::min(most, smallest);
      errors_[at] += relative * most;
    }
  }

  /// The relative error of a sum of weights that is kept in a narrow dtype, and of dividing by it.
  R narrow_total_error(const Row& row) const {
    if (!stages_.is_narrow(stages_.total)) return 0;
    return static_cast<R>(row.live + 2 * row.rescalings + 4) * stages_.total.epsilon();
  }

  /// The error of a weighted sum that is kept in a narrow dtype. `mass` is the sum of its terms' magnitudes.
  R narrow_sum_error(Ball<R> sum, R mass, const Row& row, const Column& column) const {
    if (mass == 0) return 0;
    const Arithmetic<R>& math = stages_.output;
    // Adding zero is exact. A rescaling rounds its factor and its product.
    const auto terms = static_cast<R>(std::min(column.terms, row.live));
    const R roundings = terms + 2 * static_cast<R>(row.rescalings);
    // No partial sum is larger than the sum of all the terms of one sign.
    const R largest = (mass + std::abs(sum.value)) / 2 + sum.radius;
    // Each term may be flushed, and so may the sum after it. A sum that is flushed stays zero until the next
    // term. The result may be flushed too.
    const R flushed =
        ((2 * terms + roundings * math.epsilon()) * stages_.headroom * row.heaviest + 1) * math.tiny();
    return std::expm1(roundings * math.epsilon()) * largest + math.epsilon() * mass +
           std::min(flushed, mass + sum.radius);
  }

  /// A NaN or an infinity among the values decides the result, unless its weight may be zero.
  Ball<R> with_nonfinite_values(int64_t first, int64_t column) const {
    R total = 0;
    for (int64_t j = 0; j < g_.keys; ++j) {
      const Ball<R> element = values_.at(column, j);
      if (element.magnitude() <= e_.math.max() || ignored_values_[j]) continue;
      const bool counts =
          weights_[first + j] - errors_[first + j] > stages_.weights.min_normal * stages_.headroom;
      if (!counts || element.radius != 0 || std::isfinite(element.value)) return Ball<R>::unconstrained();
      total += element.value;
    }
    return {total};
  }

  Evaluation<R>& e_;
  const Geometry& g_;
  const Stages<R>& stages_;
  int64_t head_;
  Logits<R> logits_;
  Rows<R> keys_;
  Rows<R> values_;  ///< Transposed: it has a row for each column of the output.
  std::vector<bool> ignored_keys_;
  std::vector<bool> ignored_values_;
  std::vector<Column> columns_;
  std::vector<R> weights_;
  std::vector<R> errors_;
};

template <class R>
void evaluate_attention(Evaluation<R>& e) {
  if (e.call.out().numel() == 0) return;
  const Geometry g = geometry_of(matmul::row_major(e.call));
  const Context<R> context{e, g};
  const int64_t rows = std::clamp<int64_t>(kBlockScores / (g.keys + 1), 1, g.queries);
  const int64_t blocks = ceil_div(g.queries, rows);
  parallel_for(numel(g.batch) * blocks, rows * (g.keys + g.width) * 8 + g.keys * (g.depth + g.width),
               [&](int64_t begin, int64_t end) {
                 std::optional<Head<R>> head;
                 for (int64_t index = begin; index < end; ++index) {
                   if (index == begin || index % blocks == 0) head.emplace(context, index / blocks);
                   const int64_t first = index % blocks * rows;
                   head->evaluate(first, std::min(first + rows, g.queries));
                 }
               });
}

}  // namespace

Reference attention_reference() {
  return [](auto& e) { evaluate_attention(e); };
}

}  // namespace opgate::attention
