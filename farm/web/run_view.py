"""One run: its overview, and a page of its results."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any

from farm.model.ids import read_id
from farm.model.result import Result, Run, timestamp
from farm.model.verdict import Verdict
from farm.report.axes import FIELDS, axis_named
from farm.report.matrix.layout import matrix_json
from farm.report.queue import QueueGroup, Waiting, queue_groups, waiting_tasks
from farm.store import listing, results
from farm.store.database import Transaction
from farm.store.listing import Listing
from farm.web.paging import Page, fetched_page, page_of
from farm.web.parameters import refusal
from farm.web.run_overview import NO_OVERVIEW, Overview
from farm.web.shown_runs import Origin, ShownRuns, origin_of
from farm.web.trade_offs import TradeOffs, trade_offs
from farm.web.troubles import Troubles, troubles_of

_RESULTS_PER_PAGE = 100
_WAITING_SHOWN = 3
_STATES = (*reversed(Verdict), "running", "waiting")


@dataclass(frozen=True)
class Narrowing:
    """Which of a run's tasks to list."""

    columns: str | None = None
    """The matrix's column axis, to which `column` refers."""
    row: str | None = None
    column: str | None = None
    verdict: str | None = None
    compared: str | None = None
    """A task, which stands for all that its row of the comparison rests on."""
    plot: str | None = None
    """The metric against which speed is plotted."""

    def __post_init__(self) -> None:
        if self.verdict and self.verdict not in _STATES:
            raise refusal("verdict", self.verdict, _STATES)

    @property
    def query(self) -> dict[str, str | None]:
        return asdict(self)

    @property
    def label(self) -> str:
        compared = self.compared and f"compared with {self.compared}"
        return ", ".join(filter(None, (self.row, self.column, self.verdict, compared)))

    @property
    def needs_overview(self) -> bool:
        """To know which tasks are meant, or whether the run has the parameter that `columns` names."""
        is_doubtful = self.columns and axis_named(self.columns) not in FIELDS.keys() - {"model"}
        return bool(self.row or self.column or self.compared or is_doubtful)

    def picked(self, overview: Overview) -> list[int] | None:
        """The tasks of the chosen cells or row of the comparison, if any is chosen."""
        tasks = None
        if self.row or self.column:
            cells = overview.matrix.every_cell() if overview.matrix else ()
            chosen = (c for c in cells if self.row in (None, c.row) and self.column in (None, c.column))
            tasks = [task for cell in chosen for task in cell.tasks]
        if self.compared:
            rows = overview.comparison.rows if overview.comparison else ()
            sides = ({*row.baseline.tasks, *row.candidate.tasks} for row in rows)
            compared = {task for both in sides if self.compared in both for task in both}
            tasks = [task for task in (overview.verdicts if tasks is None else tasks) if task in compared]
        return None if tasks is None else [read_id("task", task) for task in tasks]


@dataclass(frozen=True)
class Lag:
    """The overview is of an earlier moment than the rest of the page."""

    at: float
    finished: int
    """How many tasks had ended by then."""

    def as_json(self) -> dict[str, Any]:
        return {"at": timestamp(self.at), "finished": self.finished}


@dataclass(frozen=True)
class RunView:
    runs: ShownRuns
    overview: Overview
    narrowing: Narrowing
    page: Page[Result]
    troubles: Troubles
    origins: Mapping[str, Origin]
    """By run."""
    queue: Sequence[QueueGroup] = ()
    waiting: Sequence[Waiting] = ()
    lag: Lag | None = None

    @property
    def is_loading(self) -> bool:
        return self.overview is NO_OVERVIEW

    @cached_property
    def run(self) -> Run:
        """With its outcome, if it has ended and that is known. An overview that lags gives none."""
        run = self.runs.whole
        is_final = run.ended_at is not None and not (self.lag or self.is_loading)
        return replace(run, outcome=self.overview.outcome) if is_final else run

    @property
    def lacks_outcomes(self) -> bool:
        shown = [self.run] if self.runs.is_one else self.runs.each
        return any(run.ended_at is not None and run.outcome is None for run in shown)

    @property
    def simulated(self) -> bool:
        overview_is_behind = self.is_loading or self.lag is not None
        return self.overview.simulated or (
            overview_is_behind and any(each.simulated for each in self.page.items)
        )

    def is_interrupted(self, run: str | None = None) -> bool:
        """Whether a task of this run, or of any that is shown, only seems to be running."""
        unfinished = [each for each in self.runs.each if run in (None, each.id) and each.ended_at is None]
        return bool(unfinished) and all(each.state == "interrupted" for each in unfinished)

    @cached_property
    def trade_offs(self) -> TradeOffs | None:
        return trade_offs(self.overview.contests or (), self.narrowing.plot)

    def as_json(self) -> dict[str, Any]:
        matrix, comparison, bisection = (
            self.overview.matrix,
            self.overview.comparison,
            self.overview.bisection,
        )
        return {
            "run": self.run.as_json() if self.runs.is_one else None,
            **({} if self.runs.is_one else {"runs": [each.as_json() for each in self.runs.each]}),
            "job_text": self.origins[self.run.id].job_text if self.runs.is_one else None,
            "matrix": matrix and matrix_json(matrix, self.runs.ids, ()),
            "comparison": comparison and comparison.as_json(),
            **({"bisection": bisection.as_json()} if bisection else {}),
            **({"plots": [each.as_json() for each in self.trade_offs.plots]} if self.trade_offs else {}),
            **({"as_of": self.lag.as_json()} if self.lag else {}),
            "waiting": [asdict(each) for each in self.waiting],
            "queue": [asdict(each) for each in self.queue],
            "retries": [asdict(each) for each in self.troubles.retries],
            "results": [result.as_json() for result in self.page.items],
            **self.page.as_json(),
        }


def run_view(
    tx: Transaction, shown: ShownRuns, overview: Overview, lag: Lag | None, narrowing: Narrowing, number: int
) -> RunView:
    picked = narrowing.picked(overview)
    listed = Listing(shown.numbers, narrowing.verdict or None, picked)
    counts = listing.counts(tx, listed)
    page = with_results(tx, _page_of_tasks(tx, listed, picked, counts.total(), number))
    unfinished = [read_id("run", run.id) for run in shown.each if run.ended_at is None]
    waiting = (each for run in unfinished for each in waiting_tasks(tx, run_id=run, limit=_WAITING_SHOWN))
    return RunView(
        shown,
        overview,
        narrowing,
        page,
        troubles_of(tx, listed, counts, page.items),
        {run.id: origin_of(tx, run) for run in shown.each if shown.is_one},
        queue_groups(tx, unfinished) if unfinished else (),
        list(islice(waiting, _WAITING_SHOWN)),
        lag,
    )


def _page_of_tasks(
    tx: Transaction, listed: Listing, picked: Sequence[int] | None, total: int, number: int
) -> Page[int]:
    if picked is not None:  # They keep their own order, in which a cell's worst task comes first.
        left = set(listing.task_ids(tx, listed, limit=len(picked)))
        return page_of([task for task in picked if task in left], number, _RESULTS_PER_PAGE)
    return fetched_page(
        lambda start: listing.task_ids(tx, listed, start=start, limit=_RESULTS_PER_PAGE),
        total,
        number,
        _RESULTS_PER_PAGE,
    )


def with_results(tx: Transaction, page: Page[int]) -> Page[Result]:
    found = {read_id("task", each.task): each for each in results.of_tasks(tx, page.items)}
    return page.holding([found[task] for task in page.items if task in found])
