"""Calls a kernel on one case, so that the result can come only from this call's work.

The program lays all the tensors out in one block, the arena, with their guards and poison. There are three
copies of it: `shared` with the program, `staged` on the device, and `work`, which the kernel's arrays point
into.
"""

import contextlib
import functools
import inspect
import math
from collections.abc import Callable, Iterator
from time import perf_counter
from typing import Any

import numpy as np

from opgate._host.devices import POISON, Block, device_named
from opgate._host.errors import FaultError, summary, traceback_of
from opgate._host.libraries import library_named
from opgate._host.load import AnyKernel, parameters_of
from opgate._host.views import DTYPES, View, libc
from opgate._kernel import Unsupported

#: The lowest bit of the exponent. Flipping it doubles or halves a number.
_EXPONENT_BIT = {"f16": 1 << 10, "bf16": 1 << 7, "f32": 1 << 23, "f64": 1 << 52}
_M_PERTURB = -6  # With this option of `mallopt`, malloc fills each block with the complement of a byte.
_LARGEST_CACHED_BLOCK = 2048  # NumPy recycles smaller blocks without filling them.
_LONGEST_HOLD = 5000.0  # In microseconds.

Arguments = tuple[list[Any], dict[str, Any]]
#: An output's index, the array that the function returned for it, and where that array's elements are.
Returned = list[tuple[int, Any, View]]

_parameters_of = functools.cache(parameters_of)


