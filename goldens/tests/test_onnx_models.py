from contextlib import suppress
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest
from conftest import Run, all_cases, only_case, run_command
from onnx.reference import ReferenceEvaluator

from opgate_goldens.builder import write_cases
from opgate_goldens.onnx_cases import TESTS, import_test
from opgate_goldens.onnx_cases.node import NoCounterpartError

HEADER = '<ir_version: 9, opset_import: ["": 18, "local": 1]>'

#: It computes shapes as exporters do, and has a local function, a branch and a loop.
CLASSIFIER = """
classifier (float[batch, 3, 8, 8] image) => (float[batch, 5] scores) {
  planes = Conv <pads = [0, 1, 1, 1], strides = [2, 2]> (image, filters)
  gated = local.Gate(planes)
  shape = Shape(gated)
  zero = Constant <value = int64 {0}> ()
  first = Gather(shape, zero)
  axes = Constant <value_ints = [0]> ()
  batch = Unsqueeze(first, axes)
  rest = Constant <value_ints = [-1]> ()
  target = Concat <axis = 0> (batch, rest)
  flat = Reshape(gated, target)
  logits = MatMul(flat, weight)
  two = Constant <value = int64 {2}> ()
  doubled = Loop(two, , logits) <body = step (int64 i, bool go, float[] x) => (bool again, float[] y) {
    again = Identity(go)
    y = Add(x, x)
  }>
  empty = Equal(first, zero)
  scores = If(empty) <
    then_branch = none () => (float[] a) { a = Det(doubled) },
    else_branch = some () => (float[] b) { b = Tanh(doubled) }>
}
<domain: "local", opset_import: ["": 18]>
Gate (x) => (y) { s = Sigmoid(x) y = Mul(x, s) }
"""
STRANGE_NAME = "../../weight\n"


@pytest.fixture
def model(tmp_path: Path) -> Path:
    proto = onnx.parser.parse_model(HEADER + CLASSIFIER)
    random = np.random.default_rng(0)
    for name, shape in {"filters": (16, 3, 3, 3), STRANGE_NAME: (256, 5)}.items():
        proto.graph.initializer.append(
            onnx.numpy_helper.from_array(random.normal(0, 0.1, shape).astype("f4"), name)
        )
    (product,) = (node for node in proto.graph.node if node.op_type == "MatMul")
    product.input[1], product.name = STRANGE_NAME, "/head/MatMul"
    (tmp_path / "model").mkdir()
    path = tmp_path / "model" / "net.onnx"
    onnx.save(proto, path, save_as_external_data=True, location="net.data")
    return path


def test_a_model_passes_against_onnxs_own_result(model: Path, tmp_path: Path, run: Run) -> None:
    x = np.random.default_rng(1).normal(size=(2, 3, 8, 8)).astype("f4")
    proto = onnx.load(model)
    # ONNX's evaluator stops a loop that has no condition at once.
    (loop,) = (node for node in proto.graph.node if node.op_type == "Loop")
    loop.input[1] = "true"
    proto.graph.initializer.append(onnx.numpy_helper.from_array(np.array(True), "true"))
    (y,) = ReferenceEvaluator(proto).run(None, {"image": x})
    np.save(tmp_path / "x.npy", x)
    for status, golden in {"pass": y, "fail": y + 0.05}.items():
        np.save(tmp_path / "y.npy", golden)
        files = "--input", tmp_path / "x.npy", "--golden", tmp_path / "y.npy"
        assert run_command("import", model, "--out", tmp_path / status, *files) == (0, "")
        assert run(tmp_path / status / "net.json") == {"net": status}


def test_shapes_are_folded_and_names_stay_text(model: Path, tmp_path: Path, run: Run) -> None:
    out = tmp_path / "a" / "b" / "cases"
    assert run_command("import", model, "--out", out, "--dim", "batch=3") == (0, "")
    case = only_case(out / "net.json")
    ops = ["constant_pad_nd", "conv2d", "sigmoid", "mul", "reshape", "matmul", "add", "add", "tanh"]
    assert [node["op"] for node in case["nodes"]] == ops
    assert (case["nodes"][4]["attrs"], case["nodes"][5]["module"]) == ({"shape": [3, -1]}, "/head/MatMul")
    assert {spec["name"]: "constant" in spec for spec in case["inputs"]} == {
        "image": False,
        "filters": True,
        STRANGE_NAME: True,
    }
    assert {file.name for file in (tmp_path / "a").rglob("*.*")} == {"net.json", "net.0.npy", "net.ops.json"}
    assert len(all_cases(out / "net.ops.json")) == len(set(ops))
    assert set(run(out, "--backend", "cpu").values()) == {"pass"}


def test_every_unsupported_op_is_listed_and_the_rest_is_written(tmp_path: Path) -> None:
    text = """g (float[2, 3, 3] x) => (float[] z) {
        a = Relu(x) b = Det(a) c = Exp(b) d = local.Magic(c) e = Neg(d) z = Bernoulli(e) }"""
    onnx.save(onnx.parser.parse_model(HEADER + text), tmp_path / "net.onnx")
    status, message = run_command("import", tmp_path / "net.onnx", "--out", tmp_path / "out")
    assert status == 2
    assert "Det in node 1\n  local.Magic in node 3\n  Bernoulli in node 5\n" in message
    assert [file.name for file in (tmp_path / "out").iterdir()] == ["net.ops.json"]
    assert [case["op"] for case in all_cases(tmp_path / "out" / "net.ops.json")] == ["relu", "exp"]


def test_bad_input_gets_a_message_and_writes_nothing(model: Path, tmp_path: Path) -> None:
    def refusal(*arguments: str | Path) -> str:
        status, message = run_command("import", model, "--out", tmp_path / "out", *arguments)
        assert (status, (tmp_path / "out").exists()) == (2, False), message
        return message

    np.save(tmp_path / "x.npy", np.ones((1, 3, 8), "f4"))
    assert "has the shape ['any', 3, 8, 8], but [1, 3, 8] is given" in refusal("--input", tmp_path / "x.npy")
    assert "but its golden has [1, 3, 8]" in refusal("--golden", tmp_path / "x.npy")
    assert "not a .npy file" in refusal("--input", model)
    assert "no dim named 'n'" in refusal("--dim", "n=2")

    whole, data = model.read_bytes(), model.with_suffix(".data")
    for length in range(0, len(whole) - 1, 41):
        model.write_bytes(whole[:length])
        assert str(model) in refusal()
    model.write_bytes(whole)
    data.write_bytes(data.read_bytes()[:-8])
    assert "damaged" in refusal()
    data.unlink()
    assert "net.data" in refusal()


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_changed_byte_never_gives_a_traceback(model: Path, tmp_path: Path) -> None:
    whole = model.read_bytes()
    statuses = set()
    for place in range(0, len(whole), 5):
        model.write_bytes(whole[:place] + bytes([whole[place] ^ (1 << place % 8)]) + whole[place + 1 :])
        statuses.add(run_command("import", model, "--out", tmp_path / "out")[0])
    assert statuses == {0, 2}


def test_onnxs_tests_of_several_nodes_pass(tmp_path: Path, run: Run) -> None:
    """These spell an operator out in simpler ones, with much arithmetic on shapes."""
    cases = []
    for test in sorted(TESTS.glob("*_expanded*")):
        with suppress(NoCounterpartError):
            cases.append(import_test(test))
    assert len(cases) > 200
    write_cases(tmp_path / "onnx.json", "", cases)
    assert set(run(tmp_path / "onnx.json", "--backend", "cpu").values()) == {"pass"}
