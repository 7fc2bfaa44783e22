// The ops that replace some rows of a cache. Each gives an updated copy, and a kernel may make it in place.
#include <algorithm>
#include <set>
#include <utility>

#include "ops/movement/records.hpp"
#include "ops/movement/walk.hpp"
#include "ops/plan/convert.hpp"
#include "ops/plan/dispatch_builder.hpp"
#include "ops/plan/join_plans.hpp"
#include "ops/plan/kernel_table.hpp"
#include "ops/plan/repack.hpp"
#include "ops/tensor/blocks.hpp"
#include "ops/tensor/draw.hpp"
#include "support/error.hpp"

namespace opgate::movement {
namespace {

constexpr size_t kRowIndices = 2;

/// The roles of a call's operands. The dims before `dim` are batch dims, and those after it form a row.
struct RowWrite {
  size_t cache = 0;
  size_t rows = 0;
  int64_t dim = 0;
  int64_t start = 0;  ///< Where the rows go if there are no indices.
};

RowWrite row_write_of(const Call& call) {
  if (call.op->inputs[0].name == "cache") return {0, 1, call.in(0).rank() - 2};
  return {1, 0, 1, call.attrs.integer("start_pos")};
}

/// The index of each row, as a view whose elements are in the order of the rows. Indices repeat along a batch
/// dim in which they are fewer than the rows.
View index_of_rows(const Call& call, const RowWrite& write, const View& index) {
  const Shape& rows = call.in(write.rows).shape;
  View view{{}, {}, index.offset};
  for (int64_t dim = 0; dim <= write.dim; ++dim) {
    const int64_t own = dim - (write.dim + 1 - std::ssize(index.sizes));
    const int64_t size = own < 0 ? 1 : std::max<int64_t>(index.sizes[own], 1);
    view.sizes.insert(view.sizes.end(), {rows[dim] / size, size});
    view.strides.insert(view.strides.end(), {0, own < 0 ? 0 : index.strides[own]});
  }
  return view;
}

void check_row_indices(const Call& call, const RowWrite& write) {
  const Shape& rows = call.in(write.rows).shape;
  const TensorDesc& index = call.in(kRowIndices);
  bool fits = index.rank() >= 1 && index.rank() <= write.dim + 1 && index.size(-1) == rows[write.dim];
  for (int64_t back = 1; fits && back <= write.dim; ++back) {
    const int64_t size = index.size(-1 - back);
    fits = size == rows[write.dim - back] || (size > 0 && rows[write.dim - back] % size == 0);
  }
  if (!fits) {
    fail(
        "the indices {} must end with one index for each of the {} rows, and their other sizes must divide "
        "those of {}",
        to_string(index.shape), rows[write.dim], to_string(rows));
  }
}

std::vector<TensorType> infer_row_write(Call& call, int64_t least_rank, int64_t most_rank) {
  const RowWrite write = row_write_of(call);
  const TensorDesc& cache = call.in(write.cache);
  const TensorDesc& rows = call.in(write.rows);
  if (cache.rank() < least_rank || cache.rank() > most_rank)
    fail("the cache {} must have {} to {} dims", to_string(cache.shape), least_rank, most_rank);
  Shape same = cache.shape;
  same[write.dim] = rows.rank() == cache.rank() ? rows.shape[write.dim] : 0;
  if (rows.shape != same) {
    fail("the new rows {} may differ from the cache {} only in dim {}", to_string(rows.shape),
         to_string(cache.shape), write.dim);
  }
  const int64_t start = call.has(kRowIndices) ? 0 : write.start;
  if (start < 0 || start > cache.shape[write.dim] - same[write.dim]) {
    fail("{} rows from row {} on do not fit a cache of {} rows", same[write.dim], start,
         cache.shape[write.dim]);
  }
  if (call.has(kRowIndices)) check_row_indices(call, write);
  const ElementFormat& format = cache.format();
  if (format.is_opaque() || (!format.encodes() && &rows.format() != &format))
    fail("opgate does not know how values are quantised to {}", format.name);
  return {TensorType::in_format(format, cache.shape)};
}

void check_distinct_rows(const Tensor& index, int64_t size) {
  std::set<int64_t> seen;
  for (int64_t at = 0; at < index.numel(); ++at) {
    if (at % index.shape().back() == 0) seen.clear();
    const int64_t row = index.integer(at);
    const std::string place =
        row < 0 || row >= size || seen.contains(row) ? to_string(unravel(at, index.shape())) : "";
    if (row < 0 || row >= size)
      fail("index {} at {} is out of range: the cache has rows 0 to {}", row, place, size - 1);
    if (!seen.insert(row).second)
      fail("index {} at {} is repeated, so two rows would be written to one place", row, place);
  }
}

/// Moves each repeated index to the next free row.
void make_rows_distinct(const Call& call, Tensor& index) {
  const RowWrite write = row_write_of(call);
  const int64_t size = call.in(write.cache).shape[write.dim];
  std::set<int64_t> seen;
  for (int64_t at = 0; at < index.numel(); ++at) {
    if (at % index.shape().back() == 0) seen.clear();
    int64_t row = index.integer(at);
    while (!seen.insert(row).second) row = (row + 1) % size;
    index.set_integer(at, row);
  }
}

template <class R>
void expect_row_write(Evaluation<R>& e) {
  const RowWrite write = row_write_of(e.call);
  const Shape& shape = e.call.in(write.cache).shape;
  const int64_t size = shape[write.dim];
  const int64_t count = e.call.in(write.rows).shape[write.dim];
  const int64_t length = numel(std::span(shape).subspan(write.dim + 1));
  const int64_t batches = numel(std::span(shape).first(write.dim));
  // For each row of the result, the new row that it gets, or -1.
  std::vector<int64_t> sources(static_cast<size_t>(batches * size), -1);
  if (e.call.has(kRowIndices)) {
    const Input<R>& index = e.in[kRowIndices];
    check_distinct_rows(index.tensor(), size);
    const View view = index_of_rows(e.call, write, dense_view(index.shape()));
    for (int64_t row = 0; row < batches * count; ++row)
      sources[row / count * size + index.integer(address_of(view, row))] = row;
  } else {
    for (int64_t row = 0; row < batches * count; ++row)
      sources[row / count * size + write.start + row % count] = row;
  }

  const ElementFormat* format = e.call.out().block_format;
  if (format != nullptr) e.copied_blocks.resize(e.out[0].numel() / format->block_elements);
  parallel_for(std::ssize(sources), length, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      const size_t input = sources[row] < 0 ? write.cache : write.rows;
      const int64_t from = (sources[row] < 0 ? row : sources[row]) * length;
      for (int64_t at = 0; at < length; ++at)
        copy_element(e.in[input], from + at, e.out[0], row * length + at);
      if (format == nullptr || e.call.in(input).block_format != format ||
          e.arguments[input].carried != nullptr)
        continue;
      for (int64_t at = 0; at < length; at += format->block_elements) {
        e.copied_blocks[(row * length + at) / format->block_elements] =
            &e.in[input].tensor().blocks()[format->bytes_for(from + at)];
      }
    }
  });
}

