// An asymmetric scale and zero point for each row. A workgroup finds the row's range.
#version 450
layout(local_size_x = 32) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) writeonly buffer Scales { float scales[]; };
layout(binding = 2) writeonly buffer Points { int points[]; };
layout(push_constant) uniform Sizes { uint width; float least; float greatest; float eps; };

shared vec2 ranges[32];

void main() {
  uint row = gl_WorkGroupID.x;
  uint lane = gl_LocalInvocationID.x;
#ifdef RANGE_WITHOUT_ZERO
  vec2 range = vec2(x[row * width]);
#else
  vec2 range = vec2(0.0);
#endif
#ifdef WHOLE_QUADS
  uint end = max(width & ~3u, min(width, 4u));
#else
  uint end = width;
#endif
  for (uint column = lane; column < end; column += 32u)
    range = vec2(min(range.x, x[row * width + column]), max(range.y, x[row * width + column]));
  ranges[lane] = range;
  barrier();
  if (lane != 0u) return;
  for (uint other = 1u; other < 32u; ++other) range = vec2(min(range.x, ranges[other].x), max(range.y, ranges[other].y));
#ifdef COUNTS_THE_CODES
  float scale = max((range.y - range.x) / (greatest - least + 1.0), eps);
#else
  float scale = max((range.y - range.x) / (greatest - least), eps);
#endif
  float point = least - round(range.x / scale);
  scales[row] = scale;
  points[row] = isnan(point) ? 0 : int(clamp(point, least, greatest));
}
