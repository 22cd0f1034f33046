"""An attempt's hold on its slot. It is kept for a next task that needs the same files, or the same server."""

import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field

import structlog

from farm.model.errors import FarmError
from farm.model.evidence import StepResult
from farm.model.heat import Reading
from workers.attempt.assignment import Assignment
from workers.attempt.steps import StepRunner
from workers.attempt.teardown import Teardown
from workers.devices.connection import Connection, ConnectionPool
from workers.slot_lock import SUPERSEDED_STATUS, SlotLock, await_release
from workers.staging import Staged
from workers.staging.stager import Survey
from workers.transports.protocol import never

# The next task comes within a moment, unless it went to another device or its run was cancelled.
_SERVER_KEPT_SECONDS = 15
_LOCK_KEPT_SECONDS = 1

log = structlog.get_logger()


class HeadStart:
    """The first steps of the next attempt, taken while the last one is judged and the next is scheduled."""

    def __init__(self, connection: Connection, lock: SlotLock, assignment: Assignment, folder: str) -> None:
        stager, artifacts = connection.stager(folder), list(assignment.inputs.by_role.values())
        self._threads = ThreadPoolExecutor(2)
        self._survey = self._threads.submit(stager.survey, artifacts, stop=never, first=lock.renew)
        self._reading = self._threads.submit(connection.platform.read, assignment.attempt.slots)

    def finish(self) -> tuple[Survey, Reading] | None:
        """None if anything is amiss, which the next attempt then meets by itself."""
        self._threads.shutdown()
        if self._survey.exception() or self._reading.exception():
            return None
        reading = self._reading.result()
        # A stranger may have been the last attempt's own process, which was being killed meanwhile.
        is_usable = not reading.strangers and time.time() - reading.at < _LOCK_KEPT_SECONDS
        return (self._survey.result(), reading) if is_usable else None


@dataclass
class Release:
    """After an engine that did not end by itself, the verdict waits until the slot is clean."""

    connection: Connection
    is_clean: bool = False

    def __call__(self, releasing: threading.Thread) -> None:
        if self.is_clean:
            self.connection.let_finish(releasing)
        else:
            await_release(releasing)


@dataclass
class Hold:
    slots: SlotLock
    release: Release
    lock: ExitStack
    runner: StepRunner
    teardown: Teardown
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
class KeptHold:
    hold: Hold
    left_by: Assignment
    head_start: HeadStart | None = None
    """Without one, the hold has a server that runs."""
    since: float = field(default_factory=time.monotonic)
    ending: threading.Thread | None = None
    connection: ExitStack = field(default_factory=ExitStack)
    """Keeps the device's connections open meanwhile."""

    def is_on(self, device_id: str, slots: Sequence[str]) -> bool:
        return device_id == self.left_by.device_id and not set(slots).isdisjoint(self.left_by.attempt.slots)

    def suits(self, assignment: Assignment) -> bool:
        last, server = self.left_by, self.hold.runner.server
        # An attempt of another process, in between, has taken the lock over.
        if (assignment.follows, assignment.attempt.slots) != (last.attempt.id, last.attempt.slots):
            return False
        if self.head_start:
            is_alike = (assignment.inputs, assignment.device) == (last.inputs, last.device)
            return is_alike and self.head_start.finish() is not None
        is_alike = (assignment.attempt.run_id, assignment.task.shared_start) == (
            last.attempt.run_id,
            last.task.shared_start,
        )
        return is_alike and server is not None and server.is_running

    @property
    def is_overdue(self) -> bool:
        return time.monotonic() - self.since >= (
            _LOCK_KEPT_SECONDS if self.head_start else _SERVER_KEPT_SECONDS
        )

    def end(self) -> None:
        with self.connection:
            if self.head_start:
                self.head_start.finish()
            self.hold.end()


class KeptHolds:
    def __init__(self, connections: ConnectionPool) -> None:
        self._connections = connections
        self._kept: list[KeptHold] = []
        self._changing = threading.Lock()

    def keep(self, kept: KeptHold) -> None:
        kept.connection.enter_context(self._connections.kept_open(kept.left_by.device_id))
        with self._changing:
            self._kept.append(kept)

    def take(self, assignment: Assignment) -> KeptHold | None:
        """The hold that it can use. Any other on its slots is ended."""
        with self._changing:
            here = [each for each in self._kept if each.is_on(assignment.device_id, assignment.attempt.slots)]
            self._kept = [each for each in self._kept if all(each is not taken for taken in here)]
        found = None
        for each in here:
            if each.ending:
                each.ending.join()
            elif each.suits(assignment):
                each.connection.close()
                found = each
            else:
                each.end()
        return found

    def end_idle(self, *, at_once: bool = False) -> None:
        """Each on a thread, since a tear-down may take long. Only an attempt on its own slot waits for it."""
        with self._changing:
            self._kept = [each for each in self._kept if each.ending is None or each.ending.is_alive()]
            for each in self._kept:
                if each.ending is None and (at_once or each.is_overdue):
                    each.ending = threading.Thread(target=each.end, name="ending a hold", daemon=True)
                    each.ending.start()

    def close(self) -> None:
        self.end_idle(at_once=True)
        for each in list(self._kept):
            if each.ending:
                each.ending.join()
