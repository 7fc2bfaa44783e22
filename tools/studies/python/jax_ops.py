"""The ops that have a direct counterpart in JAX, under jax.jit."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

import opgate

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_default_matmul_precision", "highest")  # The default is TF32.

_SAME = """
    abs sign floor ceil round trunc isnan isinf reciprocal sqrt exp exp2 expm1 log log2 log10 log1p sinh
    cosh tanh sin cos tan asin acos atan atan2 maximum minimum fmod remainder floor_divide
    pow matmul where
"""
_RENAMED = {
    "neg": jnp.negative,
    "mul": jnp.multiply,
    "eq": jnp.equal,
    "lt": jnp.less,
    "ge": jnp.greater_equal,
    "mm": jnp.matmul,
    "bmm": jnp.matmul,
    "rsqrt": jax.lax.rsqrt,
    "erf": jax.lax.erf,
    "relu": jax.nn.relu,
    "sigmoid": jax.nn.sigmoid,
    "silu": jax.nn.silu,
    "mish": jax.nn.mish,
    "hardswish": jax.nn.hard_swish,
}


def _reduction(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x, dim, keepdim, **_: function(x, axis=dim if x.ndim else None, keepdims=keepdim)


def _convolution(x: Any, weight: Any, bias: Any = None, **attrs: Any) -> Any:
    padding = [(size, size + end) for size, end in zip(attrs["padding"], attrs["end_padding"], strict=True)]
    batch = x if x.ndim == weight.ndim else x[None]
    y = jax.lax.conv_general_dilated(
        batch, weight, attrs["stride"], padding, None, attrs["dilation"], None, attrs["groups"],
        preferred_element_type=jnp.promote_types(x.dtype, jnp.float32),
    )  # fmt: skip
    y = y if bias is None else y + bias.reshape(-1, *[1] * len(padding))
    return (y if batch is x else y[0]).astype(x.dtype)


OPS: dict[str, Callable[..., Any]] = {
    **{name: getattr(jnp, name) for name in _SAME.split()},
    **_RENAMED,
    **{name: _reduction(getattr(jnp, name)) for name in ("sum", "mean", "prod", "amax", "amin")},
    "logsumexp": _reduction(jax.nn.logsumexp),
    "add": lambda a, b, alpha: a + alpha * b,
    "sub": lambda a, b, alpha: a - alpha * b,
    "gelu": lambda x, approximate: jax.nn.gelu(x, approximate == "tanh"),
    "leaky_relu": jax.nn.leaky_relu,
    "cumsum": lambda x, dim, **_: jnp.cumsum(x, dim if x.ndim else None).reshape(x.shape),
    "softmax": lambda x, dim, **_: jax.nn.softmax(x, dim if x.ndim else None),
    "log_softmax": lambda x, dim, **_: jax.nn.log_softmax(x, dim if x.ndim else None),
    "conv1d": _convolution,
    "conv2d": _convolution,
    "permute": lambda x, dims: jnp.transpose(x, dims),
    "flip": lambda x, dims: jnp.flip(x, dims if x.ndim else None),
    "tril": lambda x, diagonal: jnp.tril(x, diagonal),
    "cat": lambda *xs, dim: jnp.concatenate([x for x in xs if x.shape != (0,)] or xs, dim),
}


@functools.lru_cache(maxsize=1)
def jitted(op: str, attrs: tuple[tuple[str, Any], ...]) -> Any:
    return jax.jit(functools.partial(OPS[op], **dict(attrs)))


def call_jax(*inputs: Any, op: str, **attrs: Any) -> Any:
    if attrs.get("dtype") is not None:
        raise opgate.Unsupported("JAX has other rules for `dtype`")
    return jitted(op, tuple(attrs.items()))(*inputs)


# JAX computes each step in the inputs' dtype, and promotes dtypes by other rules than PyTorch.
_device: Any = "cpu" if jax.default_backend() == "cpu" else "cuda"
for _dtype in ("f16", "bf16", "f32", "f64"):
    opgate.kernel(
        op=list(OPS),
        when=f"(in0.dtype == '{_dtype}' || op == 'where' && in1.dtype == '{_dtype}')"
        f" && (!in1.present || in1.dtype == '{_dtype}') && (!in2.present || in2.dtype == '{_dtype}')",
        precision={"accumulate": _dtype if "16" in _dtype else "f32"},
        name=_dtype,
        arrays="jax",
        device=_device,
    )(call_jax)
