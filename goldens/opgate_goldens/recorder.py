"""Records the ATen ops that PyTorch runs as a graph of opgate's ops."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch._decomp import core_aten_decompositions, decomposition_table
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from opgate_goldens.builder import CaseBuilder
from opgate_goldens.calls import FAMILY_OF, ONE_OUTPUT, Call, bind, name_of, named_arguments
from opgate_goldens.graph import GoldenGraph, Variable, View
from opgate_goldens.oracle import as_outputs, run_aten
from opgate_goldens.rewrites import rewrite
from opgate_goldens.tensors import DTYPE_NAMES, Json, layout_of
from opgate_goldens.unsupported import Unsupported

aten = torch.ops.aten

_MOST_DIMS = 8
#: These give the same values in the same memory.
_SAME_TENSOR = {"alias", "detach", "detach_", "requires_grad_"}
#: These read a number or check a condition, and compute no tensor.
_NO_TENSOR = {
    "_assert_async",
    "_assert_scalar",
    "_assert_tensor_metadata",
    "_local_scalar_dense",
    "equal",
    "is_nonzero",
}
_UNDEFINED_VALUES = {
    "empty",
    "empty_like",
    "empty_permuted",
    "empty_strided",
    "new_empty",
    "new_empty_strided",
}


class Recorder(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.graph = GoldenGraph()
        self.unsupported = Unsupported()
        #: The names of the tensors that are part of the model. A literal in the code has the name "".
        self.weights: dict[Tensor, str] = {}
        #: Whether the call runs a module or a program.
        self.is_model = False
        self._variables: dict[Tensor, Variable] = {}
        #: The tensors that came from outside, and their first values.
        self._inputs: dict[Tensor, Tensor] = {}
        #: The ops that are being decomposed, from the outermost.
        self._open: list[Any] = []
        #: The values that unsupported ops read.
        self._needed: set[str] = set()
        #: Results that PyTorch gives only for training.
        self._ignored: set[Tensor] = set()

    @contextmanager
    def recording(self) -> Iterator[None]:
        # Without autograd, composite ops such as `linear` are not split before the recorder sees them.
        # Without the two fast paths, a transformer layer and an LSTM are.
        fast_path, mkldnn = torch.backends.mha.get_fastpath_enabled(), torch._C._get_mkldnn_enabled()
        torch.backends.mha.set_fastpath_enabled(False)
        torch._C._set_mkldnn_enabled(False)
        try:
            with torch.inference_mode(), self:
                yield
        finally:
            torch.backends.mha.set_fastpath_enabled(fast_path)
            torch._C._set_mkldnn_enabled(mkldnn)

    def __torch_dispatch__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        name = name_of(func)
        if name in _NO_TENSOR or not _returns_tensors(func) or name.startswith("lift_fresh"):
            result = func(*args, **kwargs)
            if name.startswith("lift_fresh"):
                self.weights.setdefault(result, "")
            return result
        if name in _SAME_TENSOR:
            result = func(*args, **kwargs)
            self._variables[result] = self._variable(args[0])
            return result
        if name in _UNDEFINED_VALUES:
            return self._record_empty(func(*args, **kwargs))
        try:
            result = self._record(func, args, kwargs)
            reason = ""
        except ValueError as error:
            result, reason = NotImplemented, str(error)
        return self._skip(func, args, kwargs, reason) if result is NotImplemented else result

    def declare_input(self, tensor: Tensor, name: str) -> None:
        """Names an input that is not a constant."""
        self._inputs[tensor] = self.graph.add_input(tensor, name)
        self._variables[tensor] = Variable(self.graph, self._inputs[tensor])

    def finish(self, results: list[Tensor], given: list[Tensor]) -> CaseBuilder:
        """Ends the graph. Its outputs are the results, and then the new values of what the call changed."""
        builder = self.graph.builder
        changed = [tensor for tensor in self._inputs if self._variables[tensor].root.writes > 0]
        changed = [
            tensor for tensor in changed if self.weights.get(tensor) or any(tensor is each for each in given)
        ]
        for tensor in (result for result in results if result not in self._ignored):
            known = (
                tensor in self._variables or tensor in self.weights or any(tensor is each for each in given)
            )
            if known or self.unsupported:
                self._add_output(tensor)
            else:
                raise ValueError("the call returns a tensor that none of its ops computed")
        for tensor in changed:
            if self.graph.names[self._variables[tensor].read()] not in (
                output["name"] for output in builder.outputs
            ):
                self._add_output(tensor)
        changed_names = {self.graph.names[self._inputs[tensor]] for tensor in changed}
        for spec in builder.inputs:
            if spec["name"] in changed_names:
                spec.pop("constant", None)
        builder.drop_unused(self._needed)
        return builder

    def keep(self, tensors: Any) -> None:
        """Keeps the nodes that compute these tensors, although the op that reads them is not recorded."""
        known = (
            leaf for leaf in tree_leaves(tensors) if isinstance(leaf, Tensor) and leaf in self._variables
        )
        self._needed.update(self.graph.names[self._variables[tensor].read()] for tensor in known)

    def _add_output(self, tensor: Tensor) -> None:
        if tensor.dtype not in DTYPE_NAMES or (self.unsupported and tensor not in self._variables):
            return
        builder = self.graph.builder
        golden = self._variable(tensor).read()
        # A node must compute each output, and only once.
        if self.graph.names[golden] in (spec["name"] for spec in builder.inputs + builder.outputs):
            golden = self.graph.apply(aten.clone.default, golden)
        builder.add_output(self.graph.names[golden], golden, output_layout(tensor))

    def _variable(self, tensor: Tensor) -> Variable:
        if tensor not in self._variables:
            name = self.weights.get(tensor, "parameter" if isinstance(tensor, torch.nn.Parameter) else None)
            self._inputs[tensor] = self.graph.add_input(
                tensor, "constant" if name == "" else name, constant=name is not None
            )
            self._variables[tensor] = Variable(self.graph, self._inputs[tensor])
        return self._variables[tensor]

    def _record(self, func: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Returns NotImplemented if no ops of opgate can do the call."""
        if _draws_random_numbers(func, named_arguments(func, args, kwargs)):
            raise ValueError("it draws random numbers; is the module in eval() mode?")
        written = [
            argument
            for argument in func._schema.arguments
            if argument.alias_info and argument.alias_info.is_write
        ]
        if (
            len(written) == 1
            and (result := self._record_write(func, written[0], args, kwargs)) is not NotImplemented
        ):
            return result
        with self:
            result = rewrite(func, args, kwargs)
        if result is not NotImplemented:
            return result
        call = bind(func, args, kwargs)
        return (
            self._record_parts(func, args, kwargs)
            if call is None
            else self._record_call(call, func, args, kwargs)
        )

    def _record_call(self, call: Call, func: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        given = {leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, Tensor)}
        result = run_aten(func, args, kwargs)
        outputs = as_outputs(result)[: 1 if call.op in ONE_OUTPUT else None]
        self._ignored.update(as_outputs(result)[len(outputs) :])
        if args and result is args[0]:
            return result
        for tensor in [*given, *outputs]:
            if tensor.dtype not in DTYPE_NAMES or tensor.dim() > _MOST_DIMS:
                raise ValueError(
                    f"opgate has no dtype for {tensor.dtype}"
                    if tensor.dim() <= _MOST_DIMS
                    else f"more than {_MOST_DIMS} dims"
                )
        call = _completed(call, outputs[0])
        # Each node's golden is computed from the goldens of the earlier nodes.
        exact = tree_map_only(Tensor, lambda x: self._variable(x).read() if x in given else x, call.arguments)
        goldens = self.graph.add(replace(call, arguments=exact), [output.dtype for output in outputs])
        for index, (output, golden) in enumerate(zip(outputs, goldens, strict=True)):
            # PyTorch's "unsafe" splits promise that nothing reads their base after a write.
            is_view = (
                len(given) == 1 and "unsafe_split" not in name_of(func) and _share_memory(output, *given)
            )
            view = View(self._variable(*given), call, index, len(outputs)) if is_view else None
            self._variables[output] = Variable(self.graph, golden, view)
        return result

    def _record_empty(self, tensor: Tensor) -> Tensor:
        """The values are undefined, so zeros will do."""
        if tensor.dtype in DTYPE_NAMES:
            zeros = Call("zeros", aten.zeros.default, {"size": list(tensor.shape), "dtype": tensor.dtype})
            self._variables[tensor] = Variable(self.graph, self.graph.add(zeros, [tensor.dtype])[0])
        return tensor.zero_()

    def _record_write(self, func: Any, written: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Records an op that works in place, or has `out=`, as the op that returns a new tensor."""
        name = name_of(func)
        if written.kwarg_only:
            target, functional = kwargs[written.name], func.overloadpacket
            kwargs = {key: value for key, value in kwargs.items() if key != written.name}
        else:
            plain = f"__{name[3:]}" if name.startswith("__i") else name.removesuffix("_")
            target, functional = args[0], getattr(aten, plain, None) if plain != name else None
        if functional is None or not isinstance(target, Tensor):
            return NotImplemented
        if name in ("resize_", "resize_as_"):
            return self._record_resize(func, args, kwargs)
        with self:
            result = functional(*args, **kwargs).to(target.dtype)
        if torch.Tag.inplace_view in func.tags:
            self._variables[func(*args, **kwargs)] = self._variable(result)
        elif result.shape != target.shape:
            self._variables[target.resize_(result.shape).copy_(result)] = Variable(
                self.graph, self._variable(result).read()
            )
        else:
            self._variable(target).write(self._variable(result).read())
            target.copy_(result)
            self._forget_aliases(self._variables[target].root, target)
        return target

    def _record_resize(self, func: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """The first elements stay, and any new ones are undefined."""
        x = args[0]
        shape = list(args[1].shape if isinstance(args[1], Tensor) else args[1])
        if not x.is_contiguous():
            raise ValueError("the input is not contiguous")
        with self:
            result = aten.constant_pad_nd(x.reshape(-1), [0, torch.Size(shape).numel() - x.numel()]).reshape(
                shape
            )
        self._variables[func(*args, **kwargs).copy_(result)] = self._variable(result)
        return x

    def _forget_aliases(self, root: Variable, target: Tensor) -> None:
        """Another input may share the memory that was written. Its next use then reads it as a new input."""
        for tensor in list(self._inputs):
            if self._variables[tensor].root is not root and _share_memory(tensor, target):
                del self._variables[tensor], self._inputs[tensor]

    def _record_parts(self, func: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Records an op that PyTorch can build from other ops, as it builds `square` from `pow`."""
        # PyTorch's tables build some ops from primitives, which are ATen ops in turn, and may be the same op.
        # Any other op may call itself once for each dim.
        if self._open.count(func) > (0 if func.namespace == "prims" else _MOST_DIMS):
            return NotImplemented
        parts = (
            func.decompose
            if _has_composite_kernel(func)
            else _decompositions().get(func, getattr(func, "impl_aten", None))
        )
        if parts is None:
            return NotImplemented
        self._open.append(func)
        try:
            with self:
                return parts(*args, **kwargs)
        finally:
            self._open.pop()

    def _skip(self, func: Any, args: tuple[Any, ...], kwargs: dict[str, Any], reason: str) -> Any:
        """Runs an op that can't be recorded. Later ops then take its results as inputs."""
        outer = self._open[0] if self._open else func
        if reason.startswith("opgate has no dtype") or name_of(outer) == name_of(func):
            self.unsupported.add(str(outer), reason, self.graph.module)
        else:
            self.unsupported.add(str(outer), reason or f"it needs {name_of(func)}", self.graph.module)
        self.keep((args, kwargs))
        return func(*args, **kwargs)


@cache
def _decompositions() -> dict[Any, Any]:
    return {**decomposition_table, **dict(core_aten_decompositions().items())}


def _draws_random_numbers(func: Any, arguments: dict[str, Any]) -> bool:
    """An op that is built from others may, but its parts then say so."""
    switches = [argument for argument in func._schema.arguments if argument.name in ("train", "training")]
    is_off = any(arguments.get(switch.name, switch.default_value) is False for switch in switches)
    return torch.Tag.nondeterministic_seeded in func.tags and not is_off and not _has_composite_kernel(func)


def _returns_tensors(func: Any) -> bool:
    return any("Tensor" in str(result.type) for result in func._schema.returns)


def _has_composite_kernel(func: Any) -> bool:
    return bool(func._can_decompose())


def _share_memory(a: Tensor, b: Tensor) -> bool:
    return bool(a.untyped_storage()._cdata == b.untyped_storage()._cdata)


def _completed(call: Call, output: Tensor) -> Call:
    """Adds the attributes that opgate can't infer from the call alone."""
    arguments = call.arguments
    if FAMILY_OF[call.op] == "creation" and not call.operands():
        return replace(call, arguments=arguments | {"dtype": output.dtype})
    if call.op == "as_strided":
        offset = output.storage_offset() - arguments["self"].storage_offset()
        last = offset + sum(
            (size - 1) * stride for size, stride in zip(output.shape, output.stride(), strict=True)
        )
        if output.numel() > 0 and (offset < 0 or last >= arguments["self"].numel()):
            raise ValueError("the view reaches outside its input")
        return replace(call, arguments=arguments | {"storage_offset": offset})
    if call.overload == aten.nonzero.default:
        return Call(call.op, aten.nonzero_static.default, arguments | {"size": len(output)})
    return call


def output_layout(output: Tensor) -> Json:
    """A dense result keeps its order of dims. A view with gaps or repeated elements becomes contiguous."""
    is_dense = torch.empty_like(output).stride() == output.stride() and output.storage_offset() == 0
    return layout_of(output) if is_dense else {}