/// Copies rows, which have the output's format, to their places in the output.
Dispatch scatter_rows(const Call& call, const RowWrite& write, Binding source, const TensorDesc& rows) {
  const auto raw = [](const TensorDesc& desc) {
    return desc.format().is_block() ? as_words(desc) : as_bits(desc);
  };
  const TensorDesc from = raw(rows);
  TensorDesc to = raw(call.out());
  View places{from.shape, to.strides(), to.layout.offset};
  const int64_t stride = places.strides[write.dim];
  if (!call.has(kRowIndices)) {
    to = {to.dtype,
          from.shape,
          {.kind = LayoutKind::strided,
           .strides = places.strides,
           .offset = places.offset + write.start * stride}};
    return repack(source, from, {Binding::Kind::output, 0, Access::read_write}, to);
  }
  places.strides[write.dim] = 0;
  View index = index_of_rows(call, write, View::of(call.in(kRowIndices)));
  index.sizes.push_back(numel(std::span(from.shape).subspan(write.dim + 1)));
  index.strides.push_back(0);
  return DispatchBuilder("scatter_rows", "ops/movement/scatter_rows.comp")
      .tensor("x", source, from)
      .tensor("indices", Binding::input(kRowIndices), as_bits(call.in(kRowIndices)), index)
      .tensor("y", {Binding::Kind::output, 0, Access::read_write}, to, places)
      .u32(call.out().shape[write.dim])
      .u32(stride)
      .each_element(from);
}

Plan plan_row_write(const Request& request, bool in_place) {
  const Call& call = request.call;
  const RowWrite write = row_write_of(call);
  Plan whole;
  const auto convert = [&](size_t input, const TensorDesc& to, Binding target) {
    const Binding own = Binding::input(input);
    append_plan(whole, conversion(call.in(input), to, request.device), {&own, 1}, {&target, 1});
  };
  if (in_place) {
    whole.contract.alias[0] = write.cache;
  } else {
    convert(write.cache, call.out(), Binding::output());
  }
  TensorDesc rows = call.in(write.rows);
  Binding source = Binding::input(write.rows);
  if (&rows.format() != &call.out().format()) {
    rows = {call.out().dtype, rows.shape, {}, call.out().block_format};
    source = Binding::scratch(whole.scratch.size(), Access::read);
    whole.scratch.push_back(rows);
    convert(write.rows, rows, source);
  }
  whole.dispatches.push_back(scatter_rows(call, write, source, rows));
  return whole;
}

