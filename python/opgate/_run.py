"""Runs cases on a kernel, from Python."""

import hashlib
import importlib
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from opgate import _kernel
from opgate._kernel import Kernel
from opgate._program import Error, results_of
from opgate._results import Results

_PICKLED_KERNEL = """\
import pickle

kernel = pickle.loads({pickled!r})
kernel.manifest["name"] = {name!r}
"""


class StopImport(BaseException):
    """Ends the import of a script that calls `run` on its own kernels, which would otherwise never end."""


def _argument_for(kernel: Kernel[..., Any], out: Path) -> str:
    """What `--kernel` needs. A kernel that no import defines is pickled into a file of its own."""
    namespace = vars(sys.modules[kernel.module]) if kernel.module in sys.modules else {}
    name = kernel.name_in(namespace)
    is_global = any(value is kernel for value in namespace.values())
    if (
        is_global
        and namespace.get("__file__")
        and kernel.file.endswith(".py")
        and Path(kernel.file).is_file()
    ):
        return f"{kernel.file}:{name}"
    try:
        pickled = importlib.import_module("cloudpickle").dumps(kernel)
    except ImportError:
        raise Error(f"{name}: define the kernel at the top level of a file, or install cloudpickle") from None
    path = out / f"kernel_{hashlib.sha256(pickled).hexdigest()[:12]}.py"
    out.mkdir(parents=True, exist_ok=True)
    path.write_text(_PICKLED_KERNEL.format(pickled=pickled, name=name), encoding="utf-8")
    return str(path)


def run(
    kernel: Kernel[..., Any] | str | os.PathLike[str],
    *paths: str | os.PathLike[str],
    filter: str | Sequence[str] = (),
    exclude: str | Sequence[str] = (),
    seed: int = 0,
    jobs: int | None = None,
    timeout: float | None = None,
    shrink: int | None = None,
    out: str | os.PathLike[str] = "opgate-out",
    options: Sequence[str] = (),
) -> Results:
    """Does what `opgate run --kernel KERNEL PATH...` does, and returns the results.

    The keywords are that command's options, and `options` holds any others. The kernel runs in other
    processes, which import its file. Raises Error if nothing could be run.
    """
    if _kernel.declared is not None:
        raise StopImport
    if not isinstance(kernel, Kernel | str | os.PathLike):
        raise TypeError(f"{kernel!r} is not a kernel; decorate it with @opgate.kernel(op=...)")
    argument = _argument_for(kernel, Path(out)) if isinstance(kernel, Kernel) else os.fspath(kernel)
    single = {
        "kernel": argument,
        "seed": seed,
        "jobs": jobs,
        "timeout": timeout,
        "shrink": shrink,
        "out": os.fspath(out),
    }
    words = [f"--{option}={value}" for option, value in single.items() if value is not None]
    for option, globs in (("filter", filter), ("exclude", exclude)):
        words += [f"--{option}={glob}" for glob in ([globs] if isinstance(globs, str) else globs)]
    return results_of(["run", *(str(Path(path).absolute()) for path in paths), *words, *options])
