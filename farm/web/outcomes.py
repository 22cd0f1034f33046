"""The outcomes in lists of runs. Each is kept until one of the judgements behind it changes."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import lru_cache

from farm.model.ids import read_id
from farm.model.outcome import Outcome
from farm.model.result import Run
from farm.model.verdict import Verdict
from farm.report.outcome import outcome_of
from farm.store import results
from farm.store.database import Transaction

_MOST_KEPT = 200


class KeptOutcomes:
    def __init__(self) -> None:
        self._kept: Callable[[Hashable], list[Outcome]] = lru_cache(_MOST_KEPT)(lambda _: [])

    def onto(self, tx: Transaction, found: Sequence[Run]) -> list[Run]:
        return [run if run.ended_at is None else replace(run, outcome=self._of(tx, run)) for run in found]

    def _of(self, tx: Transaction, run: Run) -> Outcome:
        kept = self._kept(stamp_of(tx, run))
        if not kept:
            kept.append(outcome_of(tx, run))
        return kept[0]


def stamp_of(tx: Transaction, run: Run) -> Hashable:
    """It changes with the outcome, also where `farm recheck` leaves every verdict as it was."""
    telling = [each for each in run.verdicts if run.ended_at and (run.baseline or each != Verdict.OK)]
    judgements = results.judgements_hash(tx, read_id("run", run.id), telling) if telling else None
    return run.id, run.ended_at, run.tasks, *run.verdicts.items(), judgements
