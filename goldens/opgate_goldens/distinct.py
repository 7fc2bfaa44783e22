"""Makes one case for each distinct call in a graph. opgate generates their inputs."""

import json
from collections import Counter

from opgate_goldens.graph import GoldenGraph
from opgate_goldens.tensors import Json, data_of, dtype_name

DESCRIPTION = "Each distinct op, with its attributes, shapes, dtypes and layouts."


def distinct_cases(graph: GoldenGraph, prefix: str) -> list[Json]:
    """The cases are named PREFIX/OP/SHAPE, after the shape of the first output."""
    goldens = {name: golden for golden, name in graph.names.items()}
    inputs = {spec["name"]: spec for spec in graph.builder.inputs}

    def described(name: str | None) -> Json | None:
        if name is None:
            return None
        spec: Json = {"shape": list(goldens[name].shape), "dtype": dtype_name(goldens[name].dtype)}
        spec |= {key: inputs[name][key] for key in ("layout", "constant") if key in inputs.get(name, {})}
        # A single number, such as an exponent, is part of what the op does.
        return spec | (
            {"data": data_of(goldens[name])} if name in inputs and goldens[name].numel() == 1 else {}
        )

    nodes: dict[str, list[Json]] = {}
    for node in graph.builder.nodes:
        call = {key: node[key] for key in ("op", "attrs") if key in node}
        nodes.setdefault(
            json.dumps(call | {"inputs": [described(name) for name in node["inputs"]]}), []
        ).append(node)

    cases = []
    taken: Counter[str] = Counter()
    for call_text, (first, *others) in nodes.items():
        name = f"{prefix}/{first['op']}/{'x'.join(map(str, goldens[first['outputs'][0]].shape)) or 'scalar'}"
        taken[name] += 1
        uses = f"{len(others) + 1} times" if others else "once"
        place = f", first in {first['module']}" if "module" in first else ""
        about = {"description": f"The model has this call {uses}{place}", "tags": ["op"]}
        cases.append(
            {"name": name if taken[name] == 1 else f"{name}-{taken[name]}", **about, **json.loads(call_text)}
        )
    return cases
