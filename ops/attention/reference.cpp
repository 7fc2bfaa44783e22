#include "ops/attention/reference.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ops/attention/geometry.hpp"
#include "ops/matmul/dots.hpp"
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

/// The format to which a kernel may round its weights: the least precise format that an input has, or may be
/// rounded to.
template <class R>
DType weight_dtype(const Evaluation<R>& e) {
  const std::array<DType, 4> dtypes{e.in[query].dtype(), e.in[key].dtype(), e.in[value].dtype(),
                                    e.operands.value_or(DType::f64)};
  return std::ranges::min(dtypes, {}, [](DType dtype) { return float_format(dtype).digits; });
}

/// The reference for one head.
template <class R>
class Head {
 public:
  struct Slabs {
    Slab q, k, v, mask, y;
  };

  /// `slabs.v` is transposed: it has a row for each column of the output.
  Head(Evaluation<R>& e, const Geometry& geometry, const Slabs& slabs)
      : e_(e),
        geometry_(geometry),
        slabs_(slabs),
        format_(float_format(weight_dtype(e))),
        keys_(e.math, e.in[key], slabs.k),
        values_(e.math, e.in[value], slabs.v) {
    for (auto row = values_.sizes.begin(); std::ssize(overflows_) < geometry.width; row += geometry.keys) {
      overflows_.push_back(!(2 * std::accumulate(row, row + geometry.keys, R{0}) <= e.math.max()));
    }
  }

  void evaluate(int64_t first, int64_t last) {
    const int64_t keys = geometry_.keys;
    const Rows<R> queries(e_.math, e_.in[query], slabs_.q.block(first, 0, last - first, geometry_.depth));
    const matmul::Dots<R> dots(queries, keys_);
    weights_.assign((last - first) * keys, 0);
    errors_.assign(weights_.size(), 0);
    std::vector<Ball<R>> logits(keys);
    std::vector<Ball<R>> whole_rows;
    for (int64_t i = 0; i < last - first; ++i) {
      bool infinite = false;
      for (int64_t j = 0; j < keys; ++j) {
        const Ball<R> own = score(dots, i, j);
        infinite |= own.value == -kInfinity;
        logits[j] = masked(own, first + i, j);
      }
      const auto live =
          std::ranges::count_if(logits, [](Ball<R> x) { return x.value != -kInfinity || x.radius != 0; });
      // If every key is masked out, the result is zero. A kernel that tests only the mask for this does not
      // notice a score of -inf.
      const Ball<R> keyless = infinite ? Ball<R>::unconstrained() : Ball<R>{};
      whole_rows.push_back(live == 0 ? keyless : weigh(logits, live, i * keys));
    }

    std::vector<R> totals((last - first) * geometry_.width);
    std::vector<R> radii(totals.size());
    matmul::add_dots(weights_, values_.values, keys, totals);
    matmul::add_dots(errors_, values_.sizes, keys, radii);
    if (!values_.radii.empty()) {
      matmul::add_dots(weights_, values_.radii, keys, radii);
      matmul::add_dots(errors_, values_.radii, keys, radii);
    }
    const R underflow = static_cast<R>(2 * keys) * e_.math.tiny();
    for (int64_t i = 0, at = 0; i < last - first; ++i) {
      for (int64_t column = 0; column < geometry_.width; ++column, ++at) {
        Ball<R> result{totals[at], radii[at] + underflow};
        if (values_.irregular[column]) result = with_nonfinite_values(i * keys, column);
        if (overflows_[column]) result = Ball<R>::unconstrained(result.value);
        e_.out[0].set(slabs_.y.index(first + i, column),
                      whole_rows[i].magnitude() == 0 ? result : whole_rows[i]);
      }
    }
  }

 private:
  static constexpr R kInfinity = std::numeric_limits<R>::infinity();

  /// A kernel may scale the factors first, so no score counts as exact.
  Ball<R> score(const matmul::Dots<R>& dots, int64_t i, int64_t j) const {
    const R scale = geometry_.scale;
    if (!dots.is_regular(i, j)) return e_.math.mul(dots.irregular(e_.math, i, j), {scale});
    Terms<R> terms = dots.terms(i, j);
    if (!(2 * terms.magnitude * std::abs(scale) <= e_.math.max())) return Ball<R>::unconstrained();
    if (terms.count > 0) terms.count += kScaleSteps;
    terms.quantum = INT_MIN;
    const Ball<R> dot = bound_sum(e_.math, terms);
    return dot.is_unconstrained() ? dot : Ball<R>{dot.value * scale, dot.radius * std::abs(scale)};
  }

