"""The results document, as types."""

from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from typing import Any, Literal

Status = Literal["pass", "fail", "unsupported", "crash", "timeout", "error", "xfail", "xpass"]


@dataclass(frozen=True)
class Mismatch:
    """One wrong element. The values are text, which keeps NaN and 64-bit integers exact."""

    tensor: str
    index: list[int]
    got: str
    wanted: str
    allowed: str


@dataclass(frozen=True)
class Result:
    """The outcome of one case. The fields are the keys of the results document."""

    id: str
    op: str
    status: Status
    message: str = ""
    kernel: str = ""
    budget_used: float = 0.0
    weak: bool = False
    weakness: str | None = None
    elements: int = 0
    wrong: int = 0
    unconstrained: int = 0
    worst: list[Mismatch] = field(default_factory=list)
    diagnosis: str | None = None
    error_map: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    device_us: float | None = None
    reproducer: str | None = None
    rerun: str | None = None

    @property
    def failed(self) -> bool:
        return self.status not in ("pass", "unsupported", "xfail")

    def __str__(self) -> str:
        lines = [f"{self.status} {self.id}: {self.message}".removesuffix(": ")]
        lines += [
            f"{m.tensor}{m.index}: got {m.got}, wanted {m.wanted}, allowed {m.allowed}" for m in self.worst
        ]
        lines += [*self.error_map, *self.notes]
        lines += [
            f"{key}: {value}" for key in ("diagnosis", "reproducer", "rerun") if (value := getattr(self, key))
        ]
        return "\n  ".join(lines)

    @staticmethod
    def from_json(value: dict[str, Any]) -> "Result":
        known = {key.name: value[key.name] for key in fields(Result) if key.name in value}
        known["worst"] = [Mismatch(**mismatch) for mismatch in value.get("worst", [])]
        return Result(**known)


@dataclass(frozen=True, repr=False)
class Results:
    """A whole run. It is true only if the run passed, and it prints as the console report."""

    outcome: Literal["passed", "inconclusive", "failed"]
    results: list[Result]
    device: str
    report: str

    @property
    def passed(self) -> bool:
        """False also if too little was checked, for example because the kernel took no case."""
        return self.outcome == "passed"

    @property
    def failures(self) -> list[Result]:
        return [result for result in self.results if result.failed]

    def __bool__(self) -> bool:
        return self.passed

    def __iter__(self) -> Iterator[Result]:
        return iter(self.results)

    def __len__(self) -> int:
        return len(self.results)

    def __str__(self) -> str:
        return self.report

    def __repr__(self) -> str:
        return f"<Results: {self.outcome}, {len(self.failures)} of {len(self)} cases failed>"

    @staticmethod
    def from_json(document: dict[str, Any], report: str) -> "Results":
        results = [Result.from_json(result) for result in document["results"]]
        return Results(document["outcome"], results, document["context"]["device"], report)
