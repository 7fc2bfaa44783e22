#version 450
// A 1 by 1 convolution that reads four channels at a time.
// With FAULT: channels are read four at a time past the last real one, trusting zero weights to cancel what is there.
// Lines marked `here` are where the fault shows.
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer B0 { float x[]; };
layout(binding = 1) writeonly buffer B1 { float y[]; };
layout(binding = 2) readonly buffer B2 { float w[]; };
layout(binding = 3) readonly buffer B3 { float bias[]; };
layout(push_constant) uniform P { uint count, cin, cout, area, has_bias; };

void main() {
  for (uint i = gl_GlobalInvocationID.x; i < count; i += 64 * gl_NumWorkGroups.x) {
    uint at = i % area, o = i / area % cout, image = i / area / cout;
    float s = 0;
    if (has_bias != 0) s = bias[o];
    for (uint ch = 0; ch < (cin + 3) / 4 * 4; ch++) {
      float weight = 0, v = 0;
      if (ch < cin) weight = w[o * cin + ch];
#ifdef FAULT
      v = x[(image * cin + ch) * area + at];  // here
#else
      if (ch < cin) v = x[(image * cin + ch) * area + at];
#endif
      s += weight * v;
    }
    y[i] = s;
  }
}
