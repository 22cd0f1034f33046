"""What takes all of a run's results to work out: its outcome, and its matrix or its bisection."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from farm.model.comparison import Comparison
from farm.model.device import DeviceFacts
from farm.model.errors import UserError
from farm.model.ids import read_id
from farm.model.outcome import Outcome
from farm.model.result import Result, Run
from farm.report.axes import NONE, value_on
from farm.report.best import Contest, contests_of
from farm.report.bisection import BisectionView, read_bisection
from farm.report.comparison.tables import shown_rows
from farm.report.matrix import Matrix, State, build_matrix
from farm.report.operators.counts import tests_operators
from farm.report.operators.layout import Row, grid_rows
from farm.report.outcome import outcome_of
from farm.report.results import verdict_cell
from farm.store import results
from farm.store.database import Database
from farm.web.build_strip import Stretch, stretches_of

_AXES = ("quantization", "soc", "backend", "engine", "device")
_MOST_ROWS = 60
_MOST_COLUMNS = 24
_MOST_COMPARED = 60
_MOST_TASKS_PLOTTED = 2000


@dataclass(frozen=True)
class Overview:
    verdicts: Mapping[str, str]
    """By task, in the job's order: its verdict, `running` or `waiting`."""
    axes: Sequence[str]
    """What the matrix's columns may be."""
    matrix: Matrix | None
    why_no_matrix: str
    outcome: Outcome
    """Of the tasks that had ended."""
    is_final: bool
    bisection: BisectionView | None = None
    stretches: Sequence[Stretch] = ()
    contests: Sequence[Contest] | None = ()
    """The settings to plot. None if the run is too large."""

    @property
    def simulated(self) -> bool:
        return any(each.simulated for each in (self.matrix, self.bisection) if each)

    @property
    def comparison(self) -> Comparison | None:
        return self.outcome.comparison

    def onto(self, run: Run) -> Run:
        """The run with its outcome, unless that was worked out before it ended."""
        return replace(run, outcome=self.outcome) if self.is_final and run.ended_at is not None else run

    @cached_property
    def shown_matrix(self) -> Matrix | None:
        """Of a matrix too large for a page, the rows with the worst cells."""
        if (matrix := self.matrix) is None:
            return None
        rank = {state: index for index, state in enumerate(State)}
        worst = [min(rank[cell.state] for cell in row) for row in matrix.cells]
        kept = sorted(sorted(range(len(worst)), key=worst.__getitem__)[:_MOST_ROWS])
        return replace(
            matrix,
            rows=tuple(matrix.rows[index] for index in kept),
            columns=matrix.columns[:_MOST_COLUMNS],
            cells=tuple(matrix.cells[index][:_MOST_COLUMNS] for index in kept),
        )

    @cached_property
    def operator_rows(self) -> list[Row]:
        """The worst first."""
        operators = self.matrix and self.matrix.operators
        return sorted(grid_rows(operators), key=lambda row: row.rank) if operators else []

    @cached_property
    def shown_comparison(self) -> Comparison | None:
        """Regressions first."""
        if self.comparison is None:
            return None
        rows = sorted(shown_rows(self.comparison), key=lambda row: not row.is_regression)
        return replace(self.comparison, rows=rows[:_MOST_COMPARED])

    @cached_property
    def reach(self) -> float:
        """How far from no change the comparison's drawn intervals extend. Wild ones run off the end."""
        rows = self.shown_comparison.rows if self.shown_comparison else ()
        return max((abs(row.change.ratio - 1) for row in rows if row.change.ratio), default=0) * 1.2 + 0.05


def overview_of(database: Database, run: Run, columns: str | None = None) -> Overview:
    found = list(_lightened(results.of_run(database, read_id("run", run.id)), run))
    with database.read() as tx:
        outcome, bisection = outcome_of(tx, run, every=found), read_bisection(tx, run.id)
    verdicts = {result.task: verdict_cell(result).tone for result in found}
    is_final = run.finished == run.tasks
    if bisection:
        # A matrix would blend good and bad builds into one cell.
        return Overview(verdicts, (), None, "", outcome, is_final, bisection, stretches_of(bisection))
    of_models = [result for result in found if not tests_operators(result)]
    axes = [axis for axis in _AXES if _varies(axis, of_models)]
    # Never by device unasked: interchangeable devices share the tasks, which leaves gaps that mean nothing.
    usual = next((axis for axis in axes if axis != "device"), _AXES[0])
    try:
        matrix, why_not = build_matrix(found, columns=columns or usual), ""
    except UserError as error:
        matrix, why_not = None, str(error)
    axes = list(dict.fromkeys([usual, *axes]))
    contests = contests_of(found) if run.tasks <= _MOST_TASKS_PLOTTED else None
    return Overview(verdicts, axes, matrix, why_not, outcome, is_final, contests=contests)


def _lightened(found: Iterable[Result], run: Run) -> Iterator[Result]:
    """Tasks share their device's facts, and only a comparison or a plot needs their figures."""
    needs_figures = run.baseline or run.tasks <= _MOST_TASKS_PLOTTED
    known: dict[DeviceFacts | None, DeviceFacts | None] = {}
    for each in found:
        facts = known.setdefault(each.facts, each.facts)
        yield replace(each, facts=facts, metrics=each.metrics if needs_figures else {})


def _varies(axis: str, found: Sequence[Result]) -> bool:
    return len({value_on(axis, result) for result in found} - {NONE}) > 1
