"""How much worse one build is than another, from interleaved pairs."""

import math
from collections.abc import Iterable, Sequence
from statistics import fmean, median

from farm.analysis.estimate import Estimate
from farm.model.bisection import Interval
from farm.model.metric import MetricType
from farm.strategies.bisect.history import Invocation

_LEAST_NOISE = 0.001
# A pair is an outlier where it is further from the others than both of these.
_OUTLIER_GAP, _OUTLIER_DEVIATIONS = 0.15, 5


def losses(pairs: Iterable[tuple[Invocation, Invocation]], metric: MetricType) -> list[float]:
    """Log ratios, positive where the newer build is worse. A fallback is never set against a proper run."""
    own = [
        math.log(metric.score(old.values[metric.name]) / metric.score(new.values[metric.name]))
        for old, new in pairs
        if metric.name in old.values and metric.name in new.values
        if (old.place, old.is_degraded) == (new.place, new.is_degraded)
    ]
    return _without_outliers(own) if metric.is_speed and len(own) > 2 else own


def _without_outliers(own: Sequence[float]) -> list[float]:
    """A busy neighbour can halve one invocation's speed."""
    centre = median(own)
    limit = max(_OUTLIER_GAP, _OUTLIER_DEVIATIONS * median(abs(each - centre) for each in own))
    return [each for each in own if abs(each - centre) <= limit]


def noise_of(comparisons: Iterable[Sequence[float]]) -> tuple[float, int]:
    """The scatter of one pair, pooled over comparisons, and its degrees of freedom."""
    every = [own for own in comparisons if own]
    # Of two pairs that are far apart, only further rounds can tell which is the outlier.
    limit = max(_OUTLIER_GAP, _OUTLIER_DEVIATIONS * _pooled(own for own in every if len(own) > 2)[0])
    return _pooled(own for own in every if len(own) > 2 or max(own) - min(own) <= limit)


def _pooled(comparisons: Iterable[Sequence[float]]) -> tuple[float, int]:
    squares, freedom = 0.0, 0
    for own in comparisons:
        mean = fmean(own)
        squares, freedom = squares + sum((each - mean) ** 2 for each in own), freedom + len(own) - 1
    return max(math.sqrt(squares / max(freedom, 1)), _LEAST_NOISE), freedom


def estimate(own: Sequence[float], pooled: tuple[float, int] = (0, 0)) -> Estimate:
    """Two rounds cannot tell their own noise, so they borrow the search's, unless theirs is worse."""
    noise, freedom = _pooled([own])
    return Estimate(fmean(own), max(noise, pooled[0]) / math.sqrt(len(own)), max(freedom, pooled[1]))


def interval(loss: Estimate, rounds: int, metric: MetricType) -> Interval:
    width = min(loss.half_width(0.05), 10)
    change, *ends = (
        metric.score(math.exp(-each)) - 1 for each in (loss.value, loss.value - width, loss.value + width)
    )
    return Interval(change=change, low=min(ends), high=max(ends), rounds=rounds)
