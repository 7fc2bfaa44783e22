#include "ops/movement/placement.hpp"

#include <algorithm>
#include <cstdlib>
#include <optional>

#include "ops/movement/fill.hpp"
#include "ops/movement/walk.hpp"
#include "ops/plan/dispatch_builder.hpp"
#include "ops/plan/kernel_table.hpp"

namespace opgate::movement {
namespace {

struct PlacedDim {
  int64_t size = 1;  ///< The size of this dim in the output.
  int64_t shift = 0;
  int64_t extent = 1;  ///< The size of this dim in the input.
  int64_t stride = 0;
};

/// The dims, innermost first. There are at least two, because a diagonal needs two.
std::vector<PlacedDim> placed_dims(const Placement& placement, const View& x, const Shape& output) {
  std::vector<PlacedDim> dims(std::max<size_t>(output.size(), 2));
  for (size_t i = 0; i < output.size(); ++i) {
    dims[i].size = output.rbegin()[i];
    if (i < placement.shifts.size()) dims[i].shift = placement.shifts.rbegin()[i];
    if (i < x.sizes.size()) dims[i].extent = x.sizes.rbegin()[i];
    if (i < x.sizes.size()) dims[i].stride = x.strides.rbegin()[i];
  }
  return dims;
}

/// The address of the input element that an output element copies, if there is one.
std::optional<int64_t> placed_address(const Placement& placement, const std::vector<PlacedDim>& dims,
                                      int64_t index) {
  const int64_t diagonal = index % dims[0].size - index / dims[0].size % dims[1].size;
  if (diagonal < placement.lowest_diagonal || diagonal > placement.highest_diagonal) return std::nullopt;
  int64_t address = 0;
  for (const PlacedDim& dim : dims) {
    int64_t at = index % dim.size - dim.shift;
    if (placement.outside == Outside::repeat) at %= dim.extent;
    if (placement.outside == Outside::reflect) at = dim.extent - 1 - std::abs(dim.extent - 1 - std::abs(at));
    if (placement.outside == Outside::replicate) at = std::clamp<int64_t>(at, 0, dim.extent - 1);
    if (at < 0 || at >= dim.extent) return std::nullopt;
    address += at * dim.stride;
    index /= dim.size;
  }
  return address;
}

template <class R>
void expect_placed(Evaluation<R>& e, const Placement& placement) {
  Expected& y = e.out[0];
  const DType dtype = e.in[0].dtype();
  const std::vector<PlacedDim> dims = placed_dims(placement, dense_view(e.in[0].shape()), y.shape());
  const Ball<R> real_fill =
      is_float(dtype) ? fill_as_number(e.math, placement.fill, wider_float(dtype, y.dtype())) : Ball<R>{};
  const int64_t integer_fill = is_float(dtype) ? 0 : fill_as_integer(placement.fill, dtype);
  parallel_for(y.numel(), std::ssize(dims), [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      if (const std::optional<int64_t> address = placed_address(placement, dims, index)) {
        copy_element(e.in[0], *address, y, index);
      } else if (is_float(dtype)) {
        y.set(index, real_fill);
      } else {
        y.set_integer(index, integer_fill);
      }
    }
  });
}

Dispatch placing_dispatch(const Call& call, const Placement& placement) {
  const TensorDesc x = as_bits(call.in(0));
  const TensorDesc y = as_bits(call.out());
  std::vector<PlacedDim> dims = placed_dims(placement, View::of(x), y.shape);
  DispatchBuilder builder("place", "ops/movement/place.comp");
  builder.bind("x", Binding::input(0), x)
      .tensor("y", Binding::output(), y)
      .u32(std::ssize(dims))
      .u32(x.layout.offset)
      .u32(static_cast<int64_t>(placement.outside))
      .i32(placement.lowest_diagonal)
      .i32(placement.highest_diagonal)
      .scalar(y.dtype, static_cast<int64_t>(fill_bits(placement.fill, call.out().dtype)));
  dims.resize(kMaxRank);
  for (const PlacedDim& dim : dims) builder.u32(dim.size).i32(dim.shift).u32(dim.extent).u32(dim.stride);
  return builder.each_element(y);
}

}  // namespace

void define_placement(Op& op, const std::function<Shape(Call&)>& shape,
                      const std::function<Placement(const Call&)>& placement) {
  op.infer = [shape](Call& call) { return std::vector<TensorType>{{call.in(0).dtype, shape(call)}}; };
  op.reference = [placement](auto& e) { expect_placed(e, placement(e.call)); };
  const auto plan = [placement](const Request& request) {
    return Plan{.dispatches = {placing_dispatch(request.call, placement(request.call))}};
  };
  register_kernels(op, {{.name = "place", .plan = plan}});
}

}  // namespace opgate::movement
