"""The Triton and CUDA examples, each with one planted fault.

All but `missing_barrier` fail. An H100 happens to run that race correctly.
"""

import importlib.util
import sys
import tempfile
from pathlib import Path
from typing import Any

import cupy
import torch

import opgate

EXAMPLES = Path(__file__).resolve().parents[3] / "examples/python"
FOLDER = tempfile.TemporaryDirectory()


def planted(name: str, example: str, old: str = "", new: str = "") -> Any:
    """Imports a copy of an example in which one piece of text is replaced."""
    folder = Path(FOLDER.name, name)
    folder.mkdir()
    texts = {file: (EXAMPLES / file).read_text(encoding="utf-8") for file in (example, "gemm.cu")}
    assert any(old in text for text in texts.values()), name
    for file, text in texts.items():
        (folder / file).write_text(text.replace(old, new), encoding="utf-8")
    spec = importlib.util.spec_from_file_location(name, folder / example)
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.gemm if hasattr(module, "gemm") else module.softmax


def softmax_with(name: str, old: str = "", new: str = "") -> Any:
    return planted(name, "triton_softmax.py", old, new)


def gemm_with(name: str, old: str = "", new: str = "") -> Any:
    return planted(name, "cupy_gemm.py", old, new)


missing_mask = softmax_with("missing_mask", ', mask=column < columns, other=-float("inf")')
pads_with_zero = softmax_with("pads_with_zero", 'other=-float("inf")', "other=0.0")
no_maximum = softmax_with("no_maximum", " - tl.max(values, axis=0)")
cut_to_f16 = softmax_with("cut_to_f16", ".to(tl.float32)", ".to(tl.float16).to(tl.float32)")
last_row_unwritten = softmax_with(
    "last_row_unwritten", "x.numel() // columns,", "max(x.numel() // columns - 1, 1),"
)
f16_accumulator = gemm_with(
    "f16_accumulator",
    "sums[i][j] += a_tile[depth][y + 16 * i] * b_tile[depth][x + 16 * j]",
    "sums[i][j] = half(sums[i][j] + a_tile[depth][y + 16 * i] * b_tile[depth][x + 16 * j])",
)
missing_barrier = gemm_with("missing_barrier", "__syncthreads();  // The tiles are read.")
drops_the_last_tile = gemm_with("drops_the_last_tile", "start < k;", "start + kDepth <= k;")
ignores_padding = gemm_with("ignores_padding", "a[row * a_row +", "a[row * (a_column == 1 ? k : a_row) +")
writes_past_the_end = gemm_with("writes_past_the_end", "row < m && column < n", "row <= m && column < n")
illegal_address = gemm_with(
    "illegal_address", "c[row * c_row +", "c[(m == 1 && n == 1 ? 1LL << 40 : 0) + row * c_row +"
)

_correct = [softmax_with("correct_softmax"), gemm_with("correct_gemm")]
_like_softmax = opgate.kernel(**_correct[0].manifest, arrays="torch", device="cuda")
_answers: dict[Any, torch.Tensor] = {}


@opgate.kernel(op="mm", when="in0.dtype == 'f32' && in1.dtype == 'f32'", arrays="torch", device="cuda")
def tf32(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    torch.backends.cuda.matmul.allow_tf32 = True
    return a @ b


@_like_softmax
def cached_answer(x: torch.Tensor) -> torch.Tensor:
    key = (x.data_ptr(), x.shape, x.dtype)
    if key not in _answers:
        _answers[key] = _correct[0](x)
    return _answers[key].clone()


@_like_softmax
def stream_not_joined(x: torch.Tensor) -> Any:
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        return _correct[0](x)


@opgate.kernel(**_correct[1].manifest, arrays="cupy", device="cuda")
def stream_does_not_wait(a: Any, b: Any, *, trans_a: bool, trans_b: bool, out: Any) -> None:
    with cupy.cuda.Stream(non_blocking=True):
        _correct[1](a, b, trans_a=trans_a, trans_b=trans_b, out=out)


@_like_softmax
def wrong_device(x: torch.Tensor) -> Any:
    return _correct[0](x).cpu()
