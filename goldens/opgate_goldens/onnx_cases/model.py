"""Reads a whole ONNX model, and makes inputs for it."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import onnx
import onnx.inliner
import torch
from google.protobuf.message import DecodeError
from torch import Tensor

from opgate_goldens.onnx_cases.node import NoCounterpartError, dtype_of
from opgate_goldens.onnx_cases.runner import GraphRunner
from opgate_goldens.recorder import Recorder
from opgate_goldens.tensors import converted


def record_onnx(path: Path, inputs: Sequence[Tensor], dims: Mapping[str, int]) -> Recorder:
    """Runs the model on the inputs. Without any, floats are random, and other inputs are ones."""
    model = _load(path)
    weights = {weight.name for weight in model.graph.initializer}
    declared = [each for each in model.graph.input if each.name not in weights]
    if inputs and len(inputs) != len(declared):
        raise ValueError(
            f"the model has the inputs {[each.name for each in declared]}, but {len(inputs)} are given"
        )
    named = {dim.dim_param for each in declared for dim in each.type.tensor_type.shape.dim if dim.dim_param}
    if unknown := sorted(set(dims) - named):
        raise ValueError(f"the model's inputs have no dim named {unknown[0]!r}; they have {sorted(named)}")
    generator = torch.Generator().manual_seed(0)
    values = {
        each.name: _input(each, inputs[index] if inputs else None, dims, generator)
        for index, each in enumerate(declared)
    }
    try:
        return record_graph(model, values)
    except (IndexError, KeyError, RuntimeError, TypeError) as error:
        raise ValueError(f"it has a damaged tensor or name: {error!r}") from error


def record_graph(model: onnx.ModelProto, inputs: dict[str, Tensor]) -> Recorder:
    runner = GraphRunner(model)
    runner.recorder.finish(runner.run(inputs), [])
    return runner.recorder


def _load(path: Path) -> onnx.ModelProto:
    try:
        # This also reads external data, and refuses any that lies outside the model's folder.
        model = onnx.load(path, format="protobuf")
        if model.functions:
            model = onnx.inliner.inline_local_functions(model)
    except (DecodeError, onnx.checker.ValidationError, RuntimeError, ValueError, TypeError) as error:
        raise ValueError(f"it is damaged, or is not an ONNX model: {error}") from error
    if not model.graph.output or not model.opset_import:
        raise ValueError("it is damaged, or is not an ONNX model: it has no outputs, or no operator set")
    return model


def _input(
    declared: onnx.ValueInfoProto, given: Tensor | None, dims: Mapping[str, int], generator: torch.Generator
) -> Tensor:
    kind, title = declared.type.tensor_type, f"input {declared.name!r}"
    try:
        dtype = dtype_of(kind.elem_type)
    except (NoCounterpartError, KeyError) as error:
        raise ValueError(f"{title} is not a tensor of a dtype that opgate has") from error
    sizes = [
        dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else dims.get(dim.dim_param)
        for dim in kind.shape.dim
    ]
    if given is None:
        shape = [1 if size is None else size for size in sizes]
        return (torch.randn(shape, generator=generator) if dtype.is_floating_point else torch.ones(shape)).to(
            dtype
        )
    fits = len(sizes) == given.dim() and all(
        size in (None, actual) for size, actual in zip(sizes, given.shape, strict=True)
    )
    if kind.HasField("shape") and not fits:
        wanted = ["any" if size is None else size for size in sizes]
        raise ValueError(f"{title} has the shape {wanted}, but {list(given.shape)} is given")
    return converted(given, dtype, title)
