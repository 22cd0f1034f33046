"""From a source, as a job file spells it, to an artifact in the cache."""

import glob
import json
import os
import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches
from functools import cache as cache_results
from pathlib import Path, PurePosixPath
from typing import TypeVar
from urllib.parse import unquote

from farm.artifacts import selection
from farm.artifacts.archives import archive_stem, is_archive, unpack
from farm.artifacts.builds import SELECTION_VERSION, add_build, add_program, is_program
from farm.artifacts.cache import Cache
from farm.artifacts.conda import CondaSource
from farm.artifacts.deadline import Deadline
from farm.artifacts.download import Downloader, UnreachableError, WrongHashError, check_sha256, public_url
from farm.artifacts.files import as_text, explaining_os_errors, from_text, innermost, list_files, safe_name
from farm.artifacts.http_files import http_file
from farm.artifacts.hub import HubSource, Listing, Select
from farm.artifacts.hugging_face import HuggingFaceSource
from farm.artifacts.integrity import reading
from farm.artifacts.modelscope import ModelScopeSource
from farm.artifacts.s3 import S3Source
from farm.model.artifact import Artifact
from farm.model.device import DeviceFacts
from farm.model.errors import UserError

_URL = re.compile(r"https?://", re.IGNORECASE)
_REHASHED_BYTES = 32 << 20
_HUBS: tuple[type[HubSource], ...] = (HuggingFaceSource, ModelScopeSource, S3Source)

_Value = TypeVar("_Value")


