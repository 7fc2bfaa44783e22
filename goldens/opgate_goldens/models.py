"""Imports a model's file: an ONNX model, or a program that `torch.export.save` wrote."""

import logging
import zipfile
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_flatten, tree_unflatten

from opgate_goldens.builder import write_cases
from opgate_goldens.capture import PROVENANCE, model_case, record, write_distinct_ops
from opgate_goldens.recorder import Recorder
from opgate_goldens.tensors import converted


def import_model(
    model: str | PathLike[str],
    folder: str | PathLike[str],
    inputs: Sequence[Tensor] = (),
    goldens: Sequence[Tensor] = (),
    dims: Mapping[str, int] | None = None,
) -> list[Path]:
    """Writes the model as NAME.json and its distinct ops as NAME.ops.json, and returns those files.

    NAME is the stem of the model's file. `goldens` replace the outputs that PyTorch computes. `dims` gives
    the sizes of the named dims of an ONNX model.

    Raises ValueError for a damaged model. If opgate lacks some ops, the error lists them all, and the other
    distinct ops are written.
    """
    path = Path(model)
    graph_file, ops_file = (Path(folder) / f"{path.stem}{suffix}" for suffix in (".json", ".ops.json"))
    try:
        recorder = _record_file(path, inputs, dims or {})
        if not recorder.unsupported:
            if not recorder.graph.builder.outputs:
                raise ValueError("it gives no tensor")
            recorder.graph.builder.replace_goldens(goldens)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error
    written = write_distinct_ops(ops_file, recorder, path.stem)
    if recorder.unsupported:
        raise recorder.unsupported.error(
            f"the {written} other distinct ops are in {ops_file}" if written else ""
        )
    description = "The goldens were given with the model." if goldens else PROVENANCE
    write_cases(graph_file, description, [model_case(recorder, path.stem)])
    return [graph_file, ops_file]


def read_array(path: Path) -> Tensor:
    try:
        array = np.load(path)
        return torch.from_numpy(array.astype(array.dtype.name, order="C"))
    except (AttributeError, EOFError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is not a .npy file of numbers") from error


def _record_file(path: Path, inputs: Sequence[Tensor], dims: Mapping[str, int]) -> Recorder:
    with path.open("rb") as file:
        is_archive = file.read(4) == b"PK\x03\x04"
    if not is_archive:
        # The onnx package is optional.
        from opgate_goldens.onnx_cases.model import record_onnx

        return record_onnx(path, inputs, dims)
    if dims:
        raise ValueError("only an ONNX model has named dims; give inputs of the sizes that you want")
    program = _load_program(path)
    if not inputs:
        return record(program, (), {})
    if program.example_inputs is None:
        return record(program, tuple(inputs), {})
    leaves, spec = tree_flatten(program.example_inputs)
    places = [index for index, leaf in enumerate(leaves) if isinstance(leaf, Tensor)]
    if len(inputs) != len(places):
        raise ValueError(f"the program has {len(places)} inputs, but {len(inputs)} are given")
    for number, (place, given) in enumerate(zip(places, inputs, strict=True)):
        leaves[place] = converted(given, leaves[place].dtype, f"input {number}")
    try:
        return record(program, *tree_unflatten(leaves, spec))
    except (AssertionError, IndexError, RuntimeError) as error:
        raise ValueError(f"the program can't run on these inputs: {error}") from error


def _load_program(path: Path) -> torch.export.ExportedProgram:
    # PyTorch logs a traceback for each format that it tries.
    logger = logging.getLogger("torch.export")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with zipfile.ZipFile(path) as archive:
            if (damaged := archive.testzip()) is not None:
                raise ValueError(f"the checksum of {damaged!r} is wrong")
        with path.open("rb") as file:
            return torch.export.load(file)
    except Exception as error:  # The loader raises many kinds.
        raise ValueError(f"it is damaged, or torch.export.save did not write it: {error}") from error
    finally:
        logger.setLevel(level)
