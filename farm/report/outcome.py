"""Works out a run's outcome. Exit codes, exports, alerts and pages all take it from here."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from farm.model.comparison import DEFAULT_MARGIN
from farm.model.ids import read_id
from farm.model.outcome import Outcome
from farm.model.result import Result, Run
from farm.model.verdict import Verdict
from farm.store import bisections, results, runs
from farm.store.database import Transaction
from farm.store.runs import RunRecord


def outcome_of(
    tx: Transaction, run: Run, *, every: Sequence[Result] | None = None, margin: float = DEFAULT_MARGIN
) -> Outcome:
    """`every` is the run's results, where the caller has read them already.

    Nothing is stored, so that it follows `farm recheck` and `farm resume`. Without a baseline, only the
    tasks that might be expected failures are read.
    """
    run_id, comparison = read_id("run", run.id), None
    verdicts = Counter(run.verdicts)
    if only := _maybe_expected(run):
        for each in results.in_run(tx, run_id, only):
            verdicts.subtract([each.verdict] if each.verdict else [])
            verdicts.update([each.counts_as] if each.counts_as else [])
    if run.baseline:
        from farm.report.comparison import against_baseline

        every = list(results.in_run(tx, run_id)) if every is None else every
        comparison = against_baseline(every, run.baseline, margin=margin)
    counts = {verdict: verdicts[verdict] for verdict in Verdict if verdicts[verdict] > 0}
    search = bisections.find(tx, run_id)
    steps = search.conclusion.transitions if search and search.conclusion else ()
    return Outcome(counts, comparison, any(not each.is_improvement for each in steps))


def results_needed(tx: Transaction, run: Run) -> int:
    """How many results `outcome_of` has to read."""
    if run.baseline:
        return run.tasks
    only = _maybe_expected(run)
    return results.count(tx, read_id("run", run.id), only) if only else 0


def _maybe_expected(run: Run) -> results.ResultFilter | None:
    troubles = [verdict for verdict in run.verdicts if verdict != Verdict.OK]
    return results.ResultFilter(troubles, expecting=True) if troubles else None


def with_outcomes(tx: Transaction, found: Iterable[Run]) -> list[Run]:
    """A run that has not ended gets none."""
    return [run if run.ended_at is None else replace(run, outcome=outcome_of(tx, run)) for run in found]


def read_run(tx: Transaction, record: RunRecord) -> Run:
    """With its outcome, if it has ended."""
    return with_outcomes(tx, runs.summaries(tx, [record]))[0]
