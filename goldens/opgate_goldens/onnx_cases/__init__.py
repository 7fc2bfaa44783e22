"""Imports the single-node backend tests of the installed onnx package as cases."""

from pathlib import Path
from typing import Any

import onnx
from torch import Tensor

from opgate_goldens.builder import write_cases
from opgate_goldens.onnx_cases.model import record_graph
from opgate_goldens.onnx_cases.node import NoCounterpartError, from_array, require
from opgate_goldens.onnx_cases.runner import RULES
from opgate_goldens.tensors import Json

TESTS = Path(onnx.__file__).parent / "backend" / "test" / "data" / "node"

#: Tests whose expected values are too inaccurate for a derived bound. They were computed as `exp(x) - 1` in
#: f32, or written with four decimals. They use the tolerance of ONNX's own runner.
_ROUGH = ("elu", "selu", "averagepool_2d_ceil_last_window_starts_on_pad")
_ONNX_TOLERANCE = {"rtol": 1e-3, "atol": 1e-7}


def import_tests(folder: Path) -> tuple[list[str], dict[str, str]]:
    """Writes `onnx.json` in the folder. Returns the imported tests, and why each other test was left out."""
    cases: dict[str, Json] = {}
    left_out: dict[str, str] = {}
    for test in sorted(TESTS.iterdir()):
        name = test.name.removeprefix("test_")
        try:
            require(len(onnx.load(test / "model.onnx").graph.node) == 1, "more than one node")
            cases[name] = import_test(test)
        except NoCounterpartError as reason:
            left_out[name] = str(reason)
    write_cases(folder / "onnx.json", f"The node tests of ONNX {onnx.__version__}.", list(cases.values()))
    return list(cases), left_out


def import_test(test: Path) -> Json:
    """The case of one test's folder, with ONNX's outputs as its goldens. Raises NoCounterpartError."""
    name, model = test.name.removeprefix("test_"), onnx.load(test / "model.onnx")
    for proto in model.graph.node:
        require(proto.op_type in RULES and not proto.domain, f"opgate has no {proto.op_type}")
    goldens = _read_tensors(test, "output", model.graph.output)
    recorder = record_graph(model, _read_tensors(test, "input", model.graph.input))
    for op, (reason, _) in recorder.unsupported.ops.items():
        raise NoCounterpartError(reason or f"opgate has no {op}")
    builder = recorder.graph.builder
    require(
        any("constant" not in spec for spec in builder.inputs) or not builder.inputs,
        "its result is a constant",
    )
    builder.replace_goldens(list(goldens.values()))
    return builder.case(f"onnx/{name}", _ONNX_TOLERANCE if name.startswith(_ROUGH) else None)


def _read_tensors(test: Path, kind: str, values: Any) -> dict[str, Tensor]:
    tensors = {}
    for index, value in enumerate(values):
        require(value.type.HasField("tensor_type"), "a sequence or an optional")
        file = test / "test_data_set_0" / f"{kind}_{index}.pb"
        tensors[value.name] = from_array(onnx.numpy_helper.to_array(onnx.load_tensor(file)))
    return tensors
