// col2im adds each column of its input, as one block, to its place in an image. So it is a transposed
// convolution whose input has a plane for each tap, and which has no weights.
#include "ops/numerics/sum.hpp"
#include "ops/plan/kernel_table.hpp"
#include "ops/tensor/draw.hpp"
#include "ops/window/kernels.hpp"
#include "ops/window/records.hpp"
#include "support/error.hpp"
#include "support/os/parallel.hpp"

namespace opgate::window {
namespace {

/// An axis whose input counts the blocks.
Axis block_axis(const Attrs& attrs, int64_t dim) {
  const auto attr = [&](std::string_view name) { return attrs.integers(name)[dim]; };
  Axis axis{attr("output_size"), attr("output_size"), attr("kernel_size"),
            attr("stride"),      attr("padding"),     attr("dilation")};
  axis.input = window_count(axis, false);
  return axis;
}

Geometry block_geometry(const Call& call) {
  Geometry geometry{.sliding = Sliding::transposed,
                    .batch = call.in(0).size(-3),
                    .rows = block_axis(call.attrs, 0),
                    .columns = block_axis(call.attrs, 1)};
  geometry.groups = call.in(0).size(-2) / geometry.kernel_taps();
  return geometry;
}

std::vector<TensorType> infer_col2im(Call& call) {
  const TensorDesc& x = call.in(0);
  if (x.rank() != 2 && x.rank() != 3)
    fail("the input {} must be (C * taps, L) or (N, C * taps, L)", to_string(x.shape));
  for (const char* attr : {"output_size", "kernel_size", "dilation", "stride"})
    resolve_spatial(call, attr, 2, 1);
  resolve_spatial(call, "padding", 2, 0);
  const Geometry geometry = block_geometry(call);
  if (x.size(-2) % geometry.kernel_taps() != 0 || x.size(-1) != geometry.plane()) {
    fail("the input {} must have a multiple of {} rows, and one column for each of the {} blocks",
         to_string(x.shape), geometry.kernel_taps(), geometry.plane());
  }
  Shape shape{geometry.groups, geometry.rows.output, geometry.columns.output};
  if (x.rank() == 3) shape.insert(shape.begin(), geometry.batch);
  return {{x.dtype, shape}};
}

template <class R>
void expect_col2im(Evaluation<R>& e) {
  const Geometry geometry = block_geometry(e.call);
  const Windows windows(geometry, {.row = geometry.columns.kernel, .column = 1});
  parallel_for(geometry.outputs(), geometry.most_taps(), [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      const Place place = Place::of(geometry, index);
      Sum<R> sum(e.math);
      windows.each_tap(place, [&](int64_t block, int64_t tap) {
        sum.add(e.in[0][block + (place.plane * (geometry.kernel_taps() - 1) + tap) * geometry.plane()]);
      });
      e.out[0].set(index, sum.result());
    }
  });
}

void describe_col2im(DispatchBuilder& builder, const Call& call, size_t /*output*/) {
  const Geometry geometry = block_geometry(call);
  const TensorDesc& x = call.in(0);
  const auto [batch, tap, unused, block] = plane_strides(x.strides(), 1);
  const Layout first_taps{
      .kind = LayoutKind::strided,
      .strides = {batch, tap * geometry.kernel_taps(), block * geometry.columns.input, block},
      .offset = x.layout.offset};
  const Shape shape{geometry.batch, geometry.groups, geometry.rows.input, geometry.columns.input};
  add_frame(builder, geometry, {x.dtype, shape, first_taps}, call.out());
  builder.u32(tap);
}

Example draw_col2im(Random& random, DType dtype) {
  // The windows of a pool are the blocks.
  const Example pool = draw_pool(random, dtype, 2, true);
  Shape shape = pool.inputs[0].value().shape;
  Attrs attrs{{"output_size", Shape(shape.end() - 2, shape.end())}, {"stride", Shape{2, 1}}};
  for (const char* attr : {"kernel_size", "dilation", "padding", "stride"}) {
    if (pool.attrs.has(attr)) attrs.set(attr, pool.attrs.get(attr));
  }
  const Geometry geometry{.rows = block_axis(attrs, 0), .columns = block_axis(attrs, 1)};
  if (geometry.kernel_taps() * geometry.plane() > 4000) return draw_col2im(random, dtype);
  shape.pop_back();
  shape.back() = geometry.plane();
  shape.rbegin()[1] = random.between(1, 3) * geometry.kernel_taps();
  return {attrs, {TensorType{dtype, shape}}};
}

}  // namespace

Op col2im_op() {
  Op op = window_op("col2im", kFloats,
                    {{"output_size", AttrType::integers},
                     {"kernel_size", AttrType::integers},
                     {"dilation", AttrType::integers, Shape{1}},
                     {"padding", AttrType::integers, Shape{0}},
                     {"stride", AttrType::integers, Shape{1}}});
  op.bound = "K·ε·Σ|x| over the K blocks that overlap at an element, none where no order rounds";
  op.infer = infer_col2im;
  op.reference = [](auto& e) { expect_col2im(e); };
  op.generate = draw_col2im;
  op.flops = [](const Call& call) { return static_cast<double>(call.in(0).numel()); };
  register_kernels(op, fold_kernels({"col2im", "ops/window/col2im.comp", block_geometry, describe_col2im}));
  return op;
}

}  // namespace opgate::window
