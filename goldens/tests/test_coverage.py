"""Every op that a model may need is either checked against PyTorch, or named in the manual as left out."""

import json
import re
from fnmatch import fnmatch
from pathlib import Path

import torch
from conftest import ROOT, opgate


def core_overloads() -> set[str]:
    names = (
        name.removeprefix("aten::")
        for name in torch._C._dispatch_get_all_op_names()
        if name.startswith("aten::")
    )
    packets = {name.split(".")[0] for name in names}
    return {
        f"{name}.{overload}"
        for name in packets
        for overload in getattr(torch.ops.aten, name).overloads()
        if torch.Tag.core in getattr(getattr(torch.ops.aten, name), overload).tags
    }


def executorch_overloads() -> set[str]:
    return set(Path(__file__).with_name("executorch_vulkan_ops.txt").read_text().split("\n", 1)[1].split())


def left_out_patterns() -> list[str]:
    section = (ROOT / "docs" / "ops.md").read_text().split("## What is left out")[1].split("\n## ")[0]
    first_column = [line.split("|")[1] for line in section.splitlines() if line.startswith("| `")]
    return re.findall(r"`([^`]+)`", " ".join(first_column))


def test_each_op_has_passing_goldens_or_is_listed_as_left_out(tmp_path: Path) -> None:
    core, executorch, patterns = core_overloads(), executorch_overloads(), left_out_patterns()
    assert len({name.split(".")[0] for name in core}) > 150
    assert len(executorch) > 100
    needed = set()
    for name in sorted(core | executorch):
        described = opgate("ops", f"aten.{name}")
        is_left_out = any(fnmatch(name.split(".")[0], pattern) for pattern in patterns)
        assert (described.returncode != 0) == is_left_out, (
            f"{name}: {described.stderr or 'it is listed, but exists'}"
        )
        if not is_left_out:
            needed.add(re.split(r"\W", described.stdout)[0])

    files = [file for file in (ROOT / "goldens" / "data").glob("*/*.json") if file.stem in needed]
    report = tmp_path / "results.json"
    finished = opgate("run", *files, "--shrink", "0", "--json", report, "--out", tmp_path)
    assert finished.returncode == 0, finished.stdout
    results = json.loads(report.read_text())["results"]
    checked = {
        result["id"].split("/")[1]
        for result in results
        if result["status"] == "pass" and not result.get("weak")
    }
    assert needed - checked == set()
