"""The devices that a command is about: the file's in embedded mode, and the store's in a fleet."""

from collections.abc import Sequence

from farm.api import Farm
from farm.inventory.entries import resolve_name
from farm.report.devices import DeviceState, device_states
from farm.store import devices
from farm.store.devices import DeviceRecord


def records(farm: Farm, names: Sequence[str] = ()) -> list[DeviceRecord]:
    """Those named, or all."""
    farm.start_logging()
    if farm.settings.is_fleet:
        with farm.database.read() as tx:
            found: Sequence[DeviceRecord] = devices.every(tx)
    else:
        from workers.devices.lookup import DirectLookup

        found = DirectLookup(farm.database, farm.settings).devices()
    by_name = {record.name: record for record in found}
    return [by_name[name] for name in dict.fromkeys(resolve_name(n, by_name) for n in names) or by_name]


def states(farm: Farm, chosen: Sequence[DeviceRecord]) -> list[DeviceState]:
    """As the store has them, in the order given."""
    if not farm.settings.is_fleet:
        from workers.submits import release_dead_submits

        release_dead_submits(farm.database)
    with farm.database.read() as tx:
        found = {each.name: each for each in device_states(tx, [record.id for record in chosen])}
    return [found[record.name] for record in chosen if record.name in found]


def fresh_states(farm: Farm, chosen: Sequence[DeviceRecord]) -> list[DeviceState]:
    """Embedded mode has no worker to keep readings fresh, so the devices that nobody uses are probed."""
    if not farm.settings.is_fleet:
        unused = [each.name for each in states(farm, chosen) if each.state in ("idle", "offline", "busy")]
        chosen = probe(farm, chosen, unused)
    return states(farm, chosen)


def probe(farm: Farm, chosen: Sequence[DeviceRecord], names: Sequence[str]) -> list[DeviceRecord]:
    """Probes those named, and returns all the chosen: a name may have proved to stand for another device."""
    from workers.devices.lookup import device_lookup

    seen = {each.name: each for each in device_lookup(farm.database, farm.settings).look_at(names)}
    return [seen.get(each.name, each) for each in chosen]
