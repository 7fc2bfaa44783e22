"""Turns a PyTorch call into a case."""

from collections.abc import Callable
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from opgate_goldens.builder import CaseBuilder, write_cases
from opgate_goldens.calls import bind
from opgate_goldens.oracle import as_outputs, evaluate, widened
from opgate_goldens.tensors import Json, layout_of, round_to

PROVENANCE = f"Goldens computed in f64 by PyTorch {torch.__version__}, and rounded to their dtype."


def write_case(
    path: str | PathLike[str],
    function: Callable[..., Any],
    /,
    *args: Any,
    name: str | None = None,
    custom: str | None = None,
    tolerance: Json | str | None = None,
    **kwargs: Any,
) -> None:
    """Writes `function(*args, **kwargs)` as a case file, with its inputs, their strides, and goldens.

    A call that runs one of opgate's ops becomes a case of that op, and one that runs several a graph. With
    `custom`, any function becomes the op `custom.NAME`, which needs a `tolerance`: its tensor arguments are
    the inputs, and its other keyword arguments the attributes. The id is `name`, or else the file's stem.

    Raises ValueError for a call that a case file can't express.
    """
    if custom is not None and tolerance is None:
        raise ValueError('a custom op has no derived bound: give a tolerance, such as {"ulp": 4}')
    builder = (
        trace(function, args, kwargs) if custom is None else _call_custom(custom, function, args, kwargs)
    )
    write_cases(Path(path), PROVENANCE, [builder.case(name or Path(path).stem, tolerance)])


def trace(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> CaseBuilder:
    """Records the ATen ops that a call runs, and computes goldens for its results."""
    recorder = _Recorder()
    # Without autograd, composite ops such as `linear` are not split before the recorder sees them.
    with torch.inference_mode(), recorder:
        result = function(*args, **kwargs)
    for output in as_outputs(result):
        recorder.add_output(output)
    return recorder.builder


class _Recorder(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.builder = CaseBuilder()
        # Tensors hash by identity.
        self._names: dict[Tensor, str] = {}
        self._goldens: dict[Tensor, Tensor] = {}

    def __torch_dispatch__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        call = bind(func, args, kwargs or {})
        if call is None:
            return self._record_parts(func, args, kwargs or {})
        inputs = [None if operand is None else self._name(operand) for operand in call.operands()]
        # Each node's golden is computed from the goldens of the earlier nodes.
        exact = tree_map_only(Tensor, self._golden, call.arguments)
        result = func(*args, **(kwargs or {}))
        outputs = as_outputs(result)
        goldens = evaluate(replace(call, arguments=exact), [output.dtype for output in outputs])
        names = self.builder.add_node(call.op, inputs, call.attrs(), len(outputs))
        self._names.update(zip(outputs, names, strict=True))
        self._goldens.update(zip(outputs, goldens, strict=True))
        return result

    def _record_parts(self, func: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Records an op that PyTorch builds from other ops, as it builds `square` from `pow`."""
        with self:
            result = func.decompose(*args, **kwargs)
        if result is NotImplemented:
            raise ValueError(f"opgate does not have {func}; give custom=NAME to make the call a custom op")
        return result

    def _golden(self, tensor: Tensor) -> Tensor:
        return self._goldens.get(tensor, tensor).cpu()

    def _name(self, tensor: Tensor) -> str:
        if tensor not in self._names:
            self._names[tensor] = self.builder.add_input(tensor)
        return self._names[tensor]

    def add_output(self, output: Tensor) -> None:
        if output not in self._goldens:
            raise ValueError("the call returns a tensor that none of its ops computed")
        self.builder.add_output(self._names[output], self._goldens[output], _output_layout(output))


def _output_layout(output: Tensor) -> Json:
    """A dense result keeps its order of dims. A view with gaps or repeated elements becomes contiguous."""
    is_dense = torch.empty_like(output).stride() == output.stride() and output.storage_offset() == 0
    return layout_of(output) if is_dense else {}


def _call_custom(
    name: str, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> CaseBuilder:
    if not all(arg is None or isinstance(arg, Tensor) for arg in args):
        raise ValueError("give a custom op's attributes by keyword, so that they have names")
    builder = CaseBuilder()
    operands = [*args, *(value for value in kwargs.values() if isinstance(value, Tensor))]
    inputs = [None if operand is None else builder.add_input(operand) for operand in operands]
    attrs = {key: value for key, value in kwargs.items() if not isinstance(value, Tensor)}
    with torch.no_grad():
        wide_args, wide_kwargs = tree_map_only(Tensor, lambda tensor: widened(tensor).clone(), (args, kwargs))
        wide = as_outputs(function(*wide_args, **wide_kwargs))
        outputs = as_outputs(function(*args, **kwargs))
    names = builder.add_node("custom." + name.removeprefix("custom."), inputs, attrs, len(outputs))
    for output_name, output, golden in zip(names, outputs, wide, strict=True):
        builder.add_output(output_name, round_to(golden, output.dtype), _output_layout(output))
    return builder
