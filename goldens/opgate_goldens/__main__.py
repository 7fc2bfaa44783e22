"""The command line: `python -m opgate_goldens`."""

import argparse
from pathlib import Path
from typing import Any

from opgate_goldens.models import import_model, read_array
from opgate_goldens.samples import write_goldens


def main() -> None:
    parser = argparse.ArgumentParser(prog="opgate-goldens", description="Writes case files for opgate.")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, purpose in (
        ("make", "compute the goldens of every op with PyTorch"),
        ("onnx", "import ONNX's single-node tests, and list those left out"),
    ):
        command = commands.add_parser(name, help=purpose, epilog=f"example: opgate-goldens {name} out")
        command.add_argument("folder", type=Path, help="where the case files go")
    _add_import_command(commands)
    options = parser.parse_args()
    try:
        if options.command == "import":
            print(_import_model(options))
        else:
            print(_import_onnx(options.folder) if options.command == "onnx" else _make(options.folder))
    except (OSError, ModuleNotFoundError, ValueError) as error:
        parser.exit(2, f"{parser.prog}: {error}\n")


def _add_import_command(commands: Any) -> None:
    command = commands.add_parser(
        "import",
        help="import an ONNX model or an exported PyTorch program",
        epilog="example: opgate-goldens import model.onnx --out cases --input x.npy",
    )
    command.add_argument("model", type=Path, help="a .onnx file, or a .pt2 file from torch.export.save")
    command.add_argument("--out", type=Path, required=True, metavar="DIR", help="where the case files go")
    for flag, kind, metavar, purpose in (
        ("--input", Path, "X.npy", "the next input (default: the program's examples, or random values)"),
        ("--golden", Path, "Y.npy", "the next expected output (default: PyTorch computes it)"),
        ("--dim", _named_size, "NAME=SIZE", "the size of a named dim of an ONNX model's inputs (default: 1)"),
    ):
        command.add_argument(flag, type=kind, action="append", default=[], metavar=metavar, help=purpose)


def _named_size(text: str) -> tuple[str, int]:
    name, _, size = text.rpartition("=")
    if not name or not size.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=SIZE")
    return name, int(size)


def _import_model(options: argparse.Namespace) -> str:
    inputs, goldens = ([read_array(path) for path in paths] for paths in (options.input, options.golden))
    files = import_model(options.model, options.out, inputs, goldens, dict(options.dim))
    return f"wrote the model to {files[0]}, and its distinct ops to {files[1]}"


def _make(folder: Path) -> str:
    return f"wrote {write_goldens(folder)} cases to {folder}"


def _import_onnx(folder: Path) -> str:
    if folder.is_file():
        raise ValueError(f"{folder} is a file; to import a model, use: opgate-goldens import MODEL --out DIR")
    # The onnx package is optional.
    from opgate_goldens.onnx_cases import import_tests

    imported, left_out = import_tests(folder)
    lines = [f"left out {test}: {reason}" for test, reason in left_out.items()]
    return "\n".join([*lines, f"imported {len(imported)} tests to {folder}, and left out {len(left_out)}"])


if __name__ == "__main__":
    main()
