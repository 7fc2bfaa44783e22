"""Writes an expectations file for the ggml plugin from the results of whole runs, made without expectations.

    python expectations.py results.json... >examples/ggml/expectations/vulkan.json

Each failure must fit one of the traced faults below. Otherwise it is printed, and the exit status is 1.
"""

import json
import re
import sys
from collections import defaultdict
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

Json = dict[str, Any]

FAILURES = ("fail", "crash", "timeout", "error")
# An entry names a device by one of these words if it can, and otherwise by its whole name.
DEVICES = ("CPU", "llvmpipe", "NVIDIA")

# A pattern for "BACK-END OP STATUS ID KERNELS MESSAGE", and the fault that it means.
FAULTS = [
    (r"^CPU conv_transpose2d fail", "CONV_TRANSPOSE_2D computes only the first image of a batch"),
    (
        r"^\w+ cast fail \S*(to=|f32_)i32",
        "CPY does not saturate a float that i32 can't hold. ggml leaves that undefined",
    ),
    (r"^Vulkan .*ggml_type_size\(src->type\) == 2", "CPY aborts on 64-bit types, which supports_op accepts"),
    (
        r"^Vulkan .*dst->op != GGML_OP_GET_ROWS",
        "GET_ROWS aborts on an offset that is not aligned, which supports_op accepts",
    ),
    (
        r"^Vulkan \w*softmax fail .* SOFT_MAX",
        "SOFT_MAX loses the maximum of a row of more than 16,384 elements",
    ),
    (
        r"^Vulkan layer_norm fail",
        "NORM computes the variance as E[x^2] - E[x]^2, which cancels when the mean is large",
    ),
    (
        r"^Vulkan cumsum fail .* past the end",
        "CUMSUM writes past its output unless the rows are a multiple of 512, or fewer",
    ),
    (
        r"^Vulkan topk fail .* TOP_K",
        "TOP_K orders negative numbers wrongly for k = 1, and loses the largest magnitudes",
    ),
    (
        r"^Vulkan (rms|group)_norm crash .*maxComputeWorkGroupCount",
        "RMS_NORM and GROUP_NORM abort if they have more rows or groups than the device has workgroups",
    ),
    (r"^Vulkan cast fail \S*from=f32/to=bf16", "CPY turns some NaNs into -0 when it converts to bf16"),
    (
        r"^Vulkan (cast fail decode/layouts\S*offset|update_cache fail \S*kind=q)",
        "CPY from or to blocks ignores an offset that is not aligned",
    ),
    (r"^Vulkan get_rows fail \S*i32/use=long_rows", "GET_ROWS writes only half of a long row of i32"),
    (
        r"^Vulkan \w+ fail \S*(batch_strides|_id/views)\S* .*MUL_MAT",
        "MUL_MAT and MUL_MAT_ID ignore the stride between dense matrices",
    ),
]


def fault_of(result: Json, device: str) -> str | None:
    words = ["CPU" if device == "CPU" else "Vulkan", result["op"], result["status"], result["id"]]
    text = " ".join([*words, *"+".join(result.get("kernels", [])).split("+"), result.get("message", "")])
    return next((fault for pattern, fault in FAULTS if re.search(pattern, text, re.DOTALL)), None)


def globs_for(ids: set[str], others: list[str]) -> list[str]:
    """Few globs that match these ids and none of the others."""
    globs: list[str] = []
    for one in sorted(ids):
        if any(fnmatchcase(one, glob) for glob in globs):
            continue
        parts = one.split("/")
        near = [other for other in others if other.startswith(parts[0])]
        for index, part in enumerate(parts):
            wider = [*parts[:index], re.sub("=.*", "=*", part), *parts[index + 1 :]]
            glob = "/".join(wider)
            helps = sum(fnmatchcase(own, glob) for own in ids) > sum(
                fnmatchcase(own, "/".join(parts)) for own in ids
            )
            if helps and not any(fnmatchcase(other, glob) for other in near):
                parts = wider
        globs.append("/".join(parts))
    return globs


def main(files: list[str]) -> int:
    by_device: dict[str, dict[str, Json]] = defaultdict(dict)
    for file in files:
        run = json.loads(Path(file).read_text())
        if not run["context"]["complete"]:
            sys.exit(f"{file}: the run did not finish, so it may lack failures")
        full_name = run["context"]["device"]
        device = next((name for name in DEVICES if name in full_name), full_name)
        by_device[device] |= {result["id"]: result for result in run["results"]}

    if not any(by_device.values()):
        sys.exit("there are no results: name the results file of a whole run")

    entries, untraced = [], 0
    for device, results in by_device.items():
        ids: dict[tuple[str, str], set[str]] = defaultdict(set)
        for result in (result for result in results.values() if result["status"] in FAILURES):
            if fault := fault_of(result, device):
                ids[fault, result["status"]].add(result["id"])
            else:
                untraced += 1
                print(f"not traced: {result['id']} on {device}: {result.get('message')}", file=sys.stderr)
        for (fault, status), own in sorted(ids.items()):
            others = [
                one for one, result in results.items() if one not in own and result["status"] != "unsupported"
            ]
            entries.append(
                {"device": device, "status": status, "reason": fault, "id": globs_for(own, others)}
            )
    print(json.dumps({"format": "opgate.expectations", "version": 1, "expectations": entries}, indent=2))
    return 1 if untraced else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
