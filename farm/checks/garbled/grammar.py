"""Token salad made of whole, well-spelt words."""

import re

from farm.checks.garbled.garbling import Garbling, excerpt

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
