"""The inventory as the store knows it, with each device's health and what was learnt of its slots.

Runs, slots and all that was learnt belong to a device's id, which never comes to mean other hardware. Its
name may: in another inventory, after an edit, or when another phone answers at its address. `inventory` is
the file that an embedded command reads. A fleet has one list, for which it is None.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, count, permutations
from pathlib import Path
from typing import Any, Literal

import sqlalchemy as sa

from farm.config.inventory import same_address
from farm.config.selector import KnownDevice
from farm.model.device import Device, DeviceFacts, other_hardware
from farm.model.heat import IdleState, Reading, Warming, WarmStart
from farm.store.database import Transaction
from farm.store.tables import devices, pool_members, slots

Health = Literal["online", "offline", "quarantined"]

_KEPT_WARMINGS = 64
_USED = ~devices.c.removed & devices.c.facts.is_not(None)
# Of two namesakes, only one can have the name for its id.
_MAYBE_SHARED = sa.select(devices.c.name).where(_USED, devices.c.id != devices.c.name)
UNPROBED = "not probed yet"

_RESERVATION = ("reserved_by", "reserved_until", "reserved_reason")
_NEEDS_A_PROBE = {"user", "npus", "folder"}


@dataclass(frozen=True)
class DeviceRecord:
    name: str
    entry: Device
    facts: DeviceFacts | None
    worker: str | None
    health: Health
    health_reason: str | None
    health_since: float
    lost_streak: int
    disabled_reason: str | None
    reserved_by: str | None
    """None again once the reservation has expired."""
    reserved_until: float | None
    reading: Reading | None
    id: str = ""
    inventories: tuple[str, ...] = ()
    """The files that list it, in embedded mode. One that no file has claimed counts for all."""
    listed_at: float | None = None
    """None once its name stands for another device. Only the runs that were planned for it still use it."""
    reserved_reason: str | None = None

    def is_listed_in(self, inventory: str | None) -> bool:
        claimed = inventory is None or not self.inventories or inventory in self.inventories
        return claimed and self.listed_at is not None

    def is_twin_of(self, other: "DeviceRecord") -> bool:
        """Whether two inventories mean one piece of hardware by their different entries."""
        if self.facts and other.facts and self.facts.hardware_id and other.facts.hardware_id:
            return self.facts.hardware_id == other.facts.hardware_id
        return same_address(self.entry, other.entry)

    @property
    def known(self) -> KnownDevice:
        return KnownDevice(self.name, self.entry, self.facts)


@dataclass(frozen=True)
class SlotRecord:
    device: str
    name: str
    attempt_id: int | None
    free_at: float
    busy_reason: str | None
    idle: IdleState | None
    cold_floors: Mapping[str, float] | None
    warm_start: WarmStart | None
    model_hash: str | None
    teardown_failure: str | None
    last_attempt_id: int | None


def every(tx: Transaction, ids: Collection[str] | None = None) -> list[DeviceRecord]:
    """Without ids, the device that each name was last listed for."""
    if ids is None:
        return list(listed(tx).values())
    return _records(tx, devices.c.id.in_(ids) & ~devices.c.removed)


def listed(tx: Transaction, inventory: str | None = None) -> dict[str, DeviceRecord]:
    """By name, as this inventory file means it."""
    by_name = defaultdict(list)
    for device in _records(tx, devices.c.listed_at.is_not(None)):
        by_name[device.name].append(device)
    return {name: found for name, each in by_name.items() if (found := _choose_listed(each, inventory))}


def _choose_listed(alike: Sequence[DeviceRecord], inventory: str | None) -> DeviceRecord | None:
    own = (each for each in alike if each.is_listed_in(inventory))
    return max(own, key=lambda each: each.listed_at or 0, default=None)


def all_ever(tx: Transaction) -> list[DeviceRecord]:
    """Removed ones too."""
    return _records(tx, sa.true())


def _namesakes(tx: Transaction, name: str) -> list[DeviceRecord]:
    """Every device that the name has stood for."""
    return _records(tx, devices.c.name == name)


def twins(tx: Transaction) -> list[tuple[DeviceRecord, DeviceRecord]]:
    """Namesakes on the same hardware. Each pair comes both ways round."""
    names = tx.execute(_MAYBE_SHARED).scalars().all()
    pairs = permutations(_records(tx, _USED & devices.c.name.in_(names)), 2) if names else ()
    return [(one, other) for one, other in pairs if one.name == other.name and one.is_twin_of(other)]


def held_by(tx: Transaction, worker: str) -> list[DeviceRecord]:
    return _records(tx, (devices.c.worker == worker) & _is_wanted())


def without_worker(tx: Transaction, live_workers: sa.Select[str]) -> list[DeviceRecord]:
    """Those that no running worker can reach."""
    unheld = devices.c.worker.is_(None) | devices.c.worker.not_in(live_workers)
    return _records(tx, (unheld | (devices.c.health != "online")) & _is_wanted())


def find(tx: Transaction, device_id: str) -> DeviceRecord | None:
    """Finds a removed device too: its last attempt may still be running."""
    return next(iter(_records(tx, devices.c.id == device_id)), None)


def _is_wanted() -> sa.ColumnElement[bool]:
    planned_for = sa.exists().where(pool_members.c.device == devices.c.id, pool_members.c.open == sa.true())
    return ~devices.c.removed & (devices.c.listed_at.is_not(None) | planned_for)


def _records(tx: Transaction, condition: sa.ColumnElement[bool]) -> list[DeviceRecord]:
    columns = [devices.c[name] for name in DeviceRecord.__dataclass_fields__]
    rows = tx.execute(sa.select(*columns).where(condition).order_by(devices.c.name, devices.c.id)).mappings()
    lapsed: dict[str, Any] = dict.fromkeys(_RESERVATION)
    return [
        DeviceRecord(
            **{**row, **(lapsed if row["reserved_until"] and row["reserved_until"] <= tx.now else {})}
        )
        for row in rows
    ]


def register(tx: Transaction, name: str, entry: Device, inventory: str | None = None) -> str:
    """Adds or updates an entry, and returns the id of its device."""
    alike = sorted(_namesakes(tx, name), key=lambda each: each.listed_at is None)
    before = _choose_listed(alike, inventory)
    fitting = (each for each in (before, *alike) if each and _can_take(each, entry, inventory))
    device = next(fitting, None)
    if device is None:
        twin = next((each for each in alike if same_address(each.entry, entry)), None)
        device = _add(tx, name, entry, like=before or twin)
    elif device.listed_at is None or _is_reached_otherwise(device.entry, entry):
        set_health(tx, device.id, "offline", UNPROBED)
        clear_losses(tx, device.id)
    if device.entry.worker != entry.worker:
        _update(tx, device.id, worker=entry.worker)
    _list(tx, device, entry, [inventory] if inventory else [])
    for other in alike:
        if other.id != device.id and other.is_listed_in(inventory):
            _unlist(tx, other, inventory)
    return device.id


def remove(tx: Transaction, name: str, inventory: str | None = None) -> None:
    """Its holds go too: they must not fall on the next device to take the name."""
    drop_missing_inventories(tx, inventory)
    for device in _namesakes(tx, name):
        if device.listed_at is None or (device.is_listed_in(inventory) and _unlist(tx, device, inventory)):
            freed = dict.fromkeys(("disabled_reason", *_RESERVATION))
            _update(tx, device.id, removed=True, **freed)


def drop_missing_inventories(tx: Transaction, inventory: str | None) -> None:
    """A file that was moved or deleted lists nothing. In a fleet, it may only be on another host."""
    if inventory is None:
        return
    for device in _records(tx, devices.c.listed_at.is_not(None)):
        for file in device.inventories:
            if file != inventory and _is_missing(file) and (latest := find(tx, device.id)):
                _unlist(tx, latest, file)


def _is_missing(file: str) -> bool:
    try:
        return not Path(file).exists()
    except OSError:  # Another user's folder, say.
        return False


def recognize(tx: Transaction, device: DeviceRecord, facts: DeviceFacts) -> DeviceRecord | None:
    """The device that has answered at this one's address, and now has its name. None for a stranger."""
    mismatch = other_hardware(device.facts, facts)
    if device.facts and not mismatch:
        return device
    if mismatch:
        set_health(tx, device.id, "offline", mismatch)
    if device.listed_at is None:
        return None if mismatch else device
    unlisted = (each for each in _namesakes(tx, device.name) if each.listed_at is None)
    known = next((each for each in unlisted if _is_known_as(each, device.entry, facts)), None)
    if not (known or mismatch):
        return device
    found = known or _add(tx, device.name, device.entry, like=device)
    _update(tx, found.id, worker=device.worker, **_holds(device))
    _list(tx, found, device.entry, device.inventories)
    _unlist(tx, device, None)
    return find(tx, found.id)


