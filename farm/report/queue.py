"""Why tasks wait."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from farm.model.ids import show_id
from farm.report import wording
from farm.report.table import Cell, Table, Toned
from farm.store import attempts, devices, pools, queue, runs, tasks, workers
from farm.store.database import Transaction
from farm.store.devices import DeviceRecord, SlotRecord
from farm.store.queue import Line
from farm.store.runs import RunRecord
from farm.store.tasks import TaskRecord

_MOST_DEVICES_NAMED = 4
_TASKS_NAMED = 5
_IN_TURN = "waits for an earlier task of its run"
_BEHIND_STUCK = "waits for a task that is stuck"


@dataclass(frozen=True)
class Waiting:
    task: str
    run: str
    priority: int
    subject: str
    reason: str
    stuck: bool
    """It waits for more than its turn."""


@dataclass(frozen=True)
class QueueGroup:
    """All the tasks that wait for one reason."""

    reason: str
    stuck: bool
    count: int
    runs: tuple[str, ...]
    tasks: tuple[str, ...]
    """The first few."""


def waiting_tasks(tx: Transaction, *, run_id: int | None = None, limit: int = 50) -> list[Waiting]:
    """In the order that they would be served."""
    found: list[Waiting] = []
    waits = _Queue(tx, None if run_id is None else [run_id])
    for run in waits.runs:
        found += map(waits.of_task, tasks.waiting_in_run(tx, run, limit - len(found)))
    return found


def why_waiting(tx: Transaction, task: TaskRecord) -> Waiting | None:
    if task.state not in tasks.WAITING:
        return None
    waits = _Queue(tx, [task.run_id])
    return waits.of_task(task) if waits.runs else None


def queue_groups(tx: Transaction, run_ids: Collection[int] | None = None) -> list[QueueGroup]:
    """Every waiting task is in one of them. The stuck ones come first, and then the largest."""
    return sorted(_Queue(tx, run_ids).groups(), key=lambda group: (not group.stuck, -group.count))


def groups_table(groups: Sequence[QueueGroup]) -> Table:
    rows: list[list[Cell]] = [
        [
            f"{each.count:,}",
            Toned("stuck", "degraded") if each.stuck else "waiting",
            " ".join(each.runs),
            each.reason,
        ]
        for each in groups
    ]
    return Table(("tasks", "state", "runs", "why they wait"), rows)


def queue_table(waiting: Sequence[Waiting]) -> Table:
    rows: list[list[Cell]] = [
        [each.task, each.run, str(each.priority), each.subject, Toned(each.reason, "degraded" * each.stuck)]
        for each in waiting
    ]
    return Table(("task", "run", "priority", "what", "why it waits"), rows)


class _Queue:
    def __init__(self, tx: Transaction, run_ids: Collection[int] | None) -> None:
        self._tx = tx
        chosen = (run for run in runs.unfinished(tx) if run_ids is None or run.id in run_ids)
        self.runs = {run.id: run for run in sorted(chosen, key=lambda run: -run.priority)}
        waiting = pools.with_waiting_tasks(tx) if self.runs else []
        self._members = {pool.id: pool.members for pool in waiting if pool.run_id in self.runs}

    @cached_property
    def _fleet(self) -> "_Fleet":
        return _Fleet(self._tx, {device for members in self._members.values() for device in members})

    @cached_property
    def _lines(self) -> dict[Line, int]:
        return queue.lines(self._tx, self.runs) if self._members else {}

    @cached_property
    def _behind_stuck(self) -> dict[int, Line]:
        """The tasks whose own devices could run them, but not the tasks that they wait for."""
        stuck = {line for line in self._lines if self._why(line)[1]}
        held = {line.run_id for line in self._lines if line.state == "blocked" and line not in stuck}
        ahead = [line for line in stuck if line.run_id in held]
        found = queue.behind(self._tx, ahead) if ahead else {}
        return {task: line for task, line in sorted(found.items()) if line not in stuck}

    def _why(self, line: Line) -> tuple[str, bool]:
        reason, stuck = self._fleet.why(line, self.runs[line.run_id], self._members.get(line.pool_id, ()))
        return _IN_TURN if line.state == "blocked" and not stuck else reason, stuck

    def of_task(self, task: TaskRecord) -> Waiting:
        needed = task.spec.count("npus") or 1
        reason, stuck = self._why(
            Line(task.run_id, task.pool_id, task.state, task.pinned_device or "", needed)
        )
        if reason == _IN_TURN:
            awaited = [each.id for each in tasks.awaited_by(self._tx, task.id) if each.state != "done"]
            stuck = task.id in self._behind_stuck
            reason = f"waits for {', '.join(show_id('task', each) for each in awaited)}"
            reason += ", and what it waits for is stuck" * stuck
        ids = show_id("task", task.id), show_id("run", task.run_id)
        return Waiting(*ids, self.runs[task.run_id].priority, wording.subject(task.spec), reason, stuck)

    def groups(self) -> Iterator[QueueGroup]:
        behind = self._behind_stuck
        held = Counter(behind.values())
        alike: dict[tuple[str, bool], list[Line]] = defaultdict(list)
        for line, count in self._lines.items():
            if count > held[line]:
                alike[self._why(line)].append(line)
        for (reason, stuck), lines in alike.items():
            first = (
                queue.first_in(self._tx, line, _TASKS_NAMED + held[line]) for line in lines[:_TASKS_NAMED]
            )
            named = sorted(task for each in first for task in each if task not in behind)
            yield _group(reason, stuck, {line: self._lines[line] - held[line] for line in lines}, named)
        if behind:
            yield _group(_BEHIND_STUCK, True, held, list(behind))


def _group(reason: str, stuck: bool, counts: Mapping[Line, int], task_ids: Sequence[int]) -> QueueGroup:
    of_runs = tuple(show_id("run", run) for run in sorted({line.run_id for line in counts}))
    named = tuple(show_id("task", task) for task in task_ids[:_TASKS_NAMED])
    return QueueGroup(reason, stuck, sum(counts.values()), of_runs, named)


class _Fleet:
    def __init__(self, tx: Transaction, device_ids: set[str]) -> None:
        self._tx = tx
        self._devices = {device.id: device for device in devices.every(tx, device_ids)}
        self._processes = {each.name: each for each in workers.every(tx) if each.alive}
        self._running = {each.id: each for each in attempts.in_state(tx, "sent", "claimed", "delivered")}
        self._slots: Mapping[str, list[SlotRecord]] = defaultdict(list)
        for slot in devices.slots_of(tx, device_ids):
            self._slots[slot.device].append(slot)

    def why(self, line: Line, run: RunRecord, members: Sequence[str]) -> tuple[str, bool]:
        has_scheduler = any(each.role == "scheduler" for each in self._processes.values())
        if run.worker in (None, runs.FOR_THE_SCHEDULER) and not has_scheduler:
            return "no scheduler is running: start `farm scheduler`", True
        if run.worker and run.worker not in self._processes:
            is_new = self._tx.now < (run.resumed_at or run.created_at) + workers.SILENCE
            if is_new and run.worker in (runs.NOBODY, runs.FOR_THE_SCHEDULER):
                return "its run is starting", False
            return f"its run was interrupted: farm resume {show_id('run', run.id)}", True
        device_ids = [line.pinned_device] if line.pinned_device else members
        known = (self._devices[each] for each in device_ids if each in self._devices)
        states = {device.name: self._state(device, line.slots_needed, run) for device in known}
        told = [f"{name} {text}" for name, (text, _) in list(states.items())[:_MOST_DEVICES_NAMED]]
        told += [f"and {len(states) - len(told)} more"] if len(states) > len(told) else []
        return "; ".join(told) or "no device is left for it", all(stuck for _, stuck in states.values())

    def _state(self, device: DeviceRecord, needed: int, run: RunRecord) -> tuple[str, bool]:
        if obstacle := self._obstacle(device, run):
            return obstacle, True
        slots = self._slots[device.id]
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
