"""Attention and softmax as language model runtimes have them, written with PyTorch's own ops."""

import math

import torch
from torch import Tensor

from opgate_goldens.samples.table import F32, FLOATS, INF, Table, between, rand, values


def _alibi_slopes(heads: int, max_bias: float) -> list[float]:
    """The series for a power of two, and then every other slope of the series for twice as many heads."""

    def series(count: int) -> list[float]:
        return [2 ** (-max_bias * (head + 1) / count) for head in range(count)]

    whole = 2 ** math.floor(math.log2(heads))
    return series(whole) + series(2 * whole)[::2][: heads - whole]


def _weights(
    scores: Tensor, mask: Tensor | None, sinks: Tensor | None, max_bias: float, softcap: float
) -> Tensor:
    if softcap:
        scores = softcap * torch.tanh(scores / softcap)
    if mask is not None:
        mask = mask.tile(
            [whole // own for whole, own in zip(scores.shape[-mask.dim() :], mask.shape, strict=True)]
        )
        if mask.dtype == torch.bool:
            scores = scores.masked_fill(~mask, -INF)
        elif max_bias:
            scores = (
                scores + scores.new_tensor(_alibi_slopes(scores.shape[-3], max_bias))[:, None, None] * mask
            )
        else:
            scores = scores + mask
    if sinks is None:
        return scores.softmax(-1)
    column = sinks[:, None, None].expand(*scores.shape[:-1], 1).to(scores.dtype)
    return torch.cat([scores, column], -1).softmax(-1)[..., :-1].contiguous()


@torch.library.custom_op("opgate::masked_softmax", mutates_args=())
def masked_softmax(
    x: Tensor,
    mask: Tensor | None = None,
    sinks: Tensor | None = None,
    scale: float = 1.0,
    max_bias: float = 0.0,
    softcap: float = 0.0,
) -> Tensor:
    return _weights(x * scale, mask, sinks, max_bias, softcap).to(x.dtype)


@torch.library.custom_op("opgate::flash_attention", mutates_args=())
def flash_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None = None,
    sinks: Tensor | None = None,
    scale: float | None = None,
    max_bias: float = 0.0,
    softcap: float = 0.0,
    is_causal: bool = False,
    start_pos: int = 0,
) -> Tensor:
    def for_each_head(cache: Tensor) -> Tensor:
        for dim in range(query.dim() - 2):
            cache = cache.repeat_interleave(query.shape[dim] // cache.shape[dim], dim)
        return cache.to(query.dtype)

    scores = query @ for_each_head(key).mT * (query.shape[-1] ** -0.5 if scale is None else scale)
    if is_causal:
        seen = torch.ones(scores.shape[-2:], dtype=torch.bool).tril(start_pos)
        mask = seen if mask is None else mask.masked_fill(~seen, -INF)
    weights = _weights(scores, mask, sinks, max_bias, softcap).nan_to_num(0)
    return weights.to(query.dtype) @ for_each_head(value)


@torch.library.custom_op("opgate::custom_sdpa", mutates_args=())
def custom_sdpa(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    start_pos: int = -1,
    is_causal: bool = False,
    scale: float | None = None,
) -> Tensor:
    if attn_mask is None:
        end = start_pos + query.shape[1]
        key, value = key[:, :end], value[:, :end]
        if is_causal:
            attn_mask = torch.ones(query.shape[1], end, dtype=torch.bool).tril(start_pos)
    q, k, v = (operand.transpose(1, 2) for operand in (query, key, value))
    attended = torch.nn.functional.scaled_dot_product_attention(
        q, k, v, attn_mask, scale=scale, enable_gqa=True
    )
    return attended.transpose(1, 2).contiguous()


@torch.library.custom_op("opgate::sdpa_with_kv_cache", mutates_args=())
def sdpa_with_kv_cache(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    key_cache: Tensor,
    value_cache: Tensor,
    start_pos: int,
    is_causal: bool = False,
) -> tuple[Tensor, Tensor, Tensor]:
    keys, cached = (
        cache.slice_scatter(fresh, 1, start_pos, start_pos + query.shape[1])
        for cache, fresh in ((key_cache, key), (value_cache, value))
    )
    return custom_sdpa(query, keys, cached, None, start_pos, is_causal), keys, cached


def _add_softmax(table: Table) -> None:
    op = "masked_softmax"
    table.add(op, "scale", FLOATS, rand(2, 5), scale=0.3)
    table.add(op, "mask", FLOATS, rand(2, 3), values([[0.5, -INF, -1], [0, 2, 0]]), scale=-0.5)
    table.add(op, "bool_mask", F32, rand(2, 3), values([True, False, True]).of(torch.bool))
    table.add(op, "repeated_mask", F32, rand(4, 4, 1, 2), rand(2, 2, 1, 2))
    table.add(op, "alibi", FLOATS, rand(1, 7, 1, 3), rand(1, 3), max_bias=8.0)
    table.add(op, "softcap", FLOATS, rand(2, 3), rand(2, 3), scale=2.0, softcap=3.0)
    table.add(op, "sinks", FLOATS, rand(2, 2, 3), values([[0, 0, 0], [-INF, -INF, -INF]]), rand(2), scale=0.5)


def _add_flash_attention(table: Table) -> None:
    op = "flash_attention"

    def operands(heads: int, shared: int, queries: int, keys: int) -> list[object]:
        return [
            between(-1, 1, 1, heads, queries, 4),
            between(-2, 2, 1, shared, keys, 4),
            rand(1, shared, keys, 2),
        ]

    table.add(op, "grouped", FLOATS, *operands(4, 2, 2, 3))
    table.add(op, "shared_batches", F32, rand(4, 1, 1, 2), rand(2, 1, 3, 2), rand(2, 1, 3, 2))
    table.add(op, "repeated_mask", F32, *operands(4, 2, 1, 3), rand(1, 2, 1, 3))
    table.add(op, "hidden_row", F32, *operands(1, 1, 2, 3), values([[-INF, -INF, -INF], [0, 1, -INF]]))
    table.add(op, "alibi", FLOATS, *operands(6, 1, 1, 3), rand(1, 3), max_bias=8.0)
    table.add(op, "softcap", F32, *operands(1, 1, 2, 3), rand(2, 3), scale=2.0, softcap=1.5)
    table.add(op, "sinks", FLOATS, *operands(2, 1, 2, 3), None, rand(2))
    table.add(op, "causal", F32, *operands(1, 1, 2, 5), is_causal=True, start_pos=2)
    table.add(op, "causal_mask", F32, *operands(1, 1, 2, 5), rand(2, 5), is_causal=True, start_pos=1)


def _add_cached(table: Table) -> None:
    query, cache, fresh = between(-1, 1, 1, 2, 4, 2), rand(1, 5, 2, 2), rand(1, 2, 2, 2)
    table.add("custom_sdpa", "causal", FLOATS, query, cache, cache, start_pos=2, is_causal=True)
    table.add("custom_sdpa", "not_causal", F32, query, cache, cache, start_pos=1, scale=0.3)
    table.add("custom_sdpa", "mask", F32, query, cache, cache, rand(2, 5), start_pos=1)
    table.add("sdpa_with_kv_cache", "causal", FLOATS, query, fresh, fresh, cache, cache, 2, is_causal=True)


def add_samples(table: Table) -> None:
    _add_softmax(table)
    _add_flash_attention(table)
    _add_cached(table)
