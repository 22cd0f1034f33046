"""Claims attempts, runs them and delivers them. Embedded mode and the fleet differ only in who calls it."""

import os
import threading
import time
from collections.abc import Callable, Sequence
from functools import cache, partial

import structlog

from farm.checks import rulings
from farm.checks.findings import describe
from farm.checks.judge import judge_safely
from farm.config.settings import Settings
from farm.model.errors import FarmError, ServiceError
from farm.model.evidence import Evidence
from farm.model.ids import show_id
from farm.model.verdict import Judgement
from farm.store import attempts, devices, workers
from farm.store.database import Database, Transaction
from farm.store.devices import DeviceRecord
from farm.store.workers import Role
from workers.attempt.assignment import Assignment, Progress, claim
from workers.attempt.attempt import Attempt
from workers.attempt.hold import KeptHolds
from workers.attempt.host import Host
from workers.devices.connection import ConnectionPool
from workers.devices.health import Health
from workers.outage import BackgroundThreads, Outage
from workers.outbox import Delivery, Outbox

HEARTBEAT = 0.5

_IDLE_CONNECTION_SECONDS = 10
_UNSERVED_PAUSE = 1.5
_STOP_REASONS = {"cancelled": "The run was cancelled.", "lost": "Its lease ran out, and the task went on."}
_STOP_SECONDS = 10

log = structlog.get_logger()


