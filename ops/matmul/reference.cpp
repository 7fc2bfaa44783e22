#include "ops/matmul/reference.hpp"

#include <algorithm>
#include <cmath>

#include "support/os/parallel.hpp"

namespace opgate::matmul {
namespace {

/// How many rows of a factor go to the CBLAS at once: enough for its full speed, but only a few megabytes.
constexpr int64_t kBlockRows = 512;

/// The roundings that a term of quantised factors may have beside those of the sum: two for each factor's
/// scale, one to subtract an offset and one to subtract a minimum.
constexpr int64_t kStepsOfParts = 6;
/// A product of two scales that underflows is then multiplied by two codes of up to 8 bits each.
constexpr double kUnderflowOfParts = 0x1p-126 * 0x1p16;

/// Bounds `alpha * dot + beta * c` as one sum. A kernel may start its sum from c. It may apply alpha to a
/// factor, to each term, to partial sums or to the total. If this sum is exact, all of those ways are exact
/// too.
template <class R>
class Epilogue {
 public:
  Epilogue(const Arithmetic<R>& math, const Attrs& attrs)
      : math_(math), alpha_(scale(attrs, "alpha")), beta_(scale(attrs, "beta")) {}

  Ball<R> regular(Terms<R> terms, const std::optional<Ball<R>>& addend) const {
    if (scales()) {
      const Ball<R> dot = bound_sum(math_, terms);
      if (!is_regular(dot) || !is_regular(alpha_)) return irregular(dot, addend);
      // A term that underflows before it is scaled loses more than one that underflows after.
      if (dot.radius > 0) terms.radius += static_cast<R>(terms.count) * math_.tiny();
      terms = scaled(terms, alpha_);
    }
    if (!addend) return bound_sum(math_, terms);
    if (!is_regular(*addend) || !is_regular(beta_)) return irregular(bound_sum(math_, terms), addend, true);
    const R c = addend->value;
    const Terms<R> last =
        scaled({c, std::abs(c), addend->radius, 1, c == 0 ? INT_MAX : lowest_bit(c)}, beta_);
    return bound_sum(math_, Terms<R>{terms.total + last.total, terms.magnitude + last.magnitude,
                                     terms.radius + last.radius, terms.count + last.count,
                                     std::min(terms.quantum, last.quantum)});
  }

  bool scales() const { return !is_one(alpha_); }
  R addend_size(Ball<R> addend) const { return addend.magnitude() * beta_.magnitude(); }

  /// Use this if some operand is NaN, infinite or unconstrained.
  Ball<R> irregular(Ball<R> dot, const std::optional<Ball<R>>& addend, bool already_scaled = false) const {
    // If alpha is zero, a BLAS does not read the factors, while the formula gives NaN.
    if (!already_scaled && alpha_.value == 0) return Ball<R>::unconstrained(dot.value);
    Sum<R> sum(math_);
    sum.add_product(already_scaled ? Ball<R>{1} : alpha_, dot);
    if (addend) sum.add_product(beta_, *addend);
    return sum.result();
  }

 private:
  Ball<R> scale(const Attrs& attrs, std::string_view name) const {
    return attrs.has(name) ? math_.operand(math_.constant(attrs.real(name))) : Ball<R>{1};
  }
  static bool is_one(Ball<R> x) { return x.value == 1 && x.radius == 0; }
  static bool is_regular(Ball<R> x) { return std::isfinite(x.magnitude()); }

  static Terms<R> scaled(const Terms<R>& terms, Ball<R> by) {
    if (is_one(by)) return terms;
    const bool zero = by.value == 0 || terms.quantum == INT_MAX;
    return {terms.total * by.value, terms.magnitude * std::abs(by.value),
            terms.radius * by.magnitude() + terms.magnitude * by.radius, terms.count + 1,
            zero ? INT_MAX : terms.quantum + lowest_bit(by.value)};
  }

