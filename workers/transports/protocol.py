"""What every transport provides.

A lost, silent or unreachable device raises DeviceError. A mistake that only a person can mend (an unknown
host key, a key that is refused) raises UserError. No library's own exception gets out.
"""

from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import Protocol

from farm.config.plugins import load_plugin
from farm.config.settings import load_settings
from farm.model.device import Device
from farm.model.errors import DeviceError

OUTPUT_LIMIT = 4 << 20
_LEAST_PATIENCE = 5.0  # However short the lease, a busy device needs time to answer.
PATIENCE = 30.0
NO_HASHES: Mapping[Path, str] = MappingProxyType({})
DISPOSABLE = "# farm: disposable\n"
"""Begins a script that keeps to its process group and has nothing to clean up. It may be killed at once."""


@dataclass(frozen=True)
class Completed:
    exit_status: int | None
    """128 + N after signal N. None when the timeout or `stop` ended it."""
    stdout: bytes
    stderr: bytes
    seconds: float
    timed_out: bool = False
    dropped_bytes: int = 0


class ConnectionLostError(DeviceError):
    """The connection dropped while a command ran."""

    def __init__(self, message: str, partial: Completed) -> None:
        super().__init__(message)
        self.partial = partial


def silent(device: str, seconds: float, when: str) -> DeviceError:
    return DeviceError(f"lost the connection to {device} {when}: it gave no answer for {seconds:g} s")


def never() -> bool:
    return False


class Transport(Protocol):
    """Safe to use from several threads. After a drop, the next call connects again."""

    def run(
        self,
        script: str,
        *,
        timeout: float = 30,
        stdin: bytes = b"",
        stop: Callable[[], bool] = never,
        limit: int = OUTPUT_LIMIT,
    ) -> Completed:
        """Runs a POSIX shell script, keeping the first and last `limit / 2` bytes of each stream.

        Its whole process tree gets SIGTERM, and soon SIGKILL, at the timeout, when `stop` turns true, or
        when the connection or this process goes away.
        """

    def lines(self, script: str, *, stop: Callable[[], bool]) -> Generator[bytes, None, None]:
        """Streams the stdout of a long-lived script, which dies as those of `run` do."""

    def push(
        self,
        files: Sequence[tuple[Path, str]],
        *,
        hashes: Mapping[Path, str] = NO_HASHES,
        stop: Callable[[], bool] = never,
    ) -> None:
        """Copies each local file to its absolute path on the device, whose folder must exist.

        A file whose bytes, as they are sent, lack the SHA-256 in `hashes` raises ChangedFileError.
        """

    def pull(self, path: str, target: Path, *, limit: int, stop: Callable[[], bool] = never) -> None:
        """Copies a file from the device, up to its first `limit` bytes."""

    def forward(self, port: int) -> AbstractContextManager[int]:
        """Gives a port on this computer's loopback that leads to `port` on the device's."""

    def login_argv(self) -> Sequence[str]:
        """The plain `adb … shell` or `ssh …` command that a person would use; a script may follow it."""

    def close(self) -> None: ...


def connect(device: Device) -> Transport:
    """Touches nothing yet: the first call on the transport connects."""
    patience = max(load_settings().lease, _LEAST_PATIENCE)
    transport: Transport = load_plugin("transport", device.transport)(device, patience)
    return transport
