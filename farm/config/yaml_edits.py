"""Changes one item of a YAML text, and leaves every other character as it is.

A library's round trip would not: it re-indents, drops comments, or turns the serial 12e45678 into `.inf`.
"""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import yaml

_PLAIN = re.compile(r"(?!(?i:y|n|yes|no|on|off|true|false|null)$)([^\W\d]|~?/)[\w./-]*")
_REST_OF_LINE = re.compile(r"[^\r\n]*")
_LINE_BREAK = re.compile(r"\r\n|\n|\r")
_COMMA = re.compile(r"(?:\s|#[^\r\n]*+)*,")


@dataclass(frozen=True)
class Node:
    """Where a value is written. Unlike with PyYAML's nodes, an alias is not confused with its anchor."""

    kind: Literal["scalar", "alias", "sequence", "mapping"]
    start: int
    end: int
    text: str = ""
    is_flow: bool = False
    children: tuple["Node", ...] = ()

    @property
    def items(self) -> list[tuple["Node", "Node"]]:
        """The first and last node of each: a key and its value, or one element twice."""
        if self.kind == "mapping":
            return list(zip(self.children[::2], self.children[1::2], strict=True))
        return [(child, child) for child in self.children]

    def index(self, text: str) -> int | None:
        return next((i for i, (first, _) in enumerate(self.items) if first.text.strip() == text), None)

    def get(self, key: str) -> "Node | None":
        index = self.index(key)
        return None if index is None else self.items[index][1]


def written(value: object, *, quote: bool = False) -> str:
    """On one line, and safe inside brackets too."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(written, value))}]"
    if not isinstance(value, str):
        return str(value).lower()
    if _PLAIN.fullmatch(value) and not quote:
        return value
    literal = value.replace("${", "$${")
    return yaml.safe_dump(literal, default_style='"', allow_unicode=True, width=sys.maxsize).strip()


class YamlText:
    """Each edit returns a new text, whose nodes must be looked up afresh."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._newline = found[0] if (found := _LINE_BREAK.search(text)) else "\n"
        events = iter(yaml.parse(text, yaml.CSafeLoader))
        first = next((event for event in events if isinstance(event, yaml.NodeEvent)), None)
        self.root = self._read(first, events) if first else Node("scalar", len(text), len(text))

    def column(self, node: Node) -> int:
        return node.start - self._line_start(node.start)

    def append(self, parent: Node, item: str) -> "YamlText":
        """`item` is `key: value` or an element. In a block, further lines are indented with its first."""
        if not parent.items:
            return self._splice(parent.end - 1, parent.end - 1, item)
        first, last = parent.items[-1]
        lead = self.text[self._line_start(first.start) : first.start]
        if not parent.is_flow:
            lines = "".join(self._newline + lead + line for line in item.split("\n"))
            at = self._block_end(last.end, len(lead))
            return self._splice(at, at, lines)
        line_end = self._line_end(last.end)
        if lead.strip() or parent.end <= line_end:
            return self._splice(last.end, last.end, f", {item}")
        rest, has_comma = self.text[last.end : line_end], _COMMA.match(self.text, last.end)
        line = self._newline + lead + item
        return self._splice(last.end, line_end, f"{rest}{line}," if has_comma else f",{rest}{line}")

    def remove(self, parent: Node, index: int) -> "YamlText":
        """The comments on the item's own lines go with it."""
        first, last = parent.items[index]
        start, end = first.start, last.end
        if not parent.is_flow:
            return self._without_lines(start, end)
        comma = _COMMA.match(self.text, end)
        end = comma.end() if comma else end
        before, after = self.text[self._line_start(start) : start], self.text[end : self._line_end(end)]
        if not before.strip() and not after.partition("#")[0].strip():
            edited = self._without_lines(start, end)
        elif comma and index < len(parent.items) - 1:
            edited = self._splice(start, end + len(after) - len(after.lstrip(" ")), "")
        else:
            edited = self._splice(start - len(before) + len(before.rstrip(" ") or before), end, "")
        spare = _COMMA.match(self.text, parent.items[index - 1][1].end) if index and not comma else None
        return edited._splice(spare.end() - 1, spare.end(), "") if spare else edited

    def put(self, mapping: Node, key: str, value: str) -> "YamlText":
        index = mapping.index(key)
        if index is None:
            return self.append(mapping, f"{key}: {value}")
        name, old = mapping.items[index]
        return self._splice(name.end, old.end, f": {value}")

    def open_block(self, mapping: Node, key: str, item: str) -> "YamlText":
        """Puts the first item under a key whose value is empty."""
        if mapping.is_flow:
            return self.put(mapping, key, f"{{{item}}}")
        name, empty = mapping.items[mapping.index(key) or 0]
        rest = self.text[empty.end : self._line_end(empty.end)]
        line = self._newline + " " * (self.column(name) + 2) + item
        return self._splice(name.end, empty.end + len(rest), f":{rest}{line}")

    def with_line(self, line: str) -> "YamlText":
        unended = self.text and not self.text.endswith(("\n", "\r"))
        return YamlText(self.text + (self._newline if unended else "") + line + self._newline)

    def _read(self, event: yaml.Event, events: Iterator[yaml.Event]) -> Node:
        start, end = _span(event)
        if isinstance(event, yaml.ScalarEvent):
            return Node("scalar", start, start + len(self.text[start:end].rstrip()), event.value)
        if not isinstance(event, yaml.CollectionStartEvent):
            return Node("alias", start, end)
        children = []
        while not isinstance(inner := next(events), yaml.CollectionEndEvent):
            children.append(self._read(inner, events))
        # A block ends, for the parser, where the next thing starts: after the comments between the two.
        end = _span(inner)[1] if event.flow_style else children[-1].end
        kind: Literal["mapping", "sequence"] = (
            "mapping" if isinstance(event, yaml.MappingStartEvent) else "sequence"
        )
        return Node(kind, start, end, is_flow=bool(event.flow_style), children=tuple(children))

    def _block_end(self, at: int, indent: int) -> int:
        """After the line, and after any comments that are indented under its item."""
        deeper = re.compile(rf"(?:(?:\r\n|\n|\r) {{{indent + 1},}}#[^\r\n]*)*")
        found = deeper.match(self.text, self._line_end(at))
        return found.end() if found else at

    def _without_lines(self, start: int, end: int) -> "YamlText":
        start, end = self._line_start(start), self._line_end(end)
        if line_break := _LINE_BREAK.match(self.text, end):
            return self._splice(start, line_break.end(), "")
        return self._splice(len(self.text[:start].removesuffix("\n").removesuffix("\r")), end, "")

    def _line_start(self, at: int) -> int:
        return max(self.text.rfind("\n", 0, at), self.text.rfind("\r", 0, at)) + 1

    def _line_end(self, at: int) -> int:
        found = _REST_OF_LINE.match(self.text, at)
        return found.end() if found else at

    def _splice(self, start: int, end: int, new: str) -> "YamlText":
        return YamlText(self.text[:start] + new + self.text[end:])


def _span(event: yaml.Event) -> tuple[int, int]:
    assert event.start_mark
    assert event.end_mark
    return event.start_mark.index, event.end_mark.index
