"""A series, as the command line, the dashboard and the JSON output give it."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from farm.model.comparison import NO_METRIC, Comparison, Row
from farm.model.metric import Direction, metric_type
from farm.model.result import timestamp
from farm.model.verdict import Better, Verdict


@dataclass(frozen=True)
class Point:
    run: str
    task: str
    time: float
    """When its run began."""
    value: float | None
    """None unless it can be trusted. For a paired run, the median of its rounds."""
    verdict: Verdict
    expected: bool = False
    tasks: Sequence[str] = ()
    """All of the cell in that run, of which `task` has the verdict."""
    build: str | None = None
    build_name: str | None = None


@dataclass(frozen=True)
class Shift:
    """A change point: a lasting step in a series."""

    index: int
    """Of the first point at the new level."""
    run: str
    before: float
    after: float
    ratio: float
    """Above 1 where it got better: in speed, also where the metric is a time."""
    coincides: Sequence[str]
    """What else changed then, such as `OS 15.1 → 15.2`."""
    direction: Direction

    @property
    def amount(self) -> float:
        """From `before` to `after`, as a share."""
        return self.after / self.before - 1


@dataclass(frozen=True)
class Series:
    key: str
    """The same from night to night, and safe in a URL."""
    cell: str
    """Likewise, and shared by the series of one cell's metrics, whose verdicts are the same."""
    name: str
    schedule: str | None
    label: str
    metric: str | None
    """None for a cell with only verdicts, such as a correctness task."""
    simulated: bool
    degraded: bool
    """It never ran as asked, so its values are those of degraded tasks."""
    points: Sequence[Point]
    change_points: Sequence[Shift]
    verdict_changes: Sequence[int]
    """Indexes of points."""
    flaky: bool
    unit: str | None = None
    better: Better | None = None
    against_baseline: Row | None = None
    """In its latest run, if that has a baseline and this is another engine."""
    source: str | None = None
    """The kind of power sensor. Each has a series of its own."""

    @property
    def metric_label(self) -> str:
        label = metric_type(self.metric, self.unit).label if self.metric else ""
        return f"{label} ({self.source})" if self.source else label

    @property
    def regression(self) -> Row | None:
        row = self.against_baseline
        return row if row and row.is_regression else None

    def row_in(self, comparison: Comparison | None, point: Point) -> Row | None:
        """The row of that point's run which is about this series."""
        if self.source and point.value is None:  # That run's figures may be another sensor's.
            return None
        names = (self.metric, NO_METRIC)
        rows = (comparison.row_of(point.tasks, name) for name in names if name and comparison)
        return next(filter(None, rows), None)

    def as_json(self) -> dict[str, Any]:
        points = [asdict(point) | {"time": timestamp(point.time)} for point in self.points]
        row = self.against_baseline
        fields = {name: value for name, value in asdict(self).items() if name != "source" or value}
        return fields | {"points": points, "against_baseline": row and row.as_json()}
