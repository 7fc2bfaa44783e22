"""The ops that quantize. PyTorch's `quantized_decomposed` ops give the results, in their own dtypes."""

import importlib
from functools import partial
from typing import Any

import torch
from torch import Tensor

from opgate_goldens.samples.computed import add_computed
from opgate_goldens.samples.table import F32, INF, Table, between, rand, values

importlib.import_module("torch.ao.quantization.fx._decomposed")  # It defines the ops.
_OPS = torch.ops.quantized_decomposed

_I8: dict[str, Any] = {"quant_min": -128, "quant_max": 127, "dtype": torch.int8}
_U8: dict[str, Any] = {"quant_min": 0, "quant_max": 255, "dtype": torch.uint8}
_I4: dict[str, Any] = {"quant_min": -8, "quant_max": 7, "dtype": torch.int8}


def _add(table: Table, op: str, label: str, dtype: torch.dtype, /, *inputs: Any, **attrs: Any) -> None:
    add_computed(table, op, label, [dtype], getattr(_OPS, op), inputs, attrs, in_f64=False)


def _add_conversions(table: Table) -> None:
    add = partial(_add, table)

    def parameters(*shape: int) -> list[Any]:
        return [between(0.02, 0.6, *shape).of(torch.float32), between(0, 5, *shape).of(torch.int64)]

    for label, codes in {"i8": _I8, "u8": _U8, "i4": _I4}.items():
        integers = between(codes["quant_min"], codes["quant_max"], 3, 8)
        for verb, x, dtype in (
            ("quantize", rand(3, 8), torch.float32),
            ("dequantize", integers, codes["dtype"]),
        ):
            real = {"output_dtype": torch.float32} if verb == "dequantize" else {}
            add(f"{verb}_per_tensor", label, dtype, x, scale=0.03, zero_point=5, **codes)
            add(f"{verb}_per_tensor", f"{label}_tensors", dtype, x, *parameters(1), **codes)
            add(f"{verb}_per_channel", f"{label}_rows", dtype, x, *parameters(3), axis=0, **codes)
            add(f"{verb}_per_channel", f"{label}_columns", dtype, x, *parameters(8), axis=1, **codes)
            add(f"{verb}_per_token", label, dtype, x, *parameters(3, 1), **codes, **real)
            add(
                f"{verb}_per_channel_group", label, dtype, x, *parameters(3, 2), group_size=4, **codes, **real
            )
    ties = values([0.5, 1.5, 2.5, -0.5, -1.5, 126.5, 1e30, -1e30, INF, -INF, 0])
    add("quantize_per_tensor", "ties", torch.float32, ties, scale=1.0, zero_point=1, **_I8)
    add("quantize_per_tensor", "half", torch.float16, rand(9), scale=0.03, zero_point=0, **_I8)


def _as_rows(x: Tensor, block_size: list[int]) -> Tensor:
    """Gives a matrix with a row for each block of a matrix."""
    return (
        x.unfold(0, block_size[0], block_size[0])
        .unfold(1, block_size[1], block_size[1])
        .flatten(2)
        .flatten(0, 1)
    )


def _by_blocks(op: Any, x: Tensor, scale: Tensor, point: Tensor, block_size: list[int], **_: Any) -> Tensor:
    """torchao's affine op, as the op that PyTorch has for each channel."""
    rows: Tensor = op(_as_rows(x, block_size), scale.flatten(), point.flatten(), 0, **_I8)
    places = _as_rows(torch.arange(x.numel()).reshape(x.shape), block_size)
    return rows.flatten()[places.flatten().argsort()].reshape(x.shape)


def _choose_by_blocks(x: Tensor, mapping_type: str, block_size: list[int], **_: Any) -> list[Tensor]:
    rows = _as_rows(x, block_size)
    if mapping_type == "symmetric_no_clipping_err":
        scales = torch.maximum(rows.amin(1) / -8, rows.amax(1) / 7)
        points = torch.zeros_like(scales)
    else:
        op = _OPS.choose_qparams if mapping_type == "asymmetric" else _OPS.choose_qparams_symmetric
        chosen = [op(row, -8, 7, 1e-6, torch.int8) for row in rows]
        scales, points = (torch.cat(part) for part in zip(*chosen, strict=True))
    grid = [size // box for size, box in zip(x.shape, block_size, strict=True) if size != box]
    return [scales.float().reshape(grid), points.int().reshape(grid)]


def _add_affine(table: Table) -> None:
    add = partial(add_computed, table, in_f64=False)
    for label, box, grid in (("tokens", [1, 6], [4]), ("groups", [1, 3], [4, 2]), ("boxes", [2, 2], [2, 3])):
        parameters = [between(0.02, 0.6, *grid).of(torch.float32), between(-5, 5, *grid).of(torch.int32)]
        encode = partial(_by_blocks, _OPS.quantize_per_channel)
        decode = partial(_by_blocks, _OPS.dequantize_per_channel)
        add("quantize_affine", label, F32, encode, [rand(4, 6), *parameters], {"block_size": box})
        codes = between(-128, 127, 4, 6)
        add("dequantize_affine", label, [torch.int8], decode, [codes, *parameters], {"block_size": box})
        for mapping in ("asymmetric", "symmetric", "symmetric_no_clipping_err"):
            attrs = {"mapping_type": mapping, "block_size": box, "quant_min": -8, "quant_max": 7, "eps": 1e-6}
            add("choose_qparams_affine", f"{mapping}_{label}", F32, _choose_by_blocks, [rand(4, 6)], attrs)


def add_samples(table: Table) -> None:
    _add_conversions(table)
    _add_affine(table)
    rows = values([[-1, 0.3, 2.2], [1, 2, 3], [-3, -2, -1], [0, 0, 0], [-1e-6, 3e-6, 0], [-3e-6, 1e-6, 0]])
    for op in ("choose_qparams_per_token", "choose_qparams_per_token_asymmetric"):
        _add(table, op, "rows", torch.float32, rows, dtype=torch.int8)
    for op in ("choose_qparams", "choose_qparams_symmetric"):
        for label, codes in {"i8": _I8, "u8": _U8, "i4": _I4}.items():
            _add(table, op, label, torch.float32, rand(3, 5), eps=1e-6, **codes)
        _add(table, op, "below_eps", torch.float32, between(-0.1, 0.3, 7), eps=0.01, **_I8)
