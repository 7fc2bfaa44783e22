#include "ops/matmul/reference.hpp"

#include <algorithm>
#include <cmath>

#include "ops/matmul/dots.hpp"
#include "ops/matmul/product.hpp"
#include "support/os/parallel.hpp"

namespace opgate::matmul {
namespace {

/// How many rows of a factor go to the CBLAS at once: enough for its full speed, but only a few megabytes.
constexpr int64_t kBlockRows = 512;

/// One block of one batch's output, and where its operands are stored.
struct Block {
  Slab a;
  Slab b;
  Slab c;
  Slab y;
};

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

/// Bounds `alpha * dot + beta * c` as one sum. A kernel may start its sum from c. It may apply alpha to a
/// factor, to each term, to partial sums or to the total. If this sum is exact, all of those ways are exact
/// too.
template <class R>
class Epilogue {
 public:
  Epilogue(const Arithmetic<R>& math, const Attrs& attrs)
      : math_(math), alpha_(scale(attrs, "alpha")), beta_(scale(attrs, "beta")) {}

  Ball<R> regular(Terms<R> terms, const std::optional<Ball<R>>& addend) const {
    if (!is_one(alpha_)) {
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

template <class R>
void float_block(Evaluation<R>& e, const Product& product, const Block& block) {
  const Epilogue<R> epilogue(e.math, e.call.attrs);
  const Rows<R> a(e.math, e.in[product.a.holder.index], block.a);
  const Rows<R> b(e.math, e.in[product.b.holder.index], block.b);
  const Dots<R> dots(a, b);
  for (int64_t i = 0; i < block.y.rows; ++i) {
    for (int64_t j = 0; j < block.y.length; ++j) {
      std::optional<Ball<R>> c;
      if (product.c) c = e.math.operand(e.in[product.c->holder.index][block.c.index(i, j)]);
      e.out[0].set(block.y.index(i, j), dots.is_regular(i, j)
                                            ? epilogue.regular(dots.terms(i, j), c)
                                            : epilogue.irregular(dots.irregular(e.math, i, j), c));
    }
  }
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

Reference product_reference() {
  return [](auto& e) {
    if (e.call.out().numel() == 0) return;
    const Product product = product_of(row_major(e.call)).folded();
    const bool floats = is_float(product.accumulator);
    for_each_block(product, [&](const Block& block) {
      floats ? float_block(e, product, block) : integer_block(e, product, block);
    });
  };
}

}  // namespace opgate::matmul
