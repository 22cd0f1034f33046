"""The open alerts, each with its job and the runs on both sides of what it tells."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from farm.analysis.history import says_something
from farm.model.ids import read_id, show_id
from farm.report.history import Point, Series
from farm.report.history.new_alerts import is_against_baseline
from farm.store import alerts, history, results
from farm.store.alerts import Alert
from farm.store.database import Transaction

MOST_ALERTS = 10_000
_OF_A_VERDICT = ("verdict", "flaky")


@dataclass(frozen=True)
class AlertView:
    alert: Alert
    job: str | None
    before: str | None
    """The last run before the change."""
    task: str | None = None
    """The first that shows the change."""

    @property
    def since(self) -> str:
        return show_id("run", self.alert.run_id)

    @property
    def is_against_baseline(self) -> bool:
        """Both of its sides are in one run."""
        return is_against_baseline(self.alert)

    def as_json(self) -> dict[str, Any]:
        return self.alert.as_json() | {"job": self.job, "before": self.before, "task": self.task}


def open_alerts(tx: Transaction, every: Sequence[Series]) -> list[AlertView]:
    """The newest first."""
    found = alerts.newest(tx, limit=MOST_ALERTS)
    nights = history.nights(tx, limit=MOST_ALERTS) if found else []
    job_of = {night.run_id: (night.name, night.schedule) for night in nights}
    runs_of = defaultdict(list)
    for run_id, job in job_of.items():
        runs_of[job].append(run_id)
    points = {key: series.points for series in every for key in (series.cell, series.key)}
    names = results.run_names(tx) if found else {}
    views = []
    for alert in found:
        same_job = runs_of[job_of[alert.run_id]] if alert.run_id in job_of else []
        earlier = same_job[: bisect_left(same_job, alert.run_id)]
        own = points.get(alert.series, ())
        before = _last_telling(own, alert) or (show_id("run", earlier[-1]) if earlier else None)
        task = next((point.task for point in own if point.run == show_id("run", alert.run_id)), None)
        views.append(AlertView(alert, names.get(alert.raised_by), before, task))
    return views


def _last_telling(points: Sequence[Point], alert: Alert) -> str | None:
    """Runs that were lost, or gave no number, may lie between the two sides."""
    for point in reversed(points):
        tells = says_something(point.verdict) if alert.kind in _OF_A_VERDICT else point.value is not None
        if tells and read_id("run", point.run) < alert.run_id:
            return point.run
    return None
