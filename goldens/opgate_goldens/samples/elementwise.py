"""Unary ops, activations, binary ops and casts."""

import torch

from opgate_goldens.calls import FAMILIES
from opgate_goldens.samples.table import (
    BOOL,
    F32,
    FLOATS,
    I32,
    INF,
    INTEGERS,
    NAN,
    NUMBERS,
    SIGNED,
    Recipe,
    Table,
    between,
    edges,
    rand,
    values,
)
from opgate_goldens.tensors import DTYPE_NAMES, dtype_name

_SIZES = (1e-7, 1e-3, 0.3, 0.5, 0.999, 1.001, 1.5, 2.5, 3, 3.1415927, 6, 11, 20.5, 50, 88, 100, 1000, 60000)
_UNARY_EDGES = edges(*_SIZES, *(-size for size in _SIZES))

#: The dtypes, other than the floats, that an op is checked in.
_UNARY_OTHERS = {
    **dict.fromkeys(["abs", "neg", "floor", "ceil", "round", "trunc", "relu", "relu6"], INTEGERS),
    **dict.fromkeys(["sign", "isnan", "isinf", "logical_not", "bitwise_not"], INTEGERS + BOOL),
}
_DOMAINS = {
    **dict.fromkeys(["sqrt", "rsqrt", "log", "log2", "log10"], (0.01, 10)),
    **dict.fromkeys(["asin", "acos", "atanh", "log1p"], (-1, 1)),
    "acosh": (1, 10),
}


def _column(recipe: Recipe) -> Recipe:
    return recipe.then(lambda tensor: tensor.reshape(-1, 1))


def _add_unary(table: Table) -> None:
    for op in FAMILIES["unary"] + FAMILIES["activations"]:
        if op == "clamp":
            continue
        floats = [] if op == "bitwise_not" else FLOATS
        table.add(op, "random", floats, between(*_DOMAINS.get(op, (-6, 6)), 2, 6))
        table.add(op, "edges", floats + _UNARY_OTHERS.get(op, []), _UNARY_EDGES)
    for op in ("sqrt", "exp", "sin", "sigmoid", "reciprocal"):
        table.add(op, "promoted", I32, between(1, 9, 5))


def _add_activation_attributes(table: Table) -> None:
    table.add("leaky_relu", "slope", FLOATS, _UNARY_EDGES, negative_slope=-2.3)
    table.add("elu", "scales", FLOATS, _UNARY_EDGES, alpha=1.6732632, scale=1.050701, input_scale=0.7)
    table.add("gelu", "tanh", FLOATS, _UNARY_EDGES, approximate="tanh")
    for approximate in ("none", "tanh"):
        table.add("gelu", f"tail_{approximate}", FLOATS, between(-12, -3, 12), approximate=approximate)
    table.add("softplus", "threshold", FLOATS, _UNARY_EDGES, beta=2.5, threshold=4)
    table.add("softplus", "negative_beta", F32, rand(12), beta=-0.5)
    table.add("hardtanh", "limits", FLOATS, _UNARY_EDGES, min_val=-0.3, max_val=6)
    table.add("hardtanh", "limits", SIGNED, _UNARY_EDGES, min_val=-3, max_val=6)
    table.add("hardshrink", "threshold", FLOATS, _UNARY_EDGES, lambd=0.3)
    table.add("clamp", "both", NUMBERS, _UNARY_EDGES, min=1, max=50)
    table.add("clamp", "min", FLOATS, _UNARY_EDGES, min=-0.1)
    table.add("clamp", "max", F32 + I32, _UNARY_EDGES, max=2)
    table.add("clamp", "crossed", F32 + I32, rand(8), min=2, max=-1)
    table.add("clamp", "nan", F32, rand(4), min=NAN, max=1)
    table.add("clamp", "negative_min", [torch.uint8], values([0, 5, 200]), min=-1)
    table.add("clamp", "negative_max", [torch.uint8], values([0, 5, 200]), max=-100)
    table.add("clamp", "large", [torch.int64], values([0, 2**62, 2**62 + 3]), min=2**62 + 1)


