"""What a job says that each answer must hold."""

from collections.abc import Iterator

from farm.checks.findings import quoted, wrong
from farm.model.observation import Observation
from farm.model.patterns import matching
from farm.model.prompts import CorrectnessPlan, Prompt
from farm.model.verdict import Finding

_MOST_FINDINGS = 10


def check_expectations(plan: CorrectnessPlan, observation: Observation) -> Iterator[Finding]:
    missed = missed_prompts(plan, observation)
    for index in missed[:_MOST_FINDINGS]:
        prompt, texts = plan.prompts[index], _texts(observation, index)
        misses = [(text, lack) for text in texts if (lack := unmet(prompt, text))]
        text, lack = misses[0]
        how_often = f" in {len(misses)} of {len(texts)} repeats" if len(texts) > 1 else ""
        yield wrong(
            "unexpected-answer", f"The answer to {quoted(prompt.text)} {lack}{how_often}: {quoted(text, 200)}"
        )
    if len(missed) > _MOST_FINDINGS:
        yield wrong("unexpected-answer", f"{len(missed) - _MOST_FINDINGS} more answers are not as expected.")


def missed_prompts(plan: CorrectnessPlan, observation: Observation) -> list[int]:
    return [
        index
        for index, prompt in enumerate(plan.prompts)
        if any(unmet(prompt, text) for text in _texts(observation, index))
    ]


def unmet(prompt: Prompt, text: str) -> str | None:
    for wanted in prompt.contains:
        if wanted.casefold() not in text.casefold():
            return f"lacks {wanted!r}"
    if prompt.pattern and not matching(prompt.pattern, [text]):
        return f"does not match {prompt.pattern!r}"
    if prompt.exact is not None and text.strip() != prompt.exact.strip():
        return f"is not exactly {prompt.exact!r}"
    return None


def _texts(observation: Observation, index: int) -> list[str]:
    return [answer.text.decode(errors="replace") for answer in observation.answers if answer.prompt == index]
