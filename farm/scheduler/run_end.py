"""The end of a run: when it comes, and the checks that had to wait for it."""

from collections.abc import Iterator
from functools import partial

import structlog

from farm.checks import rulings
from farm.checks.judge import judge_run
from farm.model.ids import show_id
from farm.model.verdict import Judgement
from farm.store import bisections, results, runs, tasks
from farm.store.database import Transaction

_POINTS_AT_ONCE = 5000

log = structlog.get_logger()


def end_finished_runs(tx: Transaction) -> None:
    for run in runs.unfinished(tx):
        if run.import_hash:
            continue  # still being read
        if run.cancelled:
            tasks.end_waiting(tx, run.id, rulings.cancelled())
        elif run.deadline_at and run.deadline_at < tx.now:
            tasks.end_waiting(tx, run.id, rulings.past_deadline())
        if not runs.has_work(tx, run.id) and (run.cancelled or not bisections.is_open(tx, run.id)):
            with tx.on_error(partial(_log_unchecked, run.id)):
                for task_id, final in revisions(tx, run.id):
                    tasks.revise(tx, task_id, final)
            runs.end(tx, run.id)
            log.info("run ended", run=show_id("run", run.id))


def _log_unchecked(run_id: int, error: Exception) -> None:
    """A check's own fault is a finding. This is for results that cannot even be read."""
    log.error("the run cannot be judged as a whole", run=show_id("run", run_id), reason=str(error))


def revisions(tx: Transaction, run_id: int) -> Iterator[tuple[int, Judgement]]:
    """Each task's judgement from its last attempt's and its neighbours', where the stored one differs."""
    for page in results.judged(tx, run_id, _POINTS_AT_ONCE):
        finals = judge_run([task for task, _ in page])
        yield from ((task.key, finals[task.key]) for task, stored in page if finals[task.key] != stored)
