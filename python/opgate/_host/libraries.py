"""What opgate needs to know about each array library."""

import contextlib
import functools
import importlib
import math
from typing import Any

import numpy as np

from opgate._host.devices import POISON, Block
from opgate._host.views import DTYPES, Exported, View


class Library:
    module_name: str
    label: str
    strided = True
    mutable = True
    lacks: tuple[str, ...] = ()

    def __init__(self) -> None:
        self.module: Any = importlib.import_module(self.module_name)
        #: Maps opgate's name for a dtype to the library's object.
        self.dtypes = {name: self._dtype(row[0]) for name, row in DTYPES.items() if name not in self.lacks}
        self._names = {dtype: name for name, dtype in self.dtypes.items()}

    def _dtype(self, name: str) -> Any:
        return np.dtype(name)

    def _name(self, dtype: Any) -> str:
        return self._names.get(dtype) or str(dtype)

    def open(self, device: str) -> None:
        """Raises an exception if the library can't use the device."""

    def wrap(self, view: View, block: Block) -> Any:
        """An array over a view into the block, without a copy."""
        return self.module.from_dlpack(Exported(view, block.address))

    def plain(self, result: Any) -> Any:
        """The result as an array whose values are in memory, or None if it is not this library's array."""
        raise NotImplementedError

    def locate(self, array: Any) -> View:
        """Takes what `plain` returned."""
        raise NotImplementedError

    def poisoned(self, size: int, device: str) -> Any:
        """Poisoned bytes from the library's own allocator."""

    def stream(self, device: str) -> int | None:
        """The stream on which the library puts work."""
        return None

    def using_stream(self, stream: int) -> contextlib.AbstractContextManager[Any]:
        raise NotImplementedError


class _NumPy(Library):
    module_name, label, lacks = "numpy", "NumPy", ("bf16",)

    def wrap(self, view: View, block: Block) -> Any:
        return np.ndarray(view.shape, self.dtypes[view.dtype], block.buffer, view.address, view.strides)

    def plain(self, result: Any) -> Any:
        return np.asarray(result) if isinstance(result, np.ndarray | np.generic) else None

    def locate(self, array: Any) -> View:
        address, read_only = array.__array_interface__["data"]
        return View(self._name(array.dtype), array.shape, array.strides, address, "cpu", not read_only)

    def poisoned(self, size: int, device: str) -> Any:
        array = np.empty(size, np.uint8)
        array.fill(POISON)
        return array


class _Torch(Library):
    module_name, label = "torch", "PyTorch"

    def _dtype(self, name: str) -> Any:
        return getattr(self.module, name)

    def open(self, device: str) -> None:
        self.module.empty(1, device=device)

    def plain(self, result: Any) -> Any:
        # A subclass could put off its work until its values are read, which is after the clock has stopped.
        torch = self.module
        if type(result) not in (torch.Tensor, torch.nn.Parameter) or result.layout != torch.strided:
            return None
        return result.resolve_neg()

    def locate(self, array: Any) -> View:
        strides = tuple(stride * array.element_size() for stride in array.stride())
        device = str(array.device).removesuffix(":0")
        return View(self._name(array.dtype), tuple(array.shape), strides, array.data_ptr(), device)

    def poisoned(self, size: int, device: str) -> Any:
        return self.module.full((size,), POISON, dtype=self.module.uint8, device=device)

    def stream(self, device: str) -> int | None:
        return int(self.module.cuda.current_stream().cuda_stream) if device == "cuda" else None

    def using_stream(self, stream: int) -> contextlib.AbstractContextManager[Any]:
        context: contextlib.AbstractContextManager[Any] = self.module.cuda.stream(
            self.module.cuda.ExternalStream(stream)
        )
        return context


class _CuPy(Library):
    module_name, label, lacks = "cupy", "CuPy", ("bf16",)

    def open(self, device: str) -> None:
        self.module.empty(1)

    def plain(self, result: Any) -> Any:
        return result if isinstance(result, self.module.ndarray) else None

    def locate(self, array: Any) -> View:
        device = f"cuda:{array.device.id}".removesuffix(":0")
        return View(self._name(array.dtype), array.shape, array.strides, array.data.ptr, device)

    def poisoned(self, size: int, device: str) -> Any:
        array = self.module.empty(size, np.uint8)
        array.data.memset_async(POISON, size)
        return array

    def stream(self, device: str) -> int | None:
        return int(self.module.cuda.get_current_stream().ptr)

    def using_stream(self, stream: int) -> contextlib.AbstractContextManager[Any]:
        context: contextlib.AbstractContextManager[Any] = self.module.cuda.ExternalStream(stream)
        return context


class _Jax(Library):
    module_name, label, strided, mutable = "jax", "JAX", False, False

    def __init__(self) -> None:
        if not importlib.import_module("jax").config.jax_enable_x64:
            self.lacks = ("f64", "i64", "u64")
        super().__init__()  # Importing JAX has taught NumPy the dtype bfloat16.

    def open(self, device: str) -> None:
        self.module.devices(device)

    def wrap(self, view: View, block: Block) -> Any:
        if 0 in view.shape:  # JAX refuses the strides of an empty array.
            device = self.module.devices(view.device)[0]
            return self.module.device_put(np.empty(view.shape, self.dtypes[view.dtype]), device)
        return self.module.dlpack.from_dlpack(Exported(view, block.address))

    def plain(self, result: Any) -> Any:
        return result.block_until_ready() if isinstance(result, self.module.Array) else None

    def locate(self, array: Any) -> View:
        strides = tuple(math.prod(array.shape[dim + 1 :]) * array.dtype.itemsize for dim in range(array.ndim))
        device = "cpu" if next(iter(array.devices())).platform == "cpu" else "cuda"
        return View(self._name(array.dtype), array.shape, strides, array.unsafe_buffer_pointer(), device)


@functools.cache
def library_named(name: str) -> Library:
    return {"numpy": _NumPy, "torch": _Torch, "cupy": _CuPy, "jax": _Jax}[name]()
