"""Keeps what was slow to work out, so that open pages cannot keep the store busy."""

import threading
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Generic, TypeVar

Value = TypeVar("Value")

_QUICK = 0.25
_REST_IF_CHANGED = 4
# Not for ever: `farm recheck` may change findings and leave the stamp as it was.
_REST_IF_UNCHANGED = 60
_MOST_KEPT = 16


@dataclass
class _Entry(Generic[Value]):
    lock: threading.Lock = field(default_factory=threading.Lock)
    value: Value | None = None
    stamp: object = None
    took: float = 0
    at: float = 0


class ViewCache(Generic[Value]):
    """A value is kept for a multiple of the time that it took. One that is quick is always made anew."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._entry: Callable[[Hashable], _Entry[Value]] = lru_cache(_MOST_KEPT)(lambda _: _Entry())

    def get(self, key: Hashable, stamp: object, make: Callable[[], Value]) -> Value:
        """`stamp` is anything cheap that changes when the value does."""
        entry = self._entry(key)
        if entry.lock.locked() and entry.value is not None and entry.took >= _QUICK:
            return entry.value  # Only one caller waits for the next.
        with entry.lock:
            began = self._clock()
            rest = _REST_IF_UNCHANGED if stamp == entry.stamp else _REST_IF_CHANGED
            if entry.value is None or entry.took < _QUICK or began > entry.at + rest * entry.took:
                entry.value = make()
                entry.stamp, entry.at = stamp, self._clock()
                entry.took = entry.at - began
            return entry.value
