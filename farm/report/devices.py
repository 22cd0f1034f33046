"""What each device is doing, and why it does nothing."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

from farm.model.device import Device, DeviceFacts
from farm.model.ids import show_id
from farm.report import wording
from farm.report.table import Cell, Table, Toned
from farm.store import attempts, devices, tasks, workers
from farm.store.attempts import AttemptRecord
from farm.store.database import Transaction
from farm.store.devices import DeviceRecord, SlotRecord

State = Literal[
    "idle", "staging", "cooling", "running", "busy", "reserved", "disabled", "offline", "quarantined"
]

_AT_WORK: tuple[State, ...] = ("running", "cooling", "staging")
_STAGE_OF: dict[str, State] = {"starting": "staging", "staging": "staging", "cooling": "cooling"}


@dataclass(frozen=True)
class SlotState:
    name: str
    """`main`, or `npu0`, `npu1`…"""
    state: State
    """`idle`, `busy` with someone else's work, or `staging`, `cooling` or `running` a task."""
    phase: str | None = None
    detail: str | None = None
    """What the phase last reported, or who keeps the slot busy."""
    run: str | None = None
    task: str | None = None
    subject: str | None = None
    teardown_failure: str | None = None


@dataclass(frozen=True)
class DeviceState:
    name: str
    state: State
    reason: str | None
    transport: str
    platform: str
    address: str | None
    tags: tuple[str, ...]
    worker: str | None
    model: str | None
    soc: str | None
    simulated: bool
    temperatures: Mapping[str, float]
    """In °C, by sensor: `chip`, `skin`, `battery`. One that cannot be read is absent."""
    battery_percent: float | None
    reading_age: float | None
    """Seconds since the temperatures and the battery were read."""
    reserved_by: str | None
    reserved_until: float | None
    reserved_reason: str | None
    slots: tuple[SlotState, ...]
    facts: DeviceFacts | None

    @property
    def tasks(self) -> tuple[SlotState, ...]:
        """The slots that hold a task."""
        return tuple(slot for slot in self.slots if slot.task)

    def as_json(self) -> dict[str, Any]:
        return vars(self) | {
            "tags": list(self.tags),
            "temperatures": dict(self.temperatures),
            "slots": [asdict(slot) for slot in self.slots],
            "facts": self.facts.model_dump(mode="json") if self.facts else None,
        }


def device_states(tx: Transaction, ids: Collection[str] | None = None) -> list[DeviceState]:
    """By name."""
    under_way = {each.id: each for each in attempts.in_state(tx, "sent", "claimed")}
    slots = defaultdict(list)
    for slot in devices.slots_of(tx, ids):
        state = _slot_state(tx, slot, under_way.get(slot.attempt_id or 0))
        slots[slot.device].append(replace(state, teardown_failure=slot.teardown_failure))
    processes = workers.every(tx)
    in_fleet = tx.connection.dialect.name != "sqlite" or any(each.role != "embedded" for each in processes)
    alive = {each.name for each in processes if each.alive}
    return [
        _device_state(device, slots[device.id], tx.now, attended=not in_fleet or device.worker in alive)
        for device in devices.every(tx, ids)
    ]


def address(entry: Device) -> str | None:
    """A phone's serial, or `user@host:port`."""
    if entry.host is None:
        return entry.serial
    return (f"{entry.user}@" if entry.user else "") + entry.host + (f":{entry.port}" if entry.port else "")


def devices_table(states: Sequence[DeviceState]) -> Table:
    columns = ("device", "state", "model", "soc", "chip", "battery", "read", "worker", "tags", "task", "why")
    rows: list[list[Cell]] = [
        [
            each.name,
            Toned(each.state, each.state),
            (each.model or "") + " (simulated)" * each.simulated,
            "" if each.soc == each.model else each.soc or "",
            f"{each.temperatures['chip']:z.0f} °C" if "chip" in each.temperatures else "",
            "" if each.battery_percent is None else f"{each.battery_percent:.0f}%",
            "" if each.reading_age is None else f"{wording.span(each.reading_age)} ago",
            each.worker or "",
            ",".join(each.tags),
            ", ".join(
                f"{wording.place(slot.task, [slot.name])} {slot.phase}".replace("/", " on ")
                for slot in each.tasks
            ),
            (each.reason or "").partition("\n")[0],
        ]
        for each in states
    ]
    return Table(columns, rows).without_empty_columns()


def _slot_state(tx: Transaction, slot: SlotRecord, attempt: AttemptRecord | None) -> SlotState:
    if attempt is None:
        return SlotState(slot.name, "busy" if slot.busy_reason else "idle", detail=slot.busy_reason)
    phase, detail = attempt.phases[-1] if attempt.phases else ("starting", "")
    return SlotState(
        slot.name,
        _STAGE_OF.get(phase, "running"),
        phase,
        detail or None,
        show_id("run", attempt.run_id),
        show_id("task", attempt.task_id),
        wording.subject(tasks.get(tx, attempt.task_id).spec),
    )


def _device_state(
    device: DeviceRecord, slots: Sequence[SlotState], now: float, *, attended: bool
) -> DeviceState:
    entry, facts, reading = device.entry, device.facts, device.reading
    state, reason = _obstacle(device, attended=attended) or _activity(slots)
    return DeviceState(
        name=device.name,
        state=state,
        reason=reason,
        transport=entry.transport,
        platform=entry.platform_name,
        address=address(entry),
        tags=entry.tags,
        worker=device.worker,
        model=facts.model if facts else None,
        soc=facts.soc if facts else None,
        simulated=entry.simulated or bool(facts and facts.simulated),
        temperatures=reading.temperatures if reading else {},
        battery_percent=reading.battery_percent if reading else None,
        reading_age=max(0.0, now - reading.at) if reading else None,
        reserved_by=device.reserved_by,
        reserved_reason=device.reserved_reason,
        reserved_until=device.reserved_until,
        slots=tuple(sorted(slots, key=lambda slot: (len(slot.name), slot.name))),
        facts=facts,
    )


def _obstacle(device: DeviceRecord, *, attended: bool) -> tuple[State, str | None] | None:
    if device.disabled_reason is not None:
        return "disabled", device.disabled_reason
    if device.reserved_by:
        return "reserved", wording.reservation(
            device.reserved_by, device.reserved_until, device.reserved_reason
        )
    if device.worker and not attended:
        return "offline", f"its worker {device.worker} is not running"
    return None if device.health == "online" else (device.health, device.health_reason)


def _activity(slots: Sequence[SlotState]) -> tuple[State, str | None]:
    states = {slot.state for slot in slots}
    if states == {"busy"}:
        return "busy", slots[0].detail
    return next((state for state in _AT_WORK if state in states), "idle"), None
