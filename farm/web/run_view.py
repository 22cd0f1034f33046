"""One run: its overview, and a page of its results."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Literal

from farm.model.ids import read_id
from farm.model.result import Result, Run
from farm.model.verdict import Finding, Verdict
from farm.report.matrix.layout import matrix_json
from farm.report.queue import Waiting, waiting_tasks
from farm.report.results import grouped_findings
from farm.store import results
from farm.store.database import Transaction
from farm.web.paging import Page, page_of
from farm.web.run_overview import Overview
from farm.web.trade_offs import TradeOffs, trade_offs

_RESULTS_PER_PAGE = 100
_WAITING_SHOWN = 3


@dataclass(frozen=True)
class Narrowing:
    """Which of a run's tasks to list."""

    columns: str | None = None
    """The matrix's column axis, to which `column` refers."""
    row: str | None = None
    column: str | None = None
    verdict: Verdict | Literal["running", "waiting"] | None = None
    compared: str | None = None
    """A task, which stands for all that its row of the comparison rests on."""
    plot: str | None = None
    """The metric against which speed is plotted."""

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
        return [task for task in tasks if self.verdict in (None, overview.verdicts[task])]


@dataclass(frozen=True)
class RunView:
    run: Run
    overview: Overview
    narrowing: Narrowing
    page: Page[Result]
    waiting: Sequence[Waiting] = ()

    @cached_property
    def trade_offs(self) -> TradeOffs | None:
        return trade_offs(self.overview.contests or (), self.narrowing.plot)

    @property
    def findings(self) -> list[tuple[str, Finding]]:
        """Of this page's results, one for each code, since their figures differ from task to task."""
        by_code: dict[str, tuple[str, Finding]] = {}
        for tasks, finding in grouped_findings(self.page.items):
            by_code.setdefault(finding.signature or finding.code, (tasks, finding))
        return list(by_code.values())

    def as_json(self) -> dict[str, Any]:
        matrix, comparison, bisection = (
            self.overview.matrix,
            self.overview.comparison,
            self.overview.bisection,
        )
        return {
            "run": self.run.as_json(),
            "matrix": matrix and matrix_json(matrix, [self.run.id], ()),
            "comparison": comparison and comparison.as_json(),
            **({"bisection": bisection.as_json()} if bisection else {}),
            **({"plots": [each.as_json() for each in self.trade_offs.plots]} if self.trade_offs else {}),
            "waiting": [asdict(each) for each in self.waiting],
            "results": [result.as_json() for result in self.page.items],
            **self.page.as_json(),
        }


def run_view(tx: Transaction, run: Run, overview: Overview, narrowing: Narrowing, number: int) -> RunView:
    page = page_of(narrowing.tasks(overview), number, _RESULTS_PER_PAGE)
    waiting = [] if run.ended_at else waiting_tasks(tx, run_id=read_id("run", run.id), limit=_WAITING_SHOWN)
    return RunView(overview.onto(run), overview, narrowing, with_results(tx, page), waiting)


def with_results(tx: Transaction, page: Page[str]) -> Page[Result]:
    found = {each.task: each for each in results.of_tasks(tx, [read_id("task", task) for task in page.items])}
    return page.holding([found[task] for task in page.items if task in found])
