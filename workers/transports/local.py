"""This computer as a device."""

import contextlib
import os
import re
import selectors
import socket
import subprocess
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from farm.model.errors import DeviceError
from workers.transports.copying import LocalFile, refused
from workers.transports.protocol import NO_HASHES, never
from workers.transports.shell import ShellTransport

_CHUNK = 1 << 20

# What farm itself logs in with: its own services, the hubs, S3 and PostgreSQL.
_SECRET = re.compile(
    r"FARM_(\w+_)?(URL|TOKEN|SECRET|PASSWORD|KEY|CHANNEL)"
    r"|(HF|HUGGING_?FACE|MODELSCOPE)_(\w+_)?(TOKEN|KEY)"
    r"|AWS_(ACCESS_KEY_ID|SECRET_ACCESS_KEY|\w+_TOKEN)"
    r"|PGPASSWORD|(POSTGRES|REDIS)_PASSWORD"
)


class LocalTransport(ShellTransport):
    # The kernel closes the watchdog's input when we die, and a laptop that slept has lost nothing.
    silence_limit = None

    def __init__(self) -> None:
        super().__init__("this computer")

    def push(
        self,
        files: Sequence[tuple[Path, str]],
        *,
        hashes: Mapping[Path, str] = NO_HASHES,
        stop: Callable[[], bool] = never,
    ) -> None:
        for path, destination in files:
            source = LocalFile(path, hashes)
            try:
                with Path(destination).open("wb") as file:
                    file.writelines(source.chunks(_CHUNK, stop))
                Path(destination).chmod(source.mode)
            except OSError as error:
                raise refused(self.name, f"{destination}: {error.strerror}") from error

    def login_argv(self) -> Sequence[str]:
        return ("sh", "-c")

    def _open(self, command: str) -> "_Process":
        try:
            return _Process(command)
        except OSError as error:
            raise DeviceError(f"cannot start a shell on {self.name}: {error}") from error


class _Process:
    def __init__(self, command: str) -> None:
        # Unlike a pipe, a socket can be shut while another thread is writing to it.
        self._input, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                ["/bin/sh", "-c", command],
                stdin=theirs.fileno(),
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env={name: value for name, value in os.environ.items() if not _SECRET.fullmatch(name)},
                start_new_session=True,
            )
        self._outputs = [pipe for pipe in (self._process.stdout, self._process.stderr) if pipe]
        self._selector = selectors.DefaultSelector()
        for index, pipe in enumerate(self._outputs):
            self._selector.register(pipe, selectors.EVENT_READ, index)

    def send(self, data: bytes) -> None:
        self._input.sendall(data)

    def end_input(self) -> None:
        self._input.shutdown(socket.SHUT_WR)

    def receive(self, timeout: float) -> tuple[bytes, bytes]:
        if not self._selector.get_map():
            raise EOFError
        received = [b"", b""]
        for key, _ in self._selector.select(timeout):
            received[key.data] = os.read(key.fd, 64 << 10)
            if not received[key.data]:
                self._selector.unregister(key.fileobj)
        return received[0], received[1]

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self.end_input()
        self._input.close()
        self._selector.close()
        for pipe in self._outputs:
            pipe.close()
        threading.Thread(target=self._process.wait, name="farm-wait", daemon=True).start()
