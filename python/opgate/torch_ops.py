"""PyTorch's own ops as kernels. They are what `--kernel torch` and `--against torch` run."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

import opgate

aten: Any = torch.ops.aten


def _without(function: Callable[..., Any], *ignored: str) -> Callable[..., Any]:
    return lambda *inputs, **attrs: function(*inputs, **{k: v for k, v in attrs.items() if k not in ignored})


def _prod(x: Tensor, dim: int | None = None, keepdim: bool = False, dtype: Any = None) -> Tensor:
    if dim is None:
        return x.prod(dtype=dtype).reshape([1] * x.ndim if keepdim else [])
    return x.prod(dim, keepdim, dtype=dtype)


def _var(
    x: Tensor, dim: Any = None, keepdim: bool = False, correction: Any = None, unbiased: Any = None
) -> Tensor:
    return torch.var(
        x,
        dim,
        correction=correction if correction is not None else int(unbiased is not False),
        keepdim=keepdim,
    )


def _softmax(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda x, dim, dtype=None, half_to_float=False: function(
        x, dim, torch.float32 if half_to_float else dtype
    )


def _norm(function: Callable[..., Any]) -> Callable[..., Any]:
    def call(x: Tensor, weight: Any = None, bias: Any = None, *, eps: float, **attrs: Any) -> Any:
        return function(x, attrs.get("normalized_shape", attrs.get("num_groups")), weight, bias, eps)

    return call


def _native_layer_norm(x: Tensor, *others: Any) -> list[Tensor]:
    """On CUDA, PyTorch gives the statistics of 16-bit inputs as f32. On the CPU it does not."""
    return [output.to(x.dtype) for output in torch.native_layer_norm(x, *others)]


def _rms_norm(
    x: Tensor, weight: Any = None, bias: Any = None, *, normalized_shape: Any, eps: Any = None
) -> Tensor:
    if bias is not None:
        raise opgate.Unsupported("PyTorch's rms_norm has no bias")
    return torch.rms_norm(x, normalized_shape, weight, eps)


def _batch_norm(
    x: Tensor, *others: Tensor | None, training: bool, momentum: float, eps: float, **_: Any
) -> Tensor:
    weight, bias, mean, variance = others
    return functional.batch_norm(x, mean, variance, weight, bias, training, momentum, eps)


def _gemm(
    a: Tensor, b: Tensor, c: Tensor | None = None, *, trans_a: bool, trans_b: bool, **scales: Any
) -> Tensor:
    a, b = (a.T if trans_a else a), (b.T if trans_b else b)
    if c is None and scales["alpha"] == 1:
        return a @ b
    return torch.addmm(a.new_zeros(()) if c is None else c, a, b, **scales)


def _conv(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def call(x: Tensor, *weights: Tensor | None, end_padding: tuple[int, ...], **attrs: Any) -> Tensor:
        if any(end_padding):
            x = functional.pad(x, [amount for end in reversed(end_padding) for amount in (0, end)])
        return function(x, *weights, **attrs)

    return call


def _upsample(overloads: Any) -> Callable[..., Tensor]:
    def call(x: Tensor, output_size: Any = None, scale_factors: Any = None, **attrs: Any) -> Any:
        if scale_factors is not None and "scales_h" not in attrs:
            return overloads.vec(x, output_size=None, scale_factors=scale_factors, **attrs)
        return overloads.default(x, output_size, **attrs)

    return call


def _pad_round(x: Tensor, multiples: tuple[int, ...]) -> Tensor:
    sizes = x.shape[x.ndim - len(multiples) :]
    ends = [-size % multiple for size, multiple in zip(sizes, multiples, strict=True)]
    return functional.pad(x, [amount for end in reversed(ends) for amount in (0, end)])


def _copied(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """PyTorch would return a view, which is no work. A kernel has to move the elements."""
    return lambda x, **attrs: function(x, **attrs).clone(memory_format=torch.contiguous_format)


_SAME_AS_TORCH = """
    abs neg sign floor ceil round trunc isnan isinf logical_not bitwise_not reciprocal sqrt rsqrt exp exp2
    expm1 log log2 log10 log1p sinh cosh tanh erf sin cos tan asin acos atan relu clamp sigmoid add sub mul
    div floor_divide remainder fmod pow atan2 maximum minimum eq ne lt le gt ge logical_and logical_or
    logical_xor bitwise_and bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift where cumsum amax
    amin sort topk mm bmm matmul addmm flip tril triu
