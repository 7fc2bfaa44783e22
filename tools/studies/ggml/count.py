"""Counts the cases of ggml's test-backend-ops that have a counterpart with a derived bound.

test-backend-ops support -b CPU --output csv >listing.csv
python count.py write listing.csv cases
python count.py run cases results-cpu --device CPU -- opgate run --backend libopgate_ggml.so
python count.py table cases results-cpu results-vulkan
"""

import argparse
import json
import re
import subprocess
from collections import Counter, defaultdict
from pathlib import Path

from counterparts import CONVERTERS, NO_CASE, Json, counterparts

# From the best outcome to the worst. With several devices, a case gets its best.
OUTCOMES = ["counted", "no device", "weak", "other ops", "not built", "no pass", "not run", "no case"]


def write(listing: Path, folder: Path) -> None:
    """Writes one file for each option of the plugin that the cases need."""
    files: dict[str, list[Json]] = defaultdict(list)
    for case in counterparts(listing):
        files["".join(case.pop("tags", [])) or "plain"].append(case)
    folder.mkdir(parents=True, exist_ok=True)
    for option, cases in files.items():
        (folder / f"{option}.json").write_text("[\n" + ",\n".join(map(json.dumps, cases)) + "\n]\n")


def run(folder: Path, results: Path, device: str, command: list[str]) -> None:
    results.mkdir(parents=True, exist_ok=True)
    for file in sorted(file for file in folder.glob("*.json") if file.stem != NO_CASE):
        options = device if file.stem == "plain" else f"{device},{file.stem}"
        subprocess.run([*command, file, "--device", options, "--json", results / file.name], check=False)


def is_same_op(name: str, kernels: list[str]) -> bool:
    """Whether ggml ran the op of that name, and no copy or other op that its own case lacks."""
    op = name.split("/")[0]
    ran = set(kernels) - {"VIEW"}
    # ggml's cases with several products add them up.
    return ran == {op} or (op == "MUL_MAT" and ran == {"MUL_MAT", "ADD"})


def outcome_of(result: Json) -> str:
    if result["status"] == "unsupported":
        built = re.match(r"ggml builds it as (\S+), but", result["message"])
        return "no device" if built and is_same_op(result["id"], [built[1]]) else "not built"
    if result["status"] != "pass":
        return "no pass"
    if not is_same_op(result["id"], result["kernels"]):
        return "other ops"
    return "weak" if result.get("weak") else "counted"


def table(folder: Path, runs: list[Path]) -> None:
    outcomes = {
        case["name"]: "no case" if file.stem == NO_CASE else "not run"
        for file in folder.glob("*.json")
        for case in json.loads(file.read_text())
    }
    for file in (file for results in runs for file in results.glob("*.json")):
        for result in json.loads(file.read_text())["results"]:
            outcomes[result["id"]] = min(outcomes[result["id"]], outcome_of(result), key=OUTCOMES.index)
    print("| op | cases |", " | ".join(OUTCOMES), "|")
    print("| --- " * (2 + len(OUTCOMES)) + "|")
    for op in [*CONVERTERS, "all"]:
        counts = Counter(outcome for name, outcome in outcomes.items() if op in (name.split("/")[0], "all"))
        print(
            f"| {op} | {counts.total():,} |", " | ".join(f"{counts[outcome]:,}" for outcome in OUTCOMES), "|"
        )
    print(f"\n{counts['counted'] / counts.total():.1%} counted")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(required=True)
    writing, running, counting = (commands.add_parser(step.__name__) for step in (write, run, table))
    writing.add_argument("listing", type=Path)
    for command, step in ((writing, write), (running, run), (counting, table)):
        command.add_argument("folder", type=Path)
        command.set_defaults(step=step)
    running.add_argument("results", type=Path)
    running.add_argument("--device", required=True)
    running.add_argument("command", nargs="+")
    counting.add_argument("runs", type=Path, nargs="+")
    arguments = vars(parser.parse_args())
    arguments.pop("step")(**arguments)


if __name__ == "__main__":
    main()
