"""A metric's figure for each cell."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import fmean

from farm.model.errors import UserError, did_you_mean
from farm.model.metric import MetricType, metric_types
from farm.model.result import Result
from farm.report.axes import value_on
from farm.report.cells import METERED, cell_key, mixes_meters
from farm.report.matrix.view import Figure, Matrix, MatrixCell

_MAY_DIFFER = ("model", "quantization", "engine", "kind", "soc")


def metric_named(name: str, results: Sequence[Result]) -> MetricType:
    known = {each.name: each for each in metric_types(result.metrics for result in results)}
    if name not in known:
        raise UserError(f"--value {name}: these results have no such metric.{did_you_mean(name, known)}")
    return known[name]


def with_figures(matrix: Matrix, metric: MetricType, results: Sequence[Result]) -> Matrix:
    # A correctness task's memory is not that of the workload.
    is_measured = any(each.measured and metric.name in each.metrics for each in results)
    by_task = {each.task: each for each in results if each.measured or not is_measured}
    counted = {
        (cell.row, cell.column): _counted([by_task[t] for t in cell.tasks if t in by_task], metric.name)
        for cell in matrix.every_cell()
    }
    every = [each for own in counted.values() for each in own]
    marks = _Marks(metric.name, every)
    differing: dict[str, None] = {}

    def filled(cell: MatrixCell) -> MatrixCell:
        own = counted[cell.row, cell.column]
        if mixes_meters(metric.name, (each.metrics[metric.name] for each in own)):
            return replace(cell, figure=Figure(None, caveats=("several kinds of source",)))
        alike: dict[object, list[Result]] = defaultdict(list)
        for each in own:
            alike[cell_key(each)].append(each)
        if not alike:
            return replace(cell, figure=Figure(None))
        differing.update(dict.fromkeys(_differences(own) if len(alike) > 1 else ()))
        means = [(fmean(each.value(metric.name) or 0 for each in same), same) for same in alike.values()]
        value, chosen = (min if metric.better == "lower" else max)(means, key=lambda pair: pair[0])
        among = f"{'best' if metric.better else 'highest'} of {len(alike)}" if len(alike) > 1 else ""
        tasks = tuple(each.task for each in chosen)
        return replace(cell, figure=Figure(value, tasks, among, tuple(marks.of(chosen))))

    cells = tuple(tuple(map(filled, row)) for row in matrix.cells)
    return replace(matrix, cells=cells, metric=metric, figures_differ_in=tuple(differing))


def _counted(results: Sequence[Result], name: str) -> list[Result]:
    """Simulated, degraded and doubtful figures are never mixed with better ones."""
    valid = [each for each in results if each.value(name) is not None]
    flaws = [(each.simulated, each.is_degraded, bool(each.why_not_comparable(name))) for each in valid]
    least = min(flaws, default=None)
    return [each for each, own in zip(valid, flaws, strict=True) if own == least]


def _differences(results: Sequence[Result]) -> Iterator[str]:
    axes = dict.fromkeys([*_MAY_DIFFER, *(name for each in results for name in each.params)])
    yield from (axis for axis in axes if len({value_on(axis, each) for each in results}) > 1)
    if len({cell_key(each).device for each in results}) > 1:
        yield "device"


class _Marks:
    """What sets one cell's figure apart from those of the others."""

    def __init__(self, name: str, every: Sequence[Result]) -> None:
        self._name = name
        traits = [self._traits(each) for each in every]
        self._telling = {what for own in traits for what in own if own[what] != traits[0][what]}

    def _traits(self, result: Result) -> Mapping[str, str | None]:
        metric = result.metrics[self._name]
        source = metric.source if self._name in METERED else None
        return {"simulated": "simulated" * result.simulated, "source": source, "unit": metric.unit}

    def of(self, results: Sequence[Result]) -> Iterator[str]:
        first = results[0]
        yield from (text for what, text in self._traits(first).items() if text and what in self._telling)
        if first.is_degraded:
            yield "degraded"
        if first.why_not_comparable(self._name):
            yield "doubtful"
