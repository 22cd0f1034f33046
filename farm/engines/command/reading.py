"""A command's answers, and where it ran, read as its settings say."""

import re
from collections.abc import Sequence

from farm.engines.command.figures import captured
from farm.engines.command.settings import CommandSettings
from farm.engines.command.sources import output
from farm.plugin import (
    Answer,
    Observation,
    Placement,
    StepResult,
    TaskSpec,
    Token,
    find_all,
    matching,
    questions,
    strip_ansi,
)


def read_placement(text: str, fallback_pattern: str | None, accelerator: str | None) -> Placement:
    fallback = next(iter(matching(fallback_pattern, text.splitlines())), None) if fallback_pattern else None
    used = find_all(accelerator, text) if accelerator else []
    names = tuple(dict.fromkeys(name for match in used if (name := captured(match))))
    # With a pattern for the accelerator, its absence from the output is itself evidence.
    return Placement(names, fallback and fallback.strip(), load_log=accelerator is not None)


def read_answers(settings: CommandSettings, task: TaskSpec, results: Sequence[StepResult]) -> Observation:
    by_name = {result.step.name: result for result in results}
    answers, missing = [], []
    for question in questions(task):
        result = by_name.get(question.step)
        text = None if result is None else _answer(settings, result.stdout)
        if result is None or text is None:
            missing.append(question.lacking)
            continue
        tokens = _prompt_tokens(settings, result)
        if settings.token_ids and tokens is None:
            missing.append(f"the token ids of prompt {question.index + 1}")
        # No setting says why generation ended, so the limit may always have cut a character.
        answers.append(Answer(question.index, text, True, tokens, len(tokens) if tokens else None))
    placement = read_placement("\n".join(map(output, results)), settings.fallback, settings.accelerator)
    return Observation(missing=next(iter(missing), None), placement=placement, answers=tuple(answers))


def _answer(settings: CommandSettings, stdout: bytes) -> bytes | None:
    # Invalid UTF-8 is a symptom that the checks look for, so it must survive the search.
    text = strip_ansi(stdout.decode(errors="surrogateescape"))
    if settings.answer is not None:
        match = next(iter(find_all(settings.answer, text)), None)
        if match is None:
            return None
        text = captured(match)
    return text.rstrip("\r\n").encode(errors="surrogateescape")


def _prompt_tokens(settings: CommandSettings, result: StepResult) -> tuple[Token, ...] | None:
    if settings.token_ids is None:
        return None
    lists = " ".join(captured(match) for match in find_all(settings.token_ids, output(result)))
    return tuple(Token(id=int(number)) for number in re.findall(r"-?\d{1,12}", lists)) or None
