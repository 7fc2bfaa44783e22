import io
import json
import os
import subprocess
from collections.abc import Callable
from contextlib import redirect_stderr
from pathlib import Path
from typing import Any
from unittest import mock

import pytest

from opgate_goldens.__main__ import main

ROOT = Path(__file__).parents[2]

#: Runs `opgate run` with these arguments, and returns each id's status.
Run = Callable[..., dict[str, str]]


def opgate(*arguments: str | Path) -> subprocess.CompletedProcess[str]:
    program = os.environ.get("OPGATE", ROOT / "build" / "bin" / "opgate")
    return subprocess.run([program, *arguments], capture_output=True, text=True, check=False)


def run_command(*arguments: str | Path) -> tuple[int, str]:
    """Runs `opgate-goldens` in this process, and returns its exit status and its errors."""
    errors = io.StringIO()
    with mock.patch("sys.argv", ["opgate-goldens", *map(str, arguments)]), redirect_stderr(errors):
        try:
            main()
        except SystemExit as stop:
            return int(stop.code or 0), errors.getvalue()
    return 0, errors.getvalue()


def all_cases(path: Path) -> Any:
    return json.loads(path.read_text())["cases"]


def only_case(path: Path) -> Any:
    (case,) = all_cases(path)
    return case


@pytest.fixture
def run(tmp_path: Path) -> Run:
    def statuses(*arguments: str | Path) -> dict[str, str]:
        report = tmp_path / "results.json"
        finished = opgate("run", *arguments, "--shrink", "0", "--json", report, "--out", tmp_path / "out")
        assert finished.returncode in (0, 1), finished.stderr
        return {result["id"]: result["status"] for result in json.loads(report.read_text())["results"]}

    return statuses
