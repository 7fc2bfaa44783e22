"""ONNX's convolutions and pools."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from opgate_goldens.onnx_cases.node import Node, Rule, last_dim_first, require

aten = torch.ops.aten


class _Window:
    def __init__(self, node: Node, kernel: Sequence[int]) -> None:
        self.dims = len(kernel)
        require(1 <= self.dims <= 3, "a window over more than three dims")
        self.node, self.kernel, self.sizes = node, list(kernel), node[0].shape[2:]
        self.stride = node.attrs.get("strides", [1] * self.dims)
        self.dilation = node.attrs.get("dilations", [1] * self.dims)
        self.reach = [(taps - 1) * gap + 1 for taps, gap in zip(kernel, self.dilation, strict=True)]
        pads = node.attrs.get("pads", [0] * 2 * self.dims)
        #: Before and after each dim.
        self.pads = list(zip(pads[: self.dims], pads[self.dims :], strict=True))
        self.same = node.attrs.get("auto_pad", "").startswith("SAME")
        if self.same:
            self.share(
                [max(0, (-(-size // step) - 1) * step + reach - size) for size, step, reach in self.axes()]
            )

    def axes(self) -> list[tuple[int, int, int]]:
        return list(zip(self.sizes, self.stride, self.reach, strict=True))

    def share(self, totals: list[int]) -> None:
        """Divides each dim's padding between its ends."""
        halves = [(total // 2, total - total // 2) for total in totals]
        self.pads = halves if self.node.attrs.get("auto_pad") == "SAME_UPPER" else [(b, a) for a, b in halves]

    def symmetric(self) -> list[int] | None:
        """The padding, if PyTorch's ops can take it."""
        return [before for before, _ in self.pads] if all(0 <= a == b for a, b in self.pads) else None

    def pool_padding(self) -> list[int] | None:
        padding = self.symmetric()
        return (
            padding
            if padding and all(2 * pad <= taps for pad, taps in zip(padding, self.kernel, strict=True))
            else None
        )

    def overhang(self) -> list[tuple[int, int]]:
        """With ceil_mode, the last window may reach past the padding, if it starts before the padding."""
        extra = []
        for (size, step, reach), (before, after) in zip(self.axes(), self.pads, strict=True):
            start = -(-(size + before + after - reach) // step) * step
            counts = self.node.attrs.get("ceil_mode") and start < size + before
            extra.append((0, start + reach - size - before - after if counts else 0))
        return extra


def _convolved(node: Node, x: Tensor, weight: Tensor, bias: Tensor | None) -> Any:
    window = _Window(node, weight.shape[2:])
    padding = window.symmetric()
    if padding is None:
        x = functional.pad(x, last_dim_first(window.pads))
    return getattr(aten, f"conv{window.dims}d")(
        x, weight, bias, window.stride, padding or [0], window.dilation, node.attrs.get("group", 1)
    )


def _integer_conv(node: Node) -> Any:
    x, weight = node[0].int(), node[1].int()
    if node.optional(2) is not None:
        x = x - node[2].int()
    if node.optional(3) is not None:
        weight = weight - node[3].int().reshape(-1, *[1] * (weight.dim() - 1))
    return _convolved(node, x, weight, None)


def _conv_transpose(node: Node) -> Any:
    window = _Window(node, node[1].shape[2:])
    extra = node.attrs.get("output_padding", [0] * window.dims)
    wanted = node.attrs.get(
        "output_shape", [size * step for size, step, _ in window.axes()] if window.same else None
    )
    if wanted is not None:
        axes = zip(window.axes(), extra, wanted[-window.dims :], strict=True)
        totals = [(size - 1) * step + reach + more - length for (size, step, reach), more, length in axes]
        window.share([max(total, 0) for total in totals])
        extra = [more - min(total, 0) for more, total in zip(extra, totals, strict=True)]
    padding = window.symmetric()
    settings = window.stride, padding or [0], extra, node.attrs.get("group", 1), window.dilation
    y = getattr(aten, f"conv_transpose{window.dims}d")(node[0], node[1], node.optional(2), *settings)
    return y if padding else functional.pad(y, [-size for size in last_dim_first(window.pads)])


def _max_pool(node: Node) -> Any:
    x, window = node[0], _Window(node, node.attrs["kernel_shape"])
    padding, ceil_mode = window.pool_padding(), bool(node.attrs.get("ceil_mode"))
    name = f"max_pool{window.dims}d"
    if node.outputs > 1:
        require(
            padding and not node.attrs.get("storage_order"),
            "indices with uneven padding, or in column-major order",
        )
        y, indices = getattr(aten, f"{name}_with_indices")(
            x, window.kernel, window.stride, padding, window.dilation, ceil_mode
        )
        # ONNX counts through the whole tensor, and PyTorch through one plane.
        planes = torch.arange(0, x.numel(), math.prod(window.sizes)).reshape(*x.shape[:2], *[1] * window.dims)
        return y, indices if planes.numel() == 1 else indices + planes
    if padding is None:
        pads = [
            (before, after + more)
            for (before, after), (_, more) in zip(window.pads, window.overhang(), strict=True)
        ]
        x = torch.constant_pad_nd(
            x, last_dim_first(pads), -math.inf if x.is_floating_point() else torch.iinfo(x.dtype).min
        )
    return getattr(aten, name)(
        x, window.kernel, window.stride, padding or [0], window.dilation, ceil_mode and bool(padding)
    )


def _window_sums(window: _Window, x: Tensor, counts_padding: bool = False) -> Any:
    """Sums any window by a convolution with ones."""
    x = functional.pad(
        functional.pad(x, last_dim_first(window.pads), value=float(counts_padding)),
        last_dim_first(window.overhang()),
    )
    ones = x.new_ones(x.shape[1], 1, *window.kernel)
    return getattr(aten, f"conv{window.dims}d")(
        x, ones, None, window.stride, [0], window.dilation, x.shape[1]
    )


def _average_pool(node: Node) -> Any:
    x, window = node[0], _Window(node, node.attrs["kernel_shape"])
    padding, counts_padding = window.pool_padding(), bool(node.attrs.get("count_include_pad"))
    if padding is None or max(window.dilation) > 1:
        return _window_sums(window, x) / _window_sums(window, x.new_ones(1, 1, *window.sizes), counts_padding)
    pool = getattr(aten, f"avg_pool{window.dims}d")
    return pool(x, window.kernel, window.stride, padding, bool(node.attrs.get("ceil_mode")), counts_padding)


def _lp_pool(node: Node) -> Any:
    p = node.attrs.get("p", 2)
    return _window_sums(_Window(node, node.attrs["kernel_shape"]), node[0].abs().pow(p)).pow(1 / p)


def _global_average(node: Node) -> Tensor:
    x = node[0]
    return (
        functional.adaptive_avg_pool2d(x, 1)
        if x.dim() == 4
        else x.mean(list(range(2, x.dim())), keepdim=True)
    )


def _col2im(node: Node) -> Any:
    require(node[1].numel() == 2, "col2im is for two dims")
    pads = node.attrs.get("pads", [0] * 4)
    require(pads[:2] == pads[2:], "PyTorch pads both ends equally")
    return aten.col2im(
        node[0],
        node[1].tolist(),
        node[2].tolist(),
        node.attrs.get("dilations", [1, 1]),
        pads[:2],
        node.attrs.get("strides", [1, 1]),
    )


RULES: dict[str, Rule] = {
    "AveragePool": _average_pool,
    "Col2Im": _col2im,
    "Conv": lambda node: _convolved(node, node[0], node[1], node.optional(2)),
    "ConvInteger": _integer_conv,
    "ConvTranspose": _conv_transpose,
    "GlobalAveragePool": _global_average,
    "GlobalMaxPool": lambda node: node[0].amax(list(range(2, node[0].dim())), keepdim=True),
    "LpPool": _lp_pool,
    "MaxPool": _max_pool,
}
