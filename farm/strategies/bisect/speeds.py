"""Finds the builds at which a metric steps.

Halving the range only proposes a build. It is blamed once fresh pairs against its neighbour show the step, so
a wrong turn costs time and not the answer. What lies to either side of it is then searched for more steps.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from farm.analysis.estimate import Estimate
from farm.model.bisection import Conclusion, Purpose, Symptom, Transition
from farm.model.metric import MetricType
from farm.strategies.bisect import pairs
from farm.strategies.bisect.history import History, NextRounds, TooFewResultsError, doubt_about, middle

MARGIN = math.log1p(0.02)

_MOST_ROUNDS = 16
_WRONG_TURNS: dict[Purpose, float] = {"search": 0.02, "second search": 0.002}
"""Two-sided, so the chance of one at each halving is at most half of this."""
_FALSE_STEPS = 0.004
_MISSED_STEPS = 0.1
# Shares of the change that is being explained.
_SMALLEST_STEP, _SMALLEST_OTHER_STEP, _MOST_OF_IT = 0.15, 0.4, 0.7
_ALWAYS_SOUGHT = math.log1p(0.04)
"""Beside a step of any size, the search goes on until another of this size is ruled out."""
_RUNS_WITHOUT_A_FIGURE = 4
_OWN_LEVEL = 1.5
"""Standard errors."""


@dataclass(frozen=True)
class _Measured:
    loss: Estimate
    rounds: int


def search(
    history: History, cell: int, metric: MetricType, overall: Estimate, rounds: int, least: float
) -> Conclusion:
    searcher = _Search(history, cell, metric, least)
    return Conclusion(
        symptom=searcher.symptom,
        overall=pairs.interval(overall, rounds, metric),
        transitions=tuple(searcher.explain(0, history.last, _Measured(overall, rounds))),
    )


class _Search:
    def __init__(self, history: History, cell: int, metric: MetricType, least: float) -> None:
        self.symptom = Symptom(cell=cell, metric=metric.name)
        self._history, self._cell, self._metric, self._least = history, cell, metric, least
        comparisons = {
            (round_.purpose, min(round_.builds), max(round_.builds))
            for round_, _ in history.rounds
            if round_.cell == cell and len(round_.builds) == 2
        }
        self._pairs = defaultdict(list, {key: history.pairs(key[0], cell, *key[1:]) for key in comparisons})
        self._noise = pairs.noise_of(pairs.losses(own, metric) for own in self._pairs.values())
        self._unusable = {*history.unbuilt, *self._without_figures()}

    def explain(self, low: int, high: int, total: _Measured) -> Iterator[Transition]:
        """`total` is the change between the two, which is known to be real."""
        size, sign = abs(total.loss.value), math.copysign(1, total.loss.value)
        if middle(low, high, self._unusable) is None:
            yield self._transition(low, high, total, doubt_about(low, high))
            return
        for purpose in _WRONG_TURNS:
            path = list(self._narrow(purpose, low, high, total.loss))
            before, after = path[-1]
            least = max(self._least, _SMALLEST_STEP * size)
            if step := self._real_change("check", before, after, sign, least):
                break
        else:
            yield self._spread(low, high, total, path)
            return
        least = max(self._least, min(_SMALLEST_OTHER_STEP * abs(step.loss.value), _ALWAYS_SOUGHT))
        yield from self._rest(low, before, sign, least)
        yield self._transition(before, after, step, doubt_about(before, after))
        yield from self._rest(after, high, sign, least)

    def _rest(self, low: int, high: int, sign: float, least: float) -> Iterator[Transition]:
        """Any clear change counts, in either direction. It runs until one of `least` is ruled out."""
        for rest in self._looks("rest", low, high, (low, high)) if low < high else ():
            if abs(rest.loss.value) > max(rest.loss.half_width(_FALSE_STEPS), self._least):
                yield from self.explain(low, high, rest)
                return
            if _rules_out(rest.loss, sign, least):
                return

    def _narrow(self, purpose: Purpose, low: int, high: int, total: Estimate) -> Iterator[tuple[int, int]]:
        """Ever smaller ranges. It needs only to be sure that the half which it keeps holds some change."""
        start, sign = low, math.copysign(1, total.value)
        at_low, at_high, level_error = 0.0, abs(total.value), total.error
        while (build := middle(low, high, self._unusable)) is not None:
            level, error = at_low, math.inf
            for measured in self._looks(purpose, start, build, (low, high)):
                level, error = measured.loss.value * sign, measured.loss.error
                sure = measured.loss.half_width(_WRONG_TURNS[purpose]) + level_error / 2
                if max(level - at_low, at_high - level) > sure:
                    break
            # A level between the two shows a step to either side. Only one of them is left in the range.
            is_between = min(level - at_low, at_high - level) > _OWN_LEVEL * math.hypot(error, level_error)
            if level - at_low > at_high - level:
                high, at_high = build, level if is_between else at_high
            else:
                low, at_low = build, level if is_between else at_low
            yield low, high

    def _real_change(
        self, purpose: Purpose, low: int, high: int, sign: float, least: float
    ) -> _Measured | None:
        for measured in self._looks(purpose, low, high, (low, high)):
            if measured.loss.value * sign > max(measured.loss.half_width(_FALSE_STEPS), least):
                return measured
            if _rules_out(measured.loss, sign, least):
                break
        return None

    def _spread(self, low: int, high: int, total: _Measured, path: list[tuple[int, int]]) -> Transition:
        """The narrowest range on the way that still holds most of the change."""
        least, sign = _MOST_OF_IT * abs(total.loss.value), math.copysign(1, total.loss.value)
        for before, after in path[:-1]:
            if not (inside := self._real_change("range", before, after, sign, least)):
                break
            low, high, total = before, after, inside
        doubt = "no single build shows a step: the change is spread over several, or lost in the noise"
        return self._transition(low, high, total, doubt)

    def _looks(self, purpose: Purpose, old: int, new: int, between: tuple[int, int]) -> Iterator[_Measured]:
        """After each mirrored pair of rounds. Asking for one too many asks the device for it."""
        seen = self._pairs[purpose, old, new]
        for rounds in range(2, _MOST_ROUNDS + 1, 2):
            if len(seen) < rounds:
                round_ = self._history.next_pair(purpose, self._cell, old, new)
                raise TooFewResultsError(NextRounds([round_], between, self.symptom))
            if len(own := pairs.losses(seen[:rounds], self._metric)) > 1:
                yield _Measured(pairs.estimate(own, self._noise), len(own))

    def _without_figures(self) -> Iterator[int]:
        by_build = self._history.by_build(self._cell)
        is_degraded = all(each.is_degraded for each in by_build[0])
        for build, own in by_build.items():
            if not any(self._metric.name in each.values and each.is_degraded == is_degraded for each in own):
                faults = sum(each.fault is not None for each in own)
                yield from [build] * (faults > 1 or len(own) >= _RUNS_WITHOUT_A_FIGURE)

    def _transition(self, low: int, high: int, measured: _Measured, doubt: str) -> Transition:
        interval = pairs.interval(measured.loss, measured.rounds, self._metric)
        is_improvement = measured.loss.value < 0
        return Transition(
            after=low, until=high, interval=interval, is_improvement=is_improvement, doubt=doubt
        )


def _rules_out(loss: Estimate, sign: float, least: float) -> bool:
    return loss.value * sign + loss.half_width(_MISSED_STEPS) < least * 1.25
