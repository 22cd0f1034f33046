"""What `farm doctor` and `farm inventory check` look at."""

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from farm.config.plugins import plugin_names
from farm.model.errors import FarmError
from farm.model.values import format_size
from farm.report import wording
from farm.report.devices import DeviceState
from farm.service import Requests
from farm.store import workers

_ENOUGH_DISK = 5e9


@dataclass(frozen=True)
class Diagnosis:
    state: Literal["ok", "note", "problem"]
    what: str
    text: str


class Doctor(Requests):
    def examine(self) -> Iterator[Diagnosis]:
        self._service.start_logging()
        parts = {"store": self._store, "cache": self._cache, "fleet": self._fleet, "adb": self._adb}
        if self.client:
            parts = {"server": self._server, "cache": self._cache}
        else:
            parts["inventory"] = self._devices
        yield Diagnosis("ok", "engines", ", ".join(plugin_names("engine")))
        for what, look in parts.items():
            try:
                yield from look()
            except FarmError as error:
                yield Diagnosis("problem", what, str(error))
                if what == "store":
                    return

    def check_devices(self, names: Sequence[str]) -> list[Diagnosis]:
        drift = list(self._drift()) if self._settings.is_fleet and not names else []
        devices = self._service.devices
        chosen = devices.named(names)
        if not chosen:
            return [*drift, Diagnosis("problem", "inventory", "No devices. See `farm inventory discover`.")]
        held = ("reserved", "disabled")
        unused = [each.name for each in devices.states(chosen) if not each.tasks and each.state not in held]
        chosen = devices.probe(chosen, unused)
        first_with: dict[str, str] = {}
        found = []
        for device in devices.states(chosen):
            hardware = device.facts.hardware_id if device.facts else None
            first = first_with.setdefault(hardware, device.name) if hardware else device.name
            twin = Diagnosis("problem", device.name, f"It is the same device as {first}. Remove one of them.")
            found.append(_diagnose(device) if first == device.name else twin)
        return drift + found

    def _server(self) -> Iterator[Diagnosis]:
        assert self.client is not None
        about = self._service.tokens.about()
        mode = "fleet" if about.is_fleet else "embedded"
        yield Diagnosis("ok", "server", f"{self.client.url} (farm {about.version}, {mode})")
        yield Diagnosis("ok", "token", f"{about.caller.name}, with the role {about.caller.role}")
        if not about.has_scheduler:
            yield Diagnosis("problem", "scheduler", "None is running. Start `farm scheduler` on the server.")

    def _store(self) -> Iterator[Diagnosis]:
        mode = "fleet" if self._settings.is_fleet else "embedded"
        yield Diagnosis("ok", "store", f"{self._database.address} ({mode})")

    def _cache(self) -> Iterator[Diagnosis]:
        home = self._settings.home
        home.mkdir(parents=True, exist_ok=True)
        free = shutil.disk_usage(home).free
        advice = "" if free >= _ENOUGH_DISK else ". Models need more: run `farm gc`, or move FARM_HOME."
        text = f"{self._settings.cache}, {format_size(free)} free{advice}"
        yield Diagnosis("note" if advice else "ok", "cache", text)

    def _fleet(self) -> Iterator[Diagnosis]:
        if not self._settings.is_fleet:
            return
        with self._database.read() as tx:
            alive = [each for each in workers.every(tx) if each.alive]
        for role in ("scheduler", "worker"):
            names = ", ".join(each.name for each in alive if each.role == role)
            text = names or f"none is running. Start `farm {role}`."
            yield Diagnosis("ok" if names else "problem", f"{role}s", text)
        if self._settings.broker_url:
            from workers.fleet.broker import Broker

            Broker(self._settings.broker_url).check()
            yield Diagnosis("ok", "broker", "Redis answers")
        if self._settings.artifact_url is None:
            text = "FARM_ARTIFACT_URL is not set, so other hosts cannot get your files."
            yield Diagnosis("note", "artifacts", text)

    def _adb(self) -> Iterator[Diagnosis]:
        from workers.transports.adb_server import PAIRING_VERSION, adb_version

        if (version := adb_version()) is not None and version < PAIRING_VERSION:
            yield Diagnosis(
                "note",
                "adb",
                f"It is version {version}, and pairing a wireless phone needs {PAIRING_VERSION} or later. "
                "Install newer Android platform tools.",
            )

    def _devices(self) -> Iterator[Diagnosis]:
        from workers.devices.lookup import device_lookup

        lookup = device_lookup(self._database, self._settings)
        devices = lookup.look_at([device.name for device in lookup.devices()])
        if not devices:
            text = "It is empty. Add devices with `farm inventory discover --add`."
            yield Diagnosis("problem", "inventory", text)
        for device in devices:
            if device.health != "online" or device.facts is None:
                yield Diagnosis("problem", device.name, device.health_reason or device.health)
                continue
            named = ", ".join(dict.fromkeys(filter(None, (device.facts.model, device.facts.soc))))
            if device.reading and (device.reading.temperatures or device.reading.clocks):
                yield Diagnosis("ok", device.name, named)
            else:
                yield Diagnosis("note", device.name, f"{named}. It shows no sensors, so its heat is unknown.")

    def _drift(self) -> Iterator[Diagnosis]:
        path = self._settings.inventory
        if not path.exists():
            yield Diagnosis("note", str(path), "There is no such file, so only the fleet was checked.")
            return
        for each in self._service.inventory.differences():
            text = f"The fleet differs from {path} (see `farm inventory sync`): {each}"
            yield Diagnosis("problem" if each.listed else "note", each.name, text)


def _diagnose(device: DeviceState) -> Diagnosis:
    if device.state in ("offline", "quarantined"):
        return Diagnosis("problem", device.name, f"{device.state}: {device.reason}")
    if device.reason:
        return Diagnosis("note", device.name, f"{device.state}: {device.reason}")
    npus = wording.counted(len(device.slots), "NPU") if device.platform == "ascend" else None
    parts = (device.model, device.soc, npus, "simulated" if device.simulated else None)
    return Diagnosis("ok", device.name, ", ".join(dict.fromkeys(filter(None, parts))))
