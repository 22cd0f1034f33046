"""What follows from a delivered attempt: for its device, for its task, and for the tasks behind it."""

from collections.abc import Sequence
from functools import partial

import structlog

from farm.checks import rulings
from farm.model.ids import show_id
from farm.model.task import Pairing
from farm.model.verdict import Judgement, Verdict
from farm.scheduler.retry import Retry, next_try
from farm.store import attempts, devices, leases, results, runs, tasks
from farm.store.attempts import AttemptRecord
from farm.store.database import Transaction
from farm.store.tasks import TaskEnd, TaskRecord
from farm.strategies import EndedTask, Group, Strategy, paired

LOSSES_TO_QUARANTINE = 3
REBOOTS_TO_FAIL = 2

_BUSY_PAUSE = 1

log = structlog.get_logger()


def settle(tx: Transaction, delivered: Sequence[AttemptRecord]) -> None:
    """All together, which takes few statements. If that fails, one by one, to find whose fault it is."""

    def recover(error: Exception) -> None:
        if len(delivered) == 1:
            _give_up(tx, delivered[0], error)
        else:
            for attempt in delivered:
                settle(tx, [attempt])

    if delivered:
        with tx.on_error(recover):
            _settle(tx, delivered)


def _give_up(tx: Transaction, attempt: AttemptRecord, error: Exception) -> None:
    """By plain SQL alone, since it may be this task's record that cannot be read."""
    ruling = rulings.broke("Scheduling this run", error)
    leases.release(tx, [attempt.id])
    attempts.settle(tx, [attempt.id])
    tasks.end(tx, attempt.task_id, ruling, ruled=True)
    tasks.end_waiting(tx, attempt.run_id, ruling)


def _settle(tx: Transaction, delivered: Sequence[AttemptRecord]) -> None:
    leases.release(tx, [attempt.id for attempt in delivered])
    attempts.settle(tx, [attempt.id for attempt in delivered])
    by_id = {task.id: task for task in tasks.among(tx, [attempt.task_id for attempt in delivered])}
    answered: set[str] = set()
    endings = []
    for attempt in delivered:
        judgement, device_id = attempt.judgement, attempt.device_id
        assert judgement is not None
        assert device_id is not None
        cause = judgement.findings[0] if judgement.findings else None
        if cause and cause.code == "device-busy":
            attempts.withdraw(tx, attempt)
            devices.mark_busy(tx, device_id, attempt.slots, cause.message, _BUSY_PAUSE)
            continue
        if cause and cause.code == "device-lost":
            if device_id in answered:
                answered.remove(device_id)
                devices.clear_losses(tx, device_id)
            _suspect(tx, device_id, cause.message)
        elif judgement.verdict != Verdict.LOST:
            answered.add(device_id)
        if judgement.heat and judgement.heat.from_cold:
            devices.learn_cold_floors(tx, device_id, attempt.slots, judgement.heat.floors)
        if judgement.heat and any(finding.retry == "heat" for finding in judgement.findings):
            devices.learn_warm_start(tx, device_id, attempt.slots, judgement.heat.start)
        if ending := _decide(tx, by_id[attempt.task_id], attempt, judgement):
            endings.append(ending)
    devices.clear_losses(tx, *answered)
    end_tasks(tx, endings)


def _suspect(tx: Transaction, device_id: str, reason: str) -> None:
    """Nothing more is sent there until a probe succeeds. Slots that go down together count once."""
    device = devices.find(tx, device_id)
    if device and device.health == "online":
        losses = devices.count_loss(tx, device_id)
        if losses < LOSSES_TO_QUARANTINE:
            devices.set_health(tx, device_id, "offline", reason)
        else:
            devices.set_health(tx, device_id, "quarantined", f"lost {losses} attempts in a row: {reason}")
            log.warning("device quarantined", device=device.name, reason=reason)


