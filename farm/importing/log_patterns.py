"""What a line looks like, whichever engine printed it."""

import re

from farm.sdk.output import by_shape, is_crash

_FAILURE = re.compile(
    r"\b(?:error\b|failed\b|fatal\b|aborted\b|killed\b|segmentation fault|core dumped|illegal instruction"
    r"|out of memory|bad_alloc|cannot link|cannot allocate|can't execute|not executable|invalid device"
    r"|assertion\b|permission denied|no such file|not found\s*$|sig(?:segv|abrt|ill|bus|kill)\b)",
    re.IGNORECASE,
)
_SPEED = re.compile(
    r"[0-9] ?(?:±|\+/-)|[0-9] {0,3}(?:tok(?:en)?s?/s|t/s|tokens per sec)|eval time =|avg_ts\": ?[0-9]"
    r'|^"[0-9a-z]{7,12}","[0-9]|^\s*\{"build_commit|^\s*\|.{0,200}?[0-9] [MG]iB *\|'
)
_NOT_STARTED = re.compile(
    r'([\w.-]+): error while loading shared libraries|CANNOT LINK EXECUTABLE "[^"]*?([\w.-]+)"'
    r"|(?:sh(?:\[\d+\])?|env|exec|taskset|timeout): (?:line \d+: )?'?(?:[^\s:]*/)?([\w.-]+)'?(?:\[\d+\])?: "
    r"(?:can't execute|cannot execute|not executable|(?:inaccessible or |command )?not found"
    r"|Permission denied|No such file|syntax error|Text file busy)"
)
_LONGEST_ERROR = 600
_FIGURE = re.compile(r"[0-9]+(?:\.[0-9]*)?")


@by_shape
def is_failure(line: str) -> bool:
    return bool(_FAILURE.search(line)) or is_crash(line)


def unstarted_program(line: str) -> str | None:
    """The program that this line says could not be linked or run. It is all that such a run prints."""
    found = _NOT_STARTED.search(line[:_LONGEST_ERROR]) if ":" in line else None
    return found and found[found.lastindex or 0]


def is_result(line: str) -> bool:
    """A speed, or a table's row. A figure of 0.00 ms is the mark of a clock that was switched off."""
    return _has_speed(line) and " 0.00 ms" not in line


@by_shape
def _has_speed(line: str) -> bool:
    return bool(_SPEED.search(line))


def figures(text: str) -> set[str]:
    return set(_FIGURE.findall(text))
