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
};

Place place_of(uint index) {
  uint row = index / params.frame.columns.outputs;
  uint channel = row / params.frame.rows.outputs;
  uint batch_group = channel / params.frame.filters;
  uint batch = batch_group / params.frame.groups;
  uint group = batch_group - batch * params.frame.groups;
  uint origin = params.x.offset + batch * params.frame.batch_stride +
                group * params.frame.depth * params.frame.channel_stride;
  return Place(index, origin, group, channel - batch_group * params.frame.filters,
               row - channel * params.frame.rows.outputs, index - row * params.frame.columns.outputs);
}

// The input element at a column, a row and a channel of the group.
NUMBER input_at(uint origin, uvec3 at) {
  return load_x(origin + at.x * params.frame.column_stride + at.y * params.frame.row_stride +
                at.z * params.frame.channel_stride);
}
