"""Reading a file so that what was read is known to have the SHA-256 that it is filed under."""

import errno
import hashlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from farm.model.errors import UserError

_CHUNK = 1 << 20


class ChangedFileError(UserError):
    """The bytes that were read are not those that were hashed."""

    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        super().__init__(
            f"{self.path} changed while it was read: it did not have the SHA-256 that farm had found. "
            "Wait until it is written, and submit the job again."
        )


def is_sha256(text: str) -> bool:
    return re.fullmatch("[0-9a-f]{64}", text) is not None


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def stamp_of(status: os.stat_result) -> str:
    """A program can put the modification time back, but not the change time."""
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}:{status.st_ino}"


def checked_chunks(path: Path, size: int, sha256: str | None, chunk_bytes: int = _CHUNK) -> Iterator[bytes]:
    """The first `size` bytes. The last chunk comes only if the hash is right, so no wrong copy is whole."""
    digest, left = hashlib.sha256(), size
    with path.open("rb", buffering=0) as file:
        while True:
            try:
                chunk = file.read(min(chunk_bytes, left))
            except OSError as error:
                # How a file system with checksums tells of rot.
                if error.errno == errno.EIO:
                    raise ChangedFileError(path) from error
                raise
            digest.update(chunk)
            left -= len(chunk)
            if (left and not chunk) or (not left and sha256 not in (None, digest.hexdigest())):
                raise ChangedFileError(path)
            if chunk:
                yield chunk
            if not left:
                return


def checked_copy(source: Path, target: Path, size: int, sha256: str) -> None:
    with target.open("wb") as file:
        file.writelines(checked_chunks(source, size, sha256))
