"""Staging's scripts, which must suit GNU, BSD and toybox tools. All arithmetic is left to the host."""

import hashlib
import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from farm.model.artifact import Artifact
from farm.model.errors import DeviceError, UserError
from workers.transports.protocol import Transport

SAMPLE_BYTES = 64 << 10
_SAMPLES = 16
_PER_COMMAND = 200
_TIMEOUT = 1800
_OUTPUT_LIMIT = 64 << 20
_BREAK = "--farm-section--"
_UNWRITABLE = 73

_PRELUDE = f"""
export TZ=UTC0
if stat -c %s / >/dev/null 2>&1; then style=-c format='%s|%Y|%y %z|%n'
else style=-f format='%z|%m|%Fm %Fc|%N'; fi
if command -v sha256sum >/dev/null; then sha=sha256sum; else sha='shasum -a 256'; fi
sample() {{
    file=$1; shift
    for block; do dd if="$file" bs={SAMPLE_BYTES} skip=$block count=1 2>/dev/null; done | $sha
}}
"""


@dataclass(frozen=True)
class FileStatus:
    size: int
    modified: int
    """Seconds since 1970."""
    exact_times: str
    """Of the last modification and the last change. No program can put the second back."""


@dataclass(frozen=True)
class Shell:
    transport: Transport
    folder: str
    stop: Callable[[], bool]

    def run(self, *scripts: str) -> list[list[str]]:
        """Runs them in farm's folder, in one round trip. Returns the lines that each printed."""
        folder = shlex.quote(self.folder)
        enter = (
            f"{{ [ -d {folder} ] || mkdir -p {folder}; }} && cd {folder} && [ -w . ] || exit {_UNWRITABLE}"
        )
        body = "".join(f"{script}\necho {_BREAK}\n" for script in scripts)
        done = self.transport.run(
            f"{_PRELUDE}{enter}\n{body}", timeout=_TIMEOUT, stop=self.stop, limit=_OUTPUT_LIMIT
        )
        if done.exit_status == _UNWRITABLE:
            raise UserError(f"cannot write to {self.folder} on the device. Set 'folder' in the inventory.")
        if done.exit_status is None:
            raise DeviceError("staging timed out" if done.timed_out else "staging was stopped")
        if done.exit_status:
            raise DeviceError(f"staging failed: {done.stderr.decode(errors='replace').strip()[-500:]}")
        sections = done.stdout.decode(errors="replace").split(f"{_BREAK}\n")[:-1]
        return [section.split("\n")[:-1] for section in sections]


def batches(paths: Sequence[str]) -> Iterator[str]:
    """Quoted, and few enough at a time for one command line."""
    for start in range(0, len(paths), _PER_COMMAND):
        yield shlex.join(paths[start : start + _PER_COMMAND])


def status_script(paths: Sequence[str], prefix: str = "") -> str:
    return "\n".join(f'stat -L $style "{prefix}$format" {batch} 2>/dev/null' for batch in batches(paths))


def tree_status_script(folder: str) -> str:
    """Quicker than naming its files, since a shell reads a script from its input a byte at a time."""
    return f'find {shlex.quote(folder)} -exec stat -L $style "$format" {{}} + 2>/dev/null'


def read_statuses(lines: Sequence[str]) -> dict[str, FileStatus]:
    rows = (line.split("|", 3) for line in lines)
    return {
        row[3]: FileStatus(int(row[0]), int(row[1]), row[2])
        for row in rows
        if len(row) == 4 and row[0].isdigit() and row[1].lstrip("-").isdigit()
    }


def hash_script(whole: Sequence[str], sampled: dict[str, int]) -> str:
    """Prints a line for each path in turn. `sampled` gives the sizes of those to read only in part."""
    # One process for many files is far quicker, but it skips the line of a file that it cannot read.
    lines = [
        f'sums=$($sha {batch} 2>/dev/null) && printf "%s\\n" "$sums"'
        f' || for file in {batch}; do $sha 2>/dev/null <"$file" || echo; done'
        for batch in batches(whole)
    ]
    for path, size in sampled.items():
        lines.append(f"sample {shlex.quote(path)} {' '.join(map(str, _sampled_blocks(size)))}")
    return "\n".join(lines)


def read_hashes(lines: Sequence[str]) -> list[str]:
    """GNU puts a backslash before the hash of a file with an odd name."""
    return [line.removeprefix("\\")[:64] for line in lines]


def sample_hash(path: Path, size: int) -> str:
    """What the device's `sample` prints for a true copy."""
    digest = hashlib.sha256()
    with path.open("rb") as file:
        for block in _sampled_blocks(size):
            file.seek(block * SAMPLE_BYTES)
            digest.update(file.read(SAMPLE_BYTES))
    return digest.hexdigest()


def _sampled_blocks(size: int) -> list[int]:
    last = (size - 1) // SAMPLE_BYTES
    return [last * step // (_SAMPLES - 1) for step in range(_SAMPLES)]


@dataclass(frozen=True)
class Staged:
    """An artifact on a device. All paths are absolute."""

    artifact: Artifact
    path: str
    programs: str | None = None
    """The folder that holds a folder artifact's programs."""
    libraries: tuple[str, ...] = ()
    """For LD_LIBRARY_PATH."""
