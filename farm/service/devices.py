"""Looking at devices, and keeping tasks off them: the file's in embedded mode, and the store's in a fleet."""

import time
from collections.abc import Collection, Sequence
from functools import cache
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from farm.config.selector import KnownDevice
from farm.inventory import holds
from farm.inventory.entries import inventory_key, resolve_name
from farm.model.device import DeviceFacts
from farm.model.errors import ForbiddenError
from farm.report.devices import DeviceState, device_states
from farm.service import Requests
from farm.service.routes import route
from farm.store import devices
from farm.store.devices import DeviceRecord

if TYPE_CHECKING:
    from farm.planning.devices import DeviceLookup

_POLL_SECONDS = 0.3
_WHILE_WAITING = 120
"""Renewed at each poll, so that a reservation outlasts the wait, and lapses if this process is killed."""

_Line = Annotated[str, Field(min_length=1, max_length=200)]


class Devices(Requests):
    def get(self, name: str) -> DeviceRecord:
        return self.named([name])[0]

    @route("GET", "/devices")
    def named(self, names: Sequence[str] = ()) -> list[DeviceRecord]:
        """With no names, all."""
        self._service.start_logging()
        if self._looks_itself:
            found = self.lookup().devices()
        else:
            with self._database.read() as tx:
                found = list(devices.listed(tx, inventory_key(self._settings)).values())
        by_name = {record.name: record for record in found}
        return [by_name[name] for name in dict.fromkeys(resolve_name(n, by_name) for n in names) or by_name]

    def facts(self) -> dict[str, DeviceFacts]:
        """By name. Of a device that was never probed, only the platform is known."""
        return {
            each.name: each.facts or DeviceFacts(platform=each.entry.platform_name) for each in self.named()
        }

    def states(self, chosen: Sequence[DeviceRecord]) -> list[DeviceState]:
        """As the store has them, in the order given."""
        if self._looks_itself:
            from workers.submits import release_dead_submits

            release_dead_submits(self._database)
        with self._database.read() as tx:
            found = {each.name: each for each in device_states(tx, [record.id for record in chosen])}
        return [found[record.name] for record in chosen if record.name in found]

    @route("GET", "/devices/states")
    def fresh_states(self, names: Sequence[str] = ()) -> list[DeviceState]:
        """Embedded mode has no worker to keep readings fresh, so the devices that nobody uses are probed."""
        chosen = self.named(names)
        if self._looks_itself:
            unused = [each.name for each in self.states(chosen) if each.state in ("idle", "offline", "busy")]
            chosen = self.probe(chosen, unused)
        return self.states(chosen)

    def probe(self, chosen: Sequence[DeviceRecord], names: Sequence[str]) -> list[DeviceRecord]:
        """Probes those named, and returns all the chosen: a name may prove to stand for another device."""
        seen = {each.name: each for each in self.look_at(names)}
        return [seen.get(each.name, each) for each in chosen]

    def lookup(self) -> "DeviceLookup":
        """What planning asks."""
        from workers.devices.lookup import device_lookup

        return _LookupOverHttp(self) if self.client else device_lookup(self._database, self._settings)

    @route("POST", "/devices/probe", "submit")
    def look_at(self, names: Sequence[str]) -> Sequence[DeviceRecord]:
        """With facts and health as fresh as can be had."""
        return self.lookup().look_at(names)

    @route("POST", "/devices/glob", "submit")
    def glob(self, device: str, pattern: str) -> Sequence[str]:
        """The `device:` sources that match."""
        return self.lookup().glob(self.get(device).known, pattern)

    @route("POST", "/devices/disable", "admin")
    def disable(self, device: str, reason: _Line | None = None) -> DeviceRecord:
        record = self.get(device)
        with self._database.write() as tx:
            devices.disable(tx, record.id, reason or f"by {self._holder(None)}")
            return devices.every(tx, [record.id])[0]

    @route("POST", "/devices/enable", "admin")
    def enable(self, device: str) -> DeviceRecord:
        record = self.get(device)
        with self._database.write() as tx:
            holds.enable(tx, record.id)
        return record

    def reserve(
        self, device: str, seconds: float, *, by: str | None, reason: str | None, force: bool
    ) -> DeviceRecord:
        """Waits for the device's running attempts."""
        name = self._hold(device, _WHILE_WAITING, by, reason, force=force).name
        told = ""
        try:
            while running := ", ".join(self._tasks_on(name)):
                if running != told:
                    self._notify(f"Waiting for {running} to finish on {name}. No other task will start.")
                    told = running
                time.sleep(_POLL_SECONDS)
                self._hold(name, _WHILE_WAITING, by, renew=True)
        except KeyboardInterrupt:
            self.release(name, by)
            self._notify(f"{name} is not reserved.")
            raise
        return self._hold(name, seconds, by, renew=True)

    @route("PUT", "/devices/reservation", "submit")
    def _hold(
        self,
        device: str,
        seconds: Annotated[float, Field(ge=1, le=holds.LONGEST_RESERVATION)],
        by: _Line | None = None,
        reason: _Line | None = None,
        *,
        force: bool = False,
        renew: bool = False,
    ) -> DeviceRecord:
        """Keeps new tasks off it at once. With `renew`, only if the reservation is still the caller's."""
        holder, record = self._holder(by, force=force), self.get(device)
        with self._database.write() as tx:
            if renew:
                holds.renew(tx, record.id, holder, seconds)
            else:
                holds.reserve(tx, record.id, holder, seconds, reason=reason, force=force)
            return devices.every(tx, [record.id])[0]

    @route("DELETE", "/devices/reservation", "submit")
    def release(self, device: str, by: _Line | None = None, *, force: bool = False) -> bool:
        """Answers whether it was reserved."""
        holder, record = self._holder(by, force=force), self.get(device)
        with self._database.write() as tx:
            return holds.release(tx, record.id, holder, force=force)

    @route("GET", "/devices/tasks")
    def _tasks_on(self, device: str) -> list[str]:
        return sorted({slot.task or "" for each in self.states([self.get(device)]) for slot in each.tasks})

    @property
    def _looks_itself(self) -> bool:
        """It writes down what it finds, and a caller who may only read changes nothing."""
        return not self._settings.is_fleet and self._caller.may("submit")

    def _holder(self, by: str | None, *, force: bool = False) -> str:
        own = self._caller.name if self._caller.by_token else holds.this_user()
        if (force or by not in (None, own)) and not self._caller.may("admin"):
            raise ForbiddenError("--by and --force need a token with the role admin.")
        return by or own


class _LookupOverHttp:
    def __init__(self, served: Devices) -> None:
        self._served = served
        self._glob = cache(served.glob)

    def host(self) -> DeviceFacts:
        from workers.devices.lookup import this_computer

        return this_computer()

    def devices(self) -> Sequence[DeviceRecord]:
        return self._served.named()

    def look_at(self, names: Collection[str]) -> Sequence[DeviceRecord]:
        try:
            return self._served.look_at(list(names))
        except ForbiddenError:  # A read token may still make a dry run.
            return [each for each in self.devices() if each.name in names]

    def glob(self, device: KnownDevice, pattern: str) -> Sequence[str]:
        return self._glob(device.name, pattern)
