"""Compares the times that `opgate bench` gives the Triton example with those of a CUDA graph of it."""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import torch

EXAMPLES = Path(__file__).resolve().parents[3] / "examples/python"
SHAPES = [(64, 1024), (1024, 1024), (4096, 4096)]

with tempfile.TemporaryDirectory() as folder:
    cases = [
        {"name": str(s), "op": "softmax", "attrs": {"dim": -1}, "inputs": [{"shape": s}]} for s in SHAPES
    ]
    Path(folder, "cases.json").write_text(json.dumps(cases), encoding="utf-8")
    words = [
        "bench",
        f"{folder}/cases.json",
        f"--kernel={EXAMPLES}/triton_softmax.py",
        "--json=-",
        *sys.argv[1:],
    ]
    results = json.loads(subprocess.check_output([sys.executable, "-m", "opgate", *words]))["opgate"][
        "results"
    ]

sys.path.insert(0, str(EXAMPLES))
softmax = __import__("triton_softmax").softmax


def graph_microseconds(x: torch.Tensor, calls: int = 500) -> float:
    softmax(x)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(calls):
            softmax(x)
    times = []
    for _ in range(30):
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end) * 1e3 / calls)
    return statistics.median(times)


for shape, result in zip(SHAPES, results, strict=True):
    # opgate's input starts after a guard of 256 bytes, and the place in memory affects the time.
    for offset in (64, 0):
        x = (torch.rand(offset + shape[0] * shape[1], device="cuda") * 2 - 1)[offset:].view(shape)
        graph, ours = graph_microseconds(x), result["device_us"]
        print(f"{shape}, offset {offset}: bench {ours:.3f} us, graph {graph:.3f} us, {ours / graph - 1:+.1%}")
