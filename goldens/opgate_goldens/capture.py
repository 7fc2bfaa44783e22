"""Turns a PyTorch call into a case."""

import dataclasses
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.export import ExportedProgram
from torch.utils._pytree import tree_leaves, tree_map_only

from opgate_goldens import distinct
from opgate_goldens.builder import CaseBuilder, write_cases
from opgate_goldens.modules import run_model
from opgate_goldens.oracle import as_outputs, widened
from opgate_goldens.recorder import Recorder, output_layout
from opgate_goldens.tensors import Json, round_to

PROVENANCE = f"Goldens computed in f64 by PyTorch {torch.__version__}, and rounded to their dtype."
_ADVICE = "give custom=NAME to make the call a custom op"


def write_case(
    path: str | PathLike[str],
    function: Callable[..., Any] | ExportedProgram,
    /,
    *args: Any,
    name: str | None = None,
    custom: str | None = None,
    tolerance: Json | str | None = None,
    distinct_ops: str | PathLike[str] | None = None,
    **kwargs: Any,
) -> None:
    """Writes `function(*args, **kwargs)` as a case file, with its inputs, their strides, and goldens.

    The function may be a module, or an exported program, which by default gets its example inputs.
    A call that runs one of opgate's ops becomes a case of that op, and one that runs several a graph. With
    `custom`, any function becomes the op `custom.NAME`, which needs a `tolerance`: its tensor arguments are
    the inputs, and its other keyword arguments the attributes. The id is `name`, or else the file's stem.

    `distinct_ops` names a second file, for one case of each distinct op in the graph.

    Raises ValueError for a call that a case file can't express. It lists every op that opgate does not have.
    The distinct ops are written even then.
    """
    name = name or Path(path).stem
    if distinct_ops is not None and (
        custom is not None or Path(distinct_ops).resolve() == Path(path).resolve()
    ):
        raise ValueError("distinct_ops needs a file of its own, and can't be used with custom")
    if custom is None:
        recorder = record(function, args, kwargs)
        if distinct_ops is not None:
            write_distinct_ops(Path(distinct_ops), recorder, name)
        builder = _supported_graph(recorder)
        if tolerance is None and len(builder.nodes) > 1 and recorder.is_model:
            write_cases(Path(path), PROVENANCE, [model_case(recorder, name)])
            return
    elif tolerance is None:
        raise ValueError('a custom op has no derived bound: give a tolerance, such as {"ulp": 4}')
    else:
        builder = _call_custom(
            custom, function.module() if isinstance(function, ExportedProgram) else function, args, kwargs
        )
    write_cases(Path(path), PROVENANCE, [builder.case(name, tolerance)])


def model_case(recorder: Recorder, name: str) -> Json:
    """A bound that is carried through a whole model admits anything. docs/models.md explains the shares."""
    builder = recorder.graph.builder
    values = recorder.graph.names
    computed = {output for node in builder.nodes for output in node["outputs"]}
    rounds = any(
        (golden.is_floating_point() and golden.itemsize < 4)
        or (golden.dtype in (torch.int8, torch.uint8) and values[golden] in computed)
        for golden in values
    )
    return {"name": name, "tags": ["model"], "golden_tolerance": 0.025 if rounds else 0.001} | builder.case(
        name
    )


def write_distinct_ops(path: Path, recorder: Recorder, prefix: str) -> int:
    """Returns the number of cases. If there is none, it writes no file."""
    cases = distinct.distinct_cases(recorder.graph, prefix)
    if cases:
        write_cases(path, distinct.DESCRIPTION, cases)
    return len(cases)


def trace(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> CaseBuilder:
    """Records the ATen ops that a call runs, and computes goldens for its results."""
    return _supported_graph(record(function, args, kwargs))


def record(
    function: Callable[..., Any] | ExportedProgram, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Recorder:
    if isinstance(function, ExportedProgram) and not args and not kwargs:
        if function.example_inputs is None:
            raise ValueError("the program has no example inputs, so give its inputs")
        args, kwargs = tree_map_only(Tensor, Tensor.clone, function.example_inputs)
    recorder = Recorder()
    results = _tensors_in(run_model(recorder, function, args, kwargs))
    recorder.finish(results, _tensors_in((args, kwargs)))
    return recorder


def _tensors_in(value: Any) -> list[Tensor]:
    """A model may return its tensors in tuples, dicts and data classes, among other things."""
    if isinstance(value, Tensor):
        return [value]
    if dataclasses.is_dataclass(value):
        return _tensors_in(list(vars(value).values()))
    leaves = list(value) if isinstance(value, list | tuple) else tree_leaves(value)
    return [tensor for leaf in leaves if leaf is not value for tensor in _tensors_in(leaf)]


def _supported_graph(recorder: Recorder) -> CaseBuilder:
    if recorder.unsupported:
        raise recorder.unsupported.error(_ADVICE)
    if not recorder.graph.builder.outputs:
        raise ValueError("the call must return a tensor, or a sequence of tensors")
    return recorder.graph.builder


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
        builder.add_output(output_name, round_to(golden, output.dtype), output_layout(output))
    return builder
