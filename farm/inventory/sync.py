"""How the store differs from the inventory file, and making it agree."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from farm.config.inventory import same_target
from farm.config.settings import Settings
from farm.config.yaml_edits import written
from farm.inventory.entries import for_store, inventory_key
from farm.model.device import Device
from farm.model.errors import UserError
from farm.model.ids import show_id
from farm.store import devices, pools
from farm.store.database import Transaction


@dataclass(frozen=True)
class Mismatch:
    name: str
    stored: Device | None
    listed: Device | None

    def __str__(self) -> str:
        old, new = _keys(self.stored), _keys(self.listed)
        if not (old and new):
            keys = ", ".join(f"{key}: {value}" for key, value in (old or new).items())
            return f"{'+' if new else '-'} {self.name}  {keys}"
        changed = [key for key in old | new if old.get(key) != new.get(key)]
        keys = ", ".join(f"{key}: {old.get(key, '(none)')} -> {new.get(key, '(none)')}" for key in changed)
        return f"~ {self.name}  {keys}"


def differences(tx: Transaction, listed: Mapping[str, Device], settings: Settings) -> list[Mismatch]:
    """In the file's order, and then what only the store has."""
    stored = {name: record.entry for name, record in devices.listed(tx, inventory_key(settings)).items()}
    wanted = {name: for_store(entry, settings, stored.get(name)) for name, entry in listed.items()}
    pairs = (Mismatch(name, stored.get(name), wanted.get(name)) for name in wanted | stored)
    return [each for each in pairs if each.stored != each.listed]


def apply(tx: Transaction, found: Sequence[Mismatch], settings: Settings, *, removing: bool) -> None:
    key = inventory_key(settings)
    if not removing:
        _refuse_half_a_rename(found)
    for each in found:
        if each.listed:
            devices.register(tx, each.name, each.listed, key)
        elif removing:
            devices.remove(tx, each.name, key)
    devices.drop_missing_inventories(tx, key)
    tx.wakes_scheduler = True


def runs_left_behind(tx: Transaction, names: Collection[str]) -> Iterator[str]:
    """A note for each run that waits for a device whose name now stands for another."""
    waiting = {(pool.run_id, member) for pool in pools.with_waiting_tasks(tx) for member in pool.members}
    for run_id, member in sorted(waiting):
        for device in devices.every(tx, [member]):
            if device.listed_at is None and device.name in names:
                yield (
                    f"{show_id('run', run_id)} stays on the device that was {device.name} when it was "
                    "submitted. It follows the change only if that is the same phone."
                )


def _refuse_half_a_rename(found: Sequence[Mismatch]) -> None:
    kept = {each.name: each.stored for each in found if each.stored and not each.listed}
    for each in found:
        for name, entry in kept.items():
            if each.listed and same_target(each.listed, entry):
                raise UserError(
                    f"'{each.name}' is the same device as '{name}', which would stay. Nothing was changed. "
                    f"Run `farm inventory remove {name}`, or sync with --yes."
                )


def _keys(entry: Device | None) -> dict[str, str]:
    values = entry.model_dump(exclude_defaults=True) if entry else {}
    return {key: written(value) for key, value in values.items()}
