"""Each series over its runs, with its change points."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from farm.report import wording
from farm.report.history import Point, Series, trends
from farm.store import history
from farm.store.database import Database
from farm.web.alerts_view import AlertView
from farm.web.chart import Axes, Chart, Dot, Sample, Scale, Tick
from farm.web.paging import Page, page_of

_SERIES_PER_PAGE = 12
_ALERTS_PER_PAGE = 25
_DATES = 4
# Without a number, a run's mark lies on the floor of the chart.
_FLOOR = 100


@dataclass(frozen=True)
class TrendsView:
    jobs: Sequence[str]
    job: str | None
    page: Page[Series]
    alerts: Sequence[AlertView]
    """All that are open for the job."""
    alerts_page: Page[AlertView]

    def as_json(self) -> dict[str, Any]:
        return {
            "jobs": self.jobs,
            "alerts": [alert.as_json() for alert in self.alerts],
            "series": [series.as_json() for series in self.page.items],
            **self.page.as_json(),
        }


def lasting_series(database: Database) -> list[Series]:
    """Those of two runs or more. A job that ran once is not even read, however large it was."""
    with database.read() as tx:
        counts = Counter(night.name for night in history.nights(tx, limit=2))
    every = (series for name, count in counts.items() if count > 1 for series in trends(database, name=name))
    return [series for series in every if len(series.points) > 1]


def trends_view(
    every: Sequence[Series], alerts: Sequence[AlertView], job: str | None, number: int, alerts_number: int
) -> TrendsView:
    chosen = sorted((series for series in every if job in (None, series.name)), key=_urgency)
    jobs = sorted({series.name for series in every} | {each.job for each in alerts if each.job})
    own = [each for each in alerts if job in (None, each.job)]
    pages = page_of(chosen, number, _SERIES_PER_PAGE), page_of(own, alerts_number, _ALERTS_PER_PAGE)
    return TrendsView(jobs, job, pages[0], own, pages[1])


def _urgency(series: Series) -> tuple[bool, ...]:
    """What got worse comes first, so that it is on the first screen."""
    last = series.points[-1]
    is_worse = bool(series.regression) or any(shift.ratio < 1 for shift in series.change_points[-1:])
    is_broken = last.verdict in ("failed", "wrong") and not last.expected
    is_news = last.verdict == "lost" or (is_broken and bool(series.verdict_changes))
    return not (is_worse or is_news), not series.flaky, not series.change_points, series.schedule is None


def trend_chart(series: Series) -> Chart | None:
    """One step across for each run, however far apart in time."""
    points = series.points
    values = [point.value for point in points if point.value is not None]
    if not values:
        return None
    axes = Axes(Scale(0, len(points) - 1), Scale.around(values, least_share=0.15))
    samples = [(index, point.value) for index, point in enumerate(points)]
    dated = sorted({round(step * (len(points) - 1) / (_DATES - 1)) for step in range(_DATES)})
    times = [wording.when(points[index].time) for index in dated]
    shown = slice(11, 16) if times[0][:10] == times[-1][:10] else slice(5, 10)  # Within a day, the hour.
    return Chart(
        f"{series.metric_label} of {series.label}",
        [Tick(axes.x.share(index), time[shown]) for index, time in zip(dated, times, strict=True)],
        axes.y_ticks(),
        [axes.line("runs", samples, "thin"), axes.line("level", _levels(series), "level")],
        dots=[_dot(axes, index, point) for index, point in enumerate(points)],
        marks=[Tick(axes.x.share(s.index - 0.5), wording.signed(s.amount)) for s in series.change_points],
    )


def _levels(series: Series) -> list[Sample]:
    shifts = series.change_points
    if not shifts:
        return []
    edges = [0, *(shift.index - 0.5 for shift in shifts), len(series.points) - 1]
    levels = [shifts[0].before, *(shift.after for shift in shifts)]
    return [
        sample
        for (start, end), level in zip(pairwise(edges), levels, strict=True)
        for sample in ((start, level), (end, level), (end, None))
    ]


def _dot(axes: Axes, index: int, point: Point) -> Dot:
    what = point.verdict if point.value is None else wording.number(point.value)
    height = _FLOOR if point.value is None else axes.height(point.value)
    label = f"{point.run}, {wording.when(point.time)}: {what}"
    return Dot(axes.x.share(index), height, label, point.task, trusted=point.value is not None)
