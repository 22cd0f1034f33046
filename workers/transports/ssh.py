"""A server, over SSH."""

import contextlib
import tarfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import paramiko
from paramiko.common import OPEN_FAILED_ADMINISTRATIVELY_PROHIBITED

from farm.model.device import Device
from farm.model.errors import DeviceError, UserError
from workers.transports.command import Channel
from workers.transports.copy_watch import STALL_SECONDS, watch_copy
from workers.transports.copying import LocalFile, refused
from workers.transports.forwarding import forwarding
from workers.transports.protocol import NO_HASHES, PATIENCE, never, silent
from workers.transports.shell import ShellTransport
from workers.transports.ssh_config import Route, find_route, login_argv
from workers.transports.ssh_login import ANSWER_SECONDS, SSH_ERRORS, cut, log_in

# sshd allows 10 by default, and counts one that we have closed until its process ends.
_CHANNELS_PER_CONNECTION = 8

_RECORD_BLOCKS = 128
_UNPACK = f"exec env LC_ALL=C tar -xmoBP -b {_RECORD_BLOCKS} -f -"
_CHUNK = 256 << 10


class SshTransport(ShellTransport):
    def __init__(self, device: Device, patience: float = PATIENCE) -> None:
        super().__init__(f"server {device.host}", patience)
        self._device = device
        self._command_pool = _Pool(device, patience)
        # Apart, so that no heartbeat waits behind a model on a slow link.
        self._copy_pool = _Pool(device, patience)

    def push(
        self,
        files: Sequence[tuple[Path, str]],
        *,
        hashes: Mapping[Path, str] = NO_HASHES,
        stop: Callable[[], bool] = never,
    ) -> None:
        """Streams one tar archive: SFTP would be half as fast, and pay round trips for each file."""
        if not files:
            return
        tar = self._copy_pool.start(_UNPACK)
        with contextlib.closing(tar), watch_copy(self, self.patience, stop, tar.cut) as tar.moved:
            complaints = b""
            with contextlib.suppress(EOFError, OSError):
                for chunk in _archive(files, hashes, stop):
                    tar.send(chunk)
                    # tar would read on to the end after a failure.
                    if b"tar: " in (complaints := complaints + tar.receive(0)[1]):
                        break
                tar.end_input()
            status, last_words = tar.wait(STALL_SECONDS)
            if status is None:
                raise DeviceError(f"lost the connection to {self.name} during a copy")
        if status:
            raise refused(self.name, (complaints + last_words)[:1000])

    @contextlib.contextmanager
    def forward(self, port: int) -> Iterator[int]:
        def dial() -> paramiko.Channel:
            try:
                return session.open_channel(
                    "direct-tcpip", ("127.0.0.1", port), ("127.0.0.1", 0), timeout=self.patience
                )
            except SSH_ERRORS as error:
                if getattr(error, "code", None) == OPEN_FAILED_ADMINISTRATIVELY_PROHIBITED:
                    raise UserError(
                        f"{self.name} forbids TCP forwarding. Set AllowTcpForwarding in its sshd_config."
                    ) from None
                raise DeviceError(f"{self.name} did not connect to its port {port}: {error}") from error

        # On a connection of its own, so that no heartbeat waits behind it.
        with contextlib.closing(_Connection(find_route(self._device), self.patience)) as connection:
            session = connection.session
            # To a client, a refusal would look like a server that is still loading.
            with contextlib.suppress(DeviceError):
                dial().close()
            with forwarding(dial) as local_port:
                yield local_port
            if not session.is_active():
                raise DeviceError(f"lost the connection to port {port} of {self.name}")

    def login_argv(self) -> Sequence[str]:
        return login_argv(self._device)

    def close(self) -> None:
        super().close()
        self._command_pool.close()
        self._copy_pool.close()

    def _open(self, command: str) -> "_Process":
        return self._command_pool.start(command)

    def _hang_up(self, channel: Channel) -> None:
        assert isinstance(channel, _Process)
        channel.cut()


def _archive(
    files: Sequence[tuple[Path, str]], hashes: Mapping[Path, str], stop: Callable[[], bool]
) -> Iterator[bytes]:
    """A tar archive in pieces of about `_CHUNK`. tarfile itself would copy 16 KiB at a time."""
    pending = b""
    for path, destination in files:
        source, member = LocalFile(path, hashes), tarfile.TarInfo(destination)
        member.size, member.mode = source.size, source.mode
        pending += member.tobuf(tarfile.GNU_FORMAT)
        for chunk in source.chunks(_CHUNK, stop):
            if len(pending := pending + chunk) >= _CHUNK:
                yield pending
                pending = b""
        pending += bytes(-source.size % tarfile.BLOCKSIZE)
    yield pending + bytes(2 * tarfile.BLOCKSIZE)


class _Connection:
    def __init__(self, route: Route, patience: float) -> None:
        with contextlib.ExitStack() as resources:
            self.session = log_in(route, resources, min(patience, ANSWER_SECONDS))
            self.close = resources.pop_all().close
        self.processes: set[_Process] = set()
        self.capacity = _CHANNELS_PER_CONNECTION


