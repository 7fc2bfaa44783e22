"""One ONNX node with its test's tensors, and the opgate case that it is being turned into."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from opgate_goldens.builder import CaseBuilder


class NoCounterpartError(Exception):
    """The test can't be an opgate case, for the reason given."""


def require(condition: object, reason: str) -> None:
    if not condition:
        raise NoCounterpartError(reason)


#: One of the test's tensors, a constant, an earlier op's result, or an absent operand.
Operand = Tensor | str | None


@dataclass
class Node:
    attrs: dict[str, Any]
    inputs: list[Tensor | None]
    #: The outputs that the node names.
    outputs: list[Tensor]
    builder: CaseBuilder = field(default_factory=CaseBuilder)
    _names: dict[Tensor, str] = field(default_factory=dict)

    def __getitem__(self, index: int) -> Tensor:
        """An input that ONNX requires."""
        tensor = self.inputs[index]
        assert tensor is not None
        return tensor

    def optional(self, index: int) -> Tensor | None:
        return self.inputs[index] if index < len(self.inputs) else None

    def parameter(self, index: int, name: str, default: Any = None) -> Any:
        """A number or list that is an input in newer operator sets and an attribute in older ones."""
        tensor = self.optional(index)
        return self.attrs.get(name, default) if tensor is None else tensor.tolist()

    def scalar(self, value: float) -> Tensor:
        return torch.tensor(value, dtype=self[0].dtype)

    def call(self, op: str, *operands: Operand, **attrs: Any) -> str:
        """Adds an op to the case, and returns its result. An attribute of None is left out."""
        return self.call_with_outputs(1, op, *operands, **attrs)[0]

    def call_with_outputs(self, outputs: int, op: str, *operands: Operand, **attrs: Any) -> list[str]:
        names = [self._name(operand) if isinstance(operand, Tensor) else operand for operand in operands]
        given = {key: value for key, value in attrs.items() if value is not None}
        return self.builder.add_node(op, names, given, outputs)

    def _name(self, tensor: Tensor) -> str:
        if tensor not in self._names:
            self._names[tensor] = self.builder.add_input(tensor)
        return self._names[tensor]


#: Adds the ops that implement an ONNX operator, and returns the operator's outputs.
Rule = Callable[[Node], str | list[str]]
