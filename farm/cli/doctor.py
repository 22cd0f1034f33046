"""What `farm doctor` looks at."""

import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

from farm.api import Farm
from farm.config.plugins import plugin_names
from farm.model.errors import FarmError
from farm.report import wording
from farm.store import workers
from workers.devices.lookup import device_lookup

_ENOUGH_DISK = 5e9


@dataclass(frozen=True)
class Diagnosis:
    state: Literal["ok", "note", "problem"]
    what: str
    text: str


def examine(farm: Farm) -> Iterator[Diagnosis]:
    farm.start_logging()
    parts: dict[str, Callable[[Farm], Iterator[Diagnosis]]] = {
        "store": _store,
        "cache": _cache,
        "fleet": _fleet,
        "adb": _adb,
        "inventory": _devices,
    }
    yield Diagnosis("ok", "engines", ", ".join(plugin_names("engine")))
    for what, look in parts.items():
        try:
            yield from look(farm)
        except FarmError as error:
            yield Diagnosis("problem", what, str(error))
            if what == "store":
                return


def _store(farm: Farm) -> Iterator[Diagnosis]:
    yield Diagnosis(
        "ok", "store", f"{farm.database.address} ({'fleet' if farm.settings.is_fleet else 'embedded'})"
    )


def _cache(farm: Farm) -> Iterator[Diagnosis]:
    home = farm.settings.home
    home.mkdir(parents=True, exist_ok=True)
    free = shutil.disk_usage(home).free
    advice = "" if free >= _ENOUGH_DISK else ". Models need more: run `farm gc`, or move FARM_HOME."
    yield Diagnosis(
        "note" if advice else "ok", "cache", f"{farm.settings.cache}, {wording.size(free)} free{advice}"
    )


def _fleet(farm: Farm) -> Iterator[Diagnosis]:
    if not farm.settings.is_fleet:
        return
    with farm.database.read() as tx:
        alive = [each for each in workers.every(tx) if each.alive]
    for role in ("scheduler", "worker"):
        names = ", ".join(each.name for each in alive if each.role == role)
        yield Diagnosis(
            "ok" if names else "problem", f"{role}s", names or f"none is running. Start `farm {role}`."
        )
    if farm.settings.broker_url:
        from workers.fleet.broker import Broker

        Broker(farm.settings.broker_url).check()
        yield Diagnosis("ok", "broker", "Redis answers")
    if farm.settings.artifact_url is None:
        yield Diagnosis(
            "note", "artifacts", "FARM_ARTIFACT_URL is not set, so other hosts cannot get your files."
        )


def _adb(farm: Farm) -> Iterator[Diagnosis]:
    from workers.transports.adb_server import PAIRING_VERSION, adb_version

    if (version := adb_version()) is not None and version < PAIRING_VERSION:
        yield Diagnosis(
            "note",
            "adb",
            f"It is version {version}, and pairing a wireless phone needs {PAIRING_VERSION} or later. "
            "Install newer Android platform tools.",
        )


def _devices(farm: Farm) -> Iterator[Diagnosis]:
    lookup = device_lookup(farm.database, farm.settings)
    devices = lookup.look_at([device.name for device in lookup.devices()])
    if not devices:
        yield Diagnosis(
            "problem", "inventory", "It is empty. Add devices with `farm inventory discover --add`."
        )
    for device in devices:
        if device.health != "online" or device.facts is None:
            yield Diagnosis("problem", device.name, device.health_reason or device.health)
            continue
        named = ", ".join(dict.fromkeys(filter(None, (device.facts.model, device.facts.soc))))
        if device.reading and (device.reading.temperatures or device.reading.clocks):
            yield Diagnosis("ok", device.name, named)
        else:
            yield Diagnosis("note", device.name, f"{named}. It shows no sensors, so its heat is unknown.")
