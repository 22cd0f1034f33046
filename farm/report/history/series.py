"""From the runs in the store to series."""

import hashlib
import json
import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import groupby
from statistics import median

from farm.analysis.history import ChangePoint, change_points, is_flaky, telling_verdict, verdict_changes
from farm.analysis.samples import LARGEST_HOP, as_one_of, power_sources, usable, values_of
from farm.model.comparison import Comparison
from farm.model.energy import power_source
from farm.model.ids import read_id, show_id
from farm.model.metric import MetricType, main_metrics, metric_types
from farm.model.provenance import LabelFilter, has_labels
from farm.model.result import Result
from farm.model.verdict import KL_DIVERGENCE, TOP_AGREEMENT, Metric, Verdict
from farm.report import cells, wording
from farm.report.builds import build_change
from farm.report.cells import CellKey, cell_key
from farm.report.history.values import Point, Series, Shift
from farm.report.outcome import read_run
from farm.store import history, runs
from farm.store.database import Database
from farm.store.history import Night
from farm.store.results import of_run

DEFAULT_NIGHTS = 90

_Invocations = Sequence[Result]
"""A cell's results in one run: one, or the rounds of a paired comparison."""
Comparisons = Callable[[str], Comparison | None]


def trends(
    database: Database,
    *,
    name: str | None = None,
    limit: int = DEFAULT_NIGHTS,
    labels: LabelFilter | None = None,
) -> list[Series]:
    """Over each job's newest `limit` runs. A schedule's runs are kept apart from those started by hand."""
    with database.read() as tx:
        every = history.nights(tx, limit=limit, name=name, labels=labels)
    jobs: dict[tuple[str, str], list[Night]] = defaultdict(list)
    for night in every:
        jobs[night.name, night.schedule or ""].append(night)
    comparisons = comparisons_in(database)
    return [
        series
        for job in sorted(jobs)
        for series in series_of(database, jobs[job], comparisons, labels=labels)
    ]


def comparisons_in(database: Database) -> Comparisons:
    """Gives the comparison in a run's outcome, and works none out twice."""

    @cache
    def comparison(run: str) -> Comparison | None:
        with database.read() as tx:
            record = runs.get(tx, read_id("run", run))
            outcome = read_run(tx, record).outcome if record.baseline else None
        return outcome.comparison if outcome else None

    return comparison


def series_of(
    database: Database,
    nights: Sequence[Night],
    comparisons: Comparisons,
    *,
    unreached: bool = True,
    labels: LabelFilter | None = None,
) -> Iterator[Series]:
    """`nights` are of one job and schedule. With `unreached`, tasks that ran on no device are points too."""
    results = [
        each
        for night in nights
        for each in of_run(database, night.run_id)
        if has_labels(each.labels, labels or {})
    ]
    times = {show_id("run", night.run_id): night.created_at for night in nights}
    ran = [each for each in results if each.facts]
    by_cell = cells.by_cell(ran, cells.classes_measured_apart(ran))
    if unreached and len(ran) < len(results):
        with database.read() as tx:
            meant_for = history.devices_meant(tx, [night.run_id for night in nights])
        by_cell = with_unreached(by_cell, [each for each in results if not each.facts], meant_for)
    for key, found in by_cell.items():
        cell = _digest(nights[0].name, nights[0].schedule, key)
        for metric, divisor in _metrics(found) or [(None, 1)]:
            for source in power_sources(found, metric.name) if metric else [None]:
                series = _series(nights[0], cell, metric, source, divisor, found, times)
                last = series.points[-1]
                yield replace(series, against_baseline=series.row_in(comparisons(last.run), last))


def _metrics(results: Sequence[Result]) -> Sequence[tuple[MetricType | None, float]]:
    """Those with a direction. The main ones are each tested alone, and the others share a little more."""
    types = [
        each
        for each in metric_types(map(_followed, results))
        if each.better and not each.is_negligible(values_of(_comparable(results, each.name), each.name))
    ]
    is_main = [each in main_metrics(types) for each in types]
    return [
        (each, 1 if main else as_one_of(False, is_main)) for each, main in zip(types, is_main, strict=True)
    ]


def _followed(result: Result) -> Mapping[str, Metric]:
    """Of a check of the answers, only the distance from its reference is worth a series."""
    quality = (KL_DIVERGENCE, TOP_AGREEMENT)
    return {name: each for name, each in result.metrics.items() if result.measured or name in quality}


