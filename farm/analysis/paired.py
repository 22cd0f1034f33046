"""How a paired comparison runs: the order within each round, and when to stop."""

import math
import random
from collections.abc import Sequence

DEFAULT_ROUNDS = 12
DEFAULT_PRECISION = 0.02
FIRST_LOOK = 6
"""With fewer rounds, a tight interval is more often luck than a quiet device."""


def round_order(engines: Sequence[str], round: int, seed: int) -> tuple[str, ...]:
    """The order of the engines in a round, counted from 1.

    Each even round mirrors the one before it (AB, then BA), which cancels steady drift. Over 2k rounds,
    each of k engines takes each place twice.
    """
    if round < 1:
        raise ValueError(f"rounds are counted from 1, not {round}")
    if not engines:
        return ()
    block, mirrored = divmod(round - 1, 2)
    cycle, shift = divmod(block, len(engines))
    order = sorted(engines)
    random.Random(f"{seed}/{cycle}").shuffle(order)
    order = order[shift:] + order[:shift]
    return tuple(reversed(order) if mirrored else order)


def enough(
    pairs: Sequence[tuple[float, float]],
    *,
    precision: float = DEFAULT_PRECISION,
    max_rounds: int = DEFAULT_ROUNDS,
    comparisons: float = 1,
    baseline_first: Sequence[bool] | None = None,
    is_main: bool = True,
    robust: bool = True,
) -> bool:
    """Whether to stop, given the (baseline, candidate) speeds of each finished round.

    True at the budget, or once the interval reaches no further than `precision` (0.02 is ±2%) from its
    ratio. Only the width counts, never the ratio: stopping on a difference would manufacture differences.
    """
    if len(pairs) >= max_rounds:
        return True
    # An odd round has no mirror yet.
    if len(pairs) < FIRST_LOOK or len(pairs) % 2:
        return False
    from farm.analysis.change import Scores, half_width

    baseline, candidate = zip(*pairs, strict=True)
    cell = Scores(baseline, candidate, True, baseline_first, is_main, robust)
    return half_width(cell, comparisons=comparisons) <= math.log1p(precision)
