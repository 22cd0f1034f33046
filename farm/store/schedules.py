"""Schedules, and the record of each slot that came due."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal

import sqlalchemy as sa

from farm.model.errors import UserError, did_you_mean
from farm.store.database import Transaction
from farm.store.tables import firings, runs, schedules

FiringState = Literal["planning", "fired", "skipped", "failed"]


@dataclass(frozen=True)
class Schedule:
    name: str
    cron: str
    time_zone: str
    job: str
    job_text: bytes
    """For a scheduler on a host that lacks the file."""
    variables: Mapping[str, str]
    deadline: float
    newest: bool
    next_at: float


@dataclass(frozen=True)
class Firing:
    schedule: str
    due_at: float
    state: FiringState
    heartbeat_at: float
    run_id: int | None = None
    detail: str | None = None


def every(tx: Transaction) -> list[Schedule]:
    return [Schedule(**row) for row in tx.execute(sa.select(schedules).order_by(schedules.c.name)).mappings()]


def get(tx: Transaction, name: str) -> Schedule:
    known = {each.name: each for each in every(tx)}
    if name not in known:
        raise UserError(f"there is no schedule '{name}'.{did_you_mean(name, known)}")
    return known[name]


def save(tx: Transaction, schedule: Schedule) -> None:
    tx.execute(schedules.delete().where(schedules.c.name == schedule.name))
    tx.execute(schedules.insert().values(asdict(schedule)))


def remove(tx: Transaction, name: str) -> None:
    tx.execute(schedules.delete().where(schedules.c.name == name))
    tx.execute(firings.delete().where(firings.c.schedule == name))


def set_next(tx: Transaction, name: str, at: float) -> None:
    tx.execute(schedules.update().where(schedules.c.name == name).values(next_at=at))


def unfinished_run(tx: Transaction, name: str) -> int | None:
    found: int | None = tx.scalar(
        sa.select(runs.c.id).where(runs.c.schedule == name, runs.c.ended_at.is_(None))
    )
    return found


def has_fired(tx: Transaction, name: str, due_at: float) -> bool:
    return bool(tx.scalar(sa.select(sa.exists().where(_is(name, due_at)))))


def add_firing(tx: Transaction, firing: Firing) -> None:
    tx.execute(firings.insert().values(asdict(firing)))


def in_planning(tx: Transaction) -> list[Firing]:
    return _firings(tx, sa.select(firings).where(firings.c.state == "planning"))


def last_firing(tx: Transaction, name: str) -> Firing | None:
    query = sa.select(firings).where(firings.c.schedule == name).order_by(firings.c.due_at.desc()).limit(1)
    return next(iter(_firings(tx, query)), None)


def update_firing(tx: Transaction, firing: Firing, **values: Any) -> bool:
    """False if it is no longer being planned: another scheduler has finished it."""
    planning = _is(firing.schedule, firing.due_at) & (firings.c.state == "planning")
    return bool(tx.execute(firings.update().where(planning).values(heartbeat_at=tx.now, **values)).rowcount)


def _is(name: str, due_at: float) -> sa.ColumnElement[bool]:
    return (firings.c.schedule == name) & (firings.c.due_at == due_at)


def _firings(tx: Transaction, query: sa.Select[Any]) -> list[Firing]:
    return [Firing(**row) for row in tx.execute(query).mappings()]
