"""ONNX's Resize and GridSample."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from opgate_goldens.onnx_cases.node import Node, Rule, require

aten = torch.ops.aten

_ROUNDINGS: dict[str, Callable[[float], int]] = {
    "floor": math.floor,
    "ceil": math.ceil,
    "round_prefer_floor": lambda at: math.ceil(at - 0.5),
    "round_prefer_ceil": lambda at: math.floor(at + 0.5),
}


@dataclass
class _Axis:
    size: int
    resized: int
    scale: float

    def sources(self, grid: str) -> list[float]:
        """The input coordinate of each output element."""
        at = np.arange(self.resized, dtype=np.float64)
        length = self.size * self.scale
        centres = (at + 0.5) / self.scale - 0.5
        sources = {
            "half_pixel": centres,
            "half_pixel_symmetric": centres + self.size / 2 * (1 - self.resized / length),
            "pytorch_half_pixel": centres if self.resized > 1 else at - 0.5,
            "align_corners": at * (self.size - 1) / (length - 1) if self.resized > 1 else at,
            "asymmetric": at / self.scale,
            "tf_half_pixel_for_nn": centres + 0.5,
        }
        require(grid in sources, f"resampling on the grid {grid}")
        return list(sources[grid].tolist())


def _axes(node: Node) -> list[_Axis]:
    shape = node[0].shape
    dims = [dim % len(shape) for dim in node.attrs.get("axes", range(len(shape)))]
    axes = [_Axis(size, size, 1) for size in shape]
    if scales := node.parameter(1 if node.opset < 11 else 2, "scales"):
        for dim, scale in zip(dims, scales, strict=True):
            # The product is rounded to f32, as the scale is.
            axes[dim] = _Axis(shape[dim], int(np.float32(shape[dim] * scale)), scale)
        return axes
    sizes = dict(zip(dims, node.parameter(3, "sizes"), strict=True))
    choose = {"not_larger": min, "not_smaller": max}.get(node.attrs.get("keep_aspect_ratio_policy", ""))
    for dim, size in sizes.items():
        scale = size / shape[dim] if choose is None else choose(sizes[each] / shape[each] for each in dims)
        axes[dim] = _Axis(shape[dim], int(shape[dim] * scale + 0.5), scale)
    return axes


def _nearest(node: Node, axes: list[_Axis], grid: str) -> Any:
    x, rounding = (
        node[0],
        _ROUNDINGS[node.attrs.get("nearest_mode", "floor" if node.opset < 11 else "round_prefer_floor")],
    )
    picks = [[min(max(rounding(at), 0), axis.size - 1) for at in axis.sources(grid)] for axis in axes]
    whole = [[at * axis.size // axis.resized for at in range(axis.resized)] for axis in axes]
    if picks == whole and _is_plane(axes) and all(axis.resized % axis.size == 0 for axis in axes):
        return aten.upsample_nearest2d(x, [axis.resized for axis in axes[2:]])
    for dim, pick in enumerate(picks):
        if pick != list(range(x.shape[dim])):
            x = x.index_select(dim, torch.tensor(pick))
    return x


def _is_plane(axes: list[_Axis]) -> bool:
    return len(axes) == 4 and axes[0].scale == axes[1].scale == 1


def _weights(node: Node, axis: _Axis, grid: str) -> list[list[float]]:
    """The share of each input element in each output element."""
    cubic, a = node.attrs["mode"] == "cubic", node.attrs.get("cubic_coeff_a", -0.75)
    stretch = min(axis.scale, 1) if node.attrs.get("antialias") else 1
    radius = math.ceil((2 if cubic else 1) / stretch)
    rows = np.zeros((axis.resized, axis.size))
    for row, source in zip(rows, axis.sources(grid), strict=True):
        taps = np.arange(math.floor(source) - radius + 1, math.floor(source) + radius + 1)
        d = np.minimum(np.abs(taps - source) * stretch, 2 if cubic else 1)
        weights = (
            np.where(d <= 1, ((a + 2) * d - (a + 3)) * d * d + 1, a * (d - 1) * (d - 2) ** 2)
            if cubic
            else 1 - d
        )
        if node.attrs.get("exclude_outside"):
            weights = weights * ((taps >= 0) & (taps < axis.size))
        np.add.at(row, taps.clip(0, axis.size - 1), weights / weights.sum())
    return list(rows.tolist())


def _resize(node: Node) -> Any:
    x, axes, mode = node[0], _axes(node), node.attrs.get("mode", "nearest")
    grid = node.attrs.get("coordinate_transformation_mode", "asymmetric" if node.opset < 11 else "half_pixel")
    if mode == "nearest":
        return _nearest(node, axes, grid)
    require(x.is_floating_point(), "interpolation of integers")
    plain = (
        mode == "linear"
        and not node.attrs.get("antialias")
        and grid in ("half_pixel", "pytorch_half_pixel", "align_corners")
    )
    if (
        plain
        and _is_plane(axes)
        and all(axis.resized > 1 and math.isclose(axis.size * axis.scale, axis.resized) for axis in axes[2:])
    ):
        return aten.upsample_bilinear2d(x, [axis.resized for axis in axes[2:]], grid == "align_corners")
    for dim, axis in enumerate(axes):
        if axis.scale != 1:
            x = functional.linear(
                x.movedim(dim, -1), torch.tensor(_weights(node, axis, grid), dtype=x.dtype)
            ).movedim(-1, dim)
    return x


def _grid_sample(node: Node) -> Tensor:
    require(node[0].dim() == 4, "grid_sampler_2d is for two dims")
    mode = node.attrs.get("mode", "linear")
    mode = {"linear": "bilinear", "cubic": "bicubic"}.get(mode, mode)
    return functional.grid_sample(
        node[0], node[1], mode, node.attrs.get("padding_mode", "zeros"), bool(node.attrs.get("align_corners"))
    )


RULES: dict[str, Rule] = {"GridSample": _grid_sample, "Resize": _resize, "Upsample": _resize}
