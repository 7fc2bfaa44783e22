// Multiplies f16 factors with KHR cooperative matrices of size SIDE by SIDE by SIDE. A workgroup computes a
// TILE_M by TILE_N tile of the output, and each subgroup computes a BLOCK_M by BLOCK_N block of that tile.
// The rows of a and b consist of aligned runs of eight terms. While TILE_K terms are multiplied from shared
// memory, the next terms are loaded into registers. With two SLICES, two subgroups share each block and each
// takes half of the terms. That allows larger blocks, which need fewer loads for each product.
#version 460
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#include "ops/matmul/product.glsl"

#define BLOCKS (TILE_M / BLOCK_M * TILE_N / BLOCK_N)
#define INVOCATIONS (BLOCKS * SLICES * SUBGROUP_SIZE)
#define invocation (gl_SubgroupID * SUBGROUP_SIZE + gl_SubgroupInvocationID)
#define Matrix(type, use) coopmat<type, gl_ScopeSubgroup, SIDE, SIDE, use>
#define Sums Matrix(float, gl_MatrixUseAccumulator)

layout(local_size_x = INVOCATIONS) in;

layout(std430, binding = 1) readonly buffer ARuns { uvec4 a_runs[]; };
layout(std430, binding = 2) readonly buffer BRuns { uvec4 b_runs[]; };

const uint RUNS = TILE_K / 8;
const uint STEPS = TILE_K / SLICES / SIDE;
const uint DOWN = BLOCK_M / SIDE;
const uint ACROSS = BLOCK_N / SIDE;

// Holds the rows of a, and then those of b. An unused run after each row puts a matrix's rows in different
// banks.
const uint PITCH = RUNS + 1u;
const uint TERMS_SIZE = (TILE_M + TILE_N) * PITCH;
// After the main loop, the same memory holds a panel of sums for each slice: see put_sums.
const uint PANEL_ROWS = TILE_M / DOWN;
const uint PANEL_PITCH = TILE_N / 4u + 2u;
const uint PANELS_SIZE = SLICES * PANEL_ROWS * PANEL_PITCH;
shared uvec4 staged[TERMS_SIZE > PANELS_SIZE ? TERMS_SIZE : PANELS_SIZE];

// Each invocation copies one run from every ROWS-th row.
const uint ROWS = INVOCATIONS / RUNS;
const uint A_COPIES = TILE_M / ROWS;
const uint COPIES = (TILE_M + TILE_N) / ROWS;
uint own_row;
uint own_run;
uint sources[COPIES];
uvec4 held[COPIES];

Matrix(float16_t, gl_MatrixUseA) a[2][DOWN];
Matrix(float16_t, gl_MatrixUseB) b[2][ACROSS];
Sums sums[DOWN][ACROSS];

// A row past the end reads the last row again. Its results are never stored.
void find_sources(uvec3 tile) {
  uint row = invocation / RUNS;
  // Eight neighbouring invocations store to rows that are RUNS apart, and so to eight different banks.
  const uint together = max(8u / RUNS, 1u);
  own_row = together == 1u ? row : row / 8u * 8u + row % together * RUNS + row % 8u / together;
  own_run = invocation % RUNS;
  uvec2 starts = uvec2(locate_a(tile.z), locate_b(tile.z));
  [[unroll]] for (uint i = 0u; i < COPIES; ++i) {
    uint address = i < A_COPIES
                       ? starts.x + min(tile.x + own_row + i * ROWS, params.m - 1u) * params.a_steps.x
                       : starts.y + min(tile.y + own_row + (i - A_COPIES) * ROWS, params.n - 1u) * params.b_steps.x;
    sources[i] = address / 8u + own_run;
  }
}

void read_terms(uint first_run) {
  [[unroll]] for (uint i = 0u; i < A_COPIES; ++i) held[i] = a_runs[sources[i] + first_run];
  [[unroll]] for (uint i = A_COPIES; i < COPIES; ++i) held[i] = b_runs[sources[i] + first_run];
}

void stage_terms(uint first, uint count) {
  [[unroll]] for (uint i = 0u; i < COPIES; ++i) {
    if (i >= first && i < first + count) staged[(own_row + i * ROWS) * PITCH + own_run] = held[i];
  }
}

