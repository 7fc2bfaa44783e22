// Average pooling that scales each element before it adds it.
#version 450
layout(local_size_x = 128) in;
layout(binding = 0) readonly buffer Src { float src[]; };
layout(binding = 1) writeonly buffer Dst { float dst[]; };
layout(push_constant) uniform P {
  ivec2 in_size, out_size, kernel, stride, padding;
  int count_padding, divisor, total;
} p;

void main() {
  int i = int(gl_GlobalInvocationID.x);
  if (i >= p.total) return;
  ivec2 start = ivec2(i % p.out_size.x, i / p.out_size.x % p.out_size.y) * p.stride - p.padding;
#ifdef COUNTS_OVERHANG
  ivec2 padded = p.kernel;
#else
  ivec2 padded = min(start + p.kernel, p.in_size + p.padding) - start;
#endif
  ivec2 end = min(start + p.kernel, p.in_size);
  start = max(start, 0);
  ivec2 counted = p.count_padding != 0 ? padded : end - start;
#ifdef IGNORES_OVERRIDE
  float scale = 1.0 / float(counted.x * counted.y);
#else
  float scale = 1.0 / float(p.divisor != 0 ? p.divisor : counted.x * counted.y);
#endif
  int base = i / (p.out_size.x * p.out_size.y) * p.in_size.x * p.in_size.y;
  float mean = 0.0;
  for (int row = start.y; row < end.y; ++row) {
    for (int column = start.x; column < end.x; ++column) {
      precise float share = src[base + row * p.in_size.x + column] * scale;
      mean += share;
    }
  }
  dst[i] = mean;
}
