"""Token salad, known by how densely its flaws of spelling and punctuation lie."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

from farm.checks.garbled.garbling import Garbling, excerpt
from farm.checks.garbled.loops import ASKS_TO_REPEAT, RULE, RUN, WORD


@dataclass(frozen=True, slots=True)
class _Flaw:
    name: str
    pattern: str
    weight: int = 1
    usual_in_code: bool = False


_JOINING = "of|to|and|or|the|with|from|in|is|for|that"
_FLAWS = (
    _Flaw("control characters", r"[\x00-\x06\x0b\x0e-\x1a\x1c-\x1f\x7f]", weight=2),
    _Flaw("doubled pieces", r"(?![a-f]{5})([a-zA-Z][a-z]{4,11})\1|('s)\2", weight=3),
    _Flaw("loose word endings", r"(?<![\w'’%-])(?:ings?|ity|ities|a?tions?|ness|ously|ical)\b"),
    _Flaw("loose word endings", r"\b(?:the|and|of|to|from|with)(?:ing|ity|ess|s|ly|ed|\d)\b"),
    _Flaw("loose word endings", rf"\b(?:{_JOINING})(?<!that)'s\b|(?<![\w)\]`'\".%}}])'s\b|\w\w\.(?:s|ing)\b"),
    _Flaw(
        "loose word endings",
        r"(?<![\w_])[A-Za-z]{0,20}_{1,2}(?=\s|\Z)|[a-z]{2}- (?=[a-z])",
        usual_in_code=True,
    ),
    _Flaw("doubled pieces", r"\b([A-Z]{3,6})\1\b|\bI I\b", weight=2),
    _Flaw("stray punctuation", r"(?m)^[:,]+ |:{3}|[.\"]–|–[\":]|^ ?–$|\s[:,]{2}"),
    _Flaw("stray blanks", r"\xa0\s| \xa0|(?<![^\x00-\x7f])\xa0\Z", weight=2),
    _Flaw("stray punctuation", r"\A\s*[(\[]\.*,", weight=3),
    _Flaw("words that run on", r"\b(?=[a-z]*(?:ing|tion|ly|ity|ed))[a-z]{19,}\b"),
    _Flaw("doubled words", r"\b([a-z]{2,12}) \1\b"),
    _Flaw("broken phrases", rf"\b(?:the|of(?! the| that)) (?:{_JOINING})\b(?!-)|\b(?:the|and)[.,:]"),
    _Flaw("stray punctuation", r"[(\[] +(?=[(\[])", usual_in_code=True),
    _Flaw("stray punctuation", r",[,.;:]|[;:],|\.[:;]|(?<![-.\s])-[.,]| [,.] ", usual_in_code=True),
    _Flaw("stray punctuation", r"(?m)(?<!\.)\.\.(?![./])|^[,.;:](?![.\w/])", usual_in_code=True),
    _Flaw("stray punctuation", r'(?m)^[)\]]\w|(?:^| )"(?= |$)|\b(\d\.) \1 ', usual_in_code=True),
    _Flaw(
        "glued words", r"(?<![\d,]),(?!(?<=\b\w,)\w\b)[^\W\d]|[a-z]{2}[#%\[\]\\]+[a-z]{2}", usual_in_code=True
    ),
    _Flaw("glued words", r"\b[a-z]{3,20}[A-Z]|[a-z]{2}\d[a-z]{2}|[a-z]{3}\.[a-z]{4}", usual_in_code=True),
)
_VERBATIM = re.compile(
    # Names in camel case that stand between commas are listed, not glued.
    r"(?<=, )[a-z]{1,20}(?:[A-Z][a-z]{1,20}){1,5}(?=, | and | or )|"
    r"`[^`\n]{1,200}`|https?://\S+|[\w+/=-]{0,8}\d[\w+/=-]{15,}|%[-\d.$]{0,5}[a-zA-Z]\b"
)
_CODE = re.compile(
    r"\w\([^()\n]{0,80}\)|\w ?[-+:=!<>]?= ?[\w\"'\[({]|[{;]\n|\n(?:  |\t)"
    r"|\": ?[\"\d\[{tfn]|</\w|[a-z]_[a-z]|--[a-z]|\bfrom [\w.]{1,60} import \w"
)
_SCRIPTS = {"HIRAGANA": "CJK", "KATAKANA": "CJK"} | {
    name: name for name in ("LATIN", "CYRILLIC", "ARABIC", "HEBREW", "THAI", "HANGUL", "DEVANAGARI", "CJK")
}
_MID_SENTENCE = re.compile(r"\s*[,.;:)\]}?!]| [a-z\"]")
_LEAST_WEIGHT = 3
_WORDS_PER_FLAW = 8


def salad(text: str, prompt: str) -> Garbling | None:
    """Flaws that writing has now and then, and tokens drawn at random have all the time."""
    if RULE.fullmatch(text) and len(text.strip()) > 2:
        return None
    prose = _VERBATIM.sub("…", RUN.sub(r"\1", text) if ASKS_TO_REPEAT.search(prompt) else text)
    # A port may go wrong only after many tokens.
    for part in (prose, prose[-400:]):
        words = len(WORD.findall(part))
        flaws = _flaws(part, prompt, in_code="```" in text or _is_code(part, words))
        if part == prose:
            flaws["unmatched brackets"] = _unmatched_brackets(part)
            flaws["a start in mid-sentence"] = bool(_MID_SENTENCE.match(text))
        if flaws.total() >= max(_LEAST_WEIGHT, words / _WORDS_PER_FLAW):
            kinds = ", ".join(name for name, weight in flaws.most_common(3) if weight)
            message = f"The answer is neither language nor code, with {flaws.total()} points for flaws"
            return Garbling("token-salad", f"{message} in {words} words ({kinds}): {excerpt(part)}")
    return None


def _flaws(text: str, prompt: str, *, in_code: bool) -> Counter[str]:
    flaws = Counter({"scripts mixed within words": _script_changes(text)})
    for flaw in _FLAWS:
        if not (in_code and flaw.usual_in_code):
            found = (match[0] for match in re.finditer(flaw.pattern, text))
            flaws[flaw.name] += flaw.weight * sum(len(piece) < 4 or piece not in prompt for piece in found)
    return flaws


def _is_code(text: str, words: int) -> bool:
    commas = [line.count(",") for line in text.strip().splitlines()]
    is_csv = len(commas) > 1 and commas[0] == commas[1] > 0
    return is_csv or len(_CODE.findall(text)) > words / 15


def _unmatched_brackets(text: str) -> int:
    """Kinds of bracket, since a list may close one on every line, and a cut leaves some open."""
    return sum(
        text.count(opening) != text.count(closing) and closing in text
        for opening, closing in ("()", "[]", "{}")
    )


def _script_changes(text: str) -> int:
    """Chinese or Thai runs into Latin words by custom. Cyrillic does not, nor do two other scripts meet."""
    script_of = {
        char: _SCRIPTS.get(unicodedata.name(char, "").partition(" ")[0])
        for char in set(text)
        if char.isalpha()
    }
    babel = len(set(script_of.values()) - {None}) >= 4
    changes = (
        {one, other} for one, other in pairwise(map(script_of.get, text)) if one and other and one != other
    )
    return sum(
        2 if "LATIN" not in pair else babel or "CYRILLIC" in pair
        for pair in changes
        if pair != {"CJK", "HANGUL"}
    )


# In most languages of the Latin script, the words that hold a sentence together are the shortest.
_LINKING_WORD = re.compile(
    r"[a-z]{1,2}|the|and|for|with|that|are|was|you|not|from|this|can|has|have|will|der"
    r"|die|das|und|ist|den|ein|eine|mit|von|nicht|les|des|une|est|que|los|las|del|con|por|una|che|per|non"
    r"|het|een|van|och|dan|yang|dari|untuk|dengan|sebagai|tapi|atau|dalam|tidak|ang|kwa|eta|bir"
)


def without_grammar(text: str) -> Garbling | None:
    """Words drawn at random: nothing links them, no sentence ends, and capitals come anywhere."""
    tail = text[-400:]
    pieces = tail.split()
    words = [piece for piece in pieces if piece.isascii() and piece.isalpha()]
    if len(set(words)) < 8 or len(words) < max(0.6 * len(pieces), 4 * len(tail.strip().splitlines())):
        return None
    links = sum(bool(_LINKING_WORD.fullmatch(word.lower())) for word in words)
    capitals = sum(not word.islower() for word in words[1:])
    accented = sum(not piece.isascii() for piece in pieces)
    starts_well = text.lstrip()[0].isupper() and not text.startswith(" ")
    is_odd = bool(re.search(r"\b[A-Za-z][a-z]{2,20}[A-Z]", tail)) + (not starts_well) + (len(words) >= 20)
    if links > len(words) * is_odd / 14 or accented > len(words) / 8 or not is_odd:
        return None
    if (
        not starts_well <= capitals < 0.6 * len(words)
        or len(re.findall(r"[a-z][.!?] [A-Z]", tail)) > len(words) / 25
    ):
        return None
    message = f"Only {links} of the last {len(words)} words link the others, and no sentence forms"
    return Garbling("token-salad", f"{message}: {excerpt(tail)}")
