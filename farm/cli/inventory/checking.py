"""What `farm inventory check` looks at."""

from collections.abc import Iterator, Sequence

from farm.api import Farm
from farm.cli.doctor import Diagnosis
from farm.cli.inventory.lookup import probe, records, states
from farm.config.inventory import load_inventory
from farm.inventory.sync import differences
from farm.report.devices import DeviceState
from farm.report.wording import counted


def check_devices(farm: Farm, names: Sequence[str]) -> list[Diagnosis]:
    drift = list(_drift(farm)) if farm.settings.is_fleet and not names else []
    chosen = records(farm, names)
    if not chosen:
        return [*drift, Diagnosis("problem", "inventory", "No devices. See `farm inventory discover`.")]
    held = ("reserved", "disabled")
    unused = [each.name for each in states(farm, chosen) if not each.tasks and each.state not in held]
    chosen = probe(farm, chosen, unused)
    first_with: dict[str, str] = {}
    found = []
    for device in states(farm, chosen):
        hardware = device.facts.hardware_id if device.facts else None
        first = first_with.setdefault(hardware, device.name) if hardware else device.name
        twin = Diagnosis("problem", device.name, f"It is the same device as {first}. Remove one of them.")
        found.append(_diagnose(device) if first == device.name else twin)
    return drift + found


def _drift(farm: Farm) -> Iterator[Diagnosis]:
    path = farm.settings.inventory
    if not path.exists():
        yield Diagnosis("note", str(path), "There is no such file, so only the fleet was checked.")
        return
    listed = load_inventory(path)
    with farm.database.read() as tx:
        found = differences(tx, listed, farm.settings)
    for each in found:
        text = f"The fleet differs from {path} (see `farm inventory sync`): {each}"
        yield Diagnosis("problem" if each.listed else "note", each.name, text)


def _diagnose(device: DeviceState) -> Diagnosis:
    if device.state in ("offline", "quarantined"):
        return Diagnosis("problem", device.name, f"{device.state}: {device.reason}")
    if device.reason:
        return Diagnosis("note", device.name, f"{device.state}: {device.reason}")
    npus = counted(len(device.slots), "NPU") if device.platform == "ascend" else None
    parts = (device.model, device.soc, npus, "simulated" if device.simulated else None)
    return Diagnosis("ok", device.name, ", ".join(dict.fromkeys(filter(None, parts))))
