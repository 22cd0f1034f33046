"""Each question of an attempt beside its answers, read again from the evidence."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from farm.model.evidence import Evidence
from farm.model.observation import Answer
from farm.model.prompts import PlannedPrompt
from farm.sdk.engine import find_engine


@dataclass(frozen=True)
class Reply:
    text: str
    times: int = 1
    """How many repeats gave it."""
    cut_short: bool = False
    unmet: str | None = None
    """How it misses what the job expects, as in `lacks 'Paris'`."""

    @property
    def remark(self) -> str:
        remarks = [f"{self.times} times"] * (self.times > 1) + ["ended by the token limit"] * self.cut_short
        return ", ".join(remarks)


@dataclass(frozen=True)
class Question:
    text: str
    replies: tuple[Reply, ...]
    expected: str | None = None
    reference_answer: str | None = None
    why_no_reply: str | None = None

    @property
    def is_missed(self) -> bool:
        return any(reply.unmet for reply in self.replies)


def questions_of(evidence: Evidence) -> tuple[Question, ...]:
    """A probe is left out: only its tokens matter, and its answer means nothing."""
    plan = evidence.task.correctness
    if not evidence.steps or (plan is None and not evidence.imported):
        return ()
    prompts = dict(enumerate(plan.prompts if plan else ()))
    asked = {index: prompt for index, prompt in prompts.items() if not prompt.probe}
    try:
        answers = find_engine(evidence.task.engine_kind).observe(evidence.task, evidence.steps).answers
        if plan is None:
            return tuple(Question(each.asked or "(not in the log)", _replies([each])) for each in answers)
        given: dict[int, list[Answer]] = defaultdict(list)
        for answer in answers:
            given[answer.prompt].append(answer)
        return tuple(
            _question(prompt, _replies(given[index], prompt), "The output holds no answer.")
            for index, prompt in asked.items()
        )
    except (Exception, SystemExit) as error:  # A plug-in that is missing or broken must not cost the page.
        why = f"The answer cannot be read here, so see the log: {error}"
        return tuple(_question(prompt, (), why) for prompt in asked.values())


def _question(prompt: PlannedPrompt, replies: tuple[Reply, ...], why_none: str) -> Question:
    wanted = [f"contains {each!r}" for each in prompt.contains]
    wanted += [f"matches {prompt.pattern!r}"] if prompt.pattern else []
    wanted += [f"is exactly {prompt.exact!r}"] if prompt.exact is not None else []
    expected = " and ".join(wanted) or None
    return Question(prompt.text, replies, expected, prompt.reference_answer, None if replies else why_none)


def _replies(answers: Sequence[Answer], prompt: PlannedPrompt | None = None) -> tuple[Reply, ...]:
    from farm.kinds.correctness.checks.expectations import unmet

    alike = Counter((each.text.decode(errors="replace"), each.cut_short) for each in answers)
    return tuple(
        Reply(text.strip(), times, cut_short, unmet(prompt, text) if prompt else None)
        for (text, cut_short), times in alike.items()
    )
