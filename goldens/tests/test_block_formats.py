"""Checks opgate's block formats against the `gguf` package, and its fp8 formats against PyTorch."""

import json
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import pytest
import torch
from conftest import Run, opgate
from numpy.typing import NDArray

#: The `gguf` package decodes at least these.
DECODED = ["q4_0", "q4_1", "q5_0", "q5_1", "q8_0", "q2_K", "q3_K", "q4_K", "q5_K", "q6_K"]
DECODED += ["iq4_nl", "iq4_xs", "tq1_0", "tq2_0"]
ENCODED = ["q4_0", "q4_1", "q5_0", "q5_1", "q8_0", "tq1_0", "tq2_0"]
#: These are checked if the installed version has them.
NEWER = [name for name in ("mxfp4", "nvfp4") if hasattr(gguf.quants, name.upper())]
BACKENDS = ["cpu", "vulkan"]


def ggml_type(name: str) -> Any:
    return gguf.GGMLQuantizationType[name.upper()]


def saved(folder: Path, name: str, array: NDArray[Any], shape: list[int], dtype: str) -> dict[str, Any]:
    array.tofile(folder / name)
    return {"shape": shape, "dtype": dtype, "file": name}


def cast_case(name: str, given: dict[str, Any], golden: dict[str, Any]) -> dict[str, Any]:
    call = {"op": "cast", "attrs": {"dtype": golden["dtype"]}, "inputs": [given], "outputs": [golden]}
    return {"name": name, **call}


def case_file(folder: Path, cases: list[dict[str, Any]]) -> Path:
    path = folder / "cases.json"
    path.write_text(json.dumps({"version": 1, "cases": cases}))
    return path


def random_blocks(name: str) -> tuple[NDArray[np.uint8], NDArray[np.float32]]:
    """Blocks of random bytes, and their values. Those with a scale that is not finite are left out."""
    size = gguf.GGML_QUANT_SIZES[ggml_type(name)][1]
    blocks = np.random.default_rng(0).integers(0, 256, (400, size), dtype=np.uint8)
    with np.errstate(all="ignore"):
        values = gguf.quants.dequantize(blocks, ggml_type(name)).astype(np.float32)
    largest = np.abs(values).max(axis=1)
    # A device may flush the subnormal scales of mxfp4.
    kept = np.isfinite(largest) & ((largest > 1e-35) | (name != "mxfp4"))
    return blocks[kept], values[kept]


@pytest.mark.parametrize("backend", BACKENDS)
def test_random_blocks_decode_to_the_values_of_gguf(tmp_path: Path, run: Run, backend: str) -> None:
    cases = []
    for name in DECODED + NEWER:
        blocks, values = random_blocks(name)
        given = saved(tmp_path, f"{name}.bin", blocks, list(values.shape), name)
        # A device may round the subtraction of a minimum in either direction.
        tolerance = "exact" if backend == "cpu" else {"ulp": 1}
        for suffix, golden in (("right", values), ("wrong", np.roll(values, 1, axis=1))):
            output = saved(tmp_path, f"{name}.{suffix}", golden, list(values.shape), "f32")
            cases.append({**cast_case(f"{name}/{suffix}", given, output), "tolerance": tolerance})
    statuses = run(case_file(tmp_path, cases), "--backend", backend)
    assert statuses == {case["name"]: "pass" if "right" in case["name"] else "fail" for case in cases}


def test_the_blocks_of_gguf_pass_as_quantised_values(tmp_path: Path, run: Run) -> None:
    random = np.random.default_rng(1)
    # Small integers give many ties.
    values = np.concatenate([random.normal(size=(20, 256)), random.integers(-16, 17, (20, 256))])
    given = saved(tmp_path, "x.bin", values.astype(np.float32), [40, 256], "f32")
    cases = []
    for name in ENCODED + [name for name in NEWER if name == "mxfp4"]:
        for suffix, source in (("right", values), ("wrong", values * 2)):
            blocks = gguf.quants.quantize(source.astype(np.float32), ggml_type(name))
            golden = saved(tmp_path, f"{name}.{suffix}", blocks, [40, 256], name)
            cases.append(cast_case(f"{name}/{suffix}", given, golden))
    statuses = run(case_file(tmp_path, cases), "--backend", "cpu")
    assert statuses == {case["name"]: "pass" if "right" in case["name"] else "fail" for case in cases}


@pytest.mark.parametrize("backend", BACKENDS)
def test_fp8_agrees_with_pytorch(tmp_path: Path, run: Run, backend: str) -> None:
    codes = torch.arange(256, dtype=torch.uint8)
    every_f16 = torch.arange(-(2**15), 2**15).to(torch.int16).view(torch.float16).float()
    cases = []
    for name, dtype in (("f8_e4m3fn", torch.float8_e4m3fn), ("f8_e5m2", torch.float8_e5m2)):
        given = saved(tmp_path, f"{name}.codes", codes.numpy(), [256], name)
        golden = saved(tmp_path, f"{name}.values", codes.view(dtype).float().numpy(), [256], "f32")
        cases.append({**cast_case(f"{name}/decode", given, golden), "tolerance": "exact"})
        given = saved(tmp_path, "f16.values", every_f16.numpy(), [2**16], "f32")
        rounded = every_f16.to(dtype).view(torch.uint8).numpy()
        cases.append(cast_case(f"{name}/encode", given, saved(tmp_path, name, rounded, [2**16], name)))
    assert set(run(case_file(tmp_path, cases), "--backend", backend).values()) == {"pass"}


def test_a_model_that_gguf_writes_is_imported(tmp_path: Path, run: Run) -> None:
    weights = np.random.default_rng(2).normal(size=(6, 64)).astype(np.float32)
    writer = gguf.GGUFWriter(tmp_path / "tiny.gguf", "llama")
    writer.add_token_list(["a", "b"])
    writer.add_custom_alignment(64)
    writer.add_tensor("token_embd.weight", weights.astype(np.float16))
    writer.add_tensor("blk.0.attn_norm.weight", weights[0])
    blocks = gguf.quants.quantize(weights, ggml_type("q5_1"))
    writer.add_tensor("output.weight", blocks, raw_dtype=ggml_type("q5_1"))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()

    assert opgate("import", tmp_path / "tiny.gguf", "--out", tmp_path / "cases").returncode == 0
    uses = ("embedding/f16", "linear/q5_1")
    ids = [f"tiny/{use}/6x64/tokens={tokens}" for use in uses for tokens in (1, 512)]
    assert run(tmp_path / "cases") == dict.fromkeys(ids, "pass")
    offset = json.loads((tmp_path / "cases" / "tiny.json").read_text())["cases"][2]["inputs"][1][
        "byte_offset"
    ]
    assert (tmp_path / "tiny.gguf").read_bytes()[offset : offset + blocks.size] == blocks.tobytes()
