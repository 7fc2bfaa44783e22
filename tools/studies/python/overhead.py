"""Measures how much more a small case costs on a NumPy kernel than on the cpu backend."""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

KERNEL = Path(__file__).resolve().parents[3] / "examples/python/numpy_kernels.py"
CASES = {
    "op": "softmax",
    "attrs": {"dim": 1},
    "inputs": [{"shape": ["$rows", "$columns"]}],
    "sweep": {"rows": list(range(1, 21)), "columns": list(range(2, 102))},
}

with tempfile.TemporaryDirectory() as folder:
    file = Path(folder, "cases.json")
    file.write_text(json.dumps(CASES), encoding="utf-8")
    for option in ("--backend=cpu", f"--kernel={KERNEL}:softmax"):
        command = [sys.executable, "-m", "opgate", "run", str(file), option, "--jobs=1", "--json=-"]
        results = json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL))["results"]
        mean = statistics.mean(result["seconds"] for result in results)
        print(f"{option.split('=')[0]}: {mean * 1e6:.0f} us for each of {len(results)} cases")