void load_step(uint step, uvec2 block) {
  uint run = (gl_SubgroupID / BLOCKS * STEPS + step) * SIDE / 8u;
  [[unroll]] for (uint i = 0u; i < DOWN; ++i) {
    coopMatLoad(a[step % 2u][i], staged, (block.x + i * SIDE) * PITCH + run, PITCH, gl_CooperativeMatrixLayoutRowMajor);
  }
  [[unroll]] for (uint j = 0u; j < ACROSS; ++j) {
    coopMatLoad(b[step % 2u][j], staged, (TILE_M + block.y + j * SIDE) * PITCH + run, PITCH,
                gl_CooperativeMatrixLayoutColumnMajor);
  }
}

void multiply_row(uint step, uint i) {
  [[unroll]] for (uint j = 0u; j < ACROSS; ++j) sums[i][j] = coopMatMulAdd(a[step % 2u][i], b[step % 2u][j], sums[i][j]);
}

void multiply(uint step) {
  [[unroll]] for (uint i = 0u; i < DOWN; ++i) multiply_row(step, i);
}

// The barriers only stop the compiler from moving all the stores to the start, which would leave the matrix
// units idle.
void stage_and_multiply_last_step() {
  const uint SHARE = (COPIES + DOWN - 1u) / DOWN;
  [[unroll]] for (uint i = 0u; i < DOWN; ++i) {
    if (i > 0u) subgroupBarrier();
    stage_terms(i * SHARE, SHARE);
    multiply_row(STEPS - 1u, i);
  }
}

// Loads all steps of the terms in shared memory, and multiplies all steps but the last.
void take_staged(uvec2 block) {
  load_step(0u, block);
  [[unroll]] for (uint step = 1u; step < STEPS; ++step) {
    load_step(step, block);
    multiply(step - 1u);
  }
}

// The partial tile at the end of the rows is done first, so that the loop needs no bounds checks.
void add_products(uvec2 block) {
  uint runs = ceil_div(params.k, 8u);
  uint last = (max(runs, 1u) - 1u) / RUNS * RUNS;
  [[unroll]] for (uint i = 0u; i < COPIES; ++i) held[i] = uvec4(0u);
  if (last + own_run < runs) read_terms(last);
  stage_terms(0u, COPIES);
  if (last > 0u) read_terms(0u);
  barrier();
  [[dont_unroll]] for (uint run = 0u; run < last; run += RUNS) {
    take_staged(block);
    barrier();
    stage_and_multiply_last_step();
    read_terms(min(run + RUNS, last - RUNS));
    barrier();
  }
  take_staged(block);
  multiply(STEPS - 1u);
}

// The sums of four neighbouring columns of the panel, added up over the slices.
vec4 panel_quad(uint row, uint quad) {
  vec4 sum = uintBitsToFloat(staged[row * PANEL_PITCH + quad]);
  if (SLICES == 2) sum += uintBitsToFloat(staged[(PANEL_ROWS + row) * PANEL_PITCH + quad]);
  return sum;
}

float panel_sum(uint row, uint column) {
  float sum = uintBitsToFloat(staged[row * PANEL_PITCH + column / 4u][column % 4u]);
  if (SLICES == 2) sum += uintBitsToFloat(staged[(PANEL_ROWS + row) * PANEL_PITCH + column / 4u][column % 4u]);
  return sum;
}

uint row_in_tile(uint panel_row) { return panel_row / SIDE * BLOCK_M + panel_row % SIDE; }

// The device rounds to f16. Rounding with integer instructions would add 5% to the time of a large product.
#if Y_F16
#define Quad uvec2
Quad encode_quad(vec4 y) { return Quad(packFloat2x16(f16vec2(y.xy)), packFloat2x16(f16vec2(y.zw))); }
void store_one(uint address, float y) { y_data[address] = uint16_t(packFloat2x16(f16vec2(y))); }
#else
#define Quad vec4
#define encode_quad(y) y
#define store_one store_y
#endif

