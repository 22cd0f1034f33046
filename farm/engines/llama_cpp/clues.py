"""Searching a long load log. `re` is some fifty times slower for a pattern that starts with no fixed text."""

import re
from collections.abc import Iterator
from functools import lru_cache


class CluedPattern:
    """A pattern whose every match has one of the clues in its first line, so a search can skip to there.

    tests/engines/test_prefilters.py proves that of each one.
    """

    def __init__(self, pattern: str, flags: int = 0, *, clues: tuple[str, ...]) -> None:
        self.compiled = re.compile(pattern, flags)
        self.clues = clues
        self._clues = [re.compile(re.escape(clue)) for clue in clues]  # faster than `str.find`

    def search(self, log: str) -> re.Match[str] | None:
        return next(self.finditer(log), None)

    def finditer(self, log: str) -> Iterator[re.Match[str]]:
        places = [found.start() for clue in self._clues if (found := _first(clue, log))]
        return self.compiled.finditer(log, log.rfind("\n", 0, min(places)) + 1) if places else iter(())

    def findall(self, log: str) -> list[tuple[str, ...]]:
        return [found.groups("") for found in self.finditer(log)]


@lru_cache(maxsize=1)  # Patterns that are tried in a row often share a clue.
def _first(clue: re.Pattern[str], log: str) -> re.Match[str] | None:
    return clue.search(log)
