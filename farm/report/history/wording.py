"""What happened in a series, in words."""

from farm.analysis.history import says_something
from farm.model.build_names import shortened
from farm.model.verdict import Verdict
from farm.report import wording
from farm.report.builds import build_change
from farm.report.comparison.tables import outcome_cell
from farm.report.history.values import Series, Shift
from farm.report.table import Toned


def title(series: Series) -> str:
    return series.label + " (degraded)" * series.degraded + " (simulated)" * series.simulated


def latest(series: Series) -> Toned:
    """How its latest run went. A task that is `ok` but worse than its baseline is not shown as `ok`."""
    last, row = series.points[-1], series.regression
    if row and last.verdict == Verdict.OK:
        return outcome_cell(row)
    return Toned(last.verdict + " (expected)" * last.expected, last.verdict)


def describe_shift(series: Series, shift: Shift) -> str:
    text = (
        f"{abs(shift.amount):.1%} {shift.direction} since {_since(series, shift.index)}, "
        f"{series.metric_label} "
        f"{wording.number(shift.before)} → {wording.number(shift.after)}."
    )
    return f"{text} It coincides with a change of {', '.join(shift.coincides)}." if shift.coincides else text


def describe_verdict_change(series: Series, index: int) -> str:
    point = series.points[index]
    earlier = [each for each in series.points[:index] if says_something(each.verdict)]
    was = f", after {earlier[-1].verdict}" if earlier else ""
    if change := earlier and build_change(earlier[-1], point):
        was += f". It coincides with a change of {change}"
    elif point.build_name:
        was += f", on build {shortened(point.build_name)}"
    return f"{point.verdict} since {_since(series, index)}{was}. See `farm show {point.task}`."


def _since(series: Series, index: int) -> str:
    point = series.points[index]
    return f"{point.run} ({wording.when(point.time)})"
