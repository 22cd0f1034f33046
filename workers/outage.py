"""Trouble that lasts: a few lines of log, and a word for `farm status`."""

import threading
import time
from collections.abc import Callable

import structlog

from farm.model.errors import ServiceError

_RETRY_SECONDS = 1
_LASTING_SECONDS = 3
_STUCK_SECONDS = 300

log = structlog.get_logger()


class Outage:
    """Logs when trouble begins, changes and ends, and not each time that it is met."""

    def __init__(self, what: str) -> None:
        self._what = what
        self._reason: str | None = None
        self._since = 0.0
        self.busy_since: float | None = None

    def note(self, error: BaseException) -> None:
        if self._reason is None:
            self._since = time.monotonic()
        if str(error) != self._reason:
            self._reason = str(error)
            unforeseen = None if isinstance(error, ServiceError | OSError) else error
            log.error(f"{self._what} is held up", reason=self._reason, exc_info=unforeseen)

    def end(self) -> None:
        if self._reason is not None:
            self._reason = None
            log.info(f"{self._what} goes on")

    @property
    def seconds(self) -> float:
        return 0 if self._reason is None else time.monotonic() - self._since

    @property
    def trouble(self) -> str | None:
        if self._reason is not None and self.seconds >= _LASTING_SECONDS:
            return f"{self._what} is held up: {self._reason}"
        if self.busy_since and time.monotonic() - self.busy_since > _STUCK_SECONDS:
            return f"{self._what} has been stuck for over {_STUCK_SECONDS // 60} minutes. Restart it."
        return None


class BackgroundThreads:
    """A process's repeated work. It runs for months, so no one failure may end it, or go unnoticed."""

    def __init__(self) -> None:
        self._outages: list[Outage] = []

    @property
    def trouble(self) -> str | None:
        return "; ".join(filter(None, (outage.trouble for outage in self._outages))) or None

    def watch(self, what: str) -> Outage:
        self._outages.append(outage := Outage(what))
        return outage

    def repeat(self, what: str, work: Callable[[], None], period: float, stop: threading.Event) -> None:
        outage = self.watch(what)
        while not stop.is_set():
            outage.busy_since = time.monotonic()
            try:
                work()
            except (Exception, SystemExit) as error:
                outage.note(error)
                stop.wait(_RETRY_SECONDS)
            else:
                outage.end()
                outage.busy_since = None
                stop.wait(period)

    def start(
        self, what: str, work: Callable[[], None], period: float, stop: threading.Event
    ) -> threading.Thread:
        thread = threading.Thread(target=self.repeat, args=(what, work, period, stop), name=what, daemon=True)
        thread.start()
        return thread
