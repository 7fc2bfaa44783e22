"""Rotary embeddings, gated units, `l2_norm`, tiled arithmetic, `argsort` and `im2col`."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from opgate_goldens.oracle import gelu
from opgate_goldens.samples.computed import add_computed
from opgate_goldens.samples.table import F32, FLOATS, I32, INF, NAN, Table, between, indices, rand, values

_NARROW = [torch.float16, torch.bfloat16, torch.float32]


def _rotated(x: Tensor, turns: Tensor, adjacent: bool, first: int = 0) -> Tensor:
    """Multiplies the pairs of `x`, as complex numbers, by `turns`."""
    end = first + 2 * turns.shape[-1]
    pair_dim = -1 if adjacent else -2
    pairs = x[..., first:end].unflatten(-1, (-1, 2) if adjacent else (2, -1))
    product = torch.complex(*pairs.unbind(pair_dim)) * turns
    middle = torch.stack([product.real, product.imag], pair_dim).flatten(-2)
    return torch.cat([x[..., :first], middle, x[..., end:]], -1)


def _section_table(mode: str, sections: Sequence[int], pairs: int) -> tuple[list[int], list[int]]:
    """For each pair, the position that it uses and the number of its frequency."""
    owners = [section for section, size in enumerate(sections) for _ in range(size)]
    steps = [step for size in sections for step in range(size)]
    if mode == "imrope":
        owners = [3] * len(owners)
        for section in range(3):
            for place in range(section, min(3 * sections[section], len(owners)), 3):
                owners[place] = section
    return (owners * pairs)[:pairs], (steps * pairs)[:pairs] if mode == "vision" else list(range(pairs))


def _rope(
    x: Tensor,
    positions: Tensor,
    factors: Tensor | None = None,
    *,
    mode: str = "normal",
    n_dims: int = 0,
    n_offs: int = 0,
    freq_base: float = 10000,
    freq_scale: float = 1,
    ext_factor: float = 0,
    attn_factor: float = 1,
    n_ctx_orig: int = 0,
    sections: Sequence[int] = (1,),
    backward: bool = False,
) -> Tensor:
    n_dims = n_dims or x.shape[-1] // (2 if mode == "vision" else 1)
    pairs = n_dims if mode == "vision" else n_dims // 2
    owners, steps = _section_table(mode, sections, pairs)
    frequencies = freq_base ** (torch.tensor(steps).double() * -2 / n_dims)
    if factors is not None:
        frequencies = frequencies / factors
    kept = torch.zeros(pairs).double()
    if ext_factor != 0:
        fast, slow = (n_dims / 2 * math.log(n_ctx_orig / (math.tau * turns), freq_base) for turns in (32, 1))
        low, high = max(math.floor(fast), 0), min(math.ceil(slow), n_dims - 1)
        kept = ext_factor * (1 - ((torch.arange(pairs).double() - low) / (high - low)).clamp(0, 1))
        attn_factor *= 1 - 0.1 * math.log(freq_scale)
    angles = torch.atleast_2d(positions)[owners].T * torch.lerp(frequencies * freq_scale, frequencies, kept)
    turns = attn_factor * torch.exp((-1j if backward else 1j) * angles)
    return _rotated(x, turns.unsqueeze(1), mode == "normal", n_offs)


def _with_tables(x: Tensor, cos: Tensor, sin: Tensor, mode: str = "normal", n_dims: int = 0) -> Tensor:
    if cos.shape[-1] != (n_dims or x.shape[-1]):
        return _rotated(x, torch.complex(cos, sin), mode == "normal")
    quarter_turn = _rotated(x, torch.full((cos.shape[-1] // 2,), 1j), mode == "normal")[..., : cos.shape[-1]]
    return torch.cat([x[..., : cos.shape[-1]] * cos + quarter_turn * sin, x[..., cos.shape[-1] :]], -1)


def _both(xq: Tensor, xk: Tensor, cos: Tensor, sin: Tensor, start_pos: int | None = None) -> list[Tensor]:
    if start_pos is None:
        return [_with_tables(x, cos[:, None], sin[:, None]) for x in (xq, xk)]
    rows = slice(start_pos, start_pos + xq.shape[1])
    return [_with_tables(x, cos[rows, None], sin[rows, None], "neox", cos.shape[1]) for x in (xq, xk)]


def _interleaved(x: Tensor, table: Tensor) -> Tensor:
    return _rotated(x, torch.view_as_complex(table.reshape(x.shape[1], -1, 2)), adjacent=True)


def _add_rope(table: Table) -> None:
    x, positions = rand(1, 3, 2, 16), indices([0, 7, 500])
    add = partial(add_computed, table, "rope")
    yarn = {"freq_scale": 0.25, "ext_factor": 0.75, "attn_factor": 1.2, "n_ctx_orig": 1024}
    for mode in ("normal", "neox"):
        add(mode, _NARROW, _rope, [x, positions], {"mode": mode})
        add(f"{mode}_window", F32, _rope, [x, positions], {"mode": mode, "n_dims": 8, "n_offs": 2})
        add(f"{mode}_yarn", F32, _rope, [x, positions], {"mode": mode, **yarn})
    add("factors", F32, _rope, [x, positions, between(1, 8, 8)], {"freq_base": 500000.0})
    add("backward", F32, _rope, [x, positions], {"backward": True, "freq_scale": 0.5})
    four = between(0, 100, 4, 3).of(torch.int32)
    for mode in ("mrope", "imrope", "vision"):
        add(mode, F32, _rope, [x, four], {"mode": mode, "sections": [3, 2, 1, 2]})
        add(f"{mode}_repeating", F32, _rope, [x, four], {"mode": mode, "sections": [1, 2, 0, 0], **yarn})


def _add_tables(table: Table) -> None:
    x, keys = rand(1, 3, 2, 8), rand(1, 3, 1, 8)
    add = partial(add_computed, table)
    for mode in ("normal", "neox"):
        for width in (3, 6):
            tables = [between(-1, 1, 3, 1, width)] * 2
            attrs = {"mode": mode, "n_dims": 6}
            add("rope_with_tables", f"{mode}_{width}", _NARROW, _with_tables, [x, *tables], attrs)
    add("apply_rotary_emb", "plain", _NARROW, _both, [x, keys, *[between(-1, 1, 3, 4)] * 2])
    for width in (4, 8):
        tables = [between(-1, 1, 6, width)] * 2
        add("apply_rotary_emb_hf", str(width), _NARROW, _both, [x, keys, *tables], {"start_pos": 2})
    add("apply_rotary_emb_interleaved", "plain", _NARROW, _interleaved, [rand(2, 3, 4), rand(1, 3, 2, 2)])


def _gated(
    combine: Callable[..., Tensor], x: Tensor, y: Tensor | None = None, swapped: bool = False, **attrs: float
) -> Tensor:
    operands = x.chunk(2, -1) if y is None else (x, y)
    return combine(*(operands[::-1] if swapped else operands), **attrs)


def _clamped_swiglu(x: Tensor, y: Tensor, alpha: float = 1.702, limit: float = 7) -> Tensor:
    x = x.clamp(max=limit)
    return x * torch.sigmoid(alpha * x) * (1 + y.clamp(-limit, limit))


def _add_gated(table: Table) -> None:
    units: dict[str, Callable[..., Tensor]] = {
        "reglu": lambda x, y: x.relu() * y,
        "geglu": lambda x, y: gelu(x, "tanh") * y,
        "geglu_erf": lambda x, y: gelu(x) * y,
        "geglu_quick": lambda x, y: x * torch.sigmoid(1.702 * x) * y,
        "swiglu": lambda x, y: functional.silu(x) * y,
        "swiglu_oai": _clamped_swiglu,
    }
    for op, combine in units.items():
        add = partial(add_computed, table, op)
        unit = partial(_gated, combine)
        add("halves", FLOATS, unit, [between(-2, 9, 2, 10)])
        add("swapped", F32, unit, [between(-9, 9, 2, 10)], {"swapped": True})
        add("two_inputs", F32, unit, [values([NAN, INF, -100, 100, 0, -8]), rand(6)])
    attrs = {"alpha": 0.5, "limit": 2.0}
    add_computed(
        table, "swiglu_oai", "attributes", F32, partial(_gated, _clamped_swiglu), [rand(3, 8)], attrs
    )
    table.add("glu", "last", FLOATS, rand(3, 8))
    table.add("glu", "first", F32, rand(4, 3), 0)


def _tiled(plain: Callable[[Tensor, Tensor], Tensor], x: Tensor, tile: Tensor) -> Tensor:
    return plain(
        x, tile.tile([size // own for size, own in zip(x.shape[-tile.dim() :], tile.shape, strict=True)])
    )


def add_samples(table: Table) -> None:
    _add_rope(table)
    _add_tables(table)
    _add_gated(table)
    for op in ("add", "sub", "mul", "div"):
        tiled = partial(_tiled, getattr(torch, op))
        add_computed(table, f"tiled_{op}", "tiles", FLOATS, tiled, [rand(2, 4, 6), rand(2, 3)])
    add_l2 = partial(add_computed, table, "l2_norm")
    add_l2("rows", FLOATS, functional.normalize, [rand(3, 7)], {"dim": -1})
    add_l2("eps", F32, functional.normalize, [values([[0, 0.3, 3], [0, 0.4, 4]])], {"dim": 0, "eps": 2.0})
    table.add("argsort", "rows", F32 + I32, between(-1000, 1000, 3, 7))
    table.add(
        "argsort", "stable", F32, values([[1, NAN, 1, -INF], [2, 2, 0, 2]]), stable=True, descending=True
    )
    table.add("argsort", "columns", F32, rand(5, 3), 0, True)
    table.add("im2col", "plain", _NARROW, rand(1, 2, 3, 4), [2, 3], [1, 1], [0, 0], [1, 1])
    table.add("im2col", "spread", F32, rand(2, 5, 6), [3, 2], [1, 2], [1, 2], [2, 3])
