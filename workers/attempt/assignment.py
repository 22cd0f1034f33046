"""What a worker is told about an attempt, and how the attempt and the worker signal each other."""

import threading
from collections.abc import Callable
from dataclasses import dataclass

from farm.model.artifact import Inputs
from farm.model.device import Device, DeviceFacts
from farm.model.evidence import Ending
from farm.model.heat import HeatHistory, Reading, Warming
from farm.model.task import TaskSpec
from farm.model.verdict import Verdict
from farm.store import attempts, devices, tasks
from farm.store.attempts import AttemptRecord, Phases
from farm.store.database import Transaction
from farm.store.devices import SlotRecord

# About one sweep. After it, lighter work should not pay for what heavier work needed.
_WARM_START_SECONDS = 3600


@dataclass(frozen=True)
class Assignment:
    attempt: AttemptRecord
    task: TaskSpec
    inputs: Inputs
    device_id: str
    device_name: str
    device: Device
    facts: DeviceFacts | None
    """Of the device that the task was planned for."""
    history: HeatHistory
    owner: str
    """The name on the device's lock. It tells two inventory entries for one phone apart, too."""
    warmings: tuple[Warming, ...] = ()
    has_successor: bool = False
    """Another task waits to use this one's start of the server."""
    is_one_of_many: bool = False
    """The next task that waits for this kind of device has the same files."""
    follows: int | None = None
    """The last attempt on its slots, if that is one and the same."""


def claim(tx: Transaction, attempt_id: int, worker: str, store_id: str) -> Assignment | None:
    attempt = attempts.claim(tx, attempt_id, worker)
    device = devices.find(tx, attempt.device_id or "") if attempt else None
    if attempt is None or device is None:
        return None
    task = tasks.get(tx, attempt.task_id)
    spec, behind = task.spec, tasks.first_queued(tx, task.pool_id)
    slots = [each for each in devices.slots_of(tx, [device.id]) if each.name in attempt.slots]
    before = {each.last_attempt_id for each in slots}
    waiting = [] if spec.shared_start is None else tasks.blocked_by(tx, attempt.task_id)
    return Assignment(
        attempt=attempt,
        task=spec.model_copy(update={"inputs": ()}),
        inputs=spec.inputs[attempt.inputs_index],
        device_id=device.id,
        device_name=device.name,
        device=device.entry,
        facts=device.facts,
        history=_history(tx, attempt, next(iter(slots), None)),
        owner=f"{store_id}/{device.id}",
        warmings=devices.warmings(tx, device.id, attempt.slots[0]),
        has_successor=any(each.spec.shared_start == spec.shared_start for each in waiting),
        is_one_of_many=behind is not None and behind.inputs == spec.inputs,
        follows=before.pop() if len(before) == 1 else None,
    )


def _history(tx: Transaction, attempt: AttemptRecord, slot: SlotRecord | None) -> HeatHistory:
    earlier = attempts.of_task(tx, attempt.task_id) if attempt.number > 1 else []
    warm = slot.warm_start if slot else None
    return HeatHistory(
        idle=slot.idle if slot else None,
        cold_floors=dict(slot.cold_floors or {}) if slot else {},
        too_warm=warm.temperatures if warm and tx.now - warm.at < _WARM_START_SECONDS else {},
        throttled=tuple(
            judgement.heat
            for each in earlier
            if each.device_id == attempt.device_id and (judgement := each.judgement) and judgement.heat
            if any(finding.verdict == Verdict.THROTTLED for finding in judgement.findings)
        ),
    )


class Progress:
    """The attempt writes its phase here, and the worker its order to stop."""

    def __init__(self, on_new_phase: Callable[[], None] = lambda: None) -> None:
        self.phases: Phases = ()
        self.reading: Reading | None = None
        self.is_tearing_down = False
        self.stopped_as: tuple[Ending, str] = ("interrupted", "farm was stopped.")
        self._stop = threading.Event()
        self._on_new_phase = on_new_phase

    def report(self, phase: str, detail: str = "") -> None:
        is_new = not self.phases or self.phases[-1][0] != phase
        self.phases = (*(self.phases if is_new else self.phases[:-1]), (phase, detail))
        if is_new:
            self._on_new_phase()

    def stop(self, ending: Ending, reason: str) -> None:
        if not self._stop.is_set():
            self.stopped_as = (ending, reason)
            self._stop.set()

    def is_stopped(self) -> bool:
        return self._stop.is_set()

    def pause(self, seconds: float) -> None:
        self._stop.wait(seconds)
