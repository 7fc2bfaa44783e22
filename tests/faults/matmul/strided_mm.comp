// mm with one invocation per element, on any strides.
#version 450

layout(local_size_x = 8, local_size_y = 8) in;

layout(binding = 0) readonly buffer A { float a[]; };
layout(binding = 1) readonly buffer B { float b[]; };
layout(binding = 2) buffer C { float c[]; };

struct Strides {
  uint offset, row, column;
};

layout(push_constant) uniform Push {
  uint m, n, k;
  Strides a, b, c;
} p;

uint at(Strides s, uint row, uint column) { return s.offset + row * s.row + column * s.column; }

void main() {
  uint column = gl_GlobalInvocationID.x;
  uint row = gl_GlobalInvocationID.y;
#ifdef UNGUARDED_ROWS
  if (column >= p.n) return;
#else
  if (row >= p.m || column >= p.n) return;
#endif
#ifdef RETURNS_ON_EMPTY_SUM
  if (p.k == 0) return;
#endif

  Strides sa = p.a;
  Strides sb = p.b;
#ifdef STRIDE_FROM_SHAPE
  if (sa.column == 1) sa.row = p.k;
#endif
#ifdef IGNORED_OFFSET
  sb.offset = 0;
#endif

  float sum = 0.0;
  for (uint i = 0; i < p.k; ++i) {
    float x = a[at(sa, row, i)];
    float y = b[at(sb, i, column)];
#ifdef TF32_OPERAND
    y = uintBitsToFloat(floatBitsToUint(y) & 0xffffe000u);
#endif
#ifdef SKIPS_ZEROS
    if (x == 0.0) continue;
#endif
    sum = fma(x, y, sum);
  }
#ifdef ACCUMULATES_OUTPUT
  sum += c[at(p.c, row, column)];
#endif
  c[at(p.c, row, column)] = sum;
}
