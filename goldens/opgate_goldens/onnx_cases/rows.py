"""ONNX's reductions and norms."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from opgate_goldens.onnx_cases.node import Node, Rule, require

aten = torch.ops.aten


def _reduce(node: Node, op: str, x: Tensor) -> Tensor:
    axes = node.parameter(1, "axes")
    if not axes and node.attrs.get("noop_with_empty_axes"):
        return x
    dims = sorted(axis % x.dim() for axis in axes) if axes else list(range(x.dim()))
    keepdim = bool(node.attrs.get("keepdims", 1))
    if op in ("amax", "amin"):
        require(all(x.shape[dim] > 0 for dim in dims), f"PyTorch's {op} refuses an empty dim")
    dtype = x.dtype
    if op == "prod":
        for dim in reversed(dims):
            x = x.prod(dim, keepdim)
    else:
        x = getattr(aten, op)(x if x.is_floating_point() or op != "mean" else x.double(), dims, keepdim)
    return x.to(dtype)


def _reduction(
    op: str, before: Callable[[Tensor], Tensor] | None = None, after: Callable[[Tensor], Tensor] | None = None
) -> Rule:
    def rule(node: Node) -> Tensor:
        result = _reduce(node, op, before(node[0]) if before else node[0])
        return after(result).to(result.dtype) if after else result

    return rule


def _square(x: Tensor) -> Tensor:
    return x * x


def _arg(op: Callable[[Tensor, int, bool], Tensor]) -> Rule:
    def rule(node: Node) -> Any:
        x, dim, keepdim = node[0], node.attrs.get("axis", 0), bool(node.attrs.get("keepdims", 1))
        if node.attrs.get("select_last_index"):
            return x.shape[dim] - 1 - op(x.flip(dim), dim, keepdim)
        return op(x, dim, keepdim)

    return rule


def _cumsum(node: Node) -> Tensor:
    dim, reverse = node.number(1, "axis") % node[0].dim(), node.attrs.get("reverse")
    x = node[0].flip(dim) if reverse else node[0]
    if node.attrs.get("exclusive"):
        x = torch.constant_pad_nd(x, [0, 0] * (x.dim() - 1 - dim) + [1, -1])
    sums = x.cumsum(dim, dtype=x.dtype)
    return sums.flip(dim) if reverse else sums


def _topk(node: Node) -> tuple[Tensor, ...]:
    """ONNX puts the first of equal elements first, which only a stable sort promises."""
    k, dim, largest = node.number(1, "k"), node.attrs.get("axis", -1), bool(node.attrs.get("largest", 1))
    if node[0].is_floating_point():
        return tuple(node[0].topk(k, dim, largest))
    return tuple(part.narrow(dim, 0, k) for part in node[0].sort(stable=True, dim=dim, descending=largest))


def _along_axis(op: Callable[[Tensor, int], Tensor]) -> Rule:
    def rule(node: Node) -> Tensor:
        x, axis = node[0], node.attrs.get("axis", -1 if node.opset >= 13 else 1)
        # Older operator sets take all the dims from the axis on.
        if node.opset >= 13 or axis % x.dim() == x.dim() - 1:
            return op(x, axis)
        return op(x.flatten(axis), -1).reshape(x.shape)

    return rule


def _hardmax(x: Tensor, dim: int) -> Tensor:
    return torch.zeros_like(x).scatter(dim, x.argmax(dim, keepdim=True), 1)


def _epsilon(node: Node) -> float:
    return float(node.attrs.get("epsilon", 1e-5))


def _trailing(node: Node, parameters: int) -> tuple[Any, ...]:
    """The arguments of a norm over the last dims. ONNX's parameters may broadcast."""
    shape = node[0].shape[node.attrs.get("axis", -1) :]
    given = [node.optional(1 + index) for index in range(parameters)]
    fitted = [
        None
        if each is None
        else each
        if each.shape == shape
        else each.reshape(each.shape[-len(shape) :]).expand(shape)
        for each in given
    ]
    return node[0], shape, *fitted, _epsilon(node)


def _layer_norm(node: Node) -> Any:
    return (aten.layer_norm if node.outputs == 1 else aten.native_layer_norm)(*_trailing(node, 2))


def _batch_norm(node: Node) -> Any:
    require(not node.attrs.get("training_mode") and node.outputs == 1, "batch_norm is for inference")
    return aten.batch_norm(*node.inputs, False, 0.1, _epsilon(node), False)


def _group_norm(node: Node) -> Tensor:
    channels = node[0].shape[1]
    # In older operator sets, there is a parameter for each group.
    weight, bias = (
        each if len(each) == channels else each.repeat_interleave(channels // len(each))
        for each in (node[1], node[2])
    )
    return torch.group_norm(node[0], node.attrs.get("num_groups", channels), weight, bias, _epsilon(node))


def _lp_norm(node: Node) -> Tensor:
    x, dim = node[0], node.attrs.get("axis", -1)
    size = (
        x.abs().sum(dim, keepdim=True)
        if node.attrs.get("p", 2) == 1
        else _square(x).sum(dim, keepdim=True).sqrt()
    )
    return torch.where(size == 0, 0, x / size)


def _local_response_norm(node: Node) -> Any:
    x, size = node[0], node.attrs["size"]
    squares = functional.pad(_square(x).flatten(2), (0, 0, (size - 1) // 2, size // 2))
    means = functional.avg_pool2d(squares, (size, 1), 1).reshape(x.shape)
    return x / (means * node.attrs.get("alpha", 1e-4) + node.attrs.get("bias", 1.0)).pow(
        node.attrs.get("beta", 0.75)
    )


def _mean_variance_norm(node: Node) -> Any:
    x, dims = node[0], node.attrs.get("axes", [0, 2, 3])
    return (x - x.mean(dims, keepdim=True)) / (x.var(dims, correction=0, keepdim=True).sqrt() + 1e-9)


RULES: dict[str, Rule] = {
    "ArgMax": _arg(torch.argmax),
    "ArgMin": _arg(torch.argmin),
    "BatchNormalization": _batch_norm,
    "CumSum": _cumsum,
    "GroupNormalization": _group_norm,
    "Hardmax": _along_axis(_hardmax),
    "InstanceNormalization": _group_norm,
    "LRN": _local_response_norm,
    "LayerNormalization": _layer_norm,
    "LogSoftmax": _along_axis(torch.log_softmax),
    "LpNormalization": _lp_norm,
    "MeanVarianceNormalization": _mean_variance_norm,
    "RMSNormalization": lambda node: aten.rms_norm(*_trailing(node, 1)),
    "ReduceL1": _reduction("sum", before=torch.abs),
    "ReduceL2": _reduction("sum", before=_square, after=torch.sqrt),
    "ReduceLogSum": _reduction("sum", after=torch.log),
    "ReduceLogSumExp": _reduction("logsumexp"),
    "ReduceMax": _reduction("amax"),
    "ReduceMean": _reduction("mean"),
    "ReduceMin": _reduction("amin"),
    "ReduceProd": _reduction("prod"),
    "ReduceSum": _reduction("sum"),
    "ReduceSumSquare": _reduction("sum", before=_square),
    "Softmax": _along_axis(torch.softmax),
    "TopK": _topk,
}
