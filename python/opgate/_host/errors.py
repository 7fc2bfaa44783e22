"""What can go wrong in a call, and how it is told."""

import traceback
from pathlib import Path

_PACKAGE = str(Path(__file__).parent.parent)
_OWN_FRAMES = (f"{_PACKAGE}/_", "<frozen importlib")
_LONGEST_TRACEBACK = 4000


class FaultError(Exception):
    """The kernel broke a rule. This fails the case."""


class DeviceError(Exception):
    """A call of the device's driver failed."""

    def __init__(self, message: str, code: int = 0) -> None:
        super().__init__(message)
        self.code = code


def summary(error: BaseException) -> str:
    """The exception's type and the first line of its message."""
    text = error.msg if isinstance(error, SyntaxError) else str(error)
    return ": ".join([type(error).__name__, *text.strip().splitlines()[:1]])


def traceback_of(error: BaseException) -> str:
    """As Python prints it, without opgate's own frames."""
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith(_OWN_FRAMES)]
    text = "".join(report.format()).rstrip()
    half = _LONGEST_TRACEBACK // 2
    return text if len(text) <= _LONGEST_TRACEBACK else f"{text[:half]}\n...\n{text[-half:]}"
