"""Alerts, and how far each scheduled run's report has got."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import sqlalchemy as sa

from farm.model.ids import show_id
from farm.model.metric import Direction
from farm.model.result import timestamp
from farm.store.database import Transaction
from farm.store.tables import alerts, runs

AlertKind = Direction | Literal["verdict", "flaky", "lost"]


@dataclass(frozen=True)
class NewAlert:
    series: str
    kind: AlertKind
    run_id: int
    """The first run at the new level, or with the new verdict."""
    message: str


@dataclass(frozen=True)
class Alert(NewAlert):
    id: int
    raised_by: int
    raised_at: float
    acknowledged_at: float | None
    acknowledgement: str | None

    def as_json(self) -> dict[str, Any]:
        return {
            "alert": self.id,
            "kind": self.kind,
            "series": self.series,
            "since": show_id("run", self.run_id),
            "raised_by": show_id("run", self.raised_by),
            "message": self.message,
            "raised_at": timestamp(self.raised_at),
            "acknowledged_at": timestamp(self.acknowledged_at),
            "acknowledgement": self.acknowledgement,
        }


def newest(tx: Transaction, *, limit: int = 100, acknowledged: bool = False) -> list[Alert]:
    """The open ones, newest first. With `acknowledged`, the others too."""
    query = sa.select(alerts).order_by(alerts.c.id.desc()).limit(limit)
    return _records(tx, query if acknowledged else query.where(alerts.c.acknowledged_at.is_(None)))


def raised_by(tx: Transaction, run_ids: Collection[int]) -> list[Alert]:
    return _records(tx, sa.select(alerts).where(alerts.c.raised_by.in_(run_ids)).order_by(alerts.c.id))


def of_series(tx: Transaction, series: str) -> list[Alert]:
    return _records(tx, sa.select(alerts).where(alerts.c.series == series).order_by(alerts.c.id))


def find(tx: Transaction, number: int) -> Alert | None:
    return next(iter(_records(tx, sa.select(alerts).where(alerts.c.id == number))), None)


def existing(tx: Transaction, ids: Collection[int]) -> set[int]:
    return set(tx.execute(sa.select(alerts.c.id).where(alerts.c.id.in_(ids))).scalars())


def _records(tx: Transaction, query: sa.Select[Any]) -> list[Alert]:
    return [Alert(**row) for row in tx.execute(query).mappings()]


def add(tx: Transaction, new: Sequence[NewAlert], *, by_run: int) -> None:
    """Passes over any that has been raised before."""
    for each in new:
        same = sa.select(alerts.c.id).filter_by(series=each.series, kind=each.kind, run_id=each.run_id)
        if tx.scalar(same) is None:
            tx.execute(alerts.insert().values(**vars(each), raised_by=by_run, raised_at=tx.now))


def acknowledge(tx: Transaction, ids: Collection[int] | None, note: str | None) -> int:
    """Of these alerts, or of all, the open ones. Returns how many."""
    statement = alerts.update().where(alerts.c.acknowledged_at.is_(None))
    statement = statement if ids is None else statement.where(alerts.c.id.in_(ids))
    return tx.execute(statement.values(acknowledged_at=tx.now, acknowledgement=note)).rowcount


def runs_to_report(tx: Transaction) -> Sequence[int]:
    return tx.execute(sa.select(runs.c.id).where(_is_due(tx)).order_by(runs.c.id)).scalars().all()


def claim_report(tx: Transaction, run_id: int, seconds: float) -> bool:
    """Keeps other schedulers, and the next try, away for so long. False if another one was first."""
    statement = runs.update().where(runs.c.id == run_id, _is_due(tx))
    return bool(tx.execute(statement.values(report_retry_at=tx.now + seconds)).rowcount)


def end_report(tx: Transaction, run_id: int) -> None:
    tx.execute(runs.update().where(runs.c.id == run_id).values(reported_at=tx.now))


def _is_due(tx: Transaction) -> sa.ColumnElement[bool]:
    waits = runs.c.reported_at.is_(None) & (sa.func.coalesce(runs.c.report_retry_at, 0) <= tx.now)
    return runs.c.schedule.is_not(None) & runs.c.ended_at.is_not(None) & waits
