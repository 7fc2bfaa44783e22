// Encodes a tensor in a block format, by the rules of ops/tensor/quantise.cpp. Each invocation makes one block.
#version 460
#define KEEP_F16_SUBNORMALS
#include "ops/plan/glsl/float_bits.glsl"
#include "ops/plan/glsl/tensor.glsl"

layout(local_size_x = 64) in;

layout(binding = 0) uniform Params {
  Tensor x;
  Tensor y;
} params;

INPUT(1, x)
layout(std430, binding = 2) writeonly buffer Blocks { STORED(y_word) y_data[]; };
LOCATOR(locate_x, params.x)
LOCATOR(locate_y, params.y)

const uint kElements = y_block_elements;
const uint kGroup = y_group;
const uint kGroups = kElements / kGroup;
const uint kWords = (y_block_bytes + 3u) / 4u;

uint first_element;
uint words[kWords];
float scales[kGroups];
float minimums[kGroups];

float element(uint index) { return float(load_x(locate_x(first_element + index))); }

void put(uint byte, uint bits) { words[byte >> 2] += bits << (byte & 3u) * 8u; }

// Stores some bits of a code. A byte of base 3 holds a plain number until `finish_digits`.
void put_run(uint code, uint index, BLOCK_RUN) {
  uvec2 place = place_in_run(index, byte, bits, lanes);
  put(place.x, bits == 0u ? code * power_of_three(4u - place.y)
                          : (code & (1u << bits) - 1u) << shift + place.y * uint(step));
}

void finish_digits(uint bytes) {
  for (uint word = 0u; word < bytes / 4u; ++word) {
    uvec4 fractions = ((uvec4(words[word]) >> uvec4(0u, 8u, 16u, 24u) & 0xffu) * 256u + 242u) / 243u;
    words[word] = fractions.x | fractions.y << 8 | fractions.z << 16 | fractions.w << 24;
  }
}

// The code of a magnitude in a float of 8 bits, rounded to nearest even. It may be above the largest code.
uint small_float_code(float value, uint mantissa_bits, uint bias) {
  uint size = min(floatBitsToUint(value) & 0x7fffffffu, 0x49800000u);
  uint least_normal = 128u - bias;
  bool subnormal = size >> 23 < least_normal;
  uint shift = min(23u - mantissa_bits + (subnormal ? least_normal - (size >> 23) : 0u), 25u);
  uint wide = subnormal ? (size & 0x7fffffu | 0x800000u) : size - (least_normal - 1u << 23);
  return wide + (1u << shift - 1u) - 1u + (wide >> shift & 1u) >> shift;
}

uint nearest_offset(float level, int offset, int codes) {
  return uint(int(roundEven(clamp(level, float(-offset), float(codes - 1 - offset)))) + offset);
}
uint nearest_twos_complement(float level, int codes) {
  return nearest_offset(level, codes / 2, codes) ^ uint(codes / 2);
}
uint nearest_table(float level, uvec4 table, uint codes) {
  level = clamp(level, -128.0, 128.0);
  uint best = 0u;
  for (uint code = 1u; code < codes; ++code) {
    if (abs(level_table(code, table) - level) < abs(level_table(best, table) - level)) best = code;
  }
  return best;
}
uint nearest_half_ue4m3(float level) { return min(small_float_code(2.0 * level, 3u, 7u), 0x7eu); }
uint nearest_e4m3(float level) {
  return floatBitsToUint(level) >> 24 & 0x80u | (is_nan(level) ? 0x7fu : min(small_float_code(level, 3u, 7u), 0x7eu));
}
uint nearest_e5m2(float level) {
  return floatBitsToUint(level) >> 24 & 0x80u | (is_nan(level) ? 0x7fu : min(small_float_code(level, 2u, 15u), 0x7cu));
}

// Each of these two stores the code of the nearest level, and returns that level.
float put_code(uint index, float level) {
  uint code = y_nearest_code;
  y_put_code_runs;
  return y_code_level;
}
float put_sub_scale(uint index, float level) {
  uint code = y_nearest_sub_scale;
  y_put_sub_scale_runs;
  return y_sub_scale_level;
}

// Stores the nearest f16 of no smaller magnitude, and returns it.
float put_f16_at_least(uint byte, float size) {
  uint bits = f16_to_bits(size);
  bits = min(bits + uint(block_f16(bits) < size), 0x7bffu);
  put(byte, bits);
  return block_f16(bits);
}

float steps_of(float value, float step) { return step == 0.0 ? 0.0 : value / step; }

