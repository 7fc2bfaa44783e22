"""`opgate.run`, `opgate.assert_correct` and the pytest plugin."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from conftest import Folder, case

import opgate


@opgate.kernel(op="neg")
def _wrong(x: np.ndarray) -> np.ndarray:
    return x.copy()


def test_run_returns_typed_results(folder: Folder) -> None:
    results = opgate.run(_wrong, folder.cases(case("neg", [9])), jobs=1, shrink=0)
    assert not results
    (failure,) = results.failures
    assert (failure.status, failure.kernel, failure.wrong) == ("fail", "_wrong", 9)
    assert float(failure.worst[0].got) == pytest.approx(-float(failure.worst[0].wanted))
    assert "FAILED" in str(results)


def test_a_run_of_no_cases_is_false(folder: Folder) -> None:
    results = opgate.run(_wrong, folder.cases(case("abs", [9])), jobs=1)
    assert not results
    assert not results.failures
    with pytest.raises(opgate.Error, match="no such file"):
        opgate.run("missing.py")


def test_run_takes_a_local_function(folder: Folder) -> None:
    sign = -1
    local = opgate.kernel(op="neg")(lambda x: sign * x)
    assert opgate.run(local, folder.cases(case("neg", [9])), jobs=1)


def test_a_script_runs_its_own_kernel(folder: Folder) -> None:
    folder.cases(case("neg", [9]))
    script = folder.kernels(
        'neg = opgate.kernel(op="neg")(lambda x: -x)\nprint(opgate.run(neg, "cases.json").outcome)'
    )
    assert subprocess.check_output([sys.executable, script], text=True) == "passed\n"


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_assert_correct_needs_no_tolerance(dtype: torch.dtype) -> None:
    x = torch.randn(50_000, 2, generator=torch.Generator().manual_seed(0)).to(dtype).requires_grad_().T
    y = x.softmax(-1)
    opgate.assert_correct("softmax", [x], y, dim=-1)
    with pytest.raises(AssertionError, match="wanted"):
        opgate.assert_correct("softmax", [x], torch.zeros_like(y), dim=-1)


def test_assert_correct_checks_shape_dtype_and_precision() -> None:
    x = np.linspace(-2, 2, 50, dtype=np.float32)
    with pytest.raises(AssertionError, match="shape"):
        opgate.assert_correct("exp", x, np.exp(x)[None])
    with pytest.raises(AssertionError, match="wrong dtype: f16, not f32"):
        opgate.assert_correct("exp", x, np.exp(x).astype(np.float16))
    rough = np.exp(x.astype(np.float16).astype(np.float32))
    with pytest.raises(AssertionError, match="wanted"):
        opgate.assert_correct("exp", x, rough)
    opgate.assert_correct("exp", x, rough, precision={"operands": "f16"})
    with pytest.raises(opgate.Error, match="dims"):
        opgate.assert_correct("softmax", x, x, dims=0)


def test_assert_correct_takes_several_outputs_and_any_attribute() -> None:
    x = np.array([3, 1, 2], np.int32)
    opgate.assert_correct("sort", x, (np.sort(x), np.argsort(x)))
    with pytest.raises(AssertionError):
        opgate.assert_correct("sort", x, np.sort(x))
    opgate.assert_correct("cast", x, x.astype(np.float16), dtype=np.float16)
    opgate.assert_correct("sum", x, x.sum(), dim=(np.int64(0),))


@pytest.mark.parametrize(
    ("op", "x", "y"),
    [
        ("relu", -np.ones(9, np.float32), np.zeros(9, np.float32)),
        ("neg", np.ones(0, np.float32), np.ones(0, np.float32)),
        ("sum", np.append(np.resize(np.float32([1e6, -1e6]), 10_000), np.float32(0.3)), np.float32(0.3)),
    ],
)
def test_assert_correct_complains_of_weak_inputs(op: str, x: np.ndarray, y: np.ndarray) -> None:
    with pytest.raises(opgate.WeakInputsError, match="too weak"):
        opgate.assert_correct(op, x, y)
    opgate.assert_correct(op, x, y, allow_weak=True)


def test_the_plugin_makes_a_test_of_each_case(folder: Folder, pytester: pytest.Pytester) -> None:
    folder.cases(case("neg", [1]), case("neg", [9]))
    pytester.makeini("[pytest]\nopgate_cases = cases.json\naddopts = --opgate=--jobs=1 --opgate=--shrink=0")
    text = """
        good = opgate.kernel(op="neg")(lambda x: -x)
        bad = opgate.kernel(op="neg")(lambda x: -x if x.size == 1 else x)
        idle = opgate.kernel(op="neg", when="false")(lambda x: -x)
    """
    folder.kernels(text, "test_k.py")
    outcome = pytester.runpytest_subprocess("-rf")
    outcome.assert_outcomes(passed=4, failed=3)
    outcome.stdout.fnmatch_lines(
        [f"FAILED test_k.py::{name}*" for name in ("bad::1", "bad::verdict", "idle::verdict")]
    )
    pytester.runpytest_subprocess("test_k.py::bad::0").assert_outcomes(passed=1)
