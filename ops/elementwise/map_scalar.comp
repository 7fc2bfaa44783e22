// One invocation an element, or a texel: any strides, any broadcasting, buffers or images.
#version 460
#include "ops/elementwise/glsl/map.glsl"
#include "ops/plan/glsl/each_element.glsl"
