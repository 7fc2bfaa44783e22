"""ONNX's operators that make tensors, or only move elements."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from opgate_goldens.onnx_cases.node import Node, Rule, along, dtype_of, last_dim_first, require

_REDUCTIONS = {"add": "sum", "mul": "prod", "max": "amax", "min": "amin"}


def _constant(node: Node) -> Tensor:
    ((kind, value),) = node.attrs.items()
    require(
        kind in ("value", "value_float", "value_floats", "value_int", "value_ints"),
        f"a constant of the kind {kind}",
    )
    return (
        value
        if isinstance(value, Tensor)
        else torch.tensor(value, dtype=torch.float32 if "float" in kind else torch.int64)
    )


def _constant_of_shape(node: Node) -> Tensor:
    value = node.attrs.get("value", torch.tensor(0.0))
    return torch.full(node[0].tolist(), value.item(), dtype=value.dtype)


def _eye_like(node: Node) -> Tensor:
    dtype = dtype_of(node.attrs["dtype"]) if "dtype" in node.attrs else node[0].dtype
    offset = node.attrs.get("k", 0)
    return torch.ones(node[0].shape, dtype=dtype).tril(offset).triu(offset)


def _one_hot(node: Node) -> Tensor:
    depth, rank = int(node.number(1, "depth")), node[0].dim() + 1
    axis, index = node.attrs.get("axis", -1) % rank, node[0].long()
    hits = torch.where(index < 0, index + depth, index).unsqueeze(axis) == along(
        torch.arange(depth), axis, rank
    )
    return torch.where(hits, node[2][1], node[2][0])


def _reshape(node: Node) -> Tensor:
    keeps = not node.attrs.get("allowzero")
    sizes = enumerate(node.parameter(1, "shape"))
    return node[0].reshape([node[0].shape[dim] if size == 0 and keeps else size for dim, size in sizes])


def _flatten(node: Node) -> Tensor:
    shape, axis = node[0].shape, node.attrs.get("axis", 1)
    return node[0].reshape(math.prod(shape[:axis]), math.prod(shape[axis:]))


def _squeeze(node: Node) -> Tensor:
    axes = node.parameter(1, "axes")
    return node[0].squeeze() if axes is None else node[0].squeeze(axes)


def _unsqueeze(node: Node) -> Tensor:
    x, axes = node[0], np.ravel(node.parameter(1, "axes")).tolist()
    for axis in sorted(axis % (x.dim() + len(axes)) for axis in axes):
        x = x.unsqueeze(axis)
    return x


def _slice(node: Node) -> Tensor:
    x, starts, ends = node[0], node.parameter(1, "starts"), node.parameter(2, "ends")
    axes, steps = node.parameter(3, "axes", range(len(starts))), node.parameter(4, "steps", [1] * len(starts))
    for dim, start, end, step in zip(axes, starts, ends, steps, strict=True):
        if step < 0:
            size = x.shape[dim]
            first, stop, _ = slice(max(start, -size), end, step).indices(size)
            x, start, end = x.flip(dim), size - 1 - first, size - 1 - stop
        x = torch.ops.aten.slice(x, dim, start, end, abs(step))
    return x


def _split(node: Node) -> tuple[Tensor, ...]:
    dim = node.attrs.get("axis", 0)
    length = node[0].shape[dim]
    each = -(-length // node.outputs)
    even = [min(each, max(length - part * each, 0)) for part in range(node.outputs)]
    return tuple(node[0].split_with_sizes(node.parameter(1, "split", even), dim))


def _split_to_sequence(node: Node) -> list[Tensor]:
    dim, sizes = node.attrs.get("axis", 0), node.parameter(1, "split")
    if sizes is None and not node.attrs.get("keepdims", 1):
        return list(node[0].unbind(dim))
    return list(torch.split(node[0], sizes or 1, dim))


def _sequence_insert(node: Node) -> list[Tensor]:
    sequence = list(node.inputs[0])
    sequence.insert(node.number(2, "position", len(sequence)), node[1])
    return sequence


def _concat_sequence(node: Node) -> Tensor:
    return (torch.stack if node.attrs.get("new_axis") else torch.cat)(node.inputs[0], node.attrs["axis"])


def _pad(node: Node) -> Tensor:
    x, mode, pads = node[0], node.attrs.get("mode", "constant"), node.parameter(1, "pads")
    axes = [axis % x.dim() for axis in node.parameter(3, "axes", range(x.dim()))]
    given = {axis: (pads[index], pads[index + len(axes)]) for index, axis in enumerate(axes)}
    pairs = [given.get(dim, (0, 0)) for dim in range(x.dim())]
    if mode == "constant":
        return torch.constant_pad_nd(x, last_dim_first(pairs), node.number(2, "value", 0))
    fits = mode == "edge" or (
        mode == "reflect" and all(max(pair) < size for pair, size in zip(pairs, x.shape, strict=True))
    )
    if fits and 3 <= x.dim() <= 5 and pairs[:2] == [(0, 0)] * 2:
        return functional.pad(x, last_dim_first(pairs[2:]), "replicate" if mode == "edge" else mode)
    require(min(pads) >= 0, f"negative padding in the mode {mode}")
    for dim, pair in given.items():
        if any(pair):
            x = x.index_select(dim, torch.tensor(np.pad(np.arange(x.shape[dim]), pair, mode).tolist()))
    return x


def _from_start(index: Tensor, size: int) -> Tensor:
    """ONNX counts a negative index from the end. Most of PyTorch's ops refuse one."""
    return index.remainder(size) if min(np.ravel(index.tolist()), default=0) < 0 else index


