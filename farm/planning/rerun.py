"""A plan from the tasks of a stored run, with the same files and for the same devices."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from farm.model.errors import UserError
from farm.model.ids import show_id
from farm.model.plan import Plan, PlannedTask
from farm.model.task import Pairing
from farm.model.verdict import Verdict
from farm.store import bisections, runs, tasks
from farm.store.database import Transaction
from farm.store.runs import RunRecord
from farm.store.tasks import TaskRecord


def plan_again(tx: Transaction, run: RunRecord, verdicts: Collection[Verdict]) -> Plan:
    """Without `verdicts`, of all its tasks."""
    name = show_id("run", run.id)
    if run.import_hash:
        raise UserError(f"{name} was imported, so there is nothing to run.")
    if bisections.find(tx, run.id):
        raise UserError(f"{name} is a bisection. Start another with `farm bisect`.")
    waits = tasks.waits_in_run(tx, run.id)
    chosen = _chosen(tasks.of_run(tx, run.id), verdicts, waits)
    if not chosen:
        raise UserError(f"{name} has no task that is {' or '.join(verdicts)}. See `farm results {name}`.")
    stored = runs.pools_of(tx, run.id)
    pools = {pool: index for index, pool in enumerate(dict.fromkeys(task.pool_id for task in chosen))}
    is_paired = run.max_rounds is not None
    return Plan(
        name=run.name,
        job=run.job,
        pools=[stored[pool] for pool in pools],
        tasks=_planned(chosen, pools, waits),
        priority=None if run.schedule else run.priority,
        deadline=run.deadline_at and run.deadline_at - run.created_at,
        wait_for_device=run.wait_for_device,
        baseline=run.baseline if any(task.spec.engine == run.baseline for task in chosen) else None,
        pairing=Pairing(rounds=run.max_rounds, precision=run.precision) if is_paired else None,
        provenance=run.provenance.model_copy(update={"rerun_of": name}),
        job_text=runs.job_text(tx, run.id),
    )


def _chosen(
    every: Sequence[TaskRecord], verdicts: Collection[Verdict], waits: Sequence[tuple[int, int]]
) -> list[TaskRecord]:
    """A paired comparison starts again from its first round, with all its engines."""
    hit = {
        task.id for task in every if not verdicts or (task.judgement and task.judgement.verdict in verdicts)
    }
    groups = {task.group_id for task in every if task.id in hit}
    chosen = {
        task.id
        for task in every
        if (task.spec.round == 1 and task.group_id in groups) or (not task.spec.round and task.id in hit)
    }
    # Without a check that it has yet to pass, a build with wrong answers would get a speed and an `ok`.
    by_id = {task.id: task for task in every}
    checks = {
        for_id
        for task_id, for_id in waits
        if task_id in chosen and by_id[for_id].spec.kind != by_id[task_id].spec.kind
    }
    return [task for task in every if task.id in chosen or (task.id in checks and not _has_passed(task))]


def _has_passed(check: TaskRecord) -> bool:
    return check.judgement is not None and check.judgement.verdict in (Verdict.OK, Verdict.DEGRADED)


def _planned(
    chosen: Sequence[TaskRecord], pools: Mapping[int, int], waits: Sequence[tuple[int, int]]
) -> list[PlannedTask]:
    position = {task.id: index for index, task in enumerate(chosen)}
    awaited: dict[int, set[int]] = defaultdict(set)
    for task_id, for_id in waits:
        if for_id in position:
            awaited[task_id].add(position[for_id])
    # A group stays in line, even where a task in its middle is left out.
    last_in: dict[int, int] = {}
    for index, task in enumerate(chosen):
        if task.group_id is not None:
            awaited[task.id].update([last_in[task.group_id]] if task.group_id in last_in else [])
            last_in[task.group_id] = index
    return [
        PlannedTask(task.spec, pools[task.pool_id], tuple(sorted(awaited[task.id])), task.group_id)
        for task in chosen
    ]
