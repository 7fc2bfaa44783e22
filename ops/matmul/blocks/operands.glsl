// The operands of y = x * transpose(w) + c, as `start_dispatch` binds them. Each Tensor gives the address of a
// batch's matrix, and each `steps` is that matrix's row and column stride. With EXPERTS, c is not added: it
// holds the index of each batch's matrix of weights.
#include "ops/plan/glsl/tensor.glsl"

#define Sum VALUE(sum_dtype)

layout(binding = 0) uniform Params {
  Tensor x;
  Tensor w;
  Tensor c;
  Tensor y;
  uvec2 x_steps;
  uvec2 w_steps;
  uvec2 c_steps;
  uvec2 y_steps;
  uint tokens;  // The rows of x.
  uint rows;    // The rows of w.
  uint k;
  uint has_c;
  uint expert_step;
} params;

INPUT(1, x)
INPUT(2, w)
INPUT(3, c)
OUTPUT(4, y)
LOCATOR(locate_x, params.x)
LOCATOR(locate_w, params.w)
LOCATOR(locate_c, params.c)
LOCATOR(locate_y, params.y)

uint count_tiles(uint size, uint tile) { return (size + tile - 1u) / tile; }

// The first token, the first row and the batch of this workgroup's tile. Tiles of the same weights run together.
uvec3 own_tile(uint tokens, uint rows) {
  uint down = count_tiles(params.tokens, tokens);
  uint across = count_tiles(params.rows, rows);
  uint index = workgroup_index();
  if (down == 1u && index < across) return uvec3(0u, index * rows, 0u);
  return uvec3(index % down * tokens, index / down % across * rows, index / (down * across));
}

// A row past the end stands for the last row. Its results are never stored.
uint x_row(uint batch, uint token) { return locate_x(batch) + min(token, params.tokens - 1u) * params.x_steps.x; }

uint w_start(uint batch) {
#ifdef EXPERTS
  return locate_w(batch) + uint(load_c(locate_c(batch))) * params.expert_step;
#else
  return locate_w(batch);
#endif
}

uint w_row(uint start, uint row) { return start + min(row, params.rows - 1u) * params.w_steps.x; }

// `starts` holds where the batch's c and y start.
void put(Sum sum, uvec2 starts, uint token, uint row) {
  if (token >= params.tokens || row >= params.rows) return;
#ifndef EXPERTS
  if (params.has_c != 0u) sum += Sum(load_c(starts.x + token * params.c_steps.x + row * params.c_steps.y));
#endif
  store_y(starts.y + token * params.y_steps.x + row * params.y_steps.y, VALUE(y_dtype)(sum));
}
