"""Copies of the host's artifacts: where their files go, and how they get there whole."""

import posixpath
import shlex
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from farm.artifacts.cache import Cache
from farm.artifacts.files import safe_name
from farm.artifacts.hashing import ChangedFileError, checked_chunks, sha256_of
from farm.model.artifact import Artifact, ManifestEntry
from farm.model.errors import DeviceError, UserError
from workers.staging import cksum
from workers.staging import shell as scripts
from workers.staging.shell import Shell, Staged

WHOLE_CHECK_BYTES = 8 << 20
"""Larger copies are verified by size and samples: a device reads a file back slower than it receives it."""

# A verified copy gets this modification time, so one `stat` tells whether it has been written to since.
_SEALED = 946684800
_SEAL = "touch -t 200001010000.00"
_CHECKED = "checked|"


@dataclass(frozen=True)
class Piece:
    """One file of an artifact."""

    path: str
    """Relative to farm's folder."""
    source: Path
    entry: ManifestEntry
    twin: str | None
    """The path of a piece with the same content, to which this one is only a link."""


class Copy:
    def __init__(self, artifact: Artifact, cache: Cache) -> None:
        self.artifact = artifact
        self.key = artifact.digest[:20]
        self._tree = f"artifacts/{self.key}/tree"
        self._checked = f"artifacts/{self.key}/checked"
        # A folder is reached through a link that bears its name, since one content may have many names.
        self._alias = f"artifacts/{self.key}/as/{safe_name(artifact.name)}"
        entries, sources = cache.manifest(artifact).entries, cache.files(artifact)
        if artifact.is_file:
            # The same bytes under a second name are only linked to.
            source = sources[artifact.name]
            named = {safe_name(name): (entries[0], source) for name in (source.name, artifact.name)}
        else:
            named = {entry.path: (entry, sources[entry.path]) for entry in entries}
        if odd := [name for name in named if "\n" in name]:
            raise UserError(f"{artifact.name} holds {odd[0]!r}, with a line break in its name. Rename it.")
        first: dict[tuple[str, bool], str] = {}
        self.pieces = []
        for name, (entry, source) in named.items():
            path = f"{self._tree}/{name}"
            twin = first.setdefault((entry.sha256, entry.executable), path)
            # A program finds its libraries from its real path, so links do not cross folders.
            linked = twin != path and posixpath.dirname(twin) == posixpath.dirname(path)
            self.pieces.append(Piece(path, source, entry, twin if linked else None))

    def survey_script(self) -> str:
        """Marks it as used before looking, so that what is seen is not then evicted. Restores x bits."""
        home = f"artifacts/{self.key}"
        if self.artifact.is_file:
            look = scripts.status_script([piece.path for piece in self.pieces])
        else:
            look = scripts.tree_status_script(self._tree)
        programs = [piece.path for piece in self.pieces if piece.entry.executable and not piece.twin]
        repair = "".join(
            f'for file in {batch}; do [ -x "$file" ] || chmod 755 "$file"; done 2>/dev/null\n'
            for batch in scripts.batches(programs)
        )
        claim = f"if [ -d {home} ]; then\n{self.claim_script()}\n{repair}fi"
        return f"{claim}\n{look}\ncat {self._checked} 2>/dev/null"

    def note_checked_script(self, pieces: Sequence[Piece]) -> str:
        """Notes that these have their hashes, for as long as their times stay as they are."""
        return (
            f"{{ :\n{scripts.status_script([each.path for each in pieces], _CHECKED)}\n}} >>{self._checked}"
        )

    def claim_script(self) -> str:
        home = f"artifacts/{self.key}"
        script = f"[ -d {home}/as ] || mkdir -p {home}/as; touch {home}/used"
        if not self.artifact.is_file:
            script += f"; [ -L {self._alias} ] || ln -sn ../tree {self._alias}"
        return script

    def missing(self, survey: Sequence[str]) -> list[Piece]:
        found = {path: (each.size, each.modified) for path, each in scripts.read_statuses(survey).items()}
        return [piece for piece in self.pieces if found.get(piece.path) != (piece.entry.size, _SEALED)]

    def unchecked(self, survey: Sequence[str]) -> list[Piece]:
        """Those that look whole, yet were touched since they were checked, or left by an older farm."""
        noted = {line.removeprefix(_CHECKED) for line in survey if line.startswith(_CHECKED)}
        doubted = scripts.read_statuses([line for line in survey if line not in noted])
        missing = {piece.path for piece in self.missing(survey)}
        return [piece for piece in self.pieces if piece.path in doubted and piece.path not in missing]

    def staged(self, folder: str) -> Staged:
        if self.artifact.is_file:
            return Staged(self.artifact, f"{folder}/{self._tree}/{safe_name(self.artifact.name)}")
        if self.artifact.entry:
            return Staged(self.artifact, f"{folder}/{self._tree}/{self.artifact.entry}")
        root = f"{folder}/{self._alias}"
        inside = {piece.entry.path.partition("/")[0] for piece in self.pieces if "/" in piece.entry.path}
        programs = f"{root}/bin" if "bin" in inside else root
        libraries = [f"{root}/{name}" for name in ("lib", "lib64") if name in inside]
        return Staged(self.artifact, root, programs, (*libraries, programs))


