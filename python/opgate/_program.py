"""Finds the opgate program, and calls it."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from opgate._results import Results

_BAD_INPUT = 2
_NO_DEVICE = 3


class Error(Exception):
    """A kernel's declaration, a case or an option is not valid. Nothing was tested."""


class NoDeviceError(Error):
    """The kernel's device is not available."""


def find_program() -> str:
    package = Path(__file__).parent
    places = [
        package / "_program/bin/opgate",  # In a wheel.
        Path(os.path.normpath(package / "../../../../bin/opgate")),  # In share/opgate/python.
        package.parent.parent / "build/bin/opgate",  # In a checkout.
    ]
    found = os.environ.get("OPGATE_PROGRAM") or next((str(path) for path in places if path.is_file()), None)
    if found is None or shutil.which(found) is None:
        raise Error(f"the opgate program is not at {found or places[0]}; build it, or set OPGATE_PROGRAM")
    return found


def call(arguments: Sequence[str]) -> subprocess.CompletedProcess[str]:
    """Runs a command. Kernels run in this same Python, and can import what this process can."""
    path = os.pathsep.join(os.path.abspath(folder) for folder in sys.path)  # noqa: PTH100
    done = subprocess.run(
        [find_program(), *arguments],
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        env=os.environ | {"OPGATE_PYTHON": sys.executable, "PYTHONPATH": path},
        check=False,
    )
    if done.returncode == _NO_DEVICE:
        raise NoDeviceError(done.stderr.strip())
    if done.returncode == _BAD_INPUT or done.returncode < 0:
        raise Error(done.stderr.strip() or f"opgate ended with status {done.returncode}")
    return done


def results_of(arguments: Sequence[str]) -> Results:
    done = call([*arguments, "--json", "-"])
    if not done.stdout:
        raise Error(done.stderr.strip())
    return Results.from_json(json.loads(done.stdout), done.stderr)
