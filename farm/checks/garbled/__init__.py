"""Whether an answer is visibly broken, judged by its shape alone. bench/garbled measures how well."""

import codecs

from farm.checks.garbled.characters import empty, leaked, replaced, without_harmless_tags
from farm.checks.garbled.garbling import Garbling
from farm.checks.garbled.loops import repeating
from farm.checks.garbled.random_characters import random_characters
from farm.checks.garbled.salad import salad, without_grammar
from farm.checks.garbled.scraps import scraps

__all__ = ["Garbling", "diagnose"]


def diagnose(text: bytes, *, prompt: str, cut_short: bool) -> Garbling | None:
    """The plainest sign that `text` is broken. `cut_short` says that the token limit ended it."""
    try:
        decoded = codecs.getincrementaldecoder("utf-8")().decode(text, final=not cut_short)
    except UnicodeDecodeError as error:
        around = text[max(0, error.start - 20) : error.end + 20]
        return Garbling("invalid-utf8", f"Byte {error.start + 1} of {len(text)} is not UTF-8: {around!r}")
    answer = without_harmless_tags(decoded)
    return (
        empty(answer, cut_short)
        or replaced(answer, prompt, cut_short)
        or leaked(answer, prompt)
        or repeating(answer, prompt, cut_short)
        or random_characters(answer, prompt)
        or scraps(answer, prompt)
        or salad(answer, prompt)
        or (without_grammar(answer) if cut_short else None)
    )