  const Arithmetic<R>& math_;
  Ball<R> alpha_;
  Ball<R> beta_;
};

/// Adding zero never rounds. But each term that is not zero may have a matrix multiply-add of its own, and
/// `bound_sum` counts one of those for eight terms of an exact sum.
template <class R>
Terms<R> counted_terms(const Arithmetic<R>& math, const Dots<R>& dots, int64_t i, int64_t j,
                       bool from_parts) {
  Terms<R> terms = dots.terms(i, j);
  const auto may_be_exact = [&] {
    const int exponent = std::min(terms.quantum, math.format().max_exponent) + math.format().digits;
    return terms.radius == 0 && terms.magnitude <= std::ldexp(R{1}, exponent);
  };
  const int64_t weight_of_term = math.precision().cooperative_matrices && may_be_exact() ? 8 : 1;
  terms.count = std::min(terms.count, weight_of_term * dots.nonzero_terms(i, j));
  if (!from_parts || terms.count == 0) return terms;
  if (terms.quantum < float_format(DType::f32).min_exponent)
    terms.radius += static_cast<R>(terms.count) * kUnderflowOfParts;
  terms.count += kStepsOfParts;
  return terms;
}

std::vector<uint64_t> integer_rows(const Tensor& tensor, const Slab& slab) {
  std::vector<uint64_t> rows;
  rows.reserve(slab.rows * slab.length);
  for (int64_t row = 0; row < slab.rows; ++row) {
    for (int64_t k = 0; k < slab.length; ++k) rows.push_back(tensor.integer(slab.index(row, k)));
  }
  return rows;
}

template <class R>
void integer_block(Evaluation<R>& e, const Product& product, const Block& block) {
  const Attrs& attrs = e.call.attrs;
  const uint64_t alpha = attrs.has("alpha") ? attrs.integer("alpha") : 1;
  const uint64_t beta = attrs.has("beta") ? attrs.integer("beta") : 1;
  const std::vector<uint64_t> a = integer_rows(e.in[product.a.holder.index].tensor(), block.a);
  const std::vector<uint64_t> b = integer_rows(e.in[product.b.holder.index].tensor(), block.b);
  for (int64_t i = 0; i < block.y.rows; ++i) {
    for (int64_t j = 0; j < block.y.length; ++j) {
      uint64_t sum = 0;
      for (int64_t k = 0; k < product.k; ++k) sum += a[i * product.k + k] * b[j * product.k + k];
      const uint64_t c = product.c ? e.in[product.c->holder.index].integer(block.c.index(i, j)) : 0;
      e.out[0].set_integer(block.y.index(i, j), static_cast<int64_t>(alpha * sum + beta * c));
    }
  }
}

}  // namespace

void for_each_block(const Product& product, const std::function<void(const Block&)>& body) {
  const Matrices& c = product.c ? *product.c : product.y;
  // A product with few rows gets narrower blocks, so that there are enough for every thread.
  const int64_t width = std::clamp<int64_t>(product.m, 32, kBlockRows);
  const int64_t down = ceil_div(product.m, kBlockRows);
  const int64_t across = ceil_div(product.n, width);
  const int64_t cost = (std::min(product.m, kBlockRows) + std::min(product.n, width)) * (product.k + width);
  parallel_for(numel(product.batch) * down * across, cost, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      const int64_t batch = index / (down * across);
      const int64_t i = index / across % down * kBlockRows;
      const int64_t j = index % across * width;
      const auto whole = [&](const Matrices& operand, int64_t rows, int64_t columns) {
        return operand.slab(product.batch, batch, rows, columns);
      };
      body({whole(product.a, product.m, product.k).block(i, 0, kBlockRows, product.k),
            whole(product.b, product.n, product.k).block(j, 0, width, product.k),
            whole(c, product.m, product.n).block(i, j, kBlockRows, width),
            whole(product.y, product.m, product.n).block(i, j, kBlockRows, width)});
    }
  });
}

template <class R>
void expect_dots(Evaluation<R>& e, const Operands<R>& operands, const Block& block) {
  const Arithmetic<R> math = e.stage("dot");
  const Epilogue<R> epilogue(math, e.call.attrs);
  const bool from_parts = static_cast<bool>(operands.a_parts);
  const Rows<R> a =
      from_parts ? Rows<R>(math, operands.a_parts, block.a) : Rows<R>(math, e.in[operands.a], block.a);
  const Rows<R> b =
      from_parts ? Rows<R>(math, operands.b_parts, block.b) : Rows<R>(math, e.in[operands.b], block.b);
  const Dots<R> dots(a, b);
  const auto irregular_dot = [&](int64_t i, int64_t j) {
    if (!from_parts) return dots.irregular(math, i, j);
    // An infinite term may give infinity or NaN, depending on how the kernel groups the parts.
    return (a.has_nan[i] | b.has_nan[j]) != 0 ? Ball<R>{NAN} : Ball<R>::unconstrained();
  };
  // Most products are only a short sum of exact factors, for which `bound_row` gives the same bounds sooner.
  const bool is_only_sum = !operands.c && !epilogue.scales() && math.epsilon() >= e.math.epsilon() &&
                           !from_parts && !math.precision().cooperative_matrices &&
                           is_short_sum(math, block.a.length) && dots.all_exact();
  std::vector<Ball<R>> row(block.y.length);
  for (int64_t i = 0; i < block.y.rows; ++i) {
    if (is_only_sum) dots.bound_row(math.format(), i, row);
    for (int64_t j = 0; j < block.y.length && !is_only_sum; ++j) {
      std::optional<Ball<R>> c;
      if (operands.c) c = math.operand(e.in[*operands.c][block.c.index(i, j)]);
      row[j] = dots.is_regular(i, j) ? epilogue.regular(counted_terms(math, dots, i, j, from_parts), c)
                                     : epilogue.irregular(irregular_dot(i, j), c);
      // The dot product may be wider than the steps after it: its conversion, two scales and the addend.
      if (math.epsilon() < e.math.epsilon() && std::isfinite(row[j].value))
        row[j].radius +=
            e.math.rounded({row[j].magnitude() + (c ? 2 * epilogue.addend_size(*c) : 0)}, 4).radius;
    }
    e.out[0].template set_run<R>(block.y.index(i, 0), row, block.y.step);
  }
}

template void expect_dots(Evaluation<double>&, const Operands<double>&, const Block&);
template void expect_dots(Evaluation<WideFloat>&, const Operands<WideFloat>&, const Block&);

Reference product_reference() {
  return [](auto& e) {
    if (e.call.out().numel() == 0) return;
    const Product product = product_of(row_major(e.call)).folded();
    if (!is_float(product.accumulator))
      return for_each_block(product, [&](const Block& block) { integer_block(e, product, block); });
    auto operands = operands_of(e, product.a.holder.index, product.b.holder.index);
    if (product.c) operands.c = product.c->holder.index;
    for_each_block(product, [&](const Block& block) { expect_dots(e, operands, block); });
  };
}

}  // namespace opgate::matmul
