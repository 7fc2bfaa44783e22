// Reductions, sorting, softmax and norms. ggml has each of them only along the last dim.

#include <algorithm>
#include <limits>
#include <numeric>

#include "node.hpp"

namespace {

/// The first input in f32, with the dims in the attribute `dim` moved to the end and joined into rows.
View reduced_rows(Node& node) {
  const View input = node.builder.as(GGML_TYPE_F32, node.in(0));
  Dims dims = node.integers("dim");
  Dims order(input.shape.size());
  std::iota(order.begin(), order.end(), 0);
  if (dims.empty()) dims = order;
  std::ranges::stable_partition(order, [&](int64_t dim) { return std::ranges::count(dims, dim) == 0; });
  const View moved = input.permuted(order);
  const int64_t rows = node.out().count();
  if (dims.size() == 1 && moved.rank() <= GGML_MAX_DIMS) return node.builder.dense_rows(moved);
  return node.builder.reshape(moved, {rows, input.count() / rows});
}

Results translate_sum(Node& node) {
  require(is_float_type(node.out().type()), "sums of this dtype");
  const View rows = reduced_rows(node);
  if (node.is("sum") && node.out().count() == 1)
    return {node.result(ggml_sum(node.context(), node.builder.tensor(rows)))};
  return {
      node.result((node.is("sum") ? ggml_sum_rows : ggml_mean)(node.context(), node.builder.tensor(rows)))};
}

/// For each row of a dense f32 tensor, the elements at that row's indices.
View picked(Node& node, const View& rows, const View& indices) {
  const Builder& builder = node.builder;
  const int64_t count = rows.count() / rows.size(-1);
  return View::of(ggml_get_rows(node.context(), builder.tensor(rows.reshaped({count, rows.size(-1), 1})),
                                builder.tensor(builder.reshape(indices, {count, indices.count() / count}))))
      .reshaped(indices.shape);
}

Results translate_extreme(Node& node) {
  const Builder& builder = node.builder;
  node.promise.flags |= OPGATE_ANY_TIE;
  const View moved = reduced_rows(node);
  const View rows = builder.dense(moved).reshaped({node.out().count(), moved.size(-1)});
  const bool lowest = std::string_view(node.given.op).ends_with("min");
  ggml_tensor* source = builder.tensor(rows);
  const View indices =
      node.result(ggml_argmax(node.context(), lowest ? ggml_neg(node.context(), source) : source));
  if (node.is("argmax") || node.is("argmin")) return {indices};
  if (node.outputs.size() == 1) return {picked(node, rows, indices)};
  return {picked(node, rows, indices), indices};
}

/// Runs `along_rows` with the dim in the attribute `dim` as the last one.
Translator along_dim(const std::function<Results(Node&, const View&)>& along_rows) {
  return [=](Node& node) {
    const int64_t dim = node.integer("dim");
    Results results = along_rows(node, node.builder.as(GGML_TYPE_F32, node.in(0).swapped(dim, -1)));
    for (View& result : results) result = result.swapped(dim, -1);
    return results;
  };
}

Results sorted_rows(Node& node, const View& input) {
  require(!node.is_set("stable") || node.integer("stable") == 0, "stable sort");
  node.promise.flags |= OPGATE_ANY_TIE;
  const View rows = node.builder.dense(input);
  ggml_tensor* source = node.builder.tensor(rows.reshaped({rows.count() / rows.size(-1), rows.size(-1)}));
  const bool is_top = node.is("topk");
  const bool descending = node.integer(is_top ? "largest" : "descending") != 0;
  View indices;
  if (is_top && descending && node.integer("sorted") == 0) {
    Dims shape = rows.shape;
    if (!shape.empty()) shape.back() = node.integer("k");
    indices =
        View::of(ggml_top_k(node.context(), source, static_cast<int>(node.integer("k")))).reshaped(shape);
  } else {
    indices = View::of(ggml_argsort(node.context(), source,
                                    descending ? GGML_SORT_ORDER_DESC : GGML_SORT_ORDER_ASC))
                  .reshaped(rows.shape);
    if (is_top && rows.rank() > 0) indices = indices.sliced(-1, 0, node.integer("k"));
  }
  if (node.is("argsort")) return {indices};
  return {picked(node, rows, indices), indices};
}

/// A view whose folding to 4 dims keeps the last dim as it is.
ggml_tensor* rows_tensor(const Builder& builder, const View& view) {
  if (view.rank() <= GGML_MAX_DIMS) return builder.tensor(view);
  return builder.tensor(builder.reshape(view, {view.count() / view.size(-1), view.size(-1)}));
}

Results translate_masked_softmax(Node& node) {
  const Builder& builder = node.builder;
  require(node.real("softcap") == 0, "soft cap in SOFT_MAX");
  const View input = builder.dense_f32(node.in(0)).with_rank(GGML_MAX_DIMS);
  ggml_tensor* mask = nullptr;
  if (node.has(1)) {
    const View given = builder.f32_or_f16(node.in(1), GGML_TYPE_F16).with_rank(GGML_MAX_DIMS);
    mask = builder.tensor(
        builder.dense(builder.repeat(given, {given.size(0), given.size(1), input.size(2), input.size(3)})));
  }
  ggml_tensor* result = ggml_soft_max_ext(node.context(), builder.tensor(input), mask, node.real("scale"),
                                          mask == nullptr ? 0 : node.real("max_bias"));
  if (node.has(2)) ggml_soft_max_add_sinks(result, builder.tensor(builder.dense_f32(node.in(2))));
  return {node.result(result)};
}

/// Applies the weight and the bias, which are the second and third inputs, in this shape.
View with_affine(Node& node, View result, const Dims& shape) {
  if (node.has(1)) result = combine(node, ggml_mul, result, node.builder.reshape(node.in(1), shape));
  if (node.has(2)) result = combine(node, ggml_add, result, node.builder.reshape(node.in(2), shape));
  return node.builder.reshape(result, node.out().shape);
}

Results translate_row_norm(Node& node) {
  const Builder& builder = node.builder;
  const Dims normalized = node.integers("normalized_shape");
  const int64_t width = product_of(normalized);
  View rows = builder.as(GGML_TYPE_F32, node.in(0));
  if (normalized.size() != 1 || rows.rank() > GGML_MAX_DIMS)
    rows = builder.reshape(rows, {rows.count() / width, width});
  const float eps = node.is_set("eps") ? node.real("eps") : std::numeric_limits<float>::epsilon();
  require(eps >= 0, "negative eps");
  const auto norm = node.is("rms_norm") ? ggml_rms_norm : ggml_norm;
  ggml_tensor* result = norm(node.context(), builder.tensor(builder.dense_rows(rows)), eps);
  return {with_affine(node, View::of(result).reshaped(rows.shape), {width})};
}

Results translate_group_norm(Node& node) {
  const View& input = node.in(0);
  const int64_t channels = input.size(1);
  const View planes = node.builder.dense_f32(input).reshaped(
      {input.size(0), channels, 1, input.count() / input.size(0) / channels});
  ggml_tensor* result = ggml_group_norm(node.context(), node.builder.tensor(planes),
                                        static_cast<int>(node.integer("num_groups")), node.real("eps"));
  return {with_affine(node, View::of(result), {channels, 1, 1})};
}

}  // namespace

