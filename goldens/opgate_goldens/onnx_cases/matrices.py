"""ONNX's matrix products, attention and recurrent layers."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from opgate_goldens.onnx_cases.node import Node, Rule, require

_ACTIVATIONS = {"Sigmoid": torch.sigmoid, "Tanh": torch.tanh, "Relu": torch.relu}


def _gemm(node: Node) -> Any:
    scales = node.attrs.get("alpha", 1.0), node.attrs.get("beta", 1.0)
    transposes = bool(node.attrs.get("transA")), bool(node.attrs.get("transB"))
    return torch.ops.opgate.gemm(node[0], node[1], node.optional(2), *scales, *transposes)


def _integer_product(node: Node) -> Any:
    a, b, a_zero, b_zero = (None if each is None else each.int() for each in map(node.optional, range(4)))
    assert a is not None
    assert b is not None
    if a_zero is not None:
        a = a - (a_zero.unsqueeze(-1) if a_zero.dim() == 1 else a_zero)
    return a @ (b if b_zero is None else b - b_zero)


def _heads_first(x: Tensor, heads: int | None) -> Tensor:
    return x if x.dim() == 4 else x.unflatten(2, (heads, -1)).transpose(1, 2)


def _attention(node: Node) -> tuple[Tensor, ...]:
    require(
        node.optional(6) is None and node.outputs <= 3, "attention takes no key lengths and gives no scores"
    )
    require(not node.attrs.get("softcap"), "attention has no soft cap")
    query = _heads_first(node[0], node.attrs.get("q_num_heads"))
    key, value = (_heads_first(node[index], node.attrs.get("kv_num_heads")) for index in (1, 2))
    past = 0 if node.optional(4) is None else node[4].shape[2]
    if node.optional(4) is not None:
        key, value = torch.cat([node[4], key], 2), torch.cat([node[5], value], 2)
    mask, causal = node.optional(3), bool(node.attrs.get("is_causal"))
    if mask is not None and mask.shape[-1] < key.shape[2]:
        mask = functional.pad(
            mask, (0, key.shape[2] - mask.shape[-1]), value=0 if mask.dtype == torch.bool else -math.inf
        )
    if causal and (mask is not None or past):
        seen = torch.ones(query.shape[2], key.shape[2], dtype=torch.bool).tril(past)
        causal = False
        mask = (
            seen
            if mask is None
            else mask & seen
            if mask.dtype == torch.bool
            else torch.where(seen, mask, -math.inf)
        )
    result = functional.scaled_dot_product_attention(
        query, key, value, mask, is_causal=causal, scale=node.attrs.get("scale"), enable_gqa=True
    )
    return result if node[0].dim() == 4 else result.transpose(1, 2).flatten(2), key, value


def _rotary_embedding(node: Node) -> Tensor:
    x = node[0].transpose(1, 2) if node[0].dim() == 4 else node[0].unflatten(2, (node.attrs["num_heads"], -1))
    width = node.attrs.get("rotary_embedding_dim") or x.shape[-1]
    tables = [
        each if node.optional(3) is None else functional.embedding(node[3], each)
        for each in (node[1], node[2])
    ]
    cos, sin = (table[..., : width // 2].unsqueeze(2) for table in tables)
    adjacent = node.attrs.get("interleaved")
    a, b = (
        (x[..., 0:width:2], x[..., 1:width:2])
        if adjacent
        else (x[..., : width // 2], x[..., width // 2 : width])
    )
    pairs = [cos * a - sin * b, sin * a + cos * b]
    y = torch.cat([*([torch.stack(pairs, -1).flatten(-2)] if adjacent else pairs), x[..., width:]], -1)
    return y.transpose(1, 2) if node[0].dim() == 4 else y.flatten(2)


class _Cell:
    """One direction of a recurrent layer. A step takes the input's share of the gates, and the state."""

    def __init__(self, node: Node, direction: int, default_activations: list[str]) -> None:
        count = len(default_activations)
        names = node.attrs.get("activations", default_activations * 2)[direction * count :][:count]
        require(
            set(names) <= set(_ACTIVATIONS) and "clip" not in node.attrs,
            "an activation other than sigmoid, tanh and relu",
        )
        self.node, self.direction = node, direction
        self.activations = [_ACTIVATIONS[name] for name in names]
        self.recurrence = node[2][direction]
        biases: Any = (None, None) if node.optional(3) is None else node[3][direction].chunk(2)
        self.input_bias, self.bias = biases

    def plain(self, gates: Tensor, state: list[Tensor]) -> list[Tensor]:
        return [self.activations[0](gates + functional.linear(state[0], self.recurrence, self.bias))]

    def gru(self, gates: Tensor, state: list[Tensor]) -> list[Tensor]:
        (gate, squash), (hidden,) = self.activations, state
        given, recurrent = (
            gates.chunk(3, -1),
            functional.linear(hidden, self.recurrence, self.bias).chunk(3, -1),
        )
        update, reset = gate(given[0] + recurrent[0]), gate(given[1] + recurrent[1])
        if self.node.attrs.get("linear_before_reset"):
            kept = reset * recurrent[2]
        else:
            kept = functional.linear(
                reset * hidden,
                self.recurrence.chunk(3)[2],
                None if self.bias is None else self.bias.chunk(3)[2],
            )
        return [(1 - update) * squash(given[2] + kept) + update * hidden]

    def lstm(self, gates: Tensor, state: list[Tensor]) -> list[Tensor]:
        require(not self.node.attrs.get("input_forget"), "coupled input and forget gates")
        (gate, squash, squash_output), (hidden, cell) = self.activations, state
        enter, leave, forget, fresh = (gates + functional.linear(hidden, self.recurrence, self.bias)).chunk(
            4, -1
        )
        peepholes = None if self.node.optional(7) is None else self.node[7][self.direction].chunk(3)
        if peepholes is not None:
            enter, forget = enter + peepholes[0] * cell, forget + peepholes[2] * cell
        cell = gate(forget) * cell + gate(enter) * squash(fresh)
        return [gate(leave if peepholes is None else leave + peepholes[1] * cell) * squash_output(cell), cell]


