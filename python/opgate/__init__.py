"""Tests kernels that are called from Python, with derived error bounds in place of tolerances."""

from opgate._assert import WeakInputsError, assert_correct
from opgate._kernel import Kernel, Unsupported, kernel
from opgate._program import Error, NoDeviceError
from opgate._results import Mismatch, Result, Results
from opgate._run import run

__all__ = [
    "Error",
    "Kernel",
    "Mismatch",
    "NoDeviceError",
    "Result",
    "Results",
    "Unsupported",
    "WeakInputsError",
    "assert_correct",
    "kernel",
    "run",
]
