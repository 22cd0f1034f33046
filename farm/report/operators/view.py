"""An operator matrix, ready to be shown in any form."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from farm.model.result import Result
from farm.report.operators.counts import Counts, in_words, summed

# Each state's symbol, and the verdict whose colour it takes. The worst comes first.
_LOOKS = {
    "wrong": ("≠", "wrong"),
    "crashed": ("✗", "failed"),
    "inconclusive": ("?", "implausible"),
    "partly passed": ("◐", "degraded"),
    "unsupported": ("○", "cancelled"),
    "passed": ("✓", "ok"),
    "untested": ("·", "cancelled"),
}
STATES = tuple(_LOOKS)


class Place(NamedTuple):
    operator: str
    type: str
    column: str


@dataclass(frozen=True)
class OperatorCell:
    counts: Counts = field(default_factory=dict)
    tasks: tuple[str, ...] = ()
    """Those with a failing case come first."""
    summary: str = ""

    @property
    def state(self) -> str:
        first = next(iter(self.counts), "untested")
        return "partly passed" if first == "passed" and len(self.counts) > 1 else first

    @property
    def rank(self) -> int:
        return STATES.index(self.state)

    @property
    def tone(self) -> str:
        return _LOOKS[self.state][1]

    @property
    def text(self) -> str:
        return f"{_LOOKS[self.state][0]} {in_words(self.counts) or self.state}"


def joined(cells: Iterable[OperatorCell]) -> OperatorCell:
    ordered = sorted(cells, key=lambda cell: cell.rank)
    return OperatorCell(
        summed(cell.counts for cell in ordered),
        tuple(dict.fromkeys(task for cell in ordered for task in cell.tasks)),
        " ".join(dict.fromkeys(cell.summary for cell in ordered if cell.summary)),
    )


@dataclass(frozen=True)
class Failure:
    """What is said of an operator's failing cases, and where they ran."""

    summary: str
    devices: tuple[str, ...]
    tasks: tuple[str, ...]


@dataclass(frozen=True)
class Gap:
    """A task that left some or all of its cases without a result."""

    result: Result
    column: str
    reason: str


@dataclass(frozen=True)
class OperatorChange:
    place: Place
    direction: str
    before: OperatorCell
    after: OperatorCell


@dataclass(frozen=True)
class OperatorMatrix:
    columns: tuple[str, ...]
    cells: Mapping[Place, OperatorCell]
    """Only those with a case, by operator and then by type."""
    failures: tuple[Failure, ...]
    gaps: tuple[Gap, ...]
    changes: tuple[OperatorChange, ...] | None = None
    """None unless it was built against earlier results."""
