"""A worker takes the devices that nobody holds, and the phones that were moved to its host."""

import time
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import structlog

from farm.artifacts.cache import Cache
from farm.config.settings import Settings
from farm.model.errors import FarmError
from farm.store import devices, workers
from farm.store.database import Database
from farm.store.devices import DeviceRecord
from workers.devices.health import Probe, probe_once, record_probe
from workers.transports.adb_server import attached_phones

_PROBES_AT_ONCE = 8

log = structlog.get_logger()


class Adoption:
    def __init__(self, database: Database, settings: Settings, worker: str) -> None:
        self._database = database
        self._cache = Cache(settings.cache)
        self._worker = worker
        # Long enough for its own worker to restart, or to reconnect it.
        self._grace = settings.lease / 2
        self._unheld_since: dict[str, float] = {}

    def step(self) -> None:
        plugged_in = cache(_plugged_in)
        in_reach = [
            device
            for device in self._candidates()
            if not _must_be_attached(device) or device.entry.serial in plugged_in(device.entry.adb_server)
        ]
        with ThreadPoolExecutor(_PROBES_AT_ONCE) as pool:
            probes = pool.map(lambda device: probe_once(device.entry, self._cache), in_reach)
            for device, found in zip(in_reach, probes, strict=True):
                self._record(device, found)

    def _candidates(self) -> list[DeviceRecord]:
        with self._database.read() as tx:
            unheld = [each for each in devices.without_worker(tx, workers.alive(tx)) if self._may_move(each)]
        now = time.monotonic()
        self._unheld_since = {each.id: self._unheld_since.get(each.id, now) for each in unheld}
        return [
            each for each in unheld if not each.worker or now - self._unheld_since[each.id] >= self._grace
        ]

    def _may_move(self, device: DeviceRecord) -> bool:
        """A phone goes where its cable goes. Any other device stays with the worker that its entry names."""
        entry = device.entry
        is_free = entry.transport != "local" and entry.worker in (None, self._worker)
        return (
            device.worker != self._worker and not device.reserved_by and (is_free or entry.transport == "adb")
        )

    def _record(self, device: DeviceRecord, found: Probe) -> None:
        with self._database.write() as tx:
            latest = devices.find(tx, device.id)
            if latest is None or (latest.worker, latest.entry) != (device.worker, device.entry):
                return
            if found.problem is None:
                devices.move(tx, device.id, self._worker)
                log.info("device adopted", device=device.name, was_with=device.worker)
            # A quarantine is served in full, wherever the device is.
            if latest.health != "quarantined" and (found.problem is None or device.worker is None):
                record_probe(tx, latest, found)
            tx.wakes_scheduler = True


def _must_be_attached(device: DeviceRecord) -> bool:
    """A phone on the network is worth dialling only if nobody holds it."""
    serial = device.entry.serial
    return serial is not None and (device.worker is not None or ":" not in serial)


def _plugged_in(adb_server: str | None) -> Collection[str]:
    try:
        return {phone.serial for phone in attached_phones(adb_server)}
    except FarmError:
        return ()
