"""The JSON Schemas agree with the program's readers."""

import json
import re
import shutil
from pathlib import Path
from typing import Any

import pytest
from conftest import ROOT, opgate
from jsonschema import Draft202012Validator

STORED = ROOT / "tests" / "formats" / "version1"


def validator(name: str) -> Draft202012Validator:
    schema = json.loads((ROOT / "cases" / "schemas" / f"{name}.schema.json").read_text())
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


VALIDATOR = validator("case")

CASE: dict[str, Any] = {"op": "neg", "inputs": [{"shape": [2]}]}
SOUND: list[dict[str, Any]] = [
    {"version": 1, "$schema": "case.schema.json", "name": "a", "description": "b", "tags": ["c"]},
    {"seed": 3, "poison": "huge", "repeat": 2, "runs": 2, "tolerance": {"rtol": 0.1}},
    {"layout": {"order": [0], "pad": 1, "offset": 2}, "outputs": [{"layout": {"strides": [3]}}]},
    {"fill": {"kind": "cycle", "values": [1, "nan"], "specials": {"values": [0], "rate": 0.5}}},
    {"fill": {"kind": "$kind"}, "dtype": "$t.name", "sweep": {"kind": ["wide"], "t": {"a": {"name": "f16"}}}},
    {"inputs": [{"data": [[1, "-inf"]], "constant": True}], "outputs": [{"data": [-1, "inf"]}]},
]
FAULTY: list[dict[str, Any]] = [
    {"version": 2},
    {"input": []},
    {"nodes": []},
    {"seed": -1},
    {"repeat": 0},
    {"poison": "zero"},
    {"layout": "packed"},
    {"layout": {"strides": [1], "pad": 1}},
    {"fill": "constant"},
    {"fill": {"kind": "wide", "min": 0}},
    {"fill": {"kind": "choice", "values": []}},
    {"tolerance": {}},
    {"tolerance": {"ulp": 1, "atol": 1}},
    {"sweep": {"n": []}},
    {"inputs": [{"shape": [-1]}]},
    {"inputs": [{"shape": [1] * 9}]},
    {"inputs": [{"data": ["one"]}]},
    {"outputs": [{"fill": "wide"}]},
]


@pytest.mark.parametrize("change", SOUND + FAULTY, ids=json.dumps)
def test_schema_and_reader_agree(change: dict[str, Any], tmp_path: Path) -> None:
    path = tmp_path / "case.json"
    path.write_text(json.dumps(CASE | change))
    status = opgate("run", path, "--backend", "cpu", "--out", tmp_path / "out").returncode
    assert (VALIDATOR.is_valid(CASE | change), status) == ((True, 0) if change in SOUND else (False, 2))


def test_the_manuals_examples_are_valid_and_pass(tmp_path: Path) -> None:
    examples = re.findall(r"```jsonc\n(.*?)```", (ROOT / "docs" / "cases.md").read_text(), re.DOTALL)
    for index, example in enumerate(examples):
        VALIDATOR.validate(json.loads(example))
        (tmp_path / f"{index}.json").write_text(example)
    assert opgate("run", tmp_path, "--backend", "cpu", "--out", tmp_path / "out").returncode == 0


# For each other format: the arguments that read it, and changes to the stored file that both must refuse.
OTHER_FORMATS: dict[str, tuple[list[Any], list[dict[str, Any]]]] = {
    "manifest": (
        ["list", STORED / "cases.json", "--kernel"],
        [
            {"version": 2},
            {"workgroup": [1]},
            {"workgroups": [1, 1, 1, 1]},
            {"dispatches": []},
            {"robust": "always"},
            {"padding": "nan"},
            {"precision": {"math": "fast"}},
            {"specialization": {"0": {"u33": 1}}},
            {"defines": {"LANES": {"expression": "1"}}},
        ],
    ),
    "expectations": (
        ["run", STORED / "cases.json", "--filter", "raw", "--backend", "cpu", "--expectations"],
        [
            {"version": 2},
            {"format": "opgate.results"},
            {"expectations": [{"id": "a"}]},
            {"expectations": [{"id": [], "reason": "r"}]},
            {"expectations": [{"id": "a", "reason": ""}]},
            {"expectations": [{"id": "a", "reason": "r", "status": "pass"}]},
            {"expectations": [{"id": "a", "reason": "r", "card": "x"}]},
        ],
    ),
    "results": (
        ["compare", STORED / "results.json"],
        [
            {"version": 2},
            {"format": "other"},
            {"context": {"seed": -1}},
            {"results": [{"id": "a"}]},
            {"results": [{"id": "a", "status": "good"}]},
            {"results": [{"id": "a", "status": "pass", "kernels": "k"}]},
        ],
    ),
}


@pytest.mark.parametrize(
    ("name", "change"),
    [(name, change) for name, (_, changes) in OTHER_FORMATS.items() for change in [{}, *changes]],
    ids=json.dumps,
)
def test_other_schemas_and_readers_agree(name: str, change: dict[str, Any], tmp_path: Path) -> None:
    document = json.loads((STORED / f"{name}.json").read_text()) | change
    shutil.copy(STORED / "scale.comp", tmp_path)
    path = tmp_path / "file.json"
    path.write_text(json.dumps(document))
    status = opgate(*OTHER_FORMATS[name][0], path).returncode
    assert (validator(name).is_valid(document), status) == ((False, 2) if change else (True, 0))


def test_the_catalogues_manifests_are_valid() -> None:
    schema = validator("manifest")
    paths = list((ROOT / "tests" / "faults").glob("*/*.json"))
    assert paths
    for path in paths:
        schema.validate(json.loads(re.sub(r"^\s*//.*$", "", path.read_text(), flags=re.MULTILINE)))


def test_the_example_of_a_users_op_is_valid() -> None:
    for name, schema in (("layers", "ops"), ("cases", "case"), ("gated_rms_norm", "manifest")):
        validator(schema).validate(json.loads((ROOT / "examples" / "ops" / f"{name}.json").read_text()))
    assert not validator("ops").is_valid({"ops": [{"name": "a", "inputs": ["x"], "nodes": []}]})