class Worker:
    def __init__(
        self,
        name: str,
        role: Role,
        database: Database,
        settings: Settings,
        own_devices: Callable[[Transaction], Sequence[DeviceRecord]],
    ) -> None:
        self.name = name
        self._role = role
        self._database = database
        self._store_id = database.id
        self._own_devices = own_devices
        self._host = Host(settings)
        self._connections = ConnectionPool(self._host.cache)
        self._holds = KeptHolds(self._connections)
        self._health = Health(database, self._connections)
        self._outbox = Outbox(database, settings.home)
        self._running: dict[int, tuple[Assignment, Progress]] = {}
        self._counting = threading.Lock()
        self._calls = 0
        self._draining = False
        self._interrupted = False
        self._closed = threading.Event()
        self._news = threading.Event()
        self._beating: threading.Thread | None = None
        self.threads = BackgroundThreads()
        self._claiming = Outage("claiming attempts")

    def start(self) -> None:
        self._heartbeat()
        self._beating = self.threads.start("the heartbeat", self._beat, 0, self._closed)
        self.threads.start("tending devices", self._tend, 1, self._closed)

    @property
    def is_busy(self) -> bool:
        return self._calls > 0

    def knows_health(self, tx: Transaction) -> bool:
        return not any(map(self._health.awaits_first_probe, self._own_devices(tx)))

    def deliver_kept_results(self) -> None:
        self._outbox.flush()

    def drain(self) -> None:
        """Takes no more attempts, and lets those under way finish."""
        with self._counting:
            self._draining = True
        self._news.set()

    def interrupt(self) -> None:
        self.drain()
        self._interrupted = True
        for _, progress in list(self._running.values()):
            progress.stop("interrupted", "farm was stopped while this attempt ran.")

    def await_stop(self) -> None:
        """After `interrupt`. A tear-down has limits of its own, so the time does not run while one does."""
        began = since = time.monotonic()
        has_told = False
        while self.is_busy and time.monotonic() < since + _STOP_SECONDS:
            if any(progress.is_tearing_down for _, progress in list(self._running.values())):
                since = time.monotonic()
                if since > began + 2 and not has_told:
                    log.warning("waiting for the tear-down to end")
                    has_told = True
            time.sleep(0.02)

    def close(self) -> None:
        self._closed.set()
        self._news.set()
        if self._beating:
            self._beating.join()
        self._holds.close()
        self._connections.close_idle(0)
        with self._database.write() as tx:
            workers.check_out(tx, self.name)

    def run_attempt(self, attempt_id: int) -> None:
        """Does nothing if the attempt is not there to be claimed, so a repeated message is harmless."""
        with self._counting:
            if self._draining:
                return
            self._calls += 1
        try:
            if assignment := self._claim(attempt_id):
                self._run_claimed(assignment)
        finally:
            with self._counting:
                self._calls -= 1

    def _claim(self, attempt_id: int) -> Assignment | None:
        assignment = None
        try:
            with self._database.write() as tx, tx.on_error(partial(_refuse, tx, attempt_id)):
                assignment = claim(tx, attempt_id, self.name, self._store_id)
        except ServiceError as error:
            self._claiming.note(error)  # It will be sent again.
            return None
        self._claiming.end()
        return assignment

    def _run_claimed(self, assignment: Assignment) -> None:
        attempt, progress = assignment.attempt, Progress(self._news.set)
        attempt_id = attempt.id
        self._running[attempt_id] = (assignment, progress)
        if self._interrupted:
            self.interrupt()
        with structlog.contextvars.bound_contextvars(
            run=show_id("run", attempt.run_id),
            task=show_id("task", attempt.task_id),
            attempt=show_id("attempt", attempt_id),
            device=assignment.device_name,
        ):
            try:
                log.info("attempt started")
                evidence, judgement = self._judged_attempt(assignment, progress)
                log.info(
                    "attempt ended", verdict=judgement.verdict, findings=[f.code for f in judgement.findings]
                )
                self._outbox.send(
                    Delivery(
                        attempt_id=attempt_id,
                        device=assignment.device_id,
                        evidence=evidence,
                        judgement=judgement,
                        phases=progress.phases,
                    )
                )
            finally:
                del self._running[attempt_id]

    def _judged_attempt(self, assignment: Assignment, progress: Progress) -> tuple[Evidence, Judgement]:
        evidence = Evidence(task=assignment.task, inputs=assignment.inputs)
        try:
            with self._connections.borrow(
                assignment.device_id, assignment.device, assignment.facts
            ) as connection:
                evidence = Attempt(assignment, connection, self._host, progress, self._holds).complete()
                if evidence.ending == "lost" and evidence.steps and connection.boot_id:
                    self._health.lost_under_load(
                        assignment.device_id, assignment.attempt.id, connection.boot_id
                    )
        except (Exception, SystemExit) as error:
            # A plug-in that cannot even be loaded must end the attempt with a reason, not leave it leased.
            log.error("attempt broke", exc_info=not isinstance(error, FarmError), reason=str(error))
            # What is not installed here may be on another worker.
            ending = "unserved" if isinstance(error, FarmError | OSError) else "broken"
            reason = f"farm itself failed on {self.name}: {describe(error)}"
            evidence = evidence.model_copy(update={"ending": ending, "reason": reason})
        if evidence.ending == "unserved":
            # Tried again at once, a task would use up its attempts within a short outage.
            progress.pause(_UNSERVED_PAUSE * assignment.attempt.number)
        return evidence, judge_safely(evidence)

    def _beat(self) -> None:
        self._news.wait(HEARTBEAT)
        self._news.clear()
        # Results first: a heartbeat invites the scheduler to lease their tasks again.
        self._outbox.flush()
        self._heartbeat()

    def _heartbeat(self) -> None:
        running = dict(self._running)
        with self._database.write(exclusive=False) as tx:
            workers.check_in(
                tx,
                self.name,
                self._role,
                draining=self._draining,
                trouble=self.threads.trouble,
                secrets=_variable_names(),
            )
            phases = {key: progress.phases for key, (_, progress) in running.items()}
            to_stop = attempts.heartbeat(tx, phases) if running else {}
        for attempt_id, why in to_stop.items():
            running[attempt_id][1].stop(
                "cancelled" if why == "cancelled" else "interrupted", _STOP_REASONS[why]
            )

    def _tend(self) -> None:
        # First, since these must go on while the store is out of reach.
        self._holds.end_idle()
        self._connections.close_idle(_IDLE_CONNECTION_SECONDS)
        self._save_readings()
        with self._database.read() as tx:
            own, now = self._own_devices(tx), tx.now
        for device in own:
            self._health.tend(device, now)

    def _save_readings(self) -> None:
        running = list(self._running.values())
        readings = [(a.device_id, reading) for a, progress in running if (reading := progress.reading)]
        if readings:
            with self._database.write() as tx:
                for device_id, reading in readings:
                    devices.save_reading(tx, device_id, reading)


def _refuse(tx: Transaction, attempt_id: int, error: Exception) -> None:
    """An attempt that cannot be read would otherwise be sent for ever."""
    attempts.expire(tx, attempt_id, rulings.broke("Claiming the attempt", error))


@cache
def _variable_names() -> list[str]:
    """All of them, since a job can make a secret of any."""
    return sorted(name for name, value in os.environ.items() if value)
