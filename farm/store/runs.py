"""Runs: creating them from a plan, finding them, and ending them."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from farm.model.access import Caller
from farm.model.errors import UserError
from farm.model.ids import read_id, show_id
from farm.model.plan import Plan, Pool
from farm.model.provenance import LabelFilter, Provenance
from farm.model.result import Run, RunState
from farm.model.verdict import Verdict
from farm.store import bisections, tables
from farm.store import tasks as task_store
from farm.store import workers as worker_store
from farm.store.database import Transaction
from farm.store.tables import attempts, pool_members, pools, runs, tasks, workers

NOBODY = "-"
"""The worker of an embedded run that no process has taken up yet."""
FOR_THE_SCHEDULER = "-scheduler"
"""That of one which came over HTTP. `farm scheduler` starts a process for it."""

_MOST_RUNS = 1000
_NEWEST = ("last", "latest")


@dataclass(frozen=True)
class RunRecord:
    id: int
    name: str
    job: str
    created_at: float
    ended_at: float | None
    priority: int
    cancelled: bool
    deadline_at: float | None
    wait_for_device: float | None
    resumed_at: float | None
    worker: str | None
    schedule: str | None
    baseline: str | None
    max_rounds: int | None
    precision: float | None
    import_hash: str | None
    report_retry_at: float | None
    reported_at: float | None
    provenance: Provenance


# The job's text may be long, and few readers want it.
_RECORD = sa.select(*(runs.c[name] for name in RunRecord.__dataclass_fields__))


def create(tx: Transaction, plan: Plan, *, worker: str | None = None, schedule: str | None = None) -> int:
    run_id = start(
        tx,
        plan.name,
        plan.job,
        priority=plan.priority or 0,
        deadline_at=tx.now + plan.deadline if plan.deadline else None,
        wait_for_device=plan.wait_for_device,
        worker=worker,
        schedule=schedule,
        baseline=plan.baseline,
        max_rounds=plan.pairing and plan.pairing.rounds,
        precision=plan.pairing and plan.pairing.precision,
        provenance=plan.provenance,
        job_text=plan.job_text,
    )
    task_store.insert_planned(tx, run_id, [add_pool(tx, run_id, pool) for pool in plan.pools], plan.tasks)
    tx.wakes_scheduler = True
    return run_id


def start(tx: Transaction, name: str, job: str, **more: Any) -> int:
    statement = runs.insert().values(name=name, job=job, created_at=tx.now, **more)
    return int(tx.execute(statement.returning(runs.c.id)).scalar_one())


def add_pool(tx: Transaction, run_id: int, pool: Pool) -> int:
    statement = pools.insert().values(run_id=run_id, label=pool.label, why_empty=pool.why_empty)
    pool_id = int(tx.execute(statement.returning(pools.c.id)).scalar_one())
    if pool.members:
        by_id = {pool.ids.get(name, name): index for name, index in pool.members.items()}
        rows = [{"pool_id": pool_id, "device": key, "inputs_index": i} for key, i in by_id.items()]
        tx.execute(pool_members.insert(), rows)
    return pool_id


def get(tx: Transaction, run_id: int) -> RunRecord:
    found = _records(tx, _RECORD.where(runs.c.id == run_id))
    if not found:
        raise UserError(f"there is no run {show_id('run', run_id)}. `farm runs` lists them.")
    return found[0]


def named(tx: Transaction, text: str) -> RunRecord:
    """By its id, or `last`."""
    if text.strip().lower() not in _NEWEST:
        return get(tx, read_id("run", text))
    found = newest(tx, limit=1)
    if not found:
        raise UserError("there are no runs yet. Start one with `farm submit JOB`.")
    return found[0]


def listed(tx: Transaction, text: str) -> list[int]:
    """`r1,r3` or `r1..r5`."""
    ids: list[int] = []
    for part in text.split(","):
        ends = [named(tx, end).id for end in part.split("..")]
        if len(ids) + max(ends) - min(ends) >= _MOST_RUNS:
            raise UserError(f"{text} names more than {_MOST_RUNS:,} runs. Name fewer.")
        between = sa.select(runs.c.id).where(runs.c.id.between(min(ends), max(ends)))
        ids += tx.execute(between.order_by(runs.c.id)).scalars()
    return list(dict.fromkeys(ids))


def newest(
    tx: Transaction,
    *,
    limit: int,
    name: str | None = None,
    schedule: str | None = None,
    labels: LabelFilter | None = None,
) -> list[RunRecord]:
    query = _RECORD.order_by(runs.c.id.desc()).limit(limit)
    query = query.where(runs.c.name == name) if name else query
    query = query.where(among(labelled(tx, labels))) if labels else query
    return _records(tx, query.where(runs.c.schedule == schedule) if schedule else query)


def labelled(tx: Transaction, labels: LabelFilter) -> list[int]:
    """The oldest first."""
    return sorted(run for run, provenance in _provenances(tx) if provenance.has(labels))


def among(run_ids: Collection[int]) -> sa.ColumnElement[bool]:
    # They may be more than a statement can have parameters.
    return runs.c.id.in_(sa.bindparam("among", list(run_ids), literal_execute=True))


def newest_of(tx: Transaction, user: Caller) -> int:
    for run, provenance in _provenances(tx):
        if user.submitted(provenance):
            return run
    raise UserError(f"{user.name} has submitted no run yet. `last` names the newest of anyone's.")


def _provenances(tx: Transaction) -> Iterator[tuple[int, Provenance]]:
    query = sa.select(runs.c.id, runs.c.provenance).where(runs.c.provenance.is_not(None))
    with tx.execute(query.order_by(runs.c.id.desc())) as rows:
        yield from ((row.id, row.provenance) for row in rows)


def job_text(tx: Transaction, run_id: int) -> str | None:
    text: str | None = tx.scalar(sa.select(runs.c.job_text).where(runs.c.id == run_id))
    return text


def revised_at(tx: Transaction, run_id: int) -> float | None:
    """When one of its tasks was last judged anew, as by `farm recheck`."""
    at: float | None = tx.scalar(sa.select(runs.c.revised_at).where(runs.c.id == run_id))
    return at


def unfinished(tx: Transaction) -> list[RunRecord]:
    return _records(tx, _RECORD.where(runs.c.ended_at.is_(None)).order_by(runs.c.id))


def imported_as(tx: Transaction, import_hash: str) -> RunRecord | None:
    return next(iter(_records(tx, _RECORD.where(runs.c.import_hash == import_hash))), None)


def _records(tx: Transaction, query: sa.Select[Any]) -> list[RunRecord]:
    rows = tx.execute(query).mappings()
    return [RunRecord(**{**row, "provenance": row["provenance"] or Provenance()}) for row in rows]


def summaries(tx: Transaction, records: Sequence[RunRecord]) -> list[Run]:
    counts: dict[int, Counter[str | None]] = defaultdict(Counter)
    # With the state, the groups follow an index and need no sorting.
    group = tasks.c.run_id, tasks.c.state, tasks.c.verdict
    tally = sa.select(*group, sa.func.count()).where(tasks.c.run_id.in_([run.id for run in records]))
    for run_id, _, verdict, count in tx.execute(tally.group_by(*group)):
        counts[run_id][verdict] += count
    state = states(tx, records)
    return [
        Run(
            id=show_id("run", run.id),
            name=run.name,
            job=run.job,
            state=state[run.id],
            created_at=run.created_at,
            ended_at=run.ended_at,
            tasks=sum(counts[run.id].values()),
            verdicts={verdict: counts[run.id][verdict] for verdict in Verdict if verdict in counts[run.id]},
            priority=run.priority,
            schedule=run.schedule,
            baseline=run.baseline,
            imported=run.import_hash is not None,
            provenance=run.provenance,
        )
        for run in records
    ]


def states(tx: Transaction, records: Sequence[RunRecord]) -> dict[int, RunState]:
    alive = set(tx.execute(worker_store.alive(tx)).scalars())
    unattended = bisections.unattended(tx, [run.id for run in records if run.ended_at is None])
    return {run.id: _state(run, alive, unattended, tx.now) for run in records}


def _state(run: RunRecord, alive: set[str], unattended: set[int], now: float) -> RunState:
    if run.ended_at is not None:
        return "cancelled" if run.cancelled else "done"
    # The process that is to run it needs a moment to start.
    if (
        run.worker in (NOBODY, FOR_THE_SCHEDULER)
        and now < (run.resumed_at or run.created_at) + worker_store.SILENCE
    ):
        return "running"
    return "interrupted" if run.id in unattended or (run.worker and run.worker not in alive) else "running"


def has_work(tx: Transaction, run_id: int) -> bool:
    open_task = sa.exists().where(tasks.c.run_id == run_id, tasks.c.state.in_(task_store.OPEN))
    return bool(tx.scalar(sa.select(open_task)))


def cancel(tx: Transaction, run_id: int) -> None:
    _update(tx, run_id, cancelled=True)


def end(tx: Transaction, run_id: int) -> None:
    _update(tx, run_id, ended_at=tx.now)
    _open_pools(tx, run_id, is_open=False)


def adopt(tx: Transaction, run_id: int, worker: str) -> bool:
    """Makes this process the one that runs its attempts, unless another one still does."""
    unattended = (runs.c.id == run_id) & runs.c.worker.not_in(sa.select(workers.c.name))
    return bool(tx.execute(runs.update().where(unattended).values(worker=worker, resumed_at=tx.now)).rowcount)


def leave_to_scheduler(tx: Transaction, run_id: int) -> None:
    adopt(tx, run_id, FOR_THE_SCHEDULER)


def left_to_scheduler(tx: Transaction) -> list[int]:
    """A client cannot start a process here, so its run is also taken up again when one has died."""
    unattended = _RECORD.where(runs.c.ended_at.is_(None), runs.c.worker.not_in(sa.select(workers.c.name)))
    return [
        run.id
        for run in _records(tx, unattended)
        if run.worker == FOR_THE_SCHEDULER or run.provenance.by_token
    ]


def remove(tx: Transaction, run_id: int) -> None:
    own_attempts, own_tasks, own_pools = (
        sa.select(each.c.id).where(each.c.run_id == run_id) for each in (attempts, tasks, pools)
    )
    tx.execute(tables.evidence.delete().where(tables.evidence.c.attempt_id.in_(own_attempts)))
    tx.execute(tables.waits.delete().where(tables.waits.c.task_id.in_(own_tasks)))
    tx.execute(pool_members.delete().where(pool_members.c.pool_id.in_(own_pools)))
    tx.execute(tables.alerts.delete().where(tables.alerts.c.raised_by == run_id))
    tx.execute(tables.firings.update().where(tables.firings.c.run_id == run_id).values(run_id=None))
    for table in (tables.alerts, tables.bisections, attempts, tasks, pools):
        tx.execute(table.delete().where(table.c.run_id == run_id))
    tx.execute(runs.delete().where(runs.c.id == run_id))


def pools_of(tx: Transaction, run_id: int) -> dict[int, Pool]:
    """Their members go by the devices' ids."""
    members: dict[int, dict[str, int]] = defaultdict(dict)
    for row in tx.execute(sa.select(pool_members).join(pools).where(pools.c.run_id == run_id)):
        members[row.pool_id][row.device] = row.inputs_index
    rows = tx.execute(sa.select(pools).where(pools.c.run_id == run_id).order_by(pools.c.id))
    return {row.id: Pool(row.label, members[row.id], row.why_empty) for row in rows}


def reopen(tx: Transaction, run_id: int) -> None:
    _update(tx, run_id, ended_at=None, cancelled=False, deadline_at=None, resumed_at=tx.now)
    _open_pools(tx, run_id, is_open=True)
    tx.wakes_scheduler = True


def _open_pools(tx: Transaction, run_id: int, *, is_open: bool) -> None:
    own = sa.select(pools.c.id).where(pools.c.run_id == run_id)
    tx.execute(pool_members.update().where(pool_members.c.pool_id.in_(own)).values(open=is_open))


def _update(tx: Transaction, run_id: int, **values: Any) -> None:
    tx.execute(runs.update().where(runs.c.id == run_id).values(values))
