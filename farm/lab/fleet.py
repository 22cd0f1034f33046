"""A real fleet on this computer: `farm scheduler` and `farm worker` processes, on PostgreSQL and Redis."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Self

from farm.lab.errors import LabError
from farm.store import workers
from farm.store.database import Database, open_database

# -P keeps a folder named farm in the working directory from taking its place.
FARM = [sys.executable, "-P", "-m", "farm"]
START_SECONDS = 120


class Fleet:
    """A context manager. Each process has a home of its own, as if on another host."""

    def __init__(self, root: Path, database_url: str, broker_url: str, env: Mapping[str, str]) -> None:
        self.root = root
        self.env = {
            "FARM_DATABASE_URL": database_url,
            "FARM_BROKER_URL": broker_url,
            "FARM_ARTIFACT_URL": str(root / "artifacts"),
            **env,
        }
        self.processes: dict[str, subprocess.Popen[bytes]] = {}

    @cached_property
    def database(self) -> Database:
        return open_database(self.env["FARM_DATABASE_URL"])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for process in self.processes.values():
            for number in (signal.SIGCONT, signal.SIGTERM, signal.SIGINT):
                process.send_signal(number)
        for process in self.processes.values():
            try:
                process.wait(20)
            except subprocess.TimeoutExpired:
                process.kill()
        if "database" in vars(self):
            self.database.close()

    def start(self, name: str, *options: str, source: Path | None = None) -> subprocess.Popen[bytes]:
        """A name that begins with `scheduler` starts one, and any other a worker. `source` holds its code."""
        command = ["scheduler"] if name.startswith("scheduler") else ["worker", "--name", name]
        env = {**os.environ, **self.env, "FARM_HOME": str(self.root / name), "FARM_LOG_FORMAT": "json"}
        if source:
            env["PYTHONPATH"] = str(source)
        with self.log(name).open("a") as log:
            self.processes[name] = subprocess.Popen(
                # The kernel ends it if its owner dies, even of kill -9.
                ["setpriv", "--pdeathsig", "KILL", *FARM, *command, *options],
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        return self.processes[name]

    def log(self, name: str) -> Path:
        return self.root / f"{name}.log"

    def await_ready(self) -> None:
        deadline = time.monotonic() + START_SECONDS
        while True:
            running = [name for name, process in self.processes.items() if process.poll() is None]
            with self.database.read() as tx:
                if sum(each.alive for each in workers.every(tx)) >= len(running) == len(self.processes):
                    return
            if len(running) < len(self.processes) or time.monotonic() > deadline:
                logs = "\n".join(self.log(name).read_text()[-2000:] for name in self.processes)
                raise LabError(f"the fleet did not start:\n{logs}")
            time.sleep(0.1)
