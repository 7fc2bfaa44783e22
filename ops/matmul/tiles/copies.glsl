// Finds a workgroup's tile, and loads its terms into registers. Define INVOCATIONS and `invocation` first.

const uint RUNS = TILE_K / RUN;

uvec2 corner;  // The tile's first row and column.
uint layer;    // Counts the batches of each part.
uint first_run;
uint last_run;  // The start of the part's last TILE_K terms. Only they may be fewer, or none.
uint end_run;

// Tiles are numbered column by column within bands of a few tile rows, so that workgroups that run together find
// both factors in the cache. The last terms of all parts come at the end of a row. Returns the number of other runs
// in this part. Where that depends only on `params`, NVIDIA's compiler knows that a loop over them cannot diverge,
// and schedules it much better.
uint open_tile() {
  layer = workgroup_index();
  uint index = take_digit(layer, params.tiles.of_batch);
  uint part = layer;
  uint batch = take_digit(part, params.tiles.batches);

  uint top = quotient(index, params.tiles.of_band) * BAND;
  index -= top * params.tiles.across;
  uint height = min(BAND, params.tiles.down - top);
  uint column = index / BAND;
  if (height < BAND) column = height == 1u ? index : index / height;
  corner = uvec2(top + index - column * height, column) * uvec2(TILE_M, TILE_N);

  end_run = open_batch(batch);
#ifdef RUNS_VARY
  uint runs = (max(end_run, 1u) - 1u) / RUNS / params.tiles.parts * RUNS;
#else
  uint runs = params.tiles.part_runs;
#endif
  first_run = part * runs;
  last_run = params.tiles.parts * runs + part * RUNS;
  return runs;
}

// Each invocation copies the same run of every ROWS-th row.
const uint ROWS = INVOCATIONS / RUNS;
const uint A_COPIES = (TILE_M + ROWS - 1u) / ROWS;
const uint B_COPIES = (TILE_N + ROWS - 1u) / ROWS;
uint own_row;
uint own_run;
RowA a_rows[A_COPIES];
RowB b_rows[B_COPIES];
Run a_held[A_COPIES];
Run b_held[B_COPIES];

uint copied_row(uint copy) { return own_row + copy * ROWS; }
bool copies_a(uint copy) { return (copy + 1u) * ROWS <= TILE_M || copied_row(copy) < TILE_M; }

#ifdef B_ACROSS
const uint RUNS_ACROSS = TILE_N / RUN;
uint copied_term(uint copy) { return (invocation + copy * INVOCATIONS) / RUNS_ACROSS; }
uint copied_run(uint copy) { return (invocation + copy * INVOCATIONS) % RUNS_ACROSS; }
bool copies_b(uint copy) { return (copy + 1u) * ROWS <= TILE_N || copied_term(copy) < TILE_K; }
#else
bool copies_b(uint copy) { return (copy + 1u) * ROWS <= TILE_N || copied_row(copy) < TILE_N; }
#endif

// A row past the end reads the last row again. Its results are never stored.
void find_rows() {
  uint row = invocation / RUNS;
  // Eight neighbouring invocations store to rows that are RUNS apart, and so to eight different banks.
  const uint together = ROWS % 8u == 0u ? max(8u / RUNS, 1u) : 1u;
  own_row = together == 1u ? row : row / 8u * 8u + row % together * RUNS + row % 8u / together;
  own_run = invocation % RUNS;
  [[unroll]] for (uint i = 0u; i < A_COPIES; ++i) a_rows[i] = row_of_a(min(corner.x + copied_row(i), params.tiles.m - 1u));
  [[unroll]] for (uint i = 0u; i < B_COPIES; ++i) {
#ifdef B_ACROSS
    b_rows[i] = rows_of_b(min(corner.y + copied_run(i) * RUN, params.tiles.n - RUN), copied_term(i));
#else
    b_rows[i] = row_of_b(min(corner.y + copied_row(i), params.tiles.n - 1u));
#endif
  }
}

// Loads TILE_K terms, which must all exist unless `partial` is set.
void read_terms(uint run, const bool partial) {
  Terms terms = terms_at(run + own_run);
  bool exists = !partial || run + own_run < end_run;
  [[unroll]] for (uint i = 0u; i < A_COPIES; ++i) {
    if (exists && copies_a(i)) a_held[i] = read_a(a_rows[i], terms);
  }
  [[unroll]] for (uint i = 0u; i < B_COPIES; ++i) {
#ifdef B_ACROSS
    exists = !partial || run * RUN + copied_term(i) < term_count();
    if (exists && copies_b(i)) b_held[i] = read_b(b_rows[i], run * RUN);
#else
    if (exists && copies_b(i)) b_held[i] = read_b(b_rows[i], terms);
#endif
  }
}

// The last terms are taken first, so that the loop over the others needs no bounds checks.
void read_last_terms() {
  [[unroll]] for (uint i = 0u; i < A_COPIES; ++i) a_held[i] = Run(0);
  [[unroll]] for (uint i = 0u; i < B_COPIES; ++i) b_held[i] = Run(0);
  read_terms(last_run, true);
}