class Call:
    def __init__(self, kernel: AnyKernel, request: dict[str, Any], shared: Block) -> None:
        self.kernel = kernel
        self.library = library_named(kernel.arrays)
        self.device = device_named(kernel.device)
        self.device.stream = self.library.stream(kernel.device)
        self.size: int = request["bytes"]
        self.shared = shared
        self.work = self.device.block("work", self.size)
        self.inputs = [self._view(tensor) if tensor else None for tensor in request["inputs"]]
        self.outputs = [self._view(tensor) for tensor in request["outputs"]]
        self.wanted = [index for index in range(len(self.outputs)) if index not in request["omitted"]]
        #: The inputs that are not constants. A tensor that is passed twice is listed once.
        self.varying = list(
            {t["address"]: self._view(t) for t in request["inputs"] if t and t["varies"]}.values()
        )
        self.keywords = {name: self._value(value) for name, value in request["keywords"].items()}
        self.fills_out = any(parameter.name == "out" for parameter in _parameters_of(kernel))
        self._host_microseconds = _LONGEST_HOLD

        self.staged = shared
        if self.device.asynchronous:
            self.staged = self.device.block("staged", self.size)
            self.device.copy(self.staged.address, shared.address, self.size)

    def _view(self, tensor: dict[str, Any]) -> View:
        size = DTYPES[tensor["dtype"]][1]
        strides = tuple(stride * size for stride in tensor["strides"])
        return View(tensor["dtype"], tuple(tensor["shape"]), strides, tensor["address"], self.kernel.device)

    def _value(self, value: Any) -> Any:
        if isinstance(value, list):
            return tuple(value)
        if not isinstance(value, dict):
            return value
        if "dtype" in value:
            return self.library.dtypes.get(value["dtype"], value["dtype"])
        return (
            tuple(map(float, value["float"])) if isinstance(value["float"], list) else float(value["float"])
        )

    def arguments(self) -> Arguments:
        """New arrays for each call, because a function may change an array's shape or keep values in it."""
        inputs = [view and self.library.wrap(view, self.work) for view in self.inputs]
        keywords = dict(self.keywords)
        if self.fills_out:
            outputs = tuple(self.library.wrap(view, self.work) for view in self.outputs)
            keywords["out"] = outputs[0] if len(outputs) == 1 else outputs
        positional: list[Any] = []
        for parameter in _parameters_of(self.kernel):
            if parameter.kind == inspect.Parameter.VAR_POSITIONAL:
                positional += inputs
            elif parameter.kind > inspect.Parameter.VAR_POSITIONAL:
                break
            elif parameter.name in keywords:
                positional.append(keywords.pop(parameter.name))
            else:
                given = inputs.pop(0) if inputs else None
                absent = given is None and parameter.default is not inspect.Parameter.empty
                positional.append(parameter.default if absent else given)
        return positional, keywords

    def invoke(self, arguments: Arguments) -> list[tuple[int, Any]]:
        """Calls the function, and returns its arrays with the index of each one's output."""
        try:
            result = self.kernel.function(*arguments[0], **arguments[1])
            return [] if self.fills_out else self._arrays_of(result)
        except (Unsupported, FaultError):
            raise
        except BaseException as error:
            raise FaultError(f"it raised {summary(error)}\n{traceback_of(error)}") from None

    def _arrays_of(self, result: Any) -> list[tuple[int, Any]]:
        if result is None:
            raise FaultError("it returned None; return the outputs, or add the parameter `out` and fill it")
        items = list(result) if isinstance(result, tuple | list) else [result]
        if len(items) == len(self.outputs):
            items = [items[index] for index in self.wanted]
        if len(items) != len(self.wanted):
            raise FaultError(f"it returned {len(items)} results, but the op has {len(self.wanted)}")
        arrays = []
        for index, item in zip(self.wanted, items, strict=True):
            if (array := self.library.plain(item)) is None:
                kind = f"{type(item).__module__}.{type(item).__name__}".removeprefix("builtins.")
                device = str(getattr(item, "device", self.kernel.device)).lower()
                elsewhere = (
                    "" if self.kernel.device in device else f", and it is on the wrong device: {device}"
                )
                raise FaultError(
                    f"out{index} has the wrong type: {kind}, not a {self.library.label} array{elsewhere}"
                )
            arrays.append((index, array))
        return arrays

    def locate(self, arrays: list[tuple[int, Any]]) -> Returned:
        returned = []
        for index, array in arrays:
            got, wanted = self.library.locate(array), self.outputs[index]
            for aspect, mine, theirs in (
                ("device", got.device, wanted.device),
                ("shape", list(got.shape), list(wanted.shape)),
                ("dtype", got.dtype, wanted.dtype),
            ):
                if mine != theirs:
                    raise FaultError(f"out{index} has the wrong {aspect}: {mine}, not {theirs}")
            returned.append((index, array, got))
        return returned

    def load_inputs(self) -> None:
        self.device.copy(self.work.address, self.staged.address, self.size)

    def load_decoy(self) -> None:
        """Loads valid inputs that differ from the case's in the middle half of each tensor."""
        decoy = np.frombuffer(self.shared.buffer, np.uint8, self.size).copy()
        for view in self.varying:
            is_float = view.dtype in _EXPONENT_BIT
            count = view.extent()[1] // view.itemsize if is_float else dense_length(view)
            flat = View(view.dtype, (count,), (view.itemsize,), view.address).bits(decoy)
            middle = flat[count // 4 : count - count // 4]
            if is_float:
                middle ^= flat.dtype.type(_EXPONENT_BIT[view.dtype])
            else:  # Indices must stay in range.
                middle[:] = middle[::-1].copy()
        self.device.copy(self.work.address, decoy.ctypes.data, self.size)
        self.device.wait()

    def rehearse(self) -> None:
        """Calls the function on other values at the same addresses.

        This compiles the kernel before any clock runs. And a kernel that caches its answer by shape or by
        address now holds a wrong one.
        """
        self.load_decoy()
        arguments, started = self.arguments(), perf_counter()
        with contextlib.suppress(FaultError, Unsupported):  # The real call will tell.
            returned = self.locate(self.invoke(arguments))
            self._host_microseconds = (perf_counter() - started) * 1e6
            self.device.wait()
            self.discard(returned)
        self.device.wait()

    def run(self, load: Callable[[], None]) -> tuple[Returned, float]:
        """Calls the function once on the inputs that `load` writes. Also returns the microseconds.

        A GPU's stream is held back while the function adds its work, and the inputs arrive only after that.
        So the time has no gaps for Python, and work on a stream that does not wait gets the wrong inputs.
        """
        device, arguments = self.device, self.arguments()
        on_stream = device.stream is not None
        if on_stream:
            # Allocating may wait for the device, so it must come before the hold.
            device.block("snapshot", self.size)
            device.hold(min(_LONGEST_HOLD, 300 + 2 * self._host_microseconds))
        load()
        started = perf_counter()
        device.start_clock()
        arrays = self.invoke(arguments)
        device.stop_clock()
        self._host_microseconds = (perf_counter() - started) * 1e6
        returned = self.locate(arrays)
        if on_stream:
            self._check_streams(returned)
        device.wait()
        return returned, device.microseconds()

    def _check_streams(self, returned: Returned) -> None:
        """Compares the outputs when the function's stream has finished, and when all streams have."""
        extents = [view.extent() for _, _, view in returned] or [
            (self.work.address + start, size) for start, size in (view.extent() for view in self.outputs)
        ]
        total = sum(size for _, size in extents)
        room, at = self.device.block("snapshot", total), 0
        for start, size in extents:
            self.device.copy(room.address + at, start, size)
            at += size
        self.device.wait()
        if self.fetch(room.address, total).tobytes() != b"".join(
            self.fetch(*extent).tobytes() for extent in extents
        ):
            raise FaultError(
                "it leaves work on another stream: its output changed after the current stream had finished"
            )

    def fetch(self, address: int, size: int) -> "np.ndarray[Any, Any]":
        host = np.empty(size, np.uint8)
        self.device.copy(host.ctypes.data, address, size)
        self.device.wait()
        return host

    def values(self, view: View) -> "np.ndarray[Any, Any]":
        """The bits of an array that is in the device's memory."""
        start, size = view.extent()
        return view.bits(self.fetch(start, size), start) if size else np.empty(view.shape, np.uint8)

    def hand_back(self, returned: Returned) -> None:
        """Gives the program the arena as the kernel left it, with the returned arrays copied in."""
        self.device.copy(self.shared.address, self.work.address, self.size)
        self.device.wait()
        for index, _, view in returned:
            self.outputs[index].bits(self.shared.buffer)[...] = self.values(view)
        self.discard(returned)

    def discard(self, returned: Returned) -> None:
        """Poisons the returned arrays, so that no later allocation starts with a right answer in it."""
        for _, _, view in returned:
            start, size = view.extent()
            if view.writable and not self.work.address <= start < self.work.address + self.work.size:
                self.device.poison(start, size)
        self.device.wait()

    @contextlib.contextmanager
    def poisoned_allocations(self) -> Iterator[None]:
        """Makes the arrays that the function allocates start as poison, and not as zeros."""
        on_host = not self.device.asynchronous
        for view in self.outputs:
            size = math.prod(view.shape) * view.itemsize
            count = 8 if size <= _LARGEST_CACHED_BLOCK else 0 if on_host else 3
            freed = [self.library.poisoned(size, view.device) for _ in range(count if size else 0)]
            del freed
        if on_host:
            libc.mallopt(_M_PERTURB, POISON ^ 0xFF)
        try:
            yield
        finally:
            libc.mallopt(_M_PERTURB, 0)


def dense_length(view: View) -> int:
    """How many of a tensor's elements follow its first one in memory with no gap, that one included."""
    length = 0 if 0 in view.shape else 1
    for stride, size in sorted(zip(view.strides, view.shape, strict=True)):
        if stride == length * view.itemsize:
            length *= size
    return length
