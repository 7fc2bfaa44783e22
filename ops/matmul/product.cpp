#include "ops/matmul/product.hpp"

#include <algorithm>
#include <utility>

#include "ops/graph/op.hpp"

namespace opgate::matmul {
namespace {

/// A factor as rows of k terms, broadcast to `batch`. A vector is one row.
Matrices factor_of(const Call& call, size_t input, bool k_is_last, const Shape& batch) {
  const TensorDesc& desc = call.in(input);
  Shape shape = batch;
  shape.insert(shape.end(), {desc.size(-2), desc.size(-1)});
  const Matrices matrices = Matrices::of(Holder::input(input), desc, shape);
  return k_is_last || desc.rank() == 1 ? matrices : matrices.transposed();
}

/// An operand that is broadcast to the output. If a factor is a vector, the output has no dim for it.
Matrices like_output(Holder holder, const TensorDesc& desc, const Shape& output, bool has_m, bool has_n) {
  Strides strides = broadcast_strides(desc.shape, desc.strides(), output);
  const auto take_last = [&strides] {
    const int64_t last = strides.back();
    strides.pop_back();
    return last;
  };
  const int64_t column = has_n ? take_last() : 0;
  const int64_t row = has_m ? take_last() : 0;
  return {holder, desc, strides, row, column};
}

bool flag(const Call& call, std::string_view name) {
  return call.attrs.has(name) && call.attrs.boolean(name);
}

/// Each batch dim becomes two: the matrices of weights, and the inputs that share each of them.
Product grouped_product(const Call& call) {
  const auto whole = [](Holder holder, const TensorDesc& desc) {
    return Matrices::of(holder, desc, desc.shape);
  };
  const TensorDesc& weight = call.in(0);
  Product product{.m = call.in(1).size(-2),
                  .n = weight.size(-2),
                  .k = weight.size(-1),
                  .a = whole(Holder::input(1), call.in(1)),
                  .b = whole(Holder::input(0), weight),
                  .y = whole(Holder::output(), call.out()),
                  .accumulator = accumulator_for(call.data_dtype())};
  for (int64_t dim = weight.rank() - 2; dim-- > 0;) {
    const int64_t matrices = weight.shape[dim];
    const int64_t repeats = matrices == 0 ? 1 : call.in(1).shape[dim] / matrices;
    product.batch.insert(product.batch.begin(), {matrices, repeats});
    for (Strides* strides : {&product.a.batch, &product.y.batch})
      strides->insert(strides->begin() + dim, (*strides)[dim] * repeats);
    product.b.batch.insert(product.b.batch.begin() + dim + 1, 0);
  }
  return product;
}

}  // namespace

Matrices Matrices::of(Holder holder, const TensorDesc& desc, const Shape& shape) {
  return like_output(holder, desc, shape, true, true);
}

Matrices Matrices::transposed() const { return {holder, desc, batch, column, row}; }

Slab Matrices::slab(const Shape& shape, int64_t index, int64_t rows, int64_t columns) const {
  int64_t first = desc.layout.offset;
  for (size_t dim = shape.size(); dim-- > 0; index /= shape[dim]) first += index % shape[dim] * batch[dim];
  return {first, rows, columns, row, column};
}

bool Matrices::has_aligned_rows(int64_t run) const {
  const auto aligned = [run](int64_t stride) { return stride % run == 0; };
  return !desc.is_texture() && column == 1 && aligned(row) && aligned(desc.layout.offset) &&
         std::ranges::all_of(batch, aligned);
}

Product Product::transposed() const {
  Product other = *this;
  std::swap(other.m, other.n);
  std::swap(other.a, other.b);
  if (c) other.c = c->transposed();
  other.y = y.transposed();
  return other;
}

Product Product::rows(int64_t first, int64_t count) const {
  Product part = *this;
  part.m = count;
  part.a.desc.layout.offset += first * a.row;
  part.y.desc.layout.offset += first * y.row;
  if (c) part.c->desc.layout.offset += first * c->row;
  return part;
}

Product Product::folded() const {
  Product other = *this;
  std::vector<Matrices*> along_m{&other.a, &other.y};
  if (c) along_m.push_back(&*other.c);
  while (!other.batch.empty()) {
    const int64_t size = other.batch.back();
    const auto continues_rows = [&](const Matrices* operand) {
      return other.m == 1 || operand->batch.back() == operand->row * other.m;
    };
    if (size != 1 && (other.b.batch.back() != 0 || !std::ranges::all_of(along_m, continues_rows))) break;
    for (Matrices* operand : along_m) {
      if (other.m == 1 && size != 1) operand->row = operand->batch.back();
      operand->batch.pop_back();
    }
    other.b.batch.pop_back();
    other.batch.pop_back();
    other.m *= size;
  }
  return other;
}

Product product_of(const Call& call) {
  if (call.op->name == "mul_mat") return grouped_product(call);
  const bool addend_first = call.op->name == "addmm";
  const size_t a = addend_first ? 1 : 0;
  const size_t b = a + 1;
  const size_t c = addend_first ? 0 : 2;
  const bool has_m = call.in(a).rank() > 1;
  const bool has_n = call.in(b).rank() > 1;
  const bool trans_a = flag(call, "trans_a");

  Product product{.accumulator = accumulator_for(call.data_dtype())};
  const TensorDesc& y = call.out();
  product.batch.assign(y.shape.begin(), y.shape.end() - int{has_m} - int{has_n});
  product.m = has_m ? y.shape[product.batch.size()] : 1;
  product.n = has_n ? y.shape.back() : 1;
  product.k = call.in(a).size(trans_a ? -2 : -1);
  product.a = factor_of(call, a, !trans_a, product.batch);
  product.b = factor_of(call, b, call.op->name == "linear" || flag(call, "trans_b"), product.batch);
  product.y = like_output(Holder::output(), y, y.shape, has_m, has_n);

  const bool scaled = call.attrs.has("alpha");
  if (scaled) {
    product.alpha = call.attrs.get("alpha");
    product.beta = call.attrs.get("beta");
  }
  if (call.has(c) && (!scaled || call.attrs.real("beta") != 0)) {
    product.c = like_output(Holder::input(c), call.in(c), y.shape, has_m, has_n);
  }
  return product;
}

Product expert_product(const Call& call) {
  const Shape& batch = call.in(2).shape;
  const auto rows_of = [&](Holder holder, const TensorDesc& desc) {
    Strides strides = broadcast_strides(desc.shape, desc.strides(), {batch[0], batch[1], desc.size(-1)});
    const int64_t column = strides.back();
    strides.pop_back();
    return Matrices{holder, desc, strides, 0, column};
  };
  const TensorDesc& weight = call.in(0);
  return {.batch = batch,
          .m = 1,
          .n = weight.shape[1],
          .k = weight.shape[2],
          .a = rows_of(Holder::input(1), call.in(1)),
          .b = {Holder::input(0), weight, {0, 0}, weight.strides()[1], weight.strides()[2]},
          .c = Matrices{Holder::input(2), call.in(2), call.in(2).strides()},
          .y = rows_of(Holder::output(), call.out()),
          .accumulator = accumulator_for(call.data_dtype())};
}

bool sums_along_last_dim(const Call& call, size_t input) {
  const std::string& op = call.op->name;
  return input == 0 || call.in(input).rank() == 1 || op == "linear" || op.starts_with("mul_mat");
}

Call row_major(Call call) {
  for (std::optional<TensorDesc>& input : call.inputs) {
    if (input) input->layout = {};
  }
  call.outputs[0].layout = {};
  return call;
}

bool broadcasts_to(const Shape& shape, const Shape& target) {
  const auto fits = [](int64_t size, int64_t wanted) { return size == 1 || size == wanted; };
  return shape.size() <= target.size() && std::equal(shape.rbegin(), shape.rend(), target.rbegin(), fits);
}

}  // namespace opgate::matmul