void add_row_ops(Translators& ops) {
  ops["sum"] = ops["mean"] = translate_sum;
  for (const char* name : {"amax", "amin", "argmax", "argmin", "max", "min"}) ops[name] = translate_extreme;
  ops["sort"] = ops["argsort"] = ops["topk"] = along_dim(sorted_rows);
  ops["cumsum"] = along_dim([](Node& node, const View& input) -> Results {
    require(is_float_type(node.out().type()), "sums of this dtype");
    ggml_tensor* rows = rows_tensor(node.builder, node.builder.dense_rows(input));
    return {View::of(ggml_cumsum(node.context(), rows)).reshaped(input.shape)};
  });
  ops["softmax"] = along_dim([](Node& node, const View& input) -> Results {
    ggml_tensor* rows = rows_tensor(node.builder, node.builder.dense(input));
    return {View::of(ggml_soft_max(node.context(), rows)).reshaped(input.shape)};
  });
  ops["l2_norm"] = along_dim([](Node& node, const View& input) -> Results {
    ggml_tensor* rows = rows_tensor(node.builder, node.builder.dense_rows(input));
    return {View::of(ggml_l2_norm(node.context(), rows, node.real("eps"))).reshaped(input.shape)};
  });
  ops["masked_softmax"] = translate_masked_softmax;
  ops["layer_norm"] = ops["rms_norm"] = translate_row_norm;
  ops["group_norm"] = translate_group_norm;
}
