"""One change, made to the file and to the store together."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

from farm.config.inventory import same_target
from farm.config.inventory_edits import InventoryFile, editing
from farm.config.settings import Settings
from farm.inventory.entries import check_name, for_store, inventory_key, resolve_name
from farm.model.device import Device
from farm.model.errors import UserError
from farm.store import devices
from farm.store.database import Database, Transaction


@contextmanager
def changing(database: Database, settings: Settings) -> Iterator["InventoryEdit"]:
    """The file is saved first and the store committed last, so that an error leaves both as they were."""
    with database.write() as tx, editing(settings.inventory) as file:
        yield InventoryEdit(tx, file, settings)
        tx.wakes_scheduler = True


class InventoryEdit:
    def __init__(self, tx: Transaction, file: InventoryFile, settings: Settings) -> None:
        self._tx = tx
        self._file = file
        self._settings = settings
        self._key = inventory_key(settings)
        self.notes: list[str] = []
        """What the user should know of a device that only one of the two has."""

    @property
    def entries(self) -> dict[str, Device]:
        return self._in_fleet() | self._file.devices

    def add(self, name: str, entry: Device) -> None:
        check_name(name)
        if taken := next((each for each in self.entries if each.casefold() == name.casefold()), None):
            raise UserError(
                f"{self._holder(taken)} already has '{taken}'. Remove it, or choose another name."
            )
        placed = for_store(entry, self._settings)
        if twin := self._twin(placed):
            raise UserError(f"{self._holder(twin)} already has that device, as '{twin}'. List each once.")
        self._file.add(name, entry)
        self._register(name, placed)

    def enlist(self, name: str) -> bool:
        """Gives the fleet an entry that only the file has. Returns whether it was missing there."""
        fleet = self._in_fleet()
        if not self._settings.is_fleet or name in fleet:
            return False
        self._register(name, for_store(self._file.devices[name], self._settings))
        return True

    def remove(self, given: str) -> str:
        name = resolve_name(given, self.entries)
        if name in self._file.devices:
            self._file.remove(name)
        else:
            self._note_other_file(name)
        devices.remove(self._tx, name, self._key)
        return name

    def tag(self, given: str, add: Sequence[str], drop: Collection[str]) -> tuple[str, tuple[str, ...]]:
        """Returns the device's name and its tags."""
        name = resolve_name(given, self.entries)
        stored = devices.listed(self._tx, self._key).get(name)
        had = [*self.entries[name].tags, *(stored.entry.tags if stored else ())]
        if missing := [tag for tag in drop if tag.casefold() not in map(str.casefold, had)]:
            raise UserError(f"{name} has no tag '{missing[0]}'. It has {', '.join(had) or 'none'}.")
        tags = _retagged(self.entries[name].tags, add, drop)
        if name in self._file.devices:
            self._file.set_tags(name, tags)
        else:
            self._note_other_file(name)
        if stored:
            update = {"tags": _retagged(stored.entry.tags, add, drop)}
            self._register(name, stored.entry.model_copy(update=update))
        elif self._settings.is_fleet:
            self.notes.append(f"The fleet does not have {name} yet. `farm inventory sync` adds it.")
        return name, tags

    def _register(self, name: str, entry: Device) -> None:
        devices.register(self._tx, name, entry, self._key)

    def _in_fleet(self) -> dict[str, Device]:
        """An embedded store also remembers the devices of other inventory files, which do not count."""
        records = devices.every(self._tx) if self._settings.is_fleet else []
        return {record.name: record.entry for record in records}

    def _twin(self, entry: Device) -> str | None:
        fleet = self._in_fleet()
        listed = [
            (name, for_store(each, self._settings, fleet.get(name)))
            for name, each in self._file.devices.items()
        ]
        return next((name for name, each in (*fleet.items(), *listed) if same_target(each, entry)), None)

    def _holder(self, name: str) -> str:
        return str(self._file.path) if name in self._file.devices else "the fleet"

    def _note_other_file(self, name: str) -> None:
        self.notes.append(
            f"{self._file.path} does not list {name}, so only the fleet was changed. "
            "A sync of the file that lists it would undo this."
        )


def _retagged(tags: Sequence[str], add: Sequence[str], drop: Collection[str]) -> tuple[str, ...]:
    """Jobs match tags in any letter case, so two spellings are one tag."""
    kept = [tag for tag in tags if tag.casefold() not in map(str.casefold, drop)]
    for tag in add:
        if tag.casefold() not in map(str.casefold, kept):
            kept.append(tag)
    return tuple(kept)
