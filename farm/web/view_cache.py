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

    def peek(self, key: Hashable) -> Value | None:
        """The last value that was made, however old."""
        return self._entry(key).value

    def get(
        self,
        key: Hashable,
        stamp: object,
        make: Callable[[], Value],
        may_show: Callable[[Value], bool] = lambda _: True,
    ) -> Value:
        """`stamp` is anything cheap that changes when the value does.

        A kept value may lag behind, but never one that `may_show` refuses.
        """
        entry = self._entry(key)
        kept = entry.value
        if entry.lock.locked() and kept is not None and entry.took >= _QUICK and may_show(kept):
            return kept  # Only one caller waits for the next.
        with entry.lock:
            began = self._clock()
            rest = _REST_IF_UNCHANGED if stamp == entry.stamp else _REST_IF_CHANGED
            is_due = entry.took < _QUICK or began > entry.at + rest * entry.took
            if entry.value is None or is_due or not may_show(entry.value):
                entry.value = make()
                entry.stamp, entry.at = stamp, self._clock()
                entry.took = entry.at - began
            return entry.value
