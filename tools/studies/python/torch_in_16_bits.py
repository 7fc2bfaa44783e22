"""PyTorch's ops, with the promise to compute only in the inputs' 16-bit dtype.

A case that fails on `--kernel torch` and passes here fails only because PyTorch rounds a step to 16 bits.
"""

import opgate
from opgate.torch_ops import OPS, call_torch

for _dtype in ("f16", "bf16"):
    opgate.kernel(
        op=list(OPS),
        when=f"in0.dtype == '{_dtype}'",
        precision={"accumulate": _dtype},
        name=_dtype,
        arrays="torch",
        device="cuda",
    )(call_torch)
