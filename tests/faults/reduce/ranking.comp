// sort and topk: each invocation counts the elements that go before its own. With LATEST_FIRST, equal
// elements come in reverse order, which only a stable sort forbids.
#version 450
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) writeonly buffer Values { float values[]; };
layout(binding = 2) writeonly buffer Indices { uvec2 indices[]; };
layout(push_constant) uniform Sizes { uint rows; uint n; uint keep; uint descending; };

bool less(float a, float b) {
#ifdef NAN_SMALLEST
  return isnan(a) ? !isnan(b) : !isnan(b) && a < b;
#else
  return isnan(b) ? !isnan(a) : !isnan(a) && a < b;
#endif
}

void main() {
  uint row = gl_GlobalInvocationID.x / n;
  uint column = gl_GlobalInvocationID.x % n;
  if (row >= rows) return;
  float own = x[row * n + column];
  uint place = 0u;
  uint named = column;
  for (uint k = 0u; k < n; ++k) {
    float other = x[row * n + k];
    bool tie = !less(own, other) && !less(other, own);
#ifdef LATEST_FIRST
    bool wins_tie = k > column;
#else
    bool wins_tie = k < column;
#endif
    if (tie ? wins_tie : less(own, other) == (descending != 0u)) ++place;
#ifdef INDEX_BY_VALUE
    if (tie) named = min(named, k);
#endif
  }
  if (place >= keep) return;
  values[row * keep + place] = own;
  indices[row * keep + place] = uvec2(named, 0u);
}
