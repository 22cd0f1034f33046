"""What every `push` shares: reading the local files, and naming what the device refused."""

import contextlib
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from farm.artifacts.hashing import checked_chunks
from farm.model.errors import DeviceError, UserError


class CopyStoppedError(DeviceError):
    """`stop` turned true, so the files on the device are not whole."""


class LocalFile:
    """A local file on its way to a device."""

    def __init__(self, path: Path, hashes: Mapping[Path, str]) -> None:
        self._path = path
        self._sha256 = hashes.get(path)
        with self._reading():
            status = path.stat()
        self.size = status.st_size
        self.mode = 0o755 if status.st_mode & 0o100 else 0o644

    def chunks(self, size: int, stop: Callable[[], bool]) -> Iterator[bytes]:
        with self._reading():
            for chunk in checked_chunks(self._path, self.size, self._sha256, size):
                if stop():
                    raise CopyStoppedError(f"the copy of {self._path} was stopped")
                yield chunk

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise UserError(f"cannot read {self._path}: {error.strerror}") from error


def refused(device: str, reason: str | bytes) -> DeviceError:
    reason = os.fsdecode(reason).strip()
    if "No space left" in reason or "quota exceeded" in reason.lower():
        return DeviceError(f"the disk of {device} is full ({reason}). Free some space on it.")
    return DeviceError(f"cannot copy to {device}: {reason}")
