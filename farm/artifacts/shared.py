"""The store through which artifacts reach workers on other hosts: a folder, or S3.

files/SHA256      content, shared between artifacts
artifacts/DIGEST  a manifest, written once all its files are there
"""

import re
import secrets
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from farm.artifacts.cache import Cache, digest_of
from farm.artifacts.deadline import Deadline
from farm.artifacts.download import Downloader, UnreachableError, WrongHashError, public_url
from farm.artifacts.files import explaining_os_errors, safe_name, stays_inside, sync
from farm.artifacts.hashing import ChangedFileError, checked_chunks
from farm.artifacts.integrity import with_intact_files
from farm.artifacts.object_files import object_file
from farm.model.artifact import Artifact, Manifest, ManifestEntry
from farm.model.errors import FarmError, ServiceError, UserError

# A file that no manifest names may belong to an upload that is still going on.
_UPLOAD_SECONDS = 86400


class SharedStore:
    def __init__(self, url: str) -> None:
        import fsspec

        self._name = public_url(url) if "://" in url else url
        try:
            self._fs, self._root = fsspec.url_to_fs(url, use_listings_cache=False)  # type: ignore[no-untyped-call]
        except ImportError as error:
            raise UserError(f"the artifact store {self._name} needs another package: {error}") from None
        except ValueError:
            raise UserError(
                f"{self._name} is no artifact store. Name a folder, or s3://bucket/path."
            ) from None
        self._is_folder = "file" in self._fs.protocol

    def has(self, artifact: Artifact) -> bool:
        with self._reaching():
            if not self._fs.exists(self._at(f"artifacts/{artifact.digest}")):
                return False
            with suppress(UserError):  # A damaged manifest is written again by the next upload.
                entries = self._manifest_of(artifact).entries
                return all(self._size(f"files/{entry.sha256}") == entry.size for entry in entries)
        return False

    def upload(self, artifact: Artifact, cache: Cache) -> None:
        if artifact.device_path:
            return
        manifest, files = cache.manifest(artifact), cache.files(artifact)
        with self._reaching():
            # The manifest is also written first, so that garbage collection spares the files it shares.
            self._put_manifest(f"artifacts/{artifact.digest}.pending", manifest)
            for entry in manifest.entries:
                if self._size(f"files/{entry.sha256}") != entry.size:
                    self._put(f"files/{entry.sha256}", partial(self._send, files[entry.path], entry))
            self._put_manifest(f"artifacts/{artifact.digest}", manifest)
            self._remove(self._at(f"artifacts/{artifact.digest}.pending"))

    @explaining_os_errors()
    def download(self, artifact: Artifact, cache: Cache) -> None:
        if artifact.device_path:
            return
        with cache.lock(("shared", artifact.digest)), cache.scratch() as scratch:
            if cache.has(artifact):
                return
            with self._reaching():
                entries = self._manifest_of(artifact).entries
                self._get(artifact, {entry.sha256 for entry in entries}, scratch, cache)
            files = {entry.path: scratch / entry.sha256 for entry in entries}
            if artifact.is_file:
                cache.add_file(files[entries[0].path], name=safe_name(artifact.name))
            else:
                executables = {entry.path for entry in entries if entry.executable}
                cache.add_folder(files, name=artifact.name, executables=executables)

    def collect_garbage(self, keep: Collection[str], older_than: float, dry_run: bool) -> int:
        """Removes what is not in `keep` and was last uploaded `older_than` seconds ago. Returns its bytes."""
        with self._reaching():
            doomed = []
            kept: set[str] = set()
            released: set[str] = set()
            for name, info in self._list("artifacts").items():
                stays = name in keep or _age(info) < (_UPLOAD_SECONDS if "." in name else older_than)
                with suppress(FileNotFoundError, ValueError):
                    manifest = Manifest.model_validate_json(self._fs.cat_file(info["name"]))
                    (kept if stays else released).update(entry.sha256 for entry in manifest.entries)
                if not stays:
                    doomed.append(info)
            for name, info in self._list("files").items():
                if name not in kept and (name in released or _age(info) >= max(older_than, _UPLOAD_SECONDS)):
                    doomed.append(info)
            for info in [] if dry_run else doomed:
                self._remove(info["name"])
            return sum(info["size"] for info in doomed)

    def _manifest_of(self, artifact: Artifact) -> Manifest:
        try:
            manifest = Manifest.model_validate_json(
                self._fs.cat_file(self._at(f"artifacts/{artifact.digest}"))
            )
        except FileNotFoundError:
            raise self._lacks(artifact) from None
        except ValueError:
            raise self._damaged(artifact) from None
        digests = [entry.sha256 for entry in manifest.entries] if artifact.is_file else [digest_of(manifest)]
        if digests != [artifact.digest] or not all(stays_inside(entry.path) for entry in manifest.entries):
            raise self._damaged(artifact)
        return manifest

    def _get(self, artifact: Artifact, hashes: Collection[str], folder: Path, cache: Cache) -> None:
        files = {
            folder / each: object_file(self._fs, self._at(f"files/{each}"), artifact.name, sha256=each)
            for each in sorted(hashes)
        }
        try:
            Downloader(cache, lambda _: None, Deadline()).download(files)
        except FileNotFoundError:
            raise self._lacks(artifact) from None
        except UnreachableError as error:
            raise ServiceError(f"cannot use the artifact store {self._name}: {error}") from None
        except WrongHashError as error:
            # Otherwise the next upload would take it for whole.
            with suppress(OSError):
                self._remove(self._at(f"files/{error.expected}"))
            raise self._damaged(artifact) from None

    def _lacks(self, artifact: Artifact) -> FarmError:
        if not self._fs.exists(self._at("artifacts")):
            return ServiceError(f"the artifact store {self._name} is absent or empty. Is it mounted here?")
        return UserError(f"{artifact.name} is not in the artifact store {self._name}. Submit the job again.")

    def _damaged(self, artifact: Artifact) -> UserError:
        return UserError(
            f"{artifact.name} is damaged in the artifact store {self._name}. Submit the job again."
        )

    def _send(self, source: Path, entry: ManifestEntry, path: str) -> None:
        try:
            with self._fs.open(path, "wb") as file:
                for chunk in checked_chunks(source, entry.size, entry.sha256):
                    file.write(chunk)
        except ChangedFileError:
            # Closing it has put what was sent so far into the bucket.
            self._remove(path)
            raise

    def _put_manifest(self, name: str, manifest: Manifest) -> None:
        self._put(name, lambda path: self._fs.pipe_file(path, manifest.model_dump_json().encode()))

    def _put(self, name: str, write: Callable[[str], None]) -> None:
        """An object in a bucket appears whole or not at all. A file needs a rename for that."""
        path = self._at(name)
        if not self._is_folder:
            write(path)
            return
        draft = f"{path}.{secrets.token_hex(6)}"
        self._fs.makedirs(path.rpartition("/")[0], exist_ok=True)
        try:
            write(draft)
            sync(Path(draft))
            self._fs.mv(draft, path)
            sync(Path(path).parent)
        finally:
            self._remove(draft)

    def _remove(self, path: str) -> None:
        with suppress(FileNotFoundError):
            self._fs.rm_file(path)

    def _size(self, name: str) -> int | None:
        try:
            return int(self._fs.size(self._at(name)))
        except FileNotFoundError:
            return None

    def _list(self, area: str) -> dict[str, dict[str, Any]]:
        """Only what this class names, in case the folder is shared with something else."""
        infos = self._fs.ls(self._at(area), detail=True) if self._fs.exists(self._at(area)) else []
        named = {info["name"].rpartition("/")[2]: info for info in infos if info["type"] == "file"}
        return {name: info for name, info in named.items() if re.fullmatch(r"[0-9a-f]{64}(\.\w+)*", name)}

    def _at(self, name: str) -> str:
        return f"{self._root.rstrip('/')}/{name}"

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except FarmError:
            raise
        except Exception as error:  # Each of fsspec's back ends has errors of its own.
            raise ServiceError(f"cannot use the artifact store {self._name}: {error}") from error


def share(artifacts: Iterable[Artifact], url: str, cache: Cache, notify: Callable[[str], None]) -> None:
    store = SharedStore(url)
    for artifact in artifacts:
        notify(f"sharing {artifact.name}")
        with_intact_files(cache, [artifact], partial(store.upload, artifact, cache), notify)


def _age(info: dict[str, Any]) -> float:
    written = info.get("mtime") or info.get("LastModified") or info.get("created") or time.time()
    return time.time() - float(written.timestamp() if isinstance(written, datetime) else written)
