"""`device:` paths: what is on the device already, and is only looked at."""

import hashlib
import json
import posixpath
import re
import shlex
from collections.abc import Callable, Iterable, Sequence

from farm.artifacts import selection
from farm.artifacts.files import safe_name
from farm.model.artifact import Artifact
from farm.model.errors import DeviceError, UserError
from farm.model.names import non_model_kind
from workers.staging import shell as scripts
from workers.staging.shell import FileStatus, Shell, Staged
from workers.transports.protocol import Transport

WHOLE_HASH_BYTES = 1 << 30
"""A larger file is known by its size, its modification time and samples of its content."""

_SAFE_PATH = re.compile(r"[A-Za-z0-9._/-]+")
_LIBRARY_FOLDERS = ("lib", "lib64")


class DevicePath:
    def __init__(self, artifact: Artifact, path: str) -> None:
        self._artifact = artifact
        self._path = path
        self._parent, self._name = posixpath.split(path)
        self._home = f"residents/{_sha256(path)[:20]}"
        self._parts = selection.gguf_parts(path) or [path]
        self._root = self._parent if self._name == "bin" else path
        self._link_to_parent = bool(_SAFE_PATH.fullmatch(self._name))

    def survey_script(self) -> str:
        """Prints what it is and which usual folders it has, then the remembered digest, then its files."""
        path, root = shlex.quote(self._path), shlex.quote(self._root)
        report = '-type f -exec stat -L $style "$format" {} + 2>/dev/null'
        siblings = shlex.join(posixpath.join(self._root, name) for name in _LIBRARY_FOLDERS)
        libraries = f"find -L {siblings} -maxdepth 1 -name 'lib*' {report}" if self._name == "bin" else ""
        return f"""
            if [ ! -r {path} ]; then kind=absent; elif [ -d {path} ]; then kind=folder; else kind=file; fi
            for name in bin {" ".join(_LIBRARY_FOLDERS)}; do [ -d {root}/$name ] && kind="$kind $name"; done
            known=; read -r known 2>/dev/null <{self._home}/digest
            echo "$kind"; echo "$known"
            [ -d {self._home} ] || mkdir -p {self._home}
            {self.linking_script()}
            find -L {shlex.join(self._parts)} {report}
            {libraries}
        """

    def staged(self, survey: Sequence[str], shell: Shell, progress: Callable[[str], None]) -> Staged:
        kind, *folders = survey[0].split()
        files = scripts.read_statuses(survey[2:])
        if files and len(self._parts) > 1:
            selection.require_parts(f"{self._path} on the device", self._parts, files.__contains__)
        if kind == "absent" or not files:
            problem = "does not exist or cannot be read" if kind == "absent" else "holds no files"
            raise UserError(f"{self._path} {problem} on the device. Put it there, or correct the path.")
        if kind == "folder" and self._artifact.is_file and not self._name.lower().endswith(".mllm"):
            model = self._model_inside(files, progress)
            return model.staged(shell.run(model.survey_script())[0], shell, progress)
        stamp = _sha256(repr(sorted(files.items())))
        known_stamp, _, digest = survey[1].partition(" ")
        if known_stamp != stamp or len(digest) != 64:
            progress(f"hashing {self._name}")
            digest = self._digest(shell, files)
            shell.run(f"echo {stamp} {digest} >{self._home}/digest")
        size = sum(status.size for status in files.values())
        artifact = self._artifact.model_copy(
            update={"is_file": kind == "file", "size": size, "digest": digest}
        )
        path = self._safe_path(shell.folder)
        if artifact.is_file:
            return Staged(artifact, path)
        root = posixpath.dirname(path) if self._name == "bin" else path
        programs = posixpath.join(root, "bin") if "bin" in folders else path
        libraries = [posixpath.join(root, name) for name in _LIBRARY_FOLDERS if name in folders]
        return Staged(artifact, path, programs, (*libraries, programs))

    def _model_inside(self, files: Iterable[str], progress: Callable[[str], None]) -> "DevicePath":
        """For an engine that takes one GGUF file, and was given a folder."""
        inside = [posixpath.relpath(path, self._path) for path in files]
        found = selection.only_model(
            f"device:{self._path}", *selection.gguf_models(inside, non_model_kind), progress
        )
        path = posixpath.join(self._path, found)
        names = {"name": posixpath.basename(path), "origin": f"device:{path}", "device_path": path}
        return DevicePath(self._artifact.model_copy(update=names), path)

    def _safe_path(self, folder: str) -> str:
        if _SAFE_PATH.fullmatch(self._path):
            return self._path
        return f"{folder}/{self._home}/at/{self._name if self._link_to_parent else safe_name(self._name)}"

    def linking_script(self) -> str:
        """Links to the parent where that is enough, so that the files beside it stay in reach."""
        if _SAFE_PATH.fullmatch(self._path):
            return ""
        at = f"{self._home}/at"
        if self._link_to_parent:
            return f"[ -L {at} ] || {{ mkdir -p {self._home}; ln -sn {shlex.quote(self._parent)} {at}; }}"
        links = {f"{at}/{safe_name(posixpath.basename(part))}": shlex.quote(part) for part in self._parts}
        return "\n".join(
            f"[ -L {link} ] || {{ mkdir -p {at}; ln -sn {part} {link}; }}" for link, part in links.items()
        )

    def _digest(self, shell: Shell, files: dict[str, FileStatus]) -> str:
        whole = [path for path, status in files.items() if status.size <= WHOLE_HASH_BYTES]
        sampled = {path: status.size for path, status in files.items() if status.size > WHOLE_HASH_BYTES}
        hashes = scripts.read_hashes(shell.run(scripts.hash_script(whole, sampled))[0])
        found = dict(zip([*whole, *sampled], hashes, strict=False))
        for path, status in files.items():
            if path in sampled or not found.get(path):
                found[path] = _sha256(f"{status.size} {status.modified} {found.get(path)}")
        if list(found) == [self._path]:
            return found[self._path]
        return _sha256(json.dumps(sorted((posixpath.relpath(p, self._root), h) for p, h in found.items())))


def list_on_device(transport: Transport, pattern: str) -> list[str]:
    """The paths that match, with `device:` before them if the pattern has it. A split GGUF counts once."""
    bare = pattern.removeprefix("device:")
    if not bare.startswith("/"):
        raise UserError(f"{pattern!r} needs an absolute path, as in device:/data/models/*.gguf.")
    word = re.sub(r"[^A-Za-z0-9*?\[\]!/._-]+", lambda text: "'" + text[0].replace("'", "'\\''") + "'", bare)
    done = transport.run(f'for path in {word}; do [ ! -e "$path" ] || printf "%s\\000" "$path"; done')
    if done.exit_status != 0:
        raise DeviceError(
            f"cannot list {bare}: {done.stderr.decode(errors='replace').strip() or 'no answer'}"
        )
    paths = done.stdout.decode(errors="replace").split("\0")[:-1]
    return sorted(pattern.removesuffix(bare) + path for path in selection.first_parts(paths))


def _sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
