// The host program's shader. It reads past `table` if the last index is too large, or if a constant is wrong.
// A macro chooses where the indices are. Only the last invocation reads the last index.
#version 450
#extension GL_EXT_buffer_reference : require

layout(local_size_x = 64) in;
layout(constant_id = 3) const uint OFFSET = 1000;

layout(buffer_reference, buffer_reference_align = 4) readonly buffer Words { uint words[]; };
layout(buffer_reference, buffer_reference_align = 8) readonly buffer Root { Words indices; };
layout(push_constant) uniform Constants {
  uint offset;
  uint last;
#ifdef ADDRESS
  Root root;
#endif
};

#if defined(BUFFER)
layout(binding = 0) readonly buffer Indices { uint indices[]; };
uint index_at(uint i) { return indices[i]; }
#elif defined(ARRAY)
layout(binding = 0) readonly buffer Indices { uint words[]; } indices[2];
uint index_at(uint i) { return indices[1].words[i]; }
#elif defined(CHOSEN)
layout(binding = 0) readonly buffer Indices { uint words[]; } indices[2];
uint index_at(uint i) { return indices[offset & 1].words[i]; }
#elif defined(UNIFORM)
layout(binding = 0) uniform Indices { uvec4 indices[16]; };
uint index_at(uint i) { return indices[i / 4][i % 4]; }
#elif defined(ADDRESS)
uint index_at(uint i) { return root.indices.words[i]; }
#elif defined(STORAGE_IMAGE)
layout(binding = 0, r32ui) readonly uniform uimage2D indices;
uint index_at(uint i) { return imageLoad(indices, ivec2(i % 16, i / 16)).r; }
#elif defined(SAMPLED_IMAGE)
layout(binding = 0) uniform sampler2DArray indices;
uint index_at(uint i) { return uint(texture(indices, vec3((i % 16 + 0.5) / 16, 0.5, i / 16)).r * 255 + 0.5); }
#elif defined(TEXEL_BUFFER)
layout(binding = 0) uniform usamplerBuffer indices;
uint index_at(uint i) { return texelFetch(indices, int(i)).r; }
#endif

layout(binding = 1) readonly buffer Table { uint table[]; };
layout(binding = 2) writeonly buffer Results { uint results[]; };

void main() {
  const uint i = gl_GlobalInvocationID.x;
  const uint index = index_at(i == last ? 63 : i % 63);
  results[i] = table[index + offset - OFFSET];
}
