"""Changing the inventory."""

from typing import TYPE_CHECKING, Annotated

import typer

from farm.cli.inventory.options import DeviceName
from farm.cli.options import Inventory, listed, open_farm
from farm.model.errors import UserError

if TYPE_CHECKING:
    from farm.api import Farm


def places(farm: "Farm") -> str:
    return f"{farm.settings.inventory}{' and the fleet' if farm.settings.is_fleet else ''}"


def remove(
    names: Annotated[list[str], typer.Argument(metavar="DEVICE...", help="The devices' names.")],
    inventory: Inventory = None,
) -> None:
    """Remove devices. Their results are kept, and a running attempt finishes."""
    from farm.cli.output import say, tell
    from farm.inventory.changes import changing

    farm = open_farm(inventory)
    with changing(farm.database, farm.settings) as change:
        removed = [change.remove(name) for name in dict.fromkeys(names)]
    say(f"removed {', '.join(removed)}")
    for note in change.notes:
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
    from farm.cli.output import say, tell
    from farm.inventory.changes import changing

    if not listed(tags) and not listed(drop):
        raise UserError("name the tags to add, or those to take away with --remove.")
    farm = open_farm(inventory)
    with changing(farm.database, farm.settings) as change:
        name, now = change.tag(device, listed(tags), listed(drop))
    say(f"{name}: {', '.join(now) or 'no tags'}")
    for note in change.notes:
        tell(note)


def sync(
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Remove devices without asking.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only print the difference.")] = False,
    inventory: Inventory = None,
) -> None:
    """Make the fleet's devices those of the file. Asks before it removes any."""
    from farm.cli.inventory.asking import agrees
    from farm.cli.output import say, tell
    from farm.config.inventory import load_inventory
    from farm.inventory import sync
    from farm.report.wording import counted

    farm = open_farm(inventory)
    entries = load_inventory(farm.settings.inventory)
    with farm.database.read() as tx:
        found = sync.differences(tx, entries, farm.settings)
    for each in found:
        say(str(each))
    store = "the fleet" if farm.settings.is_fleet else "the embedded store"
    if dry_run or not found:
        tell("Nothing was changed." if found else f"{store.capitalize()} already agrees with the file.")
        return
    gone = [each.name for each in found if not each.listed]
    removing = not gone or yes or agrees(f"Remove {', '.join(gone)} from {store}?")
    with farm.database.write() as tx:
        sync.apply(tx, found, farm.settings, removing=removing)
        notes = list(sync.runs_left_behind(tx, [each.name for each in found]))
    tell(f"Made {counted(len(found) - (0 if removing else len(gone)), 'change')} to {store}.")
    for note in notes:
        tell(note)
    if not removing:
        tell(f"Kept {', '.join(gone)}. To remove what the file does not list, pass --yes.")
        raise typer.Exit(1)
