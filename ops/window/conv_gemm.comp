// A convolution as an implicit matrix product of each group's filters and the output pixels of the whole
// batch. The outer loop runs over the kernel's taps, and the inner loop over a slab (a fixed number) of
// channels. So a pixel's bounds are checked once for each slab.
#version 460
#include "ops/window/glsl/filter.glsl"

const uint kLanes = 256u;
const uint kPixels = 128u;
const uint kFilters = 64u;
const uint kSlab = 16u;
const uint kInputsEach = kSlab * kPixels / kLanes;

layout(local_size_x = kLanes) in;

LOCATOR(locate_y, params.y)

shared float inputs[kSlab][kPixels];
shared vec4 weights[kSlab][kFilters / 4u];

// The input coordinate that a tap reads. If the tap reads no input, the result is past the input's size.
uint source_of(Axis axis, uint at, uint tap) {
#ifdef TRANSPOSED
  uint scaled = at + axis.padding - tap * axis.dilation;
  return int(scaled) >= 0 && scaled % axis.stride == 0u ? scaled / axis.stride : axis.inputs;
#else
  return at * axis.stride + tap * axis.dilation - axis.padding;
#endif
}

uint plane_size() { return params.frame.rows.outputs * params.frame.columns.outputs; }

// The row-major index of a pixel's output for a group's first filter.
uint first_output(uint group, uint pixel) {
  uint batch = pixel / plane_size();
  return pixel + ((batch * params.frame.groups + group) * params.frame.filters - batch) * plane_size();
}

void main() {
  uint filters = params.frame.filters;
  uint pixels = params.y.count / (params.frame.groups * filters);
  uvec2 tiles = (uvec2(filters, pixels) + uvec2(kFilters, kPixels) - 1u) / uvec2(kFilters, kPixels);
  uint group = workgroup_index() / (tiles.x * tiles.y);
  if (group >= params.frame.groups) return;
  uint first_filter = workgroup_index() % tiles.x * kFilters;
  uint first_pixel = workgroup_index() / tiles.x % tiles.y * kPixels;
  uint lane = gl_LocalInvocationID.x;

  // An invocation fetches one pixel's inputs and four filters' weights. It computes those filters at eight
  // pixels that are 16 apart, so that neighbouring invocations store to neighbouring addresses. A partial
  // tile fetches its last pixel or filter again.
  Place place = place_of(first_output(group, min(first_pixel + lane % kPixels, pixels - 1u)));
  uint quad = lane / 16u;
  uvec4 members = first_filter + quad * 4u + uvec4(0u, 1u, 2u, 3u);
  vec4 sums[8];
  [[unroll]] for (uint i = 0u; i < 8u; ++i) sums[i] = vec4(0.0);

  for (uvec3 tap = uvec3(0u); tap.z < params.frame.depth;) {
    uvec2 at = uvec2(source_of(params.frame.columns, place.column, tap.x),
                     source_of(params.frame.rows, place.row, tap.y));
    bool inside = at.x < params.frame.columns.inputs && at.y < params.frame.rows.inputs;
    float fetched[kInputsEach];
    [[unroll]] for (uint i = 0u; i < kInputsEach; ++i) {
      uint channel = tap.z + lane / kPixels * kInputsEach + i;
      fetched[i] = inside && channel < params.frame.depth ? input_at(place.origin, uvec3(at, channel)) : 0.0;
    }
    vec4 fetched_weights = vec4(0.0);
    uvec3 own_tap = uvec3(tap.xy, tap.z + lane % kSlab);
    if (own_tap.z < params.frame.depth) {
      [[unroll]] for (uint i = 0u; i < 4u; ++i) {
        fetched_weights[i] = weight_at(group, min(members[i], filters - 1u), own_tap);
      }
    }

    barrier();
    [[unroll]] for (uint i = 0u; i < kInputsEach; ++i) {
      inputs[lane / kPixels * kInputsEach + i][lane % kPixels] = fetched[i];
    }
    weights[lane % kSlab][quad ^ lane % kSlab] = fetched_weights;
    barrier();

    for (uint k = 0u; k < kSlab; ++k) {
      vec4 weight = weights[k][quad ^ k];
      [[unroll]] for (uint i = 0u; i < 8u; ++i) sums[i] += weight * inputs[k][lane % 16u + 16u * i];
    }
    if (++tap.x == params.frame.columns.kernel) tap = uvec3(0u, tap.y + 1u, tap.z);
    if (tap.y == params.frame.rows.kernel) tap = uvec3(0u, 0u, tap.z + kSlab);
  }

  [[dont_unroll]] for (uint j = 0u; j < 4u && members.x + j < filters; ++j) {
    float bias = bias_of(group, members.x + j);
    [[unroll]] for (uint i = 0u; i < 8u; ++i) {
      uint pixel = first_pixel + lane % 16u + 16u * i;
      if (pixel < pixels) {
        store_y(locate_y(first_output(group, pixel) + (members.x + j) * plane_size()), sums[i].x + bias);
      }
      sums[i] = sums[i].yzwx;
    }
  }
}
