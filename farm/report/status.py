"""The whole farm at a glance, and what in it needs a person."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from farm.model.result import SCHEMA, Run, timestamp
from farm.report import wording
from farm.report.devices import DeviceState, known_states
from farm.report.queue import QueueGroup, queue_groups
from farm.report.schedules import ScheduleState, schedule_states
from farm.store import runs, tasks, workers
from farm.store.database import Transaction
from farm.store.workers import WorkerRecord


@dataclass(frozen=True)
class Status:
    processes: Sequence[WorkerRecord]
    devices: Sequence[DeviceState]
    runs: Sequence[Run]
    """Those that have not ended."""
    tasks: Mapping[str, int]
    """How many are blocked, queued and leased."""
    schedules: Sequence[ScheduleState]
    queue: Sequence[QueueGroup] = ()

    @property
    def device_counts(self) -> Mapping[str, int]:
        return Counter(device.state for device in self.devices)

    def problems(self, *, is_fleet: bool) -> Iterator[str]:
        alive = {each.role for each in self.processes if each.alive}
        if (is_fleet or self.schedules) and "scheduler" not in alive:
            yield "No scheduler is running. Start `farm scheduler`."
        if is_fleet and "worker" not in alive:
            yield "No worker is running. Start `farm worker` on each host that holds devices."
        for each in self.processes:
            if each.role == "worker" and not each.alive:
                yield f"Worker {each.name} has been silent since {timestamp(each.seen_at)}."
            elif each.alive and each.is_outdated:
                stopped = "gets no new tasks" if each.role == "worker" else "cannot be relied on"
                yield f"{each.name} runs an older farm, and {stopped}. Upgrade and restart it."
            elif each.alive and each.trouble:
                yield f"{each.name}: {each.trouble}"
        working = [each for each in self.processes if each.role == "worker" and each.alive]
        if working and all(each.draining for each in working) and self.tasks.get("queued"):
            yield "Tasks are queued, and every worker is stopping."
        for device in self.devices:
            if device.state in ("offline", "quarantined"):
                yield f"{device.name} is {device.state}: {device.reason}"
            for slot in (slot for slot in device.slots if slot.teardown_failure):
                failure = " ".join(f"{slot.teardown_failure}".split())
                yield (
                    f"{wording.place(device.name, [slot.name])}: a teardown failed {failure.rstrip('.')}. "
                    f"Once the device is put right, run `farm inventory enable {device.name}`."
                )
        for run in self.runs:
            if run.state == "interrupted":
                yield f"{run.id} was interrupted. Finish it with `farm resume {run.id}`, or cancel it."
        for state in self.schedules:
            if state.trouble:
                yield f"Schedule {state.schedule.name} {state.trouble}"

    def as_json(self) -> dict[str, Any]:
        return {
            "schema": SCHEMA,
            "processes": [asdict(each) | {"seen_at": timestamp(each.seen_at)} for each in self.processes],
            "devices": dict(self.device_counts),
            "runs": [run.as_json() for run in self.runs],
            "tasks": dict(self.tasks),
            "schedules": [each.as_json() for each in self.schedules],
            "queue": [asdict(each) for each in self.queue],
        }


def read_status(tx: Transaction, *, outcomes: bool = True) -> Status:
    unfinished = runs.unfinished(tx)
    return Status(
        processes=[each for each in workers.every(tx) if each.alive or each.role == "worker"],
        devices=known_states(tx),
        runs=runs.summaries(tx, unfinished),
        tasks=tasks.open_counts(tx, [run.id for run in unfinished]),
        schedules=schedule_states(tx, outcomes=outcomes),
        queue=queue_groups(tx),
    )
