// Finishes and stores the sums of a tiled product, four columns of PUT_ROWS rows at a time. Define PUT_ROWS first.

// With cooperative matrices the device rounds to f16. Rounding with integer instructions would add 5% to the time
// of a large product.
#if defined(SIDE) && defined(Y_F16)
#define Quad uvec2
Quad encode_quad(vec4 y) { return Quad(packFloat2x16(f16vec2(y.xy)), packFloat2x16(f16vec2(y.zw))); }
void store_one(uint address, float y) { y_data[address] = uint16_t(packFloat2x16(f16vec2(y))); }
#else
void store_one(uint address, Sum y) { store_y(address, VALUE(y_dtype)(y)); }
#if defined(Y_QUADS) && y_bits == 16
#define Quad uvec2
#define Y_BITS PASTE(y_dtype, _to_bits)
Quad encode_quad(vec4 y) { return Quad(Y_BITS(y.x) | Y_BITS(y.y) << 16, Y_BITS(y.z) | Y_BITS(y.w) << 16); }
#elif defined(Y_QUADS)
#define Quad vec4
Quad encode_quad(vec4 y) { return y; }
#endif
#endif

// The rows of partial sums are padded to whole quads.
uint partial_pitch() { return (params.tiles.n + 3u) / 4u * 4u; }

Line row_line(uint layer, uint row) {
  Line line = output_row(min(row, params.tiles.m - 1u));
  line.inside = line.inside && row < params.tiles.m;
#ifndef SUM_PARTS
  if (params.tiles.parts > 1u) line = Line((layer * params.tiles.m + row) * partial_pitch(), 0u, row < params.tiles.m);
#endif
  return line;
}

Line column_line(uint column) {
  Line line = output_column(min(column, params.tiles.n - 1u));
  line.inside = line.inside && column < params.tiles.n;
#ifndef SUM_PARTS
  if (params.tiles.parts > 1u) line = Line(column, 0u, column < params.tiles.n);
#endif
  return line;
}

Sum addend(uint address) { return params.beta * Sum(load_c(address)); }

// The four columns are `apart` from each other.
void put_singly(Sum4 sums[PUT_ROWS], Line rows[PUT_ROWS], uint first_column, uint apart) {
  [[dont_unroll]] for (uint lane = 0u; lane < 4u; ++lane) {
    Line column = column_line(first_column + lane * apart);
    Sum y[PUT_ROWS];
    [[unroll]] for (uint i = 0u; i < PUT_ROWS; ++i) {
      y[i] = sums[i].x * params.alpha;
      sums[i] = sums[i].yzwx;
    }
    if (params.tiles.addend != NO_ADDEND) {
      [[unroll]] for (uint i = 0u; i < PUT_ROWS; ++i) y[i] += addend(rows[i].c + column.c);
    }
    [[unroll]] for (uint i = 0u; i < PUT_ROWS; ++i) {
      if (rows[i].inside && column.inside) store_one(rows[i].y + column.y, y[i]);
    }
  }
}

#ifdef Y_QUADS

layout(std430, binding = 4) writeonly buffer YQuads { Quad y_quads[]; };

bool in_quads() { return params.tiles.in_quads != 0u; }

vec4 addends(uint address) {
  uint step = params.tiles.c_step;
  return vec4(addend(address), addend(address + step), addend(address + 2u * step), addend(address + 3u * step));
}

// Each stage handles all the rows, so that no load waits for a branch.
void put_quads(vec4 sums[PUT_ROWS], Line rows[PUT_ROWS], uint first_column) {
  Line column = column_line(first_column);
  if (!column.inside) return;
  [[unroll]] for (uint i = 0u; i < PUT_ROWS; ++i) sums[i] *= params.alpha;
  if (params.tiles.addend == BY_COLUMN) {
    vec4 same = addends(rows[0].c + column.c);
    [[unroll]] for (uint i = 0u; i < PUT_ROWS; ++i) sums[i] += same;
  } else if (params.tiles.addend == BY_ROW) {
    [[unroll]] for (uint i = 0u; i < PUT_ROWS; ++i) sums[i] += addend(rows[i].c + column.c);
  } else if (params.tiles.addend != NO_ADDEND) {
    [[unroll]] for (uint i = 0u; i < PUT_ROWS; ++i) sums[i] += addends(rows[i].c + column.c);
  }
  [[unroll]] for (uint i = 0u; i < PUT_ROWS; ++i) {
    if (rows[i].inside) y_quads[(rows[i].y + column.y) / 4u] = encode_quad(sums[i]);
  }
}

#else

bool in_quads() { return false; }
void put_quads(Sum4 sums[PUT_ROWS], Line rows[PUT_ROWS], uint first_column) {}

#endif
