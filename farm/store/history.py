"""The runs that make up a job's history."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from farm.model.ids import show_id
from farm.model.provenance import LabelFilter
from farm.store.database import Transaction
from farm.store.runs import among, labelled
from farm.store.tables import attempts, bisections, devices, pool_members, runs, tasks


@dataclass(frozen=True)
class Night:
    """An ended run. Those of one job name and schedule follow each other."""

    run_id: int
    name: str
    schedule: str | None
    created_at: float


def nights(
    tx: Transaction,
    *,
    limit: int,
    name: str | None = None,
    schedule: str | None = None,
    up_to: int | None = None,
    labels: LabelFilter | None = None,
) -> list[Night]:
    """The newest `limit` of each job and schedule, oldest first. An import's date says nothing."""
    age = sa.func.row_number().over(partition_by=(runs.c.name, runs.c.schedule), order_by=runs.c.id.desc())
    query = sa.select(*runs.c["id", "name", "schedule", "created_at"], age.label("age"))
    query = query.where(runs.c.ended_at.is_not(None), runs.c.import_hash.is_(None))
    query = query.where(runs.c.id.not_in(sa.select(bisections.c.run_id)))
    query = query.where(runs.c.name == name) if name else query
    query = query.where(runs.c.schedule == schedule) if schedule else query
    query = query.where(among(labelled(tx, labels))) if labels else query
    ranked = (query.where(runs.c.id <= up_to) if up_to else query).subquery()
    rows = tx.execute(sa.select(ranked).where(ranked.c.age <= limit).order_by(ranked.c.id))
    return [Night(*row[:-1]) for row in rows]


def devices_meant(tx: Transaction, run_ids: Sequence[int]) -> Mapping[str, Collection[str]]:
    """For each task that never ran on a device, the names of those that might have run it."""
    query = (
        sa.select(tasks.c.id, devices.c.name)
        .select_from(tasks.outerjoin(attempts, attempts.c.id == tasks.c.attempt_id))
        .join(pool_members, pool_members.c.pool_id == tasks.c.pool_id)
        .join(devices, devices.c.id == pool_members.c.device)
        .where(tasks.c.run_id.in_(run_ids), attempts.c.facts.is_(None))
    )
    names: dict[str, list[str]] = defaultdict(list)
    for task_id, name in tx.execute(query):
        names[show_id("task", task_id)].append(name)
    return names
