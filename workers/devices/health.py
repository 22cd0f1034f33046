"""Probes idle devices, tries to recover those that are down, and lets the healthy ones back in."""

import subprocess
import threading
import time
from contextlib import closing
from dataclasses import dataclass

import structlog

from farm.artifacts.cache import Cache
from farm.checks.findings import describe
from farm.config.inventory import same_address
from farm.model.device import Device, DeviceFacts, other_hardware
from farm.model.errors import DeviceError, FarmError, ServiceError
from farm.model.heat import Reading
from farm.scheduler.attempt_end import LOSSES_TO_QUARANTINE, note_reboot
from farm.store import devices
from farm.store.database import Database, Transaction
from farm.store.devices import DeviceRecord
from workers.devices.connection import Connection, ConnectionPool

_HEALTHY_PERIOD = 30
_DOWN_PERIOD = 1
_QUARANTINE_STEP = 20
_LONGEST_QUARANTINE = 900
_RECONNECT_AFTER = 10
_FORCE_AFTER = 120
_FORCE_PERIOD = 900

log = structlog.get_logger()


@dataclass(frozen=True)
class Probe:
    facts: DeviceFacts | None = None
    reading: Reading | None = None
    boot_id: str | None = None
    problem: str | None = None


def probe(connection: Connection) -> Probe:
    try:
        facts = connection.facts()
        reading = connection.platform.read(facts.slots) if facts.slots else None
        fault = reading.fault if reading else None
        # One faulty NPU must not take its whole server out.
        if (
            fault
            and len(facts.slots) > 1
            and not all(connection.platform.read([slot]).fault for slot in facts.slots)
        ):
            fault = None
    except FarmError as error:
        return Probe(problem=str(error))
    except Exception as error:  # A platform's own fault takes its device out, where `farm status` shows it.
        return Probe(problem=f"probing it failed: {describe(error)}")
    return Probe(facts, reading, connection.boot_id, fault)


def probe_once(entry: Device, cache: Cache) -> Probe:
    """On a connection of its own."""
    with closing(Connection(entry, cache)) as connection:
        return probe(connection)


def record_probe(tx: Transaction, device: DeviceRecord, found: Probe) -> None:
    latest = devices.find(tx, device.id)
    if latest is None or not same_address(latest.entry, device.entry):
        return
    if found.facts:
        if (answered := devices.recognize(tx, latest, found.facts)) is None:
            return
        device = answered
        devices.save_probe(tx, device.id, found.facts, found.reading)
    if found.problem is None:
        devices.set_health(tx, device.id, "online")
    elif device.health != "quarantined":
        devices.set_health(tx, device.id, "offline", found.problem)


def quarantine_seconds(losses: int) -> float:
    """Doubles each time that the device is let back in only to lose another attempt."""
    return float(min(_QUARANTINE_STEP * 2 ** max(0, losses - LOSSES_TO_QUARANTINE), _LONGEST_QUARANTINE))


class Health:
    def __init__(self, database: Database, connections: ConnectionPool) -> None:
        self._database = database
        self._connections = connections
        self._probing: set[str] = set()
        self._examined: set[str] = set()
        self._probed_at: dict[str, float] = {}
        self._reconnected_at: dict[str, float] = {}
        self._forced_at: dict[str, float] = {}
        self._lost_under_load: dict[str, tuple[int, str]] = {}

    def lost_under_load(self, device_id: str, attempt_id: int, boot_id: str) -> None:
        """If the device comes back with another boot id, this attempt's engine rebooted it."""
        self._lost_under_load[device_id] = (attempt_id, boot_id)

    def tend(self, device: DeviceRecord, now: float) -> None:
        """Starts a probe if one is due. It has its own thread, since a dead device is slow to say so."""
        period = _HEALTHY_PERIOD if device.health == "online" else _DOWN_PERIOD
        due = now - self._probed_at.setdefault(device.id, now if device.health == "online" else 0) >= period
        if due and self._may_probe(device) and device.id not in self._probing:
            self._probing.add(device.id)
            self._probed_at[device.id] = now
            threading.Thread(
                target=self._examine, args=(device, now - device.health_since), daemon=True
            ).start()

    def awaits_first_probe(self, device: DeviceRecord) -> bool:
        """It was down when somebody else last looked, and may be back."""
        is_due = self._may_probe(device) or device.id in self._probing
        return device.health != "online" and device.id not in self._examined and is_due

    def _may_probe(self, device: DeviceRecord) -> bool:
        return not (
            device.reserved_by or device.disabled_reason is not None or self._connections.in_use(device.id)
        )

    def _examine(self, device: DeviceRecord, down_for: float) -> None:
        structlog.contextvars.bind_contextvars(device=device.name)
        try:
            with self._connections.borrow(device.id, device.entry) as connection:
                if device.health != "online":
                    self._recover(device, connection, down_for)
                found = probe(connection)
            self._record(device, found, down_for)
        except ServiceError as error:
            log.debug("probe not recorded", reason=str(error))
        except FarmError as error:
            log.warning("cannot probe", reason=str(error))
        finally:
            self._examined.add(device.id)
            self._probing.discard(device.id)

    def _record(self, device: DeviceRecord, found: Probe, down_for: float) -> None:
        with self._database.write() as tx:
            is_itself = found.facts and not other_hardware(device.facts, found.facts)
            if (
                is_itself
                and found.boot_id
                and (lost := self._lost_under_load.pop(device.id, None))
                and lost[1] != found.boot_id
            ):
                note_reboot(tx, lost[0])
            latest = devices.find(tx, device.id)
            # The scheduler may have changed its mind while the probe was under way.
            if latest is None or (latest.health, latest.entry) != (device.health, device.entry):
                return
            serving_time = latest.lost_streak and down_for < quarantine_seconds(latest.lost_streak)
            if latest.health != "quarantined" or not serving_time:
                record_probe(tx, latest, found)
                tx.wakes_scheduler = True
                is_up = bool(is_itself) and found.problem is None
                if is_up != (latest.health == "online"):
                    log.info("device is up" if is_up else "device is down", reason=found.problem)

    def _recover(self, device: DeviceRecord, connection: Connection, down_for: float) -> None:
        """Reconnects first. A reboot or a power cycle follows only where the inventory allows it."""
        key, entry, now = device.id, device.entry, time.monotonic()
        needs_force = down_for > _FORCE_AFTER or device.health == "quarantined"
        is_due = now - self._forced_at.get(key, -_FORCE_PERIOD) >= _FORCE_PERIOD
        # Once its name has gone to another device, so may its address and its power socket.
        may_force = is_due and device.listed_at is not None
        try:
            if needs_force and may_force and (entry.reboot or entry.power_cycle):
                self._forced_at[key] = now
                self._lost_under_load.pop(key, None)
                _force(connection)
            elif down_for > _RECONNECT_AFTER and now - self._reconnected_at.get(key, 0) > _RECONNECT_AFTER:
                self._reconnected_at[key] = now
                connection.platform.recover(reboot=False)
        except (FarmError, subprocess.SubprocessError) as error:
            log.debug("recovery failed", reason=type(error).__name__)


def _force(connection: Connection) -> None:
    entry = connection.entry
    if entry.reboot:
        log.warning("rebooting the device")
        try:
            connection.platform.boot_id()
            connection.platform.recover(reboot=True)
        except DeviceError:
            pass  # What cannot be reached cannot be told to reboot.
        else:
            return
    if entry.power_cycle:
        log.warning("power-cycling the device")
        subprocess.run(["sh", "-c", entry.power_cycle], check=True, timeout=120, capture_output=True)
