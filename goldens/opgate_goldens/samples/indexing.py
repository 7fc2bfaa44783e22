"""Ops that make tensors, read them with other strides, or index them."""

import torch

from opgate_goldens.samples.table import (
    BOOL,
    F32,
    FLOATS,
    I32,
    INF,
    NAN,
    NUMBERS,
    Table,
    edges,
    indices,
    rand,
    values,
)
from opgate_goldens.tensors import dtype_name

_SOME = [torch.float16, torch.float32, torch.int64, torch.bool]


def _add_creation(table: Table) -> None:
    for dtype in NUMBERS:
        table.add("arange", f"to_{dtype_name(dtype)}", F32, 3, 20, 4, dtype=dtype)
    for dtype in FLOATS:
        table.add("arange", f"inexact_{dtype_name(dtype)}", F32, 0.1, -2, -0.3, dtype=dtype)
        table.add("full", f"inexact_{dtype_name(dtype)}", F32, [2], 0.1, dtype=dtype)
    table.add("arange", "end", F32, 5)
    table.add("arange", "float_end", F32, 2.5)
    table.add("arange", "large", F32, 2**62, 2**62 + 7, 3)
    table.add("arange", "down", F32, 4, -5, -3)
    table.add("arange", "empty", F32, 2, 2)
    for label, value in {"integer": -3, "float": -INF, "bool": True}.items():
        table.add("full", label, F32, [2, 3], value)
        table.add("scalar_tensor", label, F32, value)
    table.add("scalar_tensor", "truncated", F32, -2.7, dtype=torch.int16)
    for op in ("zeros", "ones"):
        table.add(op, "default", F32, [2, 3])
        table.add(op, "bool", F32, [], dtype=torch.bool)
        table.add(f"{op}_like", "same", _SOME, rand(2, 3))
        table.add(f"{op}_like", "converted", F32, rand(3), dtype=torch.int8)
    for op in ("full_like", "fill"):
        table.add(op, "value", NUMBERS + BOOL, rand(2, 2), 2.7)
    table.add("full_like", "converted", I32, rand(3), 0.1, dtype=torch.float16)


def _add_strided_views(table: Table) -> None:
    for label, shape in {"matrix": (2, 3), "vector": (3,), "rank_0": ()}.items():
        table.add("t", label, F32, rand(*shape))
    table.add("diagonal", "main", _SOME, rand(3, 4))
    for offset in (-9, -1, 2):
        table.add("diagonal", f"offset_{offset}", F32, rand(3, 2, 4), offset, -1, 0)
    table.add("unfold", "overlapping", _SOME, rand(2, 7, 2), 1, 3, 2)
    table.add("unfold", "gaps", F32, rand(9), -1, 2, 3)
    table.add("unfold", "rank_0", F32, rand(), 0, 1, 1)
    table.add("pixel_shuffle", "two", _SOME, rand(2, 8, 2, 3), 2)
    table.add("pixel_shuffle", "three", F32, rand(9, 1, 2), 3)
    table.add("pixel_unshuffle", "two", _SOME, rand(2, 2, 4, 6), 2)
    table.add("pixel_unshuffle", "three", F32, rand(1, 3, 6), 3)
    table.add("repeat_interleave", "middle", _SOME, rand(2, 3, 2), 2, 1)
    table.add("repeat_interleave", "flat", F32, rand(2, 3), 3, output_size=18)
    table.add("as_strided", "overlapping", _SOME, rand(3, 4), [3, 2, 2], [3, 0, 1], 2)
    table.add("as_strided", "rank_0", F32, rand(4), [], [], 3)
    table.add("split_with_sizes", "three", _SOME, rand(2, 5), [1, 0, 4], -1)
    table.add("split_with_sizes", "first", F32, rand(4, 2), [3, 1])


def _add_copies(table: Table) -> None:
    table.add("copy", "broadcast", _SOME, rand(2, 3), rand(3))
    table.add("copy", "rounded", FLOATS, rand(5), rand(5).of(torch.float64))
    table.add("slice_scatter", "step", _SOME, rand(2, 9), rand(2, 3), 1, 1, -1, 3)
    table.add("slice_scatter", "whole", F32, rand(3, 2), rand(3, 2))
    table.add("slice_scatter", "empty", F32, rand(3), rand(0), 0, 2, 1)
    table.add("select_scatter", "middle", _SOME, rand(2, 3, 2), rand(2, 2), 1, -1)
    for kind in ("reflection", "replication"):
        table.add(f"{kind}_pad1d", "plain", FLOATS + I32, rand(2, 4), [3, 1])
        table.add(f"{kind}_pad1d", "negative", F32, rand(1, 2, 5), [-2, 4])
        table.add(f"{kind}_pad2d", "plain", F32, rand(1, 2, 3, 4), [1, 3, 2, 0])
        table.add(f"{kind}_pad2d", "negative", F32, rand(1, 4, 4), [2, -1, -1, 2])
        table.add(f"{kind}_pad3d", "plain", F32, rand(1, 3, 2, 3), [0, 2, 1, 1, 2, 1])
    table.add("replication_pad1d", "wide", F32, rand(1, 2), [5, 3])


