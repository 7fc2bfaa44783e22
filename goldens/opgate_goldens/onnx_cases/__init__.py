"""Imports the single-node backend tests of the installed onnx package as cases."""

from pathlib import Path
from typing import Any

import onnx
import torch
from torch import Tensor

from opgate_goldens.builder import write_cases
from opgate_goldens.onnx_cases import elementwise, movement, rows, windows
from opgate_goldens.onnx_cases.node import NoCounterpartError, Node, require
from opgate_goldens.tensors import DTYPE_NAMES, Json

_RULES = elementwise.RULES | rows.RULES | windows.RULES | movement.RULES
_TESTS = Path(onnx.__file__).parent / "backend" / "test" / "data" / "node"
_DTYPES = {str(dtype).removeprefix("torch."): dtype for dtype in DTYPE_NAMES}

#: Tests whose expected values are too inaccurate for a derived bound. They were computed as `exp(x) - 1` in
#: f32, or written with four decimals. They use the tolerance of ONNX's own runner.
_ROUGH = ("elu", "selu", "averagepool_2d_ceil_last_window_starts_on_pad")
_ONNX_TOLERANCE = {"rtol": 1e-3, "atol": 1e-7}


def import_tests(folder: Path) -> tuple[list[str], dict[str, str]]:
    """Writes `onnx.json` in the folder. Returns the imported tests, and why each other test was left out."""
    cases: dict[str, Json] = {}
    left_out: dict[str, str] = {}
    for test in sorted(_TESTS.iterdir()):
        name = test.name.removeprefix("test_")
        try:
            cases[name] = _import_test(test, name)
        except NoCounterpartError as reason:
            left_out[name] = str(reason)
    write_cases(folder / "onnx.json", f"The node tests of ONNX {onnx.__version__}.", list(cases.values()))
    return list(cases), left_out


def _import_test(test: Path, name: str) -> Json:
    graph = onnx.load(test / "model.onnx").graph
    require(len(graph.node) == 1, "more than one node")
    proto = graph.node[0]
    require(proto.op_type in _RULES and not proto.domain, f"opgate has no {proto.op_type}")
    inputs = _read_tensors(test, "input", graph.input)
    node = Node(
        attrs={attribute.name: _attribute(attribute) for attribute in proto.attribute},
        inputs=[inputs.get(input_name) for input_name in proto.input],
        outputs=list(_read_tensors(test, "output", graph.output).values()),
    )
    results = _RULES[proto.op_type](node)
    for result, golden in zip([results] if isinstance(results, str) else results, node.outputs, strict=False):
        node.builder.add_output(result, golden)
    return node.builder.case(f"onnx/{name}", _ONNX_TOLERANCE if name.startswith(_ROUGH) else None)


def _attribute(attribute: onnx.AttributeProto) -> Any:
    value = onnx.helper.get_attribute_value(attribute)
    return value.decode() if isinstance(value, bytes) else value


def _read_tensors(test: Path, kind: str, values: Any) -> dict[str, Tensor]:
    tensors = {}
    for index, value in enumerate(values):
        require(value.type.HasField("tensor_type"), "a sequence or an optional")
        array = onnx.numpy_helper.to_array(onnx.load_tensor(test / "test_data_set_0" / f"{kind}_{index}.pb"))
        require(array.dtype.name in _DTYPES, f"opgate has no dtype {array.dtype.name}")
        # PyTorch can't read NumPy's bfloat16. f32 holds its values exactly.
        readable = array.astype("float32") if array.dtype.name == "bfloat16" else array
        tensors[value.name] = torch.tensor(readable).to(_DTYPES[array.dtype.name])
    return tensors
