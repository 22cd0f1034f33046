"""What planning asks of devices: asked directly in embedded mode, and of the store in a fleet."""

import platform
import sys
import time
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from farm.artifacts.cache import Cache
from farm.config.inventory import load_inventory
from farm.config.selector import KnownDevice
from farm.config.settings import Settings
from farm.inventory.entries import inventory_key
from farm.model.device import DeviceFacts
from farm.model.errors import UserError
from farm.store import devices, workers
from farm.store.database import Database
from farm.store.devices import DeviceRecord
from workers.devices.connection import Connection
from workers.devices.health import probe_once, record_probe
from workers.staging import list_on_device

_PROBES_AT_ONCE = 16
_FIRST_PROBE_SECONDS = 20


def this_computer() -> DeviceFacts:
    library, version = platform.libc_ver()
    return DeviceFacts(
        platform="linux",
        system="macos" if sys.platform == "darwin" else "linux",
        arch=platform.machine(),
        glibc=version if library == "glibc" else None,
    )


class _Lookup:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database = database
        self._settings = settings
        self._inventory = inventory_key(settings)
        self._cache = Cache(settings.cache)
        self._listings: dict[tuple[str, str], Sequence[str]] = {}

    def host(self) -> DeviceFacts:
        return this_computer()

    def glob(self, device: KnownDevice, pattern: str) -> Sequence[str]:
        if (device.name, pattern) not in self._listings:
            with closing(Connection(device.device, self._cache)) as connection:
                self._listings[device.name, pattern] = list_on_device(connection.transport, pattern)
        return self._listings[device.name, pattern]

    def _records(self, names: Collection[str] | None) -> list[DeviceRecord]:
        with self._database.read() as tx:
            listed = devices.listed(tx, self._inventory)
        return [record for name, record in listed.items() if names is None or name in names]


class DirectLookup(_Lookup):
    """The inventory file is the truth, and the store remembers what was learnt of its devices."""

    def devices(self) -> Sequence[DeviceRecord]:
        entries = load_inventory(self._settings.inventory)
        with self._database.write() as tx:
            ids = [devices.register(tx, name, entry, self._inventory) for name, entry in entries.items()]
            devices.drop_missing_inventories(tx, self._inventory)
            by_id = {record.id: record for record in devices.every(tx, ids)}
        return [by_id[each] for each in ids]

    def look_at(self, names: Collection[str]) -> Sequence[DeviceRecord]:
        records = self._records(names)
        with ThreadPoolExecutor(_PROBES_AT_ONCE) as pool:
            found = list(pool.map(lambda record: probe_once(record.entry, self._cache), records))
        with self._database.write() as tx:
            for record, each in zip(records, found, strict=True):
                record_probe(tx, record, each)
        return self._records(names)


class FleetLookup(_Lookup):
    def devices(self) -> Sequence[DeviceRecord]:
        if records := self._records(None):
            return records
        raise UserError("the fleet has no devices yet. Run `farm inventory sync` beside your inventory.yaml.")

    def look_at(self, names: Collection[str]) -> Sequence[DeviceRecord]:
        """Gives the workers a moment for devices that were only just added."""
        deadline = time.monotonic() + _FIRST_PROBE_SECONDS
        while True:
            records = self._records(names)
            with self._database.read() as tx:
                staffed = any(each.alive and each.role == "worker" for each in workers.every(tx))
            pending = any(record.health_reason == devices.UNPROBED for record in records)
            if not (pending and staffed) or time.monotonic() > deadline:
                return records
            time.sleep(0.2)


def device_lookup(database: Database, settings: Settings) -> DirectLookup | FleetLookup:
    return (FleetLookup if settings.is_fleet else DirectLookup)(database, settings)
