"""Runs an ONNX graph with PyTorch, and records the nodes whose results depend on the graph's inputs."""

import ast
from collections import ChainMap
from collections.abc import MutableMapping, Sequence
from contextlib import nullcontext, suppress
from typing import Any

import onnx
import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

from opgate_goldens.onnx_cases import elementwise, matrices, movement, resampling, rows, windows
from opgate_goldens.onnx_cases.node import NoCounterpartError, Node, dtype_of, from_array, require
from opgate_goldens.recorder import Recorder

RULES = elementwise.RULES | rows.RULES | matrices.RULES | windows.RULES | resampling.RULES | movement.RULES

#: The values by name. A name is missing if an unsupported node gives the value, and its shape is unknown.
Scope = MutableMapping[str, Any]

_MOST_LOOP_STEPS = 10_000


class GraphRunner:
    def __init__(self, model: onnx.ModelProto) -> None:
        self.recorder = Recorder()
        self._model = model
        self._opset = max(
            (each.version for each in model.opset_import if each.domain in ("", "ai.onnx")), default=1
        )
        self._types: dict[str, Any] | None = None
        #: Why a value is missing, if an initializer has a dtype that opgate lacks.
        self._unreadable: dict[str, str] = {}

    def run(self, inputs: dict[str, Tensor]) -> list[Tensor]:
        """Returns the graph's outputs. If some nodes are unsupported, some outputs may be missing."""
        for name, tensor in inputs.items():
            self.recorder.declare_input(tensor, name)
        outputs = self._run_graph(self._model.graph, dict(inputs))
        return [leaf for leaf in tree_leaves(outputs) if isinstance(leaf, Tensor)]

    def _run_graph(self, graph: onnx.GraphProto, scope: Scope) -> list[Any]:
        for weight in graph.initializer:
            try:
                scope.setdefault(
                    weight.name, self._constant(from_array(onnx.numpy_helper.to_array(weight)), weight.name)
                )
            except NoCounterpartError as reason:
                self._unreadable[weight.name] = str(reason)
        for index, proto in enumerate(graph.node):
            place = self.recorder.graph.module = _place_of(proto, index)
            try:
                results = self._run_node(proto, scope)
            except NoCounterpartError as reason:
                self.recorder.unsupported.add(
                    f"{proto.domain}.{proto.op_type}".lstrip("."), str(reason), place
                )
                self.recorder.keep([scope.get(name) for name in proto.input])
                results = [self._stand_in(name) for name in proto.output]
            except (
                ArithmeticError,
                AssertionError,
                AttributeError,
                LookupError,
                RuntimeError,
                TypeError,
                ValueError,
            ) as error:
                raise ValueError(f"node {place!r} ({proto.op_type}) can't run: {error}") from error
            scope.update(
                {
                    name: value
                    for name, value in zip(proto.output, results, strict=False)
                    if name and value is not None
                }
            )
        missing = [output.name for output in graph.output if output.name not in scope]
        if missing and not self.recorder.unsupported:
            raise ValueError(f"no node gives the output {missing[0]!r}")
        return [scope.get(output.name) for output in graph.output]

    def _run_node(self, proto: onnx.NodeProto, scope: Scope) -> Sequence[Any]:
        require(proto.domain in ("", "ai.onnx") and proto.op_type in (*RULES, "If", "Loop"), "")
        for name in proto.input:
            require(name not in self._unreadable, self._unreadable.get(name, ""))
            if name and name not in scope:
                if not self.recorder.unsupported:
                    raise ValueError(f"nothing gives its input {name!r} before it")
                return []
        outputs = max((index + 1 for index, name in enumerate(proto.output) if name), default=0)
        attrs = {attribute.name: _attribute(attribute) for attribute in proto.attribute}
        node = Node(attrs, [scope[name] if name else None for name in proto.input], outputs, self._opset)
        if proto.op_type == "If":
            return self._run_graph(
                attrs["then_branch" if node[0].item() else "else_branch"], ChainMap({}, scope)
            )
        if proto.op_type == "Loop":
            return self._run_loop(node, scope)
        return self._apply(proto, node)

    def _apply(self, proto: onnx.NodeProto, node: Node) -> Sequence[Any]:
        """A node whose inputs are all constants is folded, and its outputs are constants."""
        folded = proto.op_type in movement.SHAPE_READERS or self._are_constants(node.inputs)
        with nullcontext() if folded else self.recorder.recording():
            result = RULES[proto.op_type](node)
        results = result if isinstance(result, tuple) else (result,)
        return [
            self._constant(value, name) if folded else value
            for name, value in zip(proto.output, results, strict=False)
        ]

    def _run_loop(self, node: Node, scope: Scope) -> list[Any]:
        """A case has no control flow, so it holds the steps that these inputs take."""
        body, state = node.attrs["body"], node.inputs[2:]
        going: Any = node.number(1, "condition", True)
        scans: list[list[Any]] = []
        while going and len(scans) < node.number(0, "trips", _MOST_LOOP_STEPS + 1):
            require(len(scans) < _MOST_LOOP_STEPS, f"a loop of more than {_MOST_LOOP_STEPS} steps")
            counters = [self._constant(torch.tensor(value), "loop") for value in (len(scans), True)]
            names = (each.name for each in body.input)
            going, *results = self._run_graph(
                body, ChainMap(dict(zip(names, [*counters, *state], strict=True)), scope)
            )
            if any(result is None for result in (going, *results)):
                return []
            going = node.optional(1) is None or going.item()
            state, scanned = results[: len(state)], results[len(state) :]
            scans.append(scanned)
        with self.recorder.recording():
            return [*state, *(torch.stack(each) for each in zip(*scans, strict=True))]

    def _are_constants(self, values: Any) -> bool:
        return all(leaf in self.recorder.weights for leaf in tree_leaves(values) if isinstance(leaf, Tensor))

    def _constant(self, value: Any, name: str) -> Any:
        if isinstance(value, list):
            return [self._constant(item, name) for item in value]
        if value not in self.recorder.weights:
            # A folded view would otherwise keep the strides and the offset of its base.
            value = value.clone(memory_format=torch.contiguous_format)
            self.recorder.weights[value] = name
        return value

    def _stand_in(self, name: str) -> Tensor | None:
        """Ones in place of an unsupported node's result, so that the later nodes still give their cases."""
        if self._types is None:
            graph = self._model.graph
            with suppress(onnx.shape_inference.InferenceError, onnx.checker.ValidationError, ValueError):
                graph = onnx.shape_inference.infer_shapes(self._model, data_prop=True).graph
            self._types = {each.name: each.type.tensor_type for each in (*graph.value_info, *graph.output)}
        kind = self._types.get(name)
        if (
            kind is None
            or not kind.HasField("shape")
            or not all(dim.HasField("dim_value") for dim in kind.shape.dim)
        ):
            return None
        try:
            return torch.ones([dim.dim_value for dim in kind.shape.dim], dtype=dtype_of(kind.elem_type))
        except (NoCounterpartError, KeyError, RuntimeError):
            return None


def _place_of(proto: onnx.NodeProto, index: int) -> str:
    """PyTorch's exporter lists the modules around a node, and ends the list with the node itself."""
    for entry in proto.metadata_props:
        if entry.key == "pkg.torch.onnx.name_scopes":
            with suppress(ValueError, SyntaxError, LookupError, TypeError, MemoryError, RecursionError):
                if module := ast.literal_eval(entry.value)[-2]:
                    return str(module)
    return str(proto.name) or f"node {index}"


def _attribute(attribute: onnx.AttributeProto) -> Any:
    value = onnx.helper.get_attribute_value(attribute)
    if isinstance(value, onnx.TensorProto):
        return from_array(onnx.numpy_helper.to_array(value))
    if attribute.type == onnx.AttributeProto.STRINGS:
        return [item.decode() for item in value]
    return value.decode() if isinstance(value, bytes) else value
