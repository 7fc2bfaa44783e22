// Multiplies f16 factors with KHR cooperative matrices of size SIDE by SIDE by SIDE. Each subgroup computes a
// BLOCK_M by BLOCK_N block of the tile. While TILE_K terms are multiplied from shared memory, the next terms are
// loaded into registers. With several SLICES, that many subgroups share each block and each takes some of the
// terms. That allows larger blocks, which need fewer loads for each product.
#define BLOCKS (TILE_M / BLOCK_M * TILE_N / BLOCK_N)
#define INVOCATIONS (BLOCKS * SLICES * SUBGROUP_SIZE)
#define invocation (gl_SubgroupID * SUBGROUP_SIZE + gl_SubgroupInvocationID)
#define Matrix(type, use) coopmat<type, gl_ScopeSubgroup, SIDE, SIDE, use>
#define Sums Matrix(float, gl_MatrixUseAccumulator)

layout(local_size_x = INVOCATIONS) in;

const uint STEPS = TILE_K / SLICES / SIDE;
const uint DOWN = BLOCK_M / SIDE;
const uint ACROSS = BLOCK_N / SIDE;

// The sums are written in panels: see put_sums. An invocation takes one quad from every PUT_STEP-th row.
const uint PANEL_ROWS = TILE_M / DOWN;
const uint QUADS = TILE_N / 4u;
const uint PUT_STEP = INVOCATIONS / QUADS;
const uint PUT_ROWS = (PANEL_ROWS + PUT_STEP - 1u) / PUT_STEP;

#include "ops/matmul/tiles/copies.glsl"
#include "ops/matmul/tiles/output.glsl"

// Holds the rows of a, and then those of b. An unused run after each row puts a matrix's rows in different
// banks.
const uint PITCH = RUNS + 1u;
const uint B_START = TILE_M * PITCH;
#ifdef B_ACROSS
const uint B_PITCH = RUNS_ACROSS + 1u;
const uint TERMS_SIZE = B_START + TILE_K * B_PITCH;
#else
const uint TERMS_SIZE = B_START + TILE_N * PITCH;
#endif
// After the main loop, the same memory holds a panel of sums for each slice.
const uint PANEL_PITCH = QUADS + 2u;
const uint PANELS_SIZE = SLICES * PANEL_ROWS * PANEL_PITCH;
shared uvec4 staged[TERMS_SIZE > PANELS_SIZE ? TERMS_SIZE : PANELS_SIZE];

uvec2 block;
uint slice;
Matrix(float16_t, gl_MatrixUseA) a[2][DOWN];
Matrix(float16_t, gl_MatrixUseB) b[2][ACROSS];
Sums sums[DOWN][ACROSS];

void stage_terms() {
  [[unroll]] for (uint i = 0u; i < A_COPIES; ++i) {
    if (copies_a(i)) staged[copied_row(i) * PITCH + own_run] = a_held[i];
  }
  [[unroll]] for (uint i = 0u; i < B_COPIES; ++i) {
#ifdef B_ACROSS
    if (copies_b(i)) staged[B_START + copied_term(i) * B_PITCH + copied_run(i)] = b_held[i];
#else
    if (copies_b(i)) staged[B_START + copied_row(i) * PITCH + own_run] = b_held[i];
#endif
  }
}

void load_step(uint step) {
  uint run = (slice * STEPS + step) * (SIDE / RUN);
  [[unroll]] for (uint i = 0u; i < DOWN; ++i) {
    coopMatLoad(a[step % 2u][i], staged, (block.x + i * SIDE) * PITCH + run, PITCH, gl_CooperativeMatrixLayoutRowMajor);
  }
  [[unroll]] for (uint j = 0u; j < ACROSS; ++j) {
#ifdef B_ACROSS
    coopMatLoad(b[step % 2u][j], staged, B_START + run * RUN * B_PITCH + block.y / RUN + j * (SIDE / RUN), B_PITCH,
                gl_CooperativeMatrixLayoutRowMajor);
#else
    coopMatLoad(b[step % 2u][j], staged, B_START + (block.y + j * SIDE) * PITCH + run, PITCH,
                gl_CooperativeMatrixLayoutColumnMajor);
#endif
  }
}

void multiply(uint step, uint first_row, uint end_row) {
  [[unroll]] for (uint i = 0u; i < DOWN; ++i) {
    [[unroll]] for (uint j = 0u; j < ACROSS; ++j) {
      if (i >= first_row && i < end_row) sums[i][j] = coopMatMulAdd(a[step % 2u][i], b[step % 2u][j], sums[i][j]);
    }
  }
}

// Loads the steps after the first, and multiplies all steps but the last.
void take_staged() {
  const uint BEFORE = LATER > 0 ? 1u : 0u;  // The rows that are multiplied before the next step is loaded.
  [[unroll]] for (uint step = 1u; step < STEPS; ++step) {
    multiply(step - 1u, 0u, BEFORE);
    load_step(step);
    multiply(step - 1u, BEFORE, DOWN);
  }
}

