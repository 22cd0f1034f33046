"""Free slots, the tasks that could use them, and the lease that joins the two."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from farm.store import workers
from farm.store.database import Transaction
from farm.store.tables import attempts, devices, pool_members, pools, runs, slots, tasks

# Tokens follow the clock, so that they keep rising after a store is restored from a backup.
_TOKEN_EPOCH = 1_750_000_000


@dataclass(frozen=True)
class FreeSlot:
    """A free slot, and a pool with queued tasks that its device belongs to."""

    device: str
    slot: str
    free_at: float
    model_hash: str | None
    worker: str
    pool_id: int
    inputs_index: int
    run_id: int
    priority: int


@dataclass(frozen=True)
class Candidate:
    id: int
    pool_id: int
    group_id: int | None
    slots_needed: int
    pinned_device: str | None
    pinned_slots: tuple[str, ...] | None
    avoid_device: str | None
    model_hashes: tuple[str | None, ...]


@dataclass(frozen=True)
class Lease:
    attempt_id: int
    worker: str


def in_service(tx: Transaction) -> sa.ColumnElement[bool]:
    unreserved = sa.func.coalesce(devices.c.reserved_until, 0) <= tx.now
    return (
        (devices.c.health == "online") & devices.c.disabled_reason.is_(None) & ~devices.c.removed & unreserved
    )


def free_slots(tx: Transaction) -> list[FreeSlot]:
    worker = sa.func.coalesce(runs.c.worker, devices.c.worker)
    query = (
        sa.select(
            slots.c.device,
            slots.c.name,
            slots.c.free_at,
            slots.c.model_hash,
            worker,
            pools.c.id,
            pool_members.c.inputs_index,
            runs.c.id,
            runs.c.priority,
        )
        .join_from(slots, devices)
        .join(pool_members, (pool_members.c.device == slots.c.device) & (pool_members.c.open == sa.true()))
        .join(pools)
        .join(runs)
        .where(slots.c.attempt_id.is_(None), slots.c.free_at <= tx.now, in_service(tx))
        .where(worker.in_(workers.taking_work(tx)))
        .where(sa.exists().where(tasks.c.pool_id == pools.c.id, tasks.c.state == "queued"))
    )
    return [FreeSlot(*row) for row in tx.execute(query)]


def candidates(tx: Transaction, pool_id: int, device_ids: Collection[str], limit: int) -> list[Candidate]:
    """The pool's tasks that are pinned to one of these devices, then its first few others."""
    columns = [tasks.c[name] for name in list(Candidate.__dataclass_fields__)[:-1]]
    queued = sa.select(*columns, tasks.c.spec).where(tasks.c.pool_id == pool_id, tasks.c.state == "queued")
    # Ordered as the index is, so that a long queue costs no more than a short one.
    queued = queued.order_by(tasks.c.pinned_device, tasks.c.id)
    rows = [
        *tx.execute(queued.where(tasks.c.pinned_device.in_(device_ids))),
        *tx.execute(queued.where(tasks.c.pinned_device.is_(None)).limit(limit)),
    ]
    return [
        Candidate(*row[:-1], model_hashes=tuple(i.model and i.model.digest for i in row.spec.inputs))  # type: ignore[misc]
        for row in rows
    ]


def slot_counts(tx: Transaction, device_ids: Collection[str]) -> dict[str, int]:
    query = sa.select(slots.c.device, sa.func.count()).where(slots.c.device.in_(device_ids))
    return {device: count for device, count in tx.execute(query.group_by(slots.c.device))}  # noqa: C416


def grant(tx: Transaction, task: Candidate, free_slot: FreeSlot, slot_names: Sequence[str]) -> Lease:
    floor = int(tx.now) - _TOKEN_EPOCH
    raised = sa.case((devices.c.token < floor, floor), else_=devices.c.token + 1)
    token = tx.scalar(
        devices.update()
        .where(devices.c.id == free_slot.device)
        .values(token=raised)
        .returning(devices.c.token)
    )
    attempt_id: int = tx.execute(
        attempts.insert()
        .values(
            run_id=free_slot.run_id,
            task_id=task.id,
            number=sa.select(tasks.c.attempts + 1).where(tasks.c.id == task.id).scalar_subquery(),
            state="sent",
            device=sa.select(devices.c.name).where(devices.c.id == free_slot.device).scalar_subquery(),
            device_id=free_slot.device,
            slots=tuple(slot_names),
            inputs_index=free_slot.inputs_index,
            token=token,
            worker=free_slot.worker,
            leased_at=tx.now,
            heartbeat_at=tx.now,
        )
        .returning(attempts.c.id)
    ).scalar_one()
    leased = {"state": "leased", "attempt_id": attempt_id, "attempts": tasks.c.attempts + 1}
    tx.execute(tasks.update().where(tasks.c.id == task.id).values(leased))
    taken = slots.update().where(slots.c.device == free_slot.device, slots.c.name.in_(slot_names))
    tx.execute(taken.values(attempt_id=attempt_id, model_hash=task.model_hashes[free_slot.inputs_index]))
    if task.group_id is not None:
        rest = tasks.update().where(tasks.c.group_id == task.group_id, tasks.c.state != "done")
        tx.execute(rest.values(pinned_device=free_slot.device, pinned_slots=tuple(slot_names)))
    return Lease(attempt_id, free_slot.worker)


def release(tx: Transaction, attempt_id: int) -> None:
    held = slots.update().where(slots.c.attempt_id == attempt_id)
    tx.execute(held.values(attempt_id=None, free_at=tx.now, busy_reason=None))


def has_other_device(tx: Transaction, pool_id: int, besides: Collection[str]) -> bool:
    other = sa.exists().where(
        pool_members.c.pool_id == pool_id,
        pool_members.c.device == devices.c.id,
        devices.c.id.not_in(besides),
        in_service(tx),
    )
    return bool(tx.scalar(sa.select(other)))
