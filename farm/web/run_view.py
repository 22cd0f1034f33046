"""One run: its overview, and a page of its results."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import islice
from typing import Any

from farm.model.ids import read_id
from farm.model.result import Result, Run
from farm.model.verdict import Verdict
from farm.report.matrix.layout import matrix_json
from farm.report.queue import QueueGroup, Waiting, queue_groups, waiting_tasks
from farm.store import results
from farm.store.database import Transaction
from farm.web.paging import Page, page_of
from farm.web.parameters import refusal
from farm.web.run_overview import Overview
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

    def tasks(self, overview: Overview) -> list[str]:
        tasks = list(overview.verdicts)
        if self.row or self.column:
            cells = overview.matrix.every_cell() if overview.matrix else ()
            chosen = (c for c in cells if self.row in (None, c.row) and self.column in (None, c.column))
            tasks = [task for cell in chosen for task in cell.tasks]
        if self.compared:
            rows = overview.comparison.rows if overview.comparison else ()
            sides = ({*row.baseline.tasks, *row.candidate.tasks} for row in rows)
            compared = {task for both in sides if self.compared in both for task in both}
            tasks = [task for task in tasks if task in compared]
        return [task for task in tasks if overview.verdicts[task] == self.verdict] if self.verdict else tasks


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

    @cached_property
    def run(self) -> Run:
        return self.overview.onto(self.runs.whole)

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
            "waiting": [asdict(each) for each in self.waiting],
            "queue": [asdict(each) for each in self.queue],
            "retries": [asdict(each) for each in self.troubles.retries],
            "results": [result.as_json() for result in self.page.items],
            **self.page.as_json(),
        }


def run_view(
    tx: Transaction, shown: ShownRuns, overview: Overview, narrowing: Narrowing, number: int
) -> RunView:
    tasks = narrowing.tasks(overview)
    page = with_results(tx, page_of(tasks, number, _RESULTS_PER_PAGE))
    unfinished = [read_id("run", run.id) for run in shown.each if run.ended_at is None]
    waiting = (each for run in unfinished for each in waiting_tasks(tx, run_id=run, limit=_WAITING_SHOWN))
    return RunView(
        shown,
        overview,
        narrowing,
        page,
        troubles_of(tx, overview, tasks, page.items),
        {run.id: origin_of(tx, run) for run in shown.each if shown.is_one},
        queue_groups(tx, unfinished) if unfinished else (),
        list(islice(waiting, _WAITING_SHOWN)),
    )


def with_results(tx: Transaction, page: Page[str]) -> Page[Result]:
    found = {each.task: each for each in results.of_tasks(tx, [read_id("task", task) for task in page.items])}
    return page.holding([found[task] for task in page.items if task in found])
