"""What the scheduler does about silence: dead workers, lost messages, devices that do not come back."""

import structlog

from farm.checks import rulings
from farm.config.inventory import same_address
from farm.model.ids import show_id
from farm.scheduler.attempt_end import end_tasks
from farm.store import attempts, devices, leases, pools, tasks, workers
from farm.store.database import Transaction
from farm.store.devices import DeviceRecord
from farm.store.leases import Lease
from farm.store.tasks import TaskEnd

RESEND_AFTER = 3
UNPIN_AFTER = 30

# A statement may name only so many values.
_ENDED_AT_ONCE = 5000

log = structlog.get_logger()


def expire_leases(tx: Transaction, lease_seconds: float) -> None:
    for attempt in attempts.silent(tx, lease_seconds):
        log.warning("lease expired", attempt=show_id("attempt", attempt.id), device=attempt.device)
        attempts.expire(tx, attempt.id, rulings.worker_lost(attempt.worker, lease_seconds))
        # A new lease to a dead worker would only make the result that it kept on disk count for nothing.
        workers.pass_over(tx, attempt.worker or "")


def release_worker(tx: Transaction, worker: str) -> None:
    """The process is known to be dead, so there is no need to wait for its leases to run out."""
    workers.check_out(tx, worker)
    for attempt in attempts.in_state(tx, "claimed", worker=worker):
        attempts.expire(tx, attempt.id, rulings.interrupted())


def withdraw_undeliverable(tx: Transaction) -> None:
    for attempt in attempts.undeliverable(tx):
        leases.release(tx, [attempt.id])
        attempts.withdraw(tx, attempt)


def unclaimed(tx: Transaction) -> list[Lease]:
    """Their messages may have been lost with Redis. Sending one twice does no harm."""
    return [Lease(*each) for each in attempts.renew_unclaimed(tx, RESEND_AFTER)]


def give_up_on_devices(tx: Transaction) -> None:
    _follow_moved_phones(tx)
    if down := pools.down_devices(tx, UNPIN_AFTER):
        tasks.unpin(tx, down)
    for pool in pools.stranded(tx):
        reasons = [f"{device.name}: {why_down(device)}" for device in devices.every(tx, pool.members)]
        ruling = rulings.no_device("; ".join(reasons) or pool.why_empty or "they have left the inventory.")
        waiting = tasks.waiting_in_pool(tx, pool.id)
        tasks.end_waiting(tx, pool.run_id, ruling, pool_id=pool.id)
        for start in range(0, len(waiting), _ENDED_AT_ONCE):
            end_tasks(
                tx, [TaskEnd(task, ruling, ruled=True) for task in waiting[start : start + _ENDED_AT_ONCE]]
            )


def _follow_moved_phones(tx: Transaction) -> None:
    """A phone that is gone from one inventory's address may answer at another's."""
    for gone, found in devices.twins(tx):
        is_proven = all(each.facts and each.facts.hardware_id for each in (gone, found))
        is_gone = gone.health == "offline" and gone.health_reason != devices.UNPROBED
        is_there = found.health == "online" and found.listed_at is not None
        if is_proven and is_gone and is_there and not same_address(gone.entry, found.entry):
            pools.replace_member(tx, gone.id, found.id)


def why_down(device: DeviceRecord) -> str:
    if device.disabled_reason is not None:
        return f"disabled ({device.disabled_reason})"
    replaced = ", and its name now stands for another device" if device.listed_at is None else ""
    return f"{device.health} ({device.health_reason}){replaced}"
