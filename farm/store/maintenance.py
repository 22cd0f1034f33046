"""Work on a whole store: dropping old logs, and copying it into another."""

from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any

import sqlalchemy as sa

from farm.model.errors import UserError
from farm.store import devices, tables
from farm.store.database import Database, Transaction
from farm.store.tables import attempts, evidence, runs, tasks
from farm.store.tasks import OPEN

_BATCH = 500
_NOT_COPIED = (tables.identity, tables.workers)
_DEVICE_IDS = (
    tables.devices.c.id,
    tables.slots.c.device,
    tables.pool_members.c.device,
    *tasks.c["pinned_device", "avoid_device"],
    attempts.c.device_id,
)


def drop_old_evidence(database: Database, older_than: float, *, dry_run: bool) -> tuple[int, int]:
    """Returns how many attempts lose their logs, and the bytes. Results and findings stay."""
    count = size = after = 0
    while True:
        with database.write() as tx:
            old = (
                sa.select(evidence.c.attempt_id, sa.func.length(evidence.c.zlib_json))
                .join_from(evidence, attempts)
                .join(runs, runs.c.id == attempts.c.run_id)
                .where(evidence.c.attempt_id > after, runs.c.ended_at < tx.now - older_than)
            )
            sizes: dict[int, int] = dict(tx.execute(old.order_by(evidence.c.attempt_id).limit(_BATCH)).all())
            if not sizes:
                return count, size
            if not dry_run:
                tx.execute(evidence.delete().where(evidence.c.attempt_id.in_(sizes)))
        count, size, after = count + len(sizes), size + sum(sizes.values()), max(sizes)


def digests_in_use(tx: Transaction) -> set[str]:
    open_runs = sa.select(runs.c.id).where(runs.c.ended_at.is_(None))
    specs = (
        tx.execute(sa.select(tasks.c.spec).where(tasks.c.run_id.in_(open_runs), tasks.c.state.in_(OPEN)))
        .scalars()
        .all()
    )
    searches = (
        tx.execute(sa.select(tables.bisections.c.search).where(tables.bisections.c.run_id.in_(open_runs)))
        .scalars()
        .all()
    )
    # Between its rounds, a bisection has no task.
    every = chain(specs, (cell.spec for search in searches for cell in search.cells))
    builds = {build.artifact.digest for search in searches for build in search.builds if build.artifact}
    return builds | {each.digest for spec in every for inputs in spec.inputs for each in inputs.files}


def copy_store(source: Database, target: Database) -> int:
    """All or nothing, with the ids of runs, tasks and attempts kept. Returns the number of runs."""
    with source.write() as old, target.write() as new:
        if new.scalar(sa.select(sa.func.count()).select_from(runs)):
            raise UserError(f"the store at {target.address} already has runs. Move into a new database.")
        if unfinished := old.scalar(sa.select(runs.c.id).where(runs.c.ended_at.is_(None))):
            raise UserError(f"run r{unfinished} has not ended. Resume or cancel it first.")
        namesakes = _namesakes(old, new)
        for table in tables.metadata.sorted_tables:
            if table not in _NOT_COPIED:
                _copy_table(table, old, new, namesakes)
        unlisted = tables.devices.update().values(listed_at=None, inventories=())
        new.execute(unlisted.where(tables.devices.c.id.in_(namesakes.values())))
        # From now on the fleet's workers run whatever is resumed.
        new.execute(runs.update().values(worker=None))
        return int(new.scalar(sa.select(sa.func.count()).select_from(runs)) or 0)


def _namesakes(old: Transaction, new: Transaction) -> dict[str, str]:
    """The devices whose names mean others in the target, which keep them, each with its id there."""
    moving, there = devices.all_ever(old), {each.id: each for each in devices.all_ever(new)}
    names = {each.name for each in there.values()}
    taken, ids = {*there, *(each.id for each in moving)}, {}
    for device in moving:
        if device.name in names and not (device.id in there and there[device.id].is_twin_of(device)):
            ids[device.id] = next(each for each in devices.ids_for(device.name) if each not in taken)
            taken.add(ids[device.id])
    return ids


def _copy_table(table: sa.Table, old: Transaction, new: Transaction, device_ids: Mapping[str, str]) -> None:
    """What the target has already, such as a device that was synced, is left as it is."""
    key = list(table.primary_key)
    present = set(map(tuple, new.execute(sa.select(*key))))
    renamed = [column.name for column in _DEVICE_IDS if column.table is table]
    for rows in _batches(old, table):
        moved = ({**row, **{name: device_ids.get(row[name], row[name]) for name in renamed}} for row in rows)
        if absent := [row for row in moved if tuple(row[column.name] for column in key) not in present]:
            new.execute(table.insert(), absent)
    if table.autoincrement_column is not None and new.connection.dialect.name == "postgresql":
        highest = sa.select(sa.func.max(table.c.id)).scalar_subquery()
        new.execute(sa.select(sa.func.setval(sa.func.pg_get_serial_sequence(table.name, "id"), highest)))


def _batches(tx: Transaction, table: sa.Table) -> Iterator[Any]:
    return tx.execute(sa.select(table)).mappings().partitions(_BATCH)
