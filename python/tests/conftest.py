import json
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

pytest_plugins = ["pytester"]

KERNELS = Path(__file__).parent / "kernels"
EXAMPLES = Path(__file__).parents[2] / "examples/python"


@dataclass
class Done:
    status: int
    text: str
    document: dict[str, Any]

    @property
    def results(self) -> list[dict[str, Any]]:
        return list(self.document["results"])


class Folder:
    """The current folder of a test, in which it writes files and runs the command."""

    def write(self, name: str, text: str) -> str:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return name

    def kernels(self, text: str, name: str = "k.py") -> str:
        """The text starts at line 3."""
        return self.write(name, "import numpy as np\nimport opgate\n" + textwrap.dedent(text).lstrip("\n"))

    def cases(self, *cases: dict[str, Any]) -> str:
        return self.write("cases.json", json.dumps([{"name": str(i)} | case for i, case in enumerate(cases)]))

    def command(self, *words: object) -> Done:
        Path("results.json").unlink(missing_ok=True)
        command = [sys.executable, "-m", "opgate", *map(str, words), "--json=results.json", "--jobs=1"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        document = json.loads(Path("results.json").read_bytes()) if Path("results.json").exists() else {}
        return Done(done.returncode, done.stdout + done.stderr, document)

    def run(self, kernel: object, *cases: dict[str, Any], options: tuple[str, ...] = ("--shrink=0",)) -> Done:
        return self.command("run", self.cases(*cases), "--kernel", kernel, *options)


@pytest.fixture
def folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Folder:
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPGATE_PYTHON", sys.executable)
    monkeypatch.setenv("VK_DRIVER_FILES", "no-such-driver.json")  # Python kernels need no Vulkan.
    return Folder()


def case(op: str, *shapes: list[int], **keys: Any) -> dict[str, Any]:
    return {"op": op, "inputs": [{"shape": shape} for shape in shapes]} | keys
