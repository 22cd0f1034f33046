"""Embedded mode: the scheduler and a thread for each attempt, inside the process that submitted the run."""

import os
import threading
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from filelock import FileLock

from farm.config.inventory import load_inventory
from farm.config.settings import Settings
from farm.inventory.entries import inventory_key
from farm.model.errors import ServiceError, UserError
from farm.scheduler import recovery
from farm.scheduler.scheduler import Scheduler
from farm.store import attempts, devices, pools, runs
from farm.store.database import Database, Transaction
from farm.store.devices import DeviceRecord
from workers.outage import Outage
from workers.submits import lock_file, release_dead_submits
from workers.worker import Worker

_IDLE_STEP = 0.4
_OUTAGE_SECONDS = 300


class EmbeddedRunner:
    """Attends to one run. Other submits on this store lease from the same slots, and take turns."""

    def __init__(self, database: Database, settings: Settings) -> None:
        name = f"submit-{os.getpid()}-{uuid.uuid4().hex[:6]}"
        self._database = database
        self._inventory = settings.inventory
        self._inventory_key = inventory_key(settings)
        self._inventory_read: object = None
        self._worker = Worker(name, "embedded", database, settings, self._own_devices)
        self._scheduler = Scheduler(
            database, lease_seconds=settings.lease, knows_health=self._worker.knows_health
        )
        self._threads: dict[int, threading.Thread] = {}
        self._news = threading.Event()
        self._run_id: int | None = None

    @contextmanager
    def attending(self) -> Iterator[None]:
        """On the way out, whatever still runs is stopped, and the run is left ready to be resumed."""
        alive = lock_file(self._database, self._worker.name)
        with FileLock(alive):
            self._worker.start()
            try:
                yield
            finally:
                self._worker.interrupt()
                self._worker.await_stop()
                self._worker.close()
                with self._database.write() as tx:
                    recovery.release_worker(tx, self._worker.name)
                    recovery.withdraw_undeliverable(tx)
                self._scheduler.step()
        alive.unlink(missing_ok=True)

    def steps(self, run_id: int) -> Iterator[None]:
        """Yields after each step of the scheduler, until the run has ended. It takes over an orphan."""
        idle, outage = True, Outage("the run")
        while True:
            self._news.clear()
            try:
                has_ended = self._step(run_id, idle=idle)
            except (ServiceError, OSError) as error:
                # A full disk may be freed, and the attempts under way go on meanwhile.
                outage.note(error)
                if outage.seconds > _OUTAGE_SECONDS:
                    raise
            else:
                outage.end()
                yield
                if has_ended:
                    return
            idle = not self._news.wait(_IDLE_STEP)

    def _step(self, run_id: int, *, idle: bool) -> bool:
        """Whether the run has ended."""
        if idle:
            release_dead_submits(self._database)
            self._look_for_new_addresses()
        if idle and self._run_id is None:
            with self._database.write() as tx:
                adopted = runs.adopt(tx, run_id, self._worker.name)
            self._run_id = run_id if adopted else None
        self._scheduler.step()
        with self._database.read() as tx:
            for attempt in attempts.in_state(tx, "sent", worker=self._worker.name):
                self._start(attempt.id)
            return runs.get(tx, run_id).ended_at is not None

    def _start(self, attempt_id: int) -> None:
        def work() -> None:
            try:
                self._worker.run_attempt(attempt_id)
            finally:
                self._news.set()

        self._threads = {key: thread for key, thread in self._threads.items() if thread.is_alive()}
        if attempt_id not in self._threads:
            self._threads[attempt_id] = threading.Thread(target=work, daemon=True)
            self._threads[attempt_id].start()

    def _look_for_new_addresses(self) -> None:
        """Takes up edits for the devices that are down. A probe then tells whether it is the same phone."""
        with self._database.read() as tx:
            down = {each.name for each in self._needed(tx) if each.health == "offline"}
        with suppress(OSError, UserError):  # The run needs no file, and this one may be half edited.
            if down and (state := (down, self._inventory.stat().st_mtime_ns)) != self._inventory_read:
                self._inventory_read = state
                entries = load_inventory(self._inventory)
                with self._database.write() as tx:
                    for name in down & entries.keys():
                        devices.register(tx, name, entries[name], self._inventory_key)

    def _own_devices(self, tx: Transaction) -> Sequence[DeviceRecord]:
        needed = self._needed(tx)
        missed = {each.name for each in needed if each.health == "offline"}
        listed = devices.listed(tx, self._inventory_key).values() if missed else ()
        return [*needed, *(each for each in listed if each.name in missed and each.health == "offline")]

    def _needed(self, tx: Transaction) -> list[DeviceRecord]:
        waiting = [pool for pool in pools.with_waiting_tasks(tx) if pool.run_id == self._run_id]
        return devices.every(tx, {member for pool in waiting for member in pool.members})
