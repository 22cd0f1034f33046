"""The processes that attend to embedded runs: starting one, and telling when one has died."""

import subprocess
import sys
from pathlib import Path

from filelock import FileLock, Timeout

from farm.config.settings import Settings
from farm.model.ids import show_id
from farm.scheduler import recovery
from farm.store import runs, workers
from farm.store.database import Database

_STARTS_AT_ONCE = 4


def lock_file(database: Database, worker: str) -> Path:
    return Path(f"{database.address}.{worker}.lock")


def release_dead_submits(database: Database) -> None:
    """Each submit holds a file lock, which even kill -9 releases, so its death is known at once."""
    with database.read() as tx:
        names = [each.name for each in workers.every(tx) if each.role == "embedded"]
    for name in names:
        try:
            with FileLock(lock_file(database, name), blocking=False), database.write() as tx:
                recovery.release_worker(tx, name)
        except Timeout:
            continue
        lock_file(database, name).unlink(missing_ok=True)


def attend_in_background(run: str, settings: Settings) -> subprocess.Popen[bytes]:
    """Leaves the run to a process of its own, which outlives this one and its terminal."""
    log = settings.home / "logs" / f"{run}.log"
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("ab") as file:
        command = [sys.executable, "-P", "-m", "farm", "watch", run, "--on-store"]
        return subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=file, stderr=file, start_new_session=True
        )


class ClientRuns:
    """Has a process attend to each embedded run that came over HTTP."""

    def __init__(self, database: Database, settings: Settings) -> None:
        self._database, self._settings = database, settings
        self._started: dict[int, subprocess.Popen[bytes]] = {}

    def step(self) -> None:
        release_dead_submits(self._database)
        self._started = {run: child for run, child in self._started.items() if child.poll() is None}
        with self._database.read() as tx:
            waiting = [run for run in runs.left_to_scheduler(tx) if run not in self._started]
        for run in waiting[:_STARTS_AT_ONCE]:
            self._started[run] = attend_in_background(show_id("run", run), self._settings)
