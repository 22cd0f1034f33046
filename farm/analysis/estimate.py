"""Estimates of a difference in log speed that neither drift nor a few wild invocations can move far."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_CLIP = 1.2
"""Huber's constant: a residual counts for at most this many standard deviations."""
_TAILS = math.erfc(_CLIP / math.sqrt(2))
_CLIPPED_VARIANCE = 1 - _TAILS * (1 - _CLIP**2) - _CLIP * math.sqrt(2 / math.pi) * math.exp(-(_CLIP**2) / 2)
_LEAST_NOISE = 1e-6
_ROBUST_FREEDOM = 6
"""With fewer degrees of freedom an outlier cannot be told from scatter, and clipping narrows falsely."""
_DRIFT_ROUNDS = 6
_WARM_UP_INVOCATIONS = 3.5
_CLEARLY_TIGHTER = 0.7
_FALSE_STRETCHES = 0.005
"""How often mere scatter may be taken for a stretch at another speed."""


@dataclass(frozen=True)
class Estimate:
    value: float
    error: float
    freedom: float
    """Degrees of freedom of the standard error. Zero when there is no replication."""

    def half_width(self, alpha: float) -> float:
        """How far the interval reaches to each side, if it may miss with probability `alpha`."""
        if self.freedom <= 0:
            return math.inf
        from scipy.special import stdtrit

        return self.error * float(stdtrit(self.freedom, 1 - alpha / 2))


def unpaired_difference(baseline: Floats, candidate: Floats, *, robust: bool) -> Estimate:
    """Welch's comparison of two means. With `robust`, outliers count for little."""
    old, new = _level(baseline, robust), _level(candidate, robust)
    if not (old.freedom and new.freedom):
        return Estimate(new.value - old.value, math.inf, 0)
    error = math.hypot(old.error, new.error)
    freedom = error**4 / (old.error**4 / old.freedom + new.error**4 / new.freedom)
    return Estimate(new.value - old.value, error, freedom)


def paired_difference(baseline: Floats, candidate: Floats, order: Floats, *, robust: bool) -> Estimate:
    """`order` is, per round, 1 where the baseline ran first, -1 where it ran second, and 0 if unknown.

    Fitting a curve to the drift spends fewer degrees of freedom than differencing each round, and an
    outlier does not take its partner with it. The curve allows for one sudden throttle, but not for a
    neighbour's many bursts of load, so the differences are used where they are clearly tighter.
    """
    if len(baseline) < _DRIFT_ROUNDS:
        return _level(candidate - baseline, robust)
    along = _along_drift(baseline, candidate, order, robust)
    if not robust:
        return along  # A few hops can fit the order of the rounds exactly, by chance.
    within = _within_rounds(baseline, candidate, order)
    return within if within.half_width(0.02) < _CLEARLY_TIGHTER * along.half_width(0.02) else along


def _within_rounds(baseline: Floats, candidate: Floats, order: Floats) -> Estimate:
    columns = [np.ones(len(order))]
    if _has_both(order):
        columns.append(order)
    return _first_coefficient(columns, candidate - baseline, robust=True)


def _along_drift(baseline: Floats, candidate: Floats, order: Floats, robust: bool) -> Estimate:
    """Log speed = engine + level + steady drift + warm-up + the cost of going second + a throttle."""
    count = len(order)
    place = np.concatenate([-order, order]) / 2
    time = np.tile(2.0 * np.arange(count), 2) + place
    columns = [np.repeat([0.0, 1.0], count), np.ones(2 * count), time, np.exp(-time / _WARM_UP_INVOCATIONS)]
    if _has_both(order):
        columns.append(place)
    values = np.concatenate([baseline, candidate])
    # A figure that hops between levels has stretches of its own.
    if robust and (stretch := _stretch_at_another_speed(np.column_stack(columns), values, time)) is not None:
        columns.append(stretch)
    return _first_coefficient(columns, values, robust)


def _stretch_at_another_speed(design: Floats, values: Floats, time: Floats) -> Floats | None:
    """Marks the invocations in a row that lie furthest off the fit, if no luck among all rows explains it."""
    from scipy.special import stdtrit

    by_time = np.argsort(time, kind="stable")
    basis, _ = np.linalg.qr(design[by_time])
    residuals = values[by_time] - basis @ (basis.T @ values[by_time])
    sums = np.cumsum(np.column_stack([residuals, basis]), axis=0)
    sums = np.vstack([np.zeros(sums.shape[1]), sums])
    starts, ends = np.triu_indices(len(sums), 1)
    inside = sums[ends] - sums[starts]
    # What a column for each stretch would take off the sum of squares.
    unexplained = ends - starts - np.square(inside[:, 1:]).sum(axis=1)
    gains = np.square(inside[:, 0]) / np.maximum(unexplained, _LEAST_NOISE)
    best, freedom = int(gains.argmax()), len(values) - design.shape[1] - 1
    variance = max((residuals @ residuals - gains[best]) / freedom, _LEAST_NOISE**2)
    if gains[best] / variance <= stdtrit(freedom, _FALSE_STRETCHES / 2 / len(gains)) ** 2:
        return None
    stretch = np.zeros(len(values))
    stretch[by_time[starts[best] : ends[best]]] = 1
    return stretch


def _has_both(order: Floats) -> bool:
    return bool(order.min() < 0 < order.max())


def _level(values: Floats, robust: bool) -> Estimate:
    return _first_coefficient([np.ones(len(values))], values, robust)


def _first_coefficient(columns: list[Floats], values: Floats, robust: bool) -> Estimate:
    design = np.column_stack(columns)
    freedom = len(values) - len(columns)
    solver = np.asarray(np.linalg.pinv(design), dtype=np.float64)
    coefficients = solver @ values
    if not freedom:
        return Estimate(float(coefficients[0]), math.inf, 0)
    if freedom < _ROBUST_FREEDOM or not robust:
        noise = float(np.linalg.norm(values - design @ coefficients)) / math.sqrt(freedom)
    else:
        coefficients, noise = _huber_fit(design, solver, values)
    error = max(noise, _LEAST_NOISE) * float(np.linalg.norm(solver[0]))
    return Estimate(float(coefficients[0]), error, freedom)


def _huber_fit(design: Floats, solver: Floats, values: Floats) -> tuple[Floats, float]:
    """Huber's regression with joint scale. Returns the coefficients, and the noise to base errors on."""
    count, unknowns = design.shape
    coefficients = solver @ values
    residuals = values - design @ coefficients
    scale = max(float(residuals.std()), _LEAST_NOISE)
    for _ in range(100):
        clipped = residuals.clip(-_CLIP * scale, _CLIP * scale)
        previous = scale
        scale = max(math.sqrt(clipped @ clipped / ((count - unknowns) * _CLIPPED_VARIANCE)), _LEAST_NOISE)
        step = solver @ clipped
        coefficients = coefficients + step
        residuals = values - design @ coefficients
        if abs(scale - previous) + abs(step[0]) < 1e-3 * scale:
            break
    inside = max(int(np.sum(np.abs(residuals) <= _CLIP * scale)), 1) / count
    small_sample = 1 + unknowns / count * (1 - inside) / inside
    return coefficients, small_sample * scale * math.sqrt(_CLIPPED_VARIANCE) / inside
