"""Mutates the catalogue's correct kernels, or the kernels named, and prints how many mutants were caught.

    python3 tools/studies/mutants/study.py build/bin/opgate FOLDER [KERNEL...] [-- OPTION...]

The options go to `opgate mutate`. Each kernel's results are kept in FOLDER, and a kernel that has results
there is not run again. The study ends with a random sample of the survivors, for a judgement of which are
equivalent.
"""

import argparse
import json
import random
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import Any

CATALOGUE = Path(__file__).resolve().parents[3] / "tests/faults"


def correct_kernels() -> list[str]:
    index = json.loads(re.sub(r"^//.*", "", (CATALOGUE / "index.json").read_text(), flags=re.MULTILINE))
    return [str(CATALOGUE / f"{name}.json") for name, entry in index.items() if not entry]


def results_of(program: str, kernel: str, folder: Path, options: list[str]) -> dict[str, Any]:
    file = folder / f"{Path(kernel).parent.name}_{Path(kernel).stem}.json"
    if not file.exists():
        command = [
            program,
            "mutate",
            "--kernel",
            kernel,
            "--json",
            str(file),
            "--out",
            str(folder / "out"),
            *options,
        ]
        subprocess.run(command, check=False, stdout=subprocess.DEVNULL)
    results: dict[str, Any] = json.loads(file.read_text()) if file.exists() else {}
    return results


def main() -> int:
    words = [*sys.argv[1:], "--"]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("program")
    parser.add_argument("folder", type=Path)
    parser.add_argument("kernels", nargs="*")
    parser.add_argument("--sample", type=int, default=60, help="how many survivors to print")
    arguments = parser.parse_args(words[: words.index("--")])
    options = words[words.index("--") + 1 : -1]
    arguments.folder.mkdir(parents=True, exist_ok=True)

    totals: Counter[str] = Counter()
    survivors = []
    for kernel in arguments.kernels or correct_kernels():
        results = results_of(arguments.program, kernel, arguments.folder, options)
        mutants = results.get("mutants", [])
        caught = sum(mutant["caught"] for mutant in mutants)
        print(f"{Path(kernel).stem:40} {caught:5} of {len(mutants)}", flush=True)
        totals.update(
            results.get("mutation", {}),
            tried=len(mutants),
            caught=caught,
            kernels_without_mutants=not mutants,
        )
        sources = {source["file"]: source["text"].splitlines() for source in results.get("sources", [])}
        survivors += [
            f"{Path(kernel).stem}: {mutant['file']}:{mutant['line']}:{mutant['column']}: {mutant['change']}\n"
            f"    {sources[mutant['file']][mutant['line'] - 1].strip()}"
            for mutant in mutants
            if not mutant["caught"]
        ]
    print(dict(totals))
    print("\n".join(sorted(random.Random(0).sample(survivors, min(arguments.sample, len(survivors))))))
    return 1 if totals["kernels_without_mutants"] else 0


if __name__ == "__main__":
    sys.exit(main())
