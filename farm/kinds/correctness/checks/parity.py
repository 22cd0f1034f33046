"""Token parity: the ids that the engine fed to the model, against the trusted tokenizer's."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from farm.checks.findings import note, quoted, wrong
from farm.kinds.correctness.checks.tags import (
    LackingTag,
    admitted_tags,
    shown_tokens,
    spelt,
    split_tags,
    zeroed_tags,
)
from farm.model.observation import Answer, Observation
from farm.model.prompts import CorrectnessPlan, PlannedPrompt, Token
from farm.model.verdict import Finding

START_TOKEN_ADDED = "a start token is added"

_SHOWN = 4
_USE_OWN_TEMPLATE = (
    "Use the chat template that came with this model, or the vocabulary that the tag belongs to."
)


@dataclass(frozen=True)
class _Comparison:
    prompt: PlannedPrompt
    answer: Answer
    right: Sequence[int | None]
    plan: CorrectnessPlan
    system: str | None = None
    """The system prompt that `right` was made with, if it is not the template's default."""

    @property
    def count(self) -> int | None:
        tokens = self.answer.prompt_tokens
        return self.answer.prompt_token_count if tokens is None else len(tokens)

    @property
    def first_difference(self) -> int | None:
        for at, token in sorted(shown_tokens(self.answer).items()):
            if at >= len(self.right) or self.right[at] not in (token.id, None):
                return at
        stops_short = self.answer.prompt_tokens is not None and len(self.answer.prompt_tokens) < len(
            self.right
        )
        return self.count if stops_short else None

    @property
    def differs(self) -> bool:
        counts_differ = self.count not in (None, len(self.right))
        return bool(self.right) and (counts_differ or self.first_difference is not None)

    def fed(self, start: int = 0, stop: int | None = None) -> list[Token]:
        shown = shown_tokens(self.answer)
        chosen = [shown[at] for at in range(start, stop or len(shown)) if at in shown]
        return [
            token if token.piece else Token(id=token.id, piece=self.plan.pieces.get(token.id))
            for token in chosen
        ]

    def trusted(self, start: int = 0, stop: int | None = None) -> list[Token]:
        return [
            Token(id=each, piece=self.plan.pieces.get(each))
            for each in self.right[start:stop]
            if each is not None
        ]

    def lacking_tags(self) -> list[LackingTag]:
        if admitted := admitted_tags(self.answer, self.right):
            return admitted
        if not self.differs:
            return []
        # Some templates spell their tags out by design, and a prompt may quote one.
        by_design = {tag.text for tag in split_tags(self.trusted())}
        split = [tag for tag in split_tags(self.fed()) if tag.text not in by_design]
        if split and self.answer.prompt_tokens is not None:
            return split
        return zeroed_tags(
            [tag for each in self.plan.file_faults for tag in each.tags], self.answer, self.right
        )


def check_parity(plan: CorrectnessPlan, observation: Observation) -> Iterator[Finding]:
    comparisons = [_closest(plan, answer) for answer in observation.answers]
    if tagged := next((each for each in comparisons if each.lacking_tags()), None):
        yield _unknown_tag(tagged)
    if differing := [each for each in comparisons if each.differs]:
        yield _mismatch(differing, len({each.answer.prompt for each in comparisons}))
    else:
        yield _coverage(plan, comparisons)
        if other := next((each for each in comparisons if each.system is not None), None):
            yield _own_system_prompt(other)


def _closest(plan: CorrectnessPlan, answer: Answer) -> _Comparison:
    prompt = plan.prompts[answer.prompt]
    count = len(answer.prompt_tokens or ()) or answer.prompt_token_count
    options = [_Comparison(prompt, answer, _stretched(ids, count), plan) for ids in prompt.ids or [()]]
    options += [
        _Comparison(prompt, answer, _stretched(ids, count), plan, system)
        for system, forms in prompt.system_ids.items()
        for ids in forms
    ]
    return next((each for each in options if not each.differs), options[0])


def _stretched(ids: Sequence[int | None], count: int | None) -> Sequence[int | None]:
    """Another day's date may take a token or two more, or fewer."""
    if None not in ids or count is None or abs(count - len(ids)) > 2:
        return ids
    start, length = ids.index(None), ids.count(None)
    return [*ids[:start], *[None] * (length + count - len(ids)), *ids[start + length :]]