def _can_take(device: DeviceRecord, entry: Device, inventory: str | None) -> bool:
    """Tags only choose devices for new runs. Any other key would change the runs of whoever else lists it."""
    if inventory and set(device.inventories) - {inventory}:
        return device.entry.model_copy(update={"tags": entry.tags}) == entry
    # No run is planned for a device that has never answered.
    return same_address(device.entry, entry) or (device.facts is None and device.is_listed_in(inventory))


def _is_reached_otherwise(old: Device, new: Device) -> bool:
    changed = old.model_dump(include=_NEEDS_A_PROBE) != new.model_dump(include=_NEEDS_A_PROBE)
    return changed or not same_address(old, new)


def _is_known_as(device: DeviceRecord, entry: Device, facts: DeviceFacts) -> bool:
    if device.facts is None or other_hardware(device.facts, facts):
        return False
    return bool(facts.hardware_id and device.facts.hardware_id) or same_address(device.entry, entry)


def ids_for(name: str) -> Iterator[str]:
    """A new device gets the first that is free."""
    return chain([name], (f"{name}#{number}" for number in count(2)))


def _add(tx: Transaction, name: str, entry: Device, like: DeviceRecord | None) -> DeviceRecord:
    """It may yet prove to be the same hardware as `like`, so it starts with that one's holds."""
    device_id = next(each for each in ids_for(name) if find(tx, each) is None)
    worker = like.worker if like and like.entry.worker == entry.worker else entry.worker
    unprobed = {"health": "offline", "health_reason": UNPROBED, "health_since": tx.now}
    holds = _holds(like) if like else {}
    tx.execute(
        devices.insert().values(id=device_id, name=name, entry=entry, worker=worker, **unprobed | holds)
    )
    return every(tx, [device_id])[0]


