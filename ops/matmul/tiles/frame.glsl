// The start of a shader that computes y = alpha * a * transpose(b) + beta * c in tiles, as `append_tiles`
// plans it. The shader says where the matrices are, and main.glsl does the rest. It includes this file, starts
// `params` with TILE_MEMBERS, includes operands.glsl, defines the following, and includes main.glsl.
//
//   uint open_batch(uint batch)              prepares the others, and returns the number of runs in a row,
//                                            which is the same in each batch unless RUNS_VARY is defined
//   RowA row_of_a(uint row)                  where a row of a factor is; RowB and row_of_b are the same for b
//   Terms terms_at(uint run)                 where a run is within a row
//   Run read_a(RowA, Terms)                  RUN terms, with zeros after the last; read_b is the same for b
//   Line output_row(uint), output_column(uint)
//
// It defines PLAIN_ROWS if those reads are single loads with no condition.
//
// With B_ACROSS, a run of b holds one term of RUN neighbouring rows. In place of row_of_b and read_b there are
//   uint term_count()
//   RowB rows_of_b(uint first_row, uint term)
//   Run read_b(RowB, uint terms_later)
#ifdef SIDE
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#endif
#include "ops/plan/glsl/divisor.glsl"
#include "ops/plan/glsl/tensor.glsl"

#define Sum VALUE(sum_dtype)
#define Sum4 PASTE(four_, sum_dtype)
#define four_f32 vec4
#define four_f64 dvec4

#ifdef SIDE
#define Run uvec4  // The bits of eight f16 terms.
#else
#define Run Sum4
#endif

// The values of `addend`: what the address of c depends on.
const uint NO_ADDEND = 0u;
const uint BY_COLUMN = 1u;
const uint BY_ROW = 2u;

struct Tiles {
  Divisor of_batch;
  uint m;
  Divisor of_band;
  uint n;
  Divisor batches;
  uint parts;  // Each sum is divided among this many workgroups. With several, y holds their partial sums.
  uint down;
  uint across;
  uint count;      // Of the workgroups.
  uint part_runs;  // The runs of a part, without its last TILE_K terms.
  uint in_quads;  // Each four columns of y are one aligned vector.
  uint addend;
  uint c_step;  // From one column of such a vector to the next.
};

#define TILE_MEMBERS Tiles tiles; Sum alpha; Sum beta;

// An element's addresses in y and in c are the sums of those of its row and its column.
struct Line {
  uint y;
  uint c;
  bool inside;
};
