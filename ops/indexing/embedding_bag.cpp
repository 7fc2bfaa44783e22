#include <algorithm>
#include <cmath>

#include "ops/indexing/extreme.hpp"
#include "ops/indexing/indexing.hpp"
#include "ops/indexing/indices.hpp"
#include "ops/plan/dispatch_builder.hpp"
#include "ops/plan/kernel_table.hpp"
#include "ops/rows/mean.hpp"
#include "ops/rows/row_kernels.hpp"
#include "ops/tensor/draw.hpp"
#include "support/error.hpp"
#include "support/os/parallel.hpp"

namespace opgate::indexing {
namespace {

constexpr size_t kBagIndices = 1;
constexpr size_t kBagOffsets = 2;
constexpr size_t kBagScales = 3;

/// The values of the attribute `mode`.
constexpr int64_t kBagSum = 0;
constexpr int64_t kBagMean = 1;
constexpr int64_t kBagMax = 2;

Indices bag_indices(const Call& call) { return {{{kBagIndices, 0}}, call.in(kBagIndices).shape}; }

std::vector<TensorType> infer_embedding_bag(Call& call) {
  const TensorDesc& weight = call.in(0);
  if (weight.rank() != 2) fail("the weight {} must have 2 dims", to_string(weight.shape));
  for (const size_t input : {kBagIndices, kBagOffsets}) {
    if (call.in(input).rank() != 1)
      fail("the {} {} must have 1 dim", call.op->input(input).name, to_string(call.in(input).shape));
  }
  const int64_t mode = call.attrs.integer("mode");
  if (mode < kBagSum || mode > kBagMax) fail("mode is {}, but must be 0 (sum), 1 (mean) or 2 (max)", mode);
  if (call.has(kBagScales) && (mode != kBagSum || call.in(kBagScales).shape != call.in(kBagIndices).shape))
    fail("per_sample_weights need mode 0, and the shape of the indices");
  bag_indices(call).check(call);
  const int64_t bags = call.in(kBagOffsets).numel() - (call.attrs.boolean("include_last_offset") ? 1 : 0);
  if (bags < 0) fail("with include_last_offset, there must be at least one offset");
  return {{weight.dtype, {bags, weight.shape[1]}}};
}

/// Where each bag starts, and where the last one ends.
std::vector<int64_t> bag_limits(const Call& call, const Tensor& offsets) {
  const int64_t count = call.in(kBagIndices).numel();
  std::vector<int64_t> limits(offsets.numel());
  for (int64_t i = 0; i < offsets.numel(); ++i) limits[i] = offsets.integer(i);
  if (!call.attrs.boolean("include_last_offset")) limits.push_back(count);
  if (limits.size() > 1 &&
      (limits.front() != 0 || limits.back() > count || !std::ranges::is_sorted(limits))) {
    fail("the offsets must start at 0, and ascend to at most the {} indices", count);
  }
  return limits;
}

void sort_offsets(const Call& call, Tensor& offsets) {
  std::vector<int64_t> values(offsets.numel());
  if (values.empty()) return;
  for (int64_t i = 0; i < offsets.numel(); ++i) values[i] = offsets.integer(i);
  std::ranges::sort(values);
  if (call.attrs.boolean("include_last_offset")) values.back() = call.in(kBagIndices).numel();
  // With a stride of zero, all the offsets are the first.
  std::fill_n(values.begin(), call.in(kBagOffsets).strides()[0] == 0 ? values.size() : 1, 0);
  for (int64_t i = 0; i < offsets.numel(); ++i) offsets.set_integer(i, values[i]);
}

/// Combines one column of the rows that the indices from `first` to `end` name.
template <class R>
Ball<R> bag_element(const Evaluation<R>& e, std::span<const int64_t> rows, int64_t first, int64_t end,
                    int64_t column) {
  const int64_t mode = e.call.attrs.integer("mode");
  const int64_t padding = e.call.attrs.integer("padding_idx");
  Sum<R> sum(e.math);
  reduce::Mean<R> mean(e.math);
  std::vector<Ball<R>> terms;
  for (int64_t i = first; i < end; ++i) {
    if (e.in[kBagIndices].integer(i) == padding) continue;
    terms.push_back(e.in[0][rows[i] + column]);
    sum.add_product(terms.back(), e.call.has(kBagScales) ? e.in[kBagScales][i] : Ball<R>{1});
    mean.add(terms.back());
  }
  if (mode == kBagSum || terms.empty()) return sum.result();
  if (mode == kBagMean) return mean.result();
  // PyTorch keeps a NaN only if it comes first, and promises nothing about that.
  const Ball<R> largest = bound_extreme<R>(e.math, terms, false);
  return std::isnan(largest.value) ? Ball<R>::unconstrained(largest.value) : largest;
}

template <class R>
void expect_bags(Evaluation<R>& e) {
  const std::vector<int64_t> rows = bag_indices(e.call).offsets(e.call, e.arguments);
  const std::vector<int64_t> limits = bag_limits(e.call, e.in[kBagOffsets].tensor());
  const int64_t width = e.call.out().size(1);
  parallel_for(e.out[0].numel(), 8, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index)
      e.out[0].set(index,
                   bag_element(e, rows, limits[index / width], limits[index / width + 1], index % width));
  });
}