// Chooses `scales` and `minimums` from each group's least and greatest element, and stores those that do not
// depend on the codes.
void choose_scales(vec2 ends[kGroups]) {
  float extremes[kGroups];
  for (uint group = 0u; group < kGroups; ++group) {
    extremes[group] = -ends[group].x > ends[group].y ? ends[group].x : ends[group].y;
    scales[group] = 1.0;
    minimums[group] = 0.0;
  }
#if defined(RULE_extreme) || defined(RULE_refit)
  scales[0] = extremes[0] / DIVISOR;
#elif defined(RULE_magnitude)
  scales[0] = abs(extremes[0]) / DIVISOR;
#elif defined(RULE_range)
  scales[0] = (ends[0].y - ends[0].x) / DIVISOR;
  minimums[0] = -ends[0].x;
  put(MINIMUM_BYTE, f16_to_bits(ends[0].x));
#elif defined(RULE_mean)
  scales[0] = 0.0;
  for (uint index = 0u; index < kElements; ++index) scales[0] += abs(element(index));
  scales[0] /= float(kElements);
#elif defined(RULE_exponent)
  uint exponent = max(floatBitsToUint(extremes[0]) >> 23 & 0xffu, 2u) - 2u;
  put(SCALE_BYTE, exponent);
  scales[0] = block_half_e8m0(exponent);
#elif defined(RULE_group_magnitude)
  for (uint group = 0u; group < kGroups; ++group) scales[group] = put_sub_scale(group, abs(extremes[group]) / DIVISOR);
#elif defined(RULE_search)
#if y_has_min
  float deepest = 0.0;
  for (uint group = 0u; group < kGroups; ++group) deepest = max(deepest, -ends[group].x);
  float minimum = put_f16_at_least(MINIMUM_BYTE, deepest / HIGHEST_SUB_SCALE);
  for (uint index = 0u; index < kGroups; ++index) {
    uint code = uint(clamp(ceil(steps_of(-ends[index].x, minimum)), 0.0, HIGHEST_SUB_SCALE));
    y_put_sub_minimum_runs;
    minimums[index] = minimum * float(code);
  }
#endif
  float widest = 0.0;
  for (uint group = 0u; group < kGroups; ++group) {
    scales[group] = y_has_min != 0 ? (ends[group].y + minimums[group]) / HIGHEST_LEVEL : extremes[group] / LOWEST_LEVEL;
    widest = max(widest, abs(scales[group]));
  }
  float scale = put_f16_at_least(SCALE_BYTE, widest / HIGHEST_SUB_SCALE);
  for (uint group = 0u; group < kGroups; ++group) {
    scales[group] = scale * put_sub_scale(group, sign(scales[group]) * ceil(steps_of(abs(scales[group]), scale)));
  }
#endif
}

void quantise() {
  vec2 ends[kGroups];
  for (uint index = 0u; index < kElements; ++index) {
    float value = element(index);
    vec2 before = index % kGroup == 0u ? vec2(value) : ends[index / kGroup];
    ends[index / kGroup] = vec2(min(before.x, value), max(before.y, value));
  }
  choose_scales(ends);

  float sum = 0.0;
  vec2 fit = vec2(0.0);
  for (uint index = 0u; index < kElements; ++index) {
    float value = element(index);
    float level = put_code(index, steps_of(value + minimums[index / kGroup], scales[index / kGroup]));
    fit += value * value * level * vec2(value, level);
    sum += level;
#if defined(SUMS_BYTE) && SCALE_BITS == 32
    if (index % 16u == 15u) {
      put(SUMS_BYTE + index / 16u * 2u, uint(int(sum)) & 0xffffu);
      sum = 0.0;
    }
#endif
  }
#ifdef RULE_refit
  if (fit.y > 0.0) scales[0] = fit.x / fit.y;
#endif
#if SCALE_BITS == 32
  put(SCALE_BYTE, floatBitsToUint(scales[0]));
#elif SCALE_BITS == 16 && !defined(RULE_search)
  put(SCALE_BYTE, f16_to_bits(scales[0]));
#ifdef SUMS_BYTE
  put(SUMS_BYTE, f16_to_bits(sum * scales[0]));
#endif
#endif
  finish_digits(DIGIT_BYTES);
}

void main() {
  first_element = (workgroup_index() * gl_WorkGroupSize.x + gl_LocalInvocationID.x) * kElements;
  if (first_element >= params.y.count) return;
  for (uint word = 0u; word < kWords; ++word) words[word] = 0u;
#ifdef RULE_none
  for (uint index = 0u; index < kElements; ++index) put_code(index, element(index));
#else
  quantise();
#endif
  uint start = locate_y(first_element) / kElements * (y_block_bytes / y_word_bytes);
  for (uint byte = 0u; byte < y_block_bytes; byte += y_word_bytes) {
    y_data[start + byte / y_word_bytes] = STORED(y_word)(words[byte >> 2] >> (byte & 3u) * 8u);
  }
}
