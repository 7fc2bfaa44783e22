"""Rewrites ATen calls as other calls, where opgate's ops are narrower than PyTorch's.

A rewrite calls PyTorch, and the recorder sees those calls. It returns NotImplemented if it does not apply.
"""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

import torch
from torch import Tensor

from opgate_goldens.calls import ALIASES, has_two_operands, name_of, named_arguments
from opgate_goldens.decompositions import DECOMPOSITIONS, Arguments

aten = torch.ops.aten

#: The operands that must have one dtype, for the ops that are not binary.
_ALIKE = {
    "cat": ("tensors",),
    "clamp": ("self", "min", "max"),
    "copy": ("self", "src"),
    "index_put": ("self", "values"),
    "masked_fill": ("self", "value"),
    "select_scatter": ("self", "src"),
    "slice_scatter": ("self", "src"),
}


def rewrite(overload: Any, args: tuple[Any, ...], kwargs: Arguments) -> Any:
    if overload.namespace != "aten":
        return NotImplemented
    name = name_of(overload)
    op = ALIASES.get(name, name)
    arguments = named_arguments(overload, args, kwargs)
    result = _with_casts(op, overload, arguments)
    if result is NotImplemented and op in _RULES:
        result = _RULES[op](overload, arguments)
    return result


def _with_casts(op: str, overload: Any, arguments: Arguments) -> Any:
    """opgate promotes only among floats, so other promotions become casts."""
    names = ("self", "other", "exponent") if has_two_operands(op) else _ALIKE.get(op, ())
    given = {name: arguments[name] for name in names if arguments.get(name) is not None}
    operands = given.get("tensors", list(given.values()))
    tensors = [operand for operand in operands if isinstance(operand, Tensor)]
    if not tensors:
        return NotImplemented
    if has_two_operands(op):
        common = torch.result_type(*operands)
    elif op in ("cat", "clamp"):
        common = reduce(torch.promote_types, (tensor.dtype for tensor in tensors))
    else:
        common = tensors[0].dtype

    def fits(value: Any) -> bool:
        return (
            not isinstance(value, Tensor)
            or value.dtype == common
            or (value.is_floating_point() and common.is_floating_point)
        )

    def converted(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [converted(item) for item in value]
        return value if fits(value) else value.to(common)

    if all(fits(tensor) for tensor in tensors):
        return NotImplemented
    return overload(**(arguments | {name: converted(value) for name, value in given.items()}))


def _with_extreme_scalar(overload: Any, arguments: Arguments) -> Any:
    """PyTorch keeps a scalar in f32, and opgate rounds it to f16. That matters outside the range of f16."""
    x, scalar = arguments["self"], arguments["other"]
    if not isinstance(x, Tensor) or x.dtype != torch.float16 or isinstance(scalar, Tensor):
        return NotImplemented
    if (
        scalar == 0
        or torch.finfo(x.dtype).tiny <= abs(scalar) <= torch.finfo(x.dtype).max
        or not math.isfinite(scalar)
    ):
        return NotImplemented
    return overload(**(arguments | {"self": x.float()})).half()


def _total_in_integers(overload: Any, arguments: Arguments) -> Any:
    """opgate accumulates floats only as floats, and nothing as bool."""
    x, dtype = arguments["self"], arguments.get("dtype")
    if dtype == torch.bool:
        return overload(**(arguments | {"self": x.bool(), "dtype": None})).bool()
    if dtype is None or dtype.is_floating_point or not x.is_floating_point():
        return NotImplemented
    return overload(**(arguments | {"self": x.to(dtype)}))


def _masked_select(_: Any, arguments: Arguments) -> Any:
    x, mask = torch.broadcast_tensors(arguments["self"], arguments["mask"])
    return x.flatten()[mask.flatten()]


def _is_mask(index: Tensor | None) -> bool:
    return index is not None and index.dtype in (torch.bool, torch.uint8)


def _without_masks(overload: Any, arguments: Arguments) -> Any:
    """A mask among the indices stands for the coordinates of its true elements."""
    if not any(_is_mask(index) for index in arguments["indices"]):
        return NotImplemented
    indices: list[Tensor | None] = []
    for index in arguments["indices"]:
        indices.extend(index.nonzero().unbind(1) if _is_mask(index) else [index])
    return overload(**(arguments | {"indices": indices}))


def _index_put(overload: Any, arguments: Arguments) -> Any:
    x, values, (mask, *others) = arguments["self"], arguments["values"], arguments["indices"]
    if others or not _is_mask(mask) or values.numel() != 1 or arguments.get("accumulate"):
        return _without_masks(overload, arguments)
    extra = x.dim() - mask.dim()
    return x.masked_fill(
        mask.reshape(*mask.shape, *[1] * extra) if extra else mask,
        values.reshape(()) if values.dim() else values,
    )


def _extreme(whole: Any, pairwise: Any) -> Callable[[Any, Arguments], Any]:
    def rule(_: Any, arguments: Arguments) -> Any:
        if "dim" in arguments:
            return NotImplemented
        return pairwise(*arguments.values()) if "other" in arguments else whole(arguments["self"])

    return rule


def _convolution(_: Any, arguments: Arguments) -> Any:
    transposed = arguments["transposed"]
    names = ["input", "weight", "bias", "stride", "padding", "dilation", "groups"] + [
        "output_padding"
    ] * transposed
    op = getattr(aten, f"conv{'_transpose' * transposed}{arguments['weight'].dim() - 2}d")
    return op(**{name: arguments[name] for name in names})


def _batch_norm(overload: Any, arguments: Arguments) -> Any:
    """With running statistics, this is `batch_norm`. Without, it is `native_batch_norm`."""
    operands = [arguments.get(name) for name in ("input", "weight", "bias", "running_mean", "running_var")]
    x, weight, bias, mean, variance = operands
    settings = arguments["momentum"], arguments["eps"]
    if not arguments.get("training"):
        if name_of(overload) == "batch_norm":
            return NotImplemented
        unused = torch.empty(0)
        return aten.batch_norm(*operands, False, *settings, False), unused, unused
    if mean is None and name_of(overload) == "native_batch_norm":
        return NotImplemented
    results = aten.native_batch_norm(x, weight, bias, None, None, True, *settings)
    if mean is not None and variance is not None and x is not None:
        mean.lerp_(results[1], settings[0])
        variance.lerp_(x.var([0, *range(2, x.dim())]), settings[0])
    return results[0] if name_of(overload) == "batch_norm" else results


def _as_strided(overload: Any, arguments: Arguments) -> Any:
    """PyTorch counts from the start of the storage, and opgate counts the input's row-major elements."""
    x = arguments["self"]
    if x.is_contiguous():
        return NotImplemented
    in_memory_order = x.permute(sorted(range(x.dim()), key=x.stride, reverse=True))
    if not in_memory_order.is_contiguous():
        raise ValueError("the input has gaps in memory")
    return overload(**(arguments | {"self": in_memory_order}))


def _dropout(_: Any, arguments: Arguments) -> Any:
    x = arguments["input"]
    if arguments["train"] is not False and arguments["p"] > 0:
        return NotImplemented
    return x.clone(), torch.ones_like(x, dtype=torch.bool)


def _round(_: Any, arguments: Arguments) -> Any:
    if "decimals" not in arguments:
        return NotImplemented
    x, scale = arguments["self"], 10.0 ** abs(arguments["decimals"])
    return (x * scale).round() / scale if arguments["decimals"] >= 0 else (x / scale).round() * scale


def _repeat_interleave(overload: Any, arguments: Arguments) -> Any:
    """Which elements a tensor of counts selects is fixed, like a shape."""
    if overload != aten.repeat_interleave.Tensor:
        return NotImplemented
    counts = arguments["repeats"].tolist()
    return torch.tensor(
        [index for index, count in enumerate(counts) for _ in range(count)], dtype=torch.int64
    )


def _fill(_: Any, arguments: Arguments) -> Any:
    return aten.copy(*arguments.values()) if isinstance(arguments["value"], Tensor) else NotImplemented


_RULES: dict[str, Callable[[Any, Arguments], Any]] = {
    **DECOMPOSITIONS,
    **dict.fromkeys(("add", "sub", "mul", "div"), _with_extreme_scalar),
    **dict.fromkeys(("sum", "prod", "cumsum"), _total_in_integers),
    "_convolution": _convolution,
    "_native_batch_norm_legit": _batch_norm,
    "_native_batch_norm_legit_no_training": _batch_norm,
    "as_strided": _as_strided,
    "batch_norm": _batch_norm,
    "convolution": _convolution,
    "fill": _fill,
    "index": _without_masks,
    "index_put": _index_put,
    "masked_select": _masked_select,
    "max": _extreme(torch.amax, torch.maximum),
    "min": _extreme(torch.amin, torch.minimum),
    "native_batch_norm": _batch_norm,
    "native_dropout": _dropout,
    "repeat_interleave": _repeat_interleave,
    "round": _round,
    "zero": lambda _, arguments: torch.zeros_like(arguments["self"]),
}
