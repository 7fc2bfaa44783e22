"""A graph in which every value has a golden, and the views through which code may change those values."""

from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from opgate_goldens.builder import CaseBuilder
from opgate_goldens.calls import Call, bind
from opgate_goldens.oracle import evaluate

aten = torch.ops.aten


@dataclass
class GoldenGraph:
    """A value is known by its golden. Tensors hash by identity."""

    builder: CaseBuilder = field(default_factory=CaseBuilder)
    names: dict[Tensor, str] = field(default_factory=dict)
    #: The place in the model of the nodes that are added next.
    module: str = ""

    def add_input(self, tensor: Tensor, name: str | None = None, constant: bool = False) -> Tensor:
        name = self.builder.add_input(tensor, name, constant)
        golden: Tensor = self.builder.inputs[-1]["data"].cpu()
        self.names[golden] = name
        return golden

    def add(self, call: Call, dtypes: list[torch.dtype]) -> list[Tensor]:
        """Adds a call on goldens, and returns its goldens. An unknown operand becomes an input."""
        inputs = [
            None
            if operand is None
            else self.names[operand if operand in self.names else self.add_input(operand)]
            for operand in call.operands()
        ]
        # An op may return its operand, and every value needs a tensor of its own.
        goldens = [golden.detach() for golden in evaluate(call, dtypes)]
        names = self.builder.add_node(call.op, inputs, call.attrs(), len(goldens), self.module)
        self.names.update(zip(goldens, names, strict=True))
        return goldens

    def apply(self, overload: Any, x: Tensor, *args: Any) -> Tensor:
        """Adds an op whose one result has the dtype of its first operand."""
        call = bind(overload, (x, *args), {})
        assert call is not None
        return self.add(call, [x.dtype])[0]


@dataclass
class View:
    """How a tensor was made from another whose memory it shares."""

    base: "Variable"
    call: Call
    output: int
    outputs: int

    def on(self, base: Tensor) -> Call:
        return replace(self.call, arguments=tree_map_only(Tensor, lambda _: base, self.call.arguments))


class Variable:
    """One of PyTorch's tensors. The graph has no mutation, so a write gives the variable a new value.

    A write to a view also gives its base a new value. Other views of that base are made again when
    they are read.
    """

    def __init__(self, graph: GoldenGraph, golden: Tensor, view: View | None = None) -> None:
        self._graph = graph
        self._golden = golden
        self._view = view
        self.root: Variable = self if view is None else view.base.root
        #: For a root, the number of writes. For a view, the number that its value includes.
        self.writes: int = 0 if view is None else self.root.writes

    def read(self) -> Tensor:
        if self._view is not None and self.writes != self.root.writes:
            call = self._view.on(self._view.base.read())
            self._golden = self._graph.add(call, [self._golden.dtype] * self._view.outputs)[self._view.output]
            self.writes = self.root.writes
        return self._golden

    def write(self, golden: Tensor) -> None:
        if self._view is not None:
            self._view.base.write(self._updated_base(self._view, golden))
        self._golden = golden
        self.writes = self.root.writes + (self._view is None)

    def _updated_base(self, view: View, part: Tensor) -> Tensor:
        apply, base = self._graph.apply, view.base.read()
        op, attrs = view.call.op, view.call.attrs()
        if op in ("reshape", "squeeze", "unsqueeze"):
            return apply(aten.reshape.default, part, list(base.shape))
        if op == "transpose":
            return apply(aten.transpose.int, part, attrs["dim0"], attrs["dim1"])
        if op == "permute":
            dims = [dim % base.dim() for dim in attrs["dims"]]
            return apply(aten.permute.default, part, [dims.index(dim) for dim in range(base.dim())])
        if op == "select":
            return apply(aten.select_scatter.default, base, part, attrs["dim"], attrs["index"])
        if op == "slice":
            limits = attrs.get("start"), attrs.get("end"), attrs.get("step", 1)
            return apply(aten.slice_scatter.default, base, part, attrs.get("dim", 0), *limits)
        if op == "split_with_sizes":
            start = sum(attrs["split_sizes"][: view.output])
            end = start + attrs["split_sizes"][view.output]
            return apply(aten.slice_scatter.default, base, part, attrs.get("dim", 0), start, end)
        # Any other view is written at the positions that it reads.
        numbered = torch.arange(base.numel()).reshape(base.shape)
        positions = (
            evaluate(view.on(numbered), [torch.int64] * view.outputs)[view.output].contiguous().clone()
        )
        indices = [self._graph.add_input(positions, "positions", constant=True)]
        flat = apply(aten.index_put.default, apply(aten.reshape.default, base, [-1]), indices, part)
        return apply(aten.reshape.default, flat, list(base.shape))
