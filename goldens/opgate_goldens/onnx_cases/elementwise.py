"""ONNX's elementwise operators."""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from opgate_goldens.onnx_cases.node import Node, Rule, along, dtype_of, require

aten = torch.ops.aten

_SAME_NAME = """Abs Acos Acosh Add Asin Asinh Atan Atanh Ceil Cos Cosh Erf Exp Floor IsNaN Log Mish
    Mul Neg Reciprocal Relu Round Sigmoid Sign Sin Sinh Softplus Sqrt Sub Tan Tanh Where HardSwish"""
_RENAMED = {
    "And": "logical_and",
    "BitwiseAnd": "bitwise_and",
    "BitwiseNot": "bitwise_not",
    "BitwiseOr": "bitwise_or",
    "BitwiseXor": "bitwise_xor",
    "Equal": "eq",
    "Greater": "gt",
    "GreaterOrEqual": "ge",
    "Less": "lt",
    "LessOrEqual": "le",
    "Not": "logical_not",
    "Or": "logical_or",
    "Xor": "logical_xor",
}


def _direct(op: str) -> Rule:
    return lambda node: getattr(aten, op)(*node.inputs)


def _folded(op: Callable[[Tensor, Tensor], Tensor]) -> Rule:
    return lambda node: reduce(op, node.inputs)


def _pow(node: Node) -> Tensor:
    base, exponent = node[0], node[1]
    if base.is_floating_point() or not exponent.is_floating_point():
        return base.pow(exponent.to(base.dtype))
    # A result in f32 may be just below a whole number, and would then be truncated.
    return base.double().pow(exponent.double()).add(2**-20).to(base.dtype)


def _clip(node: Node) -> Tensor:
    low, high = node.number(1, "min"), node.number(2, "max")
    return node[0] if low is None and high is None else node[0].clamp(low, high)


def _is_inf(node: Node) -> Tensor:
    negative, positive = node.attrs.get("detect_negative", 1), node.attrs.get("detect_positive", 1)
    if negative == positive:
        return node[0].isinf() if positive else torch.zeros_like(node[0], dtype=torch.bool)
    return node[0] == (math.inf if positive else -math.inf)


def _celu(node: Node) -> Any:
    alpha = node.attrs.get("alpha", 1.0)
    return aten.elu(node[0], alpha, 1, 1 / alpha)


def _hard_sigmoid(node: Node) -> Tensor:
    alpha, beta = node.attrs.get("alpha", 0.2), node.attrs.get("beta", 0.5)
    if math.isclose(alpha, 1 / 6, rel_tol=1e-7) and beta == 0.5:
        return functional.hardsigmoid(node[0])
    return torch.add(torch.tensor(beta, dtype=node[0].dtype), node[0], alpha=alpha).clamp(0, 1)


def _swish(node: Node) -> Tensor:
    alpha = node.attrs.get("alpha", 1.0)
    return functional.silu(node[0]) if alpha == 1 else node[0] * (node[0] * alpha).sigmoid()


def _shrink(node: Node) -> Tensor:
    x, bias = node[0], node.attrs.get("bias", 0.0)
    kept = functional.hardshrink(x, node.attrs.get("lambd", 0.5))
    return kept if bias == 0 else torch.sub(kept, kept.sign(), alpha=bias)


def _dropout(node: Node) -> Any:
    require(
        not node.number(2, "training_mode") or not node.number(1, "ratio", 0.5), "it draws random numbers"
    )
    return (node[0], torch.ones_like(node[0], dtype=torch.bool)) if node.outputs > 1 else node[0]


def _quantization_parameter(node: Node, values: Tensor) -> Tensor:
    """A scale or a zero point is for the whole tensor, or for each index or block along one dim."""
    x, axis = node[0], node.attrs.get("axis", 1)
    if block := node.attrs.get("block_size"):
        return values.repeat_interleave(block, axis).narrow(axis, 0, x.shape[axis])
    return (
        values
        if values.dim() == 0
        else along(values, axis, x.dim())
        if values.numel() > 1
        else values.reshape(())
    )


