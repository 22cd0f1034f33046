"""Results aggregated by some of their fields. Only numbers that can be trusted count."""

import statistics
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, astuple, dataclass
from typing import Any

from farm.model.energy import power_source
from farm.model.metric import metric_order, metric_type
from farm.model.result import Result
from farm.model.verdict import Metric
from farm.report import wording
from farm.report.axes import check_axis, order_on, value_on
from farm.report.results import verdict_cell
from farm.report.table import Cell, Table

_MAY_MIX = ("model", "quantization", "engine", "build", "device")


@dataclass(frozen=True)
class Summary:
    """Of the tasks' means: each task counts once, however many repeats it had."""

    mean: float
    stdev: float | None
    n: int
    min: float
    max: float
    unit: str | None = None
    source: str | None = None
    """The kind of power sensor."""


@dataclass(frozen=True)
class Group:
    values: Mapping[str, str]
    apart: tuple[str, ...]
    """Of `correctness`, `degraded`, `simulated` and a power sensor: what keeps it from others like it."""
    verdicts: Mapping[str, int]
    metrics: Mapping[str, Summary]
    mixes: tuple[str, ...]
    """The fields and parameters in which its numbers differ."""

    def as_json(self) -> dict[str, Any]:
        fields = asdict(self)
        for summary in fields["metrics"].values():
            if summary["source"] is None:
                del summary["source"]
        return fields


class _Tally:
    def __init__(self) -> None:
        self.verdicts: Counter[str] = Counter()
        self.means: dict[str, array[float]] = defaultdict(lambda: array("d"))
        self.units: dict[str, str | None] = {}
        self.sources: dict[str, str | None] = {}
        self.mixes: set[str] = set()
        self._first: dict[str, str] | None = None

    def add(self, result: Result) -> None:
        self.verdicts[verdict_cell(result).tone] += 1
        trusted = {name: value for name in result.metrics if (value := result.value(name)) is not None}
        for name, value in trusted.items():
            self.means[name].append(value)
            self.sources[name] = power_source(result.metrics[name])
            unit = metric_type(name, result.metrics[name].unit).unit
            if self.units.setdefault(name, unit) != unit:
                self.mixes.add(f"unit of {name}")
        if trusted:
            own = {axis: value_on(axis, result) for axis in (*_MAY_MIX, *result.params)}
            self._first = self._first or own
            self.mixes.update(axis for axis, _ in own.items() ^ self._first.items())


def group_results(results: Iterable[Result], axes: Sequence[str]) -> list[Group]:
    tallies: dict[tuple[tuple[str, ...], tuple[str, ...]], _Tally] = defaultdict(_Tally)
    parameters: set[str] = set()
    for result in results:
        tallies[tuple(value_on(axis, result) for axis in axes), _apart(result)].add(result)
        parameters.update(result.params)
    for axis in axes if tallies else ():
        check_axis(axis, parameters)
    groups = [
        Group(
            dict(zip(axes, values, strict=True)),
            apart,
            dict(tally.verdicts),
            {name: _summary(tally, name) for name in tally.means},
            tuple(sorted(tally.mixes)),
        )
        for (values, apart), tally in tallies.items()
    ]
    return sorted(groups, key=lambda group: ([order_on(*pair) for pair in group.values.items()], group.apart))


def groups_table(groups: Sequence[Group], axes: Sequence[str]) -> Table:
    metrics = _metric_names(groups)
    rows: list[list[Cell]] = [
        [
            *_heading(group),
            *(_measured(group.metrics.get(name)) for name in metrics),
            *_ending(group),
        ]
        for group in groups
    ]
    units = {name: each.unit for group in groups for name, each in group.metrics.items()}
    columns = [*axes, "apart", *(metric_type(name, units[name]).label for name in metrics), "tasks", "mixes"]
    return Table(columns, rows).without_empty_columns()


def groups_figures(groups: Sequence[Group], axes: Sequence[str]) -> Table:
    """For a spreadsheet: a row for each metric, and a figure to a cell."""
    rows: list[list[Cell]] = []
    for group in groups:
        for name in _metric_names([group]) or [""]:
            figures = astuple(group.metrics[name])[:5] if name else [None] * 5
            shown = ("" if figure is None else repr(figure) for figure in figures)
            rows.append([*_heading(group), name, *shown, *_ending(group)])
    return Table([*axes, "apart", "metric", "mean", "stdev", "n", "min", "max", "tasks", "mixes"], rows)


def _apart(result: Result) -> tuple[str, ...]:
    marks = {
        result.kind: bool(wording.kind_label(result)),
        "degraded": result.is_degraded,
        "simulated": result.simulated,
    }
    sensors = {source for each in result.metrics.values() if (source := power_source(each))}
    return (*(mark for mark, applies in marks.items() if applies), *sorted(sensors))


def _summary(tally: _Tally, name: str) -> Summary:
    means, unit, source = tally.means[name], tally.units[name], tally.sources[name]
    stdev = statistics.stdev(means) if len(means) > 1 else None
    return Summary(statistics.mean(means), stdev, len(means), min(means), max(means), unit, source)


def _metric_names(groups: Sequence[Group]) -> list[str]:
    return sorted({name for group in groups for name in group.metrics}, key=metric_order)


def _measured(summary: Summary | None) -> str:
    if summary is None:
        return ""
    return f"{wording.measured(Metric(mean=summary.mean, stdev=summary.stdev))} (n={summary.n:,})"


def _heading(group: Group) -> list[str]:
    return [*group.values.values(), ", ".join(group.apart)]


def _ending(group: Group) -> list[str]:
    tasks = ", ".join(f"{count:,} {verdict}" for verdict, count in Counter(group.verdicts).most_common())
    return [tasks, ", ".join(group.mixes)]
