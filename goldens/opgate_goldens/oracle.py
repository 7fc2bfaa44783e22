"""Computes a call's golden: PyTorch's result in f64, rounded once to the dtype."""

import math
from collections.abc import Sequence
from typing import Any

import mpmath
import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

from opgate_goldens.calls import FAMILY_OF, Call, has_two_operands
from opgate_goldens.tensors import round_to

_WIDE_UNSIGNED = (torch.uint16, torch.uint32, torch.uint64)


def gelu(x: Tensor, approximate: str = "none") -> Tensor:
    """PyTorch computes `1 + erf` and `1 + tanh`, which lose precision for negative x. These forms do not."""
    if approximate == "tanh":
        return x * torch.sigmoid(math.sqrt(8 / math.pi) * (x + 0.044715 * x**3))
    return 0.5 * x * torch.erfc(-x * math.sqrt(0.5))


def precise_gelu(x: Tensor, approximate: str = "none") -> Tensor:
    """For f64 results. In the tail, `gelu` multiplies its inner argument's rounding error by about 100."""

    def at(value: float) -> float:
        point = mpmath.mpf(value)
        if approximate != "tanh":
            return float(point * mpmath.ncdf(point))
        cubic = mpmath.sqrt(8 / mpmath.pi) * (point + mpmath.mpf("0.044715") * point**3)
        return float(point / (1 + mpmath.exp(-cubic)))

    results = gelu(x, approximate)
    unsaturated = x.abs() < 40
    with mpmath.workdps(30):
        results[unsaturated] = x.new_tensor([at(value) for value in x[unsaturated].tolist()])
    return results


def widened(value: Any) -> Any:
    """Returns the argument with its float tensors converted to f64."""
    if isinstance(value, Tensor):
        return value.double() if value.dtype.is_floating_point else value
    if isinstance(value, list | tuple):
        return type(value)(widened(item) for item in value)
    return value


def as_outputs(result: Any) -> list[Tensor]:
    outputs = list(result) if isinstance(result, list | tuple) else [result]
    if not outputs or not all(isinstance(output, Tensor) for output in outputs):
        raise ValueError("the call must return a tensor, or a sequence of tensors")
    return outputs


def _promoted(call: Call, result: torch.dtype) -> dict[str, Any]:
    """An elementwise op first rounds an operand of rank 0 to the dtype of the other operands."""
    if FAMILY_OF[call.op] not in ("activations", "binary"):
        return call.arguments
    arguments = dict(call.arguments)
    common = torch.result_type(arguments["self"], arguments["other"]) if "other" in arguments else result
    for name, value in call.arguments.items():
        if isinstance(value, Tensor) and value.is_floating_point() and value.dim() == 0:
            arguments[name] = value.to(common)
    return arguments


def evaluate(call: Call, dtypes: Sequence[torch.dtype]) -> list[Tensor]:
    """Returns the call's outputs, rounded to the dtypes that PyTorch gives for the original inputs."""
    if FAMILY_OF[call.op] == "quantization":
        # These are defined by their steps in f32, and refuse f64.
        return as_outputs(call.overload(**call.arguments))
    arguments = {name: widened(value) for name, value in _promoted(call, dtypes[0]).items()}
    # Otherwise PyTorch would use a narrow dtype for an integer input, or for a call with a `dtype` argument.
    if dtypes[0].is_floating_point and call.op != "cast":
        if FAMILY_OF[call.op] in ("unary", "activations", "binary"):
            arguments |= {name: arguments[name].double() for name in ("self", "other") if name in arguments}
        if FAMILY_OF[call.op] == "creation" and call.op != "fill":
            arguments["dtype"] = torch.float64
        elif arguments.get("dtype") is not None and "self" in arguments:
            arguments |= {"self": round_to(arguments["self"], dtypes[0]).double(), "dtype": torch.float64}
    if call.op == "rms_norm" and arguments.get("eps") is None:
        arguments["eps"] = torch.finfo(torch.promote_types(dtypes[0], torch.float32)).eps
    if call.op == "as_strided":
        arguments["self"] = arguments["self"].clone(memory_format=torch.contiguous_format)
    outputs = as_outputs(_run(call, arguments, dtypes[0]))[: len(dtypes)]
    return [round_to(output, dtype) for output, dtype in zip(outputs, dtypes, strict=True)]


def _run(call: Call, arguments: dict[str, Any], dtype: torch.dtype) -> Any:
    if call.op == "gelu":
        formula = precise_gelu if dtype == torch.float64 else gelu
        return formula(arguments["self"], arguments.get("approximate", "none"))
    if call.overload == torch.ops.aten._weight_int8pack_mm.default:
        # PyTorch has this op only for narrower floats.
        return arguments["self"] @ arguments["mat2"].double().T * arguments["scales"]
    # A binary op's scalars have become tensors, so PyTorch must choose its overload again.
    function = call.overload.overloadpacket if has_two_operands(call.op) else call.overload
    return run_aten(function, (), arguments)


def run_aten(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """PyTorch has little arithmetic for u16, u32 and u64, so a call on those may have to run in i64."""
    try:
        return function(*args, **kwargs)
    except RuntimeError:
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, Tensor)]
        dtype = next((tensor.dtype for tensor in tensors if tensor.dtype in _WIDE_UNSIGNED), None)
        if dtype is None or any((tensor.long() < 0).any() for tensor in tensors if tensor.dtype == dtype):
            raise
    args, kwargs = tree_map_only(Tensor, lambda x: x.long() if x.dtype == dtype else x, (args, kwargs))
    result = function(*args, **kwargs)
    # A second result holds indices.
    values, *others = as_outputs(result)
    if values.dtype == torch.int64 and "arg" not in str(function):
        values = values.to(dtype)
    return (values, *others) if others else values
