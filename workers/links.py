"""A worker's open links, kept from one attempt to the next."""

import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from farm.artifacts.cache import Cache
from farm.model.device import Device, DeviceFacts
from workers.link import Link


class Links:
    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._lock = threading.Lock()
        self._idle: dict[str, list[Link]] = {}
        self._borrowed: Counter[str] = Counter()

    @contextmanager
    def borrow(self, device_id: str, entry: Device, expected: DeviceFacts | None = None) -> Iterator[Link]:
        with self._lock:
            idle = self._idle.setdefault(device_id, [])
            link = next((each for each in idle if each.entry == entry), None)
            if link:
                idle.remove(link)
        link = link or Link(entry, self._cache)
        link.expected = expected
        with self._lock:
            self._borrowed[device_id] += 1
        try:
            yield link
        finally:
            link.used_at = time.monotonic()
            with self._lock:
                self._borrowed[device_id] -= 1
                self._idle.setdefault(device_id, []).append(link)

    def in_use(self, device_id: str) -> bool:
        return self._borrowed[device_id] > 0

    def close_idle(self, seconds: float) -> None:
        """Closing a link restores its device, so a phone's screen stays on only while there is work."""
        with self._lock:
            limit = time.monotonic() - seconds
            quiet = [
                device_id
                for device_id, links in self._idle.items()
                if not self.in_use(device_id) and all(link.used_at <= limit for link in links)
            ]
            closing = [link for device_id in quiet for link in self._idle.pop(device_id)]
        for link in closing:
            link.close()