class Sources:
    """Safe to use from several threads."""

    def __init__(
        self,
        cache: Cache,
        progress: Callable[[str], None],
        *,
        refresh: bool = False,
        deadline: float | None = None,
    ) -> None:
        """Once `time.monotonic` passes `deadline`, downloads and host programs end with a UserError."""
        # Its own, so that what one submit has read is not trusted by the next.
        self.cache = Cache(cache.root, report=progress)
        self._progress = progress
        self._deadline = Deadline(deadline)
        self._downloader = Downloader(self.cache, progress, self._deadline)
        self._say_once = cache_results(progress)
        self._refresh = refresh
        self._refreshed: set[tuple[str, ...]] = set()

    @explaining_os_errors()
    def build(
        self, source: str, *, base: Path, sha256: str | None, target: DeviceFacts, programs: Sequence[str]
    ) -> Artifact:
        if source.startswith("device:"):
            return _on_device(source, sha256, is_file=False)
        if source.startswith("conda:"):
            _refuse_sha256(source, sha256)
            return self._conda(CondaSource.parse(source, target, self._deadline), programs)
        if _hub(source) or _URL.match(source):
            fetched = self._remote(source, sha256, list)
            path, name, origin = self.cache.path(fetched), fetched.name, fetched.origin
            hashes = self.cache.hashes(fetched.digest)
        else:
            path = _existing(source, base)
            name, origin, hashes = path.name, str(path), {}
            if path.is_file():
                hashes[path] = self.cache.sha256(path)
                check_sha256(origin, hashes[path], sha256)
            else:
                _refuse_sha256(source, sha256)
        if path.is_dir() or not is_archive(name, path):
            with reading(self.cache, hashes):
                if path.is_dir():
                    return add_build(self.cache, path, programs, name=name, origin=origin)
                return add_program(self.cache, path, name=name, origin=origin)
        return self._unpacked(
            path,
            hashes[path],
            name,
            origin,
            ("build", SELECTION_VERSION, *sorted(programs)),
            lambda folder: add_build(self.cache, folder, programs, name=name, origin=origin),
        )

    @explaining_os_errors()
    def model(self, source: str, *, base: Path, sha256: str | None) -> Artifact:
        if source.startswith("device:"):
            return _on_device(source, sha256, is_file=source.lower().endswith((".gguf", ".mllm")))
        if _hub(source) or _URL.match(source):
            model = self._remote(source, sha256, selection.model_files)
        else:
            model = self._local(_existing(source, base), sha256)
        if not model.is_file or not is_archive(model.name, path := self.cache.path(model)):
            return model
        return self._unpacked(
            path,
            model.digest,
            model.name,
            model.origin,
            ("model",),
            lambda folder: self.cache.add_folder(list_files(innermost(folder)), name=model.name),
        )

    @explaining_os_errors()
    def file(self, source: str, *, base: Path, sha256: str | None) -> Artifact:
        """As a model, except that programs can be run. From a URL or an archive, their content shows them."""
        found = self.model(source, base=base, sha256=sha256)
        if found.device_path:
            return found
        entry = safe_name(found.name) if found.is_file else found.entry
        files = {entry: self.cache.path(found)} if entry and found.is_file else self.cache.files(found)
        local = None if _hub(source) or _URL.match(source) else _existing(source, base)
        if local and (found.is_file or local.is_dir()):
            originals = {entry: local} if entry and found.is_file else list_files(local)
            programs = [name for name, each in originals.items() if each.stat().st_mode & 0o100]
        else:
            programs = [name for name, each in files.items() if is_program(each)]
        if not programs:
            return found
        added = self.cache.add_folder(files, name=found.name, origin=found.origin, executables=programs)
        return added.model_copy(update={"entry": entry})

    @explaining_os_errors()
    def tokenizer(self, source: str, *, base: Path) -> Artifact:
        """A file stands for the folder that it is in, where its template and settings are."""
        if hub := _hub(source):
            if hub.path in self._listing(hub).files:
                hub = replace(hub, path=hub.path.rpartition("/")[0])
            return self._from_hub(hub, lambda paths: _tokenizer_files(source, paths))
        hashes = {}
        if _URL.match(source):
            fetched = self.model(source, base=base, sha256=None)
            hashes = self.cache.hashes(fetched.digest)
            files, name, origin = self.cache.files(fetched), fetched.name, fetched.origin
        else:
            path = _existing(source, base)
            folder = path if path.is_dir() else path.parent
            files = {each.name: each for each in folder.iterdir() if each.is_file()}
            if path.is_file() and path.suffix == ".json" and not selection.tokenizer_files([path.name]):
                files["tokenizer.json"] = path
            name, origin = folder.name, str(path)
        chosen = {each: files[each] for each in _tokenizer_files(origin, files)}
        with reading(self.cache, {path: hashes[path] for path in chosen.values() if path in hashes}):
            return self.cache.add_folder(chosen, name=name, origin=origin)

    @explaining_os_errors()
    def glob(self, pattern: str, *, base: Path) -> list[str]:
        """The sources that match, of which there is at least one. A split GGUF counts once."""
        if hub := _hub(pattern):
            found = [
                str(replace(hub, path=p)) for p in selection.matching(self._listing(hub).files, hub.path)
            ]
        else:
            _refuse_other_schemes(pattern, "a pattern is a local path, hf:, ms:, s3: or device:")
            # Unlike Path.glob, this takes absolute patterns and leaves hidden files out.
            names = glob.glob(os.path.expanduser(pattern), root_dir=base, recursive=True)  # noqa: PTH111, PTH207
            found = sorted(as_text(str(base.absolute() / name)) for name in names)
        if not found:
            where = "" if hub or pattern.startswith(("/", "~")) else f" in {base}"
            raise UserError(f"nothing matches {pattern!r}{where}. Check the pattern.")
        return selection.first_parts(found)

    def _once(self, key: Sequence[str], make: Callable[[], Artifact], *, moving: str = "") -> Artifact:
        return self._remembered(
            key,
            lambda: make().model_dump_json(),
            Artifact.model_validate_json,
            moving=moving,
            usable=self._is_intact,
        )

    def _is_intact(self, artifact: Artifact) -> bool:
        """Small ones are hashed again, since the host reads them with no check: answers, tokenizers."""
        if (artifact.size or 0) <= _REHASHED_BYTES and self.cache.has(artifact):
            with suppress(UserError), reading(self.cache, self.cache.hashes(artifact.digest)):
                pass
        return self.cache.has(artifact)

    def _remembered(
        self,
        key: Sequence[str],
        ask: Callable[[], str],
        parse: Callable[[str], _Value],
        *,
        moving: str = "",
        usable: Callable[[_Value], bool] = lambda _: True,
    ) -> _Value:
        """The answer for `key`. One that is `moving` (a name for messages) is asked for again to refresh."""
        with self._deadline.holding(self.cache.lock(key)):
            known = self.cache.recall(key, parse)
            known = known if known and usable(parse(known)) else None
            if known and not (moving and self._refresh and tuple(key) not in self._refreshed):
                return parse(known)
            try:
                known = ask()
                self.cache.remember(key, known)
            except UnreachableError as error:
                if not known:
                    raise
                self._progress(f"using the cached {moving}: {error}")
            self._refreshed.add(tuple(key))
            return parse(known)

    def _local(self, path: Path, sha256: str | None) -> Artifact:
        if path.is_dir():
            _refuse_sha256(str(path), sha256)
            return self.cache.add_folder(list_files(path), name=path.name, origin=str(path))
        added = self._add_with_parts(path, str(path))
        check_sha256(str(path), self.cache.manifest(added).entries[0].sha256, sha256)
        return added

    def _add_with_parts(self, path: Path, origin: str) -> Artifact:
        parts = selection.gguf_parts(path.name)
        if not parts:
            return self.cache.add_file(path, name=path.name, origin=origin)
        selection.require_parts(origin, parts, lambda part: path.with_name(part).is_file())
        files = {safe_name(part): path.with_name(part) for part in parts}
        folder = self.cache.add_folder(files, name=path.name, origin=origin)
        return folder.model_copy(update={"entry": safe_name(path.name)})

    def _unpacked(
        self,
        archive: Path,
        sha256: str,
        name: str,
        origin: str,
        use: Sequence[str],
        add: Callable[[Path], Artifact],
    ) -> Artifact:
        def make() -> Artifact:
            self._progress(f"unpacking {as_text(name)}")
            with self.cache.scratch() as scratch:
                with reading(self.cache, {archive: sha256}):
                    unpack(archive, scratch / "unpacked", name)
                return add(scratch / "unpacked")

        unpacked = self._once(("unpacked", sha256, *use), make)
        return unpacked.model_copy(update={"name": as_text(archive_stem(name)), "origin": as_text(origin)})

    def _conda(self, source: CondaSource, programs: Sequence[str]) -> Artifact:
        key = ("conda", SELECTION_VERSION, source.spec, source.subdir, source.glibc, *sorted(programs))

        def install(*, afresh: bool) -> Artifact:
            self._progress(f"fetching conda:{source.spec} for {source.subdir}")
            with self.cache.scratch() as scratch:
                name, origin = source.install(scratch / "environment", self.cache, afresh=afresh)
                return add_build(self.cache, scratch / "environment", programs, name=name, origin=origin)

        def make() -> Artifact:
            known, made = self.cache.recall(key, Artifact.model_validate_json), install(afresh=False)
            before = Artifact.model_validate_json(known) if known else made
            # A build's files are hard links to the unpacked packages, so the two rot together.
            rotten = before.origin == made.origin and before.digest != made.digest
            return install(afresh=True) if rotten else made

        return self._once(key, make, moving=f"conda:{source.spec}" if source.moves else "")

    def _remote(self, source: str, sha256: str | None, select: Select) -> Artifact:
        if hub := _hub(source):
            fetched = self._from_hub(hub, select)
            if not fetched.is_file and not fetched.entry:
                _refuse_sha256(source, sha256)
            check_sha256(source, self.cache.manifest(fetched).entries[0].sha256, sha256)
            return fetched
        origin = public_url(source)
        name = PurePosixPath(unquote(origin.partition("://")[2])).name.strip(".") or "download"
        parts = selection.gguf_parts(name) or [name]

        def make() -> Artifact:
            self._progress(f"downloading {origin}")
            with self.cache.scratch() as scratch:
                files = {scratch / name: http_file(source, sha256)}
                for part in parts[1:]:
                    files[scratch / part] = http_file(source.replace(name[-20:], part[-20:], 1))
                self._downloader.download(files)
                return self._add_with_parts(scratch / name, origin)

        key = ("url", sha256.lower(), name) if sha256 else ("url", source)
        return self._once(key, make, moving="" if sha256 else origin).model_copy(update={"origin": origin})

    def _listing(self, hub: HubSource) -> Listing:
        def ask() -> str:
            listing = hub.ask(self._downloader)
            text = listing.model_dump_json(exclude_defaults=True)
            if not listing.versions:
                self.cache.remember(replace(hub, revision=listing.commit).listing_key, text)
            return text

        moving = str(hub) if hub.moves else ""
        return self._remembered(hub.listing_key, ask, Listing.model_validate_json, moving=moving)

    def _from_hub(self, hub: HubSource, select: Select) -> Artifact:
        listing = self._listing(hub)
        pinned = replace(hub, revision=listing.commit)
        paths = hub.paths(listing, select, self._say_once)

        def make() -> Artifact:
            self._progress(f"downloading {hub}")
            with self.cache.scratch() as scratch:
                try:
                    self._downloader.download({scratch / path: hub.file(path, listing) for path in paths})
                except WrongHashError as error:
                    raise UserError(
                        f"cannot fetch {hub}: {error.fact} If it has changed since farm listed its files, "
                        "submit with --refresh."
                    ) from None
                if hub.path in listing.files:
                    return self._add_with_parts(scratch / hub.path, str(pinned))
                name = PurePosixPath(hub.path or hub.repo).name
                return self.cache.add_folder(list_files(scratch / hub.path), name=name, origin=str(pinned))

        versions = [listing.versions[path] for path in paths if path in listing.versions]
        return self._once((str(pinned), json.dumps(paths), *versions), make)


