"""Judging a run's stored evidence again, with today's parsers and checks."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from farm.checks.judge import judge_safely
from farm.config.plugins import check_plugin
from farm.model.errors import UserError
from farm.model.ids import show_id
from farm.model.result import Result
from farm.model.verdict import Verdict
from farm.scheduler.run_end import revisions
from farm.store import attempts, imports, results, runs, tasks
from farm.store.database import Database

_BATCH = 200


@dataclass(frozen=True, slots=True)
class _Conclusion:
    verdict: Verdict | None
    codes: frozenset[str]
    figures: int
    """A hash of the metrics."""


@dataclass(frozen=True)
class VerdictChange:
    task: str
    before: Verdict | None
    after: Verdict | None
    gained: Sequence[str]
    lost: Sequence[str]
    """The codes of findings."""
    figures_changed: bool


@dataclass(frozen=True)
class Recheck:
    changes: Sequence[VerdictChange]
    without_evidence: int
    """Attempts that keep their judgement, since their evidence has been removed."""


def recheck_run(database: Database, run_id: int) -> Recheck:
    """What the scheduler ruled, such as `model-wrong`, rests on no evidence and stands. Nothing is run."""
    with database.read() as tx:
        if runs.get(tx, run_id).ended_at is None:
            raise UserError(f"{show_id('run', run_id)} has not ended. Finish it first, or cancel it.")
        attempt_ids = imports.delivered_attempts(tx, run_id)
    before = {result.task: _conclusion(result) for result in results.of_run(database, run_id)}
    batches = (attempt_ids[start : start + _BATCH] for start in range(0, len(attempt_ids), _BATCH))
    judged = sum(_rejudge(database, batch) for batch in batches)
    revise_run(database, run_id)
    changes = [
        _change(result.task, before[result.task], now)
        for result in results.of_run(database, run_id)
        if (now := _conclusion(result)) != before[result.task]
    ]
    return Recheck(changes, len(attempt_ids) - judged)


def revise_run(database: Database, run_id: int) -> None:
    """The checks of a whole run, locking the store for only a batch at a time."""
    with database.read() as reading:
        pending = revisions(reading, run_id)
        while batch := list(islice(pending, _BATCH)):
            with database.write() as tx:
                for task_id, judgement in batch:
                    tasks.revise(tx, task_id, judgement)


def _rejudge(database: Database, attempt_ids: Sequence[int]) -> int:
    with database.read() as tx:
        judgements = {}
        for attempt_id in attempt_ids:
            if evidence := attempts.load_evidence(tx, attempt_id):
                # Without its plug-ins, a good verdict would give way to an error.
                check_plugin("kind", evidence.task.kind)
                check_plugin("engine", evidence.task.engine_kind)
                judgements[attempt_id] = judge_safely(evidence)
    with database.write() as tx:
        for attempt_id, judgement in judgements.items():
            attempts.rejudge(tx, attempt_id, judgement)
    return len(judgements)


def _conclusion(result: Result) -> _Conclusion:
    codes = frozenset(finding.code for finding in result.findings)
    return _Conclusion(result.verdict, codes, hash(frozenset(result.metrics.items())))


def _change(task: str, before: _Conclusion, after: _Conclusion) -> VerdictChange:
    gained, lost = sorted(after.codes - before.codes), sorted(before.codes - after.codes)
    return VerdictChange(task, before.verdict, after.verdict, gained, lost, before.figures != after.figures)