def _decide(
    tx: Transaction, task: TaskRecord, attempt: AttemptRecord, judgement: Judgement
) -> TaskEnd | None:
    """How the task ends, unless it is tried again."""
    if task.state == "done":
        # A late delivery. It is better than having given the task up, and no worse than that.
        if task.judgement and task.judgement.verdict == Verdict.LOST:
            tasks.end(tx, task.id, judgement)
        return None
    retry = _retry(tx, task) if any(finding.retry for finding in judgement.findings) else None
    if retry is None:
        return TaskEnd(task, judgement)
    if runs.get(tx, task.run_id).cancelled:
        return TaskEnd(task, rulings.cancelled(), ruled=True)
    log.info("retrying", task=show_id("task", task.id), device=attempt.device, after=judgement.verdict)
    tasks.enqueue(tx, task.id, avoid=attempt.device_id)
    if task.group_id is None:
        here = retry is Retry.HERE
        tasks.pin(tx, task.id, attempt.device_id if here else None, attempt.slots if here else None)
    return None


def _retry(tx: Transaction, task: TaskRecord) -> Retry | None:
    history = attempts.of_task(tx, task.id)
    tried = {attempt.device_id for attempt in history if attempt.device_id}
    untried = task.group_id is None and leases.has_other_device(tx, task.pool_id, tried)
    return next_try(
        task.spec, [each.judgement for each in history if each.judgement], has_untried_device=untried
    )


def end_tasks(tx: Transaction, endings: Sequence[TaskEnd]) -> None:
    """Ends the tasks, and frees or ends those that waited for them."""
    groups: dict[int, int] = {}
    while endings:
        tasks.end_each(tx, endings)
        groups |= {each.task.group_id: each.task.id for each in endings if each.task.group_id is not None}
        waiting = tasks.blocked_by(tx, *(each.task.id for each in endings))
        endings = [ending for task in waiting if (ending := _free_or_end(tx, task))]
    for group_id, last_task in groups.items():
        with tx.on_error(partial(_blame_strategy, tx, last_task)):
            _continue_group(tx, group_id, paired.next_round)


def _free_or_end(tx: Transaction, waiting: TaskRecord) -> TaskEnd | None:
    awaited = tasks.awaited_by(tx, waiting.id)
    if any(each.state != "done" for each in awaited):
        return None
    for each in awaited:
        if each.spec.kind != waiting.spec.kind and each.judgement and each.judgement.verdict == Verdict.WRONG:
            return TaskEnd(waiting, rulings.model_is_wrong(each.id), ruled=True)
    tasks.enqueue(tx, waiting.id)
    return None


def _continue_group(tx: Transaction, group_id: int, strategy: Strategy) -> None:
    members = tasks.in_group(tx, group_id)
    if any(task.state != "done" for task in members):
        return
    run = runs.get(tx, members[0].run_id)
    if run.baseline is None or run.cancelled or (run.deadline_at is not None and run.deadline_at < tx.now):
        return
    so_far = zip(members, results.of_tasks(tx, [task.id for task in members]), strict=True)
    ended = [EndedTask(task.spec, result, task.ruled) for task, result in so_far]
    pairing = Pairing.model_construct(rounds=run.max_rounds or 0, precision=run.precision)
    if more := strategy(Group(ended, run.baseline or "", pairing, tasks.count_groups(tx, run.id))):
        pools = {task.spec.engine: task.pool_id for task in members}
        tasks.append_to_group(tx, members[-1], [(pools[spec.engine], spec) for spec in more])


def _blame_strategy(tx: Transaction, task_id: int, error: Exception) -> None:
    tasks.end(tx, task_id, rulings.broke("Planning the next round", error), ruled=True)


def note_reboot(tx: Transaction, attempt_id: int) -> None:
    """The device came back with a new boot id after losing this attempt: the engine's fault, not its own."""
    if not attempts.mark_rebooted(tx, attempt_id):
        return
    attempt = attempts.get(tx, attempt_id)
    if attempt.device_id:
        devices.clear_losses(tx, attempt.device_id)
    task = tasks.get(tx, attempt.task_id)
    reboots = sum(each.rebooted for each in attempts.of_task(tx, task.id))
    given_up = task.judgement is not None and task.judgement.verdict == Verdict.LOST
    if reboots >= REBOOTS_TO_FAIL and (task.state == "queued" or given_up):
        end_tasks(tx, [TaskEnd(task, rulings.reboots_device(reboots), ruled=True)])
