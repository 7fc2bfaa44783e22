"""Times the single-op cases of opgate case files with PyTorch on CUDA, beside opgate's own times.

    opgate bench cases.json --json bench.json
    python3 peer_pytorch.py cases.json --opgate bench.json

A time is the median over replays of a CUDA graph, with TF32 off and on uniform random data.
"""

import argparse
import fnmatch
import functools
import itertools
import json
import re
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch

Json = Any
Run = Callable[[], object]

DTYPES = {
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f32": torch.float32,
    "f64": torch.float64,
    "bool": torch.bool,
}
COPY_WARM_UP_SECONDS = 0.5
REPLAY_MICROSECONDS = 2000
REPLAYS = 25
COPY_BYTES = 1 << 30
# No cache holds this many bytes, so a case that moves them runs at the memory's speed.
UNCACHED_BYTES = 1 << 28


class NoPeerError(Exception):
    """This case cannot be expressed in PyTorch."""


def read_json(path: Path) -> Json:
    """Reads JSON that may have comments."""
    string_or_comment = r'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/'
    return json.loads(re.sub(string_or_comment, r"\1", path.read_text("utf-8-sig"), flags=re.DOTALL))


def label(value: Json) -> str:
    if isinstance(value, list):
        return "x".join(map(label, value))
    return value if isinstance(value, str) else json.dumps(value)


def substitute(node: Json, point: dict[str, Json]) -> Json:
    if isinstance(node, list):
        return [substitute(item, point) for item in node]
    if isinstance(node, dict):
        return {key: substitute(item, point) for key, item in node.items()}
    if not (isinstance(node, str) and node.startswith("$")):
        return node
    value: Json = point
    for key in node[1:].split("."):
        value = substitute(value[key], point)
    return value


def read_cases(path: Path) -> Iterator[tuple[str, Json]]:
    """Yields each case's id, and the case with those values of its sweep."""
    document = read_json(path)
    cases = document if isinstance(document, list) else document.get("cases", [document])
    for index, case in enumerate(cases):
        sweep = case.pop("sweep", {})
        axes = [
            list(axis.items()) if isinstance(axis, dict) else [(label(value), value) for value in axis]
            for axis in sweep.values()
        ]
        for choice in itertools.product(*axes):
            point = dict(zip(sweep, choice, strict=True))
            suffix = "".join(f"/{axis}={text}" for axis, (text, _) in point.items())
            expanded = substitute(case, {axis: value for axis, (_, value) in point.items()})
            yield expanded.get("name", f"{path.stem}/{index}") + suffix, expanded


def make_input(spec: Json, case: Json) -> torch.Tensor:
    dtype = spec.get("dtype", case.get("dtype", "f32"))
    layout = spec.get("layout", case.get("layout", "contiguous"))
    if dtype not in DTYPES or layout not in ("contiguous", "transposed", "channels_last"):
        raise NoPeerError(f"an input is {dtype} with layout {label(layout)}")
    values = torch.rand(spec["shape"], device="cuda") * 2 - 1
    tensor = values > 0 if dtype == "bool" else values.to(DTYPES[dtype])
    if layout == "transposed" and tensor.dim() >= 2:
        return tensor.mT.contiguous().mT
    if layout == "channels_last" and tensor.dim() >= 3:
        channels = 0 if tensor.dim() == 3 else 1
        return tensor.movedim(channels, -1).contiguous().movedim(-1, channels)
    return tensor


def make_run(case: Json) -> Run:
    """Binds a case to the first ATen overload that takes it: inputs in order, and attributes by name."""
    if not hasattr(torch.ops.aten, case.get("op", "a graph")):
        raise NoPeerError("it is not one ATen op")
    inputs = [spec and make_input(spec, case) for spec in case["inputs"]]
    attrs = dict(case.get("attrs", {}))
    if case["op"] == "clone":
        attrs["memory_format"] = torch.contiguous_format
    packet = getattr(torch.ops.aten, case["op"])
    problem = "no overload takes its operands"
    for overload in (getattr(packet, name) for name in packet.overloads()):
        operands = [a.name for a in overload._schema.arguments if "Tensor" in str(a.type) and not a.is_out]
        if len(operands) < len(inputs):
            continue
        arguments = dict(zip(operands, inputs, strict=False)) | attrs
        run = functools.partial(overload, **arguments)
        try:
            run()
        except RuntimeError as error:
            problem = str(error).splitlines()[0]
            continue
        return run
    raise NoPeerError(problem)


