"""Copies the files that a job asks for from the attempt's folder into the cache, each whole or not at all."""

import mmap
import os
import shlex
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from farm.artifacts.files import as_text, safe_name, stays_inside
from farm.config.secret_values import spellings_of
from farm.model.artifact import Artifact
from farm.model.errors import ServiceError, UserError
from farm.model.evidence import Uncollected
from workers.attempt.host import Host
from workers.attempt.steps import StepRunner

MOST_FILES = 200
MOST_BYTES = 1 << 30
"""Of all the files of one attempt."""


def collect(
    patterns: Sequence[str], runner: StepRunner, host: Host, report: Callable[[str], None]
) -> Iterator[Artifact | Uncollected]:
    listing = runner.shell("find . ! -type d ! -name .pid -print0")
    if listing.exit_status is None or listing.dropped_bytes:
        yield from (
            Uncollected(name=each, refusal="the folder holds too many files to list") for each in patterns
        )
        return
    names = (os.fsdecode(name).removeprefix("./") for name in listing.stdout.split(b"\0"))
    present, wanted = sorted(filter(stays_inside, names)), dict[str, None]()
    for pattern in patterns:
        found = [path for path in present if _matches(path.split("/"), PurePosixPath(pattern).parts)]
        if len(wanted.keys() | found) > MOST_FILES:
            yield Uncollected(
                name=pattern,
                refusal=f"it matches {len(found):,} files, and an attempt keeps {MOST_FILES} in all",
            )
        elif not found:
            yield Uncollected(name=pattern)
        else:
            wanted |= dict.fromkeys(found)
    room = MOST_BYTES
    for path, size in zip(wanted, _sizes(list(wanted), runner), strict=True):
        report(name := as_text(path))
        try:
            if size is None:
                raise UserError("it is no regular file")
            if size > room:
                raise UserError(f"it has {size:,} bytes, and an attempt keeps {MOST_BYTES >> 30} GiB in all")
            yield _fetch(path, size, runner, host).model_copy(update={"name": name})
            room -= size
        except (UserError, ServiceError, OSError) as error:
            yield Uncollected(name=name, refusal=str(error).rstrip("."))


def _matches(path: Sequence[str], pattern: Sequence[str]) -> bool:
    """As a shell would match it. `**` stands for any folders, and a folder for all that it holds."""
    if not pattern or not path:
        return not pattern
    if pattern[0] == "**":
        return _matches(path, pattern[1:]) or _matches(path[1:], pattern)
    is_hidden = path[0].startswith(".") and not pattern[0].startswith(".")
    fits = path[0] == pattern[0] or (fnmatchcase(path[0], pattern[0]) and not is_hidden)
    return fits and _matches(path[1:], pattern[1:])


def _sizes(paths: Sequence[str], runner: StepRunner) -> list[int | None]:
    if not paths:
        return []
    size = '[ -f "$file" ] && { stat -L -c %s "$file" || stat -L -f %z "$file"; } 2>/dev/null || echo -'
    lines = runner.shell(
        f"for file in {shlex.join(f'./{path}' for path in paths)}; do {size}; done"
    ).stdout.split()
    return [int(line) if line.isdigit() else None for line in (lines + [b""] * len(paths))[: len(paths)]]


def _fetch(path: str, size: int, runner: StepRunner, host: Host) -> Artifact:
    with host.cache.scratch() as scratch:
        copy = scratch / safe_name(PurePosixPath(path).name)
        runner.transport.pull(f"{runner.folder}/{path}", copy, limit=size + 1, stop=runner.stop)
        if copy.stat().st_size != size:
            raise UserError("it changed while it was copied")
        if size and _holds_any(copy, spellings_of(runner.secrets.values())):
            raise UserError("it holds one of the job's secrets")
        artifact = host.cache.add_file(copy, name=copy.name)
    host.share(artifact)
    return artifact


def _holds_any(path: Path, texts: Sequence[bytes]) -> bool:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return any(content.find(text) >= 0 for text in texts)