  Ball<R> masked(Ball<R> score, int64_t row, int64_t j) const {
    Ball<R> bias{geometry_.causal && j > row ? -kInfinity : 0};
    if (geometry_.mask) {
      bias = e_.in[mask][slabs_.mask.index(row, j)];
      if (e_.in[mask].dtype() == DType::boolean) bias.value = bias.value != 0 ? 0 : -kInfinity;
    }
    if (bias.magnitude() == 0) return score;
    // For a key that is masked out, one kernel reads nothing, while another adds -inf to a NaN.
    if (bias.value == -kInfinity)
      return score.upper() < kInfinity ? Ball<R>{-kInfinity} : Ball<R>::unconstrained();
    const R rounding = 2 * e_.math.epsilon() * (std::abs(score.value) + std::abs(bias.value));
    return {score.value + bias.value, score.radius + bias.radius + (std::isfinite(rounding) ? rounding : 0)};
  }

  /// Sets one row's weights and their total error bounds. Normally returns zero. If the whole row of the
  /// output is NaN or unconstrained, returns that instead.
  Ball<R> weigh(std::span<const Ball<R>> logits, int64_t live, int64_t first) {
    const norm::SoftmaxRow<R> softmax(e_.math, logits);
    R heaviest = 0;
    for (size_t j = 0; j < logits.size(); ++j) {
      const Ball<R> weight = softmax.weight(j);
      if (!std::isfinite(weight.magnitude())) {
        std::fill_n(&weights_[first], j, 0);
        return weight;
      }
      weights_[first + j] = weight.value;
      errors_[first + j] = weight.radius;
      heaviest = std::max(heaviest, weight.value);
    }

    // Each unmasked key adds a term to the sum and may rescale the sum. Its weight is also rounded once.
    const R relative = std::expm1(static_cast<R>(2 * live) * e_.math.epsilon() + format_.epsilon);
    const R smallest = R{format_.min_normal} * format_.epsilon;
    for (size_t at = first; at < first + logits.size(); ++at) {
      const R most = weights_[at] + errors_[at];
      const bool may_flush = weights_[at] - errors_[at] < 2 * heaviest * format_.min_normal;
      errors_[at] += may_flush ? std::max(weights_[at], std::min(most, smallest)) : std::min(most, smallest);
      errors_[at] += relative * most;
    }
    return {};
  }

  /// A NaN or an infinity among the values decides the result, unless its weight may be zero.
  Ball<R> with_nonfinite_values(int64_t first, int64_t column) const {
    R total = 0;
    for (int64_t j = 0; j < geometry_.keys; ++j) {
      const Ball<R> element = values_.at(column, j);
      if (element.magnitude() <= e_.math.max()) continue;
      const bool counts = weights_[first + j] - errors_[first + j] > format_.min_normal;
      if (!counts || element.radius != 0 || std::isfinite(element.value)) return Ball<R>::unconstrained();
      total += element.value;
    }
    return {total};
  }

  Evaluation<R>& e_;
  const Geometry& geometry_;
  Slabs slabs_;
  const FloatFormat& format_;  ///< The format of the weights.
  Rows<R> keys_;
  Rows<R> values_;
  std::vector<bool> overflows_;  ///< For each column, whether its sum may overflow before it is normalised.
  std::vector<R> weights_;
  std::vector<R> errors_;
};

template <class R>
void evaluate_attention(Evaluation<R>& e) {
  if (e.call.out().numel() == 0) return;
  const Geometry g = geometry_of(matmul::row_major(e.call));
  const int64_t rows = std::clamp<int64_t>(kBlockScores / (g.keys + 1), 1, g.queries);
  const int64_t blocks = ceil_div(g.queries, rows);
  parallel_for(numel(g.batch) * blocks, rows * (g.keys + g.width) * 8, [&](int64_t begin, int64_t end) {
    std::optional<Head<R>> head;
    for (int64_t index = begin; index < end; ++index) {
      const int64_t at = index / blocks;
      if (index == begin || index % blocks == 0) {
        head.emplace(e, g,
                     typename Head<R>::Slabs{g.q.slab(g.batch, at, g.queries, g.depth),
                                             g.k.matrices.slab(g.k.batch, at, g.keys, g.depth),
                                             g.v.matrices.transposed().slab(g.v.batch, at, g.width, g.keys),
                                             g.mask ? g.mask->slab(g.batch, at, g.queries, g.keys) : Slab{},
                                             g.y.slab(g.batch, at, g.queries, g.width)});
      }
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
