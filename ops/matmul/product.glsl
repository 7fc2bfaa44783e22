// The operands of y = alpha * a * transpose(b) + beta * c, as product_dispatch binds them. Each Tensor is the
// view of a batch, and gives the address of a matrix; each `steps` is that matrix's row and column stride.
#include "ops/plan/glsl/tensor.glsl"

#define Sum VALUE(sum_dtype)

layout(binding = 0) uniform Params {
  Tensor a;
  Tensor b;
  Tensor c;
  Tensor y;
  uvec2 a_steps;
  uvec2 b_steps;
  uvec2 c_steps;
  uvec2 y_steps;
  uint m;
  uint n;
  uint k;
  uint has_c;
  Sum alpha;
  Sum beta;
  uint a_aligned;  // Its rows can be read in whole runs: see runs.glsl.
  uint b_aligned;
} params;

INPUT(1, a)
INPUT(2, b)
INPUT(3, c)
OUTPUT(4, y)
LOCATOR(locate_a, params.a)
LOCATOR(locate_b, params.b)
LOCATOR(locate_c, params.c)
LOCATOR(locate_y, params.y)

uint ceil_div(uint a, uint b) { return (a + b - 1u) / b; }

Sum addend(uint c_start, uint row, uint column) {
  return params.beta * Sum(load_c(c_start + row * params.c_steps.x + column * params.c_steps.y));
}

// The output element whose dot product is `sum`. `c_start` is where the batch's c starts.
VALUE(y_dtype) finished(Sum sum, uint c_start, uint row, uint column) {
  sum *= params.alpha;
  if (params.has_c != 0u) sum += addend(c_start, row, column);
  return VALUE(y_dtype)(sum);
}

#if !y_image
// Finishes and stores an element, unless it is outside the output. `starts` holds where the batch's c and y
// start.
void put(Sum sum, uvec2 starts, uint row, uint column) {
  if (row >= params.m || column >= params.n) return;
  store_y(starts.y + row * params.y_steps.x + column * params.y_steps.y, finished(sum, starts.x, row, column));
}
#endif

// The first row, the first column and the batch of this workgroup's tile of the output. Tiles are numbered
// column by column within bands of a few tile rows, so that workgroups that run together find both factors in
// the cache.
uvec3 tile_of_workgroup(uvec2 tile) {
  const uint BAND = 4u;
  uint down = ceil_div(params.m, tile.x);
  uint across = ceil_div(params.n, tile.y);
  // A product with a single row of tiles is so quick that the divisions below would add noticeably to its
  // time.
  if (down == 1u && workgroup_index() < across) return uvec3(0u, workgroup_index() * tile.y, 0u);
  uint index = workgroup_index() % (down * across);
  uint top = index / (BAND * across) * BAND;
  uint height = min(BAND, down - top);
  index -= top * across;
  return uvec3(uvec2(top + index % height, index / height) * tile, workgroup_index() / (down * across));
}
