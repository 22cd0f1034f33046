"""Counting and paging through a run's tasks by its indexes alone. No task's documents are read."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from farm.store.columns import Condition
from farm.store.database import Transaction
from farm.store.tables import WAS_RETRIED, tasks
from farm.store.tasks import WAITING


@dataclass(frozen=True)
class Listing:
    """Some tasks of one run or of several: run by run, and in each job's order."""

    run_ids: Sequence[int]
    standing: str | None = None
    """Only those with this verdict, or those that are `running` or `waiting`."""
    among: Collection[int] | None = None


def counts(tx: Transaction, listing: Listing) -> Counter[str]:
    """By standing."""
    found = Counter[str]()
    group = tasks.c.run_id, tasks.c.state, tasks.c.verdict
    query = sa.select(*group, sa.func.count()).where(tasks.c.run_id.in_(listing.run_ids), *_only(listing))
    for _, state, verdict, count in tx.execute(query.group_by(*group)):
        found[verdict or ("running" if state == "leased" else "waiting")] += count
    return found


def task_ids(tx: Transaction, listing: Listing, *, start: int = 0, limit: int) -> list[int]:
    return _slice(tx, listing.run_ids, _only(listing), start, limit)


def retried(tx: Transaction, listing: Listing, *, limit: int) -> tuple[list[int], int]:
    """The first tasks with an attempt that did not count, and how many there are."""
    conditions = [WAS_RETRIED, *_only(listing)]
    total = _count(tx, tasks.c.run_id.in_(listing.run_ids), *conditions)
    return _slice(tx, listing.run_ids, conditions, 0, limit) if total else [], total


def _slice(
    tx: Transaction,
    run_ids: Sequence[int],
    conditions: Sequence[Condition],
    start: int,
    limit: int,
) -> list[int]:
    """One run at a time, because an index gives the order only within a run."""
    found: list[int] = []
    for run_id in run_ids:
        own = (tasks.c.run_id == run_id, *conditions)
        query = sa.select(tasks.c.id).where(*own).order_by(tasks.c.id)
        found += tx.execute(query.offset(start).limit(limit - len(found))).scalars()
        if len(found) == limit:
            break
        start = 0 if found or not start else start - _count(tx, *own)
    return found


def _count(tx: Transaction, *conditions: Condition) -> int:
    return tx.execute(sa.select(sa.func.count()).select_from(tasks).where(*conditions)).scalar_one()


def _only(listing: Listing) -> list[Condition]:
    conditions: list[Condition] = []
    if listing.standing in ("running", "waiting"):
        conditions.append(tasks.c.state.in_(WAITING if listing.standing == "waiting" else ["leased"]))
    elif listing.standing:
        conditions += [tasks.c.state == "done", tasks.c.verdict == listing.standing]
    if listing.among is not None:
        # They may be more than a statement can have parameters.
        conditions.append(tasks.c.id.in_(sa.bindparam("among", list(listing.among), literal_execute=True)))
    return conditions