def _holds(device: DeviceRecord) -> dict[str, object]:
    return {key: getattr(device, key) for key in ("disabled_reason", *_RESERVATION)}


def _list(tx: Transaction, device: DeviceRecord, entry: Device, inventories: Sequence[str]) -> None:
    files = tuple(dict.fromkeys((*device.inventories, *inventories)))
    _update(tx, device.id, entry=entry, inventories=files, listed_at=tx.now, removed=False)


def _unlist(tx: Transaction, device: DeviceRecord, inventory: str | None) -> bool:
    """Returns whether no inventory lists it now. The runs that were planned for it keep it."""
    others = tuple(each for each in device.inventories if inventory not in (None, each))
    _update(tx, device.id, inventories=others, listed_at=device.listed_at if others else None)
    return not others


def save_probe(tx: Transaction, device_id: str, facts: DeviceFacts, reading: Reading | None = None) -> None:
    mine = slots.c.device == device_id
    old = tx.scalar(sa.select(devices.c.facts).where(devices.c.id == device_id))
    if old and (old.os, old.driver, old.model) != (facts.os, facts.driver, facts.model):
        # An update may change how the device rests and how it throttles.
        tx.execute(slots.update().where(mine).values(idle=None, cold_floors=None, warmings=None))
    _update(tx, device_id, facts=facts)
    if reading:
        save_reading(tx, device_id, reading)
    tx.execute(slots.delete().where(mine, slots.c.name.not_in(facts.slots), slots.c.attempt_id.is_(None)))
    present = set(tx.execute(sa.select(slots.c.name).where(mine)).scalars())
    if new := [{"device": device_id, "name": slot} for slot in facts.slots if slot not in present]:
        tx.execute(slots.insert(), new)


def save_reading(tx: Transaction, device_id: str, reading: Reading) -> None:
    """A reading of some NPUs leaves what is known of the others."""
    if reading.npus and (old := tx.scalar(sa.select(devices.c.reading).where(devices.c.id == device_id))):
        by_age = sorted([*old.npus.items(), *reading.npus.items()], key=lambda each: each[1][1])
        reading = reading.model_copy(update={"npus": dict(by_age)})
    _update(tx, device_id, reading=reading)


