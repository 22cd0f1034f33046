"""Finds numbers in any program's output, by pattern or by JSON path."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from regex import Match

from farm.engines.command.settings import Figure
from farm.plugin import find_all

_PATH_PART = re.compile(r"\[(-?\d+|\*)\]|([^.\[\]]+)")
_DOCUMENT_START = re.compile(r'^[ \t]*(?=\{\s*"|\[\s*[-\d"{\[])', re.MULTILINE)
_GROUPED = re.compile(r"\d{1,3}(,\d{3})+(\.\d*)?")


def captured(match: Match[str]) -> str:
    """The first group, or the whole match of a pattern that has none."""
    return (match[1] or "") if match.re.groups else match[0]


def read_figure(figure: Figure, text: str) -> list[float]:
    if figure.pattern is not None:
        found: list[object] = [captured(match) for match in find_all(figure.pattern, text)]
    else:
        found = _follow(figure.path or "", list(_documents(text)))
    return [number for value in found if (number := _number(value)) is not None]


def _number(value: object) -> float | None:
    if isinstance(value, str) and _GROUPED.fullmatch(value):
        value = value.replace(",", "")
    if isinstance(value, str | int | float) and not isinstance(value, bool):
        with suppress(ValueError, OverflowError):
            return float(value)
    return None


def _documents(text: str) -> Iterator[object]:
    """Each JSON value that starts a line, so that log lines may stand around it."""
    decoder, position = json.JSONDecoder(strict=False), 0
    while start := _DOCUMENT_START.search(text, position):
        try:
            document, position = decoder.raw_decode(text, start.end())
        except json.JSONDecodeError as error:
            # Going on from the fault keeps the inner parts of a cut document from passing as whole ones.
            position = max(start.end() + 1, text.rfind("\n", 0, error.pos + 1))
        except (ValueError, RecursionError):
            return
        else:
            yield document


def _follow(path: str, values: list[object]) -> list[object]:
    for index, key in _PATH_PART.findall(path):
        if key:
            values = [value[key] for value in _flattened(values) if isinstance(value, dict) and key in value]
        elif index == "*":
            values = _flattened(values)
        else:
            at = int(index)
            values = [
                value[at] for value in values if isinstance(value, list) and -len(value) <= at < len(value)
            ]
    return _flattened(values)


def _flattened(values: list[object]) -> list[object]:
    return [item for value in values for item in (value if isinstance(value, list) else [value])]
