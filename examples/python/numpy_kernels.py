"""Kernels in NumPy. Run them with `opgate run --kernel numpy_kernels.py`."""

import numpy as np

import opgate


@opgate.kernel(op="softmax", when="in0.dtype == 'f32' && in0.numel > 0 && in0.rank > 0")
def softmax(x: np.ndarray, *, dim: int) -> np.ndarray:
    weights = np.exp(x - x.max(dim, keepdims=True))
    return weights / weights.sum(dim, keepdims=True)


# With `out`, the output lies between guards too, and has the case's strides.
@opgate.kernel(op="leaky_relu", when="in0.dtype == 'f32'")
def leaky_relu(x: np.ndarray, *, negative_slope: float, out: np.ndarray) -> None:
    out[...] = np.where(x > 0, x, x * np.float32(negative_slope))
