#include "ops/matmul/dispatches.hpp"

#include <algorithm>

#include "ops/matmul/tiles.hpp"
#include "ops/plan/dispatch_builder.hpp"

namespace opgate::matmul {
namespace {

/// Adds the bindings and members that product.glsl needs. `run` is the number of terms that the shader reads
/// with one load.
DispatchBuilder product_dispatch(const std::string& kernel, const char* shader, const Product& product,
                                 int64_t run) {
  // If there is no c, a is bound in its place and is never read. One pipeline then serves both cases.
  const Matrices& c = product.c ? *product.c : product.a;
  const std::array<std::pair<const char*, const Matrices*>, 4> operands{
      {{"a", &product.a}, {"b", &product.b}, {"c", &c}, {"y", &product.y}}};
  DispatchBuilder builder(kernel, shader);
  builder.define("sum_dtype", std::string(name(product.accumulator))).define("RUN", std::to_string(run));
  for (const auto& [label, operand] : operands) {
    builder.tensor(label, binding_of(*operand, operand == &product.y ? Access::write : Access::read),
                   operand->desc, {product.batch, operand->batch, operand->desc.layout.offset});
  }
  for (const auto& [label, operand] : operands) builder.u32(operand->row).u32(operand->column);
  builder.u32(product.m).u32(product.n).u32(product.k).u32(product.c.has_value());
  builder.scalar(product.accumulator, product.alpha).scalar(product.accumulator, product.beta);
  builder.u32(product.a.has_aligned_rows(run)).u32(product.b.has_aligned_rows(run));
  return builder;
}

DispatchBuilder matvec_product(const std::string& kernel, const Product& product, int64_t across,
                               const DeviceTraits& device) {
  const bool halves = size_of(product.a.desc.dtype) == 2 && size_of(product.b.desc.dtype) == 2;
  const int64_t lanes = across > 1 && !device.software ? 1024 : 256;
  return product_dispatch(kernel, "ops/matmul/matvec.comp", product, halves ? 8 : 4)
      .define("LANES", std::to_string(std::min(lanes, device.max_invocations / 16 * 16)))
      .define("ACROSS", std::to_string(across));
}

/// The number of elements in 16 bytes.
int64_t run_of(DType dtype) { return static_cast<int64_t>(16 / size_of(dtype)); }

/// Adds scratch memory for a batch of `sizes`, with rows padded to whole 128-byte cache lines. Returns it,
/// broadcast to `batch`.
Matrices add_packed(Plan& plan, DType dtype, const Shape& sizes, const Shape& batch, int64_t rows,
                    int64_t length) {
  const int64_t pitch = round_up(length, 8 * run_of(dtype));
  plan.scratch.push_back({dtype, {numel(sizes) * rows * pitch}});
  Strides strides = broadcast_strides(sizes, dense_strides(sizes), batch);
  for (int64_t& stride : strides) stride *= rows * pitch;
  return {Holder::scratch(plan.scratch.size() - 1), plan.scratch.back(), strides, pitch, 1, true};
}

}  // namespace

bool is_packed(const Matrices& matrices, int64_t length) {
  const int64_t run = run_of(matrices.desc.dtype);
  return matrices.padded || (matrices.has_aligned_rows(run) && matrices.row >= length && length % run == 0);
}

ProductSize size_of_product(const Product& product) {
  return {numel(product.batch), product.m, product.n, product.k};
}

Binding binding_of(const Matrices& matrices, Access access) {
  switch (matrices.holder.kind) {
    case Holder::Kind::input: return Binding::input(matrices.holder.index);
    case Holder::Kind::output: return Binding::output(matrices.holder.index);
    default: return Binding::scratch(matrices.holder.index, access);
  }
}

Dispatch simple_dispatch(const std::string& kernel, const Product& product,
                         std::array<int64_t, 2> workgroup) {
  const TensorDesc& y = product.y.desc;
  const Grid size = y.is_texture() ? y.extent() : Grid{product.n, product.m, numel(product.batch)};
  const int64_t count = ceil_div(size[0], workgroup[0]) * ceil_div(size[1], workgroup[1]) * size[2];
  return product_dispatch(kernel, "ops/matmul/simple.comp", product, 1)
      .specialize(0, Field::u32(workgroup[0]))
      .specialize(1, Field::u32(workgroup[1]))
      .workgroups(y.numel() == 0 ? 0 : count);
}

Dispatch registers_dispatch(const std::string& kernel, const Product& product) {
  constexpr int64_t kLanes = 8;
  constexpr int64_t kRows = 16;
  constexpr int64_t kColumns = 4;
  return product_dispatch(kernel, "ops/matmul/registers.comp", product, 1)
      .define("LANES", std::to_string(kLanes))
      .define("ROWS", std::to_string(kRows))
      .define("COLUMNS", std::to_string(kColumns))
      .workgroups(Tiling{kRows, kLanes * kColumns}.tiles(size_of_product(product)));
}

Dispatch matvec_dispatch(const std::string& kernel, const Product& product, const DeviceTraits& device) {
  const Product p = product.m > product.n ? product.transposed() : product;
  const int64_t across = p.b.row == 1 && p.n >= 32 ? 16 : 1;
  return matvec_product(kernel, p, across, device)
      .workgroups(Tiling{1, 2 * across}.tiles(size_of_product(p)));
}

Matrices append_matvec_aligning_b(Plan& plan, const std::string& kernel, const Product& product,
                                  const DeviceTraits& device) {
  const Matrices& b = product.b;
  if (product.accumulator != DType::f32 || numel(product.batch) != 1 || b.column != 1 ||
      size_of(product.a.desc.dtype) != size_of(b.desc.dtype) || is_packed(b, product.k)) {
    plan.dispatches.push_back(matvec_dispatch(kernel, product, device));
    return b;
  }
  Matrices copy = add_packed(plan, b.desc.dtype, product.batch, product.batch, product.n, product.k);
  plan.dispatches.push_back(matvec_product(kernel, product, 1, device)
                                .define("COPY")
                                .bind("copy", binding_of(copy, Access::write), copy.desc)
                                .workgroups(Tiling{1, 2}.tiles(size_of_product(product))));
  return copy;
}

void append_tiled(Plan& plan, const std::string& kernel, const Product& product, Reading reading,
                  const Division& division, const DeviceTraits& device) {
  const auto bound = [](const Matrices& matrices, Access access) {
    return Bound{binding_of(matrices, access), matrices.desc};
  };
  TiledProduct tiled{.kernel = kernel,
                     .shader = "ops/matmul/tiled.comp",
                     .size = size_of_product(product),
                     .accumulator = product.accumulator,
                     .a = bound(product.a, Access::read),
                     .b = bound(product.b, Access::read),
                     .y = bound(product.y, Access::write),
                     .alpha = product.alpha,
                     .beta = product.beta,
                     .aligned = reading != Reading::singly,
                     .in_quads = product.y.has_aligned_rows(4) && product.n % 4 == 0};
  if (product.c) tiled.c = {bound(*product.c, Access::read), product.c->row != 0, product.c->column};
  tiled.describe = [&](DispatchBuilder& builder) {
    const std::array operands{&product.a, &product.b, product.c ? &*product.c : &product.a, &product.y};
    if (reading == Reading::b_across) builder.define("B_ACROSS");
    builder.u32(product.k);
    for (const Matrices* operand : operands) builder.u32(operand->desc.layout.offset);
    for (const Matrices* operand : operands) builder.u32(operand->row).u32(operand->column);
    for (const Matrices* operand : operands)
      builder.view(operand->desc, {product.batch, operand->batch, operand->desc.layout.offset});
  };
  append_tiles(plan, tiled, division, device);
}

Matrices with_aligned_rows(Plan& plan, const Matrices& matrices, const Shape& batch, int64_t rows,
                           int64_t length) {
  if (is_packed(matrices, length)) return matrices;

  // A matrix that is broadcast along a batch dim is copied once.
  Shape sizes = batch;
  for (size_t dim = 0; dim < sizes.size(); ++dim) {
    if (matrices.batch[dim] == 0) sizes[dim] = std::min<int64_t>(sizes[dim], 1);
  }
  Matrices copy = add_packed(plan, matrices.desc.dtype, sizes, batch, rows, length);
  const int64_t run = run_of(copy.desc.dtype);
  DispatchBuilder builder("matmul_pack", "ops/matmul/pack.comp");
  builder
      .tensor("x", binding_of(matrices, Access::read), as_bits(matrices.desc),
              {sizes, matrices.batch, matrices.desc.layout.offset})
      .bind("copy", binding_of(copy, Access::write), as_bits(copy.desc));
  builder.u32(matrices.row).u32(matrices.column).u32(rows).u32(length).u32(copy.row / run);
  plan.dispatches.push_back(builder.workgroups(ceil_div(copy.desc.numel() / run, 128)));
  return copy;
}

}  // namespace opgate::matmul
