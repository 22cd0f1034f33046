"""Downloads that keep what has arrived, and try again for the rest."""

import os
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlsplit

from farm.artifacts.cache import Cache
from farm.artifacts.deadline import Deadline
from farm.artifacts.files import make_way, read_small, remove, sync
from farm.artifacts.hashing import sha256_of, stamp_of
from farm.model.errors import UserError
from farm.model.values import format_size

NETWORK_ADVICE = "Check the network, HTTPS_PROXY, and SSL_CERT_FILE if a private CA signs your traffic."
MALFORMED = "this is not a valid URL. Percent-encode any special characters in it."
# Between tries that get no further.
_PAUSES = (0.5, 1, 2, 4)
_RATE_LIMIT_PAUSES = (1, 2, 4, 8, 15, 30)
_LONGEST_PAUSE = 900
_REPORT_SECONDS = 3

_Result = TypeVar("_Result")


class UnreachableError(UserError):
    """The server gave no answer, so a cached one may stand in."""


class BrokenOffError(UnreachableError):
    """The server began to answer, or failed to: another try may get further."""


class RateLimitError(BrokenOffError):
    """The server asked for patience, and perhaps said for how many seconds."""

    def __init__(self, message: str, seconds: float | None) -> None:
        super().__init__(message)
        self.seconds = seconds


class RefusedError(UserError):
    """The server said that there is no such thing, or not for this user."""


class WrongHashError(UserError):
    def __init__(self, what: str, actual: str, expected: str) -> None:
        self.expected = expected
        self.fact = f"{what} has sha256 {actual}, not {expected}."
        super().__init__(f"{self.fact} If it was meant to change, update 'sha256'.")


def public_url(url: str) -> str:
    try:
        parts = urlsplit(url)
        # A password that holds a bare / ? or # is cut there, and shows up as a port that is no number.
        _ = parts.port
    except ValueError:
        raise UserError(MALFORMED) from None
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def check_sha256(what: str, actual: str, expected: str | None) -> None:
    if expected and actual != expected.lower():
        raise WrongHashError(what, actual, expected)


class Partial:
    """The bytes received so far, and the server's name for the version that they belong to."""

    def __init__(self, folder: Path, name: str, progress: Callable[[str], None], deadline: Deadline) -> None:
        self.body, self.version, self.final_sha256 = folder / "body", folder / "version", folder / "sha256"
        self.name = name
        self.deadline = deadline
        self._progress = progress
        self._reported = time.monotonic()
        if not folder.is_dir():
            remove(folder)
            folder.mkdir()
        os.utime(folder)
        for path in (self.body, self.version, self.final_sha256):
            make_way(path)
        if not self.body.exists():
            self.body.touch()

    @property
    def size(self) -> int:
        return self.body.stat().st_size

    def cut(self, size: int) -> None:
        self.final_sha256.unlink(missing_ok=True)
        os.truncate(self.body, size)

    def append(self, chunks: Iterable[bytes], total: int | None) -> None:
        with self.body.open("ab") as file:
            for chunk in chunks:
                file.write(chunk)
                self.deadline.check(f"the download of {self.name}")
                if time.monotonic() - self._reported > _REPORT_SECONDS:
                    self._reported = time.monotonic()
                    of = f" of {format_size(total)}" if total else ""
                    self._progress(f"downloading {self.name}: {format_size(file.tell())}{of}")


@dataclass(frozen=True)
class RemoteFile:
    address: str
    """Never shown or stored, since it may hold credentials."""
    shown: str
    receive: Callable[[Partial], None]
    """One try at the bytes that are still missing."""
    sha256: str | None = None
    pinned: bool = False
    """Whether the address always gives the same bytes."""


@dataclass(frozen=True)
class Downloader:
    cache: Cache
    progress: Callable[[str], None]
    deadline: Deadline

    def download(self, files: Mapping[Path, RemoteFile]) -> None:
        """No file goes to its path before all are whole, so a failure loses none of them."""
        finished: set[str] = set()
        for moving in (False, True):
            for target, file in files.items():
                folder = self.cache.place("downloads", (file.sha256 or file.address,))
                with self.deadline.holding(self.cache.guard(folder)):
                    partial = Partial(folder, target.name, self.progress, self.deadline)
                    # Another submit may have taken it meanwhile.
                    if stamp_of(partial.body.stat()) not in finished:
                        self._complete(file, partial)
                        finished.add(stamp_of(partial.body.stat()))
                    if moving:
                        target.parent.mkdir(parents=True, exist_ok=True)
                        partial.body.replace(target)
                        remove(folder)

    def retrying(
        self, what: str, attempt: Callable[[], _Result], received: Callable[[], int] = int
    ) -> _Result:
        """Tries for as long as more is `received`, and a few times beyond that."""
        fruitless = 0
        before = furthest = received()
        while True:
            self.deadline.check(what)
            try:
                return attempt()
            except UnreachableError as error:
                self.deadline.check(what)
                fruitless = 0 if received() > furthest else fruitless + 1
                furthest = max(furthest, received())
                # A host that is offline should say so at once. A link that just worked may come back.
                if not isinstance(error, BrokenOffError) and furthest == before:
                    raise
                self._pause(error, fruitless)

    def _pause(self, error: UnreachableError, fruitless: int) -> None:
        limited = isinstance(error, RateLimitError)
        pauses = (0, *(_RATE_LIMIT_PAUSES if limited else _PAUSES))
        if fruitless >= len(pauses):
            raise error
        seconds = pauses[fruitless]
        if isinstance(error, RateLimitError):
            seconds = seconds if error.seconds is None else max(error.seconds, _PAUSES[0])
            if seconds > min(_LONGEST_PAUSE, self.deadline.seconds_left):
                beyond = "longer than farm waits" if seconds > _LONGEST_PAUSE else "past the deadline"
                raise UnreachableError(f"{error} It asks for a pause of {seconds:.0f} s, which is {beyond}.")
            self.progress(f"the server asks for a pause: trying again in {seconds:.0f} s")
        time.sleep(min(seconds, self.deadline.seconds_left))

    def _complete(self, file: RemoteFile, partial: Partial) -> None:
        if earlier := read_small(partial.final_sha256):
            if sha256_of(partial.body) != (file.sha256 or earlier).lower():
                partial.cut(0)
            elif file.sha256 or file.pinned:
                return
            else:
                # Resuming for its last byte asks the server whether this is still its version.
                partial.cut(max(partial.size - 1, 0))
        resumed = partial.size > 0
        actual = self._receive(file, partial)
        if resumed and file.sha256 and actual != file.sha256.lower():
            self.progress(f"what an earlier download left of {partial.name} may be damaged: starting again")
            partial.cut(0)
            actual = self._receive(file, partial)
        if file.sha256 and actual != file.sha256.lower():
            remove(partial.body.parent)
            raise WrongHashError(file.shown, actual, file.sha256)
        sync(partial.body)
        partial.final_sha256.write_text(actual)

    def _receive(self, file: RemoteFile, partial: Partial) -> str:
        self.retrying(f"the download of {partial.name}", lambda: file.receive(partial), lambda: partial.size)
        return sha256_of(partial.body)
