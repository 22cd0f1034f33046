"""Series and alerts as tables."""

from collections.abc import Iterator, Sequence

from farm.report import wording
from farm.report.builds import BuildLabels
from farm.report.comparison.tables import describe_row
from farm.report.history.values import Series
from farm.report.history.wording import describe_shift, describe_verdict_change, latest, title
from farm.report.table import Cell, Table, Toned
from farm.store.alerts import Alert

_BARS = "▁▂▃▄▅▆▇█"
_NIGHTS_DRAWN = 30
_LEAST_RANGE = 0.15
"""As a share of the value. Stretched to the full height, plain noise would look like change."""


def series_table(every: Sequence[Series]) -> Table:
    rows: list[list[Cell]] = [
        [
            series.key[:8],
            series.name,
            series.schedule or "",
            title(series),
            series.metric_label,
            str(len(series.points)),
            _sparkline(series),
            _number(series.points[-1].value),
            Toned(latest(series).text + " (flaky)" * series.flaky, latest(series).tone),
        ]
        for series in every
    ]
    columns = ("series", "job", "schedule", "cell", "metric", "runs", "trend", "latest", "verdict")
    return Table(columns, rows).without_empty_columns()


def points_table(series: Series) -> Table:
    steps = {shift.index: shift for shift in series.change_points}
    builds, has_names = BuildLabels(series.points), any(point.build_name for point in series.points)
    rows: list[list[Cell]] = [
        [
            point.run,
            wording.when(point.time),
            point.task,
            _number(point.value),
            Toned(point.verdict, point.verdict),
            Toned(wording.signed(steps[index].amount), steps[index].direction) if index in steps else "",
            (builds.of(point) or "") if has_names else "",
        ]
        for index, point in enumerate(series.points)
    ]
    columns = ("run", "started", "task", series.metric_label, "verdict", "step", "build")
    return Table(columns, rows).without_empty_columns()


def events(every: Sequence[Series]) -> Iterator[str]:
    """A cell's verdicts are told once, not for each of its metrics."""
    told = set()
    for series in every:
        found = [describe_shift(series, shift) for shift in series.change_points]
        if row := series.regression:
            found.append(f"in {series.points[-1].run}, {describe_row(row)}.")
        if series.cell not in told and series.flaky:
            found.append(f"flaky: its verdict changed {len(series.verdict_changes)} times.")
        elif series.cell not in told:
            found += [describe_verdict_change(series, index) for index in series.verdict_changes]
        told.add(series.cell)
        yield from (f"{series.key[:8]}  {title(series)}: {text}" for text in found)


def alerts_table(alerts: Sequence[Alert]) -> Table:
    rows: list[list[Cell]] = [
        [
            str(alert.id),
            wording.when(alert.raised_at),
            Toned(alert.kind, alert.kind),
            alert.message,
            f"{wording.when(alert.acknowledged_at)} {alert.acknowledgement or ''}".strip(),
        ]
        for alert in alerts
    ]
    return Table(("alert", "raised", "kind", "what", "acknowledged"), rows).without_empty_columns()


def _number(value: float | None) -> str:
    return "" if value is None else wording.number(value)


def _sparkline(series: Series) -> str:
    values = [point.value for point in series.points[-_NIGHTS_DRAWN:]]
    known = [value for value in values if value is not None]
    if len(known) < 2:
        return ""
    middle = (min(known) + max(known)) / 2
    height = max(max(known) - min(known), abs(middle) * _LEAST_RANGE) or 1
    return "".join(
        "·" if v is None else _BARS[round(((v - middle) / height + 0.5) * (len(_BARS) - 1))] for v in values
    )
