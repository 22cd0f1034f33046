"""Hands this process over to the device's own shell, for `farm shell`."""

import os
import shlex
import shutil
import signal
from collections.abc import Sequence
from contextlib import closing

from farm.api import Farm
from farm.cli.inventory.lookup import records, states
from farm.cli.output import tell
from farm.config.settings import Settings
from farm.inventory.holds import this_user
from farm.model.errors import DeviceError, UserError
from farm.store.devices import DeviceRecord
from workers.transports.protocol import connect


def become_shell(farm: Farm, name: str, command: Sequence[str]) -> None:
    record = records(farm, [name])[0]
    script = [shlex.join(command)] if len(command) > 1 else list(command)
    argv = [*_login(record, farm.settings), *script]
    if record.entry.transport == "local" and not script:
        argv = [os.environ.get("SHELL") or "sh"]
    if not shutil.which(argv[0]):
        raise UserError(f"`farm shell` needs the program {argv[0]}. Install it.")
    if running := [slot.task for each in states(farm, [record]) for slot in each.tasks]:
        tell(
            f"warning: {record.name} is running {running[0]}, whose numbers your work may spoil. "
            f"`farm inventory reserve {record.name}` waits for it and keeps others off."
        )
    elif record.reserved_by not in (None, this_user()):
        tell(f"warning: {record.name} is reserved by {record.reserved_by}.")
    farm.close()
    # Python ignores this signal, and the shell would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execvp(argv[0], argv)


def _login(record: DeviceRecord, settings: Settings) -> Sequence[str]:
    elsewhere = settings.is_fleet and record.worker not in (None, settings.worker)
    go_there = f"Run this on the host of worker {record.worker}"
    if elsewhere and record.entry.transport == "local":
        raise UserError(
            f"{record.name} is a worker's own computer. {go_there}, with FARM_WORKER set to that."
        )
    with closing(connect(record.entry)) as transport:
        if record.entry.transport == "adb":
            # Connects a network phone, and explains one that cannot be used.
            try:
                transport.run("true")
            except DeviceError as error:
                raise DeviceError(f"{error} {go_there}." if elsewhere else str(error)) from None
        return transport.login_argv()
