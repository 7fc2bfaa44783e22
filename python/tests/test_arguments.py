"""Which cases a function takes, what it is given, and what is refused as bad input."""

from pathlib import Path
from typing import Any

import pytest
from conftest import Folder, case


def passed(folder: Folder, kernel: str, *cases: dict[str, Any]) -> list[int]:
    """The numbers of the cases that ran. All of them must pass."""
    done = folder.run(folder.kernels(kernel), *cases)
    assert done.status == 0, done.text
    assert all(result["status"] == "pass" for result in done.results)
    return [int(result["id"]) for result in done.results]


def test_a_case_that_sets_another_attribute_is_not_taken(folder: Folder) -> None:
    cases = [case("add", [9], [9], attrs=attrs) for attrs in ({}, {"alpha": 2}, {"alpha": 1})]
    assert passed(folder, 'add = opgate.kernel(op="add")(lambda a, b: a + b)', *cases) == [0, 2]
    assert passed(folder, 'add = opgate.kernel(op="add")(lambda a, b, alpha: a + alpha * b)', *cases) == [
        0,
        1,
        2,
    ]


def test_a_default_that_depends_on_the_shape_is_not_a_set_attribute(folder: Folder) -> None:
    cases = [case("sum", [3, 4], attrs=attrs) for attrs in ({}, {"dim": [0]}, {"keepdim": True})]
    assert passed(folder, 'total = opgate.kernel(op="sum")(lambda x: x.sum())', *cases) == [0]


def test_an_attribute_that_when_reads_need_not_be_named(folder: Folder) -> None:
    cases = [case("cumsum", [3, 4], attrs={"dim": dim}) for dim in (0, -1)]
    assert passed(
        folder, 'k = opgate.kernel(op="cumsum", when="attrs.dim == 1")(lambda x: x.cumsum(1))', *cases
    ) == [1]
    done = folder.run(folder.kernels('k = opgate.kernel(op="cumsum")(lambda x: x.cumsum(1))'), *cases)
    assert done.status == 1
    assert "the attribute dim, which the function does not name" in done.text


def test_arrays_keep_their_strides_and_what_numpy_lacks_is_not_taken(folder: Folder) -> None:
    kernel = """
        @opgate.kernel(op="neg")
        def neg(x, out):
            assert x.strides == out.strides == {2: (4, 8), 3: (28, 4)}[len(x)]
            np.negative(x, out=out)
    """
    cases = [
        case("neg", [2, 4], layout="transposed"),
        case("neg", [3, 4], layout={"pad": 3, "offset": 1}),
        case("neg", [3, 4], layout="texture_width"),
        case("neg", [3, 4], dtype="bf16"),
    ]
    assert passed(folder, kernel, *cases) == [0, 1]


def test_only_a_function_with_out_takes_another_output_dtype(folder: Folder) -> None:
    cases = [case("neg", [9]), case("neg", [9], outputs=[{"dtype": "f16"}])]
    assert passed(folder, 'neg = opgate.kernel(op="neg")(lambda x: -x)', *cases) == [0]
    assert passed(
        folder, 'neg = opgate.kernel(op="neg")(lambda x, out: np.negative(x, out=out))', *cases
    ) == [0, 1]


def test_optional_and_variadic_inputs(folder: Folder) -> None:
    cases = [case("linear", [2, 3], [4, 3]), case("linear", [2, 3], [4, 3], [4])]
    assert passed(folder, 'k = opgate.kernel(op="linear")(lambda x, w: x @ w.T)', *cases) == [0]
    assert passed(folder, 'k = opgate.kernel(op="linear")(lambda x, w, b=0: x @ w.T + b)', *cases) == [0, 1]
    joined = 'k = opgate.kernel(op="cat")(lambda *xs, dim: np.concatenate(xs, dim))'
    assert passed(folder, joined, case("cat", [2], [3], [4])) == [0]


def test_several_outputs_and_reversed_strides(folder: Folder) -> None:
    kernel = """
        @opgate.kernel(op="sort", when="attrs.descending")
        def sort(x):
            return np.sort(x)[::-1], np.argsort(x)[::-1]
    """
    assert passed(folder, kernel, case("sort", [9], attrs={"descending": True})) == [0]


def test_a_fused_kernel_gets_its_nodes_attributes_through_resizes(folder: Folder) -> None:
    kernel = """
        @opgate.kernel(nodes=[{"op": "neg", "inputs": ["in0"], "outputs": ["t"]},
                              {"op": "add", "inputs": ["t", "in1"], "outputs": ["out0"]}])
        def fused(x, w, *, alpha):
            return alpha * w - x
    """
    graph = {
        "inputs": [{"name": "x", "shape": [2, 5]}, {"name": "w", "shape": [5], "constant": True}],
        "nodes": [
            {"op": "neg", "inputs": ["x"], "outputs": ["y"]},
            {"op": "add", "inputs": ["y", "w"], "outputs": ["z"], "attrs": {"alpha": 2.5}},
        ],
        "resize": [{"x": [900, 5]}],
    }
    assert passed(folder, kernel, graph) == [0]


