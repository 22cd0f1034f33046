"""`farm inventory`."""

import typer

from farm.cli.inventory import add, edit, reserve, show

inventory = typer.Typer(no_args_is_help=True, rich_markup_mode=None)
inventory.command("list")(show.list_)
for _command in (
    *(show.show, show.check),
    *(add.discover, add.add, add.trust),
    *(edit.remove, edit.tag, edit.sync),
    *(reserve.disable, reserve.enable, reserve.reserve, reserve.release),
):
    inventory.command()(_command)
