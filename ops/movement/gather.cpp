// The ops that read their first input at the indices in their second input.
#include <algorithm>
#include <utility>

#include "ops/movement/records.hpp"
#include "ops/movement/walk.hpp"
#include "ops/plan/dispatch_builder.hpp"
#include "ops/plan/kernel_table.hpp"
#include "ops/tensor/draw.hpp"
#include "support/error.hpp"

namespace opgate::movement {
namespace {

/// Two views in the output's shape. An output element is the input element at `source`, moved along the
/// indexed dim by the number found at `index`.
struct Lookup {
  View source;
  View index;
  int64_t stride = 0;  ///< The stride of the indexed dim.
};

/// The arguments are plain views of the two inputs.
using LookupRule = Lookup (*)(const Call&, View x, View index);

/// An op with no `dim` reads the rows of a table.
int64_t indexed_dim(const Call& call) {
  return call.attrs.has("dim") ? call.attrs.integer("dim") : std::max<int64_t>(call.in(0).rank() - 2, 0);
}

int64_t indexed_size(const Call& call) {
  return call.in(0).rank() == 0 ? 1 : call.in(0).shape[indexed_dim(call)];
}

template <class R>
void expect_lookup(Evaluation<R>& e, LookupRule rule) {
  const Input<R>& index = e.in[1];
  const int64_t size = indexed_size(e.call);
  for (int64_t i = 0; i < index.tensor().numel(); ++i) {
    if (index.integer(i) < 0 || index.integer(i) >= size) {
      fail("index {} at {} is out of range: dim {} of {} takes 0 to {}", index.integer(i),
           to_string(unravel(i, index.shape())), indexed_dim(e.call), to_string(e.in[0].shape()), size - 1);
    }
  }
  const Lookup lookup = rule(e.call, dense_view(e.in[0].shape()), dense_view(index.shape()));
  walk(lookup.source, [&](int64_t at, int64_t address) {
    copy_element(e.in[0], address + index.integer(address_of(lookup.index, at)) * lookup.stride, e.out[0],
                 at);
  });
}

Dispatch lookup_dispatch(const Call& call, LookupRule rule) {
  const Lookup lookup = rule(call, View::of(call.in(0)), View::of(call.in(1)));
  const auto held = [&](const TensorDesc& desc) {
    return call.in(0).format().is_block() ? desc : as_bits(desc);
  };
  return DispatchBuilder("gather", "ops/movement/gather.comp")
      .tensor("x", Binding::input(0), held(call.in(0)), lookup.source)
      .tensor("indices", Binding::input(1), as_bits(call.in(1)), lookup.index)
      .tensor("y", Binding::output(), held(call.out()))
      .u32(indexed_size(call))
      .u32(lookup.stride)
      .each_element(call.out());
}

void define_lookup(Op& op, Shape (*shape)(Call&), LookupRule rule) {
  op.gathers = true;
  op.infer = [shape](Call& call) {
    std::vector<TensorType> outputs{{call.in(0).dtype, shape(call)}};
    if (indexed_size(call) == 0 && call.in(1).numel() > 0) {
      fail("dim {} of {} is empty, so no index is in range", indexed_dim(call), to_string(call.in(0).shape));
    }
    return outputs;
  };
  op.reference = [rule](auto& e) { expect_lookup(e, rule); };
  op.domain = [](const Call& call, size_t input) -> std::optional<Domain> {
    if (input == 0) return std::nullopt;
    return Domain{0, static_cast<double>(std::max<int64_t>(indexed_size(call) - 1, 0)), true};
  };
  const auto plan = [rule](const Request& request) {
    return Plan{.dispatches = {lookup_dispatch(request.call, rule)}};
  };
  register_kernels(op, {{.name = "gather", .plan = plan, .block_inputs = {0}}});
}

TensorType draw_indices(Random& random, Shape shape) {
  return {random.pick({DType::i32, DType::i64}), std::move(shape)};
}

Shape index_select_shape(Call& call) {
  const TensorDesc& index = call.in(1);
  if (index.rank() > 1) fail("the index {} must have at most 1 dim", to_string(index.shape));
  Shape shape = call.in(0).shape;
  const int64_t dim = resolve_dim(call, "dim", std::ssize(shape));
  if (shape.empty() && index.numel() != 1) fail("an input of rank 0 takes 1 index, not {}", index.numel());
  if (!shape.empty()) shape[dim] = index.numel();
  return shape;
}

Lookup index_select_lookup(const Call& call, View x, View index) {
  const int64_t dim = indexed_dim(call);
  View along{call.out().shape, Strides(x.sizes.size()), index.offset};
  if (x.sizes.empty()) return {x, along};
  if (!index.sizes.empty()) along.strides[dim] = index.strides[0];
  x.sizes = along.sizes;
  const int64_t stride = std::exchange(x.strides[dim], 0);
  return {x, along, stride};
}

Op index_select_op() {
  Op op = movement_op("index_select", {}, {{"dim"}});
  op.inputs.push_back({"index", Role::index});
  define_lookup(op, index_select_shape, index_select_lookup);
  op.generate = [](Random& random, DType dtype) {
    const Shape shape = draw_shape(random, 0, 5, 1);
    const int64_t dim = draw_dim(random, shape.size());
    Shape count;
    if (!shape.empty() && random.chance(0.9)) {
      count = {draw_size(random, 0, 2 * shape[normalize_dim(dim, std::ssize(shape))] + 2)};
    }
    return Example{{{"dim", dim}}, {TensorType{dtype, shape}, draw_indices(random, count)}};
  };
  return op;
}

Shape gather_shape(Call& call) {
  const TensorDesc& x = call.in(0);
  const TensorDesc& index = call.in(1);
  const int64_t dim = resolve_dim(call, "dim", x.rank());
  if (index.numel() == 0) return index.shape;
  if (std::max<int64_t>(index.rank(), 1) != std::max<int64_t>(x.rank(), 1)) {
    fail("the index {} must have the rank of the input {}", to_string(index.shape), to_string(x.shape));
  }
  for (int64_t other = 0; other < std::min(x.rank(), index.rank()); ++other) {
    if (other != dim && index.shape[other] > x.shape[other]) {
      fail("the index {} may be larger than the input {} only in dim {}", to_string(index.shape),
           to_string(x.shape), dim);
    }
  }
  return index.shape;
}

Lookup gather_lookup(const Call& call, View x, View index) {
  const int64_t stride = x.sizes.empty() ? 0 : std::exchange(x.strides[indexed_dim(call)], 0);
  x.sizes = index.sizes;
  x.strides.resize(x.sizes.size());
  return {std::move(x), std::move(index), stride};
}

Op gather_op() {
  Op op = movement_op("gather", {}, {{"dim"}, {"sparse_grad", AttrType::boolean, false}});
  op.inputs.push_back({"index", Role::index});
  define_lookup(op, gather_shape, gather_lookup);
  op.generate = [](Random& random, DType dtype) {
    const Shape shape = draw_shape(random, 0, 5, 1);
    const int64_t dim = draw_dim(random, shape.size());
    const Shape picked = draw_index_shape(random, shape, dim);
    return Example{{{"dim", dim}, {"sparse_grad", random.chance(0.1)}},
                   {TensorType{dtype, shape}, draw_indices(random, picked)}};
  };
  return op;
}

Shape embedding_shape(Call& call) {
  const TensorDesc& weight = call.in(0);
  if (weight.rank() != 2) fail("the weight {} must have 2 dims", to_string(weight.shape));
  Shape shape = call.in(1).shape;
  shape.push_back(weight.shape[1]);
  return shape;
}

Lookup embedding_lookup(const Call& call, View weight, View index) {
  const int64_t stride = weight.strides[0];
  weight.sizes = index.sizes = call.out().shape;
  weight.strides.erase(weight.strides.begin());
  weight.strides.insert(weight.strides.begin(), index.strides.size(), 0);
  index.strides.push_back(0);
  return {std::move(weight), std::move(index), stride};
}

// The attributes of `embedding` change only the gradient: the row at `padding_idx` is read like any other.
Op embedding_op() {
  Op op = movement_op("embedding", {},
                      {{"padding_idx", AttrType::integer, int64_t{-1}},
                       {"scale_grad_by_freq", AttrType::boolean, false},
                       {"sparse", AttrType::boolean, false}});
  op.inputs = {{"weight"}, {"indices", Role::index}};
  define_lookup(op, embedding_shape, embedding_lookup);
  op.generate = [](Random& random, DType dtype) {
    const Shape indices = draw_shape(random, 0, 3);
    const Shape weight{draw_size(random, 1), draw_size(random, 0, numel(indices) > 64 ? 9 : 130)};
    const TensorType table =
        numel(indices) > 64 ? TensorType{dtype, weight} : draw_maybe_quantised(random, dtype, weight);
    return Example{{{"padding_idx", random.between(-1, weight[0] - 1)},
                    {"scale_grad_by_freq", random.chance(0.1)},
                    {"sparse", random.chance(0.1)}},
                   {table, draw_indices(random, indices)}};
  };
  return op;
}

Shape get_rows_shape(Call& call) {
  const TensorDesc& table = call.in(0);
  Shape shape = call.in(1).shape;
  if (table.rank() < 2 || std::ssize(shape) != table.rank() - 1 ||
      !std::equal(shape.begin(), shape.end() - 1, table.shape.begin())) {
    fail("the index {} must have one list of rows for each matrix of the table {}", to_string(shape),
         to_string(table.shape));
  }
  shape.push_back(table.shape.back());
  return shape;
}

Lookup get_rows_lookup(const Call& call, View table, View index) {
  const int64_t stride = std::exchange(table.strides[indexed_dim(call)], 0);
  table.sizes = index.sizes = call.out().shape;
  index.strides.push_back(0);
  return {std::move(table), std::move(index), stride};
}

Op get_rows_op() {
  Op op = movement_op("get_rows", {}, {});
  op.inputs = {{"table"}, {"index", Role::index}};
  define_lookup(op, get_rows_shape, get_rows_lookup);
  op.generate = [](Random& random, DType dtype) {
    Shape index(static_cast<size_t>(random.between(0, 2)));
    for (int64_t& size : index) size = random.between(1, 3);
    Shape table = index;
    table.insert(table.end(), {draw_size(random, 1, 20), draw_size(random, 0, 70)});
    index.push_back(draw_size(random, 0, 9));
    return Example{{}, {draw_maybe_quantised(random, dtype, table), draw_indices(random, index)}};
  };
  return op;
}

}  // namespace

std::vector<Op> indexing_ops() { return {index_select_op(), gather_op(), embedding_op(), get_rows_op()}; }

}  // namespace opgate::movement
