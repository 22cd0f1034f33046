"""An attempt's hold on its slot. One with a server is kept for the next task that needs that same start."""

import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field

import structlog

from farm.model.errors import FarmError
from farm.model.evidence import StepResult
from workers.attempt.assignment import Assignment
from workers.attempt.steps import StepRunner
from workers.attempt.teardown import Teardown
from workers.devices.connection import ConnectionPool
from workers.slot_lock import SUPERSEDED_STATUS
from workers.staging import Staged

_KEPT_SECONDS = 15
"""The next task comes within a moment, unless its run was cancelled or its device taken out of service."""

log = structlog.get_logger()


@dataclass
class Hold:
    runner: StepRunner
    teardown: Teardown
    lock: ExitStack
    background: ExitStack = field(default_factory=ExitStack)
    staged: dict[str, Staged] = field(default_factory=dict)
    pinned: dict[str, float] = field(default_factory=dict)
    """The clocks that the set-up has capped."""
    port: int = 0

    def end(self) -> None:
        """With no attempt to record it in."""
        with suppress(FarmError), self.lock:
            with suppress(FarmError):
                self.background.close()
            self.teardown.run(_log_failure, is_in_reach=True)


def _log_failure(result: StepResult) -> None:
    """One that could not run is left on the device, for the slot's next holder."""
    if result.timed_out or result.exit_status not in (0, None, SUPERSEDED_STATUS):
        log.warning("a tear-down failed after its server's last task", step=result.step.name)


@dataclass
class _Kept:
    hold: Hold
    left_by: Assignment
    since: float
    ending: threading.Thread | None = None

    def is_on(self, device_id: str, slots: Sequence[str]) -> bool:
        return device_id == self.left_by.device_id and not set(slots).isdisjoint(self.left_by.attempt.slots)


class KeptHolds:
    def __init__(self, connections: ConnectionPool) -> None:
        self._connections = connections
        self._kept: list[_Kept] = []
        self._changing = threading.Lock()

    def keep(self, hold: Hold, assignment: Assignment) -> None:
        hold.lock.enter_context(self._connections.kept_open(assignment.device_id))
        with self._changing:
            self._kept.append(_Kept(hold, assignment, time.monotonic()))

    def take(self, assignment: Assignment) -> Hold | None:
        """The hold whose server it can use. Any other on its slots is ended."""
        with self._changing:
            here = [each for each in self._kept if each.is_on(assignment.device_id, assignment.attempt.slots)]
            self._kept = [each for each in self._kept if all(each is not taken for taken in here)]
        found = None
        for each in here:
            server = each.hold.runner.server
            if each.ending:
                each.ending.join()
            elif _start_of(each.left_by) == _start_of(assignment) and server and server.is_running:
                found = each.hold
            else:
                each.hold.end()
        return found

    def end_idle(self, seconds: float = _KEPT_SECONDS) -> None:
        """Each on a thread, since a tear-down may take long. Only an attempt on its own slot waits for it."""
        with self._changing:
            self._kept = [each for each in self._kept if each.ending is None or each.ending.is_alive()]
            for each in self._kept:
                if each.ending is None and time.monotonic() - each.since >= seconds:
                    each.ending = threading.Thread(target=each.hold.end, name="ending a hold", daemon=True)
                    each.ending.start()

    def close(self) -> None:
        self.end_idle(0)
        for each in list(self._kept):
            if each.ending:
                each.ending.join()


def _start_of(assignment: Assignment) -> object:
    return assignment.attempt.run_id, assignment.task.shared_start, assignment.attempt.slots
