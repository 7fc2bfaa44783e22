// The main function of a tiled product: see frame.glsl. A workgroup computes a TILE_M by TILE_N tile of the
// output, TILE_K terms at a time.

#if defined(SUM_PARTS)
#include "ops/matmul/tiles/sum_parts.glsl"
#elif defined(SIDE)
#include "ops/matmul/tiles/matrices.glsl"
#else
#include "ops/matmul/tiles/scalars.glsl"
#endif
