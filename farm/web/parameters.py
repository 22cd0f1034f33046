"""The parameters of an address. A bad one is refused in a plain sentence that gives the choices."""

from collections.abc import Sequence
from typing import Annotated

from fastapi import Depends, HTTPException, Query

from farm.model.provenance import LabelFilter


def refusal(name: str, value: str, choices: Sequence[str]) -> HTTPException:
    return HTTPException(400, f"`{name}` cannot be '{value[:80]}'. Choose one of: {', '.join(choices)}.")


def _number(name: str, text: str) -> int:
    if not (text.isascii() and text.isdecimal() and text.strip("0")):
        raise HTTPException(400, f"`{name}` cannot be '{text[:80]}'. Give a whole number, from 1 up.")
    return int(text.lstrip("0")[:18])


def _page(page: str = "1") -> int:
    return _number("page", page)


def _alerts_page(alerts_page: str = "1") -> int:
    return _number("alerts_page", alerts_page)


def _wait(wait: str = "0") -> bool:
    if wait not in ("0", "1"):
        raise refusal("wait", wait, ("0", "1"))
    return wait == "1"


def _labels(label: Annotated[list[str] | None, Query()] = None) -> LabelFilter:
    wanted: dict[str, list[str]] = {}
    for text in filter(None, label or ()):
        name, equals, value = (part.strip() for part in text.partition("="))
        if not (name and equals):
            raise HTTPException(
                400, f"`label` cannot be '{text[:80]}'. Write NAME=VALUE, as in commit=abc123."
            )
        wanted.setdefault(name, []).append(value)
    return wanted


PageNumber = Annotated[int, Depends(_page)]
AlertsPageNumber = Annotated[int, Depends(_alerts_page)]
Wait = Annotated[bool, Depends(_wait)]
Labels = Annotated[LabelFilter, Depends(_labels)]
