// What the map kernels share: y = FUNCTION(a, ...), with ARITY arguments of the dtype WORK. The second and third
// arguments are the tensors b and c where those are bound; every other one is among `params.scalars`.
#include "ops/plan/glsl/tensor.glsl"
#include "ops/plan/glsl/float_bits.glsl"

#define work VALUE(WORK)

layout(binding = 0) uniform Params {
  Tensor y;
  Tensor a;
#ifdef b_dtype
  Tensor b;
#endif
#ifdef c_dtype
  Tensor c;
#endif
  work scalars[3];
} params;

#include "ops/elementwise/glsl/convert.glsl"

#if WORK_FLOAT
#define to_work PASTE(to_, WORK)
#include "ops/elementwise/glsl/floats.glsl"
#else
#define to_work work
#include "ops/elementwise/glsl/integers.glsl"
#endif

// The functions that are the same for floats and integers.
work op_cast(work x) { return x; }
work op_where(work condition, work a, work b) { return is_true(condition) ? a : b; }
work op_masked_fill(work x, work mask, work value) { return is_true(mask) ? value : x; }
bool op_logical_not(work x) { return !is_true(x); }
// Bit 2a + b of `table` is the result.
bool op_logic(work a, work b, work table) {
  return (uint(table) >> (2 * int(is_true(a)) + int(is_true(b))) & 1u) != 0u;
}
// `accepted` has a bit each for less, equal, greater and unordered.
bool op_compare(work a, work b, work accepted) {
  return (uint(accepted) & (unordered(a, b) ? 8u : a < b ? 1u : a > b ? 4u : 2u)) != 0u;
}
work op_relu(work x) { return op_maximum(x, work(0)); }
work op_clamp(work x, work lowest, work highest) { return op_minimum(op_maximum(x, lowest), highest); }

// For an operand of rank 0 that is wider than the others, the host defines a_narrowed, b_narrowed or c_narrowed
// as one of these.
#define narrowed_f16(x) to_work(f16_from_bits(f16_to_bits(as_float(x, true))))
#define narrowed_bf16(x) to_work(bf16_from_bits(bf16_to_bits(as_float(x, true))))
#define narrowed_f32(x) to_work(to_f32(x))

VALUE(y_dtype) apply(work a, work b, work c) {
#ifdef a_narrowed
  a = a_narrowed(a);
#endif
#ifdef b_narrowed
  b = b_narrowed(b);
#endif
#ifdef c_narrowed
  c = c_narrowed(c);
#endif
#if ARITY == 1
  return to_result(FUNCTION(a));
#elif ARITY == 2
  return to_result(FUNCTION(a, b));
#elif ARITY == 3
  return to_result(FUNCTION(a, b, c));
#else
  return to_result(FUNCTION(a, b, c, params.scalars[2]));
#endif
}

work[4] repeated(work value) { return work[4](value, value, value, value); }

#define OPERAND(slot, x)        \
  INPUT(slot, x)                \
  LOCATOR(locate_##x, params.x) \
  work element_of_##x(uint index) { return to_work(load_##x(locate_##x(index))); }

OUTPUT(1, y)
OPERAND(2, a)

#ifdef b_dtype
OPERAND(3, b)
#else
work element_of_b(uint index) { return params.scalars[0]; }
#endif

#ifdef c_dtype
OPERAND(4, c)
#else
work element_of_c(uint index) { return params.scalars[1]; }
#endif

VALUE(y_dtype) compute(uint index) { return apply(element_of_a(index), element_of_b(index), element_of_c(index)); }
