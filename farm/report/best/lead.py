"""Whether the first setting is really ahead of the second."""

import math
from dataclasses import dataclass
from typing import Literal

from farm.analysis.samples import take_samples
from farm.model.comparison import DEFAULT_CONFIDENCE, DEFAULT_MARGIN
from farm.model.metric import MetricType
from farm.model.verdict import Metric
from farm.report.best.setting import Setting


@dataclass(frozen=True)
class Lead:
    gap: float | None
    """Between the two figures, as a share of the second's. None if that is zero."""
    is_clear: bool
    basis: Literal["rounds", "invocations", "repeats", "single figures"]
    """What tells the noise. Repeats share one process and one temperature, so they understate it."""


def lead_of(first: Setting, second: Setting, metric: MetricType) -> Lead:
    ahead, behind = first.metrics[metric.name], second.metrics[metric.name]
    difference = abs((ahead.mean or 0) - (behind.mean or 0))
    gap = difference / abs(behind.mean) if behind.mean else None
    if min(len(each.measuring(metric.name)) for each in (first, second)) > 1:
        return _between_invocations(first, second, metric, gap)
    matters = difference > 0 and (gap is None or gap >= DEFAULT_MARGIN)
    reach = _reach(ahead, behind)
    if reach is None:
        return Lead(gap, matters, "single figures")
    return Lead(gap, matters and difference > reach, "repeats")


def _between_invocations(first: Setting, second: Setting, metric: MetricType, gap: float | None) -> Lead:
    """As `farm compare` would judge them."""
    # It brings numpy, which would double the time of commands that compare nothing.
    from farm.analysis.change import Scores, compare_cells

    old, new = second.measuring(metric.name), first.measuring(metric.name)
    groups = {(each.run, each.group) for each in (*old, *new)}
    paired = len(groups) == 1 and old[0].group is not None
    taken = [each for each in take_samples(old, new, paired=paired)[0] if each.metric.name == metric.name]
    cells = [Scores(*each.scores, paired, each.baseline_first, robust=each.has_outliers) for each in taken]
    is_clear = any(change.outcome == "faster" for change in compare_cells(cells))
    return Lead(gap, is_clear, "rounds" if paired else "invocations")


def _reach(*figures: Metric) -> float | None:
    """Half of Welch's interval for the difference of two means. None if either has no scatter."""
    from farm.analysis.estimate import Estimate

    parts = [(f.stdev**2 / f.n, f.n - 1) for f in figures if f.stdev is not None and f.n and f.n > 1]
    if len(parts) < len(figures):
        return None
    variance = sum(part for part, _ in parts)
    if not variance:
        return 0
    freedom = 1 / sum((part / variance) ** 2 / own for part, own in parts)
    return Estimate(0, math.sqrt(variance), freedom).half_width(1 - DEFAULT_CONFIDENCE)
