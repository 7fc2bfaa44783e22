"""Reductions, softmax and the norms."""

import torch

from opgate_goldens.samples.table import (
    BOOL,
    F32,
    FLOATS,
    I32,
    INF,
    INTEGERS,
    NAN,
    NUMBERS,
    Table,
    between,
    edges,
    rand,
    values,
)

_SPECIAL_ROWS = values(
    [
        [1, NAN, 3, 2],
        [NAN, 5, NAN, -INF],
        [1, INF, 2, INF],
        [-INF, -INF, -INF, -INF],
        [-INF, -INF, 0.5, -1],
        [INF, 1, -INF, 0],
        [0.0, -0.0, -0.0, 0.0],
        [-3, -2, -2, -3],
    ]
)
_TIES = between(0, 2, 3, 7).of(torch.int32)


def _add_reductions(table: Table) -> None:
    every = NUMBERS + BOOL
    dtypes = {"mean": FLOATS, "var": FLOATS, "logsumexp": FLOATS, "argmax": NUMBERS, "argmin": NUMBERS}
    for op in ("sum", "mean", "prod", "amax", "amin", "argmax", "argmin", "var", "logsumexp", "any", "all"):
        one_dim = op in ("prod", "argmax", "argmin")
        last, first = (-1, 0) if one_dim else ([-1], [0])
        table.add(op, "last", dtypes.get(op, every), rand(3, 5), dim=last)
        table.add(op, "keepdim", F32, rand(3, 2, 2), dim=first, keepdim=True)
        table.add(op, "special", FLOATS, _SPECIAL_ROWS, dim=last)
        table.add(op, "strided", F32, rand(4, 3).then(lambda tensor: tensor.T), dim=last)
        table.add(op, "rank_0", F32, rand(), dim=first)
        if op != "logsumexp":
            table.add(op, "whole", F32, rand(2, 3, 2))
        if not one_dim:
            table.add(op, "two_dims", F32, rand(2, 3, 4), dim=[2, 0])
        if op not in ("amax", "amin", "argmax", "argmin"):
            table.add(op, "empty", F32, rand(2, 0), dim=last)
    for op in ("sum", "prod", "cumsum"):
        table.add(op, "wrapping", INTEGERS, edges(7).then(lambda tensor: tensor[1:].repeat(2)[:3]), dim=0)
        table.add(op, "dtype", [torch.float16, torch.int8], rand(2, 5), dim=1, dtype=torch.float32)
    for op in ("sum", "any", "all"):
        table.add(op, "empty_dim_list", F32, rand(2, 3), dim=[])
    for op in ("argmax", "argmin"):
        table.add(op, "ties", I32, _TIES, dim=1)
        table.add(op, "whole_keepdim", F32, rand(2, 3), keepdim=True)
    table.add("mean", "dtype", [torch.float16], rand(2, 5), dim=[1], dtype=torch.float32)
    for correction in (0, 2, 0.5, 5, 7):
        table.add("var", f"correction_{correction}", F32, rand(2, 5), dim=[1], correction=correction)
    table.add("var", "biased", F32, rand(2, 5), dim=[1], unbiased=False)
    table.add("var", "large_mean", FLOATS, between(1000, 1016, 2, 8), dim=[1])
    table.add("logsumexp", "large", FLOATS, values([[1000, 1001, 999], [-1000, -1001, -999]]), dim=[1])


def _add_scans_and_orders(table: Table) -> None:
    table.add("cumsum", "last", NUMBERS + BOOL, rand(2, 6), -1)
    table.add("cumsum", "first", F32, rand(4, 2, 2), 0)
    table.add("cumsum", "special", FLOATS, _SPECIAL_ROWS, 1)
    for descending in (False, True):
        label = "descending" if descending else "ascending"
        table.add("sort", label, NUMBERS + BOOL, rand(2, 7), descending=descending)
        table.add("sort", f"{label}_special", FLOATS, _SPECIAL_ROWS, stable=True, descending=descending)
        table.add("sort", f"{label}_stable", I32, _TIES, stable=True, dim=0, descending=descending)
        table.add("topk", label, NUMBERS, rand(2, 7), 3, largest=descending)
        table.add("topk", f"{label}_special", FLOATS, _SPECIAL_ROWS, 2, largest=descending)
        table.add("topk", f"{label}_ties", I32, _TIES, 4, largest=descending)
    table.add("topk", "first", F32, rand(5, 3), 5, dim=0)
    table.add("topk", "unsorted", F32, rand(2, 9), 4, sorted=False)
    table.add("topk", "none", F32, rand(2, 3), 0)


