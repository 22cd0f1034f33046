"""A phone, through an adb server."""

import contextlib
import os
import re
import selectors
import shutil
import socket
import struct
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

import adbutils

from farm.model.device import Device
from farm.model.errors import DeviceError
from workers.transports.adb_server import ADB_ERRORS, ADB_TIMEOUTS, AdbConnection, AdbServer
from workers.transports.command import Channel
from workers.transports.copy_watch import STALL_SECONDS, watch_copy
from workers.transports.copying import LocalFile, refused
from workers.transports.forwarding import forwarding
from workers.transports.protocol import NO_HASHES, PATIENCE, never, silent
from workers.transports.shell import ShellTransport

_NETWORK_SERIAL = re.compile(r"([\w.-]+|\[.+\]):\d+")

# The shell protocol's frames: a kind, a length and the data.
_FRAME = struct.Struct("<BI")
_STDIN, _STDOUT, _STDERR, _CLOSE_STDIN = 0, 1, 2, 4
_FRAME_DATA = 4000  # old adbd reads a frame into 4 KiB

# The sync protocol's messages: a word, and a length or a time.
_MESSAGE = struct.Struct("<4sI")
_MESSAGE_DATA = 64 << 10


class AdbTransport(ShellTransport):
    def __init__(self, device: Device, patience: float = PATIENCE) -> None:
        super().__init__(f"phone {device.serial}", patience)
        self._serial = device.serial or ""
        self._server = AdbServer(device.adb_server, patience)
        self._dialling = threading.Lock()
        self._uploads: set[_Upload] = set()

    def push(
        self,
        files: Sequence[tuple[Path, str]],
        *,
        hashes: Mapping[Path, str] = NO_HASHES,
        stop: Callable[[], bool] = never,
    ) -> None:
        if not files:
            return
        # On a slow link, an answer waits behind a packet of the copy, of up to 1 MiB.
        patience = max(self.patience, self.silence_limit or 0)
        upload = _Upload(self._service("sync:"), self.name)
        self._uploads.add(upload)
        with contextlib.closing(upload), watch_copy(self, patience, stop, upload.cut) as upload.moved:
            try:
                for path, destination in files:
                    upload.send(LocalFile(path, hashes), destination, stop)
                upload.finish()
            except ADB_ERRORS as error:
                raise DeviceError(f"lost the connection to {self.name} during a copy: {error}") from error
            finally:
                self._uploads.discard(upload)

    def forward(self, port: int) -> AbstractContextManager[int]:
        """`adb forward` would listen beside the adb server, which may be on another computer."""

        def dial() -> socket.socket:
            stream: socket.socket = self._service(f"tcp:{port:d}").conn
            stream.settimeout(None)
            return stream

        return forwarding(dial)

    def login_argv(self) -> Sequence[str]:
        program = "adb"
        if not shutil.which(program):
            with contextlib.suppress(adbutils.AdbError, RuntimeError):
                program = adbutils.adb_path()
        return (program, *self._server.options, "-s", self._serial, "shell")

    def _open(self, command: str) -> "_Shell":
        return _Shell(self._service(f"shell,v2,raw:{command}"))

    def _hang_up(self, channel: Channel | None = None) -> None:
        # A copy may be what delays the answers, and is judged by its own progress.
        if _NETWORK_SERIAL.fullmatch(self._serial) and not self._uploads:
            self._server.hang_up(self._serial)

    def _service(self, service: str) -> AdbConnection:
        with contextlib.suppress(*ADB_ERRORS):
            return self._request(service)
        with self._dialling:
            self._make_usable()
        try:
            return self._request(service)
        except ADB_ERRORS as error:
            raise DeviceError(
                f"{self.name} refused a request ({error}). It needs Android 9 or later, and a serial that "
                "no other attached phone has."
            ) from error

    def _request(self, service: str) -> AdbConnection:
        connection = self._server.connect()
        try:
            connection.request(f"host:transport:{self._serial}")
            connection.request(service)
        except ADB_TIMEOUTS as error:
            connection.close()
            self._hang_up()
            raise silent(self.name, self.patience, "while a command started") from error
        except BaseException:
            connection.close()
            raise
        return connection

    def _make_usable(self) -> None:
        """Connects a network phone if need be, and otherwise says what a person must do."""
        fix = "Check its cable, and that USB debugging is on."
        phones = {phone.serial: phone for phone in self._server.phones()}
        phone = phones.get(self._serial)
        if _NETWORK_SERIAL.fullmatch(self._serial) and (phone is None or phone.state == "offline"):
            answer = self._server.dial(self._serial, hang_up_first=phone is not None)
            fix = f"`adb connect` said: {answer}. Check its network, and that it listens (`adb tcpip`)."
            phones = {phone.serial: phone for phone in self._server.phones()}
            phone = phones.get(self._serial)
        if phone is None:
            others = ", ".join(phones) or "none"
            raise DeviceError(f"{self.name} is not attached to {self._server} (attached: {others}). {fix}")
        if phone.advice:
            raise DeviceError(f"{self.name} cannot be used: adb says '{phone.state}'. {phone.advice}")


