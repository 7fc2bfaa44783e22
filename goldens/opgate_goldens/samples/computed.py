"""Samples of ops that are not one ATen call. A Python function gives their results."""

import random
from collections.abc import Callable, Sequence
from typing import Any

import torch

from opgate_goldens.builder import CaseBuilder
from opgate_goldens.oracle import as_outputs, widened
from opgate_goldens.samples.table import Recipe, Table
from opgate_goldens.tensors import Json, dtype_name, round_to


def add_computed(
    table: Table,
    op: str,
    label: str,
    dtypes: Sequence[torch.dtype],
    function: Callable[..., Any],
    inputs: Sequence[Recipe],
    attrs: Json | None = None,
    *,
    in_f64: bool = True,
) -> None:
    """Adds `golden/OP/LABEL/DTYPE`, whose results are `function(*inputs, **attrs)`.

    With `in_f64`, the function gets f64 inputs, and its results are rounded to the sample's dtype.
    """
    for dtype in dtypes:
        name = f"golden/{op}/{label}/{dtype_name(dtype)}"
        rng = random.Random(name)
        tensors = [recipe.make(dtype, rng) for recipe in inputs]
        results = as_outputs(function(*(widened(tensors) if in_f64 else tensors), **(attrs or {})))
        builder = CaseBuilder()
        names = builder.add_node(op, [builder.add_input(x) for x in tensors], attrs or {}, len(results))
        for output, result in zip(names, results, strict=True):
            builder.add_output(output, round_to(result, dtype) if in_f64 else result)
        table.cases[op].append(builder.case(name))
