"""Products with quantised weights. ATen has none of these ops, so they are defined here."""

import torch
from torch import Tensor

from opgate_goldens.samples.table import F32, FLOATS, Recipe, Table, between, indices, rand


@torch.library.custom_op("opgate::mul_mat", mutates_args=())
def mul_mat(weight: Tensor, input: Tensor) -> Tensor:
    for dim in range(weight.dim() - 2):
        weight = weight.repeat_interleave(input.shape[dim] // weight.shape[dim], dim)
    return input @ weight.mT


@torch.library.custom_op("opgate::mul_mat_id", mutates_args=())
def mul_mat_id(weight: Tensor, input: Tensor, ids: Tensor) -> Tensor:
    return (weight[ids] @ input.unsqueeze(-1)).squeeze(-1)


def _decoded(
    weight: Tensor, scales: Tensor, zero_points: Tensor | None, group_size: int | None, groups_first: bool
) -> Tensor:
    def for_each_weight(groups: Tensor) -> Tensor:
        by_row = groups.T if groups_first else groups.reshape(len(weight), -1)
        length = weight.shape[1]
        return by_row.repeat_interleave(group_size or length // by_row.shape[1], 1)[:, :length]

    levels = weight.to(scales.dtype)
    if zero_points is not None:
        levels = levels - for_each_weight(zero_points)
    return levels * for_each_weight(scales)


@torch.library.custom_op("opgate::quantized_linear", mutates_args=())
def quantized_linear(
    input: Tensor,
    weight: Tensor,
    scales: Tensor,
    zero_points: Tensor | None = None,
    bias: Tensor | None = None,
    group_size: int | None = None,
    groups_first: bool = False,
) -> Tensor:
    weights = _decoded(weight, scales, zero_points, group_size, groups_first)
    return torch.nn.functional.linear(input, weights, bias)


@torch.library.custom_op("opgate::dynamic_quantized_linear", mutates_args=())
def dynamic_quantized_linear(
    input: Tensor,
    input_scale: Tensor,
    input_zero_point: Tensor,
    weight: Tensor,
    scales: Tensor,
    zero_points: Tensor | None = None,
    bias: Tensor | None = None,
    group_size: int | None = None,
    groups_first: bool = False,
) -> Tensor:
    tokens = input.reshape(-1, input.shape[-1])
    scale, zero = input_scale.reshape(-1, 1), input_zero_point.reshape(-1, 1).to(input_scale.dtype)
    codes = ((tokens / scale).round() + zero).clamp(-128, 127) if input.is_floating_point() else tokens
    values = ((codes - zero) * scale).reshape(input.shape)
    weights = _decoded(weight, scales, zero_points, group_size, groups_first)
    return torch.nn.functional.linear(values, weights, bias)


@torch.library.custom_op("opgate::quantized_embedding", mutates_args=())
def quantized_embedding(
    weight: Tensor,
    scales: Tensor,
    zero_points: Tensor | None,
    indices: Tensor,
    group_size: int | None = None,
    groups_first: bool = False,
) -> Tensor:
    return _decoded(weight, scales, zero_points, group_size, groups_first)[indices].clone()


def _codes(bits: int, *shape: int) -> Recipe:
    return between(-(2 ** (bits - 1)), 2 ** (bits - 1) - 1, *shape).of(torch.int8)


def _exact_in_q4_0(*shape: int) -> Recipe:
    """Each block starts with the code -8, so quantising it finds the same scale again."""

    def scaled(codes: Tensor) -> Tensor:
        codes[..., ::32] = -8
        return codes.float() * 0.375

    return _codes(4, *shape).then(scaled)


def _store_as(table: Table, op: str, position: int, dtype: str) -> None:
    """Gives an input of the op's latest case a format that PyTorch does not have."""
    table.cases[op][-1]["inputs"][position]["dtype"] = dtype


def _add_ggml_products(table: Table) -> None:
    table.add("mul_mat", "plain", FLOATS, rand(4, 3), rand(2, 3))
    table.add("mul_mat", "repeated", F32, rand(2, 2, 2, 3), rand(4, 6, 1, 3))
    table.add("mul_mat", "q4_0", F32, _exact_in_q4_0(2, 2, 32), rand(4, 1, 32))
    _store_as(table, "mul_mat", 0, "q4_0")
    ids = indices([[2, 0], [1, 2]])
    table.add("mul_mat_id", "own_inputs", FLOATS, rand(3, 2, 4), rand(2, 2, 4), ids)
    table.add("mul_mat_id", "shared_input", F32, rand(3, 2, 4), rand(2, 1, 4), ids)
    table.add("mul_mat_id", "q4_0", F32, _exact_in_q4_0(3, 1, 32), rand(2, 1, 32), ids)
    _store_as(table, "mul_mat_id", 0, "q4_0")


def _add_separate_scales(table: Table) -> None:
    def scales(*shape: int) -> Recipe:
        return between(0.01, 0.1, *shape)

    op = "quantized_linear"
    table.add(op, "channels", FLOATS, rand(2, 5), _codes(8, 3, 5), scales(3))
    table.add(op, "zero_points", F32, rand(2, 2, 6), _codes(8, 3, 6), scales(3, 2), _codes(4, 3, 2), rand(3))
    table.add(op, "short_group", F32, rand(7), _codes(8, 2, 7), scales(2, 3), group_size=3)
    table.add(op, "int4", F32, rand(2, 8), _codes(4, 3, 8), scales(2, 3), groups_first=True)
    _store_as(table, op, 1, "i4_plus8")

    op = "dynamic_quantized_linear"
    weights = (_codes(4, 3, 8), scales(3, 2))
    table.add(
        op, "per_token", FLOATS, rand(2, 8), between(0.02, 0.04, 2), _codes(6, 2), *weights, None, rand(3)
    )
    table.add(op, "codes", F32, _codes(8, 2, 8), scales(), _codes(6), *weights, _codes(3, 3, 2))

    op = "quantized_embedding"
    table.add(op, "channels", FLOATS, _codes(8, 4, 3), scales(4), None, indices([[3, 0], [1, 3]]))
    table.add(op, "int4", F32, _codes(4, 4, 8), scales(4, 2), rand(4, 2), indices([2, 1]))
    _store_as(table, op, 0, "i4_plus8_high")


def add_samples(table: Table) -> None:
    _add_ggml_products(table)
    _add_separate_scales(table)
