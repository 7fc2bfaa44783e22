"""Times a kernel, in ways that reward no caching and miss no work."""

import contextlib
import ctypes
import functools
import random
from typing import Any, Protocol

import numpy as np

from opgate._host.calls import Call, Returned, dense_length
from opgate._host.devices import Cuda
from opgate._host.errors import DeviceError, FaultError
from opgate._host.views import View
from opgate._kernel import Unsupported

_MOST_SINGLE_CALLS = 32
_RELAXED_CAPTURE = 2  # CU_STREAM_CAPTURE_MODE_RELAXED
_UNJOINED = 904  # CUDA_ERROR_STREAM_CAPTURE_UNJOINED

_random = random.Random(0)


class Timer(Protocol):
    def time(self, runs: int, cold: bool) -> float:
        """The mean microseconds of one run."""

    def stop(self) -> None:
        """Hands the program the outputs for the case's own inputs, computed in the way that was timed."""


class SingleCalls:
    """Times each call alone, on inputs whose elements are in a new order, so that no cache can help."""

    def __init__(self, call: Call) -> None:
        self.call = call

    def _load_shuffled(self) -> None:
        call = self.call
        call.load_inputs()
        for view in call.varying:
            # Cut the elements in three parts, and reverse the order of the parts.
            count, size = dense_length(view), view.itemsize
            cuts = [0, *sorted(_random.randint(0, count) for _ in range(2)), count]
            to, source = call.work.address + view.address, call.staged.address + view.address
            for begin, end in zip(cuts, cuts[1:], strict=False):  # noqa: RUF007
                call.device.copy(to + (count - end) * size, source + begin * size, (end - begin) * size)

    def time(self, runs: int, cold: bool) -> float:
        device = self.call.device

        def load() -> None:
            self._load_shuffled()
            if cold:
                if not isinstance(device, Cuda):
                    raise Unsupported("cold timing needs a GPU")
                device.empty_cache()

        times = [self.call.run(load)[1] for _ in range(min(runs, _MOST_SINGLE_CALLS))]
        return sum(times) / len(times)

    def stop(self) -> None:
        self.call.hand_back(self.call.run(self.call.load_inputs)[0])


@functools.cache
def _capture_stream(cuda: Cuda) -> int:
    # While a blocking stream is captured, work on the default stream is an error. It can't be missed.
    return cuda.create("cuStreamCreate", 0)


class GraphReplay:
    """Captures one call in a CUDA graph, and times copies of it in a row, with no Python between them.

    The capture sees other inputs than the replays do, and the replays' outputs are the ones that are checked.
    """

    def __init__(self, call: Call, cuda: Cuda) -> None:
        self.call = call
        self.cuda = cuda
        self.stream = _capture_stream(cuda)
        self.graph = 0
        self.returned: Returned = []
        self.chains: dict[int, int] = {}

    def capture(self) -> bool:
        """Returns False if a graph can't hold the call's work, for example because it waits for the GPU."""
        call, cuda = self.call, self.cuda
        with call.library.using_stream(self.stream):
            call.rehearse()  # Libraries set up their memory pools and workspaces for each stream.
            arguments, graph, complete = call.arguments(), ctypes.c_uint64(), False
            cuda.call("cuStreamBeginCapture_v2", self.stream, _RELAXED_CAPTURE)
            with contextlib.suppress(FaultError, Unsupported):
                self.returned = call.locate(call.invoke(arguments))
                complete = True
            try:
                cuda.call("cuStreamEndCapture", self.stream, ctypes.addressof(graph))
                self.graph = graph.value
                return complete and self._matches_a_plain_call()
            except DeviceError as error:
                if error.code == _UNJOINED and complete:
                    raise FaultError(
                        "it leaves work on another stream, which the current stream does not wait for"
                    ) from None
                return False

    def _outputs(self, returned: Returned) -> "list[np.ndarray[Any, Any]]":
        """The highest byte of each element. Atomic additions may change the lower ones from run to run."""
        base = self.call.work.address
        in_arena = [View(v.dtype, v.shape, v.strides, base + v.address) for v in self.call.outputs]
        views = [view for _, _, view in returned] or in_arena
        return [
            self.call.values(view) >> (8 * view.itemsize - 8) if view.extent()[1] else np.empty(0, np.uint8)
            for view in views
        ]

    def _matches_a_plain_call(self) -> bool:
        """The graph lacks any work that the function does on the host, or on a stream of its own."""
        self.call.discard(self.returned)
        self.call.load_inputs()
        self.cuda.wait()
        self.time(1, cold=False)
        replayed = self._outputs(self.returned)
        plain = self._outputs(self.call.run(self.call.load_inputs)[0])
        return all(np.count_nonzero(a != b) <= a.size // 100 for a, b in zip(replayed, plain, strict=True))

    def _chain(self, runs: int) -> int:
        if runs not in self.chains:
            cuda, last = self.cuda, ctypes.c_uint64()
            chain = cuda.create("cuGraphCreate", 0)
            for run in range(runs):
                after = (ctypes.addressof(last), 1) if run else (None, 0)
                last.value = cuda.create("cuGraphAddChildGraphNode", chain, *after, self.graph)
            self.chains[runs] = cuda.create("cuGraphInstantiateWithFlags", chain, 0)
            cuda.call("cuGraphDestroy", chain)
            cuda.call("cuGraphUpload", self.chains[runs], cuda.stream)
        return self.chains[runs]

    def time(self, runs: int, cold: bool) -> float:
        cuda, total = self.cuda, 0.0
        chain = self._chain(1 if cold else runs)
        for _ in range(runs if cold else 1):
            if cold:
                cuda.empty_cache()
            cuda.start_clock()
            cuda.call("cuGraphLaunch", chain, cuda.stream)
            cuda.stop_clock()
            cuda.wait()
            total += cuda.microseconds()
        return total / runs

    def stop(self) -> None:
        self.call.hand_back(self.returned)
        self.release()

    def release(self) -> None:
        for chain in self.chains.values():
            self.cuda.call("cuGraphExecDestroy", chain)
        if self.graph:
            self.cuda.call("cuGraphDestroy", self.graph)


def start_timer(call: Call) -> Timer:
    call.rehearse()
    if isinstance(call.device, Cuda) and call.device.stream is not None:
        replay = GraphReplay(call, call.device)
        if replay.capture():
            call.discard(replay.returned)
            call.load_inputs()
            return replay
        replay.release()
        # A failed capture leaves an error behind, which the library reports in its next call.
        call.rehearse()
    return SingleCalls(call)
