"""A run, or several, as one HTML file, which loads nothing and runs no script."""

import base64
import hashlib
from collections.abc import Iterator
from dataclasses import replace

from farm.model.ids import read_id, show_id
from farm.report.outcome import with_outcomes
from farm.report.queue import queue_groups
from farm.store import listing
from farm.store.database import Database
from farm.web.attempt_view import AttemptView, attempt_view
from farm.web.links import ReportLinks
from farm.web.paging import Page
from farm.web.rendering import render, static_text
from farm.web.run_overview import Overview, overview_of
from farm.web.run_view import Narrowing, RunView, with_results
from farm.web.shown_runs import origin_of, shown_runs
from farm.web.troubles import troubles_of

_MOST_RESULTS = 1000
_MOST_TASKS_IN_FULL = 100
_MOST_ATTEMPTS = 5


def html_report(database: Database, name: str) -> str:
    """`name` may stand for several runs, as `r1,r3` and `r1..r5` do."""
    with database.read() as tx:
        shown, now = shown_runs(tx, name), tx.now
        shown = shown if shown.is_one else replace(shown, each=with_outcomes(tx, shown.each))
    overview = overview_of(database, shown)
    telling = list(dict.fromkeys(_most_telling(overview)))
    listed, in_full = (set(telling[:most]) for most in (_MOST_RESULTS, _MOST_TASKS_IN_FULL))
    with database.read() as tx:
        held = [read_id("task", task) for task in overview.verdicts if task in listed]
        page, every = with_results(tx, Page(held, 1, 1, len(telling))), listing.Listing(shown.numbers)
        troubles = troubles_of(tx, every, listing.counts(tx, every), page.items)
        origins = {run.id: origin_of(tx, run) for run in shown.each}
        queue = queue_groups(tx, shown.numbers)
    style = static_text("farm.css")
    return render(
        "report.html",
        view=RunView(shown, overview, Narrowing(), page, troubles, origins, queue),
        tasks=(_attempts(database, task) for task in overview.verdicts if task in in_full),
        links=ReportLinks(in_full),
        style=style,
        style_hash=base64.b64encode(hashlib.sha256(style.encode()).digest()).decode(),
        made_at=now,
        live=False,
    )


def _most_telling(overview: Overview) -> Iterator[str]:
    """Every task, some twice. First come those that a reader would click on, and those that went wrong."""
    matrix, comparison = overview.shown_matrix, overview.shown_comparison
    yield from (cause.task for cause in (matrix.causes if matrix else ()))
    yield from (each.task for each in (matrix.fallbacks if matrix else ()))
    yield from (task for row in (comparison.rows if comparison else ()) for task in row.candidate.tasks[:1])
    fine = ("ok", "waiting")
    of_cells = [cell.tasks[0] for cell in (matrix.every_cell() if matrix else ()) if cell.tasks]
    yield from sorted(of_cells, key=lambda task: overview.verdicts[task] in fine)
    yield from sorted(
        overview.verdicts, key=lambda task: (overview.verdicts[task] in fine, task not in overview.retried)
    )


def _attempts(database: Database, task: str) -> list[AttemptView]:
    """The last first."""
    with database.read() as tx:
        last = attempt_view(tx, task)
        earlier = reversed(last.attempts[-_MOST_ATTEMPTS:-1])
        return [last, *(attempt_view(tx, show_id("attempt", record.id)) for record in earlier)]
