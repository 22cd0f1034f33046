"""Bisection: from the rounds so far to the next ones, or to a conclusion.

It keeps no state. Each call replays the whole search over the results, up to the first decision for which
there are too few. `ends` works out what changed, and `speeds` or `verdicts` finds where.
"""

from farm.model.bisection import Conclusion
from farm.strategies.bisect import ends
from farm.strategies.bisect.history import History, Invocation, NextRounds, TooFewResultsError

__all__ = ["History", "Invocation", "NextRounds", "decide"]


def decide(history: History) -> NextRounds | Conclusion:
    try:
        return ends.search(history)
    except TooFewResultsError as need:
        return need.next_rounds