def find_damaged(shell: Shell, copy: Copy, pieces: Sequence[Piece]) -> list[Piece]:
    """Hashes them whole on the device, and notes those that pass."""
    hashes = scripts.read_hashes(shell.run(scripts.hash_script([piece.path for piece in pieces], {}))[0])
    found = dict(zip((piece.path for piece in pieces), hashes, strict=False))
    shell.run(
        copy.note_checked_script([each for each in pieces if found.get(each.path) == each.entry.sha256])
    )
    return [piece for piece in pieces if found.get(piece.path) != piece.entry.sha256]


def deliver(shell: Shell, copy: Copy, pieces: Sequence[Piece], incoming: str) -> None:
    """Copies into `incoming`, hashing what is sent, verifies what arrived, and renames it into place."""
    real = [piece for piece in pieces if piece.twin is None]
    drafts = {f"{incoming}/{piece.path}": piece for piece in real}
    if drafts:
        shell.run(_each("mkdir -p", sorted({posixpath.dirname(path) for path in drafts})))
        files = [(piece.source, f"{shell.folder}/{path}") for path, piece in drafts.items()]
        try:
            hashes = {piece.source: piece.entry.sha256 for piece in real}
            shell.transport.push(files, hashes=hashes, stop=shell.stop)
            _verify(shell, drafts, incoming)
        except ChangedFileError:
            shell.run(f"rm -rf {incoming}")
            raise
    shell.run(_placing_script(pieces, drafts, incoming), copy.note_checked_script(pieces))


def _verify(shell: Shell, drafts: dict[str, Piece], incoming: str) -> None:
    sampled = {
        path: piece.entry.size for path, piece in drafts.items() if piece.entry.size > WHOLE_CHECK_BYTES
    }
    whole = [path for path in drafts if path not in sampled]
    with ThreadPoolExecutor(1) as beside:
        answer = beside.submit(
            shell.run,
            scripts.status_script(list(drafts)),
            scripts.hash_script([], sampled),
            cksum.script(whole, incoming),
        )
        expected = {path: cksum.of(_content(drafts[path])) for path in whole}
        expected |= {path: scripts.sample_hash(drafts[path].source, size) for path, size in sampled.items()}
    listing, hashes, sums = answer.result()
    sizes = {path: status.size for path, status in scripts.read_statuses(listing).items()}
    found = dict(zip(sampled, scripts.read_hashes(hashes), strict=False)) | cksum.read(sums)
    for tool, paths in (("cksum", whole), ("sha256sum", list(sampled))):
        if any(path in sizes for path in paths) and not any(map(found.get, paths)):
            raise UserError(
                f"the device has no working {tool}, which staging needs (Android 8 and later do)."
            )
    for path, piece in drafts.items():
        if (sizes.get(path), found.get(path)) != (piece.entry.size, expected[path]):
            # The samples were read from the host's file after it was sent.
            if path in sampled and sha256_of(piece.source) != piece.entry.sha256:
                raise ChangedFileError(piece.source)
            raise DeviceError(
                f"the copy of {piece.entry.path} arrived damaged. Check the cable or the device's disk."
            )


def _content(piece: Piece) -> bytes:
    """Checked again, since a plug-in's transport need not check what it sends."""
    return b"".join(checked_chunks(piece.source, piece.entry.size, piece.entry.sha256))


def _placing_script(pieces: Sequence[Piece], drafts: dict[str, Piece], incoming: str) -> str:
    by_folder = defaultdict(list)
    for path, piece in drafts.items():
        by_folder[posixpath.dirname(piece.path)].append(path)
    lines = [
        _each("chmod 755", [path for path, piece in drafts.items() if piece.entry.executable]),
        _each(_SEAL, list(drafts)),
        _each("mkdir -p", sorted({posixpath.dirname(piece.path) for piece in pieces})),
        *(_each("mv -f", paths, shlex.quote(f"{folder}/")) for folder, paths in by_folder.items()),
    ]
    for piece in pieces:
        if piece.twin:
            lines.append(f"ln -sf {shlex.join(['./' + posixpath.basename(piece.twin), piece.path])} || exit")
    return "\n".join([*lines, f"rm -rf {incoming}"])


def _each(command: str, paths: Sequence[str], last: str = "") -> str:
    return "\n".join(f"{command} {batch} {last} || exit" for batch in scripts.batches(paths))
