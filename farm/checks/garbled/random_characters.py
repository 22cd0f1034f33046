"""Characters drawn at random, told apart from passwords, patterns, formulas and terse code."""

import re
from itertools import pairwise

from farm.checks.garbled.garbling import Garbling, excerpt

ASKS_FOR_NOISE = re.compile(
    r"pass(?:word|phrase|wort)|\bsecret|\brandom (?:\w+ ){0,2}(?:string|char|letter|symbol|text|key)"
    r"|gibberish|obfuscat|encrypt|cipher|(?:base|ascii) ?(?:85|91)|uuencod|\bgolf"
    r"|contraseña|mot de passe|senha|парол|密码|密碼|乱码|随机字|パスワード|비밀번호",
    re.IGNORECASE,
)
_WINDOW = 96
_LEAST_LENGTH = 14
_WORD = re.compile(
    r"(?<![^\W_])(?:(?=[A-Za-z]{0,2}[aeiouy])[A-Za-z][a-z]{2,}|(?=[A-Z]{0,2}[AEIOU])[A-Z]{4,})(?![^\W_])"
)
_PASSWORD = re.compile(r"(?=.*[a-z])[\w\s!@#$%^&*+=?~./-]*", re.DOTALL)
_PATTERN = re.compile(r"\\[dwsb][+*{?]|\[\^|a-z|A-Z|0-9|\(\?[:=!]|\.\*|\{\d,?\d?\}|\\[\[\]()]")
_FORMAT = re.compile(r"%[-+#\d.$]{0,5}[A-Za-z]|\\(?:x[\da-fA-F]{2}|u[\da-fA-F]{4}|[nrt0])")
# Neighbours that neither a language nor a common notation has.
_ODD_PAIR = re.compile(
    r"(?=[-+*/^%&|<=~@#!$][,;)\]}]|[,;(\[{][,;:=*/^%|>?]|[!#$%&*+/<>?@^~-][#%&/?@^`|]|[,;][)\]}]"
    r"|[-+*/%&<>=][<>][-+*/%&;,]|[-+*/%&][-+*/%][-+*/%(]|[A-Z\d][&%][A-Z\d]"
    r"|[#$%&@^~][!*+<>=:.]|[A-Za-z\d][#@`~\\$]|[A-Za-z\d][\"!?][A-Za-z\d]|\d'[A-Za-z\d]|[A-Z]'[A-Z\d]"
    r"|[)\]}][\d#@$`~]|[.:][,;)\]}=<>&%^#@!?]|[?!][\d$*+(\[{<>]|\$[-'\"`])(?!(.)\1)"
)
_CLOSING = {")": "(", "]": "[", "}": "{"}
# A spreadsheet's, or several of LaTeX's.
_FORMULA = re.compile(r"=\$?[A-Z]{1,12}[$(0-9].*|(?:\$[^$]{3,200}\$[,;. ]{0,2})+")


def random_characters(text: str, prompt: str) -> Garbling | None:
    """As when all logits are equal or not numbers, and the first tokens of the vocabulary are drawn."""
    if ASKS_FOR_NOISE.search(prompt) or ASKS_FOR_NOISE.search(text) or re.search(r"(?m)^```", text):
        return None
    whole = text.strip()
    if _FORMULA.fullmatch(whole):
        return None
    # A port may go wrong only after some words.
    tail = re.split(r"[a-z]{2}[.,:!]? (?=\S{16})", whole)[-1]
    for part in dict.fromkeys((whole[:_WINDOW], whole[-_WINDOW:], tail[:_WINDOW])):
        if _looks_drawn(part) and part not in prompt:
            faults = _faults(part, whole)
            if faults >= max(4, len(part) / 8):
                message = f"The answer is random characters, with no word and {faults} faults of punctuation"
                return Garbling("token-salad", f"{message} in {len(part)}: {excerpt(part)}")
    return None


def _looks_drawn(part: str) -> bool:
    marks = "".join(part.split())
    symbols = [char for char in marks if not char.isalnum()]
    # Terse code is nearly all small letters and symbols, and repeats its pairs of them.
    scattered = set(re.findall(r"[A-Z\d]", _WORD.sub("", part)))
    pairs = list(pairwise(marks))
    return (
        len(marks) >= max(_LEAST_LENGTH, 0.8 * len(part))
        and part.isascii()
        and len(scattered) >= max(4, len(marks) / 7)
        and len(set(pairs)) >= 0.87 * len(pairs)
        and len(set(symbols)) >= 4
        and sum(map(len, _WORD.findall(part))) <= len(marks) / 5
        and sum(ord(one) + 1 == ord(other) for one, other in pairs) < len(marks) / 3
        and not _PASSWORD.fullmatch(part)
        and len(_PATTERN.findall(part)) < 2
        and len(_FORMAT.findall(part)) < max(3, len(part) / 12)
    )


def _faults(part: str, whole: str) -> int:
    jumbled = len(re.findall(r"(?=[a-z][A-Z]|\d[A-Za-z]|[A-Z]{2}[a-z\d])", part))
    # Code uses a few symbols often, and chance uses many once.
    variety = len(set(re.findall(r"[^\w\s()\[\]{}]", part))) >= 4 + len(part) / 8
    quotes = sum(whole.count(quote) % 2 for quote in "\"'`" if quote in part)
    return len(_ODD_PAIR.findall(part)) + _bracket_faults(whole) + quotes + variety + min(jumbled // 2, 3)


def _bracket_faults(text: str) -> int:
    """Those left open count once, since the token limit may be the cause. Nesting well counts against."""
    brackets, waiting, strays = re.findall(r"[()\[\]{}]", text), [], 0
    for char in brackets:
        if char not in _CLOSING:
            waiting.append(char)
        elif waiting and waiting[-1] == _CLOSING[char]:
            waiting.pop()
        else:
            strays += 1
    is_nested = not strays and not waiting and len(brackets) >= 4
    return -2 if is_nested else min(3, strays + bool(waiting))
