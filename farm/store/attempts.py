"""Attempts: sent to a worker, claimed by it, delivered with their evidence, settled by the scheduler."""

import logging
import zlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import sqlalchemy as sa
from pydantic import ValidationError

from farm.model.device import DeviceFacts
from farm.model.errors import UserError
from farm.model.evidence import Evidence
from farm.model.ids import show_id
from farm.model.verdict import Judgement, Verdict
from farm.store import workers
from farm.store.database import Transaction
from farm.store.tables import attempts, evidence, runs, tasks

AttemptState = Literal["sent", "claimed", "delivered", "settled"]
Phases = tuple[tuple[str, str], ...]
"""Each phase so far, such as `cooling`, with its latest detail."""


@dataclass(frozen=True)
class AttemptRecord:
    id: int
    run_id: int
    task_id: int
    number: int
    state: AttemptState
    device: str | None
    """The name that it had."""
    device_id: str | None
    slots: tuple[str, ...]
    inputs_index: int
    token: int
    worker: str | None
    leased_at: float
    heartbeat_at: float
    ended_at: float | None
    phases: Phases
    judgement: Judgement | None
    facts: DeviceFacts | None
    build_hash: str | None
    model_hash: str | None
    expired: bool
    rebooted: bool


# What runs for every attempt is built once: building a statement takes longer than running it.
_UPDATE = attempts.update().where(attempts.c.id == sa.bindparam("attempt"))
_CLAIM = _UPDATE.where(attempts.c.state == "sent", attempts.c.worker == sa.bindparam("by")).returning(
    attempts
)
_IS_CURRENT = sa.exists().where(tasks.c.id == attempts.c.task_id, tasks.c.attempt_id == attempts.c.id)
_UPDATE_CLAIMED = _UPDATE.where(attempts.c.state == "claimed")
_UPDATE_EXPIRED = _UPDATE.where(attempts.c.expired, _IS_CURRENT)
_SAVE_EVIDENCE = evidence.insert()


def _records(tx: Transaction, *conditions: sa.ColumnElement[bool]) -> list[AttemptRecord]:
    rows = tx.execute(sa.select(attempts).where(*conditions)).mappings()
    # Sorted here: an ORDER BY would tempt the planner to walk every attempt by its id.
    return sorted((AttemptRecord(**row) for row in rows), key=lambda attempt: attempt.id)


def get(tx: Transaction, attempt_id: int) -> AttemptRecord:
    found = _records(tx, attempts.c.id == attempt_id)
    if not found:
        raise UserError(f"there is no attempt {show_id('attempt', attempt_id)}. `farm show TASK` lists them.")
    return found[0]


def of_task(tx: Transaction, task_id: int) -> list[AttemptRecord]:
    return _records(tx, attempts.c.task_id == task_id)


def of_run(
    tx: Transaction, run_id: int, *, after: int = 0, also: Collection[int] = ()
) -> list[AttemptRecord]:
    newer = _records(tx, attempts.c.run_id == run_id, attempts.c.id > after)
    return [*_records(tx, attempts.c.id.in_(also)), *newer]


def newest_of_run(tx: Transaction, run_id: int) -> int:
    return int(tx.scalar(sa.select(sa.func.max(attempts.c.id)).where(attempts.c.run_id == run_id)) or 0)


def recent_verdicts(tx: Transaction, count: int) -> list[Verdict]:
    judgements = tx.execute(
        sa.select(attempts.c.judgement).order_by(attempts.c.id.desc()).limit(count)
    ).scalars()
    return [judgement.verdict for judgement in judgements if judgement]


def in_state(tx: Transaction, *states: AttemptState, worker: str | None = None) -> list[AttemptRecord]:
    return _records(tx, attempts.c.state.in_(states), attempts.c.worker == worker if worker else sa.true())


def silent(tx: Transaction, seconds: float) -> list[AttemptRecord]:
    return _records(tx, attempts.c.state == "claimed", attempts.c.heartbeat_at < tx.now - seconds)


def undeliverable(tx: Transaction) -> list[AttemptRecord]:
    """Sent to a worker that has since gone or is draining, or for a run that is cancelled or overdue."""
    over = runs.c.cancelled | (runs.c.deadline_at < tx.now)
    cancelled = sa.exists().where(runs.c.id == attempts.c.run_id, over)
    return _records(
        tx, attempts.c.state == "sent", attempts.c.worker.not_in(workers.taking_work(tx)) | cancelled
    )


def claim(tx: Transaction, attempt_id: int, worker: str) -> AttemptRecord | None:
    """Compare-and-set, so that a repeated message does nothing."""
    values = {"attempt": attempt_id, "by": worker, "state": "claimed", "heartbeat_at": tx.now}
    row = tx.execute(_CLAIM, values).mappings().first()
    return AttemptRecord(**row) if row else None


