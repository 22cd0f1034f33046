"""Keeps what was slow to work out, so that open pages cannot keep the store busy."""

import threading
import time
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Generic, TypeVar

from farm.model.ids import read_id
from farm.model.outcome import Outcome
from farm.model.result import Run
from farm.model.verdict import Verdict
from farm.report.outcome import outcome_of
from farm.store import results
from farm.store.database import Transaction

Value = TypeVar("Value")

_QUICK = 0.25
_REST_IF_CHANGED = 4
# Not for ever: `farm recheck` may change findings and leave the stamp as it was.
_REST_IF_UNCHANGED = 60
_MOST_KEPT = 16


@dataclass
class _Entry(Generic[Value]):
    lock: threading.Lock = field(default_factory=threading.Lock)
    value: Value | None = None
    stamp: object = None
    took: float = 0
    at: float = 0


class ViewCache(Generic[Value]):
    """A value is kept for a multiple of the time that it took. One that is quick is always made anew."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._entry: Callable[[Hashable], _Entry[Value]] = lru_cache(_MOST_KEPT)(lambda _: _Entry())

    def get(
        self,
        key: Hashable,
        stamp: object,
        make: Callable[[], Value],
        may_show: Callable[[Value], bool] = lambda _: True,
    ) -> Value:
        """`stamp` is anything cheap that changes when the value does.

        A kept value may lag behind, but never one that `may_show` refuses.
        """
        entry = self._entry(key)
        kept = entry.value
        if entry.lock.locked() and kept is not None and entry.took >= _QUICK and may_show(kept):
            return kept  # Only one caller waits for the next.
        with entry.lock:
            began = self._clock()
            rest = _REST_IF_UNCHANGED if stamp == entry.stamp else _REST_IF_CHANGED
            is_due = entry.took < _QUICK or began > entry.at + rest * entry.took
            if entry.value is None or is_due or not may_show(entry.value):
                entry.value = make()
                entry.stamp, entry.at = stamp, self._clock()
                entry.took = entry.at - began
            return entry.value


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
