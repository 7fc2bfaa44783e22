// BLAS-style sgemm through 16 by 16 tiles of shared memory, with leading dimensions.
#version 450

#define TILE 16

layout(local_size_x = TILE, local_size_y = TILE) in;

layout(binding = 0) readonly buffer A { float A_[]; };
layout(binding = 1) readonly buffer B { float B_[]; };
layout(binding = 2) buffer C { float C_[]; };
layout(binding = 3) writeonly buffer D { float D_[]; };

layout(push_constant) uniform Push {
  int M, N, K, lda, ldb, ldc, ldd, transA, transB;
  float alpha, beta;
};

shared float As[TILE][TILE];
shared float Bs[TILE][TILE];

float loadA(int row, int k) {
#ifndef UNGUARDED_TILE
  if (k >= K) return 0.0;
#endif
  if (row >= M) return 0.0;
  return transA != 0 ? A_[k * lda + row] : A_[row * lda + k];
}

float loadB(int k, int col) {
  if (k >= K || col >= N) return 0.0;
#ifdef TRANSPOSED_WITH_LDA
  if (transB != 0) return B_[col * lda + k];
#endif
  return transB != 0 ? B_[col * ldb + k] : B_[k * ldb + col];
}

void main() {
  ivec2 local = ivec2(gl_LocalInvocationID.xy);
  int col = int(gl_GlobalInvocationID.x);
  int row = int(gl_GlobalInvocationID.y);

#ifdef DROPPED_LAST_TILE
  int tiles = K / TILE;
#else
  int tiles = (K + TILE - 1) / TILE;
#endif
  float acc = 0.0;
  for (int t = 0; t < tiles; t++) {
    // Scaling a factor as it is loaded saves a multiplication at the end.
    As[local.y][local.x] = alpha * loadA(row, t * TILE + local.x);
    Bs[local.y][local.x] = loadB(t * TILE + local.y, col);
    barrier();
    for (int k = 0; k < TILE; k++) acc += As[local.y][k] * Bs[k][local.x];
#ifndef MISSING_BARRIER
    barrier();
#endif
  }
  if (row >= M || col >= N) return;

#if defined(READS_C_AT_BETA_ZERO)
  acc += beta * C_[row * ldc + col];
#elif defined(ALPHA_SCALES_C)
  if (beta != 0.0) acc += alpha * beta * C_[row * ldc + col];
#else
  if (beta != 0.0) acc += beta * C_[row * ldc + col];
#endif
#ifdef OVERWRITES_C
  C_[row * ldc + col] = acc;
#endif
  D_[row * ldd + col] = acc;
}
