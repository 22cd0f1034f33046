"""The state of each bisection, and which process attends to it."""

from collections.abc import Collection
from typing import Any

import sqlalchemy as sa

from farm.model.bisection import Bisection
from farm.store.database import Transaction
from farm.store.tables import bisections, pool_members

ATTENDANCE_SECONDS = 15
"""An attendant that has been silent for this long has died."""


def create(tx: Transaction, run_id: int, search: Bisection) -> None:
    tx.execute(bisections.insert().values(run_id=run_id, search=search, attended_at=tx.now))


def find(tx: Transaction, run_id: int) -> Bisection | None:
    found: Bisection | None = tx.scalar(sa.select(bisections.c.search).where(bisections.c.run_id == run_id))
    return found


def save(tx: Transaction, run_id: int, search: Bisection) -> None:
    _update(tx, run_id, search=search)


def is_open(tx: Transaction, run_id: int) -> bool:
    return bool(tx.scalar(sa.select(~bisections.c.finished).where(bisections.c.run_id == run_id)))


def set_finished(tx: Transaction, run_id: int, *, finished: bool) -> None:
    _update(tx, run_id, finished=finished)
    tx.wakes_scheduler = True


def attend(tx: Transaction, run_id: int, attendant: str) -> bool:
    """Takes it up or renews the claim, unless another process has it."""
    free = bisections.c.attendant.is_(None) | (bisections.c.attendant == attendant) | _is_silent(tx)
    claim = bisections.update().where(bisections.c.run_id == run_id, free)
    return bool(tx.execute(claim.values(attendant=attendant, attended_at=tx.now)).rowcount)


def leave(tx: Transaction, run_id: int, attendant: str) -> None:
    own = bisections.update().where(bisections.c.run_id == run_id, bisections.c.attendant == attendant)
    tx.execute(own.values(attendant=None, attended_at=0))


def unattended(tx: Transaction, run_ids: Collection[int]) -> set[int]:
    query = sa.select(bisections.c.run_id).where(bisections.c.run_id.in_(run_ids), ~bisections.c.finished)
    return set(tx.execute(query.where(_is_silent(tx))).scalars())


def keep_on(tx: Transaction, pool_id: int, device_id: str) -> None:
    """Takes the other devices out of a cell's pool: its figures must all come from one."""
    members = pool_members.c.pool_id == pool_id
    if tx.scalar(sa.select(sa.exists().where(members, pool_members.c.device == device_id))):
        tx.execute(pool_members.delete().where(members, pool_members.c.device != device_id))


def _is_silent(tx: Transaction) -> sa.ColumnElement[bool]:
    return bisections.c.attended_at < tx.now - ATTENDANCE_SECONDS


def _update(tx: Transaction, run_id: int, **values: Any) -> None:
    tx.execute(bisections.update().where(bisections.c.run_id == run_id).values(values))
