// Up to four dims, with strides, offsets and broadcasting. Sizes and strides are innermost first.
#version 450

layout(local_size_x = 256) in;
layout(binding = 0) readonly buffer A { float data_a[]; };
layout(binding = 1) readonly buffer B { float data_b[]; };
layout(binding = 2) writeonly buffer D { float data_d[]; };

struct Meta {
  uvec4 sizes;
  uvec4 strides;
  uint offset;
};
layout(binding = 3) uniform Parameters { Meta a; Meta b; Meta d; float alpha; } p;

uint product(uvec4 sizes) { return sizes.x * sizes.y * sizes.z * sizes.w; }

uint address(Meta tensor, uvec4 at) {
#ifdef STRIDE_FROM_SHAPE
  tensor.strides.y = tensor.sizes.x * tensor.strides.x;
#endif
#ifdef IGNORES_OFFSET
  tensor.offset = 0;
#endif
  uvec4 steps = at % tensor.sizes * tensor.strides;
  return tensor.offset + steps.x + steps.y + steps.z + steps.w;
}

void main() {
  uint index = gl_WorkGroupID.y * 512 * 256 + gl_GlobalInvocationID.x;
  uvec4 sizes = p.d.sizes;
  if (index >= product(sizes)) return;
#ifdef FLOAT_RECIPROCAL
  uint row = uint(float(index) * (1.0 / float(sizes.x)));
#else
  uint row = index / sizes.x;
#endif
  uvec4 at = uvec4(index - row * sizes.x, row % sizes.y, row / sizes.y % sizes.z, row / (sizes.y * sizes.z));

  uvec4 at_b = at;
#ifdef BROADCASTS_BY_MODULO
  uint flat_b = index % product(p.b.sizes);
  at_b = uvec4(flat_b) / uvec4(1, p.b.sizes.x, p.b.sizes.x * p.b.sizes.y, p.b.sizes.x * p.b.sizes.y * p.b.sizes.z);
#endif
  data_d[address(p.d, at)] = data_a[address(p.a, at)] - p.alpha * data_b[address(p.b, at_b)];
}
