"""Judges an output that an existing test has already computed."""

import json
import math
import re
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from opgate._program import Error, results_of


class WeakInputsError(AssertionError):
    """The output is within its bounds, but with these inputs a wrong kernel could be too."""


def _stored(array: Any, path: Path) -> dict[str, Any] | None:
    """Writes an array of any library to a file, and returns a case's description of it."""
    import numpy as np

    if array is None:
        return None
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(array, torch.Tensor):
        dtype, shape = str(array.dtype).removeprefix("torch."), array.shape
        dense = torch.empty(array.numel(), dtype=array.dtype).copy_(array.detach().reshape(-1))
        data = dense.view(torch.uint8).numpy().tobytes()
    else:
        if not hasattr(array, "dtype"):
            raise TypeError(f"{path.name} is a {type(array).__name__}, which has no dtype; give an array")
        host = np.asarray(
            array.get() if hasattr(array, "__cuda_array_interface__") and hasattr(array, "get") else array
        )
        dtype, shape = host.dtype.name, host.shape
        data = host.astype(host.dtype.newbyteorder("="), copy=False).tobytes()
    path.write_bytes(data)
    return {"dtype": dtype, "shape": list(shape), "file": path.name}


def _attribute(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_attribute(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if getattr(value, "shape", None) == () and not isinstance(value, type) and hasattr(value, "item"):
        return _attribute(value.item())
    return str(getattr(value, "__name__", value)).removeprefix("torch.")  # A dtype.


def assert_correct(
    op: str,
    inputs: Any,
    output: Any,
    *,
    precision: Mapping[str, Any] | None = None,
    allow_weak: bool = False,
    **attrs: Any,
) -> None:
    """Checks that `output` is a correct result of `op` for `inputs`, within the derived error bound.

    `inputs` and `output` are each an array, or a sequence of arrays, of any library and on any device.
    `precision` is a manifest's. Raises AssertionError if the output is wrong, WeakInputsError if a wrong
    output could have passed too, and Error if the op does not accept these inputs or attributes.
    """
    __tracebackhide__ = True  # pytest then points at the caller.
    with tempfile.TemporaryDirectory(prefix="opgate-") as name:
        folder = Path(name)

        def store(prefix: str, arrays: Any) -> list[dict[str, Any] | None]:
            items: Sequence[Any] = arrays if isinstance(arrays, list | tuple) else [arrays]
            return [_stored(array, folder / f"{prefix}{index}") for index, array in enumerate(items)]

        case = {
            "name": op,
            "op": op,
            "attrs": {key: _attribute(value) for key, value in attrs.items() if value is not None},
            "inputs": store("in", inputs),
            "outputs": store("out", output),
        }
        file = folder / "case.json"
        file.write_text(json.dumps(case), encoding="utf-8")
        options = [f"--precision={json.dumps(dict(precision))}"] if precision else []
        try:
            (result,) = results_of(["judge", str(file), *options])
        except Error as error:
            text = str(error).replace(f"{file}: ", "")
            is_about_the_output = re.search(r"\b(outputs?|out\d)\b", text)
            raise (AssertionError if is_about_the_output else Error)(text) from None
    if result.status != "pass":
        raise AssertionError(str(result))
    if result.elements == result.unconstrained and not allow_weak:
        raise WeakInputsError(
            f"{op}: these inputs are too weak to tell: no element of the output was checked"
        )
    if result.weak and not allow_weak:
        reason = _WEAKNESSES.get(result.weakness or "", "a wrong output could pass too")
        raise WeakInputsError(f"{op}: these inputs are too weak to tell: {reason}")


_WEAKNESSES = {
    "zeros_pass": "an output of all zeros would pass too",
    "wide_bound": "the error bound is much larger than the values; try shorter sums, or small integers",
    "unconstrained": "many elements of the output may hold any value",
}
