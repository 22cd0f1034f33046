"""A device that a program on this computer reaches, such as `docker exec` or `hdc shell`."""

import contextlib
import os
import re
import selectors
import shlex
import socket
import subprocess
import threading
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from farm.model.device import Device
from farm.model.errors import DeviceError, UserError
from workers.transports.copy_watch import STALL_SECONDS
from workers.transports.copying import LocalFile, refused
from workers.transports.protocol import NO_HASHES, PATIENCE, never
from workers.transports.shell import ShellTransport

_CHUNK = 8 << 20

# What farm itself logs in with: its own services, the hubs, S3 and PostgreSQL.
_SECRET = re.compile(
    r"FARM_(\w+_)?(URL|TOKEN|SECRET|PASSWORD|KEY|CHANNEL)"
    r"|(HF|HUGGING_?FACE|MODELSCOPE)_(\w+_)?(TOKEN|KEY)"
    r"|AWS_(ACCESS_KEY_ID|SECRET_ACCESS_KEY|\w+_TOKEN)"
    r"|PGPASSWORD|(POSTGRES|REDIS)_PASSWORD"
)


class ProgramTransport(ShellTransport):
    """A plug-in writes only `login_argv`. Its constructor may refuse the entry's `options`."""

    def __init__(self, device: Device, patience: float = PATIENCE) -> None:
        super().__init__(f"the {device.transport} device", patience)
        self.device = device

    @abstractmethod
    def login_argv(self) -> Sequence[str]:
        """The program that has the device's `sh` run one more argument, in a process group of its own.

        It must pass on stdin, stdout and stderr, unchanged and apart.
        """

    def push(
        self,
        files: Sequence[tuple[Path, str]],
        *,
        hashes: Mapping[Path, str] = NO_HASHES,
        stop: Callable[[], bool] = never,
    ) -> None:
        for path, destination in files:
            source, target = LocalFile(path, hashes), shlex.quote(destination)
            self._write(f": >{target} && chmod {source.mode:o} {target}", b"")
            for chunk in source.chunks(_CHUNK, stop):
                self._write(f"cat >>{target}", chunk)

    def forward(self, port: int) -> AbstractContextManager[int]:
        raise UserError(f"the transport {self.device.transport} cannot reach a port on its device.")

    def _write(self, script: str, data: bytes) -> None:
        if (done := self.run(script, stdin=data, timeout=STALL_SECONDS)).exit_status != 0:
            raise refused(self.name, done.stderr or "it took too long")

    def _open(self, command: str) -> "_Process":
        try:
            return _Process([*self.login_argv(), command])
        except OSError as error:
            raise DeviceError(f"cannot start a shell on {self.name}: {error}") from error


class _Process:
    def __init__(self, argv: Sequence[str]) -> None:
        # Unlike a pipe, a socket can be shut while another thread is writing to it.
        self._input, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                argv,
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
