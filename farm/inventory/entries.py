"""Entries and names as people give them on the command line, and as the store takes them."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path

from farm.config.document import Document
from farm.config.inventory import anchored, check_transport
from farm.config.settings import Settings
from farm.model.device import Device
from farm.model.errors import UserError, did_you_mean

_NAME = re.compile(r"\w[\w.-]{0,63}")


def make_entry(given: Mapping[str, object]) -> Device:
    """What follows from the other keys may be left out. Paths start at the current folder."""
    keys = {key: value for key, value in given.items() if value not in (None, [])}
    if "transport" not in keys:
        if ("serial" in keys) == ("host" in keys):
            raise UserError("say how to reach it, with one of --serial, --host and --transport local.")
        keys["transport"] = "adb" if "serial" in keys else "ssh"
    if "npus" in keys:
        keys.setdefault("platform", "ascend")
    user, at, host = str(keys.get("host", "")).rpartition("@")
    if at:
        keys = {"user": user} | keys | {"host": host}
    check_transport(keys)
    try:
        return anchored(Document(Path(), keys, {}).parse(Device, keys), Path.cwd())
    except UserError as error:
        raise UserError(re.sub(r"(?m)^\.:1: ", "", str(error))) from None


def check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise UserError(
            f"'{name[:80]}' cannot name a device. Use up to 64 letters, digits, '.', '-' and '_'."
        )


def resolve_name(name: str, known: Collection[str]) -> str:
    """In any letter case, as a job's `devices:` takes it."""
    alike = [each for each in known if each.casefold() == name.strip().casefold()]
    if name in known or len(alike) == 1:
        return name if name in known else alike[0]
    advice = did_you_mean(name, known) or " `farm inventory list` shows them."
    raise UserError(f"there is no device '{name}'.{advice}")


def inventory_key(settings: Settings) -> str | None:
    """Whose names a command means: its file's in embedded mode. A fleet has one list."""
    return None if settings.is_fleet else str(settings.inventory.resolve())


def for_store(entry: Device, settings: Settings, stored: Device | None = None) -> Device:
    """In a fleet, `local` must say where. Once it does, a sync from another host does not move it."""
    if not settings.is_fleet or entry.transport != "local" or entry.worker:
        return entry
    settled = stored.worker if stored and stored.transport == "local" else None
    return entry.model_copy(update={"worker": settled or settings.worker})
