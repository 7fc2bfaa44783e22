// The main function of a kernel that folds each window to one value. Before including this, define a type
// Partial and
//   Partial nothing()                             what no tap gives
//   Partial take(Place, uvec3 at, uvec2 tap)      one tap: its input coordinates, and its place in the kernel
//   Partial merge(Partial, Partial)               in either order
//   VALUE(y_dtype) finish(Place, Partial, uvec2)  with the window's columns and rows inside the input
// Taps outside the input are never taken. With SHARED_WINDOW a workgroup folds one window together.

// Each span_of returns the first input coordinate of a window along one axis, that tap's position in the
// kernel, and the number of taps.

uint divide_up(uint a, uint b) { return (a + b - 1u) / b; }

#if defined(TRANSPOSED)

uvec3 span_of(Axis axis, uint at) {
  uint reached = at + axis.padding;
  uint tap = divide_up(reached - min(reached, (axis.inputs - 1u) * axis.stride), axis.dilation);
  uint end = min(axis.kernel, reached / axis.dilation + 1u);
  for (uint stop = min(end, tap + axis.tap_step); tap < stop; ++tap) {
    uint scaled = reached - tap * axis.dilation;
    if (scaled % axis.stride == 0u) return uvec3(scaled / axis.stride, tap, divide_up(end - tap, axis.tap_step));
  }
  return uvec3(0u);
}

#elif defined(ADAPTIVE)

// The quotient and remainder of a * b / c, where the product alone may pass 32 bits and c is below 2^31.
uvec2 scale_exactly(uint a, uint b, uint c) {
  uint rest;
  uint low;
  umulExtended(a, b, rest, low);
  if (rest == 0u) return uvec2(low / c, low % c);
  [[dont_unroll]] for (uint bit = 0u; bit < 32u; ++bit) {
    rest = rest << 1 | low >> 31;
    low = low << 1 | uint(rest >= c);
    rest -= (low & 1u) * c;
  }
  return uvec2(low, rest);
}

uvec3 span_of(Axis axis, uint at) {
  uvec2 first = scale_exactly(at, axis.inputs, axis.outputs);
  return uvec3(first.x, 0u, (first.y + axis.inputs - 1u) / axis.outputs + 1u);
}

#else

uvec3 span_of(Axis axis, uint at) {
  int start = int(at * axis.stride) - int(axis.padding);
  uint first = divide_up(uint(max(-start, 0)), axis.dilation);
  uint end = min(axis.kernel, divide_up(uint(max(int(axis.inputs) - start, 0)), axis.dilation));
  return uvec3(uint(start) + first * axis.dilation, first, max(end, first) - first);
}

#endif

// In a window, x counts columns, y rows and z channels. In a volume, z counts the layers of all channels.
struct Window {
  uvec2 first;
  uvec2 first_tap;
  uvec3 counts;
};

Window window_of(inout Place place) {
  uvec3 columns = span_of(params.frame.columns, place.column);
  uvec3 rows = span_of(params.frame.rows, place.row);
  uint depth = min(columns.z, rows.z) == 0u ? 0u : params.frame.depth;
#ifdef VOLUME
  place.layer_span = span_of(params.frame.layers, place.layer);
  depth *= place.layer_span.z;
#endif
  return Window(uvec2(columns.x, rows.x), uvec2(columns.y, rows.y), uvec3(columns.z, rows.z, depth));
}

// Adds the tap at a position of the window to the result, and advances that position by `step`.
void fold_tap(Place place, Window window, uvec3 step, inout uvec3 position, inout Partial partial) {
  uvec2 at = window.first + position.xy * uvec2(params.frame.columns.input_step, params.frame.rows.input_step);
  uvec2 tap = window.first_tap + position.xy * uvec2(params.frame.columns.tap_step, params.frame.rows.tap_step);
#ifdef VOLUME
  uint channel = position.z / place.layer_span.z;
  uvec2 layer_step = uvec2(params.frame.layers.input_step, params.frame.layers.tap_step);
  place.tap_layer = place.layer_span.xy + (position.z - channel * place.layer_span.z) * layer_step;
  place.origin += place.tap_layer.x * params.frame.layer_stride;
#else
  uint channel = position.z;
#endif
  partial = merge(partial, take(place, uvec3(at, channel), tap));
  position += step;
  position += position.x >= window.counts.x ? uvec3(-window.counts.x, 1u, 0u) : uvec3(0u);
  position += position.y >= window.counts.y ? uvec3(0u, -window.counts.y, 1u) : uvec3(0u);
}

#ifdef SHARED_WINDOW

const uint kLanes = 128u;

layout(local_size_x = kLanes) in;

LOCATOR(locate_y, params.y)

shared Partial partials[kLanes];

uvec3 position_of(Window window, uint tap) {
  uvec2 counts = max(window.counts.xy, 1u);
  return uvec3(tap % counts.x, tap / counts.x % counts.y, tap / counts.x / counts.y);
}

void main() {
  if (workgroup_index() >= params.y.count) return;
  uint lane = gl_LocalInvocationID.x;
  Place place = place_of(workgroup_index());
  Window window = window_of(place);
  uvec3 step = position_of(window, kLanes);
  uvec3 position = position_of(window, lane);
  Partial partial = nothing();
  while (position.z < window.counts.z) {
    [[unroll]] for (uint i = 0u; i < 4u; ++i) {
      if (position.z < window.counts.z) fold_tap(place, window, step, position, partial);
    }
  }
  partials[lane] = partial;
  barrier();
  [[dont_unroll]] for (uint apart = kLanes / 2u; apart > 0u; apart /= 2u) {
    if (lane < apart) partials[lane] = merge(partials[lane], partials[lane + apart]);
    barrier();
  }
  if (lane == 0u) store_y(locate_y(place.index), finish(place, partials[0], window.counts.xy));
}

#else

VALUE(y_dtype) compute(uint index) {
  Place place = place_of(index);
  Window window = window_of(place);
  uvec3 position = uvec3(0u);
  Partial partial = nothing();
  while (position.z < window.counts.z) fold_tap(place, window, uvec3(1u, 0u, 0u), position, partial);
  return finish(place, partial, window.counts.xy);
}

#include "ops/plan/glsl/each_element.glsl"

#endif
