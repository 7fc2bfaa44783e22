// Ops that only move elements. Most become a view, which ggml then copies to the output.

#include <algorithm>
#include <array>
#include <cmath>

#include "node.hpp"

namespace {

/// Adds or removes dims of size 1, which never needs a copy.
View with_unit_dims(const View& view, const Dims& shape) {
  View result{view.base, shape, dense_strides(shape), view.offset};
  size_t from = 0;
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    if (shape[dim] == 1) continue;
    while (view.shape[from] == 1) ++from;
    result.strides[dim] = view.strides[from++];
  }
  return result;
}

View joined_views(Node& node) {
  const Builder& builder = node.builder;
  require(node.out().rank() <= GGML_MAX_DIMS, "tensors with so many dims for this op");
  ggml_tensor* all = nullptr;
  for (const std::optional<View>& input : node.inputs) {
    ggml_tensor* part = builder.tensor(builder.dense_rows(builder.as(node.out().type(), *input)));
    require(!ggml_is_quantized(part->type) && ggml_type_size(part->type) <= 4, "CONCAT for this dtype");
    all = all == nullptr ? part
                         : ggml_concat(node.context(), all, part,
                                       static_cast<int>(node.out().rank() - 1 - node.integer("dim")));
  }
  return node.inputs.size() == 1 ? node.in(0) : node.result(all);
}

View padded(Node& node) {
  require(!node.is_set("value") || (node.real("value") == 0 && !std::signbit(node.real("value"))),
          "PAD with a value other than zero");
  const Dims pads = node.integers("pad");
  View input = node.builder.as(GGML_TYPE_F32, node.in(0)).with_rank(GGML_MAX_DIMS);
  const View output = node.out().with_rank(GGML_MAX_DIMS);
  std::array<int, GGML_MAX_DIMS> before{};
  std::array<int, GGML_MAX_DIMS> after{};
  for (size_t axis = 0; axis < before.size(); ++axis) {
    const auto dim = static_cast<int64_t>(3 - axis);
    before[axis] = static_cast<int>(2 * axis < pads.size() ? pads[2 * axis] : 0);
    after[axis] = static_cast<int>(output.size(dim) - input.size(dim)) - before[axis];
    require(before[axis] >= 0 && after[axis] >= 0, "PAD by a negative amount");
  }
  return node.result(ggml_pad_ext(node.context(), node.builder.tensor(input), before[0], after[0], before[1],
                                  after[1], before[2], after[2], before[3], after[3]));
}

View triangle(Node& node) {
  const View input = node.builder.dense_f32(node.in(0));
  const bool lower = node.is("tril");
  const int64_t diagonal = node.integer("diagonal");
  require(input.size(-1) == input.size(-2) && (diagonal == 0 || diagonal == (lower ? -1 : 1)),
          "TRI of this shape");
  const ggml_tri_type with_diagonal = lower ? GGML_TRI_TYPE_LOWER_DIAG : GGML_TRI_TYPE_UPPER_DIAG;
  const ggml_tri_type without = lower ? GGML_TRI_TYPE_LOWER : GGML_TRI_TYPE_UPPER;
  const View squares =
      input.reshaped({input.count() / input.size(-1) / input.size(-1), input.size(-1), input.size(-1)});
  return node.result(
      ggml_tri(node.context(), node.builder.tensor(squares), diagonal == 0 ? with_diagonal : without));
}

/// The table is [..., rows, columns], and the indices are [..., count] with the same batch dims.
View rows_at(Node& node, const View& table, const View& indices) {
  const Builder& builder = node.builder;
  require(is_float_type(table.type()) || ggml_is_quantized(table.type()) || table.type() == GGML_TYPE_I32,
          "GET_ROWS for this dtype");
  return View::of(ggml_get_rows(node.context(),
                                builder.tensor(builder.dense_rows(table).with_rank(GGML_MAX_DIMS)),
                                builder.tensor(builder.indices(indices).with_rank(3))));
}

