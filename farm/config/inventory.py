"""The inventory file: how to reach each device."""

from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator

from farm.config.document import Document
from farm.config.plugins import check_plugin
from farm.model.device import Device
from farm.model.errors import UserError
from farm.model.values import Frozen, Name

_HOST_PATHS = ("key", "known_hosts", "ssh_config")
_ADDRESS = ("transport", "platform_name", "serial", "adb_server", "host", "port", "ssh_config", "options")


class Inventory(Frozen):
    devices: Annotated[dict[Name, Device], BeforeValidator(lambda value: value or {})]


def load_inventory(path: Path) -> dict[str, Device]:
    if not path.exists():
        raise UserError(
            f"{path}: no inventory here. Run `farm init` to write one, or name yours with --inventory."
        )
    return read_inventory(Document.load(path))


def read_inventory(document: Document) -> dict[str, Device]:
    # First, since the other keys mean nothing without it.
    entries = document.data.get("devices") if isinstance(document.data, dict) else None
    for name, entry in entries.items() if isinstance(entries, dict) else ():
        with document.blame(("devices", name, "transport")):
            check_transport(entry)
    devices = document.parse(Inventory, document.data).devices
    _refuse_twins(document, devices)
    return {name: anchored(device, document.folder) for name, device in devices.items()}


def check_transport(entry: object) -> None:
    if isinstance(entry, dict) and isinstance(name := entry.get("transport"), str):
        check_plugin("transport", name.strip().lower())


def anchored(device: Device, folder: Path) -> Device:
    """Paths are relative to the file. A `~` stays, for the worker's own home."""
    paths = {key: getattr(device, key) for key in _HOST_PATHS}
    return device.model_copy(
        update={key: str(folder / path) for key, path in paths.items() if path and not path.startswith("~")}
    )


def same_target(one: Device, other: Device) -> bool:
    """Whether both entries may lead to one phone, NPU or computer. A key left out matches any value."""

    def agree(key: str) -> bool:
        values = getattr(one, key), getattr(other, key)
        return None in values or values[0] == values[1]

    if (one.transport, one.options) != (other.transport, other.options):
        return False
    if one.transport == "adb":
        # A phone may move between workers, but each host has its own emulators and loopback ports.
        is_hosts_own = (one.serial or "").startswith(("emulator-", "127.", "localhost:"))
        return one.serial == other.serial and agree("adb_server") and (agree("worker") or not is_hosts_own)
    if one.npus and other.npus and not set(one.npus) & set(other.npus):
        return False
    if one.transport == "ssh":
        return ((one.host or "").lower(), one.port or 22) == ((other.host or "").lower(), other.port or 22)
    return agree("worker")


def same_address(one: Device, other: Device) -> bool:
    """Whether both entries surely lead to one place. An alias means what its ssh config says."""
    if one.transport == "local" and one.worker and other.worker and one.worker != other.worker:
        return False
    return all(getattr(one, key) == getattr(other, key) for key in _ADDRESS)


def _refuse_twins(document: Document, devices: dict[str, Device]) -> None:
    first_with: dict[tuple[str | None, ...], str] = {}
    for name, device in devices.items():
        if device.serial is None:
            continue
        first = first_with.setdefault((device.serial, device.adb_server, device.worker), name)
        if first != name:
            raise document.error(
                ("devices", name, "serial"),
                f"'{name}' has the same serial as '{first}'. List each phone once.",
            )
