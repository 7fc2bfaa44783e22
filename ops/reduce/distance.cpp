// The p-norms of the differences of rows. docs/bounds/reduce.md derives the bound.
#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "ops/numerics/sum.hpp"
#include "ops/plan/kernel_table.hpp"
#include "ops/reduce/reduce.hpp"
#include "ops/rows/reduction.hpp"
#include "ops/rows/row_kernels.hpp"
#include "ops/tensor/draw.hpp"
#include "support/error.hpp"
#include "support/os/parallel.hpp"

namespace opgate::reduce {
namespace {

constexpr double kMaximumNorm = std::numeric_limits<double>::infinity();
/// By default, PyTorch uses a matrix product if either input has more rows than this.
constexpr int64_t kMostDirectRows = 25;

bool is_pairwise(const Call& call) { return call.inputs.size() == 1; }

/// Whether a kernel may compute the square of the distance as a.a + b.b - 2 a.b, which cancels.
bool may_use_product(const Call& call) {
  if (is_pairwise(call) || call.attrs.real("p") != 2) return false;
  const int64_t mode = call.attrs.has("compute_mode") ? call.attrs.integer("compute_mode") : 0;
  return mode == 1 || (mode == 0 && std::max(call.in(0).size(-2), call.in(1).size(-2)) > kMostDirectRows);
}

/// The first element of the row that each output element of cdist reads from an input.
View distance_rows(const Call& call, size_t input, const TensorDesc& desc) {
  Shape shape = call.out().shape;
  shape.rbegin()[1] = desc.size(-2);
  shape.back() = desc.size(-1);
  View view = View::of(desc, shape);
  const int64_t stride = view.strides.rbegin()[1];
  view.sizes = call.out().shape;
  view.strides.rbegin()[1] = input == 0 ? stride : 0;
  view.strides.back() = input == 0 ? 0 : stride;
  return view;
}

/// For each output element, where its two rows start in their row-major inputs.
std::vector<std::pair<int64_t, int64_t>> row_pairs(const Call& call) {
  std::vector<std::pair<int64_t, int64_t>> pairs;
  const TensorDesc& x = call.in(0);
  if (is_pairwise(call)) {
    for (int64_t i = 0; i < x.size(0); ++i) {
      for (int64_t j = i + 1; j < x.size(0); ++j) pairs.emplace_back(i * x.size(1), j * x.size(1));
    }
    return pairs;
  }
  const auto walker = [&](size_t input) {
    return Walker(call.out().shape, distance_rows(call, input, {x.dtype, call.in(input).shape}).strides);
  };
  for (Walker a = walker(0), b = walker(1); std::ssize(pairs) < call.out().numel(); a.next(), b.next())
    pairs.emplace_back(a.address(), b.address());
  return pairs;
}

/// x^p for x >= 0, as exp(p log x). It is monotonic, so it is bounded at the ends of x.
template <class R>
Ball<R> positive_power(const Arithmetic<R>& math, Ball<R> x, R p) {
  const R value = std::pow(x.value, p);
  x = math.operand(x);
  if (x.is_unconstrained()) return Ball<R>::unconstrained(value);
  if (!std::isfinite(value) || x.magnitude() == 0) return {value};
  const auto at = [&](R end) { return math.exp(math.mul(math.rounded({p}, 3), math.log({end}))); };
  const R lower = x.lower() >= math.tiny() ? at(x.lower()).lower() : 0;
  return Arithmetic<R>::hull(value, lower, at(std::max(x.upper(), math.tiny())).upper());
}

template <class R>
class Distance {
 public:
  explicit Distance(const Evaluation<R>& e)
      : math_(e.math),
        a_(e.in.front()),
        b_(e.in.back()),
        p_(e.call.attrs.real("p")),
        length_(e.call.in(0).size(-1)),
        by_product_(may_use_product(e.call)) {}

  Ball<R> between(int64_t a, int64_t b) const {
    Sum<R> sum(math_);
    Ball<R> largest;
    for (int64_t k = 0; k < length_; ++k) {
      Ball<R> gap = math_.operand(math_.sub(a_[a + k], b_[b + k]));
      gap.value = std::abs(gap.value);
      // PyTorch's devices differ on NaN in the two norms that compare.
      if (std::isnan(gap.value) && (p_ == 0 || std::isinf(p_))) return Ball<R>::unconstrained(gap.value);
      largest = {std::max(largest.value, gap.value), std::max(largest.radius, gap.radius)};
      add_gap(sum, gap);
    }
    if (std::isinf(p_)) return largest;
    if (p_ == 0 || p_ == 1) return sum.result();
    if (p_ != 2) return positive_power(math_, sum.result(), 1 / p_);
    return math_.sqrt(by_product_ ? with_cancellation(sum.result(), a, b) : sum.result());
  }

 private:
  void add_gap(Sum<R>& sum, Ball<R> gap) const {
    if (p_ == 0) {
      sum.add({gap.value != 0 ? R{1} : R{0}, gap.radius > 0 && gap.lower() <= 0 ? R{1} : R{0}});
    } else if (p_ == 2) {
      sum.add_product(gap, gap);
    } else {
      sum.add(p_ == 1 || std::isinf(p_) ? gap : positive_power(math_, gap, p_));
    }
  }

