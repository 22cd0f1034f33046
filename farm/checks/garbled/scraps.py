"""Scraps of letters. Option letters, chords and chemical symbols are as short, but keep to one form."""

import re
from itertools import pairwise

from farm.checks.garbled.garbling import Garbling, excerpt
from farm.checks.garbled.random_characters import ASKS_FOR_NOISE

_MOST_PIECES = 24
_PIECE = re.compile(r"[^\W_]+")
_WORD = re.compile(r"(?=.*[aeiouy])[A-Za-z][a-z]{2,}|.*[^\x00-\x7f].*")
_SYLLABLE = re.compile(r"[a-z]{2,3}")
_NOTATION = re.compile(r"[=<>|+*/\\_{}\[\]#$%&@^]|\w-\w| {3,}")
_ENDING = r"(?:ing|ed|er|es|ly|ment|ness|ance|ence|ity|ure|ous|ously|[a-z]?tion|[a-z]{1,3}ed|th|st|nt)\b"
_SIGNS = {
    "a start in mid-word": rf"\A(?:\s*{_ENDING}|[a-z]{{1,8}}\s+[A-Z]\b)",
    "loose word endings": rf"\s{_ENDING}",
    "stray blanks": r"(?m)^ \S|\S  \S|\n\n\n",
    "stray punctuation": r"\A[^;]*;[^;]*\w[^;]*\Z|[,;:.][,;:]|\s[,;:.]|\A[^(]*\w\)[^)]*\Z|\A[^,]*,\s[^,]*\Z",
    "stutters": r"([A-Za-z])\1\1|([A-Za-z])\d{1,3}\2|(\d)[A-Za-z]\3",
    "letters jumbled with digits": r"[A-Za-z]\d+[A-Za-z]+\d|\d[A-Za-z]+\d+[A-Za-z]",
    "lone letters of both cases": r"(?s)\A(?=.*\b[b-z]\b)(?=.*\b[B-HJ-Z]\b)",
}
_LEAST_SIGNS = 3


def scraps(text: str, prompt: str) -> Garbling | None:
    if ASKS_FOR_NOISE.search(prompt) or "```" in text:
        return None
    # A completion's first token brings its blank.
    text = text.removeprefix(" ")
    found = list(_PIECE.finditer(text))[-_MOST_PIECES:]
    # A port may go wrong only after some words.
    words = [at for at, piece in enumerate(found) if _WORD.fullmatch(piece[0])]
    if len(words) > max(1, len(found) / 6):
        found = found[words[-1] + 1 :]
    pieces = [piece[0] for piece in found]
    lone = [piece for piece in pieces if len(piece) == 1 and piece.isalpha()]
    if len(pieces) < 6 or len(lone) < max(3, len(pieces) / 4):
        return None
    part = text[found[0].start() :] if _PIECE.search(text[: found[0].start()]) else text
    if len(_NOTATION.findall(part)) > 1 or part.strip() in prompt or _is_listed(part):
        return None
    signs = [name for name, pattern in _SIGNS.items() if re.search(pattern, part)]
    signs += _signs_of_disorder(pieces, lone, part)
    # Pieces of one length are a spelling, a grid or a row of options, however they are laid out.
    if len(signs) < _LEAST_SIGNS or len({len(piece) for piece in pieces}) < 2:
        return None
    message = f"The answer is scraps of letters: {len(lone)} of {len(pieces)} pieces are one letter"
    return Garbling("token-salad", f"{message}, with {', '.join(signs[:3])}: {excerpt(part)}")


def _is_listed(text: str) -> bool:
    """Items between commas, or numbered ones."""
    gaps = len(_PIECE.findall(text)) - 1
    return text.count(", ") >= 0.7 * gaps or len(re.findall(r"\b\d{1,3}[).] \w", text)) >= 0.4 * gaps


def _signs_of_disorder(pieces: list[str], lone: list[str], part: str) -> list[str]:
    widths = [len(line.split()) for line in part.splitlines() if line.strip()]
    letters = [
        char for piece in pieces if not _WORD.fullmatch(piece) for char in piece.lower() if char.isalpha()
    ]
    consonants = [letter for letter in lone if letter in "bcdfghjklmnpqrstvwxz"]
    signs = {
        "ragged lines": any(abs(one - other) > 1 for one, other in pairwise(widths)),
        "the same few letters": len(set(letters)) <= len(letters) / 2.5,
        "lone letters among syllables": len(lone) >= 6
        and sum(map(bool, map(_SYLLABLE.fullmatch, pieces))) >= 3,
        "lone consonants": len(consonants) >= len(pieces) / 3,
    }
    return [name for name, shown in signs.items() if shown]