def _own_system_prompt(found: _Comparison) -> Finding:
    chosen = f"the system prompt {quoted(found.system)}" if found.system else "an empty system prompt"
    return note(
        "system-prompt",
        f"The engine's program passes {chosen}, so {quoted(found.prompt.text)} takes {found.count} tokens, "
        f"where the template's default makes {len(found.prompt.ids[0])}. The template itself is right.",
    )


def _unknown_tag(found: _Comparison) -> Finding:
    tag, *others = found.lacking_tags()
    became = f"id {tag.became[0].id}" if len(tag.became) == 1 else f"the ids {spelt(tag.became)}"
    if len(tag.became) == 1 and (meaning := found.plan.pieces.get(tag.became[0].id)):
        became += f", which is {meaning!r}"
    place = " (the engine does not show where)" if tag.position is None else f" at position {tag.position}"
    more = list(dict.fromkeys(other.text for other in others if other.text != tag.text))
    return wrong(
        "unknown-tag",
        f"The vocabulary lacks {tag.text}: in the prompt {quoted(found.prompt.text)}, the tag{place} became "
        f"{became}.{' It also lacks ' + ' and '.join(more[:4]) + '.' if more else ''}",
        _USE_OWN_TEMPLATE,
        cause=tag.text,
    )


def _mismatch(differing: Sequence[_Comparison], asked: int) -> Finding:
    first, prompts = differing[0], len({each.answer.prompt for each in differing})
    message = (
        f"The ids of {prompts} of {asked} prompts are not the tokenizer's. For {quoted(first.prompt.text)} "
        f"the engine fed {first.count} tokens, and the tokenizer makes {len(first.right)}."
    )
    if (at := first.first_difference) is None:
        return wrong(
            "token-mismatch", f"{message} The engine does not show where they differ.", cause="count"
        )
    fed, trusted = (spelt(side(at, at + _SHOWN)) or "nothing" for side in (first.fed, first.trusted))
    seen = "" if first.answer.prompt_tokens is not None else " that the engine shows"
    message += (
        f" The first difference{seen} is at position {at}: the engine has {fed}; the tokenizer has {trusted}."
    )
    ids = [token.id for token in first.answer.prompt_tokens or ()]
    if at == 0 and ids and list(first.right[1:4]) == ids[:3]:
        fix = "The first token was dropped. llama.cpp's older builds do so with --jinja; use a newer one."
        return wrong("token-mismatch", message, fix, cause="the first token is dropped")
    if at <= 1 and ids and list(first.right[:3]) == ids[1:4]:
        fix = "A start token was added. Check the model's add_bos_token."
        return wrong("token-mismatch", message, fix, cause=START_TOKEN_ADDED)
    if prompts < asked:
        fix = "Only some text is cut differently. Check the model's pre-tokenizer and merges."
        return wrong("token-mismatch", message, fix, cause="some text is cut differently")
    return wrong("token-mismatch", message, "Compare the two chat templates.", cause="every prompt differs")


def _coverage(plan: CorrectnessPlan, comparisons: Sequence[_Comparison]) -> Finding:
    counted = [each for each in comparisons if each.count is not None]
    if not plan.has_tokenizer:
        return note("parity-not-run", "Token parity was not run: the job names no 'tokenizer'.")
    if not counted:
        return note(
            "parity-not-run", "Token parity was not run: the engine shows neither ids nor their count."
        )
    whole = {each.answer.prompt for each in counted if each.answer.prompt_tokens is not None}
    if not whole:
        shown = "counts, and the first and last ids," if counted[0].answer.prompt_ends else "counts"
        message = (
            f"The prompts' token {shown} are right. Their other ids were not checked: the engine hides them."
        )
        return note("parity-partial", message)
    skipped = len(plan.prompts) - len(whole)
    rest = f" {skipped} more could not be asked, or showed no ids, and were not checked." if skipped else ""
    message = f"The ids of {len(whole)} prompts equal the tokenizer's.{rest}"
    return note("parity-partial" if skipped else "parity-passed", message)
