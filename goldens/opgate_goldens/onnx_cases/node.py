"""One ONNX node with the values of its inputs. A rule computes its outputs with PyTorch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import onnx
import torch
from torch import Tensor

from opgate_goldens.tensors import DTYPE_NAMES

_DTYPES = {str(dtype).removeprefix("torch."): dtype for dtype in DTYPE_NAMES}


class NoCounterpartError(Exception):
    """opgate can't express the node, for the reason given."""


def require(condition: object, reason: str) -> None:
    if not condition:
        raise NoCounterpartError(reason)


def dtype_of(element_type: int) -> torch.dtype:
    name = onnx.helper.tensor_dtype_to_np_dtype(element_type).name
    require(name in _DTYPES, f"opgate has no dtype {name}")
    return _DTYPES[name]


def from_array(array: Any) -> Tensor:
    require(array.dtype.name in _DTYPES, f"opgate has no dtype {array.dtype.name}")
    # PyTorch can't read NumPy's bfloat16. f32 holds its values exactly.
    readable = array.astype("float32" if array.dtype.name == "bfloat16" else array.dtype.name, order="C")
    return torch.from_numpy(readable).to(_DTYPES[array.dtype.name])


@dataclass
class Node:
    attrs: dict[str, Any]
    #: Tensors, lists of tensors for sequences, and None for absent inputs.
    inputs: list[Any]
    #: The number of outputs that the node names.
    outputs: int
    #: The version of the operator set.
    opset: int

    def __getitem__(self, index: int) -> Tensor:
        """An input that ONNX requires."""
        tensor = self.optional(index)
        if not isinstance(tensor, Tensor):
            raise ValueError(f"input {index} must be a tensor")
        return tensor

    def optional(self, index: int) -> Any:
        return self.inputs[index] if index < len(self.inputs) else None

    def parameter(self, index: int, name: str, default: Any = None) -> Any:
        """A number or list that is an input in newer operator sets and an attribute in older ones.

        Its value becomes part of the case, as a shape does.
        """
        tensor = self.optional(index)
        return self.attrs.get(name, default) if tensor is None else tensor.tolist()

    def number(self, index: int, name: str, default: Any = None) -> Any:
        """Likewise for one number, which a model may also give as a list of one."""
        value = self.parameter(index, name, default)
        return value[0] if isinstance(value, list) else value


def along(values: Tensor, dim: int, rank: int) -> Tensor:
    """Reshapes a vector so that it broadcasts along one dim."""
    return values.reshape([-1 if each == dim % rank else 1 for each in range(rank)])


def last_dim_first(pairs: Sequence[tuple[int, int]]) -> list[int]:
    """PyTorch's order for the padding before and after each dim."""
    return [size for pair in reversed(pairs) for size in pair]


#: Returns an operator's output, or a tuple of its outputs. A list is one output that is a sequence.
Rule = Callable[[Node], Any]