  Ball<R> with_cancellation(Ball<R> square, int64_t a, int64_t b) const {
    Sum<R> sum(math_);
    for (int64_t k = 0; k < length_; ++k) {
      sum.add_product(a_[a + k], a_[a + k]);
      sum.add_product(b_[b + k], b_[b + k]);
      sum.add_product(math_.mul({-2}, a_[a + k]), b_[b + k]);
    }
    if (!std::isfinite(sum.result().value)) return Ball<R>::unconstrained(square.value);
    return {square.value, std::max(square.radius, sum.result().radius)};
  }

  const Arithmetic<R>& math_;
  const Input<R>& a_;
  const Input<R>& b_;
  R p_;
  int64_t length_;
  bool by_product_;
};

template <class R>
void expect_distances(Evaluation<R>& e) {
  const std::vector<std::pair<int64_t, int64_t>> pairs = row_pairs(e.call);
  const Distance<R> distance(e);
  parallel_for(std::ssize(pairs), 8 * e.call.in(0).size(-1) + 1, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index)
      e.out[0].set(index, distance.between(pairs[index].first, pairs[index].second));
  });
}

Plan plan_distances(const Request& request) {
  const Call& call = request.call;
  DispatchBuilder builder = real_dispatch("distance", "ops/reduce/distance.comp", call);
  const size_t second = call.inputs.size() - 1;
  for (const auto& [operand, input] : {std::pair("a", size_t{0}), std::pair("b", second)}) {
    const TensorDesc& x = call.in(input);
    const View rows{{x.size(-2)}, {x.strides()[0]}, x.layout.offset};
    builder.tensor(operand, Binding::input(input), x,
                   is_pairwise(call) ? rows : distance_rows(call, input, x));
  }
  const double p = call.attrs.real("p");
  builder.tensor("y", Binding::output(), call.out())
      .u32(call.in(0).strides().back())
      .u32(call.in(second).strides().back())
      .u32(call.in(0).size(-1))
      .u32(is_pairwise(call) ? 1 : 0)
      .scalar(working_dtype(call), p)
      .scalar(working_dtype(call), p == 0 ? 0 : 1 / p);
  return {.dispatches = {builder.each_element(call.out())}};
}

Op distance_op(const std::string& name, std::vector<Operand> inputs, Shape (*shape)(const Call&)) {
  Op op{.name = name, .aliases = {"_" + name + "_forward"}, .family = kFamily, .inputs = std::move(inputs)};
  op.attrs = {{"p", AttrType::real, 2.0}};
  op.dtypes = kFloats;
  op.bound = "the errors of the differences, of their powers, of the sum and of the root";
  op.infer = [shape](Call& call) {
    if (!(call.attrs.real("p") >= 0)) fail("p is {}, but must not be negative", call.attrs.real("p"));
    return std::vector<TensorType>{{call.data_dtype(), shape(call)}};
  };
  op.reference = [](auto& e) { expect_distances(e); };
  op.flops = [](const Call& call) {
    return 3 * static_cast<double>(call.out().numel() * call.in(0).size(-1));
  };
  const auto refusal = [](const Request& request) -> std::optional<std::string> {
    // Some software drivers end an invocation's loops after 65,535 steps.
    if (!request.device.software || request.call.in(0).size(-1) <= 65000) return {};
    return "the rows are too long for a software driver";
  };
  register_kernels(op, {{.name = "distance", .refusal = refusal, .plan = plan_distances}});
  return op;
}

Shape cdist_shape(const Call& call) {
  Shape a = call.in(0).shape;
  Shape b = call.in(1).shape;
  if (a.size() < 2 || b.size() < 2 || a.back() != b.back())
    fail("the inputs {} and {} must be (..., P, M) and (..., R, M)", to_string(a), to_string(b));
  if (call.attrs.has("compute_mode") && static_cast<uint64_t>(call.attrs.integer("compute_mode")) > 2)
    fail("compute_mode is {}, but must be 0, 1 or 2", call.attrs.integer("compute_mode"));
  a.back() = 1;
  b.back() = std::exchange(b.rbegin()[1], 1);
  return broadcast_shapes(a, b);
}

Shape pdist_shape(const Call& call) {
  const TensorDesc& x = call.in(0);
  if (x.rank() != 2) fail("the input {} must have 2 dims", to_string(x.shape));
  return {x.size(0) * (x.size(0) - 1) / 2};
}

Attrs draw_norm_order(Random& random) {
  return {{"p", random.pick({2.0, 2.0, 1.0, 0.0, kMaximumNorm, 3.0, 0.5})}};
}

}  // namespace

std::vector<Op> distance_ops() {
  Op cdist = distance_op("cdist", {{"x1"}, {"x2"}}, cdist_shape);
  cdist.attrs.push_back({"compute_mode", AttrType::integer, kNone});
  cdist.generate = [](Random& random, DType dtype) {
    Shape batch(random.between(0, 2));
    for (int64_t& size : batch) size = random.between(1, 3);
    const int64_t length = draw_size(random, 0, 70);
    Example example{draw_norm_order(random)};
    for (int input = 0; input < 2; ++input) {
      Shape shape = draw_broadcastable(random, batch);
      shape.insert(shape.end(), {draw_size(random, 0, 33), length});
      example.inputs.emplace_back(TensorType{dtype, shape});
    }
    if (random.chance(0.4)) example.attrs.set("compute_mode", random.between(0, 2));
    return example;
  };
  Op pdist = distance_op("pdist", {{"self"}}, pdist_shape);
  pdist.generate = [](Random& random, DType dtype) {
    return Example{draw_norm_order(random),
                   {TensorType{dtype, {draw_size(random, 0, 33), draw_size(random, 0, 70)}}}};
  };
  return {cdist, pdist};
}

}  // namespace opgate::reduce
