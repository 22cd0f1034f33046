"""What each device is doing, and why it does nothing."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

from farm.checks.rest_limits import Warmth, warmth
from farm.model.device import Device, DeviceFacts
from farm.model.ids import show_id
from farm.report import wording
from farm.report.table import Cell, Table, Toned
from farm.store import attempts, devices, pools, runs, tasks, workers
from farm.store.attempts import AttemptRecord
from farm.store.database import Transaction
from farm.store.devices import UNPROBED, DeviceRecord, SlotRecord

State = Literal[
    "idle",
    "staging",
    "cooling",
    "running",
    "busy",
    "reserved",
    "disabled",
    "offline",
    "quarantined",
    "interrupted",
    "unknown",
]

_AT_WORK: tuple[State, ...] = ("running", "cooling", "staging")
_STAGE_OF: dict[str, State] = {"starting": "staging", "staging": "staging", "cooling": "cooling"}
_FROM_A_PROBE = ("idle", "busy", "offline")


@dataclass(frozen=True)
class SlotState:
    name: str
    """`main`, or `npu0`, `npu1`…"""
    state: State
    """`idle`, `busy` with someone else's work, or `staging`, `cooling` or `running` a task.

    It is `interrupted` if the process that ran its task has died.
    """
    phase: str | None = None
    detail: str | None = None
    """What the phase last reported, or who keeps the slot busy."""
    run: str | None = None
    task: str | None = None
    subject: str | None = None
    teardown_failure: str | None = None
    temperature: float | None = None
    """Of an NPU, in °C."""
    heat: Warmth | None = None
    reading_age: float | None = None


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
    """In °C, by sensor: `chip`, `skin`, `battery`. On a server, `chip` is that of its hottest NPU."""
    battery_percent: float | None
    reading_age: float | None
    """Seconds since the temperatures and the battery were read."""
    reserved_by: str | None
    reserved_until: float | None
    reserved_reason: str | None
    slots: tuple[SlotState, ...]
    facts: DeviceFacts | None
    heat: Mapping[str, Warmth] = field(default_factory=dict)
    """The sensors that read above the platform's idea of cool."""
    watched: bool = True
    """False if no process keeps its state fresh, as between two runs in embedded mode."""
    state_age: float | None = None
    """If it is not watched, the seconds since it was found in this state."""

    @property
    def is_stale(self) -> bool:
        """It may have been plugged in or unplugged since."""
        return not self.watched and self.state in _FROM_A_PROBE

    @property
    def state_words(self) -> str:
        return f"last seen {self.state}" if self.is_stale else self.state

    @property
    def sensors(self) -> dict[str, float]:
        """Without `chip` on a server, where each NPU has its own temperature."""
        has_npus = any(slot.temperature is not None for slot in self.slots)
        return {name: value for name, value in self.temperatures.items() if name != "chip" or not has_npus}

    @property
    def tasks(self) -> tuple[SlotState, ...]:
        """The slots that hold a task."""
        return tuple(slot for slot in self.slots if slot.task)

    def as_json(self) -> dict[str, Any]:
        return vars(self) | {
            "tags": list(self.tags),
            "temperatures": dict(self.temperatures),
            "heat": dict(self.heat),
            "slots": [asdict(slot) for slot in self.slots],
            "facts": self.facts.model_dump(mode="json") if self.facts else None,
        }


def device_states(tx: Transaction, ids: Collection[str] | None = None) -> list[DeviceState]:
    """By name, as the store has them. For a caller that has just probed them, or that is about to."""
    return _states(tx, devices.every(tx, ids), ids)


def known_states(tx: Transaction) -> list[DeviceState]:
    """For a caller that only reads. In embedded mode, a device is probed only while a command needs it."""
    records = devices.every(tx)
    states = _states(tx, records, None)
    if _is_fleet(tx):
        return states
    alive = {each.name for each in workers.every(tx) if each.alive}
    attended = {run.id for run in runs.unfinished(tx) if run.worker in alive}
    needed = {
        each for pool in pools.with_waiting_tasks(tx) if pool.run_id in attended for each in pool.members
    }
    return [
        _as_known(state, record, tx.now, watched=record.id in needed or state.state in _AT_WORK)
        for state, record in zip(states, records, strict=True)
    ]


