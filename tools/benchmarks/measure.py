"""Measures opgate itself, and prints Markdown: its time to a verdict, its memory, and its kernels' speed.

    python3 measure.py build/bin/opgate
    python3 measure.py build/bin/opgate --only kernels

It needs an otherwise idle machine. The parts `gemm` and `kernels` are for a GPU, and lavapipe leaves them
out unless asked. PyTorch is timed beside the kernels if this Python has it.
"""

import argparse
import importlib.util
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
SPEED_CASES = HERE.parents[1] / "cases" / "bench" / "speed.json"
ROUND = "/size=round"
MEMORY_POLL_SECONDS = 0.02


def small_cases(count: int, largest: int) -> Iterator[dict[str, object]]:
    """Cases that cycle through five common ops, with random sizes from 1 to `largest`."""
    sizes = random.Random(0)
    for group in range(count // 5):
        m, n, k = (sizes.randint(1, largest) for _ in range(3))
        calls: list[tuple[str, dict[str, object], list[list[int]]]] = [
            ("add", {}, [[m, n], [1, n]]),
            ("tanh", {}, [[m, n]]),
            ("softmax", {"dim": -1}, [[m, n]]),
            ("layer_norm", {"normalized_shape": [n]}, [[m, n]]),
            ("linear", {}, [[m, k], [n, k]]),
        ]
        for op, attrs, shapes in calls:
            yield {
                "name": f"{op}/{group}",
                "op": op,
                "attrs": attrs,
                "inputs": [{"shape": s} for s in shapes],
            }


def peak_megabytes(pid: int) -> float:
    """The process's peak resident memory, or 0 once it has ended."""
    with suppress(OSError):
        for line in Path(f"/proc/{pid}/status").read_text().splitlines():
            if line.startswith("VmHWM:"):
                return int(line.split()[1]) * 1024 / 1e6
    return 0


def children(pid: int) -> Iterator[int]:
    for status in Path("/proc").glob("[0-9]*/status"):
        with suppress(OSError):
            if f"\nPPid:\t{pid}\n" in status.read_text():
                yield int(status.parent.name)


@dataclass
class Meter:
    opgate: Path
    folder: Path
    options: list[str]
    throughput_file: Path | None

    def case_file(self, count: int, largest: int) -> Path:
        path = self.folder / f"small-{count}.json"
        path.write_text(json.dumps({"cases": list(small_cases(count, largest))}))
        return path

    def device(self) -> tuple[str, str]:
        """The name and driver of the device that opgate uses by default."""
        results = self.folder / "device.json"
        self.seconds("device", self.case_file(5, 1), "--json", results)
        context = json.loads(results.read_text())["context"]
        return context["device"], context["driver"]

    def start(self, caches: str, *arguments: str | Path) -> subprocess.Popen[bytes]:
        """Starts `opgate run`. Its own cache and the driver's are empty when `caches` is a new name."""
        folder = self.folder / "caches" / caches
        folder.mkdir(parents=True, exist_ok=True)
        variables = ("OPGATE_CACHE_DIR", "MESA_SHADER_CACHE_DIR", "__GL_SHADER_DISK_CACHE_PATH")
        return subprocess.Popen(
            [self.opgate, "run", *arguments, *self.options],
            env=os.environ | dict.fromkeys(variables, str(folder)),
            stdout=subprocess.DEVNULL,
        )

    @staticmethod
    def finish(run: subprocess.Popen[bytes]) -> None:
        if run.wait() != 0:
            raise subprocess.CalledProcessError(run.returncode, run.args)

    def seconds(self, caches: str, *arguments: str | Path) -> float:
        begun = time.monotonic()
        self.finish(self.start(caches, *arguments))
        return time.monotonic() - begun

    def cold_and_warm(self, label: str, cold_runs: int, warm_runs: int, *arguments: str | Path) -> None:
        cold = [self.seconds(f"{label} {run}", *arguments) for run in range(cold_runs)]
        warm = [self.seconds(f"{label} 0", *arguments) for _ in range(warm_runs)]
        print(f"| {label} | {statistics.median(cold):.2f} | {statistics.median(warm):.2f} |", flush=True)

    def verdict(self) -> None:
        print("| work | cold, s | warm, s |\n| --- | --- | --- |")
        small = self.case_file(2000, 200)
        self.cold_and_warm("one small case", 5, 15, self.case_file(5, 200), "--filter", "add/*")
        self.cold_and_warm("small cases", 3, 5, self.throughput_file or small)

    def suite(self) -> None:
        print("| work | cold, s | warm, s |\n| --- | --- | --- |")
        self.cold_and_warm("the default suite", 1, 1)

    def scale(self) -> None:
        print("| cases | seconds | supervisor, MB | largest worker, MB |\n| --- | --- | --- | --- |")
        self.seconds("scale", self.case_file(20_000, 32))
        for count in (20_000, 200_000):
            cases = self.case_file(count, 32)
            begun = time.monotonic()
            run = self.start("scale", cases, "--json", self.folder / "scale.json")
            supervisor = worker = 0.0
            workers: list[int] = []
            while run.poll() is None:
                supervisor = max(supervisor, peak_megabytes(run.pid))
                peaks = [peak for peak in map(peak_megabytes, workers) if peak > 0]
                if not peaks:
                    workers = list(children(run.pid))
                worker = max([worker, *peaks])
                time.sleep(MEMORY_POLL_SECONDS)
            self.finish(run)
            print(
                f"| {count:,} | {time.monotonic() - begun:.1f} | {supervisor:.0f} | {worker:.0f} |",
                flush=True,
            )

    def gemm(self) -> None:
        print("| work | cold, s | warm, s |\n| --- | --- | --- |")
        self.cold_and_warm("the 4,096³ product", 1, 1, SPEED_CASES, "--filter", "*/gemm_f32/size=round")

    def bench(self, results: Path, repetitions: int, *selection: str) -> dict[str, float]:
        """Times some of the speed cases, in microseconds. They must all pass."""
        command: list[str | Path] = [self.opgate, "bench", SPEED_CASES, "--repetitions", str(repetitions)]
        subprocess.run([*command, *selection, "--json", results, *self.options], check=True)
        timed = json.loads(results.read_text())["opgate"]["results"]
        return {result["id"]: result["device_us"] for result in timed if result.get("timing")}

    def kernels(self) -> None:
        results = self.folder / "round.json"
        times = self.bench(results, 3, "--filter", f"*{ROUND}")
        if importlib.util.find_spec("torch"):
            print(flush=True)
            peer: list[str | Path] = [sys.executable, HERE / "peer_pytorch.py", SPEED_CASES]
            subprocess.run([*peer, "--filter", f"*{ROUND}", "--opgate", results], check=True)
        print(flush=True)
        beside = self.bench(self.folder / "beside.json", 1, "--exclude", f"*{ROUND}")
        print("\n| case | round, µs | one less | one more |\n| --- | --- | --- | --- |")
        for case_id, own in times.items():
            name = case_id.removesuffix(ROUND)
            others = (beside.get(f"{name}/size={size}") for size in ("less", "more"))
            cells = [f"{other:,.1f} ({own / other:.0%})" if other else "" for other in others]
            print(f"| {name} | {own:,.1f} | {' | '.join(cells)} |")


def main() -> None:
    parts = ("verdict", "suite", "scale", "gemm", "kernels")
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("opgate", type=Path, help="the program")
    parser.add_argument("--only", action="append", choices=parts, help="one part; repeatable")
    parser.add_argument("--device", help="as for opgate run")
    parser.add_argument("--small-cases", type=Path, help="a case file in place of the 2,000 small cases")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        device = ["--device", options.device] if options.device else []
        meter = Meter(options.opgate.resolve(), Path(folder), device, options.small_cases)
        try:
            name, driver = meter.device()
            print(f"{name}, {driver}; {len(os.sched_getaffinity(0))} cores")
            for part in options.only or (parts[:-2] if name.startswith("llvmpipe") else parts):
                print(flush=True)
                getattr(meter, part)()
        except (OSError, subprocess.CalledProcessError) as error:
            sys.exit(f"measure.py: {error}")


if __name__ == "__main__":
    main()
