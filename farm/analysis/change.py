"""Whether a candidate is faster or slower than its baseline, and by how much."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from farm.analysis.estimate import Estimate, paired_difference, unpaired_difference
from farm.analysis.samples import LARGEST_HOP, Samples, as_one_of
from farm.model.comparison import DEFAULT_CONFIDENCE, DEFAULT_MARGIN, Change, ChangeOutcome

# A paired run stops when its interval looks tight, which favours intervals that are too tight. So they
# use only a share of the permitted misses, and less in the early rounds, where that luck is greatest.
_EARLY_ROUNDS = 12
_EARLY_SHARE = 0.2
_LATE_SHARE = 0.6
# Further metrics are tested far out in the tails, where a robust fit misses more often than it says.
_FAR_TAIL_SHARE = 0.2
_FEW_INVOCATIONS = 6
_FIRST_LOOK = 4


@dataclass(frozen=True)
class Scores:
    """One speed per invocation. Values that are not positive and finite are left out, with their round."""

    baseline: Sequence[float]
    candidate: Sequence[float]
    paired: bool
    baseline_first: Sequence[bool] | None = None
    """Per round of a paired cell. Without it, drift within a round counts as noise and widens intervals."""
    is_main: bool = True
    robust: bool = True
    """Not for a figure that hops between a few levels: it would take each side's commonest for certain."""

    def __post_init__(self) -> None:
        if not self.paired:
            return
        lengths = [
            len(each) for each in (self.baseline, self.candidate, self.baseline_first) if each is not None
        ]
        if len(set(lengths)) > 1:
            raise ValueError(f"a paired cell needs one entry per round in each list, but they hold {lengths}")


def scores_of(samples: Samples) -> Scores:
    return Scores(
        *samples.scores, samples.paired, samples.baseline_first, samples.is_main, samples.has_outliers
    )


def compare_cells(
    cells: Sequence[Scores], *, confidence: float = DEFAULT_CONFIDENCE, margin: float = DEFAULT_MARGIN
) -> list[Change]:
    """One change per cell. `confidence` is the chance that all the intervals hold at once.

    "faster" and "slower" need an interval that excludes 1 and a change of at least half the margin.
    Short of that, "no change" needs an interval within ±margin.
    """
    if not 0 < confidence < 1:
        raise ValueError(f"confidence must lie between 0 and 1, like 0.95, not {confidence}")
    if not 0 <= margin < 1:
        raise ValueError(f"margin must be at least 0 and below 1, like 0.05, not {margin}")
    measured = [_measure(cell) for cell in cells]
    tested = [cell.is_main for cell, each in zip(cells, measured, strict=True) if min(each.n) > 1]
    divisors = {is_main: as_one_of(is_main, tested) for is_main in (True, False)}
    return [
        _change(each, each.half_width(confidence, divisors[cell.is_main]), margin, _least(cell, each, margin))
        for cell, each in zip(cells, measured, strict=True)
    ]


@dataclass(frozen=True)
class Look:
    """What the rounds so far say of a paired cell."""

    half_width: float
    """Of its interval, in log speed."""
    seems_changed: bool
    """The estimate is beyond the margin."""
    clearly: Literal["faster", "slower"] | None
    """So is all of an interval that holds at every look at once."""


def look_at(cell: Scores, *, comparisons: float) -> Look:
    """The n-th look may err with 1/(n(n+1)) of a fixed chance. These shares add up to 1 over any number."""
    measured = _measure(cell)
    if measured.difference is None:
        return Look(math.inf, False, None)
    number = (measured.n[0] - _FIRST_LOOK) // 2 + 1
    alpha = (1 - DEFAULT_CONFIDENCE) / max(comparisons, 1) * _EARLY_SHARE
    reach = measured.difference.half_width(alpha / (number * (number + 1))) if number > 0 else math.inf
    value, low, high = measured.difference.value, math.log1p(-DEFAULT_MARGIN), math.log1p(DEFAULT_MARGIN)
    return Look(
        measured.half_width(DEFAULT_CONFIDENCE, comparisons),
        not low <= value <= high,
        "slower" if value + reach < low else "faster" if value - reach > high else None,
    )


@dataclass(frozen=True)
class _Measured:
    difference: Estimate | None
    n: tuple[int, int]
    paired: bool
    is_main: bool

    def half_width(self, confidence: float, comparisons: float) -> float:
        if self.difference is None:
            return math.inf
        alpha = (1 - confidence) / max(comparisons, 1)
        if self.paired:
            alpha *= _EARLY_SHARE if self.n[0] < _EARLY_ROUNDS else _LATE_SHARE
        if not self.is_main and min(self.n) >= _FEW_INVOCATIONS:
            alpha *= _FAR_TAIL_SHARE
        return self.difference.half_width(alpha)


def _measure(cell: Scores) -> _Measured:
    with np.errstate(divide="ignore", invalid="ignore"):
        old, new = (np.log(np.array(side, dtype=float)) for side in (cell.baseline, cell.candidate))
    if not cell.paired:
        old, new = old[np.isfinite(old)], new[np.isfinite(new)]
        difference = unpaired_difference(old, new, robust=cell.robust) if len(old) and len(new) else None
        return _Measured(difference, (len(old), len(new)), paired=False, is_main=cell.is_main)
    order = np.zeros(len(old)) if cell.baseline_first is None else np.where(cell.baseline_first, 1.0, -1.0)
    usable = np.isfinite(old) & np.isfinite(new)
    rounds = int(usable.sum())
    difference = (
        paired_difference(old[usable], new[usable], order[usable], robust=cell.robust) if rounds else None
    )
    return _Measured(difference, (rounds, rounds), paired=True, is_main=cell.is_main)


def _least(cell: Scores, measured: _Measured, margin: float) -> float:
    """The smallest change that is called one."""
    may_be_a_hop = not (cell.is_main or cell.robust) and min(measured.n) < _FEW_INVOCATIONS
    return max(margin / 2, LARGEST_HOP * may_be_a_hop)


def _change(measured: _Measured, reach: float, margin: float, least: float) -> Change:
    if measured.difference is None:
        return Change(None, None, None, "not enough data", measured.n, measured.paired)
    ratio = math.exp(measured.difference.value)
    # Two invocations can give bounds that overflow a float; beyond a thousandfold they say nothing anyway.
    if reach > math.log(1000):
        return Change(ratio, None, None, "not enough data", measured.n, measured.paired)
    low, high = ratio * math.exp(-reach), ratio * math.exp(reach)
    return Change(ratio, low, high, _outcome(ratio, low, high, margin, least), measured.n, measured.paired)


def _outcome(ratio: float, low: float, high: float, margin: float, least: float) -> ChangeOutcome:
    if low > 1 and ratio >= 1 + least:
        return "faster"
    if high < 1 and ratio <= 1 - least:
        return "slower"
    if low >= 1 - margin and high <= 1 + margin:
        return "no change"
    return "not enough data"
