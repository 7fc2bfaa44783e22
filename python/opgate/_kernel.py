"""The decorator that declares a kernel."""

import functools
import json
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic, Literal, ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")

#: The devices that each array library has.
_DEVICES = {"numpy": ["cpu"], "torch": ["cpu", "cuda"], "jax": ["cpu", "cuda"], "cupy": ["cuda"]}

#: Only the process that serves kernels sets this. It collects each kernel that is declared.
declared: "list[Kernel[..., Any]] | None" = None


class Unsupported(Exception):  # noqa: N818 (it is named after the status)
    """A kernel raises this to decline a case. The case's status is then `unsupported`."""


class Kernel(Generic[P, R]):
    """A function, with the op that it computes. Calling it calls the function."""

    def __init__(self, function: Callable[P, R], manifest: dict[str, Any], arrays: str, device: str) -> None:
        functools.update_wrapper(self, function, updated=())
        self.function = function
        self.manifest = manifest
        self.arrays = arrays
        self.device = device
        self.file = self.module = ""
        self.line = 0

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.function(*args, **kwargs)

    def name_in(self, namespace: Mapping[str, object]) -> str:
        """Its `name`, or else the variable that holds it, or else the function's name."""
        own = str(getattr(self.function, "__name__", "kernel"))
        variables = [name for name, value in namespace.items() if value is self]
        return str(self.manifest.get("name") or (variables[0] if variables and own not in variables else own))


def kernel(
    op: str | Sequence[str] | None = None,
    *,
    nodes: Sequence[Mapping[str, Any]] | None = None,
    ops: str | Sequence[str | Mapping[str, Any]] | None = None,
    when: str | None = None,
    precision: Mapping[str, Any] | None = None,
    let: Mapping[str, Any] | None = None,
    omit: str | Sequence[str] | None = None,
    name: str | None = None,
    arrays: Literal["numpy", "torch", "jax", "cupy"] = "numpy",
    device: Literal["cpu", "cuda"] | None = None,
) -> Callable[[Callable[P, R]], Kernel[P, R]]:
    """Declares that a function computes an op, so that opgate can test it.

    The arguments from `op` to `name` are the keys of a manifest. The function gets the op's inputs as arrays
    of the library `arrays`, in the memory of `device`, and the attributes that its parameters name. It
    returns the outputs or, if it has a parameter `out`, writes them there.
    """
    if callable(op) or (op is None and nodes is None):
        raise TypeError('a kernel needs `op` or `nodes`, as in @opgate.kernel(op="softmax")')
    if arrays not in _DEVICES:
        raise ValueError(f"`arrays` is one of {', '.join(_DEVICES)}, not {arrays!r}")
    chosen = device or _DEVICES[arrays][0]
    if chosen not in _DEVICES[arrays]:
        raise ValueError(
            f"with arrays={arrays!r}, `device` is {' or '.join(_DEVICES[arrays])}, not {device!r}"
        )
    if name is not None and (not name or "/" in name):
        raise ValueError(f"a kernel's name can't be empty or contain '/', as {name!r} does")
    keys = {
        "op": op,
        "nodes": nodes,
        "ops": ops,
        "when": when,
        "precision": precision,
        "let": let,
        "omit": omit,
        "name": name,
    }
    # A value that JSON can't hold is reported here, at the user's line.
    manifest = json.loads(json.dumps({k: v for k, v in keys.items() if v is not None}, allow_nan=False))
    caller = sys._getframe(1)
    place = (caller.f_code.co_filename, caller.f_lineno, caller.f_globals.get("__name__", ""))

    def declare(function: Callable[P, R]) -> Kernel[P, R]:
        if not callable(function):
            raise TypeError(f"a kernel is a function, not a {type(function).__name__}")
        made = Kernel(function, manifest, arrays, chosen)
        made.file, made.line, made.module = place
        if declared is not None:
            declared.append(made)
        return made

    return declare
