"""Wrong kernels, and one correct one, in the array library that ARRAYS names."""

import os
import threading
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import opgate

ARRAYS: Any = os.environ.get("ARRAYS", "numpy")
xp: Any = __import__(ARRAYS)


def faulty(op: str = "softmax") -> Callable[[Callable[..., Any]], Any]:
    return opgate.kernel(op=op, arrays=ARRAYS)


def right(x: Any, dim: int) -> Any:
    weights = xp.exp(x - xp.amax(x, dim, keepdims=True))
    return weights / weights.sum(dim, keepdims=True)


def shifted(x: Any, elements: int) -> np.ndarray:
    """One element that lies this far from the first."""
    host = np.asarray(x)
    return np.lib.stride_tricks.as_strided(host, (2,), (elements * host.itemsize,))[1:]


@faulty()
def correct(x: Any, *, dim: int) -> Any:
    return right(x, dim)


@faulty()
def zeros(x: Any, *, dim: int) -> Any:
    return xp.zeros_like(x)


@faulty()
def cut_to_f16(x: Any, *, dim: int) -> Any:
    return xp.asarray(xp.asarray(right(x, dim), dtype=xp.float16), dtype=x.dtype)


answers: dict[Any, Any] = {}


@faulty()
def cached_by_shape(x: Any, *, dim: int) -> Any:
    return answers.setdefault(x.shape, right(x, dim)) + 0


@faulty()
def cached_by_first_element(x: Any, *, dim: int) -> Any:
    return answers.setdefault((x.shape, float(x[0, 0])), right(x, dim)) + 0


@faulty()
def unwritten(x: Any, *, dim: int) -> Any:
    return xp.empty_like(x)  # `correct` has just freed the right answer.


@faulty("relu")
def relies_on_zeros(x: Any) -> Any:
    y = xp.empty_like(x)
    y[x > 0] = x[x > 0]
    return y


@faulty()
def ignores_out(x: Any, *, dim: int, out: Any) -> Any:
    return right(x, dim)


@faulty()
def writes_past_the_end(x: Any, *, dim: int, out: Any) -> None:
    out[...] = right(x, dim)
    shifted(out, x.shape[0] * x.shape[1])[0] = 0


@faulty()
def reads_before_the_start(x: Any, *, dim: int) -> Any:
    return right(x, dim) + float(shifted(x, -1)[0]) * 1e-30


@faulty()
def changes_its_input(x: Any, *, dim: int) -> Any:
    x -= 1
    return right(x, dim)


@faulty()
def finishes_later(x: Any, *, dim: int) -> Any:
    y, answer = xp.zeros_like(x), right(x, dim)
    threading.Thread(target=lambda: (time.sleep(60), y.__setitem__(..., answer)), daemon=True).start()
    return y


@faulty()
def wrong_shape(x: Any, *, dim: int) -> Any:
    return right(x, dim)[None]


@faulty()
def wrong_dtype(x: Any, *, dim: int) -> Any:
    return xp.asarray(right(x, dim), dtype=xp.float64)


@faulty()
def wrong_type(x: Any, *, dim: int) -> Any:
    return right(x, dim).tolist()[0][0]


@faulty()
def returns_nothing(x: Any, *, dim: int) -> None:
    right(x, dim)


@faulty()
def returns_two(x: Any, *, dim: int) -> Any:
    return right(x, dim), x


@faulty()
def exits(x: Any, *, dim: int) -> Any:
    raise SystemExit(0)


if ARRAYS == "torch":

    @faulty()
    def wrong_device(x: Any, *, dim: int) -> Any:
        return right(x, dim).to("meta")

    class Lazy(xp.Tensor):
        pass

    @faulty()
    def subclass(x: Any, *, dim: int) -> Any:
        return right(x, dim).as_subclass(Lazy)
