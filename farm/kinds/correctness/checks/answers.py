"""What answers show with no expectation given: garbling, and repeats that differ."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from farm.checks.findings import note, quoted, wrong
from farm.checks.garbled import diagnose
from farm.kinds.correctness.checks.expectations import unmet
from farm.model.observation import Answer, Observation
from farm.model.prompts import CorrectnessPlan, PlannedPrompt
from farm.model.task import TaskSpec
from farm.model.verdict import Finding

_LOOP = "repeating-output"


def check_garbled(
    plan: CorrectnessPlan, observation: Observation, habits: Collection[int]
) -> Iterator[Finding]:
    """One finding for each sign. `habits` are the prompts on which a healthy model is known to loop."""
    found: dict[tuple[str, bool], list[tuple[PlannedPrompt, str]]] = defaultdict(list)
    answers = [answer for answer in observation.answers if not plan.prompts[answer.prompt].probe]
    for answer in answers:
        prompt = plan.prompts[answer.prompt]
        garbling = diagnose(answer.text, prompt=prompt.text, cut_short=answer.cut_short)
        if garbling and not _is_as_asked(prompt, answer):
            own = garbling.code == _reference_sign(prompt) or (
                garbling.code == _LOOP and answer.prompt in habits
            )
            found[garbling.code, own].append((prompt, garbling.message))
    for (code, is_habit), cases in found.items():
        prompt, sign = cases[0]
        message = f"{len(cases)} of {len(answers)} answers, first that to {quoted(prompt.text)}. {sign}"
        if is_habit:
            yield note("model-habit", f"A healthy copy of this model does the same as in {message}")
        else:
            yield wrong(code, f"Garbled output in {message}")


def looping_prompts(plan: CorrectnessPlan, observation: Observation) -> set[int]:
    return {
        answer.prompt
        for answer in observation.answers
        if (
            sign := diagnose(answer.text, prompt=plan.prompts[answer.prompt].text, cut_short=answer.cut_short)
        )
        and sign.code == _LOOP
    }


def check_repeats(task: TaskSpec, plan: CorrectnessPlan, observation: Observation) -> Iterator[Finding]:
    """Only a note: a backend that adds in another order each time may flip a near tie."""
    texts: dict[int, set[bytes]] = defaultdict(set)
    for answer in observation.answers:
        texts[answer.prompt].add(answer.text)
    unsteady = [index for index, different in texts.items() if len(different) > 1]
    if unsteady and task.is_greedy:
        yield note(
            "answers-vary",
            f"Decoding was greedy, yet the repeats of {len(unsteady)} of {len(texts)} prompts differ: "
            f"{quoted(plan.prompts[unsteady[0]].text)} got {len(texts[unsteady[0]])} different answers.",
        )


def _is_as_asked(prompt: PlannedPrompt, answer: Answer) -> bool:
    return prompt.exact is not None and not unmet(prompt, answer.text.decode(errors="replace"))


def _reference_sign(prompt: PlannedPrompt) -> str | None:
    if prompt.reference_answer is None:
        return None
    garbling = diagnose(prompt.reference_answer.encode(), prompt=prompt.text, cut_short=True)
    return garbling.code if garbling else None
