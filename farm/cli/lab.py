"""Trying farm with no hardware."""

from typing import Annotated

import typer

from farm.cli.options import open_service
from farm.model.errors import UserError


def lab(
    command: Annotated[
        list[str] | None,
        typer.Argument(metavar="-- COMMAND", help="A program and its arguments. Default: your shell."),
    ] = None,
    accelerator: Annotated[
        bool, typer.Option("--accelerator", help="Build the devices' accelerator, unless that is done.")
    ] = False,
    fleet: Annotated[
        bool, typer.Option("--fleet", help="Also run PostgreSQL, Redis, a scheduler and a worker.")
    ] = False,
    own_devices: Annotated[
        bool, typer.Option("--own-devices", help="With --fleet: use your inventory, not virtual devices.")
    ] = False,
    setup: Annotated[
        bool, typer.Option("--setup", help="Only fetch and build all that the lab can need.")
    ] = False,
) -> None:
    from farm.lab import LabError, LabUnavailable, shell

    if setup and command:
        raise UserError("--setup runs no command. Run `farm lab --setup` first, and then the command.")
    if own_devices and not fleet:
        raise UserError("--own-devices needs --fleet. Without a fleet, use your devices outside the lab.")
    try:
        if setup:
            shell.set_up()
        else:
            status = shell.run(command or [], devices=not own_devices, accelerator=accelerator, fleet=fleet)
            open_service().inventory.forget_deleted_files()
            raise typer.Exit(status)
    except LabUnavailable as reason:
        raise UserError(f"This machine cannot host the lab: {reason}") from None
    except LabError as reason:
        raise UserError(f"The lab did not start: {reason}") from None
