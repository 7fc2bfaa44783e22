"""Kernels in PyTorch. Run them with `opgate run --kernel torch_kernels.py`."""

import torch
from torch import Tensor

import opgate


@opgate.kernel(op="rms_norm", when="in0.dtype != 'f64' && len(attrs.normalized_shape) == 1", arrays="torch")
def rms_norm(x: Tensor, weight: Tensor | None, *, eps: float) -> Tensor:
    wide = x.float()
    y = wide * torch.rsqrt(wide.square().mean(-1, keepdim=True) + eps)
    return (y if weight is None else y * weight).to(x.dtype)


# A fused kernel computes a graph of ops.
@opgate.kernel(
    nodes=[
        {"op": "silu", "inputs": ["in0"], "outputs": ["gate"]},
        {"op": "mul", "inputs": ["gate", "in1"], "outputs": ["out0"]},
    ],
    when="in0.dtype == 'f32'",
    arrays="torch",
)
def swiglu(x: Tensor, y: Tensor) -> Tensor:
    return torch.nn.functional.silu(x) * y
