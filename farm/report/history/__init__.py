"""Each cell of a job over its runs: steps in its metrics, changes of verdict, and flakiness."""

from farm.report.history.series import DEFAULT_NIGHTS, trends
from farm.report.history.values import Point, Series, Shift

__all__ = ["DEFAULT_NIGHTS", "Point", "Series", "Shift", "trends"]
