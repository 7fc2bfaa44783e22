"""ONNX's elementwise operators."""

from functools import reduce

from opgate_goldens.onnx_cases.node import Node, Operand, Rule, require

_SAME_NAME = """Abs Acos Add Asin Atan Ceil Cos Cosh Erf Exp Floor IsNaN Log Mish Mul Neg Reciprocal Relu
    Round Sigmoid Sign Sin Sinh Softplus Sqrt Sub Tan Tanh Where HardSwish"""
_RENAMED = {
    "And": "logical_and",
    "BitwiseAnd": "bitwise_and",
    "BitwiseNot": "bitwise_not",
    "BitwiseOr": "bitwise_or",
    "BitwiseXor": "bitwise_xor",
    "Equal": "eq",
    "Greater": "gt",
    "GreaterOrEqual": "ge",
    "Identity": "clone",
    "Less": "lt",
    "LessOrEqual": "le",
    "Not": "logical_not",
    "Or": "logical_or",
    "Xor": "logical_xor",
}


def _direct(op: str) -> Rule:
    return lambda node: node.call(op, *node.inputs)


def _folded(op: str) -> Rule:
    def rule(node: Node) -> str:
        operands: list[Operand] = list(node.inputs)
        result = reduce(lambda left, right: node.call(op, left, right), operands)
        return result if isinstance(result, str) else node.call("clone", result)

    return rule


def _div(node: Node) -> str:
    return node.call("div", *node.inputs, rounding_mode=None if node[0].is_floating_point() else "trunc")


def _pow(node: Node) -> str:
    base, exponent = node[0], node[1]
    if base.dtype == exponent.dtype:
        return node.call("pow", base, exponent)
    require(
        base.is_floating_point() or not exponent.is_floating_point(), "an integer to the power of a float"
    )
    return node.call("pow", base, node.call("cast", exponent, dtype=base.dtype))


def _shift(node: Node) -> str:
    return node.call(f"bitwise_{node.attrs['direction'].lower()}_shift", *node.inputs)


def _clip(node: Node) -> str:
    low, high = node.parameter(1, "min"), node.parameter(2, "max")
    return node.call("clone" if low is None and high is None else "clamp", node[0], min=low, max=high)


def _is_inf(node: Node) -> str:
    both = node.attrs.get("detect_negative", 1) and node.attrs.get("detect_positive", 1)
    require(both, "isinf always detects both signs")
    return node.call("isinf", node[0])


def _celu(node: Node) -> str:
    alpha = node.attrs.get("alpha", 1.0)
    return node.call("elu", node[0], alpha=alpha, input_scale=1 / alpha)


def _selu(node: Node) -> str:
    alpha, gamma = node.attrs.get("alpha", 1.67326319217681884), node.attrs.get("gamma", 1.05070102214813232)
    return node.call("elu", node[0], alpha=alpha, scale=gamma)


def _hard_sigmoid(node: Node) -> str:
    line = node.call(
        "add", node.scalar(node.attrs.get("beta", 0.5)), node[0], alpha=node.attrs.get("alpha", 0.2)
    )
    return node.call("clamp", line, min=0, max=1)


def _swish(node: Node) -> str:
    require(node.attrs.get("alpha", 1.0) == 1, "silu has no alpha")
    return node.call("silu", node[0])


def _cast(node: Node) -> str:
    return node.call("cast", node[0], dtype=node.outputs[0].dtype)


RULES: dict[str, Rule] = {
    **{name: _direct(name.lower()) for name in _SAME_NAME.split()},
    **{name: _direct(op) for name, op in _RENAMED.items()},
    "BitShift": _shift,
    "Cast": _cast,
    "CastLike": _cast,
    "Celu": _celu,
    "Clip": _clip,
    "Div": _div,
    "Elu": lambda node: node.call("elu", node[0], alpha=node.attrs.get("alpha")),
    "Gelu": lambda node: node.call("gelu", node[0], approximate=node.attrs.get("approximate")),
    "HardSigmoid": _hard_sigmoid,
    "IsInf": _is_inf,
    "LeakyRelu": lambda node: node.call("leaky_relu", node[0], negative_slope=node.attrs.get("alpha")),
    "Max": _folded("maximum"),
    "Min": _folded("minimum"),
    "Mod": lambda node: node.call("fmod" if node.attrs.get("fmod") else "remainder", *node.inputs),
    "Pow": _pow,
    "Selu": _selu,
    "Sum": _folded("add"),
    "Swish": _swish,
}
