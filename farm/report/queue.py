"""Why tasks wait."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from farm.model.ids import show_id
from farm.report import wording
from farm.report.table import Cell, Table, Toned
from farm.store import attempts, devices, pools, runs, tasks, workers
from farm.store.database import Transaction
from farm.store.devices import DeviceRecord, SlotRecord
from farm.store.runs import RunRecord
from farm.store.tasks import TaskRecord

_MOST_DEVICES_NAMED = 4


@dataclass(frozen=True)
class Waiting:
    task: str
    run: str
    priority: int
    subject: str
    reason: str
    stuck: bool
    """It waits for more than its turn."""


def waiting_tasks(tx: Transaction, *, run_id: int | None = None, limit: int = 50) -> list[Waiting]:
    """In the order that they would be served."""
    open_runs = {run.id: run for run in runs.unfinished(tx) if run_id in (None, run.id)}
    waiting = [pool for pool in pools.with_waiting_tasks(tx) if pool.run_id in open_runs]
    fleet = _Fleet(tx, {device_id for pool in waiting for device_id in pool.members})
    members = {pool.id: pool.members for pool in waiting}
    found: list[Waiting] = []
    for run in sorted(open_runs.values(), key=lambda run: -run.priority):
        for task in tasks.waiting_in_run(tx, run.id, limit - len(found)):
            reason, stuck = fleet.why(task, run, members.get(task.pool_id, ()))
            ids = show_id("task", task.id), show_id("run", run.id)
            found.append(Waiting(*ids, run.priority, wording.subject(task.spec), reason, stuck))
    return found


def queue_table(waiting: Sequence[Waiting]) -> Table:
    rows: list[list[Cell]] = [
        [each.task, each.run, str(each.priority), each.subject, Toned(each.reason, "degraded" * each.stuck)]
        for each in waiting
    ]
    return Table(("task", "run", "priority", "what", "why it waits"), rows)


class _Fleet:
    def __init__(self, tx: Transaction, device_ids: set[str]) -> None:
        self._tx = tx
        self._devices = {device.id: device for device in devices.every(tx, device_ids)}
        self._processes = {each.name: each for each in workers.every(tx) if each.alive}
        self._running = {each.id: each for each in attempts.in_state(tx, "sent", "claimed", "delivered")}
        self._slots: Mapping[str, list[SlotRecord]] = defaultdict(list)
        for slot in devices.slots_of(tx, device_ids):
            self._slots[slot.device].append(slot)

    def why(self, task: TaskRecord, run: RunRecord, members: Sequence[str]) -> tuple[str, bool]:
        if run.worker and run.worker not in self._processes:
            return f"its run was interrupted: farm resume {show_id('run', run.id)}", True
        if not run.worker and not any(each.role == "scheduler" for each in self._processes.values()):
            return "no scheduler is running: start `farm scheduler`", True
        if task.state == "blocked":
            awaited = [each.id for each in tasks.awaited_by(self._tx, task.id) if each.state != "done"]
            return f"waits for {', '.join(show_id('task', each) for each in awaited)}", False
        device_ids = [task.pinned_device] if task.pinned_device else members
        known = (self._devices[each] for each in device_ids if each in self._devices)
        states = {device.name: self._state(device, task, run) for device in known}
        told = [f"{name} {text}" for name, (text, _) in list(states.items())[:_MOST_DEVICES_NAMED]]
        told += [f"and {len(states) - len(told)} more"] if len(states) > len(told) else []
        return "; ".join(told) or "no device is left for it", all(stuck for _, stuck in states.values())

    def _state(self, device: DeviceRecord, task: TaskRecord, run: RunRecord) -> tuple[str, bool]:
        if obstacle := self._obstacle(device, run):
            return obstacle, True
        slots, needed = self._slots[device.id], task.spec.count("npus") or 1
        taken = [self._running[slot.attempt_id] for slot in slots if slot.attempt_id in self._running]
        strangers = [slot.busy_reason for slot in slots if slot.busy_reason]
        if strangers and len(slots) - len(strangers) < needed:
            return f"is busy: {strangers[0]}", True
        if len(slots) - len(taken) - len(strangers) >= needed:
            return "is about to take the next task", False
        running = ", ".join(dict.fromkeys(show_id("task", each.task_id) for each in taken))
        return f"is running {running}" + (f", and this needs {needed} free NPUs" if needed > 1 else ""), False

    def _obstacle(self, device: DeviceRecord, run: RunRecord) -> str | None:
        if device.disabled_reason is not None:
            return f"is disabled ({device.disabled_reason})"
        if device.reserved_by:
            return "is reserved " + wording.reservation(
                device.reserved_by, device.reserved_until, device.reserved_reason
            )
        worker = self._processes.get(run.worker or device.worker or "")
        if worker is None:
            return f"needs worker {device.worker}, which is not running" if device.worker else "has no worker"
        if worker.draining:
            return f"needs worker {worker.name}, which is stopping"
        return None if device.health == "online" else f"is {device.health} ({device.health_reason})"
