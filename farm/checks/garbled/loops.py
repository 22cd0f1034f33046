"""Answers stuck on one token or phrase, told apart from rules, tables, numbers and emphasis."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass

from farm.checks.garbled.garbling import Garbling, excerpt

ASKS_TO_REPEAT = re.compile(
    r"\brepe[at]|\brépét|\brepit|wiederhol|повтор|重复|重複|繰り返|반복"
    r"|[\d一二两三四五六七八九十百][遍次回번]"
    r"|\b(?:\d+|three|four|five|six|seven|eight|nine|ten|twenty|fifty|hundred|many) "
    r"(?:times(?! \d| table)|copies|dashes|dots|stars|zeroe?s|ones|asterisks|veces|fois|mal|раз)\b"
    r"|over and over|\b(?:horizontal (?:rule|line)|divider|separator)\b",
    re.IGNORECASE,
)
RUN = re.compile(r"(.{1,60}?)\1{2,}", re.DOTALL)
RULE = re.compile(r"[-=_*#~+|:./\s\u2500-\u259f—–]+")
WORD = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff]|[^\W_]+")
_STRUCTURE = re.compile(r"[|=\[\]{}<>_\t]|\w\(|\n  ")
_RETURNING = re.compile(r"\b((?:\w{1,20} ){3,8}\w{1,20})(?:,? (?:\w{1,5} )?\1){2}")
_WIDEST_RULE = 200


@dataclass(frozen=True, slots=True)
class _Run:
    unit: str
    start: int
    length: int
    share: float
    stuck: bool
    """Only the token limit ended it."""

    @property
    def times(self) -> float:
        return self.length / len(self.unit)


def repeating(text: str, prompt: str, cut_short: bool) -> Garbling | None:
    asked = bool(ASKS_TO_REPEAT.search(prompt))
    continued = False
    size = len(text.strip())
    for unit, start, end in _runs(text):
        run = _Run(unit, start, end - start, min(1, (end - start) / size), cut_short and end == len(text))
        # Asked to repeat a word, a broken model still prints dots.
        piece = unit.strip(" ,.!\n") or unit.strip()
        wanted = asked and bool(piece in prompt or len(piece) > 1 or piece in "-=_*#0123456789")
        if not _is_loop(run, text):
            continue
        if unit * 3 in prompt:
            continued = True
        elif not wanted:
            message = f"{excerpt(unit)} comes {int(run.times)} times in a row, {run.share:.0%} of the answer"
            return Garbling("repeating-output", f"{message}: {excerpt(text)}")
    return None if asked or continued else _circling(text, cut_short) or _returning(text)


def _returning(text: str) -> Garbling | None:
    """One phrase three times within a sentence, with no more than a word between."""
    found = _RETURNING.search(text)
    if not found or not any(map(str.isalpha, found[1])):
        return None
    return Garbling(
        "repeating-output", f"{excerpt(found[1])} comes three times in a row: {excerpt(found[0])}"
    )


def _runs(text: str) -> Iterator[tuple[str, int, int]]:
    """Each piece that comes several times in a row, with where that starts and ends."""
    for run in RUN.finditer(text):
        cut_in_the_next = len(text) - run.end() < len(run[1]) and run[1].startswith(text[run.end() :])
        yield run[1], run.start(), len(text) if cut_in_the_next else run.end()
    # A loop of any length shows at the end, whose last characters came one round before.
    probe = min(24, len(text) // 2)
    if probe >= 8 and (before := text.rfind(text[-probe:], 0, len(text) - 1)) >= 0:
        period, start = len(text) - probe - before, before
        while start and text[start - 1] == text[start - 1 + period]:
            start -= 1
        yield text[start : start + period], start, len(text)


def _is_loop(run: _Run, text: str) -> bool:
    if run.unit.isspace():
        least = 8 if "\n" in run.unit else 40
        return run.times >= least * (1 if run.stuck else 1.5) and run.length > len(text) / (
            4 if run.stuck else 3
        )
    if run.share >= 0.95 and run.stuck and run.times >= _rounds_that_fill_an_answer(run.unit):
        return True
    if RULE.fullmatch(run.unit):
        return _is_more_than_a_rule(run)
    if not any(map(str.isalpha, run.unit)) and any(map(str.isdigit, run.unit)):
        return _is_more_than_a_number(run, text)
    return _is_more_than_emphasis(run)


def _rounds_that_fill_an_answer(unit: str) -> float:
    if unicodedata.category(unit[0]) == "So":
        return 11  # A rating has up to ten stars.
    return 2.75 if len(unit) >= 5 and any(map(str.isalpha, unit)) else 4


def _is_more_than_a_rule(run: _Run) -> bool:
    is_line = len(run.unit) == 1 and run.unit not in ".:/|"
    is_table = "|" in run.unit and len(run.unit) > 2
    if run.stuck and run.times >= 10 and not is_line and not is_table:
        return True
    return (run.share >= 0.95 and run.times >= 8) or (run.length > _WIDEST_RULE and run.times > 30)


def _is_more_than_a_number(run: _Run, text: str) -> bool:
    if run.times > _WIDEST_RULE or (run.share >= 0.95 and run.times >= 16):
        return True
    decimals = re.search(r"\d[.,]\d*\Z", text[max(0, run.start - 12) : run.start])
    if run.stuck and run.times >= 2.75 and len(run.unit) >= 10 and run.share >= 0.5 and "=" in run.unit:
        return True
    least = 3.5 if len(run.unit) >= 5 else 8
    return (
        run.stuck and run.times >= least and run.share >= 0.4 and not decimals and not _STRUCTURE.search(text)
    )


def _is_more_than_emphasis(run: _Run) -> bool:
    if len(run.unit) < 3:
        return run.times >= (8 if run.stuck else 12 if run.share >= 0.25 else 80)
    if _STRUCTURE.search(run.unit):
        # Rows of a table and lines of code may be alike for a while.
        if run.stuck and run.share >= 0.6 and len(run.unit) >= 8 and "|" not in run.unit:
            return run.times >= 3
        return run.times >= 8 and (run.stuck or run.share >= 0.8)
    if run.length >= 40 and (run.stuck or run.share >= 0.7):
        return run.times >= (2.25 if run.stuck else 3)
    return run.times >= (5 if run.stuck or run.share >= 0.4 else 16)


def _circling(text: str, cut_short: bool) -> Garbling | None:
    """A loop with variations, as in "the S, and the C, and the S"."""
    tail = text[-200:]
    words = WORD.findall(re.sub(r"%[a-z]\b", "", tail.casefold()))
    if len(_STRUCTURE.findall(tail)) > len(words) / 4 or sum(map(str.isalpha, words)) < 0.7 * len(words):
        return None
    letters = "".join(words)
    # Groups of letters show a loop of pieces that no blanks divide.
    groups = [letters[at : at + 4] for at in range(len(letters) - 3)]
    # Not characters of Chinese or Japanese, which recur by nature.
    spelt = [word for word in words if len(word) > 1 or word.isascii()]
    # Nor a row of option letters or notes.
    if all(len(word) == 1 or word[1:].isdigit() for word in spelt):
        spelt = []
    for name, units, least in (
        ("words", spelt, max(10, len(words) // 2)),
        ("groups of four letters", groups, 40),
    ):
        if len(units) >= least and len(set(units)) <= len(units) * (0.45 if cut_short else 0.25):
            message = f"The last {len(units)} {name} are only {len(set(units))} different ones"
            return Garbling("repeating-output", f"{message}: {excerpt(tail)}")
    return None