def _add_norms(table: Table) -> None:
    for op in ("softmax", "log_softmax"):
        table.add(op, "last", FLOATS, rand(3, 7), -1)
        table.add(op, "middle", F32, rand(2, 3, 2), 1)
        table.add(op, "large", FLOATS, values([[100, 101, 99], [-200, -200, -203], [0, -30, -120]]), 1)
        table.add(op, "special", FLOATS, _SPECIAL_ROWS, 1)
        table.add(op, "dtype", [torch.float16], rand(2, 4), 1, torch.float32)
    inputs = {
        "plain": rand(3, 4),
        "large_mean": between(1000, 1016, 3, 4),
        "tiny": between(-0.003, 0.003, 3, 4),
        "constant": values([[2.5] * 4, [0] * 4]),
        "special": _SPECIAL_ROWS,
    }
    for label, x in inputs.items():
        table.add("layer_norm", label, FLOATS, x, [4])
        table.add("native_layer_norm", label, F32, x, [4], None, None, 1e-5)
        table.add("rms_norm", label, FLOATS, x, [4])
        table.add("group_norm", label, F32, x, 1)
    table.add("layer_norm", "affine", FLOATS, rand(2, 3, 2), [3, 2], rand(3, 2), rand(3, 2), 0.1)
    table.add("layer_norm", "bias", F32, rand(2, 5), [5], None, rand(5))
    table.add("native_layer_norm", "affine", FLOATS, rand(2, 3, 2), [3, 2], rand(3, 2), rand(3, 2), 0.1)
    table.add("rms_norm", "weight", FLOATS, rand(2, 3, 2), [3, 2], rand(3, 2), 0.1)
    table.add("group_norm", "affine", FLOATS, rand(2, 4, 3), 2, rand(4), rand(4), 0.1)
    table.add("group_norm", "instances", F32, rand(1, 3, 2, 2), 3, rand(3))
    for label, shape, affine in (("affine", (2, 3, 2, 2), rand(3)), ("plain", (4, 3), None)):
        statistics = (rand(3), values([0, 0.5, 4]))
        table.add(
            "batch_norm", label, FLOATS, rand(*shape), affine, affine, *statistics, False, 0.1, 1e-3, False
        )


def _add_extremes_and_distances(table: Table) -> None:
    for op in ("max", "min"):
        table.add(op, "last", NUMBERS + BOOL, rand(3, 5), -1)
        table.add(op, "ties", I32, _TIES, 0, True)
        table.add(op, "special", FLOATS, _SPECIAL_ROWS, 1)
    for p in (0, 0.5, 1, 2, 3, INF):
        table.add("cdist", f"p_{p}", FLOATS[2:], rand(2, 1, 3, 4), rand(2, 2, 4), p)
        table.add("pdist", f"p_{p}", FLOATS[2:], rand(4, 5), p)
    table.add("cdist", "by_product", F32, rand(26, 3), rand(2, 3))
    table.add("cdist", "direct", F32, rand(26, 3), rand(2, 3), 2, 2)
    table.add("pdist", "equal_rows", F32, values([[1, 2], [1, 2], [1, 3]]), 0)


def _add_channel_statistics(table: Table) -> None:
    table.add("native_group_norm", "affine", FLOATS, rand(2, 4, 3), rand(4), rand(4), 2, 4, 3, 2, 1e-5)
    table.add("native_group_norm", "plain", F32, rand(1, 3, 2, 2), None, None, 1, 3, 4, 3, 0.1)
    table.add(
        "native_batch_norm", "affine", FLOATS, rand(2, 3, 4), rand(3), rand(3), None, None, True, 0.1, 1e-5
    )
    table.add("native_batch_norm", "plain", F32, rand(5, 2), None, None, None, None, True, 0.0, 0.1)


def add_samples(table: Table) -> None:
    _add_extremes_and_distances(table)
    _add_channel_statistics(table)
    _add_reductions(table)
    _add_scans_and_orders(table)
    _add_norms(table)
