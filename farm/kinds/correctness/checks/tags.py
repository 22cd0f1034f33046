"""Tags of a chat template that the vocabulary lacks, and what became of them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate

from farm.model.observation import Answer
from farm.model.prompts import Token

TAG = re.compile(r"<[|｜]?/?[A-Za-z][\w▁]{1,40}[|｜]?>|\[/?[A-Z_]{3,20}\]")


@dataclass(frozen=True, slots=True)
class LackingTag:
    text: str
    position: int | None
    became: tuple[Token, ...]


def shown_tokens(answer: Answer) -> dict[int, Token]:
    """By position, as many of the prompt's tokens as the engine shows."""
    if answer.prompt_tokens is not None:
        return dict(enumerate(answer.prompt_tokens))
    if answer.prompt_ends is None or answer.prompt_token_count is None:
        return {}
    head, tail = answer.prompt_ends
    return dict(enumerate(head)) | dict(enumerate(tail, answer.prompt_token_count - len(tail)))


def admitted_tags(answer: Answer, right_ids: Sequence[int | None]) -> list[LackingTag]:
    """Those that the engine itself says it does not know."""
    if answer.unknown_positions:
        placed = zip(answer.unknown_tokens, answer.unknown_positions, strict=False)
        return [LackingTag(token.piece or "a piece", at, (token,)) for token, at in placed]
    return list(_placed(answer.unknown_tokens, answer, right_ids))


def zeroed_tags(tags: Sequence[str], answer: Answer, right_ids: Sequence[int | None]) -> list[LackingTag]:
    """Tags that the model's files are known to lack, where the engine fed an id 0 that does not belong."""
    placed = _placed([Token(id=0, piece=tag) for tag in tags], answer, right_ids)
    return [tag for tag in placed if tag.position is not None]


def _placed(
    unknown: Sequence[Token], answer: Answer, right_ids: Sequence[int | None]
) -> Iterator[LackingTag]:
    shown = shown_tokens(answer)
    for token in unknown:
        # The id is also that of a real piece, such as "!", which the prompt may hold before the tag.
        places = [
            at for at, each in shown.items() if each.id == token.id and each.piece in (token.piece, None)
        ]
        if answer.prompt_tokens is not None:
            places = places[max(0, len(places) - _surplus(token.id, shown, right_ids)) :]
        position = next((at for at in places if list(right_ids[at : at + 1]) != [token.id]), None)
        shown.pop(-1 if position is None else position, None)
        yield LackingTag(token.piece or "a piece", position, (token,))


def _surplus(number: int, shown: Mapping[int, Token], right_ids: Sequence[int | None]) -> int:
    return max(0, sum(token.id == number for token in shown.values()) - right_ids.count(number))


def split_tags(tokens: Sequence[Token]) -> Iterator[LackingTag]:
    """Those that were spelt out as plain text, in several tokens."""
    pieces = [token.piece or "\0" for token in tokens]
    ends = list(accumulate(map(len, pieces)))
    for tag in TAG.finditer("".join(pieces)):
        covered = [
            at for at, end in enumerate(ends) if end > tag.start() and end - len(pieces[at]) < tag.end()
        ]
        if len(covered) > 1:
            yield LackingTag(tag[0], covered[0], tuple(tokens[at] for at in covered))


def spelt(tokens: Sequence[Token]) -> str:
    return ", ".join(
        str(token.id) if token.piece is None else f"{token.id} {token.piece!r}" for token in tokens
    )
