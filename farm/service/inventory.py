"""Changing the inventory. A change returns notes on what it did not reach."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from farm.config.inventory import load_inventory, same_target
from farm.inventory import sync
from farm.inventory.changes import InventoryEdit, changing
from farm.inventory.entries import inventory_key
from farm.model.device import Device
from farm.service import Requests
from farm.store import devices
from workers.devices.discovery import Found, suggest_name


@dataclass(frozen=True)
class Sighting:
    found: Found
    name: str | None
    status: Literal["new", "added", "known", "unusable"]

    def as_json(self) -> dict[str, Any]:
        entry, facts = self.found.entry, self.found.facts
        return {
            "name": self.name,
            "status": self.status,
            "problem": self.found.problem,
            "entry": entry.model_dump(mode="json", exclude_defaults=True),
            "facts": facts.model_dump(mode="json") if facts else None,
        }


class Inventory(Requests):
    def forget_deleted_files(self) -> None:
        """The embedded store drops the devices of inventory files that are gone, such as a lab's."""
        if self._service.runs.runs_here and Path(self._settings.store_url.partition(":///")[2]).is_file():
            with self._database.write() as tx:
                devices.drop_missing_inventories(tx, inventory_key(self._settings))

    def add(self, name: str, entry: Device) -> None:
        with changing(self._database, self._settings) as change:
            change.add(name, entry)

    def name_found(self, found: Sequence[Found], *, add: bool) -> list[Sighting]:
        """Tells the known devices from the new, which it names, and adds if asked to."""
        with changing(self._database, self._settings) as change:
            return [_added(change, each) if add else each for each in list(_named(found, change.entries))]

    def remove(self, names: Sequence[str]) -> tuple[list[str], list[str]]:
        """Returns the names as the inventory spelt them, and the notes."""
        with changing(self._database, self._settings) as change:
            return [change.remove(name) for name in dict.fromkeys(names)], change.notes

    def tag(self, name: str, add: Sequence[str], drop: Sequence[str]) -> tuple[str, Sequence[str], list[str]]:
        """Returns the device's name, its tags and the notes."""
        with changing(self._database, self._settings) as change:
            return *change.tag(name, add, drop), change.notes

    def differences(self) -> list[sync.Mismatch]:
        with self._database.read() as tx:
            return sync.differences(tx, load_inventory(self._settings.inventory), self._settings)

    def apply(self, found: Sequence[sync.Mismatch], *, removing: bool) -> list[str]:
        with self._database.write() as tx:
            sync.apply(tx, found, self._settings, removing=removing)
            return list(sync.runs_left_behind(tx, [each.name for each in found]))


def _named(found: Sequence[Found], entries: Mapping[str, Device]) -> Iterator[Sighting]:
    def listed_as(each: Found) -> str | None:
        return next((name for name, entry in entries.items() if same_target(entry, each.entry)), None)

    # A phone that is listed by its network address is not new when a cable is plugged in too.
    by_hardware = {
        each.facts.hardware_id: listed_as(each) for each in found if each.facts and listed_as(each)
    }
    taken = set(entries)
    for each in found:
        hardware = each.facts.hardware_id if each.facts else None
        name = listed_as(each) or (by_hardware.get(hardware) if hardware else None)
        if each.problem or name:
            yield Sighting(each, name, "unusable" if each.problem else "known")
        else:
            taken.add(name := suggest_name(each, taken))
            yield Sighting(each, name, "new")


def _added(change: InventoryEdit, seen: Sighting) -> Sighting:
    if seen.name and seen.status == "new":
        change.add(seen.name, seen.found.entry)
    elif not (seen.name and seen.status == "known" and change.enlist(seen.name)):
        return seen
    return replace(seen, status="added")
