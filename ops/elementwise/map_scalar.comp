// Each invocation computes one element, or one texel. It accepts any strides and any broadcasting, in buffers
// or images.
#version 460
#include "ops/elementwise/glsl/map.glsl"
#include "ops/plan/glsl/each_element.glsl"
