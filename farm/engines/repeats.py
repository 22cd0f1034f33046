"""Sums up repeats that an engine printed one by one."""

import math
from collections.abc import Sequence

from farm.model.observation import Measurement


def summarise(
    samples: Sequence[float], claimed: int | None = None, done: Sequence[float] = ()
) -> Measurement:
    """By plain arithmetic, because the statistics module raises on the inf and NaN that engines print."""
    n = len(samples)
    mean = sum(samples) / n
    stdev = math.hypot(*(sample - mean for sample in samples)) / math.sqrt(n - 1) if n > 1 else None
    return Measurement(mean, stdev, n, tuple(samples), claimed, sum(done) / len(done) if done else None)
