"""The time by which fetching and preparing a job's files must end."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from filelock import BaseFileLock, Timeout

from farm.model.errors import UserError


class DeadlineError(UserError):
    def __init__(self, what: str) -> None:
        super().__init__(
            f"the deadline passed, so farm stopped {what}. Allow more time, or run 'farm fetch' beforehand."
        )


@dataclass(frozen=True)
class Deadline:
    at: float | None = None
    """By `time.monotonic`."""
    cancelled: threading.Event = field(default_factory=threading.Event)
    """Once set, no time is left."""

    @property
    def seconds_left(self) -> float:
        if self.cancelled.is_set():
            return 0
        return math.inf if self.at is None else max(0.0, self.at - time.monotonic())

    def check(self, what: str) -> None:
        if not self.seconds_left:
            raise DeadlineError(what) from None

    @contextmanager
    def holding(self, lock: BaseFileLock) -> Iterator[None]:
        """Whoever has the lock may have a later deadline, or none."""
        held = None
        while held is None:
            with suppress(Timeout):
                held = lock.acquire(timeout=min(self.seconds_left, 60))
            if held is None:
                self.check("waiting for another submit that fetches or makes the same file")
        with held:
            yield
