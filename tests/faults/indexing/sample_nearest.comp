// grid_sampler_2d with the nearest element, and zeros outside.
#version 450
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Image { float image[]; };
layout(binding = 1) readonly buffer Grid { vec2 grid[]; };
layout(binding = 2) writeonly buffer Result { float result[]; };
layout(push_constant) uniform Sizes { int channels, rows, columns, points, aligned, count; };

void main() {
  int i = int(gl_GlobalInvocationID.x);
  if (i >= count) return;
  int plane = i / points;
  vec2 size = vec2(columns, rows);
  vec2 unit = (grid[plane / channels * points + i % points] + 1.0) * 0.5;
  vec2 at = aligned != 0 ? unit * (size - 1.0) : unit * size - 0.5;
#if defined(TIES_GO_UP)
  at = floor(at + 0.5);
#elif defined(TRUNCATES)
  at = mix(roundEven(at), trunc(at + 0.5), lessThan(at, vec2(0.0)));
#else
  at = roundEven(at);
#endif
  bool inside = all(greaterThanEqual(at, vec2(0.0))) && all(lessThan(at, size));
  result[i] = inside ? image[(plane * rows + int(at.y)) * columns + int(at.x)] : 0.0;
}
