"""Collects the ops of a model that opgate does not have, so that one error can list them all."""

from dataclasses import dataclass, field

_MOST_PLACES = 5


class UnsupportedOpsError(ValueError):
    """A model has ops that a case file can't express."""


@dataclass
class Unsupported:
    #: For each op, the first reason that was found, and its places in the model.
    ops: dict[str, tuple[str, dict[str, None]]] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.ops)

    def add(self, op: str, reason: str, place: str) -> None:
        self.ops.setdefault(op, (reason, {}))[1][place] = None

    def lines(self) -> list[str]:
        return [
            f"{_printable(op)}{f' ({_printable(reason)})' if reason else ''}{_where(list(places))}"
            for op, (reason, places) in self.ops.items()
        ]

    def error(self, advice: str) -> UnsupportedOpsError:
        lines = self.lines()
        if len(lines) == 1:
            return UnsupportedOpsError(f"opgate does not have {lines[0]}{f'; {advice}' if advice else ''}")
        return UnsupportedOpsError(
            "\n".join(
                [f"opgate does not have these {len(lines)} ops:", *(f"  {line}" for line in lines), advice]
            ).rstrip()
        )


def _printable(text: str) -> str:
    """A name from a model may hold a line break, or a terminal's control codes."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def _where(places: list[str]) -> str:
    named = [_printable(place) for place in places if place]
    more = f" and {len(named) - _MOST_PLACES} more places" if len(named) > _MOST_PLACES else ""
    return f" in {', '.join(named[:_MOST_PLACES])}{more}" if named else ""