"""
_SAME_AS_ATEN = """
    leaky_relu hardsigmoid hardswish hardtanh silu mish gelu elu softplus linear scaled_dot_product_attention
    conv_transpose2d max_pool2d max_pool2d_with_indices avg_pool2d adaptive_avg_pool2d constant_pad_nd repeat
"""
_REDUCTIONS = "sum mean any all argmax argmin"

#: Each function takes an op's inputs, and those of its attributes that are set.
OPS: dict[str, Callable[..., Any]] = {
    **{name: getattr(torch, name) for name in _SAME_AS_TORCH.split()},
    **{name: getattr(aten, name) for name in _SAME_AS_ATEN.split()},
    **{name: functools.partial(getattr(torch, name), dim=None) for name in _REDUCTIONS.split()},
    **{
        name: _copied(getattr(aten, name))
        for name in ("permute", "transpose", "squeeze", "unsqueeze", "slice", "select")
    },
    "cast": lambda x, dtype: x.to(dtype, copy=True),
    "prod": _prod,
    "var": _var,
    "logsumexp": lambda x, dim=None, keepdim=False: torch.logsumexp(
        x, dim or tuple(range(x.ndim)) or 0, keepdim
    ),
    "softmax": _softmax(torch.softmax),
    "log_softmax": _softmax(torch.log_softmax),
    "layer_norm": _norm(functional.layer_norm),
    "native_layer_norm": _norm(_native_layer_norm),
    "group_norm": _norm(functional.group_norm),
    "rms_norm": _rms_norm,
    "batch_norm": _batch_norm,
    "gemm": _gemm,
    "conv1d": _conv(functional.conv1d),
    "conv2d": _conv(functional.conv2d),
    "upsample_nearest2d": _upsample(aten.upsample_nearest2d),
    "upsample_bilinear2d": _upsample(aten.upsample_bilinear2d),
    "clone": _without(torch.clone, "memory_format"),
    "reshape": _copied(lambda x, shape=None, size=None: x.reshape(size if shape is None else shape)),
    "expand": _copied(lambda x, size, implicit: x.expand(size)),
    "crop": _copied(lambda x, size: x[(..., *(slice(end) for end in size))]),
    "pad_round": _pad_round,
    "cat": lambda *inputs, dim: torch.cat(inputs, dim),
    "index_select": lambda x, index, dim: torch.index_select(x, dim, index),
    "gather": lambda x, index, dim, sparse_grad: torch.gather(x, dim, index),
    "embedding": lambda weight, indices, **_: torch.embedding(weight, indices),
}


def call_torch(*inputs: Tensor | None, op: str, **attrs: Any) -> Any:
    """A call that PyTorch refuses, usually because of its dtypes, is unsupported."""
    try:
        return OPS[op](*inputs, **{name: value for name, value in attrs.items() if value is not None})
    except (RuntimeError, IndexError, ValueError, OverflowError) as error:
        if "CUDA error" in str(error) or "INTERNAL ASSERT" in str(error):
            raise
        raise opgate.Unsupported(f"PyTorch refuses it: {str(error).strip().splitlines()[0]}") from None


# By default cuDNN rounds f32 operands to TF32, and cuBLAS adds up partial f16 sums in f16. opgate's default
# precision allows neither, and a baseline that fails gets no time.
torch.backends.cudnn.allow_tf32 = False
torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False

# `torch` alone means the first kernel.
for _device in ("cuda", "cpu") if torch.cuda.is_available() else ("cpu", "cuda"):
    opgate.kernel(op=list(OPS), name=_device, arrays="torch", device="cpu" if _device == "cpu" else "cuda")(
        call_torch
    )
