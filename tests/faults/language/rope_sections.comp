// Multi-section rope over whole heads. Each invocation walks one head, and multiplies its frequency up as it goes.
#version 450
layout(local_size_x = 32) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) readonly buffer Positions { int positions[]; };
layout(binding = 2) writeonly buffer Y { float y[]; };
layout(push_constant) uniform Sizes { uvec4 sections; uint rows; uint pairs; uint heads; uint tokens; uint mode; float ratio; };

const uint INTERLEAVED = 1u;
const uint VISION = 2u;

void main() {
  uint row = gl_GlobalInvocationID.x;
  if (row >= rows) return;
  uvec4 ends = uvec4(sections.x, sections.x + sections.y, sections.x + sections.y + sections.z, 0u);
  ends.w = ends.z + sections.w;
  float frequency = 1.0;
  for (uint pair = 0u; pair < pairs; ++pair) {
    uint place = pair % ends.w;
#ifdef BOUNDARY_IN_EARLIER_SECTION
    uint section = uint(place > ends.x) + uint(place > ends.y) + uint(place > ends.z);
#else
    uint section = uint(place >= ends.x) + uint(place >= ends.y) + uint(place >= ends.z);
#endif
#ifdef INTERLEAVES_TO_THE_END
    if (mode == INTERLEAVED) section = place % 3u;
#else
    if (mode == INTERLEAVED) section = place < 3u * sections[place % 3u] ? place % 3u : 3u;
#endif
#ifndef NO_RESTART
    if (mode == VISION && (place == 0u || any(equal(uvec3(place), ends.xyz)))) frequency = 1.0;
#endif
    float angle = float(positions[section * tokens + row / heads % tokens]) * frequency;
    uint first = 2u * row * pairs + pair;
    y[first] = x[first] * cos(angle) - x[first + pairs] * sin(angle);
    y[first + pairs] = x[first] * sin(angle) + x[first + pairs] * cos(angle);
    frequency *= ratio;
  }
}
