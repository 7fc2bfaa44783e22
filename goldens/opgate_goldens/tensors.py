"""Converts tensors to the form that they have in a case file."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

Json = dict[str, Any]

DTYPE_NAMES = {
    torch.float16: "f16",
    torch.bfloat16: "bf16",
    torch.float32: "f32",
    torch.float64: "f64",
    torch.int8: "i8",
    torch.int16: "i16",
    torch.int32: "i32",
    torch.int64: "i64",
    torch.uint8: "u8",
    torch.uint16: "u16",
    torch.uint32: "u32",
    torch.uint64: "u64",
    torch.bool: "bool",
}


def dtype_name(dtype: torch.dtype) -> str:
    if dtype not in DTYPE_NAMES:
        raise ValueError(f"opgate has no dtype for {dtype}")
    return DTYPE_NAMES[dtype]


def round_to(values: Tensor, dtype: torch.dtype) -> Tensor:
    """Rounds once, to nearest even.

    PyTorch converts f64 to a 16-bit float through f32, which rounds twice. If the first step rounds to odd,
    the second step gives the correctly rounded result.
    """
    if values.dtype != torch.float64 or dtype not in (torch.float16, torch.bfloat16):
        return values.to(dtype)
    near = values.to(torch.float32)
    bits = near.view(torch.int32) - (near.abs().double() > values.abs()).int()
    odd = bits | (near.double() != values).int()
    return odd.view(torch.float32).to(dtype)


def converted(given: Tensor, dtype: torch.dtype, title: str) -> Tensor:
    """Converts a user's tensor to the dtype that a model has there. Only a float may be rounded."""
    result = round_to(given, dtype)
    if given.is_floating_point() != dtype.is_floating_point or not (
        dtype.is_floating_point or result.tolist() == given.tolist()
    ):
        raise ValueError(
            f"{title} is {dtype_name(dtype)}, but the given {dtype_name(given.dtype)} values are not"
        )
    return result


def json_value(value: Any) -> Any:
    """Converts an attribute or an element to a JSON value."""
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if isinstance(value, torch.dtype):
        return dtype_name(value)
    if isinstance(value, list | tuple):
        return [json_value(item) for item in value]
    if value is None or isinstance(value, bool | int | float | str):
        return value
    raise ValueError(f"a case file can't hold a {type(value).__name__}")


def to_array(tensor: Tensor) -> np.typing.NDArray[Any]:
    """NumPy has no bf16, so those values are converted to f32."""
    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy(force=True)


def data_of(tensor: Tensor) -> list[Any]:
    """The values in row-major order, with each float in the fewest digits that identify it exactly."""
    array = to_array(tensor).reshape(-1)
    if tensor.dtype.is_floating_point:
        brief = array.astype(str).astype(np.float64)
        array = np.where(brief.astype(array.dtype) == array, brief, array)
    return [json_value(value) for value in array.tolist()]


def layout_of(tensor: Tensor) -> Json:
    """The `layout` key that keeps the tensor's strides and offset; empty if it needs none."""
    offset = tensor.storage_offset()
    if tensor.numel() == 0 or (tensor.is_contiguous() and offset == 0):
        return {}
    return {"layout": {"strides": list(tensor.stride()), "offset": offset}}