def _hub(source: str) -> HubSource | None:
    return next((kind.parse(source) for kind in _HUBS if source.startswith(f"{kind.scheme}:")), None)


def _tokenizer_files(source: str, paths: Collection[str]) -> list[str]:
    chosen = selection.tokenizer_files(paths)
    if not any(path.startswith(("tokenizer", "vocab", "spiece")) for path in chosen):
        raise UserError(f"{source} holds no tokenizer. Name the folder or repository with tokenizer.json.")
    return chosen


def _existing(source: str, base: Path) -> Path:
    if not source.strip():
        raise UserError("the source is empty. Name a path, a URL, hf:, ms:, s3:, conda: or device:.")
    path = Path(os.path.abspath(base / os.path.expanduser(source)))  # noqa: PTH100, PTH111
    for spelling in (path, Path(from_text(str(path)))):
        if spelling.is_file() or spelling.is_dir():
            return spelling
    _refuse_other_schemes(
        source, "use a path, an http(s) URL, hf:, ms:, s3: or, for an engine or model, device:"
    )
    siblings = [each.name for each in path.parent.iterdir()] if path.parent.is_dir() else []
    if path.name in selection.first_parts(siblings):
        selection.require_parts(str(path), selection.gguf_parts(path.name), siblings.__contains__)
    near = get_close_matches(path.name, [name for name in siblings if name != path.name], n=1)
    advice = f"Did you mean {near[0]}?" if near else "Paths are relative to the job file."
    raise UserError(f"there is no file or folder at {path}. {advice}")


def _refuse_other_schemes(source: str, advice: str) -> None:
    if scheme := re.match(r"[A-Za-z][A-Za-z0-9+]+:", source):
        raise UserError(f"a source that starts with {scheme[0]} cannot be used here: {advice}.")


def _refuse_sha256(source: str, sha256: str | None) -> None:
    if sha256:
        raise UserError(f"'sha256' checks a file or archive on the host, which {source} is not. Remove it.")


def _on_device(source: str, sha256: str | None, *, is_file: bool) -> Artifact:
    _refuse_sha256(source, sha256)
    path = PurePosixPath(source.removeprefix("device:"))
    if not path.is_absolute() or not path.name:
        raise UserError(f"{source!r} needs an absolute path, as in device:/opt/llama/bin.")
    return Artifact(digest="", name=path.name, is_file=is_file, origin=source, device_path=str(path))
