"""Helpers for writing samples. An input is given as a recipe, so one line can cover several dtypes."""

import math
import random
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from opgate_goldens.capture import trace
from opgate_goldens.tensors import Json, dtype_name, round_to

F32 = [torch.float32]
I32 = [torch.int32]
BOOL = [torch.bool]
FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
SIGNED = [torch.int8, torch.int16, torch.int32, torch.int64]
#: PyTorch has no arithmetic for the wider unsigned dtypes.
INTEGERS = [*SIGNED, torch.uint8]
NUMBERS = FLOATS + INTEGERS

#: The ATen op that a sample calls, where the op's own name would be recorded as another op.
_CALLED = {"t": "t_copy"}

NAN, INF = math.nan, math.inf


@dataclass(frozen=True)
class Recipe:
    make: Callable[[torch.dtype, random.Random], Tensor]

    def then(self, step: Callable[[Tensor], Tensor]) -> "Recipe":
        return Recipe(lambda dtype, rng: step(self.make(dtype, rng)))

    def of(self, fixed: torch.dtype) -> "Recipe":
        """Always makes this dtype, whatever the sample's dtype is."""
        return Recipe(lambda _, rng: self.make(fixed, rng))


def _tensor(numbers: Any, dtype: torch.dtype) -> Tensor:
    if dtype.is_floating_point:
        return round_to(torch.tensor(numbers, dtype=torch.float64), dtype)
    return torch.tensor(numbers, dtype=dtype)


def values(numbers: Any) -> Recipe:
    return Recipe(lambda dtype, _: _tensor(numbers, dtype))


def indices(numbers: Any) -> Recipe:
    return values(numbers).of(torch.int64)


def between(low: float, high: float, *shape: int) -> Recipe:
    """Random numbers in this range, limited to what the dtype can hold."""

    def make(dtype: torch.dtype, rng: random.Random) -> Tensor:
        def draw() -> float:
            if dtype == torch.bool:
                return rng.random() < 0.5
            if dtype.is_floating_point:
                # Few digits keep the files small; in binary they still use the whole significand.
                return float(f"{rng.uniform(low, high):.5g}")
            return rng.randint(
                max(math.ceil(low), torch.iinfo(dtype).min), min(int(high), torch.iinfo(dtype).max)
            )

        return _tensor([draw() for _ in range(math.prod(shape))], dtype).reshape(shape)

    return Recipe(make)


def rand(*shape: int) -> Recipe:
    return between(-4, 4, *shape)


def edges(*more: float) -> Recipe:
    """A dtype's limits, zeros, 1 and -1, and the values of `more` that it can hold."""

    def make(dtype: torch.dtype, _: random.Random) -> Tensor:
        if dtype == torch.bool:
            return torch.tensor([False, True])
        if dtype.is_floating_point:
            info = torch.finfo(dtype)
            return _tensor([NAN, INF, -INF, 0.0, -0.0, 1, -1, info.max, info.min, info.tiny, *more], dtype)
        limits = torch.iinfo(dtype)
        held = [int(n) for n in (0, 1, -1, *more) if n == int(n) and limits.min < n < limits.max]
        return _tensor([limits.min, limits.max, *held], dtype)

    return Recipe(make)


class Table:
    def __init__(self) -> None:
        self.cases: dict[str, list[Json]] = defaultdict(list)

    def add(self, op: str, label: str, dtypes: Sequence[torch.dtype], /, *args: Any, **kwargs: Any) -> None:
        """Adds `golden/OP/LABEL/DTYPE` for each dtype. Its inputs depend on that name alone."""
        function = getattr(
            torch.ops.opgate if hasattr(torch.ops.opgate, op) else torch.ops.aten, _CALLED.get(op, op)
        )
        for dtype in dtypes:
            name = f"golden/{op}/{label}/{dtype_name(dtype)}"
            self.cases[op].append(
                trace(function, *_made((args, kwargs), dtype, random.Random(name))).case(name)
            )


def _made(arguments: Any, dtype: torch.dtype, rng: random.Random) -> Any:
    return tree_map_only(Recipe, lambda recipe: recipe.make(dtype, rng), arguments)
