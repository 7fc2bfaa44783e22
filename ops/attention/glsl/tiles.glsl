// Operations on the rows of SIDE by SIDE cooperative matrices. A KHR matrix does not say which invocation
// holds which element, so they go through the subgroup's panel in `staged`. With MATRIX2 they stay in
// registers.

// Where the subgroup's panel starts. It has SIDE rows of eight runs, and a ninth that spreads the banks.
#define PANEL (PANELS_START + gl_SubgroupID * SIDE * 9u)
#define BY_ROWS gl_CooperativeMatrixLayoutRowMajor

#if MATRIX2

float larger(const in float a, const in float b) { return max(a, b); }
float plus(const in float a, const in float b) { return a + b; }

#define ROW_REDUCER(name, combine)                                          \
  Sums name(Sums tile) {                                                    \
    Sums result;                                                            \
    coopMatReduceNV(result, tile, gl_CooperativeMatrixReduceRowNV, combine); \
    return result;                                                          \
  }
ROW_REDUCER(row_maxima, larger)
ROW_REDUCER(row_sums, plus)

float logit_at(const in uint row, const in uint column, const in float dot, const in uvec2 corner) {
  Sight sight = sights[corner.x + row];
  return logit_of(dot, sight, bias_of(sight, corner.y + column));
}

// `corner` holds the tile's first row and first key.
void make_logits(inout Sums tile, uvec2 corner) { coopMatPerElementNV(tile, tile, logit_at, corner); }

void make_factors(Sums tiles[ACROSS], out Left factors[ACROSS]) {
  EACH(j, ACROSS) factors[j] = Left(tiles[j]);
}

void prepare_tiles() {}

#else

#define ROW_REDUCER(name, combine)                                                \
  Sums name(Sums tile) {                                                          \
    coopMatStore(tile, staged, PANEL, 9u, BY_ROWS);                               \
    subgroupBarrier();                                                            \
    for (uint row = gl_SubgroupInvocationID; row < SIDE; row += SUBGROUP_SIZE) {  \
      uint start = PANEL + row * 9u;                                              \
      vec4 quad = uintBitsToFloat(staged[start]);                                 \
      EACH(i, SIDE / 4u - 1u) quad = combine(quad, uintBitsToFloat(staged[start + i + 1u])); \
      float whole = combine(combine(quad.x, quad.y), combine(quad.z, quad.w));    \
      EACH(i, SIDE / 4u) staged[start + i] = uvec4(floatBitsToUint(whole));       \
    }                                                                             \
    subgroupBarrier();                                                            \
    coopMatLoad(tile, staged, PANEL, 9u, BY_ROWS);                                \
    subgroupBarrier();                                                            \
    return tile;                                                                  \
  }
#define plus(a, b) (a + b)
ROW_REDUCER(row_maxima, max)
ROW_REDUCER(row_sums, plus)

// Loading this as a matrix tells each invocation which elements it holds.
shared float places[SIDE * SIDE];

void make_logits(inout Sums tile, uvec2 corner) {
  Sums own;
  coopMatLoad(own, places, 0u, SIDE, BY_ROWS);
  EACH(e, tile.length()) {
    uint place = uint(own[e]);
    Sight sight = sights[corner.x + place / SIDE];
    tile[e] = logit_of(tile[e], sight, bias_of(sight, corner.y + place % SIDE));
  }
}

void make_factors(Sums tiles[ACROSS], out Left factors[ACROSS]) {
  EACH(j, ACROSS) {
    coopMatStore(Matrix(float16_t, gl_MatrixUseAccumulator)(tiles[j]), staged, PANEL + j * SIDE / 8u, 9u, BY_ROWS);
  }
  subgroupBarrier();
  EACH(j, ACROSS) coopMatLoad(factors[j], staged, PANEL + j * SIDE / 8u, 9u, BY_ROWS);
  subgroupBarrier();
}

// A barrier must follow.
void prepare_tiles() {
  for (uint place = invocation; place < SIDE * SIDE; place += INVOCATIONS) places[place] = float(place);
}

#endif
