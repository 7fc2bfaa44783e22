"""The calls whose goldens are committed: each op's attributes, dtypes and edge values."""

from pathlib import Path

from opgate_goldens.builder import write_cases
from opgate_goldens.calls import FAMILY_OF
from opgate_goldens.capture import PROVENANCE
from opgate_goldens.samples import (
    attention,
    caches,
    elementwise,
    indexing,
    language,
    matrices,
    movement,
    quantised_products,
    quantization,
    rows,
    windows,
)
from opgate_goldens.samples.table import Table


def write_goldens(folder: Path) -> int:
    """Writes FAMILY/OP.json for every op, and returns the number of cases."""
    table = Table()
    for module in (
        elementwise,
        rows,
        matrices,
        windows,
        movement,
        indexing,
        caches,
        quantised_products,
        attention,
        language,
        quantization,
    ):
        module.add_samples(table)
    for op, cases in table.cases.items():
        write_cases(folder / FAMILY_OF[op] / f"{op}.json", PROVENANCE, cases)
    return sum(len(cases) for cases in table.cases.values())
