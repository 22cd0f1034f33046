"""Changing the inventory."""

from typing import Annotated

import typer

from farm.cli.inventory.prompts import agrees
from farm.cli.options import DeviceName, Inventory, listed, open_service
from farm.cli.output import say, tell
from farm.model.errors import UserError
from farm.report.wording import counted


def remove(
    names: Annotated[list[str], typer.Argument(metavar="DEVICE...", help="The devices' names.")],
    inventory: Inventory = None,
) -> None:
    """Remove devices. Their results are kept, and a running attempt finishes."""
    removed, notes = open_service(inventory).inventory.remove(names)
    say(f"removed {', '.join(removed)}")
    for note in notes:
        tell(note)


def tag(
    device: DeviceName,
    tags: Annotated[list[str] | None, typer.Argument(metavar="[TAG]...", help="Tags to add.")] = None,
    drop: Annotated[
        list[str] | None, typer.Option("--remove", metavar="TAG", help="A tag to remove.")
    ] = None,
    inventory: Inventory = None,
) -> None:
    """Add tags to a device, or remove them."""
    if not listed(tags) and not listed(drop):
        raise UserError("name the tags to add, or those to take away with --remove.")
    name, now, notes = open_service(inventory).inventory.tag(device, listed(tags), listed(drop))
    say(f"{name}: {', '.join(now) or 'no tags'}")
    for note in notes:
        tell(note)


def sync(
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Remove devices without asking.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only print the difference.")] = False,
    inventory: Inventory = None,
) -> None:
    """Make the fleet's devices those of the file. Asks before it removes any."""
    service = open_service(inventory)
    found = service.inventory.differences()
    for each in found:
        say(str(each))
    store = "the fleet" if service.settings.is_fleet else "the embedded store"
    if dry_run or not found:
        tell("Nothing was changed." if found else f"{store.capitalize()} already agrees with the file.")
        return
    gone = [each.name for each in found if not each.listed]
    removing = not gone or yes or agrees(f"Remove {', '.join(gone)} from {store}?")
    notes = service.inventory.apply(found, removing=removing)
    tell(f"Made {counted(len(found) - (0 if removing else len(gone)), 'change')} to {store}.")
    for note in notes:
        tell(note)
    if not removing:
        tell(f"Kept {', '.join(gone)}. To remove what the file does not list, pass --yes.")
        raise typer.Exit(1)
