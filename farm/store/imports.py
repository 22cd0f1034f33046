"""Results that were made by hand, stored as finished tasks with one attempt each."""

from collections.abc import Sequence

import sqlalchemy as sa

from farm.model.evidence import Evidence
from farm.model.verdict import Judgement
from farm.store import attempts as attempt_store
from farm.store import runs as run_store
from farm.store import tasks as task_store
from farm.store.database import Transaction
from farm.store.tables import attempts, runs, tasks


def add_finished(
    tx: Transaction,
    run_id: int,
    pool_id: int,
    device: str | None,
    judged: Sequence[tuple[Evidence, Judgement]],
) -> None:
    task_ids = task_store.insert(
        tx,
        [
            task_store.new_row(run_id, pool_id, found.task, "done")
            | {"attempts": 1, "verdict": judgement.verdict, "judgement": judgement, "ended_at": tx.now}
            for found, judgement in judged
        ],
    )
    alike = {"run_id": run_id, "number": 1, "state": "settled", "device": device, "slots": ()}
    times = {"leased_at": tx.now, "heartbeat_at": tx.now}
    rows = [
        {"task_id": task_id, **alike, **times, **attempt_store.outcome(tx, found, judgement)}
        for task_id, (found, judgement) in zip(task_ids, judged, strict=True)
    ]
    inserted = attempts.insert().returning(attempts.c.id, sort_by_parameter_order=True)
    attempt_ids = tx.execute(inserted, rows).scalars().all()
    attempt_store.save_evidence(tx, list(zip(attempt_ids, (found for found, _ in judged), strict=True)))
    links = [
        {"task": task, "attempt_id": attempt} for task, attempt in zip(task_ids, attempt_ids, strict=True)
    ]
    tx.execute(tasks.update().where(tasks.c.id == sa.bindparam("task")), links)


def seal(tx: Transaction, run_id: int, import_hash: str) -> None:
    tx.execute(runs.update().where(runs.c.id == run_id).values(import_hash=import_hash, ended_at=tx.now))


def remove_others(tx: Transaction, digest: str, *, keep: int) -> int | None:
    """Removes the other imports of one log, finished or not. Returns the one that was finished."""
    others = runs.c.import_hash.startswith(f"{digest}:") & (runs.c.id != keep)
    found = tx.execute(sa.select(runs.c.id, runs.c.ended_at).where(others)).all()
    for run in found:
        run_store.remove(tx, run.id)
    return next((run.id for run in found if run.ended_at is not None), None)


def delivered_attempts(tx: Transaction, run_id: int) -> Sequence[int]:
    """Those that were judged by their evidence."""
    own = sa.select(attempts.c.id).where(attempts.c.run_id == run_id, ~attempts.c.expired)
    return tx.execute(own.order_by(attempts.c.id)).scalars().all()
