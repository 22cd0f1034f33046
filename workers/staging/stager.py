"""One look at the device for all artifacts together, and then a copy of whatever it lacks."""

import functools
import hashlib
import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from filelock import Timeout

from farm.artifacts.cache import Cache
from farm.artifacts.integrity import with_intact_files
from farm.model.artifact import Artifact
from farm.model.errors import DeviceError
from farm.model.values import format_size
from workers.staging.copies import Copy, Piece, deliver, find_damaged
from workers.staging.device_paths import DevicePath
from workers.staging.eviction import make_room
from workers.staging.shell import Shell, Staged, batches, read_statuses
from workers.transports.protocol import Transport

_BLOCK_BYTES = 4096
_KNOWN_COPIES = 16

Survey = Sequence[tuple[Copy | DevicePath, list[str]]]


class Stager:
    def __init__(self, transport: Transport, folder: str, cache: Cache) -> None:
        self._transport = transport
        self._folder = folder.rstrip("/")
        self._cache = cache
        self._known_copy = functools.lru_cache(_KNOWN_COPIES)(functools.partial(Copy, cache=cache))

    def survey(self, artifacts: Sequence[Artifact], *, stop: Callable[[], bool], first: str = ":") -> Survey:
        """What the device has of them. The script `first` shares the round trip."""
        items = [
            DevicePath(each, each.device_path) if each.device_path else self._known_copy(each)
            for each in artifacts
        ]
        shell = Shell(self._transport, self._folder, stop)
        return list(zip(items, shell.run(first, *(item.survey_script() for item in items))[1:], strict=True))

    def stage(
        self,
        artifacts: Sequence[Artifact],
        *,
        stop: Callable[[], bool],
        progress: Callable[[str], None],
        seen: Survey | None = None,
    ) -> list[Staged]:
        """Call it while holding the slot's lock: that is what keeps other slots from evicting the result."""
        if not artifacts:
            return []
        shell = Shell(self._transport, self._folder, stop)
        surveys = seen or self.survey(artifacts, stop=stop)
        staged = [
            item.staged(self._folder) if isinstance(item, Copy) else item.staged(survey, shell, progress)
            for item, survey in surveys
        ]
        if any(
            isinstance(item, Copy) and (item.missing(survey) or item.unchecked(survey))
            for item, survey in surveys
        ):
            hosted = [each for each in artifacts if not each.device_path]
            with self._turn(stop) as incoming:
                copy = functools.partial(self._copy, shell, hosted, incoming, progress)
                with_intact_files(self._cache, hosted, copy, progress)
        return staged

    @contextmanager
    def _turn(self, stop: Callable[[], bool]) -> Iterator[str]:
        """This host copies to a device one request at a time, so slots that want one model copy it once.

        Gives the folder for unfinished copies, which no one else uses meanwhile.
        """
        key = (
            "stage",
            socket.gethostname(),
            str(self._cache.root),
            self._folder,
            *self._transport.login_argv(),
        )
        lock = self._cache.lock(key)
        while not lock.is_locked:
            if stop():
                raise DeviceError("staging was stopped")
            with suppress(Timeout):
                lock.acquire(timeout=0.2)
        try:
            yield f"incoming/{hashlib.sha256(repr(key).encode()).hexdigest()[:12]}"
        finally:
            lock.release()

    def _copy(
        self, shell: Shell, artifacts: Sequence[Artifact], incoming: str, progress: Callable[[str], None]
    ) -> None:
        # Made anew, which checks that the host's files are still there and unchanged.
        copies = [Copy(each, self._cache) for each in artifacts]
        # Another slot may have copied them while we waited.
        _, *surveys = shell.run(
            f"rm -rf {incoming}", *(f"{copy.claim_script()}\n{copy.survey_script()}" for copy in copies)
        )
        lacking = {
            copy: gaps
            for copy, seen in zip(copies, surveys, strict=True)
            if (gaps := _gaps(shell, copy, seen, progress))
        }
        if not lacking:
            return
        pieces = {piece.path: piece for each in lacking.values() for piece in each}
        real = [piece for piece in pieces.values() if piece.twin is None]
        # Only damaged files are removed: one that was absent may be arriving from another host.
        damaged = [path for survey in surveys for path in read_statuses(survey) if path in pieces]
        if damaged:
            shell.run("\n".join(f"rm -rf {batch}" for batch in batches(damaged)))
        names = " with ".join(dict.fromkeys(copy.artifact.name for copy in lacking))
        make_room(shell, sum(map(_on_disk, real)), keep={copy.key for copy in copies}, names=names)
        # One at a time, so that a pulled cable does not cost the artifacts that had arrived.
        for copy, wanted in lacking.items():
            if remaining := [pieces.pop(piece.path) for piece in wanted if piece.path in pieces]:
                size = sum(piece.entry.size for piece in remaining if piece.twin is None)
                progress(f"copying {copy.artifact.name} ({format_size(size)})")
                deliver(shell, copy, remaining, incoming)


def _gaps(shell: Shell, copy: Copy, survey: Sequence[str], progress: Callable[[str], None]) -> list[Piece]:
    damaged = []
    if unchecked := copy.unchecked(survey):
        progress(f"checking the device's copy of {copy.artifact.name}")
        if damaged := find_damaged(shell, copy, unchecked):
            progress(f"the device's copy of {copy.artifact.name} is damaged, and is replaced")
    return [*copy.missing(survey), *damaged]


def _on_disk(piece: Piece) -> int:
    return piece.entry.size + -piece.entry.size % _BLOCK_BYTES
