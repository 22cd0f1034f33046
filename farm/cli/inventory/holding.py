"""Keeping tasks off a device, and letting them back."""

import time
from typing import TYPE_CHECKING, Annotated

import typer

from farm.cli.inventory.options import DeviceName
from farm.cli.options import Inventory, open_farm
from farm.model.errors import UserError

if TYPE_CHECKING:
    from farm.api import Farm
    from farm.store.devices import DeviceRecord

_POLL_SECONDS = 0.3
_WHILE_WAITING = 120
"""Renewed at each poll, so that a reservation outlasts the wait, and lapses if this process is killed."""

By = Annotated[str | None, typer.Option(metavar="NAME", help="Who holds it. Default: user@host")]
Force = Annotated[bool, typer.Option("--force", help="Even if someone else has reserved it.")]


def disable(
    device: DeviceName,
    reason: Annotated[str | None, typer.Option(help="Why, for whoever finds it disabled.")] = None,
    inventory: Inventory = None,
) -> None:
    """Give a device no more tasks, until it is enabled. A running attempt finishes."""
    from farm.cli.inventory.lookup import records
    from farm.cli.output import say
    from farm.inventory.holds import this_user
    from farm.store import devices

    farm = open_farm(inventory)
    record, why = records(farm, [device])[0], _one_line(reason) or f"by {this_user()}"
    with farm.database.write() as tx:
        devices.disable(tx, record.id, why)
    say(f"{record.name} is disabled: {why}")


def enable(device: DeviceName, inventory: Inventory = None) -> None:
    """Put a disabled or quarantined device back to work."""
    from farm.cli.inventory.lookup import records
    from farm.cli.output import say
    from farm.inventory import holds

    farm = open_farm(inventory)
    record = records(farm, [device])[0]
    with farm.database.write() as tx:
        holds.enable(tx, record.id)
    say(f"{record.name} is enabled")


def reserve(
    device: DeviceName,
    duration: Annotated[str, typer.Option("--for", metavar="TIME", help="Such as 30m or 2h.")] = "1h",
    by: By = None,
    force: Force = False,
    inventory: Inventory = None,
) -> None:
    """Keep a device for work by hand. Waits for its running attempts."""
    from farm.cli.inventory.lookup import records
    from farm.cli.output import say, tell
    from farm.inventory import holds
    from farm.report.wording import when

    farm, seconds = open_farm(inventory), holds.reservation_seconds(duration)
    record, owner = records(farm, [device])[0], _one_line(by) or holds.this_user()
    with farm.database.write() as tx:
        holds.reserve(tx, record.id, owner, _WHILE_WAITING, force=force)
    try:
        _wait_until_free(farm, record, owner)
    except KeyboardInterrupt:
        with farm.database.write() as tx:
            holds.release(tx, record.id, owner)
        tell(f"{record.name} is not reserved.")
        raise typer.Exit(130) from None
    with farm.database.write() as tx:
        until = holds.renew(tx, record.id, owner, seconds)
    say(f"{record.name} is reserved by {owner} until {when(until)}")


def release(device: DeviceName, by: By = None, force: Force = False, inventory: Inventory = None) -> None:
    """End a reservation."""
    from farm.cli.inventory.lookup import records
    from farm.cli.output import say
    from farm.inventory import holds

    farm = open_farm(inventory)
    record = records(farm, [device])[0]
    with farm.database.write() as tx:
        was_reserved = holds.release(tx, record.id, _one_line(by) or holds.this_user(), force=force)
    say(f"{record.name} is released" if was_reserved else f"{record.name} was not reserved")


def _wait_until_free(farm: "Farm", record: "DeviceRecord", owner: str) -> None:
    from farm.cli.inventory.lookup import states
    from farm.cli.output import tell
    from farm.inventory import holds

    told = ""
    while tasks := {slot.task or "" for each in states(farm, [record]) for slot in each.tasks}:
        if (running := ", ".join(sorted(tasks))) != told:
            tell(f"Waiting for {running} to finish on {record.name}. No other task will start.")
            told = running
        time.sleep(_POLL_SECONDS)
        with farm.database.write() as tx:
            holds.renew(tx, record.id, owner, _WHILE_WAITING)


def _one_line(text: str | None) -> str:
    from farm.report.table import printable

    if len(text or "") > 200:
        raise UserError("a reason or a name may have up to 200 characters. Shorten it.")
    return printable(" ".join((text or "").split()))