def test_the_precision_is_the_kernels(folder: Folder) -> None:
    kernel = """
        @opgate.kernel(op="mm", precision={})
        def mm(a, b):
            return np.float32(np.float16(a)) @ np.float32(np.float16(b))
    """
    product = case("mm", [4, 8], [8, 4])
    assert folder.run(folder.kernels(kernel), product).status == 1
    assert passed(folder, kernel.replace("{}", '{"operands": "f16"}'), product) == [0]


NEG = 'neg = opgate.kernel(op="neg")(lambda x: -x)\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\nimport no_such_module", "k.py:3: the import failed: ModuleNotFoundError"),
        (NEG + "def f(:", "k.py:4: the import failed: SyntaxError"),
        (NEG + "raise SystemExit(0)", "k.py:4: the import failed: SystemExit"),
        (NEG + "import os; os._exit(0)", "k.py: the import failed: Python exited with status 0"),
        (NEG + "import os; os.abort()", 'k.py", line 4'),
        ("", "k.py:1: this file has no kernel"),
        ("@opgate.kernel\ndef f(x): pass", "k.py:3: the import failed: TypeError: a kernel needs `op`"),
        (
            '@opgate.kernel(op="softmax")\ndef f(x, *, dims): pass',
            'k.py:3: f: unknown attribute "dims" of softmax; did',
        ),
        ('@opgate.kernel(op="softmax")\ndef f(x, axis): pass', 'k.py:3: f: unknown attribute "axis"'),
        (
            '@opgate.kernel(op="add")\ndef f(x): pass',
            "k.py:3: f has 1 parameters for inputs, but add needs 2",
        ),
        ('@opgate.kernel(op="sofmax")\ndef f(x): pass', "k.py:3: /op"),
        ('@opgate.kernel(op="neg", when="in0.dtyp == 1")\ndef f(x): pass', "k.py:3: /when"),
        ('@opgate.kernel(op="neg", precision={"acumulate": "f16"})\ndef f(x): pass', "k.py:3: /precision"),
        ('@opgate.kernel(op="neg", device="cuda")\ndef f(x): pass', "`device` is cpu, not 'cuda'"),
        ('@opgate.kernel(op="neg")\ndef f(x): pass\n' * 2, 'k.py:5: a kernel named "f" is already declared'),
        (NEG + "opgate.run(neg)\n" + NEG.replace("neg =", "later ="), "put the call of opgate.run at line 4"),
    ],
)
def test_a_bad_file_gets_status_2_and_its_line(folder: Folder, text: str, message: str) -> None:
    done = folder.run(folder.kernels(text), case("neg", [9]))
    assert done.status == 2
    assert message in done.text


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--kernel=k.py:ngg"], 'k.py has no kernel named "ngg"'),
        (["--kernel=k.py:"], "k.py has no kernel named"),
        (["--kernel=other.py"], "other.py: there is no such file"),
        (["--kernel=k.py", "--backend=cpu"], "the backend cpu can't run"),
        (["--kernel=k.py", "--kernel=matmul_tiled"], "they need separate runs"),
        (["--kernel=k.py", "--html=k.py"], "k.py"),
        (["--backend=python"], "needs a kernel"),
    ],
)
def test_a_bad_command_gets_status_2(folder: Folder, words: list[str], message: str) -> None:
    folder.kernels(NEG)
    done = folder.command("run", folder.cases(case("neg", [9])), *words)
    assert done.status == 2
    assert message in done.text
    assert Path("k.py").read_text(encoding="utf-8").endswith(NEG)


@pytest.mark.parametrize(
    ("python", "message"), [("/no/python", "set OPGATE_PYTHON"), ("true", "exited with status 0")]
)
def test_a_bad_python_is_named(
    folder: Folder, monkeypatch: pytest.MonkeyPatch, python: str, message: str
) -> None:
    monkeypatch.setenv("OPGATE_PYTHON", python)
    done = folder.run(folder.kernels(NEG), case("neg", [9]))
    assert done.status == 2
    assert message in done.text


def test_a_missing_gpu_gets_status_3(folder: Folder, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    kernel = folder.kernels('neg = opgate.kernel(op="neg", arrays="torch", device="cuda")(lambda x: -x)')
    done = folder.run(kernel, case("neg", [9]))
    assert done.status == 3
    assert "k.py:3: neg needs cuda" in done.text


def test_a_file_in_a_package_with_an_odd_path(folder: Folder) -> None:
    folder.write("my work: é/package/__init__.py", "SIGN = -1")
    text = 'from . import SIGN\nneg = opgate.kernel(op="neg")(lambda x: SIGN * x)'
    assert folder.run(folder.kernels(text, "my work: é/package/k.py") + ":neg", case("neg", [9])).status == 0
