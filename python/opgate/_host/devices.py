"""A device's memory, streams and clock, independent of any array library."""

import ctypes
import functools
import mmap
from dataclasses import dataclass
from time import perf_counter  # Bound here, before a kernel's file could replace it.
from typing import Any

from opgate._host.errors import DeviceError
from opgate._host.views import libc

#: In every float dtype, bytes of this value make a NaN or a huge number.
POISON = 0x7F


@dataclass(slots=True)
class Block:
    address: int = 0
    size: int = 0
    buffer: Any = None  #: Set if the block is in the host's memory.

    @staticmethod
    def of(buffer: mmap.mmap) -> "Block":
        return Block(ctypes.addressof(ctypes.c_char.from_buffer(buffer)), len(buffer), buffer)


class Device:
    """The host. It has no streams, so everything happens at once."""

    kind = name = "cpu"
    asynchronous = False
    #: The stream to which work goes. It is None for a library that does not reveal its stream.
    stream: int | None = None

    def __init__(self) -> None:
        self._blocks: dict[str, Block] = {}
        self._outgrown: list[Block] = []
        self._started = self._stopped = 0.0

    def block(self, purpose: str, size: int) -> Block:
        """Memory that stays the same from call to call, until a larger size is needed."""
        old = self._blocks.get(purpose)
        if old is None or old.size < size:
            if old is not None and purpose == "work":
                self._outgrown.append(old)  # A kernel may still hold an array that points into it.
            elif old is not None:
                self._free(old)
            self._blocks[purpose] = self._allocate(max(size, 2 * old.size if old else 1 << 20))
        return self._blocks[purpose]

    def _allocate(self, size: int) -> Block:
        return Block.of(mmap.mmap(-1, size, mmap.MAP_PRIVATE))

    def _free(self, block: Block) -> None:
        """The mapping goes when its last reference does."""

    def copy(self, to: int, source: int, size: int) -> None:
        """Either address may be in the host's memory."""
        ctypes.memmove(to, source, size)

    def poison(self, address: int, size: int) -> None:
        ctypes.memset(address, POISON, size)

    def wait(self) -> None:
        """Waits for the work on all streams."""

    def hold(self, microseconds: float) -> None:
        """Delays the work that is added to the stream after this."""

    def start_clock(self) -> None:
        self._started = perf_counter()

    def stop_clock(self) -> None:
        self._stopped = perf_counter()

    def microseconds(self) -> float:
        """Between the start and the stop. Call `wait` first."""
        return (self._stopped - self._started) * 1e6


class Cuda(Device):
    """The first visible GPU, through the driver's API. It shares its context with the array libraries."""

    kind = "cuda"
    asynchronous = True
    _L2_CACHE_SIZE = 38  # CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE

    def __init__(self) -> None:
        super().__init__()
        try:
            self._driver = ctypes.CDLL("libcuda.so.1")
        except OSError as error:
            raise DeviceError(f"NVIDIA's driver is not installed: {error}") from None
        self.call("cuInit", 0)
        self._device = self.create("cuDeviceGet", 0)
        self.call("cuCtxSetCurrent", self.create("cuDevicePrimaryCtxRetain", self._device))
        name = ctypes.create_string_buffer(256)
        self.call("cuDeviceGetName", ctypes.addressof(name), len(name), self._device)
        self.name = name.value.decode()
        self._events = [self.create("cuEventCreate", 0) for _ in range(2)]

    def call(self, function: str, *arguments: int | None) -> None:
        """Every argument of the functions used here is an integer or a pointer, and so fits a register."""
        code = getattr(self._driver, function)(*map(ctypes.c_void_p, arguments))
        if code != 0:
            name, text = ctypes.c_char_p(), ctypes.c_char_p()
            self._driver.cuGetErrorName(code, ctypes.byref(name))
            self._driver.cuGetErrorString(code, ctypes.byref(text))
            raise DeviceError(
                f"{(text.value or b'').decode()} ({(name.value or b'').decode()} in {function})", code
            )

    def create(self, function: str, *arguments: int | None) -> int:
        """Calls a function whose first argument receives its result."""
        result = ctypes.c_uint64()
        self.call(function, ctypes.addressof(result), *arguments)
        return result.value

    def _allocate(self, size: int) -> Block:
        return Block(self.create("cuMemAlloc_v2", size), size)

    def _free(self, block: Block) -> None:
        self.call("cuMemFree_v2", block.address)

    def copy(self, to: int, source: int, size: int) -> None:
        if size:
            self.call("cuMemcpyAsync", to, source, size, self.stream)

    def poison(self, address: int, size: int) -> None:
        if size:
            self.call("cuMemsetD8Async", address, POISON, size, self.stream)

    def empty_cache(self) -> None:
        size = 4 * self.create("cuDeviceGetAttribute", self._L2_CACHE_SIZE, self._device)
        self.poison(self.block("flush", size).address, size)

    def wait(self) -> None:
        self.call("cuCtxSynchronize")

    def hold(self, microseconds: float) -> None:
        # The driver calls `usleep` on a thread of its own, and the GPU stays free for other workers.
        self.call(
            "cuLaunchHostFunc",
            self.stream,
            ctypes.cast(libc.usleep, ctypes.c_void_p).value,
            int(microseconds),
        )

    def start_clock(self) -> None:
        if self.stream is None:
            self.wait()
            super().start_clock()
        else:
            self.call("cuEventRecord", self._events[0], self.stream)

    def stop_clock(self) -> None:
        if self.stream is None:
            self.wait()
            super().stop_clock()
        else:
            self.call("cuEventRecord", self._events[1], self.stream)

    def microseconds(self) -> float:
        if self.stream is None:
            return super().microseconds()
        milliseconds = ctypes.c_float()
        self.call("cuEventElapsedTime", ctypes.addressof(milliseconds), *self._events)
        return milliseconds.value * 1e3


@functools.cache
def device_named(kind: str) -> Device:
    return Cuda() if kind == "cuda" else Device()