def replay_microseconds(graph: torch.cuda.CUDAGraph) -> float:
    start, end = (torch.Event("cuda", enable_timing=True) for _ in range(2))
    start.record()
    graph.replay()
    end.record()
    end.synchronize()
    return 1000 * start.elapsed_time(end)


def capture(run: Run, runs: int) -> torch.cuda.CUDAGraph:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(runs):
            run()
    return graph


def microseconds(run: Run, warm_up_seconds: float) -> float:
    """The median time of one run. A graph holds enough runs to hide its own launch."""
    once = capture(run, 1)
    runs = max(1, round(REPLAY_MICROSECONDS / min(replay_microseconds(once) for _ in range(3))))
    graph = capture(run, runs)
    warm = time.monotonic() + warm_up_seconds
    while time.monotonic() < warm:
        replay_microseconds(graph)
    return statistics.median(replay_microseconds(graph) for _ in range(REPLAYS)) / runs


def copy_bandwidth() -> float:
    """In GB/s, counting the bytes read and written: the better of the driver's copy and a kernel's."""
    source = torch.rand(COPY_BYTES // 4, device="cuda")
    target = torch.empty_like(source)
    copies: list[Run] = [lambda: target.copy_(source), lambda: torch.neg(source, out=target)]
    best = min(microseconds(copy, COPY_WARM_UP_SECONDS) for copy in copies)
    return 2 * COPY_BYTES / best / 1000


def opgate_times(path: Path) -> dict[str, tuple[float, float]]:
    """Each timed case's microseconds, and the fewest bytes that it must move."""
    results = read_json(path)["opgate"]["results"]
    timings = {result["id"]: result["timing"] for result in results if result.get("timing")}
    return {
        case_id: (statistics.median(map(statistics.median, timing["samples_us"])), timing["bytes"])
        for case_id, timing in timings.items()
    }


def print_means(speeds: dict[str, float]) -> None:
    """Sums up opgate's speeds relative to PyTorch's: of all cases, and of those whose id has "conv"."""
    convolutions = {case_id: speed for case_id, speed in speeds.items() if "conv" in case_id}
    for title, group in (("cases", speeds), ("convolutions", convolutions)):
        if group:
            mean, worst = statistics.geometric_mean(group.values()), min(group, key=group.__getitem__)
            print(f"\n{len(group)} {title}: geometric mean {mean:.2f}, worst {group[worst]:.2f} ({worst})")


def print_table(theirs: dict[str, float], ours: dict[str, tuple[float, float]], copy: float) -> None:
    rates = [
        size / min(own, theirs.get(case_id, own)) / 1000
        for case_id, (own, size) in ours.items()
        if size >= UNCACHED_BYTES
    ]
    best = max([copy, *rates])
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    print(f"A copy moves {copy:,.0f} GB/s; the best bandwidth of any run here is {best:,.0f} GB/s.\n")
    print("| case | PyTorch, µs | opgate, µs | of PyTorch's speed | of the best bandwidth |")
    print("| --- | --- | --- | --- | --- |")
    for case_id, peer in theirs.items():
        cells = " | | "
        if case_id in ours:
            own, size = ours[case_id]
            cells = f"{own:,.1f} | {peer / own:.2f} | {size / own / 1000 / best:.1%}"
        print(f"| {case_id} | {peer:,.1f} | {cells} |")
    print_means({case_id: peer / ours[case_id][0] for case_id, peer in theirs.items() if case_id in ours})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("files", nargs="+", type=Path, help="case files")
    parser.add_argument("--opgate", type=Path, help="what `opgate bench --json` wrote for them on this card")
    parser.add_argument("--filter", default="*", help="time only the ids that match this glob")
    parser.add_argument(
        "--warmup", type=float, default=2, help="seconds; by default 2, as opgate gives a large case"
    )
    options = parser.parse_args()
    try:
        cases = [case for path in options.files for case in read_cases(path)]
        ours = opgate_times(options.opgate) if options.opgate else {}
    except (OSError, ValueError, KeyError) as error:
        parser.error(f"the files must be case files, and --opgate the output of a bench: {error!r}")
    if not torch.cuda.is_available():
        sys.exit("PyTorch finds no CUDA device")
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False

    theirs: dict[str, float] = {}
    for case_id, case in cases:
        if fnmatch.fnmatchcase(case_id, options.filter):
            try:
                theirs[case_id] = microseconds(make_run(case), options.warmup)
            except NoPeerError as reason:
                print(f"{case_id} is left out: {reason}", file=sys.stderr)
    print_table(theirs, ours, copy_bandwidth())


if __name__ == "__main__":
    main()
