"""Correct kernels pass, and wrong ones fail."""

import json
from pathlib import Path

import pytest
from conftest import EXAMPLES, KERNELS, Folder, case

MESSAGES = {
    "cached_by_shape": "state: ",
    "unwritten": "unwritten: ",
    "relies_on_zeros": "unwritten: ",
    "cut_to_f16": "precision: ",
    "reads_before_the_start": "out_of_bounds: ",
    "ignores_out": "unwritten",
    "writes_past_the_end": "past the end of out0",
    "changes_its_input": "of the input in0",
    "wrong_shape": "out0 has the wrong shape: [1, ",
    "wrong_dtype": "out0 has the wrong dtype: f64, not f32",
    "wrong_device": "out0 has the wrong device: meta, not cpu",
    "wrong_type": "out0 has the wrong type: float",
    "subclass": "out0 has the wrong type",
    "returns_nothing": "returned None",
    "returns_two": "returned 2 results, but the op has 1",
    "exits": "SystemExit",
}


@pytest.mark.parametrize(("arrays", "faults"), [("numpy", 17), ("torch", 19)])
def test_each_fault_fails_every_case(
    folder: Folder, monkeypatch: pytest.MonkeyPatch, arrays: str, faults: int
) -> None:
    monkeypatch.setenv("ARRAYS", arrays)
    shapes = ([3, 5], [30, 1500])  # Allocators treat small and large blocks differently.
    cases = [case("softmax", shape, attrs={"dim": 1}) for shape in shapes] + [case("relu", s) for s in shapes]
    done = folder.run(KERNELS / "faulty.py", *cases)
    assert done.status == 1, done.text
    assert len(done.results) == 2 * (faults + 1)
    for result in done.results:
        assert result["status"] == ("pass" if result["kernel"] == "correct" else "fail"), result
        if result["id"][0] in "13":  # Where a small block comes from depends on the heap's history.
            assert MESSAGES.get(result["kernel"], "") in json.dumps(result)


@pytest.mark.parametrize("example", ["numpy_kernels.py", "torch_kernels.py"])
def test_the_examples_pass(folder: Folder, example: str) -> None:
    done = folder.command("run", "--kernel", EXAMPLES / example)
    assert done.document["outcome"] == "passed", done.text
    assert len({result["kernel"] for result in done.results if result["status"] == "pass"}) == 2


def test_a_crash_an_exception_and_a_hang_each_cost_one_case(folder: Folder) -> None:
    kernel = folder.kernels("""
        import ctypes, os, time
        @opgate.kernel(op="neg")
        def neg(x):
            if x.size == 2: ctypes.string_at(0)
            if x.size == 3: raise KeyError("three")
            if x.size == 4: time.sleep(1000)
            if x.size == 5: os._exit(0)
            return -x
    """)
    done = folder.run(kernel, *(case("neg", [n]) for n in range(1, 7)), options=("--shrink=0", "--timeout=5"))
    assert [result["status"] for result in done.results] == [
        "pass",
        "crash",
        "fail",
        "timeout",
        "crash",
        "pass",
    ]
    for result, line in zip(done.results[1:4], (6, 7, 8), strict=True):
        assert f'k.py", line {line}' in result["message"]
    assert "SIGSEGV" in done.results[1]["message"]
    assert "KeyError: 'three'" in done.results[2]["message"]


def test_a_worker_imports_the_file_once(folder: Folder) -> None:
    kernel = folder.kernels("""
        print("imported", file=open("imports.txt", "a"))
        print("this must not damage the JSON")
        neg = opgate.kernel(op="neg")(np.negative)
    """)
    assert folder.run(kernel, *[case("neg", [9])] * 30).status == 0
    assert (
        Path("imports.txt").read_text(encoding="utf-8").count("imported") == 2
    )  # And once to list its kernels.


def test_a_failure_is_diagnosed_and_shrunk_and_its_command_repeats_it(folder: Folder) -> None:
    kernel = folder.kernels("""
        @opgate.kernel(op="neg")
        def neg(x, *, out):
            whole = x.size // 8 * 8
            out.flat[:whole] = -x.flat[:whole]
    """)
    (result,) = folder.run(kernel, case("neg", [1003]), options=()).results
    assert result["diagnosis"].startswith("tail:")
    assert json.loads(Path(result["reproducer"]).read_bytes())["inputs"][0]["shape"] < [20]
    assert result["rerun"].endswith("--kernel k.py:neg")
    assert folder.command("run", result["reproducer"], "--kernel", "k.py:neg").status == 1


def test_fuzzing_finds_a_fault_in_one_kernel_of_a_file(folder: Folder) -> None:
    kernel = folder.kernels("""
        good = opgate.kernel(op="neg", when="in0.dtype == 'f32'")(lambda x: -x)
        bad = opgate.kernel(op="neg", when="in0.dtype == 'f32'")(lambda x: -x.ravel("K").reshape(x.shape))
    """)
    done = folder.command("fuzz", "--kernel", kernel, "--examples=100", "--shrink=0")
    assert {result["kernel"] for result in done.results if result["status"] != "pass"} == {"bad"}


def test_a_kernel_that_declines_every_case_does_not_pass(folder: Folder) -> None:
    kernel = folder.kernels("""
        @opgate.kernel(op="neg")
        def declines(x): raise opgate.Unsupported("not today")
        @opgate.kernel(op="neg")
        def works(x): return -x
    """)
    done = folder.run(kernel, case("neg", [9]))
    assert [result["status"] for result in done.results] == ["unsupported", "pass"]
    assert done.status == 1


def test_two_files_do_not_share_a_module(folder: Folder) -> None:
    for name, sign in (("a", -1), ("b", 1)):
        folder.write(f"{name}/common.py", f"SIGN = {sign}")
        folder.kernels(
            'import common\nneg = opgate.kernel(op="neg")(lambda x: x * common.SIGN)', f"{name}/k.py"
        )
    done = folder.run("a/k.py", case("neg", [9]), options=("--kernel=b/k.py", "--shrink=0"))
    assert [result["status"] for result in done.results] == ["pass", "fail"]


def test_pytorch_passes_a_sample_of_the_suite(folder: Folder) -> None:
    done = folder.command("run", "--kernel=torch:cpu", "--shard=1/40", "--shrink=0")
    assert len({result["op"] for result in done.results if result["status"] == "pass"}) > 100
    # On a CPU, PyTorch rounds some steps to 16 bits, and its casts of floats to integers do not saturate.
    failures = [r for r in done.results if r["status"] not in ("pass", "unsupported")]
    assert [
        r["id"] for r in failures if not r.get("wrong") or ("f16" not in r["dtype"] and r["op"] != "cast")
    ] == []