def _quantized(x: Tensor, scale: Tensor, zero: Tensor | None, dtype: torch.dtype) -> Tensor:
    require(not dtype.is_floating_point, f"opgate has no dtype {dtype}")
    steps = (x / scale).round()
    return (
        (steps if zero is None else steps + zero)
        .clamp(torch.iinfo(dtype).min, torch.iinfo(dtype).max)
        .to(dtype)
    )


def _quantize(node: Node) -> Tensor:
    zero = node.optional(2)
    dtype = zero.dtype if zero is not None else dtype_of(node.attrs.get("output_dtype") or 2)
    offset = None if zero is None else _quantization_parameter(node, zero).float()
    return _quantized(node[0].float(), _quantization_parameter(node, node[1]), offset, dtype)


def _dequantize(node: Node) -> Tensor:
    steps, zero = node[0].float(), node.optional(2)
    if zero is not None:
        steps = steps - _quantization_parameter(node, zero).float()
    dtype = dtype_of(node.attrs["output_dtype"]) if node.attrs.get("output_dtype") else node[1].dtype
    return (steps * _quantization_parameter(node, node[1])).to(dtype)


def _quantize_dynamically(node: Node) -> tuple[Tensor, Tensor, Tensor]:
    x = node[0]
    low = x.amin().clamp(max=0)
    scale = (x.amax().clamp(min=0) - low) / 255
    zero = (-low / scale).round().clamp(0, 255)
    return _quantized(x, scale, zero, torch.uint8), scale, zero.to(torch.uint8)


RULES: dict[str, Rule] = {
    **{name: _direct(name.lower()) for name in _SAME_NAME.split()},
    **{name: _direct(op) for name, op in _RENAMED.items()},
    "BitShift": lambda node: _direct(f"bitwise_{node.attrs['direction'].lower()}_shift")(node),
    "Cast": lambda node: node[0].to(dtype_of(node.attrs["to"])),
    "CastLike": lambda node: node[0].to(node[1].dtype),
    "Celu": _celu,
    "Clip": _clip,
    "DequantizeLinear": _dequantize,
    "Div": lambda node: (
        node[0] / node[1] if node[0].is_floating_point() else node[0].div(node[1], rounding_mode="trunc")
    ),
    "Dropout": _dropout,
    "DynamicQuantizeLinear": _quantize_dynamically,
    "Elu": lambda node: functional.elu(node[0], node.attrs.get("alpha", 1.0)),
    "Gelu": lambda node: functional.gelu(node[0], approximate=node.attrs.get("approximate", "none")),
    "HardSigmoid": _hard_sigmoid,
    "Identity": lambda node: node.inputs[0],
    "IsInf": _is_inf,
    "LeakyRelu": lambda node: functional.leaky_relu(node[0], node.attrs.get("alpha", 0.01)),
    "Max": _folded(torch.maximum),
    "Mean": lambda node: reduce(torch.add, node.inputs) / len(node.inputs),
    "Min": _folded(torch.minimum),
    "Mod": lambda node: _direct("fmod" if node.attrs.get("fmod") else "remainder")(node),
    "PRelu": lambda node: torch.where(node[0] < 0, node[0] * node[1], node[0]),
    "Pow": _pow,
    "QuantizeLinear": _quantize,
    "Selu": lambda node: aten.elu(
        node[0], node.attrs.get("alpha", 1.67326319217681884), node.attrs.get("gamma", 1.05070102214813232)
    ),
    "Shrink": _shrink,
    "Softsign": lambda node: functional.softsign(node[0]),
    "Sum": _folded(torch.add),
    "Swish": _swish,
    "ThresholdedRelu": lambda node: torch.where(node[0] > node.attrs.get("alpha", 1.0), node[0], 0),
}
