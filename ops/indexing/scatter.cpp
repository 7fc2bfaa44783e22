// The ops that write at the indices along one dim, as `gather` reads there.
#include <algorithm>
#include <array>
#include <utility>

#include "ops/indexing/indexing.hpp"
#include "ops/indexing/updates.hpp"
#include "ops/movement/fill.hpp"
#include "ops/movement/records.hpp"
#include "ops/movement/walk.hpp"
#include "ops/tensor/draw.hpp"
#include "support/error.hpp"

namespace opgate::indexing {
namespace {

constexpr size_t kScatterIndex = 1;
constexpr size_t kScatterSource = 2;

Updates::Views scatter_views(const Call& call, View target, const View& source) {
  const Shape& shape = call.in(kScatterIndex).shape;
  const int64_t dim = call.attrs.integer("dim");
  if (numel(shape) == 0) return {{{0}, {0}}, {{0}, {0}}, {{0}, {0}}, 0};
  // The ranks are equal, except that rank 0 counts as rank 1, and that one value has no dims.
  const Shape sizes = shape.empty() ? Shape{1} : shape;
  Updates::Views views{std::move(target), movement::dense_view(sizes), source};
  for (View* view : {&views.target, &views.values}) {
    view->sizes = sizes;
    view->strides.resize(sizes.size());
  }
  views.target.strides[dim] = 0;
  views.step_along(dim, 1);
  return views;
}

Combine scatter_combine(const Call& call) {
  constexpr std::array<std::pair<std::string_view, Combine>, 7> kWords{{{"sum", Combine::sum},
                                                                        {"add", Combine::sum},
                                                                        {"prod", Combine::prod},
                                                                        {"multiply", Combine::prod},
                                                                        {"mean", Combine::mean},
                                                                        {"amax", Combine::amax},
                                                                        {"amin", Combine::amin}}};
  for (const auto& [word, combine] : kWords) {
    if (call.attrs.has("reduce") && call.attrs.text("reduce") == word) return combine;
  }
  return call.op->name == "scatter_add" ? Combine::sum : Combine::replace;
}

Updates scatter_updates(const Call& call) {
  return {.indices = {{{kScatterIndex, call.attrs.integer("dim")}}, call.in(kScatterIndex).shape},
          .source = call.has(kScatterSource) ? std::optional(kScatterSource) : std::nullopt,
          .combine = scatter_combine(call),
          .includes_self = !call.attrs.has("include_self") || call.attrs.boolean("include_self"),
          .views = scatter_views};
}

/// Throws Error unless the index fits within an input, in every dim but `free_dim`.
void check_index_fits(const Call& call, size_t input, int64_t free_dim) {
  const auto sizes_of = [&](size_t each) {
    return call.in(each).rank() == 0 ? Shape{1} : call.in(each).shape;
  };
  const Shape index = sizes_of(kScatterIndex);
  Shape room = sizes_of(input);
  if (free_dim >= 0) room[free_dim] = kMaxElements;
  if (std::ranges::equal(index, room, std::less_equal{})) return;
  fail("the index {} must have the rank of {} {}, and be no larger{}",
       to_string(call.in(kScatterIndex).shape), call.op->input(input).name, to_string(call.in(input).shape),
       free_dim < 0 ? "" : " except in the scattered dim");
}

std::vector<TensorType> infer_scatter(Call& call) {
  const TensorDesc& x = call.in(0);
  const int64_t dim = movement::resolve_dim(call, "dim", x.rank());
  if (call.has(kScatterSource) == call.attrs.has("value"))
    fail("give either the input src or the attribute value");
  if (call.attrs.has("value")) movement::check_fill(call.attrs.get("value"), x.dtype);
  if (call.in(kScatterIndex).numel() > 0) {
    check_index_fits(call, 0, dim);
    if (call.has(kScatterSource)) check_index_fits(call, kScatterSource, -1);
  }
  const Updates updates = scatter_updates(call);
  if (updates.combine == Combine::mean && x.dtype == DType::boolean) fail("bools have no mean");
  updates.indices.check(call);
  return {{x.dtype, x.shape}};
}

Example draw_scatter(Random& random, DType dtype) {
  const Shape shape = draw_shape(random, 0, 5, 1);
  const int64_t dim = draw_dim(random, shape.size());
  const Shape index = draw_index_shape(random, shape, dim);
  Shape source = index;
  for (int64_t& size : source) size += random.chance(0.15) ? 1 : 0;
  return {{{"dim", dim}},
          {TensorType{dtype, shape}, draw_index_type(random, index), TensorType{dtype, source}}};
}

Op scatter_family_op(std::string name, std::vector<AttrSpec> attrs) {
  attrs.insert(attrs.begin(), {"dim"});
  Op op = family_op(std::move(name), {{"self"}, {"index", Role::index}, {"src"}}, std::move(attrs));
  op.infer = infer_scatter;
  op.generate = draw_scatter;
  op.flops = [](const Call& call) {
    return scatter_combine(call) == Combine::replace ? 0
                                                     : static_cast<double>(call.in(kScatterIndex).numel());
  };
  define_updates(op, scatter_updates);
  return op;
}

Op plain_scatter_op() {
  Op op = scatter_family_op("scatter", {{"value", AttrType::scalar, kNone},
                                        {"reduce", AttrType::text, kNone, {"add", "multiply"}}});
  op.inputs[kScatterSource].optional = true;
  op.bound = "exact; of several values for one element, any may stay. With `reduce`, as for `scatter_reduce`";
  op.generate = [](Random& random, DType dtype) {
    Example example = draw_scatter(random, dtype);
    if (random.chance(0.3)) {
      example.inputs.pop_back();
      example.attrs.set("value", movement::draw_fill_value(random, dtype));
    }
    if (random.chance(0.15)) example.attrs.set("reduce", std::string(random.pick({"add", "multiply"})));
    return example;
  };
  return op;
}

Op scatter_add_op() {
  Op op = scatter_family_op("scatter_add", {});
  op.bound = "that of `sum` over an element and its updates, in any order";
  return op;
}

Op scatter_reduce_op() {
  const std::vector<std::string> words{"sum", "prod", "amax", "amin", "mean"};
  Op op = scatter_family_op("scatter_reduce", {{"reduce", AttrType::text, std::nullopt, words},
                                               {"include_self", AttrType::boolean, true}});
  op.bound = "that of `sum`, `prod`, `mean`, `amax` or `amin` over the values that reach an element";
  op.generate = [words](Random& random, DType dtype) {
    Example example = draw_scatter(random, dtype);
    example.attrs.set("reduce", words[random.between(0, dtype == DType::boolean ? 3 : 4)]);
    example.attrs.set("include_self", random.chance(0.5));
    return example;
  };
  return op;
}

}  // namespace

std::vector<Op> scatter_ops() { return {plain_scatter_op(), scatter_add_op(), scatter_reduce_op()}; }

}  // namespace opgate::indexing
