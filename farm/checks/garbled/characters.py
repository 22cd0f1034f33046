"""Answers with nothing to read, or with bytes that are no character."""

import re

from farm.checks.garbled.garbling import Garbling, excerpt


def empty(text: str, cut_short: bool) -> Garbling | None:
    # A reasoning model that was cut short may not have come to its answer yet.
    said = text if cut_short else text.rpartition("</think>")[2]
    if any(char.isprintable() and not char.isspace() for char in said):
        return None
    return Garbling("empty-output", f"The answer says nothing in {len(text)} characters: {excerpt(text)}")


def replaced(text: str, prompt: str, cut_short: bool) -> Garbling | None:
    """Some engines decode for themselves, and print U+FFFD for bytes that are no character."""
    whole = re.sub("\ufffd{1,3}\\Z", "", text) if cut_short else text
    if "\ufffd" not in whole or "\ufffd" in prompt:
        return None
    count, around = whole.count("\ufffd"), whole[max(0, whole.index("\ufffd") - 20) :]
    message = f"{count} of {len(text)} characters stand for bytes that are not UTF-8: {excerpt(around)}"
    return Garbling("invalid-utf8", message)