def _as_known(state: DeviceState, record: DeviceRecord, now: float, *, watched: bool) -> DeviceState:
    if (state.state, state.reason) == ("offline", UNPROBED):
        reason = f"{UNPROBED}. `farm inventory list` looks at it now."
        return replace(state, state="unknown", reason=reason, watched=watched)
    seen = max(record.health_since, record.reading.at if record.reading else 0)
    return state if watched else replace(state, watched=False, state_age=max(0.0, now - seen))


def _is_fleet(tx: Transaction) -> bool:
    return tx.connection.dialect.name != "sqlite" or any(each.role == "worker" for each in workers.every(tx))


def _states(
    tx: Transaction, records: Sequence[DeviceRecord], ids: Collection[str] | None
) -> list[DeviceState]:
    under_way = {each.id: each for each in attempts.in_state(tx, "sent", "claimed")}
    alive, in_fleet = {each.name for each in workers.every(tx) if each.alive}, _is_fleet(tx)
    by_id, slots = {device.id: device for device in records}, defaultdict(list)
    for slot in (each for each in devices.slots_of(tx, ids) if each.device in by_id):
        attempt = under_way.get(slot.attempt_id or 0)
        state = replace(_slot_state(tx, slot, attempt, alive), teardown_failure=slot.teardown_failure)
        slots[slot.device].append(_with_temperature(state, by_id[slot.device], tx.now))
    return [
        _device_state(device, slots[device.id], tx.now, attended=not in_fleet or device.worker in alive)
        for device in records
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
            _chips(each),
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


def degrees(value: float, heat: Warmth | None, decimals: int = 0) -> str:
    return f"{value:z.{decimals}f} °C" + (f" ({heat})" if heat else "")


def _chips(device: DeviceState) -> str:
    own = [f"{s.name} {degrees(s.temperature, s.heat)}" for s in device.slots if s.temperature is not None]
    if "chip" in device.sensors:
        own.append(degrees(device.sensors["chip"], device.heat.get("chip")))
    return ", ".join(own)


def _with_temperature(slot: SlotState, device: DeviceRecord, now: float) -> SlotState:
    if device.reading is None or slot.name not in device.reading.npus:
        return slot
    value, at = device.reading.npus[slot.name]
    heat = warmth(device.entry.platform_name, {"chip": value}).get("chip")
    return replace(slot, temperature=value, heat=heat, reading_age=max(0.0, now - at))


def _slot_state(
    tx: Transaction, slot: SlotRecord, attempt: AttemptRecord | None, alive: Collection[str]
) -> SlotState:
    if attempt is None:
        return SlotState(slot.name, "busy" if slot.busy_reason else "idle", detail=slot.busy_reason)
    phase, detail = attempt.phases[-1] if attempt.phases else ("starting", "")
    state = _STAGE_OF.get(phase, "running")
    if attempt.worker not in alive:
        state = phase = "interrupted"
        detail = f"the process that ran it has been silent for {wording.span(tx.now - attempt.heartbeat_at)}"
    return SlotState(
        slot.name,
        state,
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
    temperatures = reading.temperatures if reading else {}
    if npus := [slot.temperature for slot in slots if slot.temperature is not None]:
        temperatures["chip"] = max(npus)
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
        temperatures=temperatures,
        battery_percent=reading.battery_percent if reading else None,
        reading_age=max(0.0, now - reading.at) if reading else None,
        reserved_by=device.reserved_by,
        reserved_reason=device.reserved_reason,
        reserved_until=device.reserved_until,
        slots=tuple(sorted(slots, key=lambda slot: (len(slot.name), slot.name))),
        facts=facts,
        heat=warmth(entry.platform_name, temperatures),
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
    if states.isdisjoint(_AT_WORK) and (left := next((s for s in slots if s.state == "interrupted"), None)):
        return "interrupted", f"{left.task} was cut off: {left.detail}. To go on: `farm resume {left.run}`"
    return next((state for state in _AT_WORK if state in states), "idle"), None