def set_health(tx: Transaction, device_id: str, health: Health, reason: str | None = None) -> None:
    since = sa.case((devices.c.health == health, devices.c.health_since), else_=tx.now)
    _update(tx, device_id, health=health, health_reason=reason, health_since=since)


def count_loss(tx: Transaction, device_id: str) -> int:
    """Returns how many attempts the device has now lost in a row."""
    counted = devices.update().where(devices.c.id == device_id).values(lost_streak=devices.c.lost_streak + 1)
    return int(tx.execute(counted.returning(devices.c.lost_streak)).scalar_one())


def clear_losses(tx: Transaction, *ids: str) -> None:
    tx.execute(devices.update().where(devices.c.id.in_(ids), devices.c.lost_streak > 0).values(lost_streak=0))


def move(tx: Transaction, device_id: str, worker: str) -> None:
    _update(tx, device_id, worker=worker)


def disable(tx: Transaction, device_id: str, reason: str | None) -> None:
    """None enables it again."""
    _hold(tx, device_id, disabled_reason=reason)


def reserve(
    tx: Transaction, device_id: str, by: str | None, until: float | None, reason: str | None = None
) -> None:
    """None releases it."""
    _hold(tx, device_id, reserved_by=by, reserved_until=until, reserved_reason=reason)


def slots_of(tx: Transaction, ids: Collection[str] | None = None) -> list[SlotRecord]:
    wanted = sa.true() if ids is None else slots.c.device.in_(ids)
    rows = tx.execute(
        sa.select(*(slots.c[name] for name in SlotRecord.__dataclass_fields__))
        .where(wanted)
        .order_by(slots.c.device, slots.c.name)
    )
    return [SlotRecord(**row) for row in rows.mappings()]


def learn_idle(tx: Transaction, device_id: str, slot_names: Sequence[str], idle: IdleState) -> None:
    _update_slots(tx, device_id, slot_names, idle=idle)


def learn_cold_floors(
    tx: Transaction, device_id: str, slot_names: Sequence[str], floors: Mapping[str, float]
) -> None:
    _update_slots(tx, device_id, slot_names, cold_floors=dict(floors))


def learn_warm_start(
    tx: Transaction, device_id: str, slot_names: Sequence[str], start: Mapping[str, float]
) -> None:
    _update_slots(tx, device_id, slot_names, warm_start=WarmStart(temperatures=dict(start), at=tx.now))


def warmings(tx: Transaction, device_id: str, slot: str) -> tuple[Warming, ...]:
    """Of the slot's latest benchmarks, oldest first."""
    return (
        tx.scalar(sa.select(slots.c.warmings).where(slots.c.device == device_id, slots.c.name == slot)) or ()
    )


def learn_warming(tx: Transaction, device_id: str, slot: str, warming: Warming) -> None:
    _update_slots(tx, device_id, [slot], warmings=(*warmings(tx, device_id, slot), warming)[-_KEPT_WARMINGS:])


def note_teardown(tx: Transaction, device_id: str, slot_names: Sequence[str], failure: str | None) -> None:
    _update_slots(tx, device_id, slot_names, teardown_failure=failure)


def mark_busy(tx: Transaction, device_id: str, slot_names: Sequence[str], reason: str, pause: float) -> None:
    _update_slots(tx, device_id, slot_names, busy_reason=reason, free_at=tx.now + pause)


def _update(tx: Transaction, device_id: str, **values: Any) -> None:
    tx.execute(devices.update().where(devices.c.id == device_id).values(values))


def _hold(tx: Transaction, device_id: str, **values: Any) -> None:
    """Also holds its twins, and the devices that had its name and can no longer be named."""
    for device in every(tx, [device_id]):
        for other in every(tx, [each.id for each in _namesakes(tx, device.name)]):
            if other.listed_at is None or other.is_twin_of(device):
                _update(tx, other.id, **values)


def _update_slots(tx: Transaction, device_id: str, slot_names: Sequence[str], **values: Any) -> None:
    tx.execute(slots.update().where(slots.c.device == device_id, slots.c.name.in_(slot_names)).values(values))