layout(std430, binding = 4) writeonly buffer YQuads { Quad y_quads[]; };

void put_singly(uvec2 starts, uvec2 corner) {
  [[dont_unroll]] for (uint first = invocation; first < PANEL_ROWS * TILE_N; first += 4u * INVOCATIONS) {
    [[unroll]] for (uint turn = 0u; turn < 4u; ++turn) {
      uint i = first + turn * INVOCATIONS;
      uvec2 at = corner + uvec2(row_in_tile(i / TILE_N), i % TILE_N);
      if (i < PANEL_ROWS * TILE_N && at.x < params.m && at.y < params.n) {
        store_one(starts.y + at.x * params.y_steps.x + at.y * params.y_steps.y,
                  finished(panel_sum(i / TILE_N, i % TILE_N), starts.x, at.x, at.y));
      }
    }
  }
}

// Each stage handles all of an invocation's groups of four elements, so that no load waits for a branch.
void put_in_quads(uvec2 starts, uvec2 corner) {
  const uint QUADS = TILE_N / 4u;
  const uint TURNS = (PANEL_ROWS * QUADS + INVOCATIONS - 1u) / INVOCATIONS;
  uint column = corner.y + invocation % QUADS * 4u;
  uint rows[TURNS];
  vec4 y[TURNS];
  [[unroll]] for (uint turn = 0u; turn < TURNS; ++turn) {
    uint row = invocation / QUADS + turn * (INVOCATIONS / QUADS);
    rows[turn] = corner.x + row_in_tile(row);
    y[turn] = panel_quad(row % PANEL_ROWS, invocation % QUADS) * params.alpha;
  }
  if (params.has_c != 0u) {
    [[unroll]] for (uint turn = 0u; turn < TURNS; ++turn) {
      uint row = min(rows[turn], params.m - 1u);
      [[unroll]] for (uint lane = 0u; lane < 4u; ++lane) y[turn][lane] += addend(starts.x, row, column + lane);
    }
  }
  [[unroll]] for (uint turn = 0u; turn < TURNS; ++turn) {
    if (rows[turn] < min(params.m, corner.x + TILE_M)) {
      y_quads[(starts.y + rows[turn] * params.y_steps.x + column) / 4u] = encode_quad(y[turn]);
    }
  }
}

// The shader cannot know which invocation holds which element of a matrix, and NVIDIA's driver stores a
// matrix to a buffer one element at a time. So the sums are written through shared memory, in panels. A panel
// holds one row of matrices from each block.
void put_sums(uvec3 tile, uvec2 block) {
  uvec2 starts = uvec2(locate_c(tile.z), locate_y(tile.z));
  bool in_quads = (Y_F16 == 1 || y_bits == 32) && params.y_aligned != 0u && tile.y + TILE_N <= params.n;
  uint own = (gl_SubgroupID / BLOCKS * PANEL_ROWS + block.x / DOWN) * PANEL_PITCH + block.y / 4u;
  [[unroll]] for (uint i = 0u; i < DOWN; ++i) {
    barrier();
    [[unroll]] for (uint j = 0u; j < ACROSS; ++j) {
      coopMatStore(sums[i][j], staged, own + j * SIDE / 4u, PANEL_PITCH, gl_CooperativeMatrixLayoutRowMajor);
    }
    barrier();
    uvec2 corner = tile.xy + uvec2(i * SIDE, 0u);
    if (in_quads) {
      put_in_quads(starts, corner);
    } else {
      put_singly(starts, corner);
    }
  }
}

void main() {
  uvec3 tile = tile_of_workgroup(uvec2(TILE_M, TILE_N));
  if (tile.z >= params.y.count) return;
  uvec2 block = uvec2(gl_SubgroupID % BLOCKS / (TILE_N / BLOCK_N) * BLOCK_M, gl_SubgroupID % (TILE_N / BLOCK_N) * BLOCK_N);
  find_sources(tile);
  [[unroll]] for (uint i = 0u; i < DOWN; ++i) {
    [[unroll]] for (uint j = 0u; j < ACROSS; ++j) sums[i][j] = Sums(0.0);
  }
  add_products(block);
  put_sums(tile, block);
}