Plan plan_bags(const Request& request) {
  const Call& call = request.call;
  const TensorDesc& weight = call.in(0);
  // Without scales, the weight is bound in their place, so that one pipeline serves both cases.
  const size_t scales = call.has(kBagScales) ? kBagScales : 0;
  DispatchBuilder builder = reduce::real_dispatch("embedding_bag", "ops/indexing/embedding_bag.comp", call);
  builder.tensor("weight", Binding::input(0), weight)
      .tensor("indices", Binding::input(kBagIndices), call.in(kBagIndices))
      .tensor("offsets", Binding::input(kBagOffsets), call.in(kBagOffsets))
      .tensor("scales", Binding::input(scales), call.in(scales))
      .tensor("y", Binding::output(), call.out())
      .u32(weight.size(0))
      .u32(weight.size(1))
      .u32(call.attrs.integer("mode"))
      .u32(call.has(kBagScales) ? 1 : 0)
      .i32(std::clamp<int64_t>(call.attrs.integer("padding_idx"), -1, kMaxElements));
  return {.dispatches = {builder.each_element(call.out())}};
}

Example draw_embedding_bag(Random& random, DType dtype) {
  const Shape weight{draw_size(random, 1, 40), draw_size(random, 1, 70)};
  const TensorType indices = draw_index_type(random, {draw_size(random, 0, 130)});
  const int64_t mode = random.between(kBagSum, kBagMax);
  Example example{
      {{"mode", mode},
       {"include_last_offset", random.chance(0.3)},
       {"padding_idx", random.chance(0.3) ? random.between(0, weight[0] - 1) : -1},
       {"scale_grad_by_freq", random.chance(0.1)},
       {"sparse", random.chance(0.1)}},
      {TensorType{dtype, weight}, indices, TensorType{indices.dtype, {draw_size(random, 1, 17)}}}};
  if (mode == kBagSum && random.chance(0.5)) example.inputs.emplace_back(TensorType{dtype, indices.shape});
  return example;
}

}  // namespace

Op embedding_bag_op() {
  Op op = family_op("embedding_bag",
                    {{"weight"},
                     {"indices", Role::index},
                     {"offsets", Role::index},
                     {"per_sample_weights", Role::data, true}},
                    {{"scale_grad_by_freq", AttrType::boolean, false},
                     {"mode", AttrType::integer, kBagSum},
                     {"sparse", AttrType::boolean, false},
                     {"include_last_offset", AttrType::boolean, false},
                     {"padding_idx", AttrType::integer, int64_t{-1}}});
  op.aliases = {"_embedding_bag", "_embedding_bag_forward_only"};
  op.dtypes = kFloats;
  op.bound = "that of `sum`, `mean` or `amax` over a bag's rows; an empty bag gives 0";
  op.subnormals = Subnormals::blended;
  op.infer = infer_embedding_bag;
  op.reference = [](auto& e) { expect_bags(e); };
  op.domain = [](const Call& call, size_t input) {
    if (input != kBagOffsets) return bag_indices(call).domain(call, input);
    return std::optional(Domain{0, static_cast<double>(call.in(kBagIndices).numel()), true, sort_offsets});
  };
  op.generate = draw_embedding_bag;
  op.flops = [](const Call& call) {
    return static_cast<double>(call.in(kBagIndices).numel() * call.in(0).size(1));
  };
  const auto refusal = [](const Request& request) -> std::optional<std::string> {
    // Some software drivers end an invocation's loops after 65,535 steps, and each step takes 4 indices.
    constexpr int64_t kMostSoftwareIndices = 260'000;
    if (!request.device.software || request.call.in(kBagIndices).numel() <= kMostSoftwareIndices) return {};
    return "a bag may be too long for a software driver";
  };
  register_kernels(op, {{.name = "embedding_bag", .refusal = refusal, .plan = plan_bags}});
  return op;
}

}  // namespace opgate::indexing
