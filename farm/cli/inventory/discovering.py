"""What `farm inventory discover` makes of the devices that it found."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from farm.api import Farm
from farm.cli.inventory.editing import places
from farm.cli.output import print_json, print_table, tell
from farm.config.inventory import same_target
from farm.inventory.changes import InventoryEdit, changing
from farm.model.device import Device, DeviceFacts
from farm.model.result import SCHEMA
from farm.report.devices import address
from farm.report.table import Cell, Table, Toned
from farm.report.wording import counted
from workers.devices.discovery import Found, suggest_name

_TONES = {"new": "running", "added": "ok", "known": "", "unusable": "failed"}


@dataclass(frozen=True)
class _Sighting:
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

    def row(self) -> list[Cell]:
        entry, facts = self.found.entry, self.found.facts or DeviceFacts(platform="")
        return [
            self.name or "",
            Toned(self.status, _TONES[self.status]),
            address(entry) or "",
            (facts.model or "") + " (simulated)" * facts.simulated,
            "" if facts.soc == facts.model else facts.soc or "",
            ",".join(map(str, entry.npus)),
            self.found.problem or "",
        ]


def report_found(farm: Farm, found: Sequence[Found], *, add: bool, as_json: bool) -> None:
    with changing(farm.database, farm.settings) as change:
        seen = [_added(change, each) if add else each for each in list(_named(found, change.entries))]
    statuses = [each.status for each in seen]
    if as_json:
        print_json({"schema": SCHEMA, "found": [each.as_json() for each in seen]})
    elif seen:
        columns = ("name", "status", "address", "model", "soc", "npus", "what to do")
        print_table(Table(columns, [each.row() for each in seen]).without_empty_columns())
    else:
        tell("No phone is attached. Check the cable, and turn on USB debugging in the developer options.")
    if "added" in statuses:
        tell(f"Added {counted(statuses.count('added'), 'device')} to {places(farm)}.")
    if "new" in statuses:
        tell("To add what is new, run this again with --add.")


def _named(found: Sequence[Found], entries: Mapping[str, Device]) -> Iterator[_Sighting]:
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
            yield _Sighting(each, name, "unusable" if each.problem else "known")
        else:
            taken.add(name := suggest_name(each, taken))
            yield _Sighting(each, name, "new")


def _added(change: InventoryEdit, seen: _Sighting) -> _Sighting:
    if seen.name and seen.status == "new":
        change.add(seen.name, seen.found.entry)
    elif not (seen.name and seen.status == "known" and change.enlist(seen.name)):
        return seen
    return replace(seen, status="added")
