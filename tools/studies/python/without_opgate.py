"""Shows each kind of failure in examples/python/torch_expectations.json with PyTorch alone."""

import subprocess
import sys
from typing import Any

import torch
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

INF = float("inf")
torch.manual_seed(0)
torch.backends.cudnn.allow_tf32 = False
torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False


def half(*shape: int) -> torch.Tensor:
    return (torch.rand(shape, device="cuda") * 2 - 1).half()


def cuda(values: Any, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    return torch.tensor(values, dtype=dtype, device="cuda")


def rounded_twice(name: str, got: torch.Tensor, product: torch.Tensor, bias: torch.Tensor) -> None:
    once, twice = (product + bias).half(), product.half() + bias
    print(f"{name}: {(got != once).sum()} differ from one rounding, {(got != twice).sum()} from two")


def attention(name: str, *inputs: torch.Tensor, **options: Any) -> None:
    with sdpa_kernel(SDPBackend.MATH):
        plain = functional.scaled_dot_product_attention(*inputs, **options)
    chosen = SDPBackend(torch._fused_sdp_choice(*inputs, **options)).name
    got = functional.scaled_dot_product_attention(*inputs, **options)
    print(f"{name}: {chosen} gives {got.flatten()[[0, -1]]}, MATH gives {plain.flatten()[[0, -1]]}")


x, weight, bias = half(1, 4, 9, 9), half(6, 4, 3, 3), half(6)
product = functional.conv2d(x.double(), weight.double())
rounded_twice("conv2d", functional.conv2d(x, weight, bias), product, bias[:, None, None])
a, b, c = half(16, 16), half(16, 16), half(1, 16)
rounded_twice("addmm", torch.addmm(c, a, b), a.double() @ b.double(), c)
print("cumsum of 8,192 ones:", torch.ones(2, 8192, device="cuda").half().cumsum(-1)[0, -1])
x = half(1, 2, 4) * 4 + 2000
print("group_norm:", functional.group_norm(x, 1)[0, 0], functional.group_norm(x.double(), 1)[0, 0])
print("trunc(4094 / 3):", torch.div(cuda([4094], torch.half), cuda([3], torch.half), rounding_mode="trunc"))
x = half(1000, 50)
steps = (x - x.amax(1, keepdim=True)).exp().sum(1).log() + x.amax(1)
print("logsumexp equals its steps in f16:", torch.equal(x.logsumexp(1), steps))
print("hardsigmoid(3) in f64:", functional.hardsigmoid(cuda([3], torch.double)).item())
print("-9 as u8:", cuda([-9]).to(torch.uint8))
x = cuda([[INF, 1]])
print("rms_norm on CUDA and CPU:", torch.rms_norm(x, [2]), torch.rms_norm(x.cpu(), [2]))
x = torch.rand(1, 1, 1, 70001)
difference = functional.adaptive_avg_pool2d(x.cuda(), (1, 66001)).cpu() - functional.adaptive_avg_pool2d(
    x, (1, 66001)
)
print("adaptive_avg_pool2d, elements that differ from the CPU's:", (difference.abs() > 1e-5).sum())

x, weight = (half(1, 33, 3, 4) * 8).round(), (half(5, 33, 3, 3) * 8).round()
with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
    y = functional.conv2d(x, weight, padding=1)
    torch.cuda.synchronize()
error = (y - functional.conv2d(x.double(), weight.double(), padding=1).half()).abs().max()
print("conv2d of small integers errs by", error, "in", [event.key[:90] for event in profile.key_averages()])

q, k, v = half(1, 2, 9, 16), half(1, 2, 11, 16), half(1, 2, 11, 16)
attention("scale 0", q, k, v, scale=0.0)
attention("scale -0.5", q, k, v, scale=-0.5)
attention("a row that is masked out", q, k, v, attn_mask=torch.zeros(9, 11, dtype=torch.bool, device="cuda"))
padded = [functional.pad(half(2, 3, rows, 8), (0, 3), value=float("nan"))[..., :8] for rows in (5, 7, 7)]
attention("rows padded by 3", *padded)
v = v.float()
v[0, 0, 0, 0] = INF
attention("an infinite value in f32", q.float(), k.float(), v)
no_heads = "import torch; x = torch.ones(2, 0, 3, 4).half().cuda()\n"
no_heads += "torch.ops.aten.scaled_dot_product_attention(x, x, x)"
print("no heads, exit status:", subprocess.call([sys.executable, "-c", no_heads]))
