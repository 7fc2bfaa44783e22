// How the fused kernels divide their work, as fused_dispatch describes it. It takes bindings 0 to 3. The
// shader declares q, k and v at 4, 5 and 6.
//
// The `group` heads that share their keys and values form a unit. A unit has a row for each query of each
// head, with the heads innermost. A workgroup takes ROWS rows of one unit, one part of the keys, and one
// slice of the columns.
//
// With SPLIT, y is scratch memory. Each part writes its own result there, followed by its largest logit and
// its sum of weights, and merge.comp combines the parts.
#define MORE_PARAMS                                                                         \
  Tensor y; uvec2 y_steps; uint width; uint y_aligned;                                      \
  Tensor q; uvec2 q_steps; Tensor k; uvec2 k_steps; Tensor v; uvec2 v_steps; uint depth;    \
  uint group; uint units; uint blocks; uint band; uint slices; uint parts; uint part_keys; uint part_pitch;
#include "ops/attention/glsl/logits.glsl"
#include "ops/attention/glsl/output.glsl"

#define EACH(i, count) [[unroll]] for (uint i = 0u; i < count; ++i)

LOCATOR(locate_q, params.q)
LOCATOR(locate_k, params.k)
LOCATOR(locate_v, params.v)

struct Work {
  uint first_head;
  uint first_row;
  uint rows;  // How many of the ROWS rows exist.
  uint slice;
  uint part;
  uint begin;  // The keys of the part that any of the rows sees.
  uint end;
  uint k_start;
  uint v_start;
};
Work work;

uint query_of(uint row) { return (work.first_row + row) / params.group; }
uint head_of(uint row) { return work.first_head + (work.first_row + row) % params.group; }

// Sets `work`. Returns false for a workgroup that only fills the grid.
//
// Under a causal mask the last rows have the most work, so they go first. A band of units goes through its
// blocks of rows together. That balances the work, while the band's keys stay in the cache.
bool find_work() {
  uint index = workgroup_index();
  work.slice = index % params.slices;
  index /= params.slices;
  work.part = index % params.parts;
  index /= params.parts;
  uint turn = index / params.band;
  uint unit = turn / params.blocks * params.band + index % params.band;
  if (unit >= params.units) return false;
  work.first_head = unit * params.group;
  work.first_row = (params.blocks - 1u - turn % params.blocks) * ROWS;
  work.rows = min(params.queries * params.group - work.first_row, ROWS);
  work.begin = work.part * params.part_keys;
  work.end = min(work.begin + params.part_keys, end_for(query_of(work.rows - 1u)));
  work.k_start = locate_k(work.first_head);
  work.v_start = locate_v(work.first_head);
  return true;
}

// A row past the last one repeats the last. Its result is never stored.
uint q_start_of(uint row) {
  row = min(row, work.rows - 1u);
  return locate_q(head_of(row)) + query_of(row) * params.q_steps.x;
}

Sight sight_of(uint row) {
  row = min(row, work.rows - 1u);
  Sight sight = sight_of(head_of(row), query_of(row));
  sight.end = min(sight.end, work.end);
  return sight;
}

uint y_start_of(uint row) {
  return locate_y(head_of(row)) + query_of(row) * params.y_steps.x + work.part * params.part_pitch;
}

// With SPLIT, one invocation calls this for each row that exists.
void store_state(uint y_start, Real top, Real total) {
#if SPLIT
  if (work.slice != 0u) return;
  store_y(y_start + params.part_pitch - 4u, top);
  store_y(y_start + params.part_pitch - 3u, total);
#endif
}