def _add_binary(table: Table) -> None:
    pairs = edges(2, -2, 0.5, -3, 7)
    divisors = values([1, 2, 3, 7, 100])
    dividing = ("div", "floor_divide", "remainder", "fmod")
    for op in FAMILIES["binary"]:
        if op in ("where", "masked_fill"):
            continue
        if not op.startswith("bitwise"):
            table.add(
                op, "random", FLOATS, between(0.1, 4, 2, 1, 3) if op == "pow" else rand(2, 1, 3), rand(2, 3)
            )
            table.add(op, "edges", FLOATS, _column(pairs), pairs)
        if op in dividing:
            table.add(op, "positive", INTEGERS, _column(pairs), divisors)
            table.add(op, "negative", SIGNED, _column(pairs), values([-2, -3, -7, -128]))
        elif op.endswith("shift"):
            table.add(op, "counts", INTEGERS, _column(pairs), values([0, 1, 7, 8, 15, 16, 31, 32, 63, 64]))
        elif op == "pow":
            table.add(op, "wrapping", INTEGERS, _column(pairs), values([0, 1, 2, 3, 13, 64]))
            table.add(op, "negative", SIGNED, _column(pairs), values([-1, -2, -3]))
        elif op != "atan2":
            logical = [] if op == "sub" else BOOL
            table.add(op, "edges", INTEGERS + logical, _column(pairs), pairs)
    for op in ("add", "sub"):
        table.add(op, "alpha", FLOATS, rand(6), rand(6), alpha=-0.3)
        table.add(op, "alpha", INTEGERS, pairs, pairs, alpha=3)
    for mode in ("trunc", "floor"):
        table.add("div", mode, FLOATS, _column(pairs), pairs, rounding_mode=mode)
        table.add("div", mode, SIGNED, _column(pairs), values([2, -2, 7, -7]), rounding_mode=mode)
    table.add("mul", "scalar", F32 + I32, rand(5), 3)
    table.add("add", "mixed", [torch.bfloat16, torch.float32], rand(6).of(torch.float16), rand(6))
    table.add("where", "broadcast", NUMBERS + BOOL, rand(2, 1).of(torch.bool), edges(), rand(1))
    mask = rand(2, 1, 4).of(torch.bool)
    table.add("masked_fill", "value", NUMBERS + BOOL, rand(2, 3, 4), mask, 1)
    table.add("masked_fill", "infinite", FLOATS, edges(), values([[True], [False]]).of(torch.bool), -INF)
    table.add("masked_fill", "rounded", FLOATS + I32, rand(2, 3, 4), mask, -2.7)
    table.add("masked_fill", "tensor", F32 + I32, rand(2, 3, 4), mask, rand())
    table.add("where", "random", F32, rand(3, 4).of(torch.bool), rand(4), rand(3, 1))


def _add_promotions(table: Table) -> None:
    """An operand of rank 0 does not widen the others. It is rounded to their dtype."""
    narrow = [torch.float16, torch.bfloat16, torch.float32]
    near_a_tenth = values([0.1, 0.0999, 0.1001, -3, 1000])
    tenth = values(0.1).of(torch.float64)
    for op in ("eq", "lt", "ge", "add", "mul", "div", "pow", "maximum"):
        table.add(op, "rank0", narrow, near_a_tenth, tenth)
    table.add("sub", "rank0", narrow, tenth, near_a_tenth)
    table.add("eq", "rank0_f32", [torch.float16], near_a_tenth, values(0.1).of(torch.float32))
    table.add("eq", "both_rank0", narrow, values(0.1), tenth)
    table.add("logical_and", "rank0", narrow, near_a_tenth, values(1e-60).of(torch.float64))
    table.add("where", "rank0", narrow, rand(5).of(torch.bool), near_a_tenth, tenth)
    table.add("clamp", "rank0", narrow, near_a_tenth, tenth)


def _add_casts(table: Table) -> None:
    ties = (257, 259, 2049, 2051, 65519, 65520, 2**24 + 1, 2**24 + 3, 1 + 2**-8, 1 + 2**-11 + 2**-40, 2**-25)
    limits = (-128.9, -129, 127.9, 128, 255.9, 256, -32769, 32768, 65536, 2**31, -(2**31) - 1, 2**32, 2.0**63)
    for result in DTYPE_NAMES:
        table.add(
            "cast", f"to_{dtype_name(result)}", list(DTYPE_NAMES), edges(-0.9, 2.5, *ties, *limits), result
        )


def add_samples(table: Table) -> None:
    _add_unary(table)
    _add_activation_attributes(table)
    _add_binary(table)
    _add_promotions(table)
    _add_casts(table)
