"""One page of a long list."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

Item = TypeVar("Item")
Other = TypeVar("Other")


@dataclass(frozen=True)
class Page(Generic[Item]):
    items: Sequence[Item]
    number: int
    count: int
    total: int
    """The items on all pages."""

    def holding(self, items: Sequence[Other]) -> "Page[Other]":
        return Page(items, self.number, self.count, self.total)

    def as_json(self) -> dict[str, int]:
        return {"page": self.number, "pages": self.count, "total": self.total}


def page_of(items: Sequence[Item], number: int, size: int) -> Page[Item]:
    return fetched_page(lambda start: items[start : start + size], len(items), number, size)


def fetched_page(fetch: Callable[[int], Sequence[Item]], total: int, number: int, size: int) -> Page[Item]:
    """`fetch` gets the first item's index. Past the end is the last page: a live list may have shrunk."""
    count = max(-(-total // size), 1)
    number = min(number, count)
    return Page(fetch((number - 1) * size), number, count, total)
