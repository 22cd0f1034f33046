"""Getting a job's files to the farm, and collected files back."""

import shutil
import time
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from pydantic import Field

from farm.artifacts.cache import Cache, digest_of
from farm.artifacts.collected import collected_file
from farm.artifacts.files import stays_inside
from farm.artifacts.hashing import ChangedFileError, is_sha256
from farm.artifacts.integrity import with_intact_files
from farm.artifacts.shared import SharedStore, share
from farm.artifacts.uploads import LARGEST_ARTIFACT, MOST_FILES, PIECE_BYTES, Uploads, Wanted
from farm.model.artifact import Artifact, Manifest
from farm.model.errors import ServiceError, UserError
from farm.model.values import format_size
from farm.planning.submission import is_well_named
from farm.report.wording import counted
from farm.service import Requests
from farm.service.routes import route

_PAUSES = (0.5, 1, 2, 4, 8)
_LARGEST_MANIFEST = 16 << 20

Bytes = Annotated[int, Field(ge=0, le=LARGEST_ARTIFACT)]


class Files(Requests):
    def deliver(self, artifacts: Iterable[Artifact]) -> None:
        """From this host's cache to where the workers look."""
        cache = Cache(self._settings.cache)
        if self.client:
            for artifact in artifacts:
                with_intact_files(cache, [artifact], partial(self._upload, artifact, cache), self._notify)
        elif self._settings.artifact_url:
            share(artifacts, self._settings.artifact_url, cache, self._notify)

    def require(self, artifacts: Iterable[Artifact]) -> None:
        for artifact in artifacts:
            if not self._is_at_hand(artifact):
                raise UserError(
                    f"the farm does not have {artifact.name}: it has changed, or `farm gc` removed it. "
                    "Submit the job again."
                )

    @route("POST", "/artifacts", "submit", _LARGEST_MANIFEST)
    def offer(self, artifact: Artifact, manifest: Manifest) -> list[Wanted]:
        """Answers with the files that the farm lacks. Send them, and offer it again until none is left."""
        _check_offer(artifact, manifest)
        if self._is_at_hand(artifact):
            return []
        if wanted := Uploads(Cache(self._settings.cache)).assemble(artifact, manifest):
            return wanted
        self.require([artifact])
        return []

    @route("PUT", "/files/{sha256}", "submit", PIECE_BYTES)
    def append(self, sha256: str, size: Bytes, offset: Bytes, piece: bytes) -> int:
        """Adds a piece to a file that an offer lacked. Answers with the offset of the next."""
        if not is_sha256(sha256):
            raise UserError("a file is named by its SHA-256, in lower case.")
        return Uploads(Cache(self._settings.cache)).append(sha256, size, offset, piece)

    def save_collected(self, attempt: str, file: Artifact, folder: Path) -> Path:
        """It appears whole or not at all."""
        if not stays_inside(file.name):
            raise UserError(f"{file.name} would lie outside {folder}, and is left out.")
        source = None if self.client else collected_file(file, self._settings)
        target = folder / file.name
        target.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=target.parent) as scratch:
            part = Path(scratch, "part")
            if source:
                shutil.copyfile(source, part)
            elif (
                self.client
                and self.client.download(f"/api/attempts/{attempt}/files/{file.name}", part) != file.digest
            ):
                raise UserError(f"{file.name} came damaged. Pull it again.")
            return part.replace(target)

    def _is_at_hand(self, artifact: Artifact) -> bool:
        """Shares one that only this host has."""
        url = self._settings.artifact_url
        if url and SharedStore(url).has(artifact):
            return True
        if found := Cache(self._settings.cache).has(artifact):
            self.deliver([artifact])
        return found

    def _upload(self, artifact: Artifact, cache: Cache) -> None:
        """After a broken connection it goes on where it was, and so does the next submit."""
        manifest, paths = cache.manifest(artifact), cache.files(artifact)
        _check_offer(artifact, manifest)
        sources = {entry.sha256: paths[entry.path] for entry in manifest.entries}
        sent: set[str] = set()
        least_left, pauses = None, iter(_PAUSES)
        while True:
            try:
                if not (wanted := self.offer(artifact, manifest)):
                    return
                for each in wanted:
                    if each.sha256 in sent:  # All of it arrived, and did not have its hash.
                        raise ChangedFileError(sources[each.sha256])
                left = sum(each.size - each.received for each in wanted)
                if least_left is None or left < least_left:
                    least_left, pauses = left, iter(_PAUSES)
                again = ", the rest of a broken upload" * any(each.received for each in wanted)
                self._notify(
                    f"uploading {artifact.name}: {counted(len(wanted), 'file')}, {format_size(left)}{again}"
                )
                for each in wanted:
                    self._send(each, sources[each.sha256])
                    sent.add(each.sha256)
            except ServiceError as error:
                if (pause := next(pauses, None)) is None:
                    raise ServiceError(
                        f"{error}. Submit the job again, and the upload goes on where it broke."
                    ) from None
                self._warn(f"{error}. Trying again.")
                time.sleep(pause)

    def _send(self, wanted: Wanted, source: Path) -> None:
        offset = wanted.received
        with source.open("rb") as file:
            while offset < wanted.size:
                file.seek(offset)
                if not (piece := file.read(min(PIECE_BYTES, wanted.size - offset))):
                    raise ChangedFileError(source)
                offset = self.append(wanted.sha256, wanted.size, offset, piece)


def _check_offer(artifact: Artifact, manifest: Manifest) -> None:
    entries = manifest.entries
    if len(entries) > MOST_FILES or sum(each.size for each in entries) > LARGEST_ARTIFACT:
        raise UserError(
            f"{artifact.name} is too large to upload: the limits are {MOST_FILES:,} files and "
            f"{LARGEST_ARTIFACT // 10**9} GB. Put it on the device, and name it with `device:`."
        )
    digests = [each.sha256 for each in entries] if artifact.is_file else [digest_of(manifest)]
    is_sound = entries and all(
        is_sha256(each.sha256) and stays_inside(each.path) and each.size >= 0 for each in entries
    )
    if artifact.device_path or not (is_well_named(artifact) and is_sound and digests == [artifact.digest]):
        raise UserError(
            f"the manifest of {artifact.name} does not match its digest, or names a path outside it."
        )