View selected(Node& node) {
  const Builder& builder = node.builder;
  const View indices = builder.reshape(builder.indices(node.in(1)), {node.in(1).count()});
  if (node.is("embedding")) return rows_at(node, node.in(0), indices).reshaped(node.out().shape);
  const int64_t dim = node.integer("dim");
  const View table = node.in(0).swapped(dim, 0);
  const int64_t rows = table.rank() == 0 ? 1 : table.size(0);
  return rows_at(node, builder.reshape(table, {rows, table.count() / rows}), indices)
      .reshaped(node.out().swapped(dim, 0).shape)
      .swapped(dim, 0);
}

/// Each element is a row of its own.
View gathered(Node& node) {
  const Builder& builder = node.builder;
  const int64_t dim = node.integer("dim");
  const View indices = builder.indices(node.in(1)).swapped(dim, -1);
  View table = node.in(0).swapped(dim, -1);
  for (int64_t outer = 0; outer + 1 < table.rank(); ++outer)
    table = table.sliced(outer, 0, indices.size(outer));
  const int64_t rows = indices.count() / indices.size(-1);
  return rows_at(node, builder.reshape(table, {rows, table.size(-1), 1}),
                 builder.reshape(indices, {rows, indices.size(-1)}))
      .reshaped(indices.shape)
      .swapped(dim, -1);
}

/// Writes rows into `cache`, which is a view of `whole`, and returns `whole` as it is afterwards.
View with_rows_set(Node& node, const View& whole, const View& cache, const View& rows, const View& indices) {
  const Builder& builder = node.builder;
  const ggml_type type = cache.type();
  require(is_float_type(type) || ggml_get_type_traits(type)->from_float_ref != nullptr,
          "SET_ROWS for this dtype");
  require(!ggml_is_quantized(rows.type()), "SET_ROWS that copies blocks");
  require(cache.has_dense_rows(), "SET_ROWS into rows with gaps");
#ifdef GGML_HAS_ROPE_OFFSET  // ggml gained f16 rows before it gained that offset.
  const View source = builder.f32_or_f16(rows, GGML_TYPE_F16);
#else
  const View source = builder.as(GGML_TYPE_F32, rows);
#endif
  return Builder::after(ggml_set_rows(node.context(), builder.tensor(cache.with_rank(GGML_MAX_DIMS)),
                                      builder.tensor(builder.dense_rows(source).with_rank(GGML_MAX_DIMS)),
                                      builder.tensor(indices.with_rank(3))),
                        whole);
}

View updated_cache(Node& node) {
  const View whole = node.writable(1);
  const View& value = node.in(0);
  if (node.has(2)) {
    const View indices = with_unit_dims(node.in(2), {value.size(0), 1, value.size(1)});
    return with_rows_set(node, whole, whole.swapped(1, 2), value.swapped(1, 2), indices);
  }
  return Builder::after(
      node.builder.copy(value, whole.sliced(1, node.integer("start_pos"), value.size(1))).base, whole);
}

View filled(Node& node) {
  require(is_float_type(node.out().type()), "FILL for this dtype");
  float value = std::string_view(node.given.op).starts_with("ones") ? 1 : 0;
  for (const char* attr : {"fill_value", "value", "s"}) value = node.is_set(attr) ? node.real(attr) : value;
  require(!node.has(1), "FILL from a tensor");
  return node.result(
      ggml_fill(node.context(), node.builder.fresh(GGML_TYPE_F32, node.out().shape).base, value));
}