std::optional<std::string> in_place_refusal(const Request& request) {
  const Call& call = request.call;
  const bool has_texture =
      std::ranges::any_of(call.inputs, [](const auto& input) { return input && input->is_texture(); });
  if (!has_texture && call.in(row_write_of(call).cache) == call.out()) return {};
  return "it needs buffers, and an output with the dtype and the layout of the cache";
}

Op row_write_op(std::string name, std::vector<Operand> inputs, std::vector<AttrSpec> attrs) {
  Op op = movement_op(std::move(name), {}, std::move(attrs));
  op.inputs = std::move(inputs);
  op.bound =
      "exact; new rows of a quantised cache follow the format's rule, and the other blocks keep their bytes";
  op.reference = [](auto& e) { expect_row_write(e); };
  op.domain = [](const Call& call, size_t input) -> std::optional<Domain> {
    if (input != kRowIndices) return std::nullopt;
    const RowWrite write = row_write_of(call);
    const int64_t last = std::max<int64_t>(call.in(write.cache).shape[write.dim] - 1, 0);
    return Domain{0, static_cast<double>(last), true, make_rows_distinct};
  };
  const Kernel copying{.name = "copy_and_write",
                       .plan = [](const Request& request) { return plan_row_write(request, false); },
                       .mixed_floats = true,
                       .block_inputs = {0, 1},
                       .block_outputs = true};
  Kernel in_place = copying;
  in_place.name = "in_place";
  in_place.refusal = in_place_refusal;
  in_place.suits = [](const Request&) { return false; };  // A later node may read the old cache.
  in_place.plan = [](const Request& request) { return plan_row_write(request, true); };
  in_place.images = true;  // So that its refusal sees them.
  register_kernels(op, {in_place, copying});
  return op;
}

/// Draws a cache and new rows for it. `shape` lacks the number of rows, which goes at `dim`.
std::pair<TensorType, TensorType> draw_cache_and_rows(Random& random, DType dtype, Shape shape, int64_t dim) {
  shape.insert(shape.begin() + dim, draw_size(random, 1, 20));
  const TensorType cache = draw_maybe_quantised(random, dtype, std::move(shape));
  TensorType rows{dtype, cache.shape};
  rows.shape[dim] = draw_size(random, 0, cache.shape[dim]);
  return {cache, rows};
}

Op set_rows_op() {
  Op op = row_write_op("set_rows", {{"cache"}, {"rows"}, {"index", Role::index}}, {});
  op.infer = [](Call& call) { return infer_row_write(call, 2, 5); };
  op.generate = [](Random& random, DType dtype) {
    Shape shape(static_cast<size_t>(random.between(0, 2)));
    Shape index;
    for (int64_t& size : shape) {
      index.push_back(random.between(1, 3));
      size = index.back() * random.between(1, 2);
    }
    shape.push_back(draw_size(random, 0, 70));
    const auto [cache, rows] = draw_cache_and_rows(random, dtype, shape, std::ssize(index));
    index.push_back(rows.shape[index.size()]);
    return Example{{}, {cache, rows, TensorType{random.pick({DType::i32, DType::i64}), index}}};
  };
  return op;
}

Op update_cache_op() {
  Op op = row_write_op("update_cache", {{"value"}, {"cache"}, {"indices", Role::index, true}},
                       {{"start_pos", AttrType::integer, int64_t{0}}});
  op.aliases = {"update_cache_with_indices"};
  op.infer = [](Call& call) { return infer_row_write(call, 3, 5); };
  op.generate = [](Random& random, DType dtype) {
    const Shape shape{random.between(1, 3), random.between(1, 4), draw_size(random, 0, 70)};
    const auto [cache, rows] = draw_cache_and_rows(random, dtype, shape, 1);
    Example example{{{"start_pos", random.between(0, cache.shape[1] - rows.shape[1])}}, {rows, cache}};
    if (random.chance(0.4))
      example.inputs.emplace_back(
          TensorType{random.pick({DType::i32, DType::i64}), {shape[0], rows.shape[1]}});
    return example;
  };
  return op;
}

}  // namespace

TensorType draw_maybe_quantised(Random& random, DType dtype, Shape shape) {
  if (dtype != DType::f32 || !random.chance(0.6)) return {dtype, std::move(shape)};
  const ElementFormat& format = *random.pick(weight_formats());
  shape.back() = format.block_elements * random.between(1, format.block_elements > 64 ? 2 : 5);
  return TensorType::in_format(format, std::move(shape));
}

std::vector<Op> row_writing_ops() { return {set_rows_op(), update_cache_op()}; }

}  // namespace opgate::movement
