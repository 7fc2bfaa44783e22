// Pads, or cuts, the last two dims.
#version 450
layout(local_size_x = 256) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) writeonly buffer Y { float y[]; };
layout(push_constant) uniform Args {
  ivec2 in_size;
  ivec2 out_size;
  ivec2 before;
  int count;
  float value;
} args;

void main() {
  int i = int(gl_GlobalInvocationID.x);
  if (i >= args.count) return;
  int plane = i / (args.out_size.x * args.out_size.y);
  ivec2 at = ivec2(i % args.out_size.x, i / args.out_size.x % args.out_size.y);
#ifdef NO_NEGATIVE_PADS
  at -= max(args.before, 0);
#else
  at -= args.before;
#endif
  if (all(greaterThanEqual(at, ivec2(0))) && all(lessThan(at, args.in_size))) {
    y[i] = x[(plane * args.in_size.y + at.y) * args.in_size.x + at.x];
    return;
  }
#ifdef ZEROS_ASSUMED
  if (args.value == 0.0) return;
#endif
  y[i] = args.value;
}