def _add_advanced_indexing(table: Table) -> None:
    rows, columns = indices([[2], [-3]]), indices([1, -1, 0])
    lists = {
        "first": [rows],
        "last": [None, None, columns],
        "neighbours": [None, rows, columns],
        "apart": [rows, None, columns.of(torch.int32)],
        "rank_0": [None, indices(-2)],
    }
    for label, chosen in lists.items():
        table.add("index", label, _SOME if label == "apart" else F32, rand(3, 3, 4), chosen)
        table.add("index_put", label, F32, rand(3, 3, 4), chosen, rand(1))
    table.add("index_put", "values", _SOME, rand(3, 2, 4), lists["apart"], rand(2, 3, 2))
    repeated = [indices([1, 1, -2, 0])]
    table.add("index_put", "repeated", F32, rand(3, 2), repeated, rand(4, 2))
    table.add("index_put", "accumulate", NUMBERS + BOOL, rand(3, 2), repeated, rand(4, 2), True)


def _add_scatters(table: Table) -> None:
    index = indices([[3, 0, 3, 3], [1, 1, 2, 0]])
    table.add("scatter", "rows", _SOME, rand(3, 4), 0, indices([[2, 0, 1], [0, 1, 2]]), rand(3, 5))
    table.add("scatter", "repeated", F32, rand(2, 5), -1, index, rand(2, 4))
    table.add("scatter", "value", _SOME, rand(2, 5), 1, index, 2.7)
    table.add("scatter", "rank_0", F32, rand(), 0, indices(0), rand())
    for reduce in ("add", "multiply"):
        table.add("scatter", reduce, F32 + I32, rand(2, 5), 1, index, rand(2, 4), reduce=reduce)
        table.add("scatter", f"{reduce}_value", F32, rand(2, 5), 1, index, 0.1, reduce=reduce)
    table.add("scatter_add", "repeated", NUMBERS + BOOL, rand(3, 5), 1, index, rand(2, 5))
    table.add("scatter_add", "empty", F32, rand(3), 0, indices([]), rand(2))
    special = values([[NAN, INF, 1, -INF], [-INF, -INF, 0, INF]])
    for reduce in ("sum", "prod", "mean", "amax", "amin"):
        dtypes = [torch.float16, torch.float32, torch.int8, torch.int64]
        table.add("scatter_reduce", reduce, dtypes, rand(2, 5), 1, index, rand(2, 4), reduce)
        table.add(
            "scatter_reduce",
            f"{reduce}_alone",
            dtypes,
            rand(2, 5),
            1,
            index,
            rand(2, 4),
            reduce,
            include_self=False,
        )
        table.add("scatter_reduce", f"{reduce}_special", F32, rand(2, 5), 1, index, special, reduce)


def _add_masks_and_bags(table: Table) -> None:
    table.add("nonzero", "edges", NUMBERS + BOOL, edges())
    table.add("nonzero", "rank_3", _SOME, values([[[0, 1], [1, 0], [0, 0]], [[1, 1], [0, 0], [0, 1]]]))
    table.add("nonzero", "none", F32, values([0, 0]))
    table.add("masked_scatter", "rows", _SOME, rand(3, 4), rand(4).of(torch.bool), rand(2, 7))
    table.add("masked_scatter", "whole", F32, rand(3, 4), rand(3, 4).of(torch.bool), rand(12))
    bags = rand(5, 3), indices([4, 0, 2, 2, 1, 3, 2]), indices([0, 2, 2, 4])
    for mode, label in enumerate(("sum", "mean", "max")):
        table.add("embedding_bag", label, FLOATS, *bags, False, mode)
        table.add("embedding_bag", f"{label}_padding", F32, *bags, False, mode, False, None, False, 2)
    table.add("embedding_bag", "weighted", F32, *bags, False, 0, False, rand(7))
    table.add("embedding_bag", "last_offset", F32, *bags[:2], indices([0, 3, 7]), False, 1, False, None, True)


def add_samples(table: Table) -> None:
    _add_creation(table)
    _add_strided_views(table)
    _add_copies(table)
    _add_advanced_indexing(table)
    _add_scatters(table)
    _add_masks_and_bags(table)
