"""Keeping tasks off a device, and letting them back."""

from typing import Annotated

import typer

from farm.cli.options import DeviceName, Inventory, open_service
from farm.cli.output import say
from farm.inventory.holds import reservation_seconds, this_user
from farm.model.errors import UserError
from farm.report.table import printable
from farm.report.wording import when

By = Annotated[str | None, typer.Option(metavar="NAME", help="Who holds it. Default: user@host")]
Force = Annotated[bool, typer.Option("--force", help="Even if someone else has reserved it.")]


def disable(
    device: DeviceName,
    reason: Annotated[str | None, typer.Option(help="Why, for whoever finds it disabled.")] = None,
    inventory: Inventory = None,
) -> None:
    """Give a device no more tasks, until it is enabled. A running attempt finishes."""
    devices = open_service(inventory).devices
    record, why = devices.get(device), _one_line(reason) or f"by {this_user()}"
    devices.disable(record.id, why)
    say(f"{record.name} is disabled: {why}")


def enable(device: DeviceName, inventory: Inventory = None) -> None:
    """Put a disabled or quarantined device back to work."""
    devices = open_service(inventory).devices
    record = devices.get(device)
    devices.enable(record.id)
    say(f"{record.name} is enabled")


def reserve(
    device: DeviceName,
    duration: Annotated[str, typer.Option("--for", metavar="TIME", help="Such as 30m or 2h.")] = "1h",
    by: By = None,
    force: Force = False,
    inventory: Inventory = None,
) -> None:
    """Keep a device for work by hand. Waits for its running attempts."""
    devices, seconds = open_service(inventory).devices, reservation_seconds(duration)
    record, owner = devices.get(device), _one_line(by) or this_user()
    until = devices.reserve(record, owner, seconds, force=force)
    say(f"{record.name} is reserved by {owner} until {when(until)}")


def release(device: DeviceName, by: By = None, force: Force = False, inventory: Inventory = None) -> None:
    """End a reservation."""
    devices = open_service(inventory).devices
    record = devices.get(device)
    was_reserved = devices.release(record.id, _one_line(by) or this_user(), force=force)
    say(f"{record.name} is released" if was_reserved else f"{record.name} was not reserved")


def _one_line(text: str | None) -> str:
    if len(text or "") > 200:
        raise UserError("a reason or a name may have up to 200 characters. Shorten it.")
    return printable(" ".join((text or "").split()))
