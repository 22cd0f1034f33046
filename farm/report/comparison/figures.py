"""Rows that show a change, and leave it to other rows to judge it."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

from farm.model.comparison import Difference, Row
from farm.model.metric import MetricType, metric_types
from farm.model.result import Result
from farm.model.verdict import IDLE_POWER, KL_DIVERGENCE, POWER, TOP_AGREEMENT


@dataclass(frozen=True)
class FigureRow(Row):
    """The limits of a correctness task judge its distance from the reference, and energy judges power."""

    @property
    def outcome(self) -> str:
        return "within limits" if self.by_verdict else "not judged"

    @property
    def is_regression(self) -> bool:
        return False

    @property
    def is_unsure(self) -> bool:
        return False


def only_shown(results: Sequence[Result]) -> list[MetricType]:
    """An engine's own `watts` is from no meter, and its job may give it a direction."""
    figures = (pair for each in results for pair in each.metrics.items())
    metered = {name for name, metric in figures if metric.source not in (None, "engine")}
    names = metered & {POWER, IDLE_POWER} if results[0].measured else {KL_DIVERGENCE, TOP_AGREEMENT}
    return [each for each in metric_types(result.metrics for result in results) if each.name in names]


def figure_row(row: Row, metric: MetricType, *, by_verdict: bool) -> FigureRow:
    """Near zero, a ratio says little: a KL of 0.0002 is not twice as bad as one of 0.0001."""
    old, new = row.baseline.value, row.candidate.value
    difference = None
    if old is not None and new is not None:
        relative = old > 0 and not by_verdict
        difference = Difference((new - old) / (old if relative else 1), None, None, relative)
    copy = FigureRow(**{each.name: getattr(row, each.name) for each in fields(row)})
    return replace(copy, difference=difference, unit=metric.unit, better=metric.better, by_verdict=by_verdict)