// The matrix units stay busy across both barriers: some rows of the last step are multiplied while the next terms
// are stored, and the LATER rows while the first step of those terms is loaded.
void add_products(uint runs) {
  const uint EARLY = STEPS % 2u == 0u ? DOWN - LATER : DOWN;
  if (EARLY < DOWN) load_step(0u);
  [[dont_unroll]] for (uint run = 0u; run < runs; run += RUNS) {
    if (EARLY == DOWN) load_step(0u);
    take_staged();
    barrier();
    stage_terms();
    multiply(STEPS - 1u, 0u, EARLY);
    subgroupBarrier();  // This only keeps the compiler from mixing the stores and the loads.
    read_terms(first_run + min(run + RUNS, runs - RUNS), false);
    barrier();
    if (EARLY < DOWN) load_step(0u);
    multiply(STEPS - 1u, EARLY, DOWN);
  }
  if (EARLY == DOWN) load_step(0u);
  take_staged();
  multiply(STEPS - 1u, 0u, DOWN);
}

// Four columns of a row of the panel, added up over the slices. They are neighbours, or else QUADS apart.
vec4 panel_sums(uint row, uint quad, const bool neighbours) {
  vec4 sum;
  [[unroll]] for (uint i = 0u; i < SLICES; ++i) {
    uint start = (i * PANEL_ROWS + row) * PANEL_PITCH;
    uvec4 bits;
    if (neighbours) {
      bits = staged[start + quad];
    } else {
      [[unroll]] for (uint lane = 0u; lane < 4u; ++lane) bits[lane] = staged[start + quad / 4u + lane * (QUADS / 4u)][quad % 4u];
    }
    sum = i == 0u ? uintBitsToFloat(bits) : sum + uintBitsToFloat(bits);
  }
  return sum;
}

void put_panel(uint first_row) {
  uint quad = invocation % QUADS;
  uint panel_rows[PUT_ROWS];
  Line rows[PUT_ROWS];
  [[unroll]] for (uint i = 0u; i < PUT_ROWS; ++i) {
    uint row = invocation / QUADS + i * PUT_STEP;
    bool taken = (PANEL_ROWS % PUT_STEP == 0u || row < PANEL_ROWS) && (INVOCATIONS % QUADS == 0u || invocation < PUT_STEP * QUADS);
    panel_rows[i] = taken ? row : 0u;
    rows[i] = row_line(layer, first_row + row / SIDE * BLOCK_M + row % SIDE);
    rows[i].inside = rows[i].inside && taken;
  }
  vec4 y[PUT_ROWS];
  if (in_quads()) {
    [[unroll]] for (uint i = 0u; i < PUT_ROWS; ++i) y[i] = panel_sums(panel_rows[i], quad, true);
    put_quads(y, rows, corner.y + 4u * quad);
  } else {
    [[unroll]] for (uint i = 0u; i < PUT_ROWS; ++i) y[i] = panel_sums(panel_rows[i], quad, false);
    put_singly(y, rows, corner.y + quad, QUADS);
  }
}

// The shader cannot know which invocation holds which element of a matrix, and NVIDIA's driver stores a
// matrix to a buffer one element at a time. So the sums are written through shared memory, in panels. A panel
// holds one row of matrices from each block.
void put_sums() {
  uint own = (slice * PANEL_ROWS + block.x / DOWN) * PANEL_PITCH + block.y / 4u;
  [[dont_unroll]] for (uint panel = 0u; panel < DOWN; ++panel) {
    barrier();
    [[unroll]] for (uint j = 0u; j < ACROSS; ++j) {
      coopMatStore(sums[0][j], staged, own + j * SIDE / 4u, PANEL_PITCH, gl_CooperativeMatrixLayoutRowMajor);
    }
    // The rows move up, because an index that is not constant would take the sums out of the registers.
    [[unroll]] for (uint i = ACROSS; i < DOWN * ACROSS; ++i) sums[i / ACROSS - 1u][i % ACROSS] = sums[i / ACROSS][i % ACROSS];
    barrier();
    put_panel(corner.x + panel * SIDE);
  }
}

void main() {
  if (workgroup_index() >= params.tiles.count) return;
  uint runs = open_tile();
  find_rows();
  read_last_terms();
  block = uvec2(gl_SubgroupID % BLOCKS / (TILE_N / BLOCK_N) * BLOCK_M, gl_SubgroupID % (TILE_N / BLOCK_N) * BLOCK_N);
  slice = SLICES == 1 ? 0u : gl_SubgroupID / BLOCKS;
  [[unroll]] for (uint i = 0u; i < DOWN; ++i) {
    [[unroll]] for (uint j = 0u; j < ACROSS; ++j) sums[i][j] = Sums(0.0);
  }
  stage_terms();
  if (runs > 0u) read_terms(first_run, false);
  barrier();
  add_products(runs);
  put_sums();
}
