"""ONNX's operators that only move elements."""

import math

import numpy as np

from opgate_goldens.onnx_cases.node import Node, Operand, Rule, require


def _reshape(node: Node) -> str:
    keeps = not node.attrs.get("allowzero")
    shape = [node[0].shape[dim] if size == 0 and keeps else size for dim, size in enumerate(node[1].tolist())]
    return node.call("reshape", node[0], shape=shape)


def _flatten(node: Node) -> str:
    return node.call("reshape", node[0], shape=[math.prod(node[0].shape[: node.attrs.get("axis", 1)]), -1])


def _unsqueeze(node: Node) -> str:
    axes = node.parameter(1, "axes")
    first, *rest = sorted(axis % (node[0].dim() + len(axes)) for axis in axes)
    result = node.call("unsqueeze", node[0], dim=first)
    for axis in rest:
        result = node.call("unsqueeze", result, dim=axis)
    return result


def _slice(node: Node) -> str:
    starts, ends = node[1].tolist(), node[2].tolist()
    axes, steps = node.parameter(3, "axes", range(len(starts))), node.parameter(4, "steps", [1] * len(starts))
    require(min(steps) > 0, "slice has no negative step")
    result: Operand = node[0]
    for dim, start, end, step in zip(axes, starts, ends, steps, strict=True):
        result = node.call("slice", result, dim=dim, start=start, end=end, step=step)
    return str(result)


def _split(node: Node) -> list[str]:
    dim, start, parts = node.attrs.get("axis", 0), 0, []
    for output in node.outputs:
        parts.append(node.call("slice", node[0], dim=dim, start=start, end=start + output.shape[dim]))
        start += output.shape[dim]
    return parts


def _pad(node: Node) -> str:
    require(node.attrs.get("mode", "constant") == "constant", "only padding with a constant is supported")
    rank, pads = node[0].dim(), node[1].tolist()
    axes = [axis % rank for axis in node.parameter(3, "axes", range(rank))]
    ends = {axis: pads[index :: len(axes)] for index, axis in enumerate(axes)}
    pad = [size for dim in reversed(range(rank)) for size in ends.get(dim, [0, 0])]
    return node.call("constant_pad_nd", node[0], pad=pad, value=node.parameter(2, "value"))


def _lookup_dim(node: Node) -> int:
    require(node[1].min() >= 0, "PyTorch has no negative index here")
    return int(node.attrs.get("axis", 0))


def _gather(node: Node) -> str:
    selected = node.call("index_select", node[0], node[1].flatten(), dim=_lookup_dim(node))
    return selected if node[1].dim() == 1 else node.call("reshape", selected, shape=node.outputs[0].shape)


def _transpose(node: Node) -> str:
    return node.call("permute", node[0], dims=node.attrs.get("perm", list(reversed(range(node[0].dim())))))


def _trilu(node: Node) -> str:
    return node.call(
        "triu" if node.attrs.get("upper", 1) else "tril", node[0], diagonal=node.parameter(1, "k")
    )


def _expand(node: Node) -> str:
    return node.call("expand", node[0], size=np.broadcast_shapes(node[0].shape, node[1].tolist()))


RULES: dict[str, Rule] = {
    "Concat": lambda node: node.call("cat", *node.inputs, dim=node.attrs["axis"]),
    "Expand": _expand,
    "Flatten": _flatten,
    "Gather": _gather,
    "GatherElements": lambda node: node.call("gather", *node.inputs, dim=_lookup_dim(node)),
    "Pad": _pad,
    "Reshape": _reshape,
    "Slice": _slice,
    "Split": _split,
    "Squeeze": lambda node: node.call("squeeze", node[0], dim=node.parameter(1, "axes")),
    "Tile": lambda node: node.call("repeat", node[0], repeats=node[1].tolist()),
    "Transpose": _transpose,
    "Trilu": _trilu,
    "Unsqueeze": _unsqueeze,
}
