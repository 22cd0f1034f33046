"""A paired comparison grows by one round at a time, until it is tight enough or its budget ends."""

import math
import random
from collections.abc import Sequence

from farm.analysis.samples import as_one_of, take_samples
from farm.model.result import was_added
from farm.model.task import TaskSpec
from farm.model.verdict import Verdict
from farm.strategies import Group

DEFAULT_ROUNDS = 12
DEFAULT_PRECISION = 0.02
FIRST_LOOK = 6
"""With fewer rounds, a tight interval is more often luck than a quiet device."""


_HOPELESS = (Verdict.FAILED, Verdict.WRONG, Verdict.CANCELLED)
_ROUNDS_WITHOUT_FIGURES = 3


def in_round(tasks: Sequence[TaskSpec], baseline: TaskSpec, number: int) -> list[TaskSpec]:
    """One task of each engine, in the order of this round."""
    by_engine = {task.engine: task for task in tasks}
    # The same in every round, so that the rounds balance each other.
    seed = int.from_bytes(repr((baseline.model or "", sorted(baseline.point.items()))).encode()) % 1_000_003
    order = round_order(list(by_engine), number, seed)
    return [by_engine[name].model_copy(update={"round": number}) for name in order]


def next_round(group: Group) -> list[TaskSpec]:
    rounds = max(task.spec.round or 1 for task in group.tasks)
    # Every round keeps all the engines that can still be measured.
    specs = {
        task.spec.engine: task.spec
        for task in group.tasks
        if task.spec.round == rounds and not task.ruled and task.result.verdict not in _HOPELESS
    }
    if (
        group.baseline not in specs
        or rounds >= group.pairing.rounds
        or _is_settled(group, list(specs), rounds)
    ):
        return []
    return in_round(list(specs.values()), specs[group.baseline], rounds + 1)


def _is_settled(group: Group, engines: Sequence[str], rounds: int) -> bool:
    results = {engine: [t.result for t in group.tasks if t.spec.engine == engine] for engine in engines}
    baseline = results.pop(group.baseline)
    cells = [
        samples
        for candidate in results.values()
        for samples in take_samples(baseline, candidate, paired=True)[0]
        if samples.baseline
    ]
    tested = [samples.is_main for samples in cells] * group.groups_in_run
    # What farm adds to a benchmark, such as memory, must not make a job take longer.
    awaited = [
        samples for samples in cells if samples.is_main or not was_added(samples.metric, samples.baseline)
    ]
    if not awaited:
        return len(engines) < 2 or rounds >= _ROUNDS_WITHOUT_FIGURES
    return all(
        enough(
            list(zip(*samples.scores, strict=True)),
            baseline_first=samples.baseline_first,
            is_main=samples.is_main,
            robust=samples.has_outliers,
            precision=group.pairing.precision,
            max_rounds=group.pairing.rounds,
            comparisons=as_one_of(samples.is_main, tested),
        )
        for samples in awaited
    )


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