class _Pool:
    """As many connections to one server as its limit on channels makes necessary."""

    def __init__(self, device: Device, patience: float) -> None:
        self._device = device
        self._patience = patience
        self._failure: DeviceError | None = None
        self._connections: list[_Connection] = []
        self._lock = threading.Lock()

    def start(self, command: str) -> "_Process":
        earlier = self._failure
        with self._lock:
            # Those who queued behind a failure do not each wait for their own.
            if self._failure and self._failure is not earlier:
                raise DeviceError(str(self._failure))
            try:
                process = self._open_on_existing() or self._open_on_new()
            except DeviceError as error:
                self._failure = error
                raise
        try:
            process.start(command)
        except SSH_ERRORS as error:
            process.close()
            raise DeviceError(f"server {self._device.host} did not start a command: {error}") from error
        return process

    def close(self) -> None:
        connections, self._connections = self._connections, []
        for connection in connections:
            connection.close()

    def _open_on_existing(self) -> "_Process | None":
        for connection in self._connections:
            if not connection.session.is_active() or len(connection.processes) < connection.capacity:
                # An idle connection is cheap to replace, and a router may have forgotten only that one.
                began, patience = time.monotonic(), self._patience / (1 if connection.processes else 5)
                try:
                    return _Process(connection, patience)
                except paramiko.ChannelException:
                    connection.capacity = max(1, len(connection.processes))
                except SSH_ERRORS as error:
                    self._connections = [other for other in self._connections if other is not connection]
                    cut(connection.session)
                    connection.close()
                    if time.monotonic() - began >= self._patience:
                        name = f"server {self._device.host}"
                        raise silent(name, self._patience, "while a command started") from error
        return None

    def _open_on_new(self) -> "_Process":
        connection = _Connection(find_route(self._device), self._patience)
        try:
            process = _Process(connection, self._patience)
        except SSH_ERRORS as error:
            connection.close()
            raise DeviceError(f"server {self._device.host} did not open a session: {error}") from error
        self._connections.append(connection)
        return process


class _Arrival(threading.Event):
    """One event for both streams. paramiko would clear it when either is empty, so only we may."""

    def clear(self) -> None:
        pass

    def take(self, timeout: float) -> None:
        self.wait(timeout)
        super().clear()


class _Process:
    def __init__(self, connection: _Connection, patience: float) -> None:
        self.moved: Callable[[], None] = lambda: None
        self._connection = connection
        self._channel = connection.session.open_session(timeout=patience)
        self._channel.settimeout(STALL_SECONDS)
        self._arrival = _Arrival()
        self._channel.in_buffer.set_event(self._arrival)
        self._channel.in_stderr_buffer.set_event(self._arrival)
        connection.processes.add(self)

    def start(self, command: str) -> None:
        """`exec_command`, less its wait for a reply, which costs a round trip and has no time limit."""
        request = paramiko.Message()
        request.add_byte(paramiko.common.cMSG_CHANNEL_REQUEST)
        request.add(self._channel.remote_chanid, "exec", False, command)
        self._connection.session._send_user_message(request)  # type: ignore[attr-defined]

    def send(self, data: bytes) -> None:
        # `sendall` would copy the rest of the data after each packet.
        rest = memoryview(data)
        with _as_end_of_file():
            while rest:
                if not (sent := self._channel.send(bytes(rest[: 32 << 10]))):
                    raise EOFError
                rest = rest[sent:]
                self.moved()

    def end_input(self) -> None:
        with _as_end_of_file():
            self._channel.shutdown_write()

    def receive(self, timeout: float) -> tuple[bytes, bytes]:
        channel = self._channel
        if not channel.closed:
            self._arrival.take(timeout)
        ended, everything = channel.closed, channel.in_window_size
        with _as_end_of_file():
            stdout = channel.recv(everything) if channel.recv_ready() else b""
            stderr = channel.recv_stderr(everything) if channel.recv_stderr_ready() else b""
        if ended and not stdout and not stderr:
            raise EOFError
        return stdout, stderr

    def wait(self, timeout: float) -> tuple[int | None, bytes]:
        """The exit status, if one comes, and the rest of stderr."""
        deadline, stderr = time.monotonic() + timeout, b""
        with contextlib.suppress(EOFError, OSError):
            while (left := deadline - time.monotonic()) > 0:
                window = self._channel.out_window_size
                stderr += self.receive(min(left, 0.2))[1]
                # The last megabytes are still on their way, and each part that arrives widens the window.
                if self._channel.out_window_size != window:
                    deadline = time.monotonic() + timeout
                    self.moved()
        return (self._channel.exit_status if self._channel.exit_status >= 0 else None), stderr

    def cut(self) -> None:
        cut(self._connection.session)

    def close(self) -> None:
        self._connection.processes.discard(self)
        with contextlib.suppress(*SSH_ERRORS):
            self._channel.close()


@contextlib.contextmanager
def _as_end_of_file() -> Iterator[None]:
    try:
        yield
    except paramiko.SSHException as error:
        raise EOFError from error
