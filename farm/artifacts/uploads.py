"""Receiving a client's files into the cache: each by its hash, in pieces, and only once."""

import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from farm.artifacts.cache import Cache
from farm.artifacts.files import explaining_os_errors, safe_name
from farm.model.artifact import Artifact, Manifest, ManifestEntry
from farm.model.errors import UserError
from farm.model.values import format_size

PIECE_BYTES = 4 << 20
LARGEST_ARTIFACT = 500 * 10**9
MOST_FILES = 20_000

# The store and the logs need room too.
_KEPT_FREE = 10**9


@dataclass(frozen=True)
class Wanted:
    sha256: str
    size: int
    received: int
    """The bytes that came before an upload broke off."""


class Uploads:
    def __init__(self, cache: Cache) -> None:
        self._cache = cache

    @explaining_os_errors()
    def assemble(self, artifact: Artifact, manifest: Manifest) -> list[Wanted]:
        """Adds the artifact to the cache, or else returns the files that it still lacks."""
        distinct = {entry.sha256: entry for entry in manifest.entries}
        if wanted := [each for entry in distinct.values() if (each := self._take_in(entry))]:
            needed, free = (
                sum(each.size - each.received for each in wanted),
                shutil.disk_usage(self._cache.root).free,
            )
            if needed > free - _KEPT_FREE:
                raise UserError(
                    f"the server has {format_size(free)} free, too little for the {format_size(needed)} of "
                    f"{artifact.name}. Ask for `farm gc` to be run there."
                )
            for each in wanted:
                self._part(each.sha256, each.size).touch()
        elif not artifact.is_file:
            files = {entry.path: self._cache.path(_as_file(entry.sha256)) for entry in manifest.entries}
            executables = [entry.path for entry in manifest.entries if entry.executable]
            if (
                self._cache.add_folder(files, name=artifact.name, executables=executables).digest
                != artifact.digest
            ):
                raise UserError(f"the manifest of {artifact.name} does not describe its files.")
        return wanted

    @explaining_os_errors()
    def append(self, sha256: str, size: int, offset: int, piece: bytes) -> int:
        """Returns how much has come. A piece for any other place is dropped, so sending twice is safe."""
        part = self._part(sha256, size)
        with self._cache.guard(part):
            if not part.exists():
                if self._cache.has(_as_file(sha256)):
                    return size
                raise UserError(
                    f"no artifact that was offered lacks the file {sha256}. Submit the job again."
                )
            if offset + len(piece) > size:
                raise UserError(
                    f"the file {sha256} was offered with {size:,} bytes, and this goes beyond them."
                )
            if offset == part.stat().st_size:
                with part.open("ab") as file:
                    file.write(piece)
            return part.stat().st_size

    def _take_in(self, entry: ManifestEntry) -> Wanted | None:
        """Each file is kept as an artifact of its own, so that the next build can share it."""
        part = self._part(entry.sha256, entry.size)
        with self._cache.guard(part):
            if self._cache.has(_as_file(entry.sha256)):
                return None
            received = 0
            with suppress(FileNotFoundError):
                received = part.stat().st_size
            if received < entry.size:
                return Wanted(entry.sha256, entry.size, received)
            with self._cache.scratch() as scratch:
                part.touch()
                whole = part.rename(scratch / "file")
                found = self._cache.add_file(whole, name=safe_name(PurePosixPath(entry.path).name))
        return None if found.digest == entry.sha256 else Wanted(entry.sha256, entry.size, 0)

    def _part(self, sha256: str, size: int) -> Path:
        return self._cache.place("downloads", ("upload", sha256, str(size)))


def _as_file(sha256: str) -> Artifact:
    return Artifact(digest=sha256, name="an uploaded file", is_file=True)