def _gather(node: Node) -> Any:
    x, dim = node[0], node.attrs.get("axis", 0) % node[0].dim()
    if node[1].dim() == 1:
        return x.index_select(dim, _from_start(node[1], x.shape[dim]))
    if dim == 0 and x.dim() == 2 and node[1].dim() > 0:
        return functional.embedding(_from_start(node[1], len(x)), x)
    return torch.ops.aten.index(x, [None] * dim + [node[1]])


def _gather_elements(node: Node) -> Tensor:
    dim = node.attrs.get("axis", 0)
    return node[0].gather(dim, _from_start(node[1], node[0].shape[dim]))


def _gather_nd(node: Node) -> Any:
    x, indices = node[0], node[1]
    batches = [
        along(torch.arange(x.shape[dim]), dim, indices.dim() - 1)
        for dim in range(node.attrs.get("batch_dims", 0))
    ]
    return torch.ops.aten.index(x, [*batches, *indices.unbind(-1)])


def _scattered(node: Node, x: Tensor, dim: int, index: Tensor, updates: Tensor) -> Tensor:
    reduction = _REDUCTIONS.get(node.attrs.get("reduction", "none"))
    return (
        x.scatter(dim, index, updates)
        if reduction is None
        else x.scatter_reduce(dim, index, updates, reduction)
    )


def _scatter_elements(node: Node) -> Tensor:
    dim = node.attrs.get("axis", 0)
    return _scattered(node, node[0], dim, _from_start(node[1], node[0].shape[dim]), node[2])


def _scatter_nd(node: Node) -> Tensor:
    x, indices, reduction = node[0], node[1].unbind(-1), node.attrs.get("reduction", "none")
    if reduction in ("none", "add"):
        return x.index_put(indices, node[2], reduction == "add")
    positions = torch.ops.aten.index(torch.arange(x.numel()).reshape(x.shape), indices)
    return _scattered(node, x.flatten(), 0, positions.flatten(), node[2].flatten()).reshape(x.shape)


def _compress(node: Node) -> Tensor:
    x = node[0] if "axis" in node.attrs else node[0].flatten()
    return x.index_select(node.attrs.get("axis", 0), node[1].nonzero().flatten())


def _depth_to_space(node: Node) -> Tensor:
    x, block = node[0], node.attrs["blocksize"]
    if node.attrs.get("mode", "DCR") == "DCR":
        x = x.unflatten(1, (block * block, -1)).transpose(1, 2).flatten(1, 2)
    return functional.pixel_shuffle(x, block)


def _space_to_depth(node: Node) -> Any:
    planes = functional.pixel_unshuffle(node[0], node.attrs["blocksize"])
    return planes.unflatten(1, (node[0].shape[1], -1)).transpose(1, 2).flatten(1, 2)


RULES: dict[str, Rule] = {
    "Compress": _compress,
    "Concat": lambda node: torch.cat(node.inputs, node.attrs["axis"]),
    "ConcatFromSequence": _concat_sequence,
    "Constant": _constant,
    "ConstantOfShape": _constant_of_shape,
    "DepthToSpace": _depth_to_space,
    "Expand": lambda node: node[0].expand(np.broadcast_shapes(node[0].shape, node[1].tolist())),
    "EyeLike": _eye_like,
    "Flatten": _flatten,
    "Gather": _gather,
    "GatherElements": _gather_elements,
    "GatherND": _gather_nd,
    "NonZero": lambda node: node[0].nonzero().t(),
    "OneHot": _one_hot,
    "Pad": _pad,
    "Range": lambda node: torch.arange(*(node[index].item() for index in range(3)), dtype=node[0].dtype),
    "Reshape": _reshape,
    "Scatter": _scatter_elements,
    "ScatterElements": _scatter_elements,
    "ScatterND": _scatter_nd,
    "SequenceAt": lambda node: node.inputs[0][node.number(1, "position")],
    "SequenceConstruct": lambda node: list(node.inputs),
    "SequenceEmpty": lambda _: [],
    "SequenceInsert": _sequence_insert,
    "SequenceLength": lambda node: torch.tensor(len(node.inputs[0])),
    "Shape": lambda node: torch.tensor(
        node[0].shape[node.attrs.get("start", 0) : node.attrs.get("end")], dtype=torch.int64
    ),
    "Size": lambda node: torch.tensor(node[0].numel()),
    "Slice": _slice,
    "SpaceToDepth": _space_to_depth,
    "Split": _split,
    "SplitToSequence": _split_to_sequence,
    "Squeeze": _squeeze,
    "Tile": lambda node: node[0].repeat(node[1].tolist()),
    "Transpose": lambda node: node[0].permute(node.attrs.get("perm", list(reversed(range(node[0].dim()))))),
    "Trilu": lambda node: (torch.triu if node.attrs.get("upper", 1) else torch.tril)(
        node[0], node.number(1, "k", 0)
    ),
    "Unsqueeze": _unsqueeze,
}

#: These read only the shape of their input, so their results are known before the model runs.
SHAPE_READERS = {"Shape", "Size", "SequenceLength"}
