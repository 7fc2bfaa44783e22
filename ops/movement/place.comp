// Copies a tensor into another: shifted, repeated, mirrored or cut along a diagonal. All other elements get one value.
#version 460
#include "ops/plan/glsl/tensor.glsl"

const uint kRepeat = 1u;
const uint kReflect = 2u;
const uint kReplicate = 3u;

struct Dim {
  uint size;    // The size of this dim in the output.
  int shift;    // The output coordinate of the input's first element.
  uint extent;  // The size of this dim in the input.
  uint stride;
};

layout(binding = 0) uniform Params {
  Tensor y;
  uint rank;  // At least 2.
  uint x_offset;
  uint outside;
  int lowest_diagonal;
  int highest_diagonal;
  VALUE(y_dtype) fill;
  Dim dims[8];  // Innermost first.
} params;

INPUT(1, x)
OUTPUT(2, y)

VALUE(y_dtype) compute(uint index) {
  int diagonal = int(index % params.dims[0].size) - int(index / params.dims[0].size % params.dims[1].size);
  bool inside = diagonal >= params.lowest_diagonal && diagonal <= params.highest_diagonal;
  uint address = params.x_offset;
  for (uint dim = 0u; dim < params.rank; ++dim) {
    uint outer = index / params.dims[dim].size;
    // A coordinate before the start of the input wraps around to a large number, which is past its end.
    uint at = index - outer * params.dims[dim].size - uint(params.dims[dim].shift);
    int last = int(params.dims[dim].extent) - 1;
    if (params.outside == kRepeat) at %= params.dims[dim].extent;
    if (params.outside == kReflect) at = uint(last - abs(last - abs(int(at))));
    if (params.outside == kReplicate) at = uint(clamp(int(at), 0, last));
    inside = inside && at < params.dims[dim].extent;
    address += at * params.dims[dim].stride;
    index = outer;
  }
  if (!inside) return params.fill;
  return load_x(address);
}

#include "ops/plan/glsl/each_element.glsl"
