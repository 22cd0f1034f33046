"""What is wrong with an answer, and how a message quotes it."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Garbling:
    code: str
    message: str


def excerpt(text: str) -> str:
    return repr(text[:80]) + ("…" if len(text) > 80 else "")
