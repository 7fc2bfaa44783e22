#include "ops/movement/walk.hpp"
#include "ops/plan/dispatch_builder.hpp"
#include "ops/plan/kernel_table.hpp"
#include "ops/tensor/draw.hpp"
#include "ops/window/records.hpp"

namespace opgate::window {
namespace {

/// `which` is 0 for the rows and 1 for the columns. The attributes must be normalised.
Axis unfolded_axis(const Call& call, size_t which) {
  const auto value = [&](const char* name) { return call.attrs.integers(name)[which]; };
  Axis axis{.input = call.in(0).size(static_cast<int64_t>(which) - 2),
            .kernel = value("kernel_size"),
            .stride = value("stride"),
            .padding = value("padding"),
            .dilation = value("dilation")};
  axis.output = window_count(axis, false);
  return axis;
}

std::vector<TensorType> infer_im2col(Call& call) {
  check_spatial(call.in(0), 2);
  for (const char* name : {"kernel_size", "dilation", "stride"}) resolve_spatial(call, name, 2, 1);
  resolve_spatial(call, "padding", 2, 0);
  const Axis rows = unfolded_axis(call, 0);
  const Axis columns = unfolded_axis(call, 1);
  check_shape({call.in(0).size(-3), rows.kernel, columns.kernel});
  Shape shape(call.in(0).shape.begin(), call.in(0).shape.end() - 3);
  shape.push_back(call.in(0).size(-3) * rows.kernel * columns.kernel);
  shape.push_back(rows.output * columns.output);
  return {{call.in(0).dtype, shape}};
}

template <class R>
void expect_im2col(Evaluation<R>& e) {
  const Axis rows = unfolded_axis(e.call, 0);
  const Axis columns = unfolded_axis(e.call, 1);
  const int64_t windows = rows.output * columns.output;
  const auto coordinate = [](const Axis& axis, int64_t window, int64_t tap) {
    const int64_t at = window * axis.stride - axis.padding + tap * axis.dilation;
    return at < axis.input ? at : -1;
  };
  parallel_for(e.out[0].numel() / windows, windows, [&](int64_t begin, int64_t end) {
    for (int64_t tap = begin; tap < end; ++tap) {
      const int64_t plane = tap / (rows.kernel * columns.kernel);
      for (int64_t window = 0; window < windows; ++window) {
        const int64_t row = coordinate(rows, window / columns.output, tap / columns.kernel % rows.kernel);
        const int64_t column = coordinate(columns, window % columns.output, tap % columns.kernel);
        // An element in the padding keeps its initial value, which is zero.
        if (row < 0 || column < 0) continue;
        movement::copy_element(e.in[0], (plane * rows.input + row) * columns.input + column, e.out[0],
                               tap * windows + window);
      }
    }
  });
}

Plan plan_im2col(const Request& request) {
  const Call& call = request.call;
  DispatchBuilder builder("im2col", "ops/window/im2col.comp");
  builder.tensor("x", Binding::input(0), as_bits(call.in(0)))
      .tensor("y", Binding::output(), as_bits(call.out()));
  const Axis rows = unfolded_axis(call, 0);
  const Axis columns = unfolded_axis(call, 1);
  for (const auto member :
       {&Axis::input, &Axis::output, &Axis::kernel, &Axis::stride, &Axis::padding, &Axis::dilation})
    builder.u32(columns.*member).u32(rows.*member);
  return {{}, {builder.each_element(call.out())}};
}

Example draw_im2col(Random& random, DType dtype) {
  const auto pair = [&](int64_t min, int64_t max) {
    return Shape{random.between(min, max), random.between(min, max)};
  };
  const Shape kernel = pair(1, 4);
  const Shape dilation = pair(1, 2);
  const auto size = [&](size_t dim) { return (kernel[dim] - 1) * dilation[dim] + draw_size(random, 1, 12); };
  const int64_t rows = size(0);
  const Shape shape = draw_planes(random, {rows, size(1)});
  return {{{"kernel_size", kernel}, {"dilation", dilation}, {"padding", pair(0, 2)}, {"stride", pair(1, 3)}},
          {TensorType{dtype, shape}}};
}

}  // namespace

Op im2col_op() {
  Op op = window_op("im2col", kAllDTypes,
                    {{"kernel_size", AttrType::integers},
                     {"dilation", AttrType::integers, Shape{1}},
                     {"padding", AttrType::integers, Shape{0}},
                     {"stride", AttrType::integers, Shape{1}}});
  op.bound = "exact: it copies, and the padding is zero";
  op.subnormals = Subnormals::kept;
  op.infer = infer_im2col;
  op.reference = []<class R>(Evaluation<R>& e) { expect_im2col(e); };
  op.generate = draw_im2col;
  op.flops = [](const Call&) { return 0.0; };
  register_kernels(op, {{.name = "im2col", .plan = plan_im2col}});
  return op;
}

}  // namespace opgate::window
