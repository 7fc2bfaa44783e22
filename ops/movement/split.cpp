#include <numeric>

#include "ops/movement/copy_kernels.hpp"
#include "ops/movement/records.hpp"
#include "ops/movement/walk.hpp"
#include "ops/plan/kernel_table.hpp"
#include "ops/tensor/draw.hpp"
#include "support/error.hpp"

namespace opgate::movement {
namespace {

std::vector<TensorType> infer_split(Call& call) {
  const TensorDesc& x = call.in(0);
  if (x.rank() == 0) fail("the input has rank 0, so there is no dim to split");
  const int64_t dim = resolve_dim(call, "dim", x.rank());
  const std::vector<int64_t>& sizes = checked_sizes(call, "split_sizes", 0);
  if (sizes.empty() || std::accumulate(sizes.begin(), sizes.end(), int64_t{0}) != x.shape[dim]) {
    fail("split_sizes {} must hold at least one size, and add up to dim {} of {}", to_string(sizes), dim,
         to_string(x.shape));
  }
  std::vector<TensorType> parts(sizes.size(), {x.dtype, x.shape});
  for (size_t i = 0; i < sizes.size(); ++i) parts[i].shape[dim] = sizes[i];
  return parts;
}

/// For each output, the part of the input that it copies.
std::vector<View> split_parts(const Call& call, View rest) {
  const int64_t dim = call.attrs.integer("dim");
  std::vector<View> parts;
  for (const int64_t size : call.attrs.integers("split_sizes")) {
    rest.sizes[dim] = size;
    parts.push_back(rest);
    rest.offset += size * rest.strides[dim];
  }
  return parts;
}

template <class R>
void expect_split(Evaluation<R>& e) {
  const std::vector<View> parts = split_parts(e.call, dense_view(e.in[0].shape()));
  for (size_t i = 0; i < parts.size(); ++i) {
    walk(parts[i], [&](int64_t index, int64_t address) { copy_element(e.in[0], address, e.out[i], index); });
  }
}

Plan plan_split(const Request& request) {
  const Call& call = request.call;
  Plan plan;
  for (const View& part : split_parts(call, View::of(call.in(0)))) {
    const Viewed to = Viewed::output(call, plan.dispatches.size());
    plan.dispatches.push_back(copy_view("split", {Binding::input(0), call.in(0), part}, to));
  }
  return plan;
}

Example draw_split(Random& random, DType dtype) {
  const Shape shape = draw_shape(random, 1);
  const int64_t dim = draw_dim(random, shape.size());
  Shape sizes{shape[normalize_dim(dim, std::ssize(shape))]};
  for (auto cuts = random.pick({0, 1, 1, 1, 2, 2, 8}); cuts > 0; --cuts) {
    const int64_t cut = random.between(0, sizes.back());
    sizes.back() -= cut;
    sizes.push_back(cut);
  }
  return {{{"split_sizes", sizes}, {"dim", dim}}, {TensorType{dtype, shape}}};
}

}  // namespace

Op split_op() {
  Op op = movement_op("split_with_sizes", {"split_with_sizes_copy", "unsafe_split_with_sizes"},
                      {{"split_sizes", AttrType::integers}, {"dim", AttrType::integer, int64_t{0}}});
  op.output_list_attr = "split_sizes";
  op.infer = infer_split;
  op.reference = [](auto& e) { expect_split(e); };
  op.generate = draw_split;
  register_kernels(op, {{.name = "split", .plan = plan_split}});
  return op;
}

}  // namespace opgate::movement
