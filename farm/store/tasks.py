"""Tasks, on their way from blocked through queued and leased to done."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from farm.model.errors import UserError
from farm.model.ids import show_id
from farm.model.plan import PlannedTask
from farm.model.result import TaskState
from farm.model.task import TaskSpec
from farm.model.verdict import Judgement, Verdict
from farm.store.database import Transaction
from farm.store.tables import runs, tasks, waits

WAITING = ("blocked", "queued")
OPEN = (*WAITING, "leased")

_BATCH = 2000


@dataclass(frozen=True)
class TaskRecord:
    id: int
    run_id: int
    pool_id: int
    group_id: int | None
    spec: TaskSpec
    state: TaskState
    pinned_device: str | None
    pinned_slots: tuple[str, ...] | None
    attempt_id: int | None
    judgement: Judgement | None
    ruled: bool


@dataclass(frozen=True)
class TaskEnd:
    task: TaskRecord
    judgement: Judgement
    ruled: bool = False


_RECORD = sa.select(*(tasks.c[name] for name in TaskRecord.__dataclass_fields__)).order_by(tasks.c.id)
UPDATE = tasks.update().where(tasks.c.id == sa.bindparam("task"))
"""Sets the columns that its other parameters name."""
# Once in a transaction: PostgreSQL gets slower with each update of the same row.
_MARK_REVISED = (
    runs.update()
    .where(runs.c.id == sa.select(tasks.c.run_id).where(tasks.c.id == sa.bindparam("task")).scalar_subquery())
    .where(runs.c.revised_at.is_distinct_from(sa.bindparam("now")))
    .values(revised_at=sa.bindparam("now"))
)


def insert_planned(
    tx: Transaction, run_id: int, pool_ids: Sequence[int], planned: Sequence[PlannedTask]
) -> list[int]:
    ids: list[int] = []
    for start in range(0, len(planned), _BATCH):
        rows = [
            new_row(run_id, pool_ids[task.pool], task.spec, "blocked" if task.waits_for else "queued")
            for task in planned[start : start + _BATCH]
        ]
        ids += insert(tx, rows)
    # A group is known by its first task.
    first_of: dict[int, int] = {}
    grouped = [
        {"task": task_id, "group_id": first_of.setdefault(task.group, task_id)}
        for task_id, task in zip(ids, planned, strict=True)
        if task.group is not None
    ]
    if grouped:
        tx.execute(UPDATE, grouped)
    if links := [
        {"task_id": ids[i], "for_id": ids[j]} for i, task in enumerate(planned) for j in task.waits_for
    ]:
        tx.execute(waits.insert(), links)
    return ids


def new_row(run_id: int, pool_id: int, spec: TaskSpec, state: TaskState) -> dict[str, Any]:
    return {
        "run_id": run_id,
        "pool_id": pool_id,
        "spec": spec,
        "model": spec.model,
        "slots_needed": spec.count("npus") or 1,
        "expects_failures": bool(spec.expected_failures),
        "state": state,
    }


def insert(tx: Transaction, rows: Sequence[dict[str, Any]]) -> Sequence[int]:
    return (
        tx.execute(tasks.insert().returning(tasks.c.id, sort_by_parameter_order=True), rows).scalars().all()
    )


def append_to_group(tx: Transaction, last: TaskRecord, round_tasks: Sequence[tuple[int, TaskSpec]]) -> None:
    """Adds a round, as pools and specs, in which each task waits for the one before."""
    pin = {"group_id": last.group_id, "pinned_device": last.pinned_device, "pinned_slots": last.pinned_slots}
    rows = [
        new_row(last.run_id, pool_id, spec, "blocked" if position else "queued") | pin
        for position, (pool_id, spec) in enumerate(round_tasks)
    ]
    ids = insert(tx, rows)
    tx.execute(waits.insert(), [{"task_id": ids[i], "for_id": ids[i - 1]} for i in range(1, len(ids))])


def get(tx: Transaction, task_id: int) -> TaskRecord:
    found = _records(tx, tasks.c.id == task_id)
    if not found:
        raise UserError(f"there is no task {show_id('task', task_id)}. `farm results` lists a run's tasks.")
    return found[0]


def among(tx: Transaction, task_ids: Collection[int]) -> list[TaskRecord]:
    return _records(tx, tasks.c.id.in_(task_ids))


def of_run(tx: Transaction, run_id: int) -> list[TaskRecord]:
    return _records(tx, tasks.c.run_id == run_id)


def specs_of(tx: Transaction, task_ids: Collection[int]) -> dict[int, TaskSpec]:
    return {
        row.id: row.spec
        for row in tx.execute(sa.select(tasks.c.id, tasks.c.spec).where(tasks.c.id.in_(task_ids)))
    }


def waits_in_run(tx: Transaction, run_id: int) -> list[tuple[int, int]]:
    """Each is a task, and one that it waits for."""
    query = sa.select(waits).join(tasks, tasks.c.id == waits.c.task_id).where(tasks.c.run_id == run_id)
    return [(row.task_id, row.for_id) for row in tx.execute(query)]


def in_group(tx: Transaction, group_id: int) -> list[TaskRecord]:
    return _records(tx, tasks.c.group_id == group_id)


def count_groups(tx: Transaction, run_id: int) -> int:
    return int(
        tx.scalar(sa.select(sa.func.count(tasks.c.group_id.distinct())).where(tasks.c.run_id == run_id)) or 0
    )


def blocked_by(tx: Transaction, *task_ids: int) -> list[TaskRecord]:
    waiting = sa.select(waits.c.task_id).where(waits.c.for_id.in_(task_ids))
    return _records(tx, tasks.c.id.in_(waiting) & (tasks.c.state == "blocked"))


def awaited_by(tx: Transaction, task_id: int) -> list[TaskRecord]:
    return _records(tx, tasks.c.id.in_(sa.select(waits.c.for_id).where(waits.c.task_id == task_id)))


def _records(tx: Transaction, condition: sa.ColumnElement[bool]) -> list[TaskRecord]:
    return [TaskRecord(**row) for row in tx.execute(_RECORD.where(condition)).mappings()]


def enqueue(tx: Transaction, task_id: int, *, avoid: str | None = None) -> None:
    _update(tx, task_id, state="queued", avoid_device=avoid, verdict=None, judgement=None, ended_at=None)


def pin(tx: Transaction, task_id: int, device: str | None, slots: Sequence[str] | None) -> None:
    _update(tx, task_id, pinned_device=device, pinned_slots=slots)


def unpin(tx: Transaction, device_ids: Collection[str]) -> None:
    pinned = tasks.c.pinned_device.in_(device_ids) & (tasks.c.state == "queued")
    tx.execute(tasks.update().where(pinned).values(pinned_device=None, pinned_slots=None))


def end(tx: Transaction, task_id: int, judgement: Judgement, *, ruled: bool = False) -> None:
    """`ruled` marks a judgement that no attempt's evidence gives."""
    _update(tx, task_id, **_ended(tx, judgement, ruled))


