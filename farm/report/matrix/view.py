"""A matrix, ready to be shown in any form."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

from farm.model.metric import MetricType
from farm.report import wording
from farm.report.operators.view import OperatorMatrix


class State(StrEnum):
    """The worst comes first."""

    FAILED = "failed"
    WRONG = "wrong"
    IMPLAUSIBLE = "implausible"
    FALLBACK = "fallback"
    WORKING = "working"
    UNTESTED = "untested"

    @property
    def symbol(self) -> str:
        return _LOOKS[self][0]

    @property
    def word(self) -> str:
        return "CPU fallback" if self is State.FALLBACK else self.value

    @property
    def tone(self) -> str:
        """The verdict whose colour it takes."""
        return _LOOKS[self][1]

    @property
    def blocks(self) -> bool:
        """The model cannot be used at all."""
        return self in (State.FAILED, State.WRONG)


_LOOKS = {
    State.FAILED: ("✗", "failed"),
    State.WRONG: ("≠", "wrong"),
    State.IMPLAUSIBLE: ("?", "implausible"),
    State.FALLBACK: ("◐", "degraded"),
    State.WORKING: ("✓", "ok"),
    State.UNTESTED: ("·", "cancelled"),
}


@dataclass(frozen=True)
class Figure:
    """What a cell shows of a metric."""

    value: float | None
    tasks: tuple[str, ...] = ()
    """Those of which it is the mean."""
    among: str = ""
    """`best of 2`, where the cell holds several settings or workloads."""
    caveats: tuple[str, ...] = ()


@dataclass(frozen=True)
class MatrixCell:
    row: str
    column: str
    state: State
    tasks: tuple[str, ...] = ()
    """The worst first, so that the first is one that decided the state."""
    causes: tuple[str, ...] = ()
    """Signatures."""
    remark: str = ""
    """What qualifies the state: `1 of 3`, `placement unknown`, `lost`."""
    figure: Figure | None = None
    """Set in a matrix of a metric."""

    @property
    def words(self) -> str:
        return self.state.word + (f" ({self.remark})" if self.remark else "")

    @property
    def text(self) -> str:
        return f"{self.state.symbol} {self.words}"

    def with_figure(self, *, plain: bool) -> str:
        """`plain` is for a spreadsheet: the whole number, with words only where it needs care."""
        figure, state = self.figure, self.words if plain else self.text
        if figure is None or (figure.value is None and self.state is not State.WORKING):
            return state
        is_told = self.state is State.WORKING or (
            self.state is State.FALLBACK and "degraded" in figure.caveats
        )
        beside = "" if is_told else f"{self.state.word}: {self.remark}" if self.remark else self.state.word
        remarks = ", ".join(filter(None, ("" if plain else figure.among, *figure.caveats, beside)))
        write = repr if plain else wording.number
        return ("no figure" if figure.value is None else write(figure.value)) + (remarks and f" ({remarks})")


@dataclass(frozen=True)
class Cause:
    signature: str
    code: str
    state: State
    cells: tuple[MatrixCell, ...]
    task: str
    """One that shows it. The message is this task's."""
    message: str
    next_step: str | None


@dataclass(frozen=True)
class CellChange:
    """A cell with another state than before, or blocked by another cause."""

    before: MatrixCell
    after: MatrixCell

    @property
    def direction(self) -> str:
        before, after = self.before.state, self.after.state
        if State.UNTESTED in (before, after):
            return "new" if before is State.UNTESTED else "not tested"
        if before.blocks and after.blocks:
            return "other cause"
        return "better" if list(State).index(after) > list(State).index(before) else "worse"


@dataclass(frozen=True)
class Fallback:
    """An operator that ran on the CPU."""

    operator: str
    models: tuple[str, ...]
    devices: tuple[str, ...]
    nodes: int
    """The most in one pass through a model."""
    task: str
    """The one that had so many."""


@dataclass(frozen=True)
class Matrix:
    row_axis: str
    column_axis: str
    rows: tuple[str, ...]
    columns: tuple[str, ...]
    cells: tuple[tuple[MatrixCell, ...], ...]
    """By row, then by column, with no gaps."""
    causes: tuple[Cause, ...]
    """Those that block come first; then, those with the most cells."""
    spellings: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """Each model that stands for other spellings, with them."""
    changes: tuple[CellChange, ...] | None = None
    """None unless it was built against earlier results."""
    simulated: bool = False
    operators: OperatorMatrix | None = None
    """Of the `operators` tasks, which are in none of the cells above."""
    fallbacks: tuple[Fallback, ...] = ()
    metric: MetricType | None = None
    """The one whose figures the cells show."""
    figures_differ_in: tuple[str, ...] = ()
    """The axes that would part the figures which now share a cell."""

    @property
    def shows_models(self) -> bool:
        return bool(self.rows) or self.operators is None

    def every_cell(self) -> Iterator[MatrixCell]:
        return (cell for row in self.cells for cell in row)

    @property
    def counts(self) -> dict[State, int]:
        """The best first, and the untested last."""
        states = [cell.state for cell in self.every_cell()]
        *tested, untested = State
        return {state: states.count(state) for state in (*reversed(tested), untested)}
