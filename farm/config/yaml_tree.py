"""Reads YAML into plain values and their lines, keeping every scalar as the text that was written.

YAML's own guesses would turn the serial 0123456 into 42798; the model's field decides the type instead.
"""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml

from farm.model.errors import UserError

MAX_BYTES = 2 << 20
MAX_NODES = 50_000
MAX_DEPTH = 30

Place = tuple[str | int, ...]
Expand = Callable[[str, int, Place], Any]
"""Given a scalar, its line and its place, returns the value to use."""


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UserError(f"{path}: cannot be read: {error.strerror}.") from None
    if len(content) > MAX_BYTES:
        raise UserError(f"{path}: larger than the limit of {MAX_BYTES >> 20} MiB. Is it the right file?")
    return content


def compose(path: Path, content: bytes) -> yaml.Node | None:
    try:
        _check_size(path, content)
        node: yaml.Node | None = yaml.compose(content, yaml.CSafeLoader)
    except yaml.MarkedYAMLError as error:
        raise UserError(_explain(path, content, error)) from None
    except yaml.reader.ReaderError as error:
        line = content[: error.position].count(b"\n") + 1
        raise UserError(f"{path}:{line}: not UTF-8 text ({error.reason}). Save the file as UTF-8.") from None
    return node


def _check_size(path: Path, content: bytes) -> None:
    # Composing recurses in C, so depth must be known to be safe beforehand.
    depth = 0
    for count, event in enumerate(yaml.parse(content, yaml.CSafeLoader)):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH or count > MAX_NODES:
            raise _too_large(path, event.start_mark.line + 1 if event.start_mark else 1)


def _too_large(path: Path, line: int) -> UserError:
    return UserError(
        f"{path}:{line}: too large or too deeply nested, counting what aliases expand to "
        f"(the limits are {MAX_NODES:,} values and {MAX_DEPTH} levels). Split the file, or drop aliases."
    )


def _explain(path: Path, content: bytes, error: yaml.MarkedYAMLError) -> str:
    mark = error.problem_mark or error.context_mark
    problem, context = error.problem or "", error.context or ""
    if re.search(b"\xc2\xa0|^```", content, re.MULTILINE):
        fix = "It holds no-break spaces or ``` lines, as text copied from a page does. Take them out."
    elif "cannot start any token" in problem or "tab" in problem:
        fix = "Indent with blanks, not tabs, and quote text that starts with @, % or `."
    elif "flow" in context:
        fix = "Inside [ ] or { }, close every bracket, and quote text that holds ${…}, a comma, ? or :."
    elif "single document" in context:
        problem, fix = "a second document starts here", "Remove the '---' line."
    else:
        fix = "Check the indentation and quotes, and quote text that holds ': ' or '#'."
    since = f" {context} from line {error.context_mark.line + 1}" if error.context_mark else ""
    return f"{path}:{mark.line + 1 if mark else 1}: not valid YAML: {problem}{since}. {fix}"


class TreeReader:
    """One walk over a file's nodes, which resolves aliases and merges within the limits."""

    def __init__(self, path: Path, expand: Expand) -> None:
        self.lines: dict[Place, int] = {}
        self._path = path
        self._expand = expand
        self._visited = 0

    def read(self, node: yaml.Node, place: Place = ()) -> Any:
        line = node.start_mark.line + 1
        self._visit(node, len(place))
        self.lines.setdefault(place, line)
        if isinstance(node, yaml.SequenceNode):
            return [self.read(item, (*place, index)) for index, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            values = {}
            for key, (key_line, value) in self._entries(node, len(place)).items():
                self.lines[(*place, key)] = key_line
                values[key] = self.read(value, (*place, key))
            return values
        return None if node.tag.endswith(":null") else self._expand(node.value, line, place)

    def _visit(self, node: yaml.Node, depth: int) -> None:
        self._visited += 1
        if self._visited > MAX_NODES or depth > MAX_DEPTH:
            raise _too_large(self._path, node.start_mark.line + 1)

    def _entries(self, node: yaml.Node, depth: int) -> dict[str, tuple[int, yaml.Node]]:
        own: dict[str, tuple[int, yaml.Node]] = {}
        merged: dict[str, tuple[int, yaml.Node]] = {}
        for key_node, value in node.value:
            line = key_node.start_mark.line + 1
            self._visit(key_node, depth)
            if not isinstance(key_node, yaml.ScalarNode):
                raise UserError(f"{self._path}:{line}: a key must be plain text. Put quotes around it.")
            key = key_node.value.strip()
            if key_node.tag.endswith(":merge"):
                for source in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    self._visit(source, depth)
                    if not isinstance(source, yaml.MappingNode):
                        raise UserError(f"{self._path}:{line}: '<<' must name a mapping, as in '<<: *name'.")
                    merged = self._entries(source, depth + 1) | merged
            elif key in own:
                raise UserError(
                    f"{self._path}:{line}: duplicate key '{key}', first on line {own[key][0]}. "
                    "Remove or rename one of them."
                )
            else:
                own[key] = (line, value)
        return merged | own
