"""An open connection to one device, and the pool that keeps them from one attempt to the next."""

import contextlib
import math
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from farm.artifacts.cache import Cache
from farm.model.device import Device, DeviceFacts, other_hardware
from farm.model.errors import DeviceError, FarmError
from workers.platforms.protocol import find_platform
from workers.slot_lock import await_release
from workers.staging import Stager
from workers.transports.protocol import connect

_NO_TIME_TO_REBOOT = 0.5


class Connection:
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
            # What cannot be restored now is noted on the device, for the next connection to finish.
            with contextlib.suppress(FarmError):
                self.platform.restore()
        self.transport.close()


class ConnectionPool:
    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._lock = threading.Lock()
        self._idle: dict[str, list[Connection]] = {}
        self._borrowed: Counter[str] = Counter()

    @contextmanager
    def borrow(
        self, device_id: str, entry: Device, expected: DeviceFacts | None = None
    ) -> Iterator[Connection]:
        with self._lock:
            idle = self._idle.setdefault(device_id, [])
            connection = next((each for each in idle if each.entry == entry), None)
            if connection:
                idle.remove(connection)
        connection = connection or Connection(entry, self._cache)
        connection.expected = expected
        with self._lock:
            self._borrowed[device_id] += 1
        try:
            yield connection
        finally:
            connection.used_at = time.monotonic()
            with self._lock:
                self._borrowed[device_id] -= 1
                self._idle.setdefault(device_id, []).append(connection)

    @contextmanager
    def kept_open(self, device_id: str) -> Iterator[None]:
        """While something runs there between two attempts."""
        with self._lock:
            self._borrowed[device_id] += 1
        try:
            yield
        finally:
            with self._lock:
                self._borrowed[device_id] -= 1

    def in_use(self, device_id: str) -> bool:
        return self._borrowed[device_id] > 0

    def close_idle(self, seconds: float) -> None:
        """Closing a connection restores its device, so a phone's screen stays on only while there is work."""
        with self._lock:
            limit = time.monotonic() - seconds
            quiet = [
                device_id
                for device_id, connections in self._idle.items()
                if not self.in_use(device_id)
                and all(connection.used_at <= limit for connection in connections)
            ]
            closing = [connection for device_id in quiet for connection in self._idle.pop(device_id)]
        for connection in closing:
            connection.close()