def _recurrent(
    step: Callable[[_Cell, Tensor, list[Tensor]], list[Tensor]], activations: list[str], states: int = 1
) -> Rule:
    def rule(node: Node) -> tuple[Tensor, ...]:
        def swapped(tensor: Tensor) -> Tensor:
            return tensor.transpose(0, 1) if node.attrs.get("layout") else tensor

        x = swapped(node[0])
        require(set(node.parameter(4, "sequence_lens", [])) <= {len(x)}, "sequences of different lengths")
        histories, last_states = [], []
        for direction in range(len(node[1])):
            cell = _Cell(node, direction, activations)
            gates = functional.linear(x, node[1][direction], cell.input_bias)
            state = [
                x.new_zeros(x.shape[1], node[2].shape[2]) if first is None else swapped(first)[direction]
                for first in map(node.optional, range(5, 5 + states))
            ]
            history = {}
            for time in sorted(
                range(len(x)), reverse=direction == 1 or node.attrs.get("direction") == "reverse"
            ):
                state = step(cell, gates[time], state)
                history[time] = state[0]
            histories.append(torch.stack([history[time] for time in sorted(history)]))
            last_states.append(state)
        y = torch.stack(histories, 1)
        return y.permute(2, 0, 1, 3) if node.attrs.get("layout") else y, *(
            swapped(torch.stack(each)) for each in zip(*last_states, strict=True)
        )

    return rule


RULES: dict[str, Rule] = {
    "Attention": _attention,
    "Einsum": lambda node: torch.einsum(node.attrs["equation"], *node.inputs),
    "GRU": _recurrent(_Cell.gru, ["Sigmoid", "Tanh"]),
    "Gemm": _gemm,
    "LSTM": _recurrent(_Cell.lstm, ["Sigmoid", "Tanh", "Tanh"], states=2),
    "MatMul": lambda node: node[0] @ node[1],
    "MatMulInteger": _integer_product,
    "RNN": _recurrent(_Cell.plain, ["Tanh"]),
    "RotaryEmbedding": _rotary_embedding,
}
