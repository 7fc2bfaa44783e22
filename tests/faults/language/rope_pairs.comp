// One invocation for each pair of elements of a head, with the driver's pow, sin and cos.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "../half.glsl"
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) readonly buffer Positions { int positions[]; };
layout(binding = 2) readonly buffer Factors { float factors[]; };
layout(binding = 3) writeonly buffer Y { float y[]; };
layout(push_constant) uniform Sizes {
  uint count; uint width; uint heads; uint tokens; uint dims; uint halves; uint has_factors;
  float ratio; float freq_scale; float ext_factor; float attn_factor; float base; float context; float fast; float slow;
};

const float PI = 3.14159265;

// The pair that makes this many turns in the original context.
float pair_with(float turns) { return float(dims) * log(context / (2.0 * PI * turns)) / (2.0 * log(base)); }

void main() {
  uint at = gl_GlobalInvocationID.x;
  if (2u * at >= count) return;
  uint row = 2u * at / width;
  uint pair = at % (width / 2u);
  if (2u * pair >= dims) {
#ifndef LEAVES_THE_REST
    y[2u * at] = x[2u * at];
    y[2u * at + 1u] = x[2u * at + 1u];
#endif
    return;
  }
#ifdef FIRST_BATCH_ONLY
  uint token = min(row / heads, tokens - 1u);
#else
  uint token = row / heads % tokens;
#endif
#ifdef HALF_POSITION
  float position = through_half(float(positions[token]));
#else
  float position = float(positions[token]);
#endif
#ifdef HALF_FREQUENCY
  float plain = position * through_half(pow(ratio, float(pair)));
#else
  float plain = position * pow(ratio, float(pair));
#endif
#ifdef MULTIPLIES_BY_FACTOR
  if (has_factors != 0u) plain *= factors[pair];
#else
  if (has_factors != 0u) plain /= factors[pair];
#endif
  float angle = plain * freq_scale;
  float magnitude = attn_factor;
  if (ext_factor != 0.0) {
    float low = max(floor(pair_with(fast)), 0.0);
    float high = min(ceil(pair_with(slow)), float(dims) - 1.0);
#ifdef RAMP_BY_ELEMENT
    float along = (float(2u * pair) - low) / max(high - low, 0.001);
#else
    float along = (float(pair) - low) / max(high - low, 0.001);
#endif
    float share = (1.0 - clamp(along, 0.0, 1.0)) * ext_factor;
    angle = angle * (1.0 - share) + plain * share;
#ifndef NO_YARN_MAGNITUDE
    magnitude *= 1.0 + 0.1 * log(1.0 / freq_scale);
#endif
  }
#ifdef SHORT_PI
  angle -= 6.283 * floor(angle / 6.283);
#endif
  float cosine = cos(angle) * magnitude;
  float sine = sin(angle) * magnitude;
#ifdef SINE_SIGN_PAST_4
  if (angle > 4.0) sine = -sine;
#endif
#ifdef HALVES_OF_THE_HEAD
  uint gap = halves != 0u ? width / 2u : 1u;
#else
  uint gap = halves != 0u ? dims / 2u : 1u;
#endif
  uint first = row * width + (halves != 0u ? pair : 2u * pair);
  float a = x[first];
  float b = x[first + gap];
  y[first] = a * cosine - b * sine;
  y[first + gap] = a * sine + b * cosine;
}
