"""Builds cases node by node, and writes them to files."""

import itertools
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from opgate_goldens.tensors import Json, converted, data_of, dtype_name, json_value, layout_of, to_array

#: A larger tensor goes to a .npy file beside the case file.
MAX_INLINE_ELEMENTS = 1024


@dataclass
class CaseBuilder:
    """One case. Until it is written, the `data` of each tensor is a PyTorch tensor."""

    inputs: list[Json] = field(default_factory=list)
    nodes: list[Json] = field(default_factory=list)
    outputs: list[Json] = field(default_factory=list)
    _names: set[str] = field(default_factory=set)
    _unnamed_inputs: int = 0

    def add_input(self, tensor: Tensor, name: str | None = None, constant: bool = False) -> str:
        """Returns the input's name. Its values are copied, because the call may change them later."""
        if name is None:
            name = f"in{self._unnamed_inputs}"
            self._unnamed_inputs += 1
        spec = {**_describe(self._new_name(name), tensor), **layout_of(tensor)}
        self.inputs.append(
            {**spec, **({"constant": True} if constant else {}), "data": tensor.detach().clone()}
        )
        return str(spec["name"])

    def add_node(
        self, op: str, inputs: Sequence[str | None], attrs: Json, outputs: int = 1, module: str = ""
    ) -> list[str]:
        """Returns the names of the node's outputs."""
        names = [self._new_name(f"t{len(self.nodes)}_{index}") for index in range(outputs)]
        operands = list(inputs)
        while operands and operands[-1] is None:
            operands.pop()
        node: Json = {"op": op, **({"module": module} if module else {})}
        if attrs:
            node["attrs"] = {key: json_value(value) for key, value in attrs.items()}
        self.nodes.append({**node, "inputs": operands, "outputs": names})
        return names

    def add_output(self, name: str, golden: Tensor, layout: Json | None = None) -> None:
        self.outputs.append({**_describe(name, golden), **(layout or {}), "data": golden})

    def replace_goldens(self, goldens: Sequence[Tensor]) -> None:
        """Gives the first outputs these goldens, in place of PyTorch's."""
        if len(goldens) > len(self.outputs):
            raise ValueError(
                f"the model has {len(self.outputs)} outputs, but {len(goldens)} goldens are given"
            )
        for index, (output, golden) in enumerate(zip(self.outputs, goldens, strict=False)):
            if list(golden.shape) != output["shape"]:
                raise ValueError(
                    f"output {index} has the shape {output['shape']}, but its golden has {list(golden.shape)}"
                )
            output["data"] = converted(golden, output["data"].dtype, f"output {index}")

    def drop_unused(self, also_used: Iterable[str] = ()) -> None:
        """Removes the nodes and inputs on which neither the outputs nor these names depend."""
        used = {*also_used, *(output["name"] for output in self.outputs)}
        for node in reversed(self.nodes):
            if not used.isdisjoint(node["outputs"]):
                used.update(node["inputs"])
        self.nodes = [node for node in self.nodes if not used.isdisjoint(node["outputs"])]
        self.inputs = [tensor for tensor in self.inputs if tensor["name"] in used]

    def case(self, name: str, tolerance: Json | str | None = None) -> Json:
        body = self._single_op() or {"inputs": self.inputs, "nodes": self.nodes, "outputs": self.outputs}
        return {"name": name, **body, **({"tolerance": tolerance} if tolerance is not None else {})}

    def _new_name(self, wanted: str) -> str:
        """A model's own names may be anything, so they may collide with ours."""
        name = next(name for name in (wanted + "'" * n for n in itertools.count()) if name not in self._names)
        self._names.add(name)
        return name

    def _single_op(self) -> Json | None:
        node = {key: value for key, value in self.nodes[0].items() if key != "module"}
        names = [output["name"] for output in self.outputs]
        if len(self.nodes) > 1 or node["outputs"][: len(names)] != names:
            return None
        inputs = {
            tensor["name"]: tensor
            if "constant" in tensor and node["inputs"].count(tensor["name"]) == 1
            else _unnamed(tensor)
            for tensor in self.inputs
        }
        node["inputs"] = [inputs.get(name) for name in node["inputs"]]
        node["outputs"] = [_unnamed(output) for output in self.outputs]
        return node


def _describe(name: str, tensor: Tensor) -> Json:
    return {"name": name, "shape": list(tensor.shape), "dtype": dtype_name(tensor.dtype)}


def _unnamed(tensor: Json) -> Json:
    return {key: value for key, value in tensor.items() if key != "name"}


def write_cases(path: Path, description: str, cases: Sequence[Json]) -> None:
    """Writes a case file with one case on each line, and writes its large tensors as STEM.N.npy."""
    arrays: dict[Path, Tensor] = {}

    def stored(tensor: Json | None) -> Json | None:
        if tensor is None or not isinstance(tensor.get("data"), Tensor):
            return tensor
        spec = dict(tensor)
        values = spec.pop("data")
        if values.numel() <= MAX_INLINE_ELEMENTS:
            return {**spec, "data": data_of(values)}
        file = path.with_suffix(f".{len(arrays)}.npy")
        arrays[file] = values
        return {**spec, "file": file.name}

    def line(case: Json) -> str:
        tensors: dict[str, Any] = {
            key: [stored(tensor) for tensor in case[key]] for key in ("inputs", "outputs") if key in case
        }
        return json.dumps({**case, **tensors}, separators=(",", ":"), allow_nan=False)

    lines = ",\n".join(line(case) for case in cases)
    path.parent.mkdir(parents=True, exist_ok=True)
    for file, values in arrays.items():
        np.save(file, to_array(values))
    path.write_text(f'{{"version": 1, "description": {json.dumps(description)}, "cases": [\n{lines}\n]}}\n')
