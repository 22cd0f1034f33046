"""Tells a slow copy from a silent link, by asking the device whenever the copy stands still."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator

from farm.model.errors import DeviceError, FarmError
from workers.transports.copying import CopyStoppedError
from workers.transports.protocol import silent
from workers.transports.shell import ShellTransport

STALL_SECONDS = 120
"""How long a copy may stand still on a device that answers, such as one whose disk is busy."""

_POLL_SECONDS = 0.1


@contextlib.contextmanager
def watch_copy(
    transport: ShellTransport, patience: float, stop: Callable[[], bool], cut: Callable[[], None]
) -> Iterator[Callable[[], None]]:
    """Gives a function to call at each progress. `cut` must make a blocked copy fail with DeviceError."""
    ended, heard = threading.Event(), time.monotonic()
    reason: DeviceError | None = None

    def moved() -> None:
        nonlocal heard
        heard = time.monotonic()

    def ask() -> None:
        while not ended.wait(patience / 5):
            if time.monotonic() - heard > patience / 5:
                with contextlib.suppress(FarmError):
                    if transport.run(":", timeout=patience, stop=ended.is_set).exit_status == 0:
                        moved()

    def watch() -> None:
        nonlocal reason
        # Counted in polls, so that a pause of this process is not held against the link.
        last, quiet = heard, 0.0
        while not reason and not ended.wait(_POLL_SECONDS):
            last, quiet = heard, quiet + _POLL_SECONDS if heard == last else 0
            if quiet > patience:
                reason = silent(transport.name, patience, "during a copy")
            elif quiet > patience / 5 and stop():
                reason = CopyStoppedError(f"the copy to {transport.name} was stopped")
        if reason:
            cut()

    for target in (ask, watch):
        threading.Thread(target=target, name="farm-copy", daemon=True).start()
    try:
        yield moved
    except DeviceError as error:
        if reason:
            raise reason from error
        raise
    finally:
        ended.set()
