// Binds a window op's input and output, and finds the coordinates of an output element.

INPUT(1, x)
OUTPUT(2, y)

struct Place {
  uint index;   // Row-major in the output.
  uint origin;  // The address of the first input plane that it reads.
  uint group;
  uint member;  // The filter's number within its group.
  uint row;
  uint column;
#ifdef VOLUME
  uint layer;
  // fold.glsl sets these. For one tap, it also moves `origin` to that tap's layer.
  uvec3 layer_span;
  uvec2 tap_layer;  // In the input, and in the kernel.
#endif
};

Place place_of(uint index) {
  uint row = index / params.frame.columns.outputs;
  uint layer = row / params.frame.rows.outputs;
#ifdef VOLUME
  uint channel = layer / params.frame.layers.outputs;
#define PLACE_IN_VOLUME , layer - channel * params.frame.layers.outputs, uvec3(0u), uvec2(0u)
#else
  uint channel = layer;
#define PLACE_IN_VOLUME
#endif
  uint batch_group = channel / params.frame.filters;
  uint batch = batch_group / params.frame.groups;
  uint group = batch_group - batch * params.frame.groups;
  uint origin = params.x.offset + batch * params.frame.batch_stride +
                group * params.frame.depth * params.frame.channel_stride;
  return Place(index, origin, group, channel - batch_group * params.frame.filters,
               row - layer * params.frame.rows.outputs, index - row * params.frame.columns.outputs PLACE_IN_VOLUME);
}

// The input element at a column, a row and a channel of the group.
NUMBER input_at(uint origin, uvec3 at) {
  return load_x(origin + at.x * params.frame.column_stride + at.y * params.frame.row_stride +
                at.z * params.frame.channel_stride);
}
