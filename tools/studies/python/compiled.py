"""PyTorch's ops through torch.compile, compiled anew for each signature."""

import functools
from typing import Any

import torch

import opgate
from opgate.torch_ops import OPS, call_torch


@functools.lru_cache(maxsize=1)
def compiled_for(op: str, attrs: tuple[tuple[str, Any], ...], _signature: str) -> Any:
    torch.compiler.reset()  # Otherwise it falls back to eager mode after a few signatures.
    function, keywords = OPS[op], {name: value for name, value in attrs if value is not None}
    return torch.compile(lambda *inputs: function(*inputs, **keywords), dynamic=False)


@opgate.kernel(op=list(OPS), arrays="torch", device="cuda" if torch.cuda.is_available() else "cpu")
def compiled(*inputs: torch.Tensor | None, op: str, **attrs: Any) -> Any:
    call_torch(*inputs, op=op, **attrs)  # What eager mode refuses is unsupported.
    signature = repr(
        [x is not None and (x.dtype, x.shape, x.stride()) for x in inputs] + list(attrs.values())
    )
    return compiled_for(op, tuple(attrs.items()), signature)(*inputs)
