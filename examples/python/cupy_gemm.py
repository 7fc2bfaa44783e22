"""A tiled f16 matrix product in CUDA C++, called through CuPy.

Run it with `opgate run --kernel cupy_gemm.py`.
"""

from pathlib import Path

import cupy
import numpy as np

import opgate

TILE = 64
tiled = cupy.RawKernel(Path(__file__).with_name("gemm.cu").read_text(encoding="utf-8"), "gemm")


@opgate.kernel(
    op=["mm", "gemm"],
    when="in0.dtype == 'f16' && in1.dtype == 'f16' && out0.dtype == 'f16'",
    arrays="cupy",
    device="cuda",
)
def gemm(a: cupy.ndarray, b: cupy.ndarray, *, trans_a: bool, trans_b: bool, out: cupy.ndarray) -> None:
    a, b = (a.T if trans_a else a), (b.T if trans_b else b)
    (m, k), n = a.shape, b.shape[1]
    strides = [np.int64(stride // 2) for matrix in (a, b, out) for stride in matrix.strides]
    if tiles := -(-m // TILE) * -(-n // TILE):
        tiled((tiles,), (256,), (a, b, out, np.int32(m), np.int32(n), np.int32(k), *strides))
