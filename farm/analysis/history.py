"""What changed over the nights: steps in a speed, changes of verdict, and flakiness."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from farm.analysis.estimate import Estimate, Floats
from farm.model.verdict import Verdict

SMALLEST_STEP = 0.03
NIGHTS_TO_CONFIRM = 4
"""More than the shortest level, so that a fresh step is never dated early just to fill one."""

_SHORTEST_LEVEL = 3
_SPIKE_WINDOW = 2 * _SHORTEST_LEVEL - 1
_SPIKE_DEVIATIONS = 3.5
_LEVEL_PENALTY = 12
"""In variances of the noise: what another level must explain before it is even tested."""
_ALPHA = 0.0005
"""Small, because the same series is tested again every night."""
_LEAST_NOISE = 0.002
_REDATING_NIGHTS = 7
_FLAKY_NIGHTS = 14
_FLAKY_CHANGES = 3
_NOT_THE_ENGINES_DOING = frozenset({"cancelled", "lost", "throttled"})


@dataclass(frozen=True)
class ChangePoint:
    index: int
    """The first night at the new level."""
    before: float
    after: float
    ratio: float


def change_points(
    values: Sequence[float], *, comparisons: float = 1, robust: bool = True
) -> list[ChangePoint]:
    """The lasting steps in one speed per night. A night that is not positive and finite is skipped.

    As one of so many `comparisons`, the series gets that share of the false alarms. Without `robust`, odd
    nights count as noise, as they must for a figure that hops between a few levels.
    """
    speeds = np.array(values, dtype=float)
    nights = np.flatnonzero(np.isfinite(speeds) & (speeds > 0))
    if len(nights) < _SHORTEST_LEVEL + NIGHTS_TO_CONFIRM:
        return []
    logs = np.log(speeds[nights])
    noise = _noise(logs, robust)
    if robust:
        steady = ~_spikes(logs, noise)
        nights, logs = nights[steady], logs[steady]
    starts = _convincing(logs, _best_partition(logs, _LEVEL_PENALTY * noise**2), _ALPHA / comparisons)
    if not starts:
        return []
    levels = [math.exp(level.mean()) for level in np.split(logs, starts)]
    return [
        ChangePoint(_first_night(speeds, int(nights[start]), before, after), before, after, after / before)
        for start, (before, after) in zip(starts, pairwise(levels), strict=True)
        if len(logs) - start >= NIGHTS_TO_CONFIRM
    ]


def not_yet_known(found: Collection[int], known: Collection[int]) -> list[int]:
    """Later nights can move a step's date a little, so each known index accounts for the nearest one."""
    new, unmatched = list(found), set(known)
    for distance, old, index in sorted((abs(old - index), old, index) for old in unmatched for index in new):
        if distance <= _REDATING_NIGHTS and old in unmatched and index in new:
            unmatched.remove(old)
            new.remove(index)
    return new


def says_something(verdict: str) -> bool:
    """A night that ended `cancelled`, `lost` or `throttled` says nothing about the engine."""
    return verdict not in _NOT_THE_ENGINES_DOING


def verdict_changes(verdicts: Sequence[str]) -> list[int]:
    """The nights whose verdict differs from the last one before it that said something."""
    telling = [(night, each) for night, each in enumerate(verdicts) if says_something(each)]
    return [night for (_, before), (night, after) in pairwise(telling) if after != before]


def telling_verdict(rounds: Sequence[str]) -> str:
    """One verdict for a night of several rounds: the gravest that says something about the engine."""
    telling = [each for each in rounds if says_something(each)]
    return min(telling or rounds, key=[*map(str, Verdict)].index)


def is_flaky(verdicts: Sequence[str]) -> bool:
    """Whether the verdict keeps changing of late. One breakage and its fix are not flakiness."""
    recent = len(verdicts) - _FLAKY_NIGHTS
    return sum(night >= recent for night in verdict_changes(verdicts)) >= _FLAKY_CHANGES


def turns_flaky(verdicts: Sequence[str]) -> bool:
    """Whether the last night is the first flaky one of late, so that one spell gives one alert."""
    earlier = range(max(len(verdicts) - _FLAKY_NIGHTS, 0), len(verdicts))
    return is_flaky(verdicts) and not any(is_flaky(verdicts[:end]) for end in earlier)


def _noise(logs: Floats, robust: bool) -> float:
    """The standard deviation of a night, from night-to-night moves, of which a step spoils only one."""
    moves = np.abs(np.diff(logs))
    ordinary = moves[moves <= 5 * np.median(moves)] if robust else moves
    return max(math.sqrt(np.mean(ordinary**2) / 2), _LEAST_NOISE)


def _spikes(logs: Floats, noise: float) -> NDArray[np.bool_]:
    """Nights far from the running median, which follows a step but not one or two odd nights."""
    medians = np.median(sliding_window_view(logs, _SPIKE_WINDOW), axis=1)
    distance: Floats = np.abs(logs - np.pad(medians, _SPIKE_WINDOW // 2, mode="edge"))
    return distance > _SPIKE_DEVIATIONS * noise


def _first_night(speeds: Floats, night: int, before: float, after: float) -> int:
    """Takes back the night before, if it lies at the new level but was set aside as a spike."""
    return night - 1 if abs(speeds[night - 1] - after) < abs(before - after) / 3 else night


def _best_partition(logs: Floats, penalty: float) -> list[int]:
    """Where levels start, such that squared error plus a penalty per level is least."""
    sums = np.concatenate([[0.0], np.cumsum(logs - logs.mean())])
    cost = np.full(len(sums), np.inf)
    cost[0] = 0
    last_start = [0] * len(sums)
    for end in range(_SHORTEST_LEVEL, len(sums)):
        options = end - _SHORTEST_LEVEL + 1
        explained = (sums[end] - sums[:options]) ** 2 / (end - np.arange(options))
        totals = cost[:options] - explained
        last_start[end] = int(totals.argmin())
        cost[end] = totals[last_start[end]] + penalty
    starts = [len(logs)]
    while start := last_start[starts[0]]:
        starts.insert(0, start)
    return starts[:-1]


def _convincing(logs: Floats, starts: list[int], alpha: float) -> list[int]:
    """Drops the weakest step until each that remains is both significant and large enough to matter."""
    while starts:
        strengths = _strengths(logs, starts, alpha)
        if min(strengths) >= 1:
            break
        weakest = starts[strengths.index(min(strengths))]
        starts = [start for start in starts if start != weakest]
    return starts


def _strengths(logs: Floats, starts: list[int], alpha: float) -> list[float]:
    """Each step's size, over the size that it needs. Any night could have been picked, hence the divisor."""
    levels = np.split(logs, starts)
    freedom = len(logs) - len(levels)
    variance = sum(level.var() * len(level) for level in levels) / freedom
    steps = [
        Estimate(new.mean() - old.mean(), math.sqrt(variance * (1 / len(old) + 1 / len(new))), freedom)
        for old, new in pairwise(levels)
    ]
    return [abs(step.value) / max(step.half_width(alpha / len(logs)), SMALLEST_STEP) for step in steps]
