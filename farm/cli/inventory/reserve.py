"""Keeping tasks off a device, and letting them back."""

from typing import Annotated

import typer

from farm.cli.options import DeviceName, Inventory, open_service
from farm.cli.output import say
from farm.inventory.holds import reservation_seconds
from farm.model.errors import UserError
from farm.report.table import printable
from farm.report.wording import reservation

By = Annotated[
    str | None, typer.Option(metavar="NAME", help="Who holds it. Default: user@host, or the token's name.")
]
Force = Annotated[bool, typer.Option("--force", help="Even if someone else has reserved it.")]


def disable(
    device: DeviceName,
    reason: Annotated[str | None, typer.Option(help="Why, for whoever finds it disabled.")] = None,
    inventory: Inventory = None,
) -> None:
    """Give a device no more tasks, until it is enabled. A running attempt finishes."""
    record = open_service(inventory).devices.disable(device, _one_line(reason))
    say(f"{record.name} is disabled: {record.disabled_reason}")


def enable(device: DeviceName, inventory: Inventory = None) -> None:
    """Put a disabled or quarantined device back to work."""
    record = open_service(inventory).devices.enable(device)
    say(f"{record.name} is enabled")


def reserve(
    device: DeviceName,
    duration: Annotated[str, typer.Option("--for", metavar="TIME", help="Such as 30m or 2h.")] = "1h",
    reason: Annotated[str | None, typer.Option(help="Why, for whoever waits for it.")] = None,
    by: By = None,
    force: Force = False,
    inventory: Inventory = None,
) -> None:
    """Keep a device for work by hand. Waits for its running attempts."""
    devices, seconds = open_service(inventory).devices, reservation_seconds(duration)
    record = devices.reserve(device, seconds, by=_one_line(by), reason=_one_line(reason), force=force)
    held = reservation(record.reserved_by or "", record.reserved_until, record.reserved_reason)
    say(f"{record.name} is reserved {held}")


def release(device: DeviceName, by: By = None, force: Force = False, inventory: Inventory = None) -> None:
    """End a reservation."""
    devices = open_service(inventory).devices
    record = devices.get(device)
    was_reserved = devices.release(record.name, _one_line(by), force=force)
    say(f"{record.name} is released" if was_reserved else f"{record.name} was not reserved")


def _one_line(text: str | None) -> str | None:
    if len(text or "") > 200:
        raise UserError("a reason or a name may have up to 200 characters. Shorten it.")
    return printable(" ".join((text or "").split())) or None
