"""Runs the good and the bad build until it is clear what differs, and in which cell it shows best."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from farm.analysis.estimate import Estimate
from farm.analysis.samples import LARGEST_HOP
from farm.model.bisection import Conclusion, Symptom
from farm.model.metric import MetricType, main_metrics
from farm.model.verdict import Verdict
from farm.strategies.bisect import pairs, speeds, verdicts
from farm.strategies.bisect.history import History, Invocation, NextRounds, TooFewResultsError

_LOOKS = (1, 2, 4, 6, 8, 10, 12, 14, 16)
_FIRST_LOOK_AT_SPEEDS = 4
_ROUNDS_FOR_A_RARE_FAULT = 12
"""A fault that strikes three runs in ten then stays hidden once in 70 times."""
_TIMES_AS_OFTEN = 4
_FALSE_ALARMS = 0.01
_TRACED_FIRST = (Verdict.WRONG, Verdict.FAILED, Verdict.IMPLAUSIBLE, Verdict.DEGRADED)
"""The order among faults that are equally frequent."""

_Pairs = Sequence[tuple[Invocation, Invocation]]


@dataclass(frozen=True)
class _Difference:
    cell: int
    metric: MetricType
    loss: Estimate
    rounds: int
    is_main: bool

    @property
    def least(self) -> float:
        """A smaller change is not worth a search."""
        return speeds.MARGIN if self.metric.is_speed or self.is_main else math.log1p(LARGEST_HOP)

    def is_clear(self, tests: int) -> bool:
        return abs(self.loss.value) > max(self.loss.half_width(_FALSE_ALARMS / tests), self.least)


def search(history: History) -> Conclusion:
    cells = [
        cell for cell, is_measured in enumerate(history.is_measured) if is_measured or not history.metric
    ]
    differences: list[_Difference] = []
    untraced: Conclusion | None = None
    sign = -1 if history.seeks_improvement else 1
    for look in _LOOKS:
        seen = {cell: history.pairs("ends", cell, 0, history.last)[:look] for cell in cells}
        if short := [cell for cell in cells if len(seen[cell]) < look]:
            rounds = [history.next_pair("ends", cell, 0, history.last) for cell in short]
            raise TooFewResultsError(NextRounds(rounds, (0, history.last)))
        for symptom in () if history.metric else _new_faults(seen):
            conclusion = verdicts.search(history, symptom)
            if conclusion and conclusion.transitions:
                return conclusion
            untraced = untraced or conclusion
        cells = [cell for cell in cells if look < 2 or not all(_is_broken(good) for good, _ in seen[cell])]
        if not cells:
            if any(_is_broken(bad) for own in seen.values() for _, bad in own):
                return Conclusion(reason="the good build fails or is wrong too")
            return Conclusion(reason="only the good build fails or is wrong, so the two may be swapped")
        if look >= _FIRST_LOOK_AT_SPEEDS:
            differences = [each for cell in cells for each in _differences(history, cell, seen[cell])]
        clear = [each for each in differences if each.is_clear(len(differences))]
        if sought := [each for each in clear if each.loss.value * sign > 0]:
            best = max(sought, key=lambda each: (each.is_main, abs(each.loss.value) / each.loss.error))
            return speeds.search(history, best.cell, best.metric, best.loss, best.rounds, best.least)
        undecided = {
            each.cell
            for each in differences
            if each.loss.value * sign + each.loss.half_width(0.05) > each.least
        }
        if look >= (_FIRST_LOOK_AT_SPEEDS if history.metric else _ROUNDS_FOR_A_RARE_FAULT):
            cells = [cell for cell in cells if cell in undecided]
            if not cells:
                break
    return untraced or _no_change(history, differences, sign)


def _new_faults(seen: Mapping[int, _Pairs]) -> list[Symptom]:
    """Those of the bad build that the good one shows only by accident, if at all. The most frequent first."""
    counts: dict[Symptom, int] = {}
    for cell, own in seen.items():
        if 2 * sum(_is_broken(good) for good, _ in own) < len(own):
            for symptom in {
                Symptom(cell=cell, verdict=bad.fault, code=bad.code) for _, bad in own if bad.fault
            }:
                before, after = (sum(verdicts.shows(pair[end], symptom) for pair in own) for end in (0, 1))
                if after >= _TIMES_AS_OFTEN * before:
                    counts[symptom] = after
    return sorted(
        counts,
        key=lambda each: (
            -counts[each],
            _TRACED_FIRST.index(each.verdict or Verdict.WRONG),
            each.cell,
            each.code,
        ),
    )


def _is_broken(invocation: Invocation) -> bool:
    return invocation.fault in (Verdict.FAILED, Verdict.WRONG)


def _differences(history: History, cell: int, seen: _Pairs) -> Iterator[_Difference]:
    metrics = [
        each for each in history.metrics.values() if each.better and history.metric in (None, each.name)
    ]
    main = metrics if history.metric else main_metrics(metrics)
    for metric in metrics if history.is_measured[cell] else ():
        own = pairs.losses(seen, metric)
        values = (each.values.get(metric.name, 0) for pair in seen for each in pair)
        if len(own) > 2 and not metric.is_negligible(values):
            yield _Difference(cell, metric, pairs.estimate(own), len(own), metric in main)


def _no_change(history: History, differences: Sequence[_Difference], sign: int) -> Conclusion:
    if not differences:
        if history.metric or any(history.is_measured):
            what = history.metric or "a metric with a direction"
            return Conclusion(reason=f"the two ends gave too few valid figures of {what} to compare")
        return Conclusion(
            reason=f"the bad build showed no fault that came again, in {_ROUNDS_FOR_A_RARE_FAULT} runs"
        )
    opposite = [each for each in differences if each.is_clear(len(differences))]
    shown = max(opposite or differences, key=lambda each: (each.is_main, abs(each.loss.value)))
    is_tight = all(each.loss.value * sign + each.loss.half_width(0.05) <= each.least for each in differences)
    reason = (
        "the two ends do not differ" if is_tight else "the two ends cannot be told apart through the noise"
    )
    if opposite:
        direction = shown.metric.direction(is_better=sign > 0)
        reason = f"the bad build is {direction} than the good one, so they may be swapped"
    return Conclusion(
        symptom=Symptom(cell=shown.cell, metric=shown.metric.name),
        overall=pairs.interval(shown.loss, shown.rounds, shown.metric),
        reason=reason,
    )
