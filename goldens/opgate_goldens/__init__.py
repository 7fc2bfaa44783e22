"""Writes opgate case files whose goldens come from PyTorch."""

from opgate_goldens.capture import write_case
from opgate_goldens.models import import_model
from opgate_goldens.unsupported import UnsupportedOpsError

__all__ = ["UnsupportedOpsError", "import_model", "write_case"]
