"""A Python kernel for an op that its user has defined."""

import json

import pytest
from conftest import Folder

DEFINITION = {
    "name": "scaled_exp",
    "inputs": ["x"],
    "attrs": {"gain": 1.0},
    "nodes": [
        {"op": "exp", "inputs": ["x"], "outputs": ["y"]},
        {"op": "mul", "inputs": ["y", {"expr": "attrs.gain"}], "outputs": ["y"]},
    ],
}


@pytest.mark.parametrize(("factor", "status"), [("gain", "pass"), ("1.0001 * gain", "fail")])
def test_it_gets_the_attributes_and_a_derived_bound(folder: Folder, factor: str, status: str) -> None:
    folder.write("sub/ops.json", json.dumps({"ops": [DEFINITION]}))
    kernel = folder.kernels(
        f"""
        @opgate.kernel(op="scaled_exp", ops="ops.json")
        def scaled(x, gain):
            return np.exp(x) * np.float32({factor})
        """,
        "sub/k.py",
    )
    done = folder.run(kernel, {"op": "scaled_exp", "attrs": {"gain": 0.3}, "inputs": [{"shape": [9]}]})
    assert [result["status"] for result in done.results] == [status], done.text
