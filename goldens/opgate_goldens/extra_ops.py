"""Defines the ops that opgate has and ATen lacks, as `torch.ops.opgate.NAME`."""

import math

import torch
from torch import Tensor

from opgate_goldens.tensors import round_to


@torch.library.custom_op("opgate::cast", mutates_args=())
def cast(x: Tensor, dtype: torch.dtype) -> Tensor:
    """Like `Tensor.to`, but a float saturates when it becomes an integer, and NaN gives 0."""
    if not x.dtype.is_floating_point or dtype.is_floating_point or dtype == torch.bool:
        # f64 holds these integers exactly, so they are not rounded to f32 first.
        through = x.double() if dtype.is_floating_point and dtype.itemsize == 2 else x
        return round_to(through, dtype).clone()
    limits = torch.iinfo(dtype)
    values = [0 if math.isnan(v) else int(min(max(v, limits.min), limits.max)) for v in x.flatten().tolist()]
    return torch.tensor(values, dtype=dtype).reshape(x.shape)


@torch.library.custom_op("opgate::gemm", mutates_args=())
def gemm(
    a: Tensor,
    b: Tensor,
    c: Tensor | None = None,
    alpha: float = 1.0,
    beta: float = 1.0,
    trans_a: bool = False,
    trans_b: bool = False,
) -> Tensor:
    left, right = (a.T if trans_a else a), (b.T if trans_b else b)
    return alpha * (left @ right) if c is None else torch.addmm(c, left, right, alpha=alpha, beta=beta)


@torch.library.custom_op("opgate::pad_round", mutates_args=())
def pad_round(x: Tensor, multiples: list[int]) -> Tensor:
    rows, columns = (-size % multiple for size, multiple in zip(x.shape[-2:], multiples, strict=True))
    return torch.nn.functional.pad(x, (0, columns, 0, rows))


@torch.library.custom_op("opgate::crop", mutates_args=())
def crop(x: Tensor, size: list[int]) -> Tensor:
    return x[tuple(slice(end) for end in size)].clone()
