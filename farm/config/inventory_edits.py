"""Edits of the inventory file, which change only the lines that they are about."""

import codecs
import contextlib
import fcntl
import os
import stat
import uuid
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import yaml

from farm.config.document import Document
from farm.config.inventory import anchored, read_inventory
from farm.config.yaml_edits import Node, YamlText, written
from farm.config.yaml_tree import compose, read_bytes
from farm.model.device import Device
from farm.model.errors import UserError

_MARKS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


class InventoryFile:
    """Each edit is parsed again, and is refused unless it changes exactly what it should."""

    def __init__(self, path: Path, content: bytes) -> None:
        self.path = path
        self.devices = read_inventory(Document.from_bytes(path, content)) if compose(path, content) else {}
        self._mark = next((mark for mark in _MARKS if content.startswith(mark)), b"")
        self._encoding = _MARKS.get(self._mark, "utf-8")
        self._yaml = YamlText(content.removeprefix(self._mark).decode(self._encoding))
        self.content = content

    def add(self, name: str, entry: Device) -> None:
        wanted = self.devices | {name: anchored(entry, self.path.absolute().parent)}
        self._change(name, wanted, lambda text: _with_device(text, name, entry))

    def remove(self, name: str) -> None:
        wanted = {key: entry for key, entry in self.devices.items() if key != name}
        self._change(name, wanted, lambda text: _without(text, _listing(text), name))

    def set_tags(self, name: str, tags: Sequence[str]) -> None:
        old = self.devices[name]
        wanted = self.devices | {name: old.model_copy(update={"tags": tuple(tags)})}
        if wanted != self.devices:
            self._change(name, wanted, lambda text: _with_tags(text, name, old.tags, tags))

    def _change(self, name: str, wanted: dict[str, Device], edit: Callable[[YamlText], YamlText]) -> None:
        with contextlib.suppress(LookupError, yaml.YAMLError, UserError):
            edited = edit(self._yaml)
            content = self._mark + edited.text.encode(self._encoding)
            if read_inventory(Document.from_bytes(self.path, content)) == wanted:
                self._yaml, self.content, self.devices = edited, content, wanted
                return
        where = Document.from_bytes(self.path, self.content).where(("devices", name)) if self.devices else ""
        raise UserError(
            f"{where or self.path}: farm cannot make this change to '{name}' alone, which happens when "
            "entries share text (&anchor, *alias, <<) or use a variable. Nothing was changed: edit the file."
        )


@contextlib.contextmanager
def editing(path: Path) -> Iterator[InventoryFile]:
    """One editor at a time. The file is replaced in one step as the block ends; an absent one is empty."""
    target = Path(os.path.realpath(path))
    with _locked(target.parent):
        before = read_bytes(path) if os.path.lexists(target) else b""
        file = InventoryFile(path, before)
        yield file
        if file.content != before:
            try:
                _replace(target, file.content)
            except OSError as error:
                raise UserError(f"{path}: cannot be written: {error.strerror}.") from None


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """On the folder, because the file itself is replaced, and a lock file would litter a repository."""
    try:
        handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    except OSError as error:
        raise UserError(f"{folder}: {error.strerror}. Name the inventory with --inventory.") from None
    try:
        fcntl.flock(handle, fcntl.LOCK_EX)
        yield
    finally:
        os.close(handle)


def _replace(target: Path, content: bytes) -> None:
    old = target.stat() if target.exists() else None
    if old:
        if not stat.S_ISREG(old.st_mode):
            raise UserError(f"{target}: not a plain file, so it cannot be edited.")
        # A rename would get past a read-only file's mode.
        target.open("r+b").close()
    draft = target.with_name(f".farm-{uuid.uuid4().hex}")
    try:
        with draft.open("xb") as file:
            if old:
                for owner in ((-1, old.st_gid), (old.st_uid, -1)):
                    with contextlib.suppress(OSError):
                        os.fchown(file.fileno(), *owner)
                os.fchmod(file.fileno(), stat.S_IMODE(old.st_mode))
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _child(mapping: Node, key: str) -> Node:
    if (found := mapping.get(key)) is None:
        raise KeyError(key)
    return found


def _listing(text: YamlText) -> Node:
    return _child(text.root, "devices")


def _without(text: YamlText, parent: Node, key: str) -> YamlText:
    if (index := parent.index(key)) is None:
        raise KeyError(key)
    return text.remove(parent, index)


def _with_device(text: YamlText, name: str, entry: Device) -> YamlText:
    """Written like the entry before it: on one line, or a key to a line."""
    values = entry.model_dump(exclude_defaults=True)
    order = sorted(values, key=lambda key: key in ("platform", "npus", "tags", "worker"))
    pairs = [f"{key}: {written(values[key], quote=key == 'serial')}" for key in order]
    one_line = f"{written(name)}: {{{', '.join(pairs)}}}"
    if text.root.kind != "mapping":
        text = text.with_line("devices:")
    listing = _listing(text)
    if not listing.items:
        return text.open_block(text.root, "devices", one_line)
    key, last = listing.items[-1]
    if last.is_flow or not last.items:
        return text.append(listing, one_line)
    indent = "\n" + " " * (text.column(last.children[0]) - text.column(key))
    return text.append(listing, f"{written(name)}:{indent}{indent.join(pairs)}")


def _with_tags(text: YamlText, name: str, old: Sequence[str], new: Sequence[str]) -> YamlText:
    entry = _child(_listing(text), name)
    if entry.kind == "alias":
        return text.put(
            _listing(text), name, f"{{<<: {text.text[entry.start : entry.end]}, tags: {written(new)}}}"
        )
    listed = entry.get("tags")
    if listed and "${" in listed.text:
        raise KeyError("tags")
    if not new and entry.get("<<") is None:
        return _without(text, entry, "tags")
    if not new or listed is None or listed.kind != "sequence":
        return text.put(entry, "tags", written(new))
    for tag in new:
        if tag not in old:
            text = text.append(_tags(text, name), written(tag))
    for index in reversed(range(len(old))):
        if old[index] not in new:
            text = text.remove(_tags(text, name), index)
    return text


def _tags(text: YamlText, name: str) -> Node:
    return _child(_child(_listing(text), name), "tags")
