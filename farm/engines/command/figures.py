"""Finds numbers in any program's output, by pattern or by JSON path."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from regex import Match

from farm.engines.command.settings import Figure
from farm.plugin import find_all

_PATH_PART = re.compile(r"\[(-?\d+|\*)\]|([^.\[\]]+)")
_OPENING = r'(?=\{\s*"|\[\s*[-\d"{\[])'
_GROUPED = re.compile(r"\d{1,3}(,\d{3})+(\.\d*)?")
_NANOSECONDS = {
    "ns": 1,
    **dict.fromkeys(("us", "µs", "μs"), 1e3),
    "ms": 1e6,
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1e9),
    **dict.fromkeys(("m", "min"), 60e9),
    "h": 3600e9,
}
_SPAN = re.compile(r"(\d{1,20}(?:\.\d{0,20})?(?:e[-+]?\d{1,3})?) ?([a-zµμ]{1,7}) ?")


def captured(match: Match[str]) -> str:
    """The first group, or the whole match of a pattern that has none."""
    return (match[1] or "") if match.re.groups else match[0]


def read_figure(figure: Figure, text: str) -> list[float]:
    if figure.pattern is not None:
        found: list[object] = [captured(match) for match in find_all(figure.pattern, text)]
    else:
        found = _follow(figure.path or "", list(_documents(text, figure.prefix)))
    numbers = (_duration(value, figure.duration) if figure.duration else _number(value) for value in found)
    return [number for number in numbers if number is not None]


def _duration(value: object, unit: str) -> float | None:
    """Of `477.85ms`, `1m2.5s` or `{"value": 5, "unit": "us"}`. Only zero needs no unit."""
    if isinstance(value, dict):
        value = f"{value.get('value')} {value.get('unit')}"
    text = str(value).strip().lower()
    spans = _SPAN.findall(text)
    if not spans or _SPAN.sub("", text) or any(each not in _NANOSECONDS for _, each in spans):
        return 0.0 if _number(value) == 0 else None
    return sum(float(count) * _NANOSECONDS[each] for count, each in spans) / _NANOSECONDS[unit]


def _number(value: object) -> float | None:
    if isinstance(value, str) and _GROUPED.fullmatch(value):
        value = value.replace(",", "")
    if isinstance(value, str | int | float) and not isinstance(value, bool):
        with suppress(ValueError, OverflowError):
            return float(value)
    return None


def _documents(text: str, prefix: str | None) -> Iterator[object]:
    """Each JSON value that starts a line or follows the prefix, so that log lines may stand around it."""
    before = rf"{re.escape(prefix)}\s*" if prefix else r"^[ \t]*"
    beginning = re.compile(before + _OPENING, re.MULTILINE)
    decoder, position = json.JSONDecoder(strict=False), 0
    while start := beginning.search(text, position):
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
