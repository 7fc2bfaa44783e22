// Bilinear resizing that divides on the device and blends with `mix`.
#version 450
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) writeonly buffer Y { float y[]; };
layout(push_constant) uniform Resize {
  ivec2 from, to;
  vec2 factor;  // Zero where none is given.
  int aligned, count;
} resize;

void main() {
#ifdef FIRST_GRID_ROW_ONLY
  int i = int(gl_GlobalInvocationID.x);
#else
  int i = int(gl_GlobalInvocationID.y * gl_NumWorkGroups.x * 64 + gl_GlobalInvocationID.x);
#endif
  if (i >= resize.count) return;
  vec2 at = vec2(i % resize.to.x, i / resize.to.x % resize.to.y);
  vec2 source;
  if (resize.aligned != 0) {
    source = at / vec2(max(resize.to - 1, 1)) * vec2(resize.from - 1);
  } else {
    vec2 factor = mix(vec2(resize.to) / vec2(resize.from), resize.factor, greaterThan(resize.factor, vec2(0.0)));
    source = max((at + 0.5) / factor - 0.5, 0.0);
  }
  ivec2 low = min(ivec2(source), resize.from - 1);
#ifdef UNCLAMPED_NEIGHBOUR
  ivec2 high = low + 1;
  vec2 t = min(source, vec2(resize.from - 1)) - vec2(low);
#else
  ivec2 high = min(low + 1, resize.from - 1);
  vec2 t = source - vec2(low);
#endif
#ifdef EIGHT_BIT_WEIGHTS
  t = round(t * 256.0) / 256.0;
#endif
  int base = i / (resize.to.x * resize.to.y) * resize.from.x * resize.from.y;
  ivec2 rows = base + ivec2(low.y, high.y) * resize.from.x;
  y[i] = mix(mix(x[rows.x + low.x], x[rows.x + high.x], t.x), mix(x[rows.y + low.x], x[rows.y + high.x], t.x), t.y);
}
