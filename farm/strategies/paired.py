"""A paired comparison grows by one round at a time, until it is decided or its budget ends."""

import math
import random
from collections.abc import Sequence
from typing import TYPE_CHECKING

from farm.analysis.samples import as_one_of, take_samples
from farm.model.result import was_added
from farm.model.task import Pairing, TaskSpec
from farm.model.verdict import Verdict
from farm.strategies import Group

if TYPE_CHECKING:
    from farm.analysis.change import Look, Scores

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
    from farm.analysis.change import scores_of

    results = {engine: [t.result for t in group.tasks if t.spec.engine == engine] for engine in engines}
    baseline = results.pop(group.baseline)
    candidates = [
        [samples for samples in take_samples(baseline, candidate, paired=True)[0] if samples.baseline]
        for candidate in results.values()
    ]
    tested = [samples.is_main for cells in candidates for samples in cells] * group.groups_in_run
    # What farm adds to a benchmark, such as memory, must not make a job take longer.
    awaited = [
        [scores_of(each) for each in cells if each.is_main or not was_added(each.metric, each.baseline)]
        for cells in candidates
    ]
    if not any(awaited):
        return len(engines) < 2 or rounds >= _ROUNDS_WITHOUT_FIGURES
    return all(is_decided(cells, group.pairing, tested) for cells in awaited)


def is_decided(cells: Sequence["Scores"], pairing: Pairing, tested: Sequence[bool]) -> bool:
    """Whether one candidate needs no more rounds, given a cell for each of its metrics.

    A metric is decided once its interval is tight or, unless the job asks for a precision, once it has
    clearly changed. Nothing makes up for a clear loss in a main metric, so those that seem unchanged are too.
    """
    from farm.analysis.change import look_at

    # An odd round has no mirror yet.
    if any(len(cell.baseline) % 2 for cell in cells):
        return False
    looks = [(cell, look_at(cell, comparisons=as_one_of(cell.is_main, tested))) for cell in cells]
    has_lost = any(cell.is_main and look.clearly == "slower" for cell, look in looks)
    widest = math.log1p(pairing.precision or DEFAULT_PRECISION)

    def is_tight(cell: "Scores", look: "Look") -> bool:
        return len(cell.baseline) >= FIRST_LOOK and look.half_width <= widest

    def is_plain(cell: "Scores", look: "Look") -> bool:
        # A size or a count may stand still by chance for a few rounds, and then look exact.
        is_clear = look.clearly is not None and (cell.is_main or cell.robust)
        return is_clear or (has_lost and not look.seems_changed)

    return all(is_tight(*each) or (pairing.precision is None and is_plain(*each)) for each in looks)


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
