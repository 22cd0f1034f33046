"""The outcomes of ended runs, each worked out once for as long as it holds."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import lru_cache

from farm.model.ids import read_id
from farm.model.outcome import Outcome
from farm.model.result import Run
from farm.report.outcome import outcome_of, results_needed
from farm.store import runs
from farm.store.database import Transaction

_MOST_KEPT = 200


class KeptOutcomes:
    def __init__(self) -> None:
        self._kept: Callable[[Hashable], list[Outcome]] = lru_cache(_MOST_KEPT)(lambda _: [])

    def onto(self, tx: Transaction, found: Sequence[Run], *, most_read: int | None = None) -> list[Run]:
        """A run gets none if it is not kept, and would take more than `most_read` results to work out."""
        return [
            run if run.ended_at is None else replace(run, outcome=self._of(tx, run, most_read))
            for run in found
        ]

    def _of(self, tx: Transaction, run: Run, most_read: int | None) -> Outcome | None:
        revised_at = runs.revised_at(tx, read_id("run", run.id))
        kept = self._kept((run.id, run.ended_at, revised_at, *run.verdicts.items()))
        if not kept and (most_read is None or results_needed(tx, run) <= most_read):
            kept.append(outcome_of(tx, run))
        return kept[0] if kept else None
