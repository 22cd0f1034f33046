"""What takes all of a run's results to work out: its outcome, and its matrix or its bisection."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from farm.model.comparison import Comparison
from farm.model.device import DeviceFacts
from farm.model.errors import UserError
from farm.model.ids import read_id
from farm.model.outcome import Outcome
from farm.model.result import Result, Run
from farm.report.axes import FIELDS, NONE, axis_named, value_on
from farm.report.best import Contest, contests_of
from farm.report.bisection import BisectionView, read_bisection
from farm.report.comparison.tables import shown_rows
from farm.report.matrix import Matrix, State, build_matrix
from farm.report.operators.counts import tests_operators
from farm.report.operators.layout import Row, grid_rows
from farm.report.outcome import outcome_of
from farm.report.results import verdict_cell
from farm.store import bisections, results
from farm.store.database import Database
from farm.web.build_strip import Stretch, stretches_of
from farm.web.parameters import refusal
from farm.web.shown_runs import ShownRuns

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
    outcome: Outcome | None
    """Of the tasks that had ended. Several runs have none together."""
    retried: Collection[str]
    """The tasks with an attempt that did not count."""
    bisection: BisectionView | None = None
    stretches: Sequence[Stretch] = ()
    contests: Sequence[Contest] | None = ()
    """The settings to plot. None if the run is too large."""
    mixed_bisections: Sequence[str] = ()
    """Those among several runs."""

    @property
    def simulated(self) -> bool:
        return any(each.simulated for each in (self.matrix, self.bisection) if each)

    @property
    def comparison(self) -> Comparison | None:
        return self.outcome.comparison if self.outcome else None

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


NO_OVERVIEW = Overview({}, (), None, "", None, ())
"""It gives a page none of these cards."""


def overview_of(database: Database, shown: ShownRuns, columns: str | None = None) -> Overview:
    run, run_ids = shown.whole, shown.numbers
    found = list(_lightened((result for each in run_ids for result in results.of_run(database, each)), run))
    if columns:
        _check_columns(columns, found)
    outcome, bisection, mixed = None, None, []
    with database.read() as tx:
        if shown.is_one:
            outcome, bisection = outcome_of(tx, run, every=found), read_bisection(tx, run.id)
        else:
            mixed = [each for each in shown.ids if bisections.find(tx, read_id("run", each))]
    verdicts, retried = {}, set()
    for result in found:
        tone = verdicts[result.task] = verdict_cell(result).tone
        if result.attempts > (0 if tone == "waiting" else 1):
            retried.add(result.task)
    if bisection:
        # A matrix would blend good and bad builds into one cell.
        return Overview(verdicts, (), None, "", outcome, retried, bisection, stretches_of(bisection))
    of_models = [result for result in found if not tests_operators(result)]
    axes = [axis for axis in _AXES if _varies(axis, of_models)]
    # Never by device unasked: interchangeable devices share the tasks, which leaves gaps that mean nothing.
    usual = next((axis for axis in axes if axis != "device"), _AXES[0])
    try:
        matrix, why_not = build_matrix(found, columns=columns or usual), ""
    except UserError as error:
        matrix, why_not = None, str(error)
    axes = list(dict.fromkeys([usual, *axes, *([] if shown.is_one else ["run"])]))
    contests = contests_of(found) if run.tasks <= _MOST_TASKS_PLOTTED else None
    return Overview(
        verdicts, axes, matrix, why_not, outcome, retried, contests=contests, mixed_bisections=mixed
    )


def _check_columns(columns: str, found: Sequence[Result]) -> None:
    axis, fields = axis_named(columns), [name for name in FIELDS if name != "model"]
    if axis not in fields and not any(axis in result.params for result in found):
        raise refusal(
            "columns", columns, [*fields, *sorted({name for each in found for name in each.params})]
        )


def _lightened(found: Iterable[Result], run: Run) -> Iterator[Result]:
    """Tasks share their device's facts, and only a comparison or a plot needs their figures."""
    needs_figures = run.baseline or run.tasks <= _MOST_TASKS_PLOTTED
    known: dict[DeviceFacts | None, DeviceFacts | None] = {}
    for each in found:
        facts = known.setdefault(each.facts, each.facts)
        yield replace(each, facts=facts, metrics=each.metrics if needs_figures else {})


def _varies(axis: str, found: Sequence[Result]) -> bool:
    return len({value_on(axis, result) for result in found} - {NONE}) > 1
