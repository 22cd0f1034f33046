"""Free slots, the tasks that could use them, and the lease that joins the two."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import starmap

import sqlalchemy as sa

from farm.model.task import TaskSpec
from farm.store import tasks as task_store
from farm.store import workers
from farm.store.columns import Json
from farm.store.database import Transaction
from farm.store.tables import attempts, devices, pool_members, pools, runs, slots, tasks

# Tokens follow the clock, so that they keep rising after a store is restored from a backup.
_TOKEN_EPOCH = 1_750_000_000


@dataclass(frozen=True)
class FreeSlot:
    """A free slot, and a pool with queued tasks that its device belongs to."""

    device: str
    device_name: str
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
    attempts: int
    model_hashes: tuple[str | None, ...]


@dataclass(frozen=True)
class Allocation:
    task: Candidate
    free_slot: FreeSlot
    slots: tuple[str, ...]


@dataclass(frozen=True)
class Lease:
    attempt_id: int
    worker: str


_SPEC, _KNOWN_SPECS = Json(TaskSpec), 1024
# Ordered as the index is, so that a long queue costs no more than a short one.
_QUEUED = (
    sa.select(
        *(tasks.c[name] for name in list(Candidate.__dataclass_fields__)[:-1]),
        sa.type_coerce(tasks.c.spec, sa.Text),
    )
    .where(tasks.c.pool_id == sa.bindparam("pool"), tasks.c.state == "queued")
    .order_by(tasks.c.pinned_device, tasks.c.id)
)
_PINNED = _QUEUED.where(tasks.c.pinned_device.in_(sa.bindparam("devices")))
_UNPINNED = _QUEUED.where(tasks.c.pinned_device.is_(None)).limit(sa.bindparam("limit", type_=sa.Integer))
_TAKE_SLOT = slots.update().where(slots.c.device == sa.bindparam("of"), slots.c.name == sa.bindparam("slot"))
_PIN_GROUP = tasks.update().where(tasks.c.group_id == sa.bindparam("group"), tasks.c.state != "done")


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
            devices.c.name,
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
    return list(starmap(FreeSlot, tx.execute(query)))


def with_pinned_tasks(tx: Transaction, device_ids: Collection[str]) -> set[str]:
    pinned = sa.select(tasks.c.pinned_device).where(
        tasks.c.pinned_device.in_(device_ids), tasks.c.state == "queued"
    )
    return set(tx.execute(pinned.distinct()).scalars())


def candidates(tx: Transaction, pool_id: int, device_ids: Collection[str], limit: int) -> list[Candidate]:
    """The pool's tasks that are pinned to one of these devices, then its first few others."""
    rows = [
        *(tx.execute(_PINNED, {"pool": pool_id, "devices": list(device_ids)}) if device_ids else ()),
        *tx.execute(_UNPINNED, {"pool": pool_id, "limit": limit}),
    ]
    return [Candidate(*row[:-1], model_hashes=_model_hashes(row[-1])) for row in rows]  # type: ignore[misc]


@lru_cache(_KNOWN_SPECS)
def _model_hashes(spec: str) -> tuple[str | None, ...]:
    """The head of a queue is looked at in step after step."""
    return tuple(each.model and each.model.digest for each in _SPEC.read(spec).inputs)


def slot_counts(tx: Transaction, device_ids: Collection[str]) -> dict[str, int]:
    query = sa.select(slots.c.device, sa.func.count()).where(slots.c.device.in_(device_ids))
    return {device: count for device, count in tx.execute(query.group_by(slots.c.device))}  # noqa: C416


def grant(tx: Transaction, allocations: Sequence[Allocation]) -> list[Lease]:
    if not allocations:
        return []
    tokens = _new_tokens(tx, {each.free_slot.device for each in allocations})
    rows = [_new_attempt(tx, each, tokens[each.free_slot.device]) for each in allocations]
    inserted = tx.execute(attempts.insert().returning(attempts.c.task_id, attempts.c.id), rows)
    ids = {row.task_id: row.id for row in inserted}
    leased, taken, pinned = [], [], []
    for each in allocations:
        task, device, attempt_id = each.task, each.free_slot.device, ids[each.task.id]
        leased.append(
            {"task": task.id, "state": "leased", "attempt_id": attempt_id, "attempts": task.attempts + 1}
        )
        holder = {"attempt_id": attempt_id, "model_hash": task.model_hashes[each.free_slot.inputs_index]}
        taken += [{"of": device, "slot": slot, **holder} for slot in each.slots]
        if task.group_id is not None:
            pinned.append({"group": task.group_id, "pinned_device": device, "pinned_slots": each.slots})
    tx.execute(task_store.UPDATE, leased)
    tx.execute(_TAKE_SLOT, taken)
    if pinned:
        tx.execute(_PIN_GROUP, pinned)
    return [Lease(ids[each.task.id], each.free_slot.worker) for each in allocations]


def _new_tokens(tx: Transaction, device_ids: Collection[str]) -> dict[str, int]:
    """Slots that are leased together share one, since a token is only compared with those of its own slot."""
    floor = int(tx.now) - _TOKEN_EPOCH
    raised = sa.case((devices.c.token < floor, floor), else_=devices.c.token + 1)
    statement = devices.update().where(devices.c.id.in_(device_ids)).values(token=raised)
    return dict(tx.execute(statement.returning(devices.c.id, devices.c.token)).all())


def _new_attempt(tx: Transaction, allocation: Allocation, token: int) -> dict[str, object]:
    free_slot = allocation.free_slot
    return {
        "run_id": free_slot.run_id,
        "task_id": allocation.task.id,
        "number": allocation.task.attempts + 1,
        "state": "sent",
        "device": free_slot.device_name,
        "device_id": free_slot.device,
        "slots": allocation.slots,
        "inputs_index": free_slot.inputs_index,
        "token": token,
        "worker": free_slot.worker,
        "leased_at": tx.now,
        "heartbeat_at": tx.now,
    }


def release(tx: Transaction, attempt_ids: Collection[int]) -> None:
    held = slots.update().where(slots.c.attempt_id.in_(attempt_ids))
    tx.execute(
        held.values(attempt_id=None, last_attempt_id=slots.c.attempt_id, free_at=tx.now, busy_reason=None)
    )


def has_other_device(tx: Transaction, pool_id: int, besides: Collection[str]) -> bool:
    other = sa.exists().where(
        pool_members.c.pool_id == pool_id,
        pool_members.c.device == devices.c.id,
        devices.c.id.not_in(besides),
        in_service(tx),
    )
    return bool(tx.scalar(sa.select(other)))
