// One pass of a stable merge sort, which turns sorted runs of `run` elements into runs of `merged`. Each
// invocation finds the place of one element by a binary search of the other runs. A run keeps only its first
// `keep` elements, which makes a sort a topk. The first pass reads x, and the last writes the results.
#version 460
#include "ops/rows/glsl/real.glsl"

layout(local_size_x = 128) in;

layout(binding = 0) uniform Params {
  Tensor x;  // Viewed row by row, as the results are.
  Tensor y;
  Tensor indices;
  uint row_length;
  uint keep;
  uint run;
  uint merged;
  uint descending;
} params;

INPUT(1, x)
OUTPUT(2, y)
OUTPUT(3, indices)
LOCATOR(locate_x, params.x)
LOCATOR(locate_y, params.y)
LOCATOR(locate_indices, params.indices)
#include "ops/rows/glsl/key.glsl"

struct Entry {
  Key key;
  uint column;
};

layout(std430, binding = 4) readonly buffer Source { Entry source[]; };
layout(std430, binding = 5) writeonly buffer Target { Entry target[]; };

Key key_at(uint index) {
  if (params.run != 1u) return source[index].key;
  Key key = key_of(load_x(locate_x(index)));
  return params.descending != 0u ? ~key : key;
}

// The number of a run's entries that sort before this key. In a tie, the entries of the earlier run come
// first.
uint count_before(uint run_index, uint size, Key key, bool earlier) {
  uint low = 0u;
  while (low < size) {
    uint middle = (low + size) / 2u;
    Key other = key_at(run_index + middle);
    if (other < key || (earlier && other == key)) {
      low = middle + 1u;
    } else {
      size = middle;
    }
  }
  return low;
}

void main() {
  uint index = workgroup_index() * gl_WorkGroupSize.x + gl_LocalInvocationID.x;
  if (index >= params.x.count) return;
  uint row = index / params.row_length;
  uint first = row * params.row_length;
  uint position = index - first;
  uint place = position % params.run;
  if (place >= params.keep) return;

  Key key = key_at(index);
  uint own_start = position - place;
  uint group = position - position % params.merged;
  uint group_end = min(group + params.merged, params.row_length);
  for (uint start = group; start < group_end; start += params.run) {
    uint size = start == own_start ? 0u : min(min(params.run, params.keep), group_end - start);
    place += count_before(first + start, size, key, start < own_start);
  }
  if (place >= params.keep) return;

  uint column = position;
  if (params.run != 1u) column = source[index].column;
  if (params.merged < params.row_length) {
    target[first + group + place] = Entry(key, column);
    return;
  }
  uint result = row * params.keep + place;
  store_y(locate_y(result), VALUE(y_dtype)(load_x(locate_x(first + column))));
  store_indices(locate_indices(result), VALUE(indices_dtype)(column));
}
