"""The adb server: where it listens, which phones it has, and what is wrong with those it cannot use."""

import contextlib
import os
import re
import socket
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass

import adbutils

from farm.model.errors import DeviceError, FarmError, UserError

SILENCE_SECONDS = 30
PAIRING_VERSION = 30
"""The first adb that can pair with a wireless phone."""
ADB_ERRORS = (adbutils.AdbError, OSError, EOFError)
ADB_TIMEOUTS = (adbutils.AdbTimeout, TimeoutError)

_HANG_UP_SECONDS = 1
_LOCAL = ("127.0.0.1", 5037)
_PASSING = "Wait a moment: the phone is still connecting."
_NOT_ANDROID = "Reboot the phone into Android."
_ADVICE = {
    "unauthorized": "Unlock the phone and accept 'Allow USB debugging?', ticking 'Always allow'.",
    "no permissions": (
        "This user may not open the USB device. Install udev rules (on Debian and Ubuntu, the package "
        "android-sdk-platform-tools-common), join the group plugdev, then run `adb kill-server`."
    ),
    "offline": "Run `adb reconnect offline`. If that does not help, replug the cable or restart the phone.",
    "authorizing": _PASSING,
    "connecting": _PASSING,
    "bootloader": _NOT_ANDROID,
    "recovery": _NOT_ANDROID,
    "sideload": _NOT_ANDROID,
    "rescue": _NOT_ANDROID,
}


@dataclass(frozen=True)
class AttachedPhone:
    serial: str
    state: str
    """As `adb devices` says. Only `device` can be used."""
    advice: str | None
    """How to make it usable. None if it is."""


def attached_phones(adb_server: str | None = None) -> list[AttachedPhone]:
    return AdbServer(adb_server).phones()


def adb_version() -> int | None:
    """The release of platform tools that the adb program is from. None if there is none, or it won't say."""
    try:
        argv = [adbutils.adb_path(), "version"]
        said = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=10).stdout
    except (adbutils.AdbError, RuntimeError, OSError, subprocess.TimeoutExpired):
        return None
    found = re.search(rb"^Version (?:\d+:)?(\d+)\.", said, re.MULTILINE)
    return int(found[1]) if found else None


class AdbConnection(adbutils.AdbConnection):
    """Without adbutils' sleep at each close, and its start of a local server when a remote one is down."""

    def _safe_connect(self) -> socket.socket:
        link: socket.socket = self._create_socket()  # type: ignore[no-untyped-call]
        link.settimeout(SILENCE_SECONDS)
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return link

    def request(self, service: str) -> None:
        self.send_command(service)
        self.check_okay()  # type: ignore[no-untyped-call]

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self.conn.shutdown(socket.SHUT_RDWR)
        self.conn.close()


class AdbServer:
    def __init__(self, address: str | None, patience: float = SILENCE_SECONDS) -> None:
        self._patience = patience
        self.host, self.port = _parse_address(address or _address_in_environment())
        # A loopback address in the inventory may be a tunnel, whose port we must not take.
        self._may_start = address is None and self.host in ("127.0.0.1", "localhost")

    def __str__(self) -> str:
        return f"the adb server at {self.host}:{self.port}"

    @property
    def options(self) -> list[str]:
        """What tells the adb program to use this server."""
        host = [] if self.host == _LOCAL[0] else ["-H", self.host]
        return host + ([] if self.port == _LOCAL[1] else ["-P", str(self.port)])

    def connect(self) -> AdbConnection:
        connection = self._connect()
        connection.conn.settimeout(self._patience)
        return connection

    def _connect(self) -> AdbConnection:
        try:
            if self._may_start:
                with contextlib.suppress(adbutils.AdbError):
                    return AdbConnection(self.host, self.port)
                self._start()
            return AdbConnection(self.host, self.port)
        except ADB_ERRORS as error:
            raise DeviceError(f"cannot reach {self} ({error}). Check that it is running.") from error

    def phones(self) -> list[AttachedPhone]:
        # Serials and states may both hold blanks, at which adbutils' own list would split them.
        with self._asking("host:devices") as answer:
            rows = [line.partition("\t") for line in answer.read_string_block().splitlines()]
        return [_phone(serial, state) for serial, _, state in rows if state]

    def dial(self, serial: str, *, hang_up_first: bool) -> str:
        """`adb connect`, which reports failure only in the text returned."""
        if hang_up_first:
            self.hang_up(serial)
        with self._asking(f"host:connect:{serial}") as answer:
            return answer.read_string_block()

    def hang_up(self, serial: str) -> None:
        """`adb disconnect`. A server that is silent too is not waited for."""
        with contextlib.suppress(FarmError, *ADB_ERRORS), contextlib.closing(self.connect()) as connection:
            connection.conn.settimeout(_HANG_UP_SECONDS)
            connection.request(f"host:disconnect:{serial}")

    @contextlib.contextmanager
    def _asking(self, service: str) -> Iterator[AdbConnection]:
        with contextlib.closing(self.connect()) as connection:
            try:
                connection.request(service)
                yield connection
            except (*ADB_ERRORS, ValueError) as error:
                raise DeviceError(f"{self} failed at '{service}': {error}") from error

    def _start(self) -> None:
        try:
            argv = [adbutils.adb_path(), *self.options, "start-server"]
            subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=SILENCE_SECONDS)
        except (adbutils.AdbError, RuntimeError, OSError, subprocess.TimeoutExpired) as error:
            raise UserError(
                f"cannot start adb ({error}). Install Android's platform tools, or set ADBUTILS_ADB_PATH."
            ) from error


def _phone(serial: str, state: str) -> AttachedPhone:
    state = next((known for known in _ADVICE if state.startswith(known)), state)
    advice = None if state == "device" else _ADVICE.get(state, "Replug the cable or restart the phone.")
    return AttachedPhone(serial, state, advice)


def _address_in_environment() -> str:
    if address := os.environ.get("ADB_SERVER_SOCKET"):
        return address.removeprefix("tcp:")
    host = os.environ.get("ANDROID_ADB_SERVER_HOST") or os.environ.get("ANDROID_ADB_SERVER_ADDRESS")
    return f"{host or _LOCAL[0]}:{os.environ.get('ANDROID_ADB_SERVER_PORT') or _LOCAL[1]}"


def _parse_address(address: str) -> tuple[str, int]:
    found = re.fullmatch(r"(?P<host>(?!\d+$)[\w.-]+(?=:|$))?:?(?P<port>\d{1,5})?", address, re.ASCII)
    if not found or not 0 < (port := int(found["port"] or _LOCAL[1])) < 65536:
        raise UserError(f"'{address}' is not the address of an adb server. Write it as host:port.")
    return found["host"] or _LOCAL[0], port
