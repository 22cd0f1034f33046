"""Looking at devices, and keeping tasks off them: the file's in embedded mode, and the store's in a fleet."""

import time
from collections.abc import Sequence

from farm.inventory import holds
from farm.inventory.entries import inventory_key, resolve_name
from farm.model.device import DeviceFacts
from farm.report.devices import DeviceState, device_states
from farm.service import Requests
from farm.store import devices
from farm.store.devices import DeviceRecord

_POLL_SECONDS = 0.3
_WHILE_WAITING = 120
"""Renewed at each poll, so that a reservation outlasts the wait, and lapses if this process is killed."""


class Devices(Requests):
    def get(self, name: str) -> DeviceRecord:
        return self.named([name])[0]

    def named(self, names: Sequence[str] = ()) -> list[DeviceRecord]:
        """With no names, all."""
        self._service.start_logging()
        if self._settings.is_fleet:
            with self._database.read() as tx:
                found: Sequence[DeviceRecord] = devices.every(tx)
        else:
            from workers.devices.lookup import DirectLookup

            found = DirectLookup(self._database, self._settings).devices()
        by_name = {record.name: record for record in found}
        return [by_name[name] for name in dict.fromkeys(resolve_name(n, by_name) for n in names) or by_name]

    def facts(self) -> dict[str, DeviceFacts]:
        """By name. Of a device that was never probed, only the platform is known."""
        with self._database.read() as tx:
            listed = devices.listed(tx, inventory_key(self._settings)).values()
        return {each.name: each.facts or DeviceFacts(platform=each.entry.platform_name) for each in listed}

    def states(self, chosen: Sequence[DeviceRecord]) -> list[DeviceState]:
        """As the store has them, in the order given."""
        if not self._settings.is_fleet:
            from workers.submits import release_dead_submits

            release_dead_submits(self._database)
        with self._database.read() as tx:
            found = {each.name: each for each in device_states(tx, [record.id for record in chosen])}
        return [found[record.name] for record in chosen if record.name in found]

    def fresh_states(self, chosen: Sequence[DeviceRecord]) -> list[DeviceState]:
        """Embedded mode has no worker to keep readings fresh, so the devices that nobody uses are probed."""
        if not self._settings.is_fleet:
            unused = [each.name for each in self.states(chosen) if each.state in ("idle", "offline", "busy")]
            chosen = self.probe(chosen, unused)
        return self.states(chosen)

    def probe(self, chosen: Sequence[DeviceRecord], names: Sequence[str]) -> list[DeviceRecord]:
        """Probes those named, and returns all the chosen: a name may prove to stand for another device."""
        from workers.devices.lookup import device_lookup

        seen = {each.name: each for each in device_lookup(self._database, self._settings).look_at(names)}
        return [seen.get(each.name, each) for each in chosen]

    def disable(self, device_id: str, reason: str) -> None:
        with self._database.write() as tx:
            devices.disable(tx, device_id, reason)

    def enable(self, device_id: str) -> None:
        with self._database.write() as tx:
            holds.enable(tx, device_id)

    def reserve(self, device: DeviceRecord, by: str, seconds: float, *, force: bool) -> float:
        """Waits for the device's running attempts. Returns when the reservation ends."""
        with self._database.write() as tx:
            holds.reserve(tx, device.id, by, _WHILE_WAITING, force=force)
        try:
            self._wait_until_free(device, by)
        except KeyboardInterrupt:
            self.release(device.id, by)
            self._notify(f"{device.name} is not reserved.")
            raise
        with self._database.write() as tx:
            return holds.renew(tx, device.id, by, seconds)

    def release(self, device_id: str, by: str, *, force: bool = False) -> bool:
        """Returns whether it was reserved."""
        with self._database.write() as tx:
            return holds.release(tx, device_id, by, force=force)

    def _wait_until_free(self, device: DeviceRecord, by: str) -> None:
        told = ""
        while tasks := {slot.task or "" for each in self.states([device]) for slot in each.tasks}:
            if (running := ", ".join(sorted(tasks))) != told:
                self._notify(f"Waiting for {running} to finish on {device.name}. No other task will start.")
                told = running
            time.sleep(_POLL_SECONDS)
            with self._database.write() as tx:
                holds.renew(tx, device.id, by, _WHILE_WAITING)
