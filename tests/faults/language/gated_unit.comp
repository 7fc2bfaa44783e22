// A gated linear unit of two tensors, or of the halves of one. The manifest defines the op's name.
#version 450
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer A { float a[]; };
layout(binding = 1) readonly buffer B { float b[]; };
layout(binding = 2) writeonly buffer Y { float y[]; };
layout(push_constant) uniform Sizes { uint count; uint width; uint two_inputs; uint swapped; float alpha; float limit; };

float gated(float gate, float other) {
#if defined(GEGLU) && defined(QUICK_FOR_TANH)
  return gate / (1.0 + exp(-1.702 * gate)) * other;
#elif defined(GEGLU)
  float power = exp(1.5957691 * gate * (1.0 + 0.044715 * gate * gate));
#ifdef RATIO_OVERFLOWS
  return gate * (power / (power + 1.0)) * other;
#else
  return gate * (1.0 - 1.0 / (power + 1.0)) * other;
#endif
#elif defined(SWIGLU_OAI)
#ifdef CLAMPS_GATE_BELOW
  gate = isnan(gate) ? gate : clamp(gate, -limit, limit);
#else
  gate = gate > limit ? limit : gate;
#endif
  other = other > limit ? limit : other < -limit ? -limit : other;
  return gate / (1.0 + exp(-alpha * gate)) * (1.0 + other);
#else
  return gate / (1.0 + exp(-gate)) * other;
#endif
}

void main() {
  uint at = gl_GlobalInvocationID.x;
  if (at >= count) return;
#ifdef HALVES_OF_THE_TENSOR
  uvec2 places = uvec2(at, at + count);
#else
  uvec2 places = uvec2(at / width * 2u * width + at % width) + uvec2(0u, width);
#endif
  vec2 pair = two_inputs != 0u ? vec2(a[at], b[at]) : vec2(a[places.x], a[places.y]);
#ifndef IGNORES_SWAPPED
  if (swapped != 0u) pair = pair.yx;
#endif
  y[at] = gated(pair.x, pair.y);
}
