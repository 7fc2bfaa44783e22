"""A softmax in Triton, with one program for each row. Run it with `opgate run --kernel triton_softmax.py`."""

import torch
import triton
import triton.language as tl

import opgate


@triton.jit
def softmax_rows(x: tl.tensor, y: tl.tensor, columns: int, block: tl.constexpr) -> None:
    column = tl.arange(0, block)
    at = tl.program_id(0).to(tl.int64) * columns + column
    values = tl.load(x + at, mask=column < columns, other=-float("inf")).to(tl.float32)
    weights = tl.exp(values - tl.max(values, axis=0))
    tl.store(y + at, weights / tl.sum(weights, axis=0), mask=column < columns)


@opgate.kernel(
    op="softmax",
    when="contiguous && attrs.dim == in0.rank - 1 && in0.shape[-1] <= 65536"
    " && in0.dtype != 'f64' && out0.dtype == in0.dtype",
    arrays="torch",
    device="cuda",
)
def softmax(x: torch.Tensor) -> torch.Tensor:
    y = torch.empty_like(x)
    if x.numel() > 0:
        columns = x.shape[-1]
        block = triton.next_power_of_2(columns)
        softmax_rows[(x.numel() // columns,)](x, y, columns, block, num_warps=min(max(block // 512, 1), 16))
    return y
