#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ops/graph/op.hpp"
#include "ops/window/geometry.hpp"

namespace opgate::window {

std::vector<Op> convolution_ops();
std::vector<Op> max_pool_ops();
std::vector<Op> average_pool_ops();
std::vector<Op> upsample_ops();
Op grid_sampler_op();
Op col2im_op();
Op im2col_op();

/// What all ops of this family share: one input `self`.
Op window_op(std::string name, DTypeSet dtypes, std::vector<AttrSpec> attrs);

/// Rewrites a list attribute to one value for each spatial dim, and returns it. A single value applies to all
/// dims. Throws Error for any other length, and for a value below `min` or too large for a coordinate.
std::vector<int64_t> resolve_spatial(Call& call, std::string_view attr, size_t dims, int64_t min);

/// Throws Error unless the input has an optional batch dim, a channel dim and these spatial dims, none of
/// them empty.
void check_spatial(const TensorDesc& x, int64_t dims);

/// Throws Error if a padded input or a window is too long for 32-bit coordinates.
void check_reach(const Axis& axis);

/// The number of windows that fit a padded input, which must be at least one. With `ceil_mode` the last
/// window may extend past the end, if it starts before the trailing padding.
int64_t window_count(const Axis& axis, bool ceil_mode);

/// The input's shape with other sizes in its last dims.
Shape with_plane(Shape shape, const Shape& plane);

// What the max and average pools share. An average pool has no dilation.

/// `kernel_size`, `stride`, `padding` and `ceil_mode`.
std::vector<AttrSpec> pool_attrs();
/// Checks those attributes and `dilation`, if the op has it. Returns the output's shape.
Shape pooled_shape(Call& call, int64_t dims);
/// The number of spatial dims of a checked call of any pool.
int64_t pool_dims(const Call& call);
Geometry pool_geometry(const Call& call);
Example draw_pool(Random& random, DType dtype, int64_t dims, bool dilated);

/// Draws (C, ...) or (N, C, ...) with these spatial sizes.
Shape draw_planes(Random& random, Shape shape);

}  // namespace opgate::window