def end_each(tx: Transaction, endings: Sequence[TaskEnd]) -> None:
    tx.execute(UPDATE, [{"task": each.task.id, **_ended(tx, each.judgement, each.ruled)} for each in endings])


def end_waiting(tx: Transaction, run_id: int, ruling: Judgement, *, pool_id: int | None = None) -> None:
    waiting = (tasks.c.run_id == run_id) & tasks.c.state.in_(WAITING)
    waiting = waiting if pool_id is None else waiting & (tasks.c.pool_id == pool_id)
    tx.execute(tasks.update().where(waiting).values(_ended(tx, ruling, True)))


def first_queued(tx: Transaction, pool_id: int) -> TaskSpec | None:
    queued = sa.select(tasks.c.spec).where(
        tasks.c.pool_id == pool_id, tasks.c.state == "queued", tasks.c.pinned_device.is_(None)
    )
    spec: TaskSpec | None = tx.scalar(queued.order_by(tasks.c.pinned_device, tasks.c.id).limit(1))
    return spec


def waiting_in_pool(tx: Transaction, pool_id: int) -> list[TaskRecord]:
    return _records(tx, (tasks.c.pool_id == pool_id) & tasks.c.state.in_(WAITING))


def waiting_in_run(tx: Transaction, run_id: int, limit: int) -> list[TaskRecord]:
    query = _RECORD.where(tasks.c.run_id == run_id, tasks.c.state.in_(WAITING)).limit(limit)
    return [TaskRecord(**row) for row in tx.execute(query).mappings()]


def open_counts(tx: Transaction, run_ids: Collection[int]) -> dict[str, int]:
    query = sa.select(tasks.c.state, sa.func.count()).where(
        tasks.c.run_id.in_(run_ids), tasks.c.state.in_(OPEN)
    )
    return dict.fromkeys(OPEN, 0) | dict(tx.execute(query.group_by(tasks.c.state)).all())


def revise(tx: Transaction, task_id: int, judgement: Judgement) -> None:
    _update(tx, task_id, verdict=judgement.verdict, judgement=judgement)
    tx.execute(_MARK_REVISED, {"task": task_id, "now": tx.now})


def revive(tx: Transaction, run_id: int, verdicts: Collection[Verdict]) -> int:
    """Puts the run's tasks with these verdicts back in line, each behind what it waited for."""
    chosen = (tasks.c.run_id == run_id) & tasks.c.verdict.in_(verdicts)
    afresh = {"verdict": None, "judgement": None, "ended_at": None, "ruled": False}
    count = tx.execute(tasks.update().where(chosen).values(state="queued", **afresh)).rowcount
    other = tasks.alias("other")
    held_up = sa.exists().where(
        waits.c.task_id == tasks.c.id, waits.c.for_id == other.c.id, other.c.state != "done"
    )
    queued = (tasks.c.run_id == run_id) & (tasks.c.state == "queued")
    tx.execute(tasks.update().where(queued, held_up).values(state="blocked"))
    return count


def _ended(tx: Transaction, judgement: Judgement, ruled: bool) -> dict[str, Any]:
    return {
        "state": "done",
        "verdict": judgement.verdict,
        "judgement": judgement,
        "ruled": ruled,
        "ended_at": tx.now,
    }


def _update(tx: Transaction, task_id: int, **values: Any) -> None:
    tx.execute(UPDATE, {"task": task_id, **values})
