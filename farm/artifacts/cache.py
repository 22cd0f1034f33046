"""This host's artifacts, each under its digest.

An artifact is put together in `scratch/` and renamed into `artifacts/`, so one that can be seen is whole.
"""

import hashlib
import json
import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter

from farm.artifacts.cache_folder import CacheFolder
from farm.artifacts.files import Files, as_text, remove, stays_inside, sync
from farm.artifacts.hashing import ChangedFileError, checked_copy, is_sha256, sha256_of, stamp_of
from farm.model.artifact import Artifact, Manifest, ManifestEntry
from farm.model.errors import UserError

IN_PLACE_BYTES = 256 << 20
"""A user's model file of this size or more is linked to, not copied."""

# Our copies carry this modification time, so that one `stat` tells whether something wrote to them.
_SEALED = 946684800
_PATHS = TypeAdapter(dict[str, str])
_THREADS = 4
_Item = TypeVar("_Item")
_Made = TypeVar("_Made")


def digest_of(manifest: Manifest) -> str:
    rows = sorted((entry.path, entry.sha256, entry.size, entry.executable) for entry in manifest.entries)
    return hashlib.sha256(json.dumps(rows).encode()).hexdigest()


class DamagedCopyError(UserError):
    def __init__(self, name: str) -> None:
        super().__init__(
            f"the cached copy of {name} was damaged: it no longer had its SHA-256, so farm dropped it. "
            "Submit the job again, which fetches or makes it anew."
        )


