"""Real Redis and PostgreSQL servers on loopback, which end with the process that started them."""

import importlib.util
import itertools
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Self

from farm.lab import tools
from farm.lab.errors import LabError, LabUnavailable

START_SECONDS = 60
# Runs "$@" until a line comes on standard input. If that closes instead, the owner has died.
TETHER = """
signal=$1 folder=$2; shift 2
exec 3<&0
"$@" 3<&- & server=$!
{ read -r _ <&3 || : >orphaned; kill -s "$signal" $server; } & watcher=$!
wait $server
kill $watcher 2>/dev/null
if [ -e orphaned ]; then rm -rf "$folder"; fi
"""


class Service(ABC):
    """A context manager. The port and the data last through `stop` and `start`."""

    stop_signal = "TERM"
    port = 0
    """Any free one, unless it is set before the start."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self.password = secrets.token_hex(12)

    def __enter__(self) -> Self:
        self.tool = self._find_tool()
        self.folder = Path(tempfile.mkdtemp(prefix="farm-service-"))
        # Bound but not listening: the kernel gives the port to nobody else while the server is stopped.
        self._reservation = socket.socket()
        self._reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._reservation.bind(("127.0.0.1", self.port))
        self.port = self._reservation.getsockname()[1]
        try:
            self._prepare()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._reservation.close()
        shutil.rmtree(self.folder)

    def start(self) -> None:
        if self._process:
            return
        log = self.folder / "log"
        with log.open("a") as output:
            self._process = subprocess.Popen(
                ["sh", "-c", TETHER, "tether", self.stop_signal, self.folder, *self._command()],
                env={"PATH": os.defpath, **self.tool.env},
                cwd=self.folder,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        deadline = time.monotonic() + START_SECONDS
        while not self._answers():
            if self._process.poll() is not None or time.monotonic() > deadline:
                raise LabError(f"{self.tool.path.name} did not start:\n{log.read_text()}")
            time.sleep(0.02)

    def stop(self) -> None:
        if self._process:
            self._process.communicate(b"\n")
            self._process = None

    def restart(self) -> None:
        self.stop()
        self.start()

    def _prepare(self) -> None:  # noqa: B027
        """Makes whatever the first start needs."""

    @abstractmethod
    def _find_tool(self) -> tools.Tool: ...

    @abstractmethod
    def _command(self) -> list[str]: ...

    @abstractmethod
    def _answers(self) -> bool: ...


class Redis(Service):
    """Keeps nothing on disk, so a restart loses every message."""

    @property
    def url(self) -> str:
        return f"redis://:{self.password}@127.0.0.1:{self.port}/0"

    def flush(self) -> None:
        import redis

        with redis.Redis.from_url(self.url) as client:
            client.flushall()

    def _find_tool(self) -> tools.Tool:
        return tools.find("redis-server")

    def _prepare(self) -> None:
        settings = f'bind 127.0.0.1\nport {self.port}\nsave ""\nrequirepass {self.password}\n'
        (self.folder / "redis.conf").write_text(settings)

    def _command(self) -> list[str]:
        return [str(self.tool.path), "redis.conf"]

    def _answers(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


class Postgres(Service):
    # An immediate shutdown, like a crash: clients are cut off, and the next start replays the log.
    stop_signal = "QUIT"

    def __init__(self) -> None:
        super().__init__()
        self._numbers = itertools.count(1)

    @property
    def url(self) -> str:
        return self._url("postgres")

    def create_database(self) -> str:
        """The URL of a new, empty database."""
        import psycopg

        name = f"farm_{next(self._numbers)}"
        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self._url(name)

    def _url(self, database: str) -> str:
        return f"postgresql://farm:{self.password}@127.0.0.1:{self.port}/{database}"

    def _find_tool(self) -> tools.Tool:
        if not importlib.util.find_spec("psycopg"):
            raise LabUnavailable("a fleet needs psycopg. Install farm with its extra, as 'farm[fleet]'.")
        return tools.find("postgres")

    def _program(self, name: str) -> list[str]:
        path = str(self.tool.path.with_name(name))
        if os.geteuid():
            return [path]
        # PostgreSQL refuses root. In a user namespace it is somebody else, and can still read root's files.
        tools.require_namespaces()
        return ["unshare", "--map-user=65534", "--map-group=65534", path]

    def _prepare(self) -> None:
        (self.folder / "password").write_text(self.password)
        options = ["--username=farm", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8"]
        done = subprocess.run(
            [*self._program("initdb"), *options, "--no-locale", "--no-sync", "data"],
            env={"PATH": os.defpath, **self.tool.env},
            cwd=self.folder,
            capture_output=True,
            text=True,
        )
        if done.returncode:
            raise LabError(f"initdb failed:\n{done.stderr}")

    def _command(self) -> list[str]:
        settings = {
            "listen_addresses": "127.0.0.1",
            "port": self.port,
            "unix_socket_directories": "",
            "max_connections": 200,
            "fsync": "off",
            "jit": "off",
        }
        return [*self._program("postgres"), "-D", "data", *(f"--{k}={v}" for k, v in settings.items())]

    def _answers(self) -> bool:
        import psycopg

        try:
            psycopg.connect(self.url).close()
        except psycopg.OperationalError:
            return False
        return True
