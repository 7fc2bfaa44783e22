// The geometry of a window op, as `add_frame` gives it. A shader's `params` start with FRAME_MEMBERS; it then
// includes place.glsl, which binds x at 1 and y at 2.
#include "ops/plan/glsl/tensor.glsl"

struct Axis {
  uint inputs;
  uint outputs;
  uint kernel;
  uint stride;
  uint padding;
  uint dilation;
  uint input_step;  // From one tap inside the input to the next. A negative step wraps.
  uint tap_step;
};

struct Frame {
  uint batch_stride;  // The batch stride of x.
  uint channel_stride;
  uint row_stride;
  uint column_stride;
  uint groups;
  uint depth;    // The input channels of a group.
  uint filters;  // The output channels of a group.
  Axis rows;
  Axis columns;
#ifdef VOLUME  // There are three spatial dims.
  Axis layers;
  uint layer_stride;
#endif
};

#define FRAME_MEMBERS Tensor x; Tensor y; Frame frame;
#define NUMBER VALUE(x_dtype)
