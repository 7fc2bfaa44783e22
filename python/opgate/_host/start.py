"""The opgate program runs this script as `start.py FILE DEVICE`.

It loads the package that it belongs to, even if that is not installed or another version is. It is written
so that an old Python can at least say that it is too old.
"""

import importlib.util
import json
import os
import sys
from pathlib import Path

_NO_MALLOC_CACHE = "glibc.malloc.tcache_count=0"


def main() -> None:
    package = Path(__file__).parent.parent
    if sys.path and Path(sys.path[0]).resolve() == Path(__file__).parent.resolve():
        del sys.path[0]
    problem = None
    if sys.version_info[:2] < (3, 10):  # noqa: UP036
        problem = "is older than Python 3.10"
    elif importlib.util.find_spec("numpy") is None:
        problem = "has no NumPy"
    if problem:
        error = f"{sys.executable} {problem}; set OPGATE_PYTHON to the path of the Python to use"
        os.write(3, (json.dumps({"sources": [sys.argv[1]], "error": error}) + "\n").encode())
        return
    # malloc's per-thread cache hands out small blocks without poisoning them. Only a new process can drop it.
    tunables = os.environ.get("GLIBC_TUNABLES", "")
    if _NO_MALLOC_CACHE not in tunables:
        os.environ["GLIBC_TUNABLES"] = f"{tunables}:{_NO_MALLOC_CACHE}".lstrip(":")
        os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])
    spec = importlib.util.spec_from_file_location("opgate", package / "__init__.py")
    assert spec is not None
    assert spec.loader is not None
    sys.modules["opgate"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["opgate"])
    importlib.import_module("opgate._host.serve").serve(*sys.argv[1:])


if __name__ == "__main__":
    main()