def renew_unclaimed(tx: Transaction, seconds: float) -> list[tuple[int, str]]:
    """The id and worker of each attempt that was sent longer ago. They count as sent just now."""
    overdue = attempts.update().where(attempts.c.state == "sent", attempts.c.heartbeat_at < tx.now - seconds)
    rows = tx.execute(overdue.values(heartbeat_at=tx.now).returning(attempts.c.id, attempts.c.worker))
    return sorted((row.id, row.worker) for row in rows)


def heartbeat(tx: Transaction, phases: Mapping[int, Phases]) -> dict[int, Literal["cancelled", "lost"]]:
    """Keeps the leases alive, and returns the attempts that must stop, with why."""
    rows = [{"attempt": key, "phases": value, "heartbeat_at": tx.now} for key, value in phases.items()]
    tx.execute(_UPDATE_CLAIMED, rows)
    status = (
        sa.select(attempts.c.id, runs.c.cancelled, tasks.c.attempt_id != attempts.c.id)
        .join_from(attempts, tasks)
        .join(runs, runs.c.id == attempts.c.run_id)
        .where(attempts.c.id.in_(phases))
    )
    return {
        attempt_id: "cancelled" if cancelled else "lost"
        for attempt_id, cancelled, leased_again in tx.execute(status)
        if cancelled or leased_again
    }


def deliver(
    tx: Transaction, attempt_id: int, found: Evidence, judgement: Judgement, phases: Phases = ()
) -> bool:
    """Stores the evidence once. A late delivery counts unless the task has been leased again."""
    values = outcome(tx, found, judgement)
    values |= {"attempt": attempt_id, "state": "delivered", "expired": False, "phases": phases}
    # An attempt that was cut short has nothing to add to its own expiry.
    statements = [_UPDATE_CLAIMED, _UPDATE_EXPIRED] if found.ending == "completed" else [_UPDATE_CLAIMED]
    if not any(tx.execute(statement, values).rowcount for statement in statements):
        return False
    save_evidence(tx, [(attempt_id, found)])
    tx.wakes_scheduler = True
    return True


def outcome(tx: Transaction, found: Evidence, judgement: Judgement) -> dict[str, Any]:
    build, model = found.inputs.build, found.inputs.model
    return {
        "ended_at": tx.now,
        "judgement": judgement,
        "facts": found.device,
        "build_hash": build.digest or None if build else None,
        "model_hash": model.digest or None if model else None,
    }


def expire(tx: Transaction, attempt_id: int, ruling: Judgement) -> None:
    """Delivers a ruling in place of the evidence that never came."""
    _update(tx, attempt_id, state="delivered", expired=True, judgement=ruling, ended_at=tx.now)


def settle(tx: Transaction, attempt_ids: Collection[int]) -> None:
    tx.execute(attempts.update().where(attempts.c.id.in_(attempt_ids)).values(state="settled"))


def withdraw(tx: Transaction, attempt: AttemptRecord) -> None:
    """Forgets an attempt that never reached the engine, so that it costs its task nothing."""
    tx.execute(evidence.delete().where(evidence.c.attempt_id == attempt.id))
    tx.execute(attempts.delete().where(attempts.c.id == attempt.id))
    before = (
        sa.select(sa.func.max(attempts.c.id)).where(attempts.c.task_id == attempt.task_id).scalar_subquery()
    )
    restored = {"state": "queued", "attempts": tasks.c.attempts - 1, "attempt_id": before}
    tx.execute(tasks.update().where(tasks.c.id == attempt.task_id).values(restored))


def mark_rebooted(tx: Transaction, attempt_id: int) -> bool:
    """False if its run has been deleted."""
    return bool(
        tx.execute(attempts.update().where(attempts.c.id == attempt_id).values(rebooted=True)).rowcount
    )


def rejudge(tx: Transaction, attempt_id: int, judgement: Judgement) -> None:
    _update(tx, attempt_id, judgement=judgement)


def save_evidence(tx: Transaction, found: Sequence[tuple[int, Evidence]]) -> None:
    rows = [
        {"attempt_id": key, "zlib_json": zlib.compress(item.model_dump_json().encode(), 3)}
        for key, item in found
    ]
    tx.execute(_SAVE_EVIDENCE, rows)


def load_evidence(tx: Transaction, attempt_id: int) -> Evidence | None:
    """None where none was delivered, `farm gc` has removed it, or it is damaged."""
    packed = tx.scalar(sa.select(evidence.c.zlib_json).where(evidence.c.attempt_id == attempt_id))
    try:
        return Evidence.model_validate_json(zlib.decompress(packed)) if packed else None
    except (zlib.error, ValidationError, TypeError):
        logging.getLogger(__name__).warning(
            "the stored evidence of %s is damaged, and is left out", show_id("attempt", attempt_id)
        )
        return None


def _update(tx: Transaction, attempt_id: int, **values: Any) -> None:
    tx.execute(_UPDATE, {"attempt": attempt_id, **values})
