"""Builds the wheel: this package, and the relocatable program with its suite.

It is a build backend that needs only the standard library. The program comes from `./dev package`, which
reuses the checkout's build folder, or from the archive that OPGATE_ARCHIVE names.
"""

import base64
import hashlib
import os
import re
import subprocess
import sysconfig
import tarfile
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

HERE = Path(__file__).resolve().parent
TAG = "py3-none-" + re.sub(r"[-.]", "_", sysconfig.get_platform())

#: A file's path in the wheel, its contents, and whether it is executable.
Member = tuple[str, bytes, bool]


def _setting(key: str) -> str:
    """A string from pyproject.toml, or the only string of a list. Python 3.10 has no TOML parser."""
    text = (HERE / "pyproject.toml").read_text(encoding="utf-8")
    found = re.search(rf'^{re.escape(key)} = \[?"([^"]*)"\]?$', text, re.MULTILINE)
    assert found is not None, key
    return found[1]


def _archive() -> Path:
    if given := os.environ.get("OPGATE_ARCHIVE"):
        return Path(given)
    if not (HERE.parent / "dev").is_file():
        raise RuntimeError(
            "build the wheel in a whole checkout, or set OPGATE_ARCHIVE to the result of ./dev package"
        )
    subprocess.run([HERE.parent / "dev", "package"], check=True)
    return HERE.parent / os.environ.get("OPGATE_BUILD_DIR", "build") / "opgate.tar.gz"


def _members(info: str) -> Iterator[Member]:
    for path in sorted([*(HERE / "opgate").rglob("*.py"), HERE / "opgate/py.typed"]):
        yield path.relative_to(HERE).as_posix(), path.read_bytes(), False
    with tarfile.open(_archive()) as archive:
        for member in archive:
            inner = PurePosixPath(member.name).relative_to("opgate")
            contents = None if member.isdir() else archive.extractfile(member)
            if contents is not None and not inner.is_relative_to("share/opgate/python"):
                yield f"opgate/_program/{inner}", contents.read(), bool(member.mode & 0o100)
    metadata = {
        "METADATA": f"Metadata-Version: 2.1\nName: opgate\nVersion: {_setting('version')}\n"
        f"Summary: {_setting('description')}\nRequires-Python: {_setting('requires-python')}\n"
        f"Requires-Dist: {_setting('dependencies')}\n",
        "WHEEL": f"Wheel-Version: 1.0\nGenerator: opgate\nRoot-Is-Purelib: false\nTag: {TAG}\n",
        "entry_points.txt": "[console_scripts]\nopgate = opgate.__main__:main\n\n"
        "[pytest11]\nopgate = opgate.pytest_plugin\n",
    }
    for name, text in metadata.items():
        yield f"{info}/{name}", text.encode(), False


def build_wheel(wheel_directory: str, config_settings: Any = None, metadata_directory: Any = None) -> str:
    stem = f"opgate-{_setting('version')}"
    name, record = f"{stem}-{TAG}.whl", f"{stem}.dist-info/RECORD"
    members = list(_members(f"{stem}.dist-info"))
    lines = []
    for path, contents, _ in members:
        digest = base64.urlsafe_b64encode(hashlib.sha256(contents).digest()).rstrip(b"=").decode()
        lines.append(f'"{path}",sha256={digest},{len(contents)}\n')
    members.append((record, "".join([*lines, f"{record},,\n"]).encode(), False))
    with zipfile.ZipFile(Path(wheel_directory) / name, "w") as wheel:
        for path, contents, executable in members:
            entry = zipfile.ZipInfo(path)
            entry.external_attr = (0o100755 if executable else 0o100644) << 16
            wheel.writestr(entry, contents, zipfile.ZIP_DEFLATED)
    return name


def build_sdist(sdist_directory: str, config_settings: Any = None) -> str:
    raise RuntimeError("the package needs the whole repository; build a wheel, or install from the git URL")