def _comparable(results: Sequence[Result], metric: str) -> list[Result]:
    """Those of the runs in which no invocation's figure would mislead."""
    doubtful = {each.run for each in results if each.why_not_comparable(metric)}
    return [each for each in results if each.run not in doubtful]


def _series(
    job: Night,
    cell: str,
    metric: MetricType | None,
    source: str | None,
    divisor: float,
    results: Sequence[Result],
    times: Mapping[str, float],
) -> Series:
    name = metric.name if metric else None
    own = [each for each in results if power_source(each.metrics.get(name or "")) == source]
    counted = _comparable(usable(own, name), name) if name else []
    values = {run: median(values_of(each, name or "")) for run, each in _by_run(counted).items()}
    by_run = list(_by_run(results).values())
    points = [_point(each, times[each[0].run], values.get(each[0].run)) for each in by_run]
    verdicts = [point.verdict for point in points]
    ran = [each for each in results if each.facts]
    return Series(
        key=_digest(cell, name, source) if source else _digest(cell, name),
        cell=cell,
        name=job.name,
        schedule=job.schedule,
        label=f"{ran[-1].engine} {wording.subject(ran[-1])} on {cells.devices_label(ran)}",
        metric=name,
        simulated=any(each.simulated for each in results),
        degraded=any(each.is_degraded for each in counted),
        points=points,
        change_points=_shifts(metric, divisor, points, by_run) if metric else [],
        verdict_changes=verdict_changes(verdicts),
        flaky=is_flaky(verdicts),
        unit=metric.unit if metric else None,
        better=metric.better if metric else None,
        source=source,
    )


def _by_run(results: Sequence[Result]) -> dict[str, _Invocations]:
    return {run: list(each) for run, each in groupby(results, key=lambda result: result.run)}


def _point(invocations: _Invocations, time: float, value: float | None) -> Point:
    verdict = Verdict(telling_verdict([each.verdict or Verdict.LOST for each in invocations]))
    shown = next((each for each in invocations if each.verdict == verdict), invocations[0])
    tasks = [each.task for each in invocations]
    return Point(
        shown.run, shown.task, time, value, verdict, shown.expected, tasks, shown.build, shown.build_name
    )


def _shifts(
    metric: MetricType, divisor: float, points: Sequence[Point], by_run: Sequence[_Invocations]
) -> list[Shift]:
    scores = [metric.score(each.value) if each.value else math.nan for each in points]
    steps = change_points(scores, comparisons=divisor, robust=metric.is_speed)
    return [
        shift
        for shift in (_shift(step, metric, points, by_run) for step in steps)
        if metric.is_speed
        or (abs(shift.amount) >= LARGEST_HOP and not metric.is_negligible((shift.before, shift.after)))
    ]


def _shift(
    step: ChangePoint, metric: MetricType, points: Sequence[Point], by_run: Sequence[_Invocations]
) -> Shift:
    # From the last night with a number, since nights without one may lie between.
    last = max(index for index in range(step.index) if points[index].value)
    changed = list(_changes(by_run[last][-1], by_run[step.index][-1]))
    before, after = metric.score(step.before), metric.score(step.after)
    direction = metric.direction(is_better=step.ratio > 1)
    return Shift(step.index, points[step.index].run, before, after, step.ratio, changed, direction)


def _changes(before: Result, after: Result) -> Iterator[str]:
    old = cells.circumstances(before)
    for what, now in cells.circumstances(after).items():
        if what == "build":
            yield from filter(None, [build_change(before, after)])
        elif now and old[what] not in (None, now):
            yield f"{what} {old[what]} → {now}"


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


def with_unreached(
    cells: Mapping[CellKey, Sequence[Result]],
    unreached: Sequence[Result],
    meant_for: Mapping[str, Collection[str]],
) -> dict[CellKey, list[Result]]:
    """Adds each to the cells that it leaves without that run. `meant_for` names a task's devices."""
    alike: dict[CellKey, list[CellKey]] = defaultdict(list)
    for key in cells:
        alike[key._replace(device="")].append(key)
    runs = {key: {each.run for each in results} for key, results in cells.items()}
    devices = {key: {each.device for each in results} for key, results in cells.items()}
    whole = {key: list(results) for key, results in cells.items()}
    for result in unreached:
        own = meant_for.get(result.task)
        for key in alike[cell_key(result)._replace(device="")]:
            if result.run not in runs[key] and not (own and devices[key].isdisjoint(own)):
                whole[key].append(result)
    for results in whole.values():
        results.sort(key=lambda each: read_id("run", each.run))
    return whole
