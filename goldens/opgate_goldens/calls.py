"""Translates one ATen call to opgate's terms: an op's name, its operands and its attributes."""

from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import torch
from torch import Tensor

from opgate_goldens import extra_ops  # noqa: F401  (it defines torch.ops.opgate)
from opgate_goldens.tensors import Json


def _read_families() -> dict[str, list[str]]:
    """ops.txt is generated from the program's op records, so the package does not need the program."""
    lines = files("opgate_goldens").joinpath("ops.txt").read_text(encoding="utf-8").splitlines()
    rows = [line.split() for line in lines if not line.startswith("#")]
    return {family: ops for family, *ops in rows}


#: opgate's ops, by family.
FAMILIES = _read_families()
FAMILY_OF = {op: family for family, ops in FAMILIES.items() for op in ops}

#: ATen names that Python's operators and methods dispatch to, and opgate's name for each.
ALIASES = {
    "__and__": "bitwise_and",
    "__or__": "bitwise_or",
    "__xor__": "bitwise_xor",
    "__lshift__": "bitwise_left_shift",
    "__rshift__": "bitwise_right_shift",
    "_adaptive_avg_pool2d": "adaptive_avg_pool2d",
    "_adaptive_avg_pool3d": "adaptive_avg_pool3d",
    "_cdist_forward": "cdist",
    "_embedding_bag": "embedding_bag",
    "_embedding_bag_forward_only": "embedding_bag",
    "_pdist_forward": "pdist",
    "_unsafe_index": "index",
    "_unsafe_index_put": "index_put",
    "_weight_int8pack_mm": "quantized_linear",
    "_softmax": "softmax",
    "_log_softmax": "log_softmax",
    "clip": "clamp",
    "contiguous": "clone",
    "nonzero_static": "nonzero",
    "t_copy": "t",
    "true_divide": "div",
    "unsafe_split_with_sizes": "split_with_sizes",
}

#: Arguments that do not affect the values.
_IGNORED = {"memory_format", "cudnn_enable", "cudnn_enabled", "half_to_float", "implicit"}
_IGNORED |= {"layout", "device", "pin_memory", "non_blocking"}

#: An op of any other library may mean anything, whatever its name is.
_NAMESPACES = {"aten", "opgate", "quantized_decomposed", "torchao"}

#: Overloads that have an op's name, and mean something that the op does not.
_OTHER_MEANINGS = {
    "fill.Tensor",
    "max.default",
    "max.other",
    "min.default",
    "min.other",
    "round.decimals",
    "view.dtype",
}
_OTHER_MEANINGS |= {"repeat_interleave.Tensor", "repeat_interleave.self_Tensor", "where.default"}

#: The other results of these ops are for training.
ONE_OUTPUT = {"embedding_bag"}


@dataclass(frozen=True)
class Call:
    op: str
    overload: Any
    #: Named and ordered as in the schema. An argument is absent if it was left out or has its default value.
    arguments: dict[str, Any]

    def operands(self) -> list[Tensor | None]:
        operands: list[Tensor | None] = []
        arguments = list(self.overload._schema.arguments)
        if self.op == "index_put":
            # opgate takes the list of indices last.
            arguments[1], arguments[2] = arguments[2], arguments[1]
        for argument in arguments:
            value = self.arguments.get(argument.name)
            if isinstance(value, Tensor) or "Tensor" in str(argument.type):
                operands.extend(value if isinstance(value, list | tuple) else [value])
        return operands

    def attrs(self) -> Json:
        types = {argument.name: str(argument.type) for argument in self.overload._schema.arguments}
        return {
            name: value
            for name, value in self.arguments.items()
            if not (name in _IGNORED or value is None or isinstance(value, Tensor) or "Tensor" in types[name])
        }


def name_of(overload: Any) -> str:
    return str(overload.overloadpacket.__name__)


def named_arguments(overload: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    return dict(zip((argument.name for argument in overload._schema.arguments), args, strict=False)) | kwargs


def bind(overload: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call | None:
    """Returns the call in opgate's terms, or None if opgate does not have the op."""
    name = name_of(overload)
    if overload.namespace not in _NAMESPACES or f"{name}.{overload._overloadname}" in _OTHER_MEANINGS:
        return None
    arguments = named_arguments(overload, args, kwargs)
    arguments.pop("device", None)
    if name == "_to_copy" and arguments.get("dtype") is None:
        return Call("clone", torch.ops.aten.clone.default, {"self": args[0]})
    if name == "_to_copy":
        return Call("cast", torch.ops.opgate.cast.default, {"x": args[0], "dtype": arguments["dtype"]})
    if name in ("view", "_unsafe_view") and "size" in arguments:
        return Call("reshape", torch.ops.aten.reshape.default, {"self": args[0], "shape": arguments["size"]})
    if name == "pad" and arguments.get("mode", "constant") == "constant":
        padding = {"self": args[0], "pad": arguments["pad"], "value": arguments.get("value") or 0}
        return Call("constant_pad_nd", torch.ops.aten.constant_pad_nd.default, padding)
    if name == "t":
        return bind(torch.ops.aten.transpose.int, (args[0], 0, -1), {})
    if name == "rsub":
        return bind(torch.ops.aten.sub.Tensor, (args[1], args[0]), {"alpha": arguments.get("alpha", 1)})
    op = ALIASES.get(name, name)
    if op not in FAMILY_OF or "out" in arguments or _is_training(op, arguments):
        return None
    return Call(op, overload, _with_tensor_operands(arguments) if has_two_operands(op) else arguments)


def has_two_operands(op: str) -> bool:
    """Whether the op's two operands have the same role, so that PyTorch takes a scalar for either."""
    return FAMILY_OF.get(op) == "binary" and op != "masked_fill"


def _is_training(op: str, arguments: dict[str, Any]) -> bool:
    if op == "native_batch_norm":
        return arguments.get("running_mean") is not None
    return bool(arguments.get("training") if op == "batch_norm" else arguments.get("dropout_p"))


def _with_tensor_operands(arguments: dict[str, Any]) -> dict[str, Any]:
    """A binary op's scalar operand becomes a tensor of rank 0."""
    operands = {name: arguments[name] for name in ("self", "other", "exponent") if name in arguments}
    dtype = torch.result_type(*operands.values())
    scalars = {name: value for name, value in operands.items() if not isinstance(value, Tensor)}
    return arguments | {name: torch.tensor(value, dtype=dtype) for name, value in scalars.items()}
