"""The waiting tasks, counted by what decides where they may run. No task's documents are read."""

from collections.abc import Collection
from typing import NamedTuple

import sqlalchemy as sa

from farm.store.database import Transaction
from farm.store.tables import tasks, waits
from farm.store.tasks import WAITING


class Line(NamedTuple):
    """The tasks in one line wait for the same devices."""

    run_id: int
    pool_id: int
    state: str
    pinned_device: str
    """Empty if any device of the pool will do."""
    slots_needed: int


_PINNED = sa.func.coalesce(tasks.c.pinned_device, sa.literal_column("''"))
_LINE = (*tasks.c["run_id", "pool_id", "state"], _PINNED, tasks.c.slots_needed)


def lines(tx: Transaction, run_ids: Collection[int]) -> dict[Line, int]:
    """With their lengths, the oldest first."""
    query = sa.select(*_LINE, sa.func.count()).where(tasks.c.run_id.in_(run_ids), tasks.c.state.in_(WAITING))
    rows = tx.execute(query.group_by(*_LINE).order_by(sa.func.min(tasks.c.id)))
    return {Line(*row[:-1]): row[-1] for row in rows}


def first_in(tx: Transaction, line: Line, limit: int) -> list[int]:
    query = sa.select(tasks.c.id).where(
        tasks.c.pool_id == line.pool_id,
        tasks.c.state == line.state,
        tasks.c.pinned_device == (line.pinned_device or None),
        tasks.c.slots_needed == line.slots_needed,
    )
    return list(tx.execute(query.order_by(tasks.c.id).limit(limit)).scalars())


def behind(tx: Transaction, ahead: Collection[Line]) -> dict[int, Line]:
    """The tasks that wait for one in these lines, directly or through others."""
    in_line = tasks.c.pool_id.in_({line.pool_id for line in ahead}) & sa.tuple_(*_LINE).in_(ahead)
    direct = sa.select(waits.c.task_id).join(tasks, tasks.c.id == waits.c.for_id).where(in_line)
    found = direct.cte("behind", recursive=True)
    found = found.union(sa.select(waits.c.task_id).join(found, found.c.task_id == waits.c.for_id))
    query = sa.select(tasks.c.id, *_LINE).join(found, found.c.task_id == tasks.c.id)
    return {row[0]: Line(*row[1:]) for row in tx.execute(query.where(tasks.c.state == "blocked"))}
