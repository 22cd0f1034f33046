"""An open connection to one device, with all that is built on it."""

import contextlib
import math
import threading
import time

from farm.artifacts.cache import Cache
from farm.model.device import Device, DeviceFacts, other_hardware
from farm.model.errors import DeviceError, FarmError
from workers.platforms.registry import find_platform
from workers.slot_lock import await_release
from workers.staging import Stager
from workers.transports.registry import connect

_NO_TIME_TO_REBOOT = 0.5


class Link:
    """Serves one thread at a time. Each slot has its own, because sshd allows few channels on one."""

    def __init__(self, entry: Device, cache: Cache) -> None:
        self.entry = entry
        self.transport = connect(entry)
        self.platform = find_platform(entry.platform_name)(entry, self.transport)
        self.expected: DeviceFacts | None = None
        """The device that a task was planned for. `facts` refuses any other."""
        self.boot_id: str | None = None
        self.used_at = time.monotonic()
        self.worked_at = -math.inf
        """When an attempt last came to its end on it."""
        self.is_prepared = False
        self._cache = cache
        self._facts: DeviceFacts | None = None
        self._stager: Stager | None = None
        self._release: threading.Thread | None = None

    def facts(self) -> DeviceFacts:
        """Asked again after a reboot, which an update of the system or the driver needs."""
        if self._facts is None or time.monotonic() - self.worked_at >= _NO_TIME_TO_REBOOT:
            boot_id = self.platform.boot_id()
            if self._facts is None or boot_id != self.boot_id:
                self._facts, self.boot_id = self.platform.identify(), boot_id
        if mismatch := other_hardware(self.expected, self._facts):
            raise DeviceError(mismatch)
        return self._facts

    def stager(self, folder: str) -> Stager:
        self._stager = self._stager or Stager(self.transport, folder, self._cache)
        return self._stager

    def prepare(self) -> None:
        self.is_prepared = True
        self.platform.prepare()

    def let_finish(self, release: threading.Thread) -> None:
        """A slot's release, which may go on beside the next attempt's start but not past `close`."""
        self._release = release

    def close(self) -> None:
        if self._release:
            await_release(self._release)
        if self.is_prepared:
            # What cannot be restored now is noted on the device, for the next link to finish.
            with contextlib.suppress(FarmError):
                self.platform.restore()
        self.transport.close()
