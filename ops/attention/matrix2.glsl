// Short names for NV cooperative matrix 2. Rows start at multiples of 16 bytes; ALIGNED tells the compiler so,
// and it then copies whole vectors.
#extension GL_KHR_cooperative_matrix : require
#extension GL_NV_cooperative_matrix2 : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require

#define Matrix(type, rows, columns, use) coopmat<type, gl_ScopeWorkgroup, rows, columns, use>
#define ALIGNED(address) ((address) & ~7u)

// Reads outside a Guarded matrix give zero, and writes are dropped.
#define Guarded tensorLayoutNV<2, gl_CooperativeMatrixClampModeConstantNV>
#define Unguarded tensorLayoutNV<2>
#define TRANSPOSED createTensorViewNV(2, false, 1, 0)

// The stride must be at least the number of columns, even if there is only one row.
Guarded guarded(uint rows, uint columns, uint row_stride) {
  Guarded matrix = createTensorLayoutNV(2, gl_CooperativeMatrixClampModeConstantNV);
  return setTensorLayoutStrideNV(setTensorLayoutDimensionNV(matrix, rows, columns), row_stride, 1u);
}

Unguarded unguarded(uint rows, uint columns, uint row_stride) {
  return setTensorLayoutStrideNV(setTensorLayoutDimensionNV(createTensorLayoutNV(2), rows, columns), row_stride, 1u);
}
