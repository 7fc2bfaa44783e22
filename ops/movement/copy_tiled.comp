// Copies between tensors whose innermost dims differ. A workgroup reads a tile along the source's innermost
// dim and writes it along the output's, so that both are coalesced.
#version 460
#include "ops/plan/glsl/tensor.glsl"

const uint kRowsAtOnce = LANES / TILE;
const uint kSteps = TILE / kRowsAtOnce;

layout(local_size_x = LANES) in;

struct Dim {
  uint size;
  int x_stride;
  int y_stride;
};

layout(binding = 0) uniform Params {
  Tensor x;  // The dims outside the tile.
  Tensor y;
  Dim written;  // The output's innermost dim.
  Dim fetched;  // The source's innermost dim.
} params;

INPUT(1, x)
OUTPUT(2, y)
LOCATOR(locate_x, params.x)
LOCATOR(locate_y, params.y)

shared VALUE(x_dtype) tile[TILE * TILE];

// The XOR spreads both a row and a column over all the banks, with no padding.
uint slot(uint written, uint fetched) { return written * TILE + (fetched ^ written); }

void main() {
  uvec2 sizes = uvec2(params.written.size, params.fetched.size);
  uvec2 tiles = (sizes + TILE - 1u) / TILE;
  uint group = workgroup_index();
  uint band = group / tiles.x;
  // A workgroup runs very briefly, so each division before its loads lowers the bandwidth.
  uint plane = 0u;
  uvec2 starts = uvec2(params.x.offset, params.y.offset);
  if (band >= tiles.y) {
    plane = band / tiles.y;
    if (plane >= params.y.count) return;
    starts = uvec2(locate_x(plane), locate_y(plane));
  }
  uvec2 corner = uvec2(group - band * tiles.x, band - plane * tiles.y) * TILE;
  uint lane = gl_LocalInvocationID.x % TILE;
  uint row = gl_LocalInvocationID.x / TILE;

  // A partial tile reads its last row and column again, so that no load waits on a branch.
  uint source = starts.x + min(corner.y + lane, sizes.y - 1u) * uint(params.fetched.x_stride);
  VALUE(x_dtype) held[kSteps];
  [[unroll]] for (uint i = 0u; i < kSteps; ++i) {
    uint written = min(corner.x + row + i * kRowsAtOnce, sizes.x - 1u);
    held[i] = load_x(source + written * uint(params.written.x_stride));
  }
  [[unroll]] for (uint i = 0u; i < kSteps; ++i) tile[slot(row + i * kRowsAtOnce, lane)] = held[i];
  barrier();

  [[unroll]] for (uint i = 0u; i < kSteps; ++i) held[i] = tile[slot(lane, row + i * kRowsAtOnce)];
  if (corner.x + lane >= sizes.x) return;
  uint target = starts.y + (corner.x + lane) * uint(params.written.y_stride);
  [[unroll]] for (uint i = 0u; i < kSteps; ++i) {
    uint fetched = corner.y + row + i * kRowsAtOnce;
    if (fetched < sizes.y) store_y(target + fetched * uint(params.fetched.y_stride), held[i]);
  }
}
