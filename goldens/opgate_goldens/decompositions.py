"""Builds the ATen ops that opgate lacks, and that PyTorch does not decompose, from other ops.

Like a rewrite, each function calls PyTorch, and returns NotImplemented if it does not apply.
"""

import math
from collections.abc import Callable
from string import ascii_lowercase
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.utils._python_dispatch import _disable_current_modes

aten = torch.ops.aten
Arguments = dict[str, Any]
Decomposition = Callable[[Any, Arguments], Any]


def _window_elements(size: int, count: int) -> list[int]:
    """The elements of each window of an adaptive pool in turn. A short window repeats its last element."""
    windows = [range(at * size // count, -(-(at + 1) * size // count)) for at in range(count)]
    width = max(map(len, windows))
    return [min(window[0] + offset, window[-1]) for window in windows for offset in range(width)]


def _adaptive_max_pool(_: Any, arguments: Arguments) -> Any:
    """Windows that overlap or differ in size are first laid side by side, for a plain pool."""
    x, counts = arguments["self"], arguments["output_size"]
    if 0 in counts:
        return NotImplemented
    plane = x.shape[-len(counts) :]
    positions = torch.arange(math.prod(plane)).reshape(plane)
    kernel = []
    for dim, count in enumerate(counts, -len(counts)):
        if x.shape[dim] % count != 0:
            elements = torch.tensor(_window_elements(x.shape[dim], count))
            x, positions = x.index_select(dim, elements), positions.index_select(dim, elements)
        kernel.append(x.shape[dim] // count)
    values, indices = getattr(aten, f"max_pool{len(counts)}d_with_indices")(x, kernel, kernel)
    return values, indices if x is arguments["self"] else positions.flatten()[indices]


def _antialiased(overload: Any, arguments: Arguments) -> Any:
    """The op is linear along each dim, so resizing the rows of an identity matrix gives its weights."""
    # PyTorch decomposes the overload `vec`, whose tensor has another name, to the default one.
    if "self" not in arguments or not arguments["self"].is_floating_point():
        return NotImplemented
    x = arguments["self"]
    for dim, resized, scale in zip((2, 3), arguments["output_size"], ("scales_h", "scales_w"), strict=True):
        if (size := x.shape[dim]) == resized:
            continue
        with _disable_current_modes():
            identity = torch.eye(size, dtype=torch.float64)[None, None]
            rows = overload(identity, [size, resized], arguments["align_corners"], None, arguments.get(scale))
            shares = rows[0, 0].T.tolist()
        weights = torch.tensor(shares, dtype=x.dtype)
        x = weights @ x if dim == 2 else functional.linear(x, weights)
    return x.clone() if x is arguments["self"] else x


def _trilinear(_: Any, arguments: Arguments) -> Any:
    """`nn.Bilinear` runs this. Each operand lacks the dims that its list `expand` names."""
    rank = arguments["i1"].dim() + len(arguments["expand1"])

    def letters(absent: str) -> str:
        dims = {dim % rank for dim in arguments[absent]}
        return "".join(ascii_lowercase[dim] for dim in range(rank) if dim not in dims)

    equation = f"{letters('expand1')},{letters('expand2')},{letters('expand3')}->{letters('sumdim')}"
    return torch.einsum(equation, arguments["i1"], arguments["i2"], arguments["i3"])


def _ranked(x: Tensor, dim: int, rank: int, keepdim: bool) -> list[Tensor]:
    """The values of this rank along a dim, and their indices. NaN has the highest rank."""
    parts = x.sort(dim=dim, stable=True)
    return [part.narrow(dim, rank, 1) if keepdim else part.select(dim, rank) for part in parts]


def _kthvalue(_: Any, arguments: Arguments) -> Any:
    x, dim, k = arguments["self"], arguments.get("dim", -1), arguments["k"]
    if x.dim() == 0 or not 1 <= k <= x.shape[dim]:
        return NotImplemented
    return tuple(_ranked(x, dim, k - 1, arguments.get("keepdim", False)))


def _median(_: Any, arguments: Arguments) -> Any:
    """The lower of two middle values, or the first NaN."""
    x = arguments["self"] if "dim" in arguments else arguments["self"].flatten()
    dim, keepdim = arguments.get("dim", 0), arguments.get("keepdim", False)
    if x.dim() == 0 or x.numel() == 0:
        return NotImplemented
    values, indices = _ranked(x, dim, (x.shape[dim] - 1) // 2, keepdim)
    if x.is_floating_point():
        largest, place = x.max(dim, keepdim)
        is_nan = largest.isnan()
        values, indices = largest.where(is_nan, values), place.where(is_nan, indices)
    return (values, indices) if "dim" in arguments else values


def _scanned(parts: list[Tensor], dim: int, combine: Callable[..., list[Tensor]]) -> list[Tensor]:
    """A running result in log₂ n steps. `combine` gets the earlier parts, and the later ones."""
    size = parts[0].shape[dim]
    for shift in (2**step for step in range((size - 1).bit_length())):
        rests = combine(*([part.narrow(dim, start, size - shift) for part in parts] for start in (0, shift)))
        parts = [
            torch.cat([part.narrow(dim, 0, shift), rest], dim)
            for part, rest in zip(parts, rests, strict=True)
        ]
    return [part.clone() for part in parts] if size == 1 else parts


def _running_extreme(replaces: Callable[[Tensor, Tensor], Tensor]) -> Decomposition:
    def combine(earlier: list[Tensor], later: list[Tensor]) -> list[Tensor]:
        wins = replaces(later[0], earlier[0]) | later[0].isnan()
        return [new.where(wins, old) for new, old in zip(later, earlier, strict=True)]

    def decomposition(_: Any, arguments: Arguments) -> Any:
        x, dim = arguments["self"], arguments["dim"]
        if x.dim() == 0 or x.numel() == 0:
            return NotImplemented
        places = torch.arange(x.shape[dim]).reshape(-1, *[1] * (x.dim() - 1 - dim % x.dim()))
        return tuple(_scanned([x, places.expand(x.shape)], dim, combine))

    return decomposition


def _logcumsumexp(_: Any, arguments: Arguments) -> Any:
    x, dim = arguments["self"], arguments["dim"]
    if x.dim() == 0 or x.numel() == 0:
        return NotImplemented
    return _scanned([x], dim, lambda earlier, later: [torch.stack(earlier + later).logsumexp(0)])[0]


def _pack_padded_sequence(_: Any, arguments: Arguments) -> Any:
    """The lengths are fixed in the case, like a shape."""
    x, lengths = arguments["input"], arguments["lengths"].tolist()
    steps = x.transpose(0, 1) if arguments["batch_first"] else x
    if not lengths or lengths != sorted(lengths, reverse=True) or lengths[-1] < 1 or lengths[0] > len(steps):
        return NotImplemented
    sizes = [sum(length > step for length in lengths) for step in range(lengths[0])]
    rows = [step * len(lengths) + row for step, size in enumerate(sizes) for row in range(size)]
    return steps.flatten(0, 1).index_select(0, torch.tensor(rows)), torch.tensor(sizes)


DECOMPOSITIONS: dict[str, Decomposition] = {
    "_pack_padded_sequence": _pack_padded_sequence,
    "_trilinear": _trilinear,
    "_upsample_bicubic2d_aa": _antialiased,
    "_upsample_bilinear2d_aa": _antialiased,
    "adaptive_max_pool2d": _adaptive_max_pool,
    "adaptive_max_pool3d": _adaptive_max_pool,
    "cummax": _running_extreme(torch.ge),
    "cummin": _running_extreme(torch.le),
    "kthvalue": _kthvalue,
    "logcumsumexp": _logcumsumexp,
    "median": _median,
}
