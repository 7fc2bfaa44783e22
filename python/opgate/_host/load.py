"""Imports a file of kernels, and describes them."""

import importlib
import importlib.machinery
import importlib.util
import inspect
import os
import sys
import traceback
from pathlib import Path
from types import CodeType
from typing import Any

import numpy as np

from opgate import _kernel
from opgate._host.errors import summary, traceback_of
from opgate._host.libraries import library_named
from opgate._kernel import Kernel
from opgate._run import StopImport

TORCH = "torch"
AnyKernel = Kernel[..., Any]


class LoadError(Exception):
    """The file is not valid. The message starts with the place."""


def parameters_of(kernel: AnyKernel) -> list[inspect.Parameter]:
    """A function that has no signature, or is a NumPy ufunc, takes just the inputs."""
    try:
        if not isinstance(kernel.function, np.ufunc):
            return list(inspect.signature(kernel.function).parameters.values())
    except ValueError:
        pass
    return [inspect.Parameter("inputs", inspect.Parameter.VAR_POSITIONAL)]


class KernelFile:
    def __init__(self, argument: str) -> None:
        self.argument = argument
        self.path = Path(os.path.abspath(argument))  # noqa: PTH100 (a link keeps its own folder)
        self.root = self.path.parent  # The folder that holds the file, or its outermost package.
        while (self.root / "__init__.py").is_file() and self.root != self.root.parent:
            self.root = self.root.parent
        self.kernels: dict[str, AnyKernel] = {}
        self._opened: set[str] | None = set()

    def load(self) -> dict[str, Any]:
        """Returns the greeting: the sources, and the kernels or an error."""
        try:
            self._name_kernels(self._import())
            greeting: dict[str, Any] = {"kernels": [self._describe(*entry) for entry in self.kernels.items()]}
        except LoadError as error:
            greeting = {"error": str(error)}
        opened, self._opened = self._opened or set(), None
        others = sorted(path for path in opened if self._is_local(path) and Path(path).is_file())
        return greeting | {"sources": [] if self.argument == TORCH else [self.argument, *others]}

    def place(self, file: str, line: int | None) -> str:
        return f"{self.argument if file == str(self.path) else file}:{line}"

    def _is_local(self, path: str) -> bool:
        """Whether a file is the user's, and not part of an installed library or of a cache."""
        if not path.startswith(os.path.join(self.root, "")):  # noqa: PTH118
            return False
        parts = Path(path).relative_to(self.root).parts
        in_library = any(
            part in ("site-packages", "dist-packages", "__pycache__") or part[0] == "." for part in parts
        )
        in_python = path.startswith(os.path.dirname(os.__file__))  # noqa: PTH120
        return not in_library and not in_python

    def _note_reads(self) -> None:
        """Records the files that the import reads, such as CUDA sources, for `--watch` and the digest."""

        def audit(event: str, arguments: tuple[Any, ...]) -> None:
            if event != "open" or self._opened is None or not isinstance(arguments[0], str | Path):
                return
            if arguments[2] & os.O_ACCMODE == os.O_RDONLY:
                self._opened.add(os.path.abspath(arguments[0]))  # noqa: PTH100

        # Cached bytecode looks current after an edit that keeps the size and comes within a second.
        cached = importlib.machinery.SourceFileLoader.get_code

        def get_code(loader: importlib.machinery.SourceFileLoader, name: str) -> CodeType | None:
            if self._is_local(loader.path):
                return loader.source_to_code(loader.get_data(loader.path), loader.path)
            return cached(loader, name)

        sys.addaudithook(audit)
        setattr(importlib.machinery.SourceFileLoader, "get_code", get_code)  # noqa: B010

    def _import(self) -> dict[str, Any]:
        _kernel.declared = []
        try:
            if self.argument == TORCH:
                return vars(importlib.import_module("opgate.torch_ops"))
            return self._execute()
        except BaseException as error:
            frames = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
            if isinstance(error, SyntaxError):
                frames.append((error.filename or "", error.lineno))
            own = [frame for frame in frames if frame[0] == str(self.path)]
            where = self.place(*own[-1]) if own else self.argument
            raise LoadError(f"{where}: the import failed: {summary(error)}\n{traceback_of(error)}") from None

    def _execute(self) -> dict[str, Any]:
        self._note_reads()
        sys.argv = [self.argument]
        sys.path.insert(0, str(self.root))
        parts = self.path.with_suffix("").relative_to(self.root).parts
        name = ".".join(parts[:-1] if parts[-1] == "__init__" else parts)
        if len(parts) == 1 and (name in sys.modules or "." in name):
            name = "opgate_kernels"
        spec = importlib.util.spec_from_file_location(name, self.path)
        assert spec is not None
        assert spec.loader is not None
        if "." in name:
            importlib.import_module(name.rpartition(".")[0])
        if name in sys.modules:  # Its package has imported it.
            return vars(sys.modules[name])
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
        except StopImport as stop:
            _refuse_later_kernels(self, stop)
        return vars(module)

    def _name_kernels(self, namespace: dict[str, Any]) -> None:
        """Its kernels are those that it declares, and those that it imports by name."""
        own = [kernel for kernel in _kernel.declared or [] if kernel.file == namespace["__file__"]]
        for kernel in dict.fromkeys(own + [value for value in namespace.values() if type(value) is Kernel]):
            name = kernel.name_in(namespace)
            if name in self.kernels:
                raise LoadError(
                    f'{self.place(kernel.file, kernel.line)}: a kernel named "{name}" is already declared, '
                    f"at line {self.kernels[name].line}; rename one, or give it `name=`"
                )
            self.kernels[name] = kernel
        if not self.kernels:
            raise LoadError(
                f"{self.argument}:1: this file has no kernel; put @opgate.kernel(op=...) above a function"
            )

    def _describe(self, name: str, kernel: AnyKernel) -> dict[str, Any]:
        place = self.place(kernel.file, kernel.line)
        try:
            library = library_named(kernel.arrays)
        except ImportError as error:
            raise LoadError(f"{place}: {name} needs {kernel.arrays} in {sys.executable}: {error}") from None
        parameters = parameters_of(kernel)
        if not library.mutable and any(parameter.name == "out" for parameter in parameters):
            raise LoadError(f"{place}: {name} can't fill `out`, because {library.label} arrays are immutable")
        return {
            "name": name,
            "place": place,
            "manifest": kernel.manifest,
            "device": kernel.device,
            "library": library.label,
            "dtypes": list(library.dtypes),
            "strided": library.strided,
            "parameters": [{"name": p.name, "kind": _KINDS.get(p.kind, "positional")} for p in parameters],
        }


def _refuse_later_kernels(file: KernelFile, stop: StopImport) -> None:
    """A kernel below the call of `opgate.run` would be left out without notice."""
    frames = traceback.extract_tb(stop.__traceback__)
    line = next(frame.lineno or 0 for frame in frames if frame.filename == str(file.path))
    if any(b"kernel(" in text for text in file.path.read_bytes().splitlines()[line:]):
        raise RuntimeError(f'put the call of opgate.run at line {line} under `if __name__ == "__main__":`')


_KINDS: dict[object, str] = {
    inspect.Parameter.VAR_POSITIONAL: "*",
    inspect.Parameter.VAR_KEYWORD: "**",
    inspect.Parameter.KEYWORD_ONLY: "keyword",
}