void add_views(std::map<std::string, std::function<View(Node&)>>& moves) {
  moves["clone"] = [](Node& node) { return node.in(0); };
  moves["cast"] = [](Node& node) {
    require(node.in(0).type() != GGML_TYPE_I32 || node.out().type() != GGML_TYPE_I64, "copy from i32 to i64");
    // The result is undefined for a float that i32 can't hold.
    if (node.out().type() == GGML_TYPE_I32) node.promise = {};
    return node.in(0);
  };
  moves["permute"] = [](Node& node) { return node.in(0).permuted(node.integers("dims")); };
  moves["transpose"] = [](Node& node) {
    return node.in(0).swapped(node.integer("dim0"), node.integer("dim1"));
  };
  moves["t"] = [](Node& node) { return node.in(0).swapped(0, -1); };
  // A copy takes the elements in row-major order, whatever the two shapes are.
  moves["reshape"] = [](Node& node) { return node.in(0); };
  moves["squeeze"] =
      moves["unsqueeze"] = [](Node& node) { return with_unit_dims(node.in(0), node.out().shape); };
  moves["slice"] = [](Node& node) {
    const int64_t dim = node.integer("dim");
    return node.in(0).sliced(dim, node.integer("start"), node.out().size(dim), node.integer("step"));
  };
  moves["select"] = [](Node& node) {
    const int64_t dim = node.integer("dim");
    const int64_t size = node.in(0).size(dim);
    return with_unit_dims(node.in(0).sliced(dim, (node.integer("index") + size) % size, 1), node.out().shape);
  };
  moves["crop"] = [](Node& node) {
    View view = node.in(0);
    view.shape = node.out().shape;
    return view;
  };
  moves["unfold"] = [](Node& node) {
    View input = node.in(0).with_rank(std::max<int64_t>(node.in(0).rank(), 1));
    const int64_t dim = node.integer("dimension");
    if (node.in(0).rank() == 0) return input;
    View view = input.sliced(dim, 0, node.out().size(dim), node.integer("step"));
    view.shape.push_back(node.out().size(-1));
    view.strides.push_back(input.strides[dim]);
    return view;
  };
}

}  // namespace

void add_movement_ops(Translators& ops) {
  std::map<std::string, std::function<View(Node&)>> moves;
  add_views(moves);
  moves["expand"] =
      moves["repeat"] = [](Node& node) { return node.builder.repeat(node.in(0), node.out().shape); };
  moves["copy"] = [](Node& node) { return node.builder.repeat(node.in(1), node.out().shape); };
  moves["cat"] = joined_views;
  moves["constant_pad_nd"] = moves["pad_round"] = padded;
  moves["reflection_pad1d"] = [](Node& node) {
    const Dims pads = node.integers("padding");
    require(pads[0] >= 0 && pads[1] >= 0, "PAD by a negative amount");
    return node.result(ggml_pad_reflect_1d(node.context(),
                                           node.builder.tensor(node.builder.dense_f32(node.in(0))),
                                           static_cast<int>(pads[0]), static_cast<int>(pads[1])));
  };
  moves["tril"] = moves["triu"] = triangle;
  moves["embedding"] = moves["index_select"] = selected;
  moves["gather"] = gathered;
  moves["get_rows"] = [](Node& node) {
    return rows_at(node, node.in(0), node.in(1)).reshaped(node.out().shape);
  };
  moves["set_rows"] = [](Node& node) {
    const View cache = node.writable(0);
    return with_rows_set(node, cache, cache, node.in(1), node.in(2));
  };
  moves["update_cache"] = updated_cache;
  for (const char* name :
       {"full", "zeros", "ones", "scalar_tensor", "full_like", "zeros_like", "ones_like", "fill"})
    moves[name] = filled;

  for (const auto& [name, move] : moves) {
    ops[name] = [move = move](Node& node) -> Results {
      node.promise = copy_promise(node.builder.device().traits);
      const View moved = move(node);
      // Only these ops keep a block's bytes. The others work on values, which an output quantises anew.
      const bool keeps_blocks = node.is("cast") || node.is("set_rows") || node.is("update_cache");
      const bool has_blocks = ggml_is_quantized(moved.type()) && moved.type() == node.out().type();
      return {has_blocks && !keeps_blocks ? node.builder.as(GGML_TYPE_F32, moved) : moved};
    };
  }
  ops["split_with_sizes"] = [](Node& node) {
    node.promise = copy_promise(node.builder.device().traits);
    const int64_t dim = node.integer("dim");
    Results parts;
    int64_t start = 0;
    for (const View& output : node.outputs) {
      parts.push_back(node.in(0).sliced(dim, start, output.size(dim)));
      start += output.size(dim);
    }
    return parts;
  };
  ops["arange"] = [](Node& node) -> Results {
    require(is_float_type(node.out().type()) && node.real("end") > node.real("start"), "ARANGE of this kind");
    ggml_tensor* result =
        ggml_arange(node.context(), node.real("start"), node.real("end"), node.real("step"));
    require(ggml_nelements(result) == node.out().count(), "way to count these steps in f32");
    return {node.result(result)};
  };
}