class _Link:
    """A connection to one of adbd's services, whose answers can be polled."""

    def __init__(self, connection: AdbConnection) -> None:
        self._connection = connection
        self._socket = connection.conn
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._socket, selectors.EVENT_READ)

    def _wait(self, timeout: float) -> bool:
        # The adb server holds a small write back until its last is acknowledged, which Linux delays 40 ms.
        if hasattr(socket, "TCP_QUICKACK"):
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
        return bool(self._selector.select(timeout))

    def close(self) -> None:
        self._selector.close()
        self._connection.close()


class _Shell(_Link):
    def __init__(self, connection: AdbConnection) -> None:
        super().__init__(connection)
        self._received = bytearray()

    def send(self, data: bytes) -> None:
        pieces = (data[at : at + _FRAME_DATA] for at in range(0, len(data), _FRAME_DATA))
        self._socket.sendall(b"".join(_FRAME.pack(_STDIN, len(piece)) + piece for piece in pieces))

    def end_input(self) -> None:
        self._socket.sendall(_FRAME.pack(_CLOSE_STDIN, 0))

    def receive(self, timeout: float) -> tuple[bytes, bytes]:
        if self._wait(timeout):
            if not (data := self._socket.recv(256 << 10)):
                raise EOFError
            self._received += data
        streams = {_STDOUT: bytearray(), _STDERR: bytearray()}
        while len(self._received) >= _FRAME.size:
            kind, length = _FRAME.unpack_from(self._received)
            if len(self._received) < (end := _FRAME.size + length):
                break
            if kind in streams:
                streams[kind] += self._received[_FRAME.size : end]
            del self._received[:end]
        return bytes(streams[_STDOUT]), bytes(streams[_STDERR])


class _Upload(_Link):
    """Sends file after file without waiting for each one's receipt."""

    def __init__(self, connection: AdbConnection, name: str) -> None:
        super().__init__(connection)
        self._name = name
        self._unconfirmed: list[str] = []
        self._socket.settimeout(STALL_SECONDS)
        self.moved: Callable[[], None] = lambda: None

    def cut(self) -> None:
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def send(self, source: LocalFile, destination: str, stop: Callable[[], bool]) -> None:
        self._unconfirmed.append(destination)
        self._send(_message(b"SEND", os.fsencode(f"{destination},{0o100000 | source.mode}")))
        for chunk in source.chunks(16 * _MESSAGE_DATA, stop):
            # Through views, so that the bytes are copied only once.
            view = memoryview(chunk)
            pieces = (view[at : at + _MESSAGE_DATA] for at in range(0, len(chunk), _MESSAGE_DATA))
            self._send(
                b"".join(part for each in pieces for part in (_MESSAGE.pack(b"DATA", len(each)), each))
            )
        self._send(_MESSAGE.pack(b"DONE", int(time.time())))

    def finish(self) -> None:
        while self._unconfirmed:
            self._read_receipt()

    def _send(self, data: bytes) -> None:
        try:
            rest = memoryview(data)
            while rest:
                rest = rest[self._socket.send(rest) :]
                self.moved()
        finally:
            # adbd hangs up after a refusal, whose reason is worth more than our failed write.
            while self._unconfirmed and self._wait(0):
                self._read_receipt()

    def _read_receipt(self) -> None:
        word, length = _MESSAGE.unpack(self._connection.read_exact(_MESSAGE.size))
        destination = self._unconfirmed.pop(0)
        self.moved()
        if word != b"OKAY":
            raise refused(self._name, f"{destination}: {self._connection.read_string(length)}")


def _message(word: bytes, data: bytes) -> bytes:
    return _MESSAGE.pack(word, len(data)) + data
