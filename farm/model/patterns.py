"""Users' regular expressions. One of them can take minutes on a long line, so each use has a time limit."""

import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from farm.model.errors import UserError

if TYPE_CHECKING:
    from regex import Match

SECONDS = 2

T = TypeVar("T")


class SlowPatternError(UserError):
    def __init__(self, pattern: str) -> None:
        super().__init__(f"The pattern {pattern!r} was still searching the output after {SECONDS} s.")


def find_all(pattern: str, text: str) -> list["Match[str]"]:
    """With ^ and $ at each line's ends."""
    import regex

    def search(timeout: float) -> list["Match[str]"]:
        return list(regex.finditer(pattern, text, regex.MULTILINE, timeout=timeout, concurrent=True))

    return _limited(pattern, search)


def matching(pattern: str, texts: Iterable[str]) -> list[str]:
    """The limit holds for all of them together."""
    import regex

    compiled, limit = regex.compile(pattern), time.thread_time() + SECONDS
    found = []
    for text in texts:
        if time.thread_time() > limit:
            raise SlowPatternError(pattern)
        if _limited(pattern, partial(compiled.search, text, concurrent=True)):
            found.append(text)
    return found


def _limited(pattern: str, search: Callable[..., T]) -> T:
    """`regex` charges a search for other threads' work too, so one that had little time gets more."""
    timeout = SECONDS
    while True:
        began = time.thread_time()
        try:
            return search(timeout=timeout)
        except TimeoutError:
            if time.thread_time() - began > 0.75 * SECONDS:
                raise SlowPatternError(pattern) from None
            timeout *= 2
