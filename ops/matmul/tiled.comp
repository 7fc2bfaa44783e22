// A batch of matrix products in tiles: see tiles/frame.glsl. With ALIGNED, the factors consist of aligned runs.
// Otherwise they may have any strides.
#version 460
#include "ops/matmul/tiles/frame.glsl"

layout(binding = 0) uniform Params {
  TILE_MEMBERS
  uint k;
  uvec4 offsets;  // Of a, b, c and y.
  uvec2 a_steps;  // The strides of a row and a column.
  uvec2 b_steps;
  uvec2 c_steps;
  uvec2 y_steps;
  Tensor a;  // The view of a batch.
  Tensor b;
  Tensor c;
  Tensor y;
} params;

#include "ops/matmul/tiles/operands.glsl"

LOCATOR(locate_a, params.a)
LOCATOR(locate_b, params.b)
LOCATOR(locate_c, params.c)
LOCATOR(locate_y, params.y)

uvec4 starts;

// Most products have one batch, and loading the views would add noticeably to a small one's time.
uint open_batch(uint batch) {
  starts = params.offsets;
  if (batch != 0u) starts = uvec4(locate_a(batch), locate_b(batch), locate_c(batch), locate_y(batch));
  return (params.k + RUN - 1u) / RUN;
}

#define RowA uint
#define RowB uint
#define Terms uint

Terms terms_at(uint run) { return run; }

#ifdef ALIGNED

#define PLAIN_ROWS

RowA row_of_a(uint row) { return (starts.x + row * params.a_steps.x) / RUN; }
Run read_a(RowA row, Terms run) { return run_of_a(row + run); }

#ifdef B_ACROSS
uint term_count() { return params.k; }
RowB rows_of_b(uint first_row, uint term) { return (starts.y + first_row + term * params.b_steps.y) / RUN; }
Run read_b(RowB rows, uint terms_later) { return run_of_b(rows + terms_later * (params.b_steps.y / RUN)); }
#else
RowB row_of_b(uint row) { return (starts.y + row * params.b_steps.x) / RUN; }
Run read_b(RowB row, Terms run) { return run_of_b(row + run); }
#endif

#else

#define READER(x)                                                                  \
  Run read_##x(uint row, Terms run) {                                              \
    Run terms;                                                                     \
    [[unroll]] for (uint i = 0u; i < RUN; ++i) {                                   \
      uint term = run * RUN + i;                                                   \
      Sum value = Sum(load_##x(row + min(term, params.k - 1u) * params.x##_steps.y)); \
      terms[i] = term < params.k ? value : Sum(0);                                 \
    }                                                                              \
    return terms;                                                                  \
  }

RowA row_of_a(uint row) { return starts.x + row * params.a_steps.x; }
RowB row_of_b(uint row) { return starts.y + row * params.b_steps.x; }
READER(a)
READER(b)

#endif

Line output_row(uint row) { return Line(starts.w + row * params.y_steps.x, starts.z + row * params.c_steps.x, true); }
Line output_column(uint column) { return Line(column * params.y_steps.y, column * params.c_steps.y, true); }

#include "ops/matmul/tiles/main.glsl"
