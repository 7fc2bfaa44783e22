"""Where an array's elements are in memory, and how DLPack hands them to a library."""

import ctypes
from dataclasses import dataclass
from typing import Any

import numpy as np

#: For each dtype: its name in the array libraries, its size in bytes, and its DLPack type code.
DTYPES = {
    "f16": ("float16", 2, 2),
    "bf16": ("bfloat16", 2, 4),
    "f32": ("float32", 4, 2),
    "f64": ("float64", 8, 2),
    **{f"i{8 * size}": (f"int{8 * size}", size, 0) for size in (1, 2, 4, 8)},
    **{f"u{8 * size}": (f"uint{8 * size}", size, 1) for size in (1, 2, 4, 8)},
    "bool": ("bool", 1, 6),
}
_BITS = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}

libc = ctypes.CDLL(None)
libc.calloc.restype = ctypes.c_void_p
libc.calloc.argtypes = [ctypes.c_size_t, ctypes.c_size_t]


@dataclass(slots=True)
class View:
    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]  #: In bytes.
    address: int  #: Of the first element: a pointer, or an offset into a block of memory.
    device: str = "cpu"
    writable: bool = True

    @property
    def itemsize(self) -> int:
        return DTYPES[self.dtype][1]

    def extent(self) -> tuple[int, int]:
        """The lowest address of an element, and the number of bytes from there to the end of the highest."""
        if 0 in self.shape:
            return self.address, 0
        steps = [(size - 1) * stride for size, stride in zip(self.shape, self.strides, strict=True)]
        return self.address + sum(step for step in steps if step < 0), sum(map(abs, steps)) + self.itemsize

    def bits(self, buffer: Any, start: int = 0) -> "np.ndarray[Any, Any]":
        """The elements as unsigned integers, in a host buffer that holds the memory from `start` on."""
        return np.ndarray(self.shape, _BITS[self.itemsize], buffer, self.address - start, self.strides)


class _ManagedTensor(ctypes.Structure):
    """DLManagedTensor, followed by room for its shape and strides."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.c_void_p),
        ("strides", ctypes.c_void_p),
        ("byte_offset", ctypes.c_uint64),
        ("manager", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("numbers", ctypes.c_int64 * 16),
    )


_new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)
_CAPSULE_NAME = b"dltensor"  # The capsule keeps a pointer to it.
_FREE = ctypes.cast(libc.free, ctypes.c_void_p).value


class Exported:
    """Offers a view through DLPack. The memory stays opgate's, so the consumer frees only the description."""

    def __init__(self, view: View, base: int) -> None:
        self.view = view
        self.base = base

    def __dlpack_device__(self) -> tuple[int, int]:
        return (1 if self.view.device == "cpu" else 2), 0

    def __dlpack__(self, **_options: object) -> object:
        view, rank = self.view, len(self.view.shape)
        address = libc.calloc(1, ctypes.sizeof(_ManagedTensor))
        tensor = _ManagedTensor.from_address(address)
        tensor.data = self.base + view.address
        tensor.device[:] = self.__dlpack_device__()
        tensor.ndim, tensor.code, tensor.bits, tensor.lanes = (
            rank,
            DTYPES[view.dtype][2],
            8 * view.itemsize,
            1,
        )
        tensor.numbers[: 2 * rank] = [*view.shape, *(stride // view.itemsize for stride in view.strides)]
        tensor.shape = address + _ManagedTensor.numbers.offset
        tensor.strides = tensor.shape + 8 * rank
        tensor.deleter = _FREE
        return _new_capsule(address, _CAPSULE_NAME, None)
