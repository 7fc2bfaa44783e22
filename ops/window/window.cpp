#include <algorithm>
#include <utility>

#include "ops/graph/registry.hpp"
#include "ops/tensor/draw.hpp"
#include "ops/window/records.hpp"
#include "support/error.hpp"

namespace opgate {
namespace window {

Op window_op(std::string name, DTypeSet dtypes, std::vector<AttrSpec> attrs) {
  Op op;
  op.name = std::move(name);
  op.family = "windows";
  op.inputs = {{"self"}};
  op.attrs = std::move(attrs);
  op.dtypes = dtypes;
  return op;
}

std::vector<int64_t> resolve_spatial(Call& call, std::string_view attr, size_t dims, int64_t min) {
  std::vector<int64_t> values = call.attrs.integers(attr);
  if (values.size() != 1 && values.size() != dims) {
    fail("{} is {}, but must hold one value{}", attr, to_string(values),
         dims == 1   ? ""
         : dims == 2 ? " or two"
                     : " or three");
  }
  for (const int64_t value : values) {
    if (value < min || value > kMaxElements) {
      fail("{} is {}, but must be from {} to {}", attr, to_string(values), min, kMaxElements);
    }
  }
  values.resize(dims, values[0]);
  call.attrs.set(attr, values);
  return values;
}

void check_spatial(const TensorDesc& x, int64_t dims) {
  if (x.rank() != dims + 1 && x.rank() != dims + 2) {
    fail("the input {0} must be (C, {1}) or (N, C, {1})", to_string(x.shape),
         dims == 1   ? "L"
         : dims == 2 ? "H, W"
                     : "D, H, W");
  }
  if (numel(std::span(x.shape).last(dims)) == 0)
    fail("the input {} has an empty spatial dim", to_string(x.shape));
}

void check_reach(const Axis& axis) {
  if (axis.input + 2 * axis.padding > kMaxElements || axis.reach() > kMaxElements) {
    fail("a size of {} padded by {}, or a window that spans {}, is past the limit of {}", axis.input,
         axis.padding, axis.reach(), kMaxElements);
  }
}

int64_t window_count(const Axis& axis, bool ceil_mode) {
  check_reach(axis);
  const int64_t room = axis.input + 2 * axis.padding - axis.reach() + (ceil_mode ? axis.stride - 1 : 0);
  if (room < 0) {
    fail("a window that spans {} does not fit a size of {} padded by {}", axis.reach(), axis.input,
         axis.padding);
  }
  const int64_t last = room / axis.stride;
  return ceil_mode && last * axis.stride >= axis.input + axis.padding ? last : last + 1;
}

Shape with_plane(Shape shape, const Shape& plane) {
  std::copy(plane.rbegin(), plane.rend(), shape.rbegin());
  return shape;
}

Shape draw_planes(Random& random, Shape shape) {
  shape.insert(shape.begin(), draw_size(random, 1, numel(shape) > 200 ? 5 : 17));
  if (!random.chance(0.2)) shape.insert(shape.begin(), draw_size(random, 0, 3));
  return shape;
}

}  // namespace window

std::vector<Op> window_ops() {
  using namespace window;
  std::vector<Op> ops;
  for (const auto& group : {convolution_ops(),
                            max_pool_ops(),
                            average_pool_ops(),
                            upsample_ops(),
                            {grid_sampler_op(), col2im_op(), im2col_op()}}) {
    ops.insert(ops.end(), group.begin(), group.end());
  }
  return ops;
}

}  // namespace opgate
