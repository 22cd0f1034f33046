"""How much worse one build is than another, from interleaved pairs."""

import math
from collections.abc import Iterable, Sequence
from statistics import fmean

from farm.analysis.estimate import Estimate
from farm.model.bisection import Interval
from farm.model.metric import MetricType
from farm.strategies.bisect.history import Invocation

_LEAST_NOISE = 0.001


def losses(pairs: Iterable[tuple[Invocation, Invocation]], metric: MetricType) -> list[float]:
    """Log ratios, positive where the newer build is worse. A fallback is never set against a proper run."""
    return [
        math.log(metric.score(old.values[metric.name]) / metric.score(new.values[metric.name]))
        for old, new in pairs
        if metric.name in old.values and metric.name in new.values
        if (old.place, old.is_degraded) == (new.place, new.is_degraded)
    ]


def noise_of(comparisons: Iterable[Sequence[float]]) -> tuple[float, int]:
    """The scatter of one pair, pooled over comparisons, and its degrees of freedom."""
    squares, freedom = 0.0, 0
    for own in filter(None, comparisons):
        mean = fmean(own)
        squares, freedom = squares + sum((each - mean) ** 2 for each in own), freedom + len(own) - 1
    return max(math.sqrt(squares / max(freedom, 1)), _LEAST_NOISE), freedom


def estimate(own: Sequence[float], pooled: tuple[float, int] = (0, 0)) -> Estimate:
    """Two rounds cannot tell their own noise, so they borrow the search's, unless theirs is worse."""
    noise, freedom = noise_of([own])
    return Estimate(fmean(own), max(noise, pooled[0]) / math.sqrt(len(own)), max(freedom, pooled[1]))


def interval(loss: Estimate, rounds: int, metric: MetricType) -> Interval:
    width = min(loss.half_width(0.05), 10)
    change, *ends = (
        metric.score(math.exp(-each)) - 1 for each in (loss.value, loss.value - width, loss.value + width)
    )
    return Interval(change=change, low=min(ends), high=max(ends), rounds=rounds)
