"""Using the cache's files so that nothing is sent or made from other bytes than were hashed."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from farm.artifacts.cache import Cache, DamagedCopyError
from farm.artifacts.hashing import ChangedFileError, stamp_of
from farm.model.artifact import Artifact
from farm.model.errors import UserError

_Result = TypeVar("_Result")


def with_intact_files(
    cache: Cache, artifacts: Sequence[Artifact], use: Callable[[], _Result], report: Callable[[str], None]
) -> _Result:
    """Runs `use`, and again after each file that it found changed, as long as that can be put right."""
    changed: set[Path] = set()
    while True:
        try:
            return use()
        except ChangedFileError as error:
            cache.distrust(error.path)
            if error.path in changed:
                raise
            changed.add(error.path)
            report(f"{error.path} did not have its SHA-256 when it was read")
        for artifact in artifacts:
            cache.restore(artifact, report)


@contextmanager
def reading(cache: Cache, hashes: Mapping[Path, str]) -> Iterator[None]:
    """For readers that cannot hash as they go, such as other programs.

    Each file has its hash before the block, and nothing writes to it until the block ends.
    """
    before = {path: path.stat() for path in hashes}
    for path, sha256 in hashes.items():
        if cache.read_sha256(path) != sha256:
            raise refusal(cache, path)
    try:
        yield
    except Exception:
        # A reader's own complaint about a file that changed under it would mislead.
        _require_unwritten(cache, hashes, before)
        raise
    _require_unwritten(cache, hashes, before)


def _require_unwritten(
    cache: Cache, hashes: Mapping[Path, str], before: Mapping[Path, os.stat_result]
) -> None:
    for path, old in before.items():
        new = path.stat()
        if stamp_of(new) == stamp_of(old):
            continue
        # A hard link moves the change time too, and the cache makes those.
        linked = new.st_mtime_ns == old.st_mtime_ns and (new.st_nlink != old.st_nlink or cache.owns(path))
        if not linked or cache.read_sha256(path) != hashes[path]:
            raise refusal(cache, path)


def refusal(cache: Cache, path: Path) -> UserError:
    """For a file that turned out not to have its hash."""
    error = ChangedFileError(path)
    cache.distrust(error.path)
    return DamagedCopyError(path.name) if cache.owns(error.path) else error
