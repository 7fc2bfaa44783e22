#include "builder.hpp"

#include <algorithm>

namespace {

/// No Vulkan device needs a buffer's offset to be aligned to more.
constexpr size_t kOffsetAlignment = 256;

size_t bytes_of(ggml_type type, int64_t elements) {
  require(elements % ggml_blck_size(type) == 0, "views that split a block");
  return ggml_row_size(type, elements);
}

bool is_aligned(const View& view) {
  return (view.base->view_offs + bytes_of(view.type(), view.offset)) % kOffsetAlignment == 0;
}

/// ggml's CPU back end says that it supports every copy, and aborts on those that it lacks.
bool can_copy(const View& from, const View& to) {
  if (from.type() == to.type()) return true;
  if (from.type() == GGML_TYPE_I32 || ggml_is_quantized(from.type()))
    return to.type() == GGML_TYPE_F32 && (from.type() == GGML_TYPE_I32 || to.has_dense_rows());
  if (to.type() == GGML_TYPE_I32) return from.type() == GGML_TYPE_F32;
  if (ggml_is_quantized(to.type())) {
    return is_float_type(from.type()) && from.has_dense_rows() &&
           ggml_get_type_traits(to.type())->from_float_ref != nullptr;
  }
  return is_float_type(from.type()) && is_float_type(to.type());
}

}  // namespace

bool is_float_type(ggml_type type) {
  return type == GGML_TYPE_F32 || type == GGML_TYPE_F16 || type == GGML_TYPE_BF16;
}

Builder::Builder(const Device& device, size_t capacity)
    : device_(device),
      context_(ggml_init(
          {.mem_size = capacity * ggml_tensor_overhead() + ggml_graph_overhead_custom(capacity, false),
           .no_alloc = true})) {}

ggml_tensor* Builder::tensor(const View& view) const {
  const View four = view.folded();
  if (four.has_layout_of(View::of(four.base))) return four.base;
  const ggml_type type = four.type();
  require(!ggml_is_quantized(type) || four.strides[3] == 1, "blocks along any dim but the last");
  // ggml's own functions for views assume dense rows, and elements that do not overlap.
  ggml_tensor* made = ggml_view_1d(context(), four.base, ggml_blck_size(type), bytes_of(type, four.offset));
  for (int dim = 0; dim < GGML_MAX_DIMS; ++dim) {
    made->ne[dim] = four.shape[3 - dim];
    if (dim == 0) {
      made->nb[0] = ggml_type_size(type) * (made->ne[0] == 1 ? 1 : four.strides[3]);
    } else if (made->ne[dim] > 1) {
      made->nb[dim] = bytes_of(type, four.strides[3 - dim]);
    } else {
      // The stride has no effect on any address, but ggml reads it to tell whether the tensor is permuted.
      made->nb[dim] = made->nb[0] * made->ne[0] / ggml_blck_size(type);
      for (int inner = 1; inner < dim; ++inner)
        made->nb[dim] = std::max(made->nb[dim], made->nb[inner] * made->ne[inner]);
    }
  }
  return made;
}

View Builder::fresh(ggml_type type, const Dims& shape) const {
  const View four = View{.shape = shape, .strides = dense_strides(shape)}.folded();
  require(four.shape[3] % ggml_blck_size(type) == 0, "rows that are not whole blocks");
  const Dims sizes(four.shape.rbegin(), four.shape.rend());
  return {ggml_new_tensor(context(), type, GGML_MAX_DIMS, sizes.data()), shape, dense_strides(shape)};
}

View Builder::constant_bytes(ggml_type type, const Dims& shape, std::span<const std::byte> bytes) {
  View view = fresh(type, shape);
  constants_.push_back({view.base, {bytes.begin(), bytes.end()}});
  return view;
}

View Builder::after(ggml_tensor* writer, const View& view) {
  // A view of a view starts where that one starts.
  const auto start =
      static_cast<int64_t>((writer->view_offs - view.base->view_offs) / ggml_type_size(view.type()));
  return {writer, view.shape, view.strides, view.offset - start * ggml_blck_size(view.type())};
}

View Builder::copy(const View& from, const View& to) const {
  if (!can_copy(from, to)) {
    const bool through_f32 = (is_float_type(from.type()) || ggml_is_quantized(from.type())) &&
                             (from.type() != GGML_TYPE_F32 || !from.has_dense_rows());
    if (!through_f32) {
      throw Refusal(std::string("ggml has no copy from ") + ggml_type_name(from.type()) + " to " +
                    ggml_type_name(to.type()));
    }
    return copy(copy(from, fresh(GGML_TYPE_F32, from.shape)), to);
  }
  // On the CPU, ggml quantises only into dense tensors.
  if (device_.traits.cpu && ggml_is_quantized(to.type()) && from.type() != to.type() && !to.is_dense())
    return copy(copy(from, fresh(to.type(), to.shape)), to);
  return after(ggml_cpy(context(), tensor(from), tensor(to)), to);
}

View Builder::as(ggml_type type, const View& view) const {
  if (view.type() == type) return view;
  require(is_float_type(view.type()) || ggml_is_quantized(view.type()), "form of this op for this dtype");
  return copy(view, fresh(type, view.shape));
}

View Builder::dense(const View& view) const {
  if (view.is_dense() && is_aligned(view)) return view;
  return View::of(ggml_cont(context(), tensor(view))).reshaped(view.shape);
}

View Builder::dense_rows(const View& view) const { return view.has_dense_rows() ? view : dense(view); }

View Builder::aligned_rows(const View& view) const {
  return is_aligned(view) ? dense_rows(view) : dense(view);
}

View Builder::f32_or_f16(const View& view, ggml_type result) const {
  return view.type() == GGML_TYPE_F16 && result == GGML_TYPE_F16 ? view : as(GGML_TYPE_F32, view);
}

View Builder::indices(const View& view) const {
  return view.type() == GGML_TYPE_I64 ? dense(low_halves(*this, view)) : view;
}

View Builder::reshape(const View& view, const Dims& shape) const {
  return view.shape == shape ? view : (view.is_dense() ? view : dense(view)).reshaped(shape);
}

View Builder::repeat(const View& view, const Dims& shape) const {
  if (view.count() == product_of(shape)) return reshape(view, shape);
  const size_t bytes = ggml_type_size(view.type());
  require(!ggml_is_quantized(view.type()) && (bytes == 2 || bytes == 4), "REPEAT for this dtype");
  const Dims sizes = View{.shape = shape, .strides = dense_strides(shape)}.with_rank(GGML_MAX_DIMS).shape;
  ggml_tensor* source = tensor(dense_rows(view).with_rank(GGML_MAX_DIMS));
  return View::of(ggml_repeat_4d(context(), source, sizes[3], sizes[2], sizes[1], sizes[0]), shape.size());
}

View low_halves(const Builder& builder, const View& view) {
  View halves = view;
  halves.base = ggml_view_1d(builder.context(), view.base, 1, 0);
  halves.base->type = GGML_TYPE_I32;
  std::ranges::fill(halves.base->nb, 2 * sizeof(int32_t));
  halves.base->nb[0] = sizeof(int32_t);
  halves.base->ne[0] = 2;
  halves.offset *= 2;
  for (int64_t& stride : halves.strides) stride *= 2;
  return halves;
}
