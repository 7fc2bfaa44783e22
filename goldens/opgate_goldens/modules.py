"""Runs a module or an exported program, and tells the recorder its weights' names and each op's place."""

import itertools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.export import ExportedProgram
from torch.fx import GraphModule, Interpreter, Node
from torch.nn import Module
from torch.nn.modules.module import register_module_forward_hook, register_module_forward_pre_hook
from torch.utils._pytree import tree_leaves

from opgate_goldens.recorder import Recorder


def run_model(
    recorder: Recorder,
    model: Callable[..., Any] | ExportedProgram,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> Any:
    if isinstance(model, ExportedProgram):
        model = model.module()
    tracker = _ModuleTracker(recorder)
    owner = getattr(model, "__self__", model)
    if isinstance(owner, Module):
        tracker.add_root(owner)
    if isinstance(model, GraphModule) and hasattr(model, "_in_spec"):
        # The graph takes keyword arguments in the order in which they were exported.
        order = model._in_spec.child(1).context
        if set(kwargs) != set(order):
            raise ValueError(f"the program takes the keyword arguments {order}, but {list(kwargs)} are given")
        inputs = tree_leaves((args, [kwargs[key] for key in order]))
        if len(inputs) != model._in_spec.num_leaves:
            raise ValueError(
                f"the program takes {model._in_spec.num_leaves} inputs, but {len(inputs)} are given"
            )
        with recorder.recording():
            return _ProgramRunner(model, recorder).run(*inputs, enable_io_processing=False)
    with (
        register_module_forward_pre_hook(tracker.enter),
        register_module_forward_hook(tracker.leave, always_call=True),
        recorder.recording(),
    ):
        return model(*args, **kwargs)


class _ModuleTracker:
    """Of the modules that a function calls, the first has the path "". Others are named by their class."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._paths: dict[Module, str] = {}
        self._outer: list[str] = []

    def add_root(self, root: Module) -> None:
        self._recorder.is_model = True
        kind = type(root).__name__
        taken = set(self._paths.values())
        names = itertools.chain([""], (f"{kind}_{number}" for number in itertools.count(1)))
        for path, module in root.named_modules(prefix=next(name for name in names if name not in taken)):
            self._paths.setdefault(module, path)
            for name, value in {**vars(module), **module._buffers, **module._parameters}.items():
                if isinstance(value, Tensor):
                    self._recorder.weights.setdefault(value, f"{path}.{name}" if path else name)

    def enter(self, module: Module, _: Any) -> None:
        if module not in self._paths:
            self.add_root(module)
        self._outer.append(self._recorder.graph.module)
        self._recorder.graph.module = self._paths[module]

    def leave(self, *_: Any) -> None:
        self._recorder.graph.module = self._outer.pop()


class _ProgramRunner(Interpreter):
    def __init__(self, program: GraphModule, recorder: Recorder) -> None:
        super().__init__(program)
        self.extra_traceback = False
        self._recorder = recorder

    def run_node(self, n: Node) -> Any:
        if stack := n.meta.get("nn_module_stack"):
            self._recorder.graph.module = list(stack.values())[-1][0]
        return super().run_node(n)

    def call_function(self, target: Any, args: Any, kwargs: Any) -> Any:
        """A case has no control flow, so it holds the steps that these inputs take."""
        if target is torch.ops.higher_order.cond:
            condition, if_true, if_false, operands = args
            return self._run_part(if_true if condition else if_false, operands)
        if target is torch.ops.higher_order.while_loop:
            condition, body, state, others = args
            while self._run_part(condition, [*state, *others]):
                state = self._run_part(body, [*state, *others])
            return state
        return super().call_function(target, args, kwargs)

    def _run_part(self, part: GraphModule, operands: Any) -> Any:
        return _ProgramRunner(part, self._recorder).run(*operands)
