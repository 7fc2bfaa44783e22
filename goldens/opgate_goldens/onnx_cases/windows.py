"""ONNX's convolutions, pools and resampling."""

from typing import Any

from opgate_goldens.onnx_cases.node import Node, Rule, require


def _window(node: Node, kernel: list[int]) -> dict[str, Any]:
    """The stride and the padding of a window over two dims."""
    require(node[0].dim() == 4, "the window does not have two dims")
    stride = node.attrs.get("strides", [1, 1])
    pads = node.attrs.get("pads", [0, 0, 0, 0])
    if node.attrs.get("auto_pad", "").startswith("SAME"):
        sizes = zip(node[0].shape[2:], node.outputs[0].shape[2:], stride, kernel, strict=True)
        totals = [max(0, (out - 1) * step + taps - size) for size, out, step, taps in sizes]
        pads = [total // 2 for total in totals] + [total - total // 2 for total in totals]
    require(pads[:2] == pads[2:], "PyTorch pads both ends equally")
    return {"stride": stride, "padding": pads[:2]}


def _convolution(node: Node) -> dict[str, Any]:
    window = _window(node, list(node[1].shape[2:]))
    return {**window, "dilation": node.attrs.get("dilations"), "groups": node.attrs.get("group")}


def _conv_transpose(node: Node) -> str:
    require(
        "output_shape" not in node.attrs and "auto_pad" not in node.attrs, "padding from the output's shape"
    )
    extra = node.attrs.get("output_padding")
    return node.call("conv_transpose2d", *node.inputs, **_convolution(node), output_padding=extra)


def _pool(node: Node) -> dict[str, Any]:
    kernel = node.attrs["kernel_shape"]
    window = _window(node, kernel)
    fits = all(2 * pad <= taps for pad, taps in zip(window["padding"], kernel, strict=True))
    require(fits, "PyTorch pads a pool by half its kernel at most")
    return {"kernel_size": kernel, **window, "ceil_mode": bool(node.attrs.get("ceil_mode"))}


def _max_pool(node: Node) -> list[str]:
    require(not node.attrs.get("storage_order"), "indices in column-major order")
    op = "max_pool2d" if len(node.outputs) == 1 else "max_pool2d_with_indices"
    return node.call_with_outputs(
        len(node.outputs), op, node[0], **_pool(node), dilation=node.attrs.get("dilations")
    )


def _average_pool(node: Node) -> str:
    require(set(node.attrs.get("dilations", [])) <= {1}, "avg_pool2d has no dilation")
    return node.call(
        "avg_pool2d", node[0], **_pool(node), count_include_pad=bool(node.attrs.get("count_include_pad"))
    )


def _resize(node: Node) -> str:
    source, result = node[0].shape, node.outputs[0].shape
    require(len(source) == 4 and source[:2] == result[:2], "only the last two dims can be resampled")
    require(
        not node.attrs.get("antialias") and "keep_aspect_ratio_policy" not in node.attrs,
        "a filter or an aspect ratio",
    )
    mode = node.attrs.get("mode", "nearest")
    grid = node.attrs.get("coordinate_transformation_mode", "half_pixel")
    scales = node.parameter(2, "scales")
    if mode == "nearest":
        # All rounding modes agree when the factor is a whole number.
        whole = (
            result[2] % source[2] == 0 and result[3] % source[3] == 0 and grid in ("half_pixel", "asymmetric")
        )
        require(whole and "nearest_mode" not in node.attrs, "PyTorch's nearest rounds differently")
        return node.call("upsample_nearest2d", node[0], output_size=result[2:])
    require(
        mode == "linear" and grid in ("half_pixel", "pytorch_half_pixel", "align_corners"),
        f"{mode} resampling on the grid {grid}",
    )
    require(
        grid != "pytorch_half_pixel" or min(result[2:]) > 1,
        "ONNX samples a result of size 1 at the first element",
    )
    if not scales or "axes" in node.attrs:
        return node.call(
            "upsample_bilinear2d", node[0], output_size=result[2:], align_corners=grid == "align_corners"
        )
    exact = all(size * scale == out for size, scale, out in zip(source, scales, result, strict=True))
    require(exact or grid != "align_corners", "ONNX aligns corners to a fractional size")
    return node.call(
        "upsample_bilinear2d", node[0], scale_factors=scales[2:], align_corners=grid == "align_corners"
    )


RULES: dict[str, Rule] = {
    "AveragePool": _average_pool,
    "Conv": lambda node: node.call("conv2d", *node.inputs, **_convolution(node)),
    "ConvTranspose": _conv_transpose,
    "GlobalAveragePool": lambda node: node.call("adaptive_avg_pool2d", node[0], output_size=[1, 1]),
    "GlobalMaxPool": lambda node: node.call("max_pool2d", node[0], kernel_size=node[0].shape[2:]),
    "MaxPool": _max_pool,
    "Resize": _resize,
    "Upsample": _resize,
}
