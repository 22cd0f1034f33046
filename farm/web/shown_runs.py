"""The run that a page or a report is about, or the several that it shows as one."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from farm.model.ids import read_id
from farm.model.result import Run
from farm.model.verdict import Verdict
from farm.store import results, runs
from farm.store.database import Transaction

MOST_READ_AT_ONCE = 2000
"""A page does not wait for what takes more results than these to work out."""

_MOST_SPELT_OUT = 8


@dataclass(frozen=True)
class ShownRuns:
    each: Sequence[Run]
    name: str
    """As `runs.listed` reads it."""

    @property
    def is_one(self) -> bool:
        return len(self.each) == 1

    @property
    def ids(self) -> tuple[str, ...]:
        return tuple(run.id for run in self.each)

    @property
    def numbers(self) -> list[int]:
        """Their ids in the store."""
        return [read_id("run", run.id) for run in self.each]

    @property
    def is_large(self) -> bool:
        return self.whole.tasks > MOST_READ_AT_ONCE

    @cached_property
    def whole(self) -> Run:
        """Several runs add up to one without a baseline: each one's comparison stays on its own page."""
        if self.is_one:
            return self.each[0]
        counts = sum((Counter(run.verdicts) for run in self.each), Counter[Verdict]())
        ends = [run.ended_at for run in self.each if run.ended_at is not None]
        has_ended = len(ends) == len(self.each)
        return Run(
            id=self.name,
            name=f"{len(self.each):,} runs",
            job="",
            state="done" if has_ended else "running",
            created_at=min(run.created_at for run in self.each),
            ended_at=max(ends) if has_ended else None,
            tasks=sum(run.tasks for run in self.each),
            verdicts={verdict: counts[verdict] for verdict in Verdict if counts[verdict]},
        )


def shown_runs(tx: Transaction, text: str) -> ShownRuns:
    """`r12`, `last`, `r1,r3` or `r1..r5`."""
    found = runs.summaries(tx, [runs.get(tx, run_id) for run_id in runs.listed(tx, text)])
    spelt_out = ",".join(run.id for run in found)
    return ShownRuns(found, spelt_out if len(found) <= _MOST_SPELT_OUT else "".join(text.split()))


def read_again(tx: Transaction, shown: ShownRuns) -> ShownRuns:
    """The same runs, even if `last` has come to mean another."""
    return ShownRuns(runs.summaries(tx, [runs.get(tx, run) for run in shown.numbers]), shown.name)


@dataclass(frozen=True)
class Origin:
    """What a run's page shows of its provenance, beyond what the run itself holds."""

    job_text: str | None
    has_original: bool
    """It is a rerun, and the run that it repeats has not been deleted."""


def origin_of(tx: Transaction, run: Run) -> Origin:
    original = run.provenance.rerun_of
    exists = original is not None and read_id("run", original) in results.run_names(tx)
    return Origin(runs.job_text(tx, read_id("run", run.id)), exists)
