"""What a scheduled run has brought that no alert has yet told."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import groupby

from farm.analysis.history import not_yet_known, says_something, turns_flaky
from farm.model.ids import read_id, show_id
from farm.model.outcome import FAILING
from farm.model.result import Run
from farm.model.verdict import Verdict
from farm.report import wording
from farm.report.comparison.tables import describe_row
from farm.report.history.series import DEFAULT_NIGHTS, Comparisons, comparisons_in, series_of
from farm.report.history.values import Series
from farm.report.history.wording import describe_shift, describe_verdict_change, title
from farm.store import alerts, history, runs
from farm.store.alerts import Alert, AlertKind, NewAlert
from farm.store.database import Database
from farm.store.runs import RunRecord


def new_alerts(database: Database, run: RunRecord) -> list[NewAlert]:
    with database.read() as tx:
        nights = history.nights(tx, limit=DEFAULT_NIGHTS, name=run.name, schedule=run.schedule, up_to=run.id)
        if not nights or nights[-1].run_id != run.id:
            return []  # resumed meanwhile
        known = alerts.raised_by(tx, [night.run_id for night in nights])
        last_two = runs.summaries(tx, [runs.get(tx, night.run_id) for night in nights[-2:]])
    comparisons = comparisons_in(database)
    # A task that ran nowhere was lost, or held back by a wrong model. Each has its own alert.
    every = series_of(database, nights, comparisons, unreached=False)
    tonight = [each for each in every if each.points[-1].run == show_id("run", run.id)]
    of_each_cell = [next(alike) for _, alike in groupby(tonight, lambda series: series.cell)]
    return [
        *_lost_tasks(last_two),
        *(alert for series in of_each_cell for alert in _verdicts(series)),
        *(alert for series in tonight for alert in _regressions(database, series, comparisons)),
        *(alert for series in tonight for alert in _steps(series, known)),
    ]


def _regressions(database: Database, series: Series, comparisons: Comparisons) -> Iterator[NewAlert]:
    """Against the baseline, which needs no earlier night. It is told again only after it had gone."""
    row = series.regression
    if row is None or row.newly:
        return
    kind: AlertKind = "slower" if row.outcome == "slower" else "worse"
    with database.read() as tx:
        told = any(map(is_against_baseline, alerts.of_series(tx, series.key)))
    *earlier, last = series.points
    rows = (series.row_in(comparisons(point.run), point) for point in reversed(earlier))
    before = next((each for each in rows if each and not each.is_unsure), None)
    if not told or (before and not before.is_regression):
        message = f"{title(series)}: {describe_row(row)}. See `farm compare {last.run}`."
        yield NewAlert(series.key, kind, read_id("run", last.run), message)


def is_against_baseline(alert: Alert) -> bool:
    """A step is dated some nights before it is raised."""
    return alert.kind in ("slower", "worse") and alert.run_id == alert.raised_by


def _steps(series: Series, known: Sequence[Alert]) -> Iterator[NewAlert]:
    run_ids = [read_id("run", point.run) for point in series.points]
    for direction in dict.fromkeys(each.direction for each in series.change_points):
        shifts = {each.index: each for each in series.change_points if each.direction == direction}
        told = [
            (bisect_left(run_ids, each.run_id), is_against_baseline(each))
            for each in known
            if (each.series, each.kind) == (series.key, direction)
        ]
        # An alert against the baseline has told of a step on its own night, but not of a later one.
        nights = [
            night
            for night, is_paired in told
            if not is_paired or shifts.keys() & {night - 1, night, night + 1}
        ]
        for index in not_yet_known(shifts, nights):
            message = f"{title(series)}: {describe_shift(series, shifts[index])}"
            yield NewAlert(series.key, shifts[index].direction, run_ids[index], message)


def _verdicts(series: Series) -> Iterator[NewAlert]:
    last, verdicts = series.points[-1], [point.verdict for point in series.points]
    run_id, index = read_id("run", last.run), len(verdicts) - 1
    is_first = list(map(says_something, verdicts)) == [False] * index + [True]
    is_bad = (last.verdict in FAILING and not last.expected) or bool(
        series.regression and series.regression.newly
    )
    if turns_flaky(verdicts):
        message = (
            f"{title(series)}: flaky. Its verdict keeps changing, and is now {last.verdict} ({last.task})."
        )
        yield NewAlert(series.cell, "flaky", run_id, message)
    elif not series.flaky and (index in series.verdict_changes or (is_first and is_bad)):
        yield NewAlert(
            series.cell, "verdict", run_id, f"{title(series)}: {describe_verdict_change(series, index)}"
        )


def _lost_tasks(last_two: Sequence[Run]) -> Iterator[NewAlert]:
    """Lost tasks change no verdict, so a rack that is switched off would otherwise pass in silence."""
    *earlier, run = last_two
    lost = run.verdicts.get(Verdict.LOST, 0)
    if lost > sum(each.verdicts.get(Verdict.LOST, 0) for each in earlier):
        message = (
            f"{run.name}: {wording.counted(lost, 'task')} of {run.tasks:,} lost. See `farm results {run.id}`."
        )
        yield NewAlert(f"schedule {run.schedule}", "lost", read_id("run", run.id), message)
