// C = A B for f16 matrices with any strides, so transposed operands and padded rows need no copy.
// Each block computes one tile of C, and each thread 4 x 4 elements of it, with sums in f32.
#include <cuda_fp16.h>

constexpr int kTile = 64;
constexpr int kDepth = 16;

extern "C" __global__ void gemm(const half* a, const half* b, half* c, int m, int n, int k,  //
                                long long a_row, long long a_column, long long b_row, long long b_column,
                                long long c_row, long long c_column) {
  __shared__ float a_tile[kDepth][kTile + 1];
  __shared__ float b_tile[kDepth][kTile + 1];
  const int tiles_across = (n + kTile - 1) / kTile;
  const int top = blockIdx.x / tiles_across * kTile;
  const int left = blockIdx.x % tiles_across * kTile;
  const int x = threadIdx.x % 16;
  const int y = threadIdx.x / 16;
  float sums[4][4] = {};

  for (int start = 0; start < k; start += kDepth) {
    for (int i = 0; i < 4; ++i) {
      const int row = top + y + 16 * i;
      const int column = left + x + 16 * i;
      a_tile[x][y + 16 * i] = row < m && start + x < k ? float(a[row * a_row + (start + x) * a_column]) : 0.0f;
      b_tile[y][x + 16 * i] = column < n && start + y < k ? float(b[(start + y) * b_row + column * b_column]) : 0.0f;
    }
    __syncthreads();  // The tiles are written.
    for (int depth = 0; depth < kDepth; ++depth) {
      for (int i = 0; i < 4; ++i) {
        for (int j = 0; j < 4; ++j) sums[i][j] += a_tile[depth][y + 16 * i] * b_tile[depth][x + 16 * j];
      }
    }
    __syncthreads();  // The tiles are read.
  }

  for (int i = 0; i < 4; ++i) {
    for (int j = 0; j < 4; ++j) {
      const int row = top + y + 16 * i;
      const int column = left + x + 16 * j;
      if (row < m && column < n) c[row * c_row + column * c_column] = half(sums[i][j]);
    }
  }
}
