// Tensor operands, as DispatchBuilder binds them. After the block `params`, a shader declares
//   INPUT(1, x)   for  VALUE(x_dtype) load_x(uint address)
//   OUTPUT(2, y)  for  void store_y(uint address, VALUE(y_dtype) value)
//   INOUT(3, z)   for both
// The host defines x_dtype, and for #if: x_float, x_signed (an integer with a sign), x_bool, x_bits, x_image.
// An input in a block format has x_blocks set, and gets more functions: see blocks.glsl.
//
// An image is addressed as if it were dense, and needs the member `Tensor x` in `params`. An output image is
// written a whole texel at a time, by store_y(ivec3 texel, VALUE(y_dtype) lanes[4]): see each_element.glsl.
#ifndef TENSOR_GLSL
#define TENSOR_GLSL

#include "ops/plan/glsl/dtypes.glsl"
#ifdef ANY_BLOCKS
#include "ops/plan/glsl/blocks.glsl"
#endif

struct Tensor {
  uvec2 dims[8];  // Size and stride, innermost first. A negative stride wraps.
  uvec4 image;    // A texture's W, H, C and N.
  uint rank;      // At least 1.
  uint offset;
  uint count;        // The product of the sizes.
  uint packed_axis;  // A texture's packed axis: 0 for W, 1 for H, 2 for C.
};

// Defines `uint NAME(uint index)`: the address of the element at a row-major index of a view. It is a macro so
// that the view is read in place; passed to a function, it would be copied for every element.
#define LOCATOR(NAME, view)                             \
  uint NAME(uint index) {                               \
    uint address = view.offset;                         \
    uint last = view.rank - 1u;                         \
    [[unroll]] for (uint dim = 0u; dim < 7u; ++dim) {   \
      if (dim >= last) break;                           \
      uint outer = index / view.dims[dim].x;            \
      address += (index - outer * view.dims[dim].x) * view.dims[dim].y; \
      index = outer;                                    \
    }                                                   \
    return address + index * view.dims[last].y;         \
  }

// For a grid from DispatchBuilder::workgroups.
uint workgroup_index() { return gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x; }

// The texels of one batch along each axis.
uvec3 texel_counts(uvec4 image, uint axis) {
  return mix(image.xyz, (image.xyz + 3u) / 4u, equal(uvec3(0u, 1u, 2u), uvec3(axis)));
}

// The texel, and in w the lane, that hold the element at a dense address.
ivec4 texel_of(uvec4 image, uint axis, uint address) {
  uint row = address / image.x;
  uint plane = row / image.y;
  uint batch = plane / image.z;
  uvec3 at = uvec3(address - row * image.x, row - plane * image.y, plane - batch * image.z);
  uint along = axis == 0u ? at.x : axis == 1u ? at.y : at.z;
  at = mix(at, at / 4u, equal(uvec3(0u, 1u, 2u), uvec3(axis)));
  return ivec4(at.xy, at.z + batch * texel_counts(image, axis).z, along % 4u);
}

#define LANE(texel, lane) (lane < 2 ? (lane == 0 ? texel.x : texel.y) : (lane == 2 ? texel.z : texel.w))

#define INPUT(slot, x) PASTE(INPUT_, x##_kind)(slot, x)
#define OUTPUT(slot, x) PASTE(OUTPUT_, x##_kind)(slot, x)

#define BUFFER(slot, access, x) \
  layout(std430, binding = slot) access buffer x##_block { STORED(x##_dtype) x##_data[]; };
#define LOADER(x) \
  VALUE(x##_dtype) load_##x(uint address) { return DECODE(x##_dtype, x##_data[address]); }
#define STORER(x) \
  void store_##x(uint address, VALUE(x##_dtype) value) { x##_data[address] = ENCODE(x##_dtype, value); }

#define INPUT_buffer(slot, x) BUFFER(slot, readonly, x) LOADER(x)
#define OUTPUT_buffer(slot, x) BUFFER(slot, writeonly, x) STORER(x)
#define INOUT(slot, x) BUFFER(slot, restrict, x) LOADER(x) STORER(x)

// The host defines an image's x_format, x_sampler and x_texel types. It also defines the conversions
// x_from_lane and x_to_lane, as a type name or as one of these functions.
float f16_lane(float value) { return f16_from_bits(f16_to_bits(value)); }
int i8_lane(int value) { return bitfieldExtract(value, 0, 8); }
int i16_lane(int value) { return bitfieldExtract(value, 0, 16); }
uint u8_lane(uint value) { return value & 0xffu; }
uint u16_lane(uint value) { return value & 0xffffu; }
uint b8_lane(uint value) { return min(value, 1u); }

#define INPUT_image(slot, x)                                                \
  layout(binding = slot, x##_format) uniform readonly x##_sampler x##_data; \
  VALUE(x##_dtype) load_##x(uint address) {                                 \
    ivec4 at = texel_of(params.x.image, params.x.packed_axis, address);     \
    x##_texel texel = imageLoad(x##_data, at.xyz);                          \
    return x##_from_lane(LANE(texel, at.w));                                \
  }

#define OUTPUT_image(slot, x)                                                                     \
  layout(binding = slot, x##_format) uniform writeonly x##_sampler x##_data;                      \
  void store_##x(ivec3 texel, VALUE(x##_dtype) lanes[4]) {                                        \
    imageStore(x##_data, texel,                                                                   \
               x##_texel(x##_to_lane(lanes[0]), x##_to_lane(lanes[1]), x##_to_lane(lanes[2]),     \
                         x##_to_lane(lanes[3])));                                                 \
  }

#endif