class Cache(CacheFolder):
    """Safe to share between threads and processes."""

    def __init__(
        self,
        root: Path,
        *,
        report: Callable[[str], None] = lambda _: None,
        fetch: Callable[[Artifact], None] | None = None,
    ) -> None:
        """`report` hears of damaged files. `fetch` adds an artifact that is lacking, from elsewhere."""
        super().__init__(root)
        self._report = report
        self._fetch = fetch
        self._read_hashes: dict[str, str] = {}

    def has(self, artifact: Artifact) -> bool:
        return bool(artifact.digest) and self._is_whole(artifact.digest)

    def manifest(self, artifact: Artifact) -> Manifest:
        manifest = self._require(artifact)
        if artifact.is_file:
            return Manifest(entries=(manifest.entries[0].model_copy(update={"path": artifact.name}),))
        return manifest

    def path(self, artifact: Artifact) -> Path:
        """The file, the folder, or the folder's entry file where it names one."""
        first = self._require(artifact).entries[0]
        return self._tree(artifact.digest) / (first.path if artifact.is_file else artifact.entry or "")

    def files(self, artifact: Artifact) -> Files:
        """Where each path of the manifest is on this host."""
        if artifact.is_file:
            return {artifact.name: self.path(artifact)}
        tree = self._tree(artifact.digest)
        return {entry.path: tree / entry.path for entry in self._require(artifact).entries}

    def hashes(self, digest: str) -> dict[Path, str]:
        """The SHA-256 that each file of an artifact must have. Empty if the cache has no such artifact."""
        manifest = self._read(digest)
        return {self._tree(digest) / each.path: each.sha256 for each in manifest.entries} if manifest else {}

    def owns(self, path: Path) -> bool:
        """Whether it is the cache's own copy, and no link to a user's file."""
        return path.resolve().is_relative_to(self.root / "artifacts")

    def distrust(self, path: Path) -> None:
        """For a file that did not have its hash: our copy is dropped, and a user's is hashed again."""
        self._read_hashes.clear()
        remove(self.place("notes", ("sha256", str(path.resolve()))))
        if self.owns(path):
            self._report(f"warning: the cached copy of {path.name} no longer has its SHA-256, and is dropped")
            path.resolve().unlink(missing_ok=True)

    def restore(self, artifact: Artifact, progress: Callable[[str], None]) -> None:
        """Makes it whole, from the files that it was copied from or else by fetching it, or says why not."""
        if self.has(artifact):
            return
        if (manifest := self._read(artifact.digest)) and (files := self._intact(artifact.digest, manifest)):
            progress(f"the cached copy of {artifact.name} was damaged: copying it again")
            with suppress(ChangedFileError, OSError):
                in_place = any(path.is_symlink() for path in self.hashes(artifact.digest))
                self._store(artifact.digest, manifest, files, in_place=in_place)
                return
        if self._fetch:
            progress(f"fetching {artifact.name}")
            self._fetch(artifact)
        self._require(artifact)

    def add_file(self, path: Path, *, name: str, origin: str = "") -> Artifact:
        name, origin = as_text(name), as_text(origin)
        entry = ManifestEntry(path=name, sha256=self.sha256(path), size=path.stat().st_size, executable=False)
        self._store(entry.sha256, Manifest(entries=(entry,)), {name: path}, in_place=True)
        return Artifact(digest=entry.sha256, name=name, is_file=True, size=entry.size, origin=origin)

    def add_folder(
        self, files: Files, *, name: str, origin: str = "", executables: Collection[str] = ()
    ) -> Artifact:
        name, origin, executables = as_text(name), as_text(origin), set(map(as_text, executables))
        if not files:
            raise UserError(f"{origin or name} holds no files.")
        if twins := [text for path in files if (text := as_text(path)) != path and text in files]:
            raise UserError(f"{origin or name} holds two files that farm would call {twins[0]}. Rename one.")
        files = {as_text(path): at for path, at in files.items()}
        sizes = {source: source.stat().st_size for source in map(Path.resolve, files.values())}
        hashes = dict(zip(sizes, _for_each(self.sha256, sizes, max(sizes.values())), strict=True))
        entries = tuple(
            ManifestEntry(
                path=path, sha256=hashes[source], size=sizes[source], executable=path in executables
            )
            for path, source in sorted((path, at.resolve()) for path, at in files.items())
        )
        manifest = Manifest(entries=entries)
        digest = digest_of(manifest)
        # A build may be rebuilt while its run waits, so all of it is copied.
        self._store(digest, manifest, files, in_place=not executables)
        size = sum(entry.size for entry in entries)
        return Artifact(digest=digest, name=name, is_file=False, size=size, origin=origin)

    def sha256(self, path: Path) -> str:
        """Reads the file only when it has changed since it was last read."""
        path = path.resolve()
        if path.is_relative_to(self.root / "scratch"):
            return sha256_of(path)
        key, stamp = ("sha256", str(path)), stamp_of(path.stat())
        known_stamp, _, digest = (self.recall(key) or "").partition(" ")
        if known_stamp != stamp or not is_sha256(digest):
            digest = self.read_sha256(path)
            # A folder may have thousands of these, and one that is lost only costs a read.
            self.remember(key, f"{stamp} {digest}", durable=False)
        return digest

    def read_sha256(self, path: Path) -> str:
        """Trusts only what this object has read itself, since rot changes no time."""
        key = f"{path.resolve()} {stamp_of(path.stat())}"
        digest = self._read_hashes[key] = self._read_hashes.get(key) or sha256_of(path)
        return digest

    def _tree(self, digest: str) -> Path:
        return self.root / "artifacts" / digest / "tree"

    def _read(self, digest: str) -> Manifest | None:
        try:
            found = Manifest.model_validate_json(self._tree(digest).with_name("manifest.json").read_bytes())
        except (OSError, ValueError):
            return None
        is_file = [entry.sha256 for entry in found.entries] == [digest] and stays_inside(
            found.entries[0].path
        )
        return found if is_file or digest_of(found) == digest else None

    def _is_whole(self, digest: str) -> bool:
        manifest = self._read(digest)
        return manifest is not None and self._first_changed(digest, manifest) is None

    def _require(self, artifact: Artifact) -> Manifest:
        if artifact.device_path:
            raise UserError(f"{artifact.device_path} is on the device, and this needs it on the host.")
        manifest = self._read(artifact.digest)
        if manifest is None:
            raise UserError(
                f"{artifact.name} is not in this host's cache at {self.root}. Submit the job again; "
                "across hosts, set FARM_ARTIFACT_URL to a store that all of them reach."
            )
        if changed := self._first_changed(artifact.digest, manifest):
            if not changed.is_symlink():
                raise DamagedCopyError(artifact.name)
            raise UserError(
                f"{changed.resolve()} was changed or removed after the job was submitted. "
                "Put it back, or submit the job again."
            )
        return manifest

    def _first_changed(self, digest: str, manifest: Manifest) -> Path | None:
        """Also marks the artifact as used, and drops a copy that is damaged.

        A sealed copy is read only if its change time is later than the manifest's modification time.
        """
        tree = self._tree(digest)
        with suppress(OSError):
            os.utime(tree.parent)
        checked = latest = 0
        with suppress(OSError):
            checked = latest = tree.with_name("manifest.json").stat().st_mtime_ns
        for entry in manifest.entries:
            try:
                status = os.lstat(f"{tree}/{entry.path}")
                sealed = (status.st_size, status.st_mtime) == (entry.size, _SEALED)
                if sealed and status.st_ctime_ns <= checked:
                    continue
                if self.sha256(path := tree / entry.path) != entry.sha256:
                    if self.owns(path):
                        self.distrust(path)
                    return path
                if path.stat().st_size != entry.size:
                    return path
                latest = max(latest, status.st_ctime_ns)
            except OSError:
                return tree / entry.path
        if latest > checked:
            with suppress(OSError):
                os.utime(tree.with_name("manifest.json"), ns=(latest, latest))
        return None

    def _intact(self, digest: str, manifest: Manifest) -> Files | None:
        """For each entry our copy or its original, whichever still has the hash. None if neither has."""
        originals, files = self._originals(digest), {}
        for entry in manifest.entries:
            original = [Path(originals[entry.path])] if entry.path in originals else []
            for path in (self._tree(digest) / entry.path, *original):
                with suppress(OSError, ValueError):
                    if entry.path not in files and self.sha256(path) == entry.sha256:
                        files[entry.path] = path
        return files if len(files) == len(manifest.entries) else None

    def _originals(self, digest: str) -> dict[str, str]:
        # pydantic's own JSON reader refuses the names that are no UTF-8.
        known = self.recall(("originals", digest), lambda text: _PATHS.validate_python(json.loads(text)))
        return dict(json.loads(known or "{}"))

    def _store(self, digest: str, manifest: Manifest, files: Files, *, in_place: bool) -> None:
        home = self._area("artifacts") / digest
        with self.guard(home):
            if self._is_whole(digest):
                return
            with self.scratch() as scratch:
                draft = scratch / "draft"
                self._fill(draft, manifest, files, in_place)
                self._discard(home)
                draft.rename(home)
                sync(home.parent)
            outside = {name: str(at) for name, at in files.items() if not at.is_relative_to(self.root)}
            if outside:
                known = self._originals(digest)
                self.remember(("originals", digest), json.dumps(known | outside))

    def _fill(self, draft: Path, manifest: Manifest, files: Files, in_place: bool) -> None:
        # Equal files may share one source, and so one mode. One thread takes them all.
        by_hash: dict[str, list[ManifestEntry]] = defaultdict(list)
        for entry in manifest.entries:
            by_hash[entry.sha256].append(entry)

        def take(equal: list[ManifestEntry]) -> None:
            twins: dict[bool, Path] = {}
            for entry in equal:
                target = draft / "tree" / entry.path
                twin = twins.setdefault(entry.executable, target)
                self._take((files[entry.path] if twin == target else twin).resolve(), target, entry, in_place)

        largest = max(entry.size for entry in manifest.entries)
        _for_each(take, by_hash.values(), largest)
        (draft / "manifest.json").write_text(manifest.model_dump_json(), encoding="utf-8")
        _for_each(sync, [path for path in (*draft.rglob("*"), draft) if not path.is_symlink()], largest)

    def _take(self, source: Path, target: Path, entry: ManifestEntry, in_place: bool) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)
        mode = 0o555 if entry.executable else 0o444
        if source.is_relative_to(self.root):
            # All the names of a file share one mode, so only a file with no other name may change it.
            status = source.stat()
            fresh = status.st_nlink == 1 and source.is_relative_to(self.root / "scratch")
            if not ((fresh or status.st_mode & 0o111 == mode & 0o111) and _linked(source, target)):
                self._copy(source, target, entry)
        elif in_place and entry.size >= IN_PLACE_BYTES:
            target.symlink_to(source)
            return
        else:
            self._copy(source, target, entry)
        target.chmod(mode)
        os.utime(target, (_SEALED, _SEALED))

    def _copy(self, source: Path, target: Path, entry: ManifestEntry) -> None:
        try:
            checked_copy(source, target, entry.size, entry.sha256)
        except ChangedFileError:
            self.distrust(source)
            raise


def _for_each(work: Callable[[_Item], _Made], items: Iterable[_Item], largest_file: int) -> tuple[_Made, ...]:
    """Small files are hashed and copied side by side. Large ones take turns where Ctrl-C can stop them."""
    if largest_file >= IN_PLACE_BYTES:
        return tuple(map(work, items))
    with ThreadPoolExecutor(_THREADS) as threads:
        return tuple(threads.map(work, items))


def _linked(source: Path, target: Path) -> bool:
    try:
        target.hardlink_to(source)
    except OSError:
        return False
    return True
