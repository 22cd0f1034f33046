"""Hands this process over to the device's own shell, for `farm shell`."""

import os
import shlex
import shutil
import signal
from collections.abc import Sequence
from contextlib import closing
from typing import Annotated

import typer

from farm.cli.options import DeviceName, Inventory, open_service
from farm.cli.output import tell
from farm.config.settings import Settings
from farm.inventory.holds import this_user
from farm.model.device import Device
from farm.model.errors import DeviceError, UserError
from workers.transports.protocol import connect


def shell(
    device: DeviceName,
    command: Annotated[
        list[str] | None,
        typer.Argument(metavar="[-- COMMAND]", help="A program and its arguments, or one quoted script."),
    ] = None,
    inventory: Inventory = None,
) -> None:
    service = open_service(inventory)
    if service.client:
        raise UserError(
            "`farm shell` connects to the device itself, which FARM_URL does not offer. "
            "Run it on one of the farm's own hosts."
        )
    record = service.devices.get(device)
    script = [shlex.join(command)] if command and len(command) > 1 else command or []
    argv = [*_login(record.name, record.entry, record.worker, service.settings), *script]
    if record.entry.transport == "local" and not script:
        argv = [os.environ.get("SHELL") or "sh"]
    if not shutil.which(argv[0]):
        raise UserError(f"`farm shell` needs the program {argv[0]}. Install it.")
    if running := [slot.task for each in service.devices.states([record]) for slot in each.tasks]:
        tell(
            f"warning: {record.name} is running {running[0]}, whose numbers your work may spoil. "
            f"`farm inventory reserve {record.name}` waits for it and keeps others off."
        )
    elif record.reserved_by not in (None, this_user()):
        tell(f"warning: {record.name} is reserved by {record.reserved_by}.")
    service.close()
    # Python ignores this signal, and the shell would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execvp(argv[0], argv)


def _login(name: str, entry: Device, worker: str | None, settings: Settings) -> Sequence[str]:
    elsewhere = settings.is_fleet and worker not in (None, settings.worker)
    go_there = f"Run this on the host of worker {worker}"
    if elsewhere and entry.transport == "local":
        raise UserError(f"{name} is a worker's own computer. {go_there}, with FARM_WORKER set to that.")
    with closing(connect(entry)) as transport:
        if entry.transport == "adb":
            # Connects a network phone, and explains one that cannot be used.
            try:
                transport.run("true")
            except DeviceError as error:
                raise DeviceError(f"{error} {go_there}." if elsewhere else str(error)) from None
        return transport.login_argv()
