"""Results that were made by hand, stored as finished tasks with one attempt each."""

from collections.abc import Sequence
from typing import Any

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
    task_ids = _insert(
        tx,
        tasks,
        run_id,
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
    attempt_ids = _insert(tx, attempts, run_id, rows)
    attempt_store.save_evidence(tx, list(zip(attempt_ids, (found for found, _ in judged), strict=True)))
    own = sa.select(attempts.c.id).where(attempts.c.task_id == tasks.c.id).scalar_subquery()
    added = (tasks.c.run_id == run_id) & (tasks.c.id >= task_ids[0])
    tx.execute(tasks.update().where(added).values(attempt_id=own))


def _insert(tx: Transaction, table: sa.Table, run_id: int, rows: Sequence[dict[str, Any]]) -> Sequence[int]:
    """Returns the ids. Only this import adds to its run, and RETURNING costs SQLite a statement a row."""
    tx.execute(table.insert(), rows)
    newest = sa.select(table.c.id).where(table.c.run_id == run_id).order_by(table.c.id.desc())
    return tx.execute(newest.limit(len(rows))).scalars().all()[::-1]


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
